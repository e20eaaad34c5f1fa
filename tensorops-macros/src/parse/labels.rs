//! What stands between a tensor's last brackets.

use proc_macro2::{Delimiter, Group, TokenTree};
use syn::Result;

use crate::source::{contents, delimited, is_any_of, refuse, starts_with, text, unwrapped};
use crate::syntax::{Label, Legs, Tokens};

/// The labels of an operand or an attribute.
pub fn list(brackets: &Group) -> Result<Vec<Label>> {
    entries(brackets)?.iter().map(|entry| label(entry)).collect()
}

/// The brackets on the left, which may also hold `..` or fused labels.
pub fn legs(brackets: &Group) -> Result<Legs> {
    let entries = entries(brackets)?;
    if let [only] = &entries[..] {
        match &*text(only) {
            ".." => return Ok(Legs::Ncon),
            ":" | "..." => refuse!(only, "write `..` for the NCON labels -1, -2, and so on"),
            _ => {}
        }
    }
    let leg = |entry: &Tokens| match (delimited(&entry[0], Delimiter::Parenthesis), entry.len()) {
        (Some(fused), 1) => match list(fused)? {
            labels if labels.is_empty() => {
                refuse!(entry, "a fused axis needs labels, as in `(i,j)`")
            }
            labels => Ok(labels),
        },
        _ => Ok(vec![label(entry)?]),
    };
    entries.iter().map(leg).collect::<Result<_>>().map(Legs::Listed)
}

/// The non-empty runs between separators. A `;` may have nothing on one side, and a `,` nothing after it.
fn entries(brackets: &Group) -> Result<Vec<Tokens>> {
    let mut entries = vec![Vec::new()];
    for token in unwrapped(&contents(brackets)) {
        let entry = entries.last_mut().expect("there is an entry");
        if entry.is_empty() && is_any_of(&token, ",") {
            refuse!(&[token], "expected a label before this comma");
        } else if is_any_of(&token, ",;") {
            entries.push(Vec::new());
        } else {
            entry.push(token);
        }
    }
    entries.retain(|entry| !entry.is_empty());
    Ok(entries)
}

/// The name of the label that `tokens` start with, and its length in tokens.
fn leading_label(tokens: &[TokenTree]) -> Option<(String, usize)> {
    let integer = |literal: &proc_macro2::Literal| match syn::Lit::new(literal.clone()) {
        syn::Lit::Int(integer) if integer.suffix().is_empty() => integer.base10_parse::<i64>().ok(),
        _ => None,
    };
    match tokens {
        [TokenTree::Ident(name), ..] if name != "_" => {
            Some((name.to_string().trim_start_matches("r#").to_owned(), 1))
        }
        [TokenTree::Literal(literal), ..] => Some((integer(literal)?.to_string(), 1)),
        [_, TokenTree::Ident(name), ..] if starts_with(tokens, "'") => {
            Some((format!("'{name}"), 2))
        }
        [_, TokenTree::Literal(literal), ..] if starts_with(tokens, "-") => {
            Some((integer(literal)?.checked_neg()?.to_string(), 2))
        }
        _ => None,
    }
}

fn label(tokens: &[TokenTree]) -> Result<Label> {
    let written = text(tokens);
    if let Some((name, length)) = leading_label(tokens) {
        let rest = &tokens[length..];
        if rest.is_empty() {
            let tokens = tokens.to_vec();
            return Ok(Label { name, tokens });
        }
        let subtracts = starts_with(rest, "-") && name.parse::<i64>().is_err();
        if let Some((next, length)) = leading_label(rest).filter(|_| !subtracts) {
            refuse!(&rest[..length], "labels need commas between them: write `{name}, {next}`");
        }
    }
    let fix = if delimited(&tokens[0], Delimiter::Parenthesis).is_some() {
        "axes are fused on the left only, and one level deep; reshape an operand to split its axis"
    } else if delimited(&tokens[0], Delimiter::Bracket).is_some() {
        "labels stand in single brackets, `a[i,j]`; one element is plain Rust, `{ a[[0, 1]] }`"
    } else if written.starts_with(['"', '\'']) {
        "write labels without quotes, as in `a[i,j]`"
    } else if written.contains("..") || written.contains(':') || written == "_" {
        "give each axis a label of its own; to take part of a tensor, write `a.slice(s![.., 0])[i]`"
    } else {
        "a label is a name, an integer or `'a`; an index goes in braces, `{ w[n + 1] }`, \
         or before the labels, `env[n + 1][i,j]`"
    };
    refuse!(tokens, "`{written}` is not a label: {fix}")
}
