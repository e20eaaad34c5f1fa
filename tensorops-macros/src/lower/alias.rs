//! Whether the right side mentions the target. A false alarm costs a copy; a miss is a borrow error.

use proc_macro2::{Delimiter, TokenTree};

use crate::source::{contents, delimited, is_any_of, starts_with, unwrapped};
use crate::syntax::Input;

/// A variable and its fields, such as `self.env`.
type Path = Vec<String>;

pub fn is_read(target: &[TokenTree], inputs: &[Input]) -> bool {
    let (mut written, mut read) = (Vec::new(), Vec::new());
    roots(target, &mut written);
    for input in inputs {
        all_paths(&input.tokens, &mut read);
    }
    let overlap = |a: &Path, b: &Path| a.starts_with(b) || b.starts_with(a);
    written.iter().any(|a| read.iter().any(|b| overlap(a, b)))
}

/// The path that `tokens` start with. It ends before a method or an index.
fn leading_path(tokens: &[TokenTree]) -> Path {
    let mut path = vec![tokens[0].to_string()];
    let mut rest = &tokens[1..];
    while let [dot, field @ (TokenTree::Ident(_) | TokenTree::Literal(_)), after @ ..] = rest
        && is_any_of(dot, ".")
        && !is_called(after)
    {
        // `.0.1` comes as one float.
        path.extend(field.to_string().split('.').map(String::from));
        rest = after;
    }
    path
}

fn is_called(after: &[TokenTree]) -> bool {
    let arguments = after.first().and_then(|next| delimited(next, Delimiter::Parenthesis));
    arguments.is_some() || starts_with(after, "::") || starts_with(after, "!")
}

/// The paths that a target may borrow from. Its indices and its methods' arguments are only read.
fn roots(target: &[TokenTree], paths: &mut Vec<Path>) {
    let tokens = unwrapped(target);
    let is_prefix = |place: &usize| {
        ["&", "*", "mut"].iter().any(|prefix| starts_with(&tokens[*place..], prefix))
    };
    match &tokens[(0..).take_while(is_prefix).count()..] {
        rest @ [TokenTree::Ident(_), after @ ..] if !is_called(after) => {
            paths.push(leading_path(rest))
        }
        [TokenTree::Group(group), ..] if group.delimiter() == Delimiter::Parenthesis => {
            roots(&contents(group), paths);
        }
        rest => all_paths(rest, paths),
    }
}

fn all_paths(tokens: &[TokenTree], paths: &mut Vec<Path>) {
    let tokens = unwrapped(tokens);
    for (place, token) in tokens.iter().enumerate() {
        let is_member = place > 0
            && is_any_of(&tokens[place - 1], ".")
            && !(place > 1 && starts_with(&tokens[place - 2..], ".."));
        match token {
            TokenTree::Group(group) => all_paths(&contents(group), paths),
            TokenTree::Ident(word)
                if !is_member && word != "mut" && !is_called(&tokens[place + 1..]) =>
            {
                paths.push(leading_path(&tokens[place..]));
            }
            _ => {}
        }
    }
}
