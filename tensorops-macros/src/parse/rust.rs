//! The plain Rust within the notation: where it ends, and whether it parses.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::{Expr, ExprField, ExprIndex, Result, Stmt, UnOp};

use crate::source::{contents, delimited, is_any_of, refuse, starts_with, stream, text};

/// The number of tokens in the operand or scalar that `tokens` start with, labels included:
/// prefixes, a path or a group, then fields, calls, indices and casts.
pub fn length(tokens: &[TokenTree]) -> Result<usize> {
    let mut end = 0;
    while ["&", "*", "mut"].iter().any(|prefix| starts_with(&tokens[end..], prefix)) {
        end += 1;
    }
    let rest = &tokens[end..];
    if ["if", "match", "unsafe", "async", "const", "loop", "for", "while", "|"]
        .iter()
        .any(|word| starts_with(rest, word))
    {
        refuse!(
            &rest[..1],
            "`{}` is not notation: put plain Rust in braces, or outside the macro",
            rest[0]
        );
    }
    end += match rest.first() {
        None => refuse!(tokens, "expected a tensor or a number after this"),
        Some(_) if starts_with(rest, "::") => 0,
        Some(_) if starts_with(rest, "<") => angles(rest)?,
        Some(TokenTree::Punct(_)) => {
            refuse!(&rest[..1], "expected a tensor, a number or `(`, but found `{}`", rest[0])
        }
        Some(_) => 1,
    };
    loop {
        let rest = &tokens[end..];
        end += match rest {
            [TokenTree::Group(group), ..]
                if matches!(group.delimiter(), Delimiter::Parenthesis | Delimiter::Bracket) =>
            {
                // `2(a[i] + b[i])` is a product with its `*` left out.
                if end == 1 && matches!(tokens[0], TokenTree::Literal(_)) {
                    return Ok(end);
                }
                1
            }
            [_, _, TokenTree::Ident(_), ..] if starts_with(rest, "::") => 3,
            [_, _, _, ..]
                if starts_with(rest, "::<")
                    || starts_with(rest, "::") && is_any_of(&rest[2], "<") =>
            {
                2 + angles(&rest[2..])?
            }
            [_, TokenTree::Ident(_) | TokenTree::Literal(_), ..] if starts_with(rest, ".") => 2,
            [_, TokenTree::Group(group), ..]
                if starts_with(rest, ".") && group.delimiter() == Delimiter::None =>
            {
                2
            }
            [_, TokenTree::Ident(_) | TokenTree::Group(_), ..] if starts_with(rest, "as") => 2,
            [_, TokenTree::Group(_), ..] if starts_with(rest, "!") => 2,
            _ if starts_with(rest, "?") => 1,
            _ if end == 0 => refuse!(rest, "expected a name after `::`"),
            _ => return Ok(end),
        };
    }
}

/// The length of the `<..>` that `tokens` start with.
fn angles(tokens: &[TokenTree]) -> Result<usize> {
    let mut depth = 0;
    for (place, token) in tokens.iter().enumerate() {
        if is_any_of(token, "<") {
            depth += 1;
        } else if is_any_of(token, ">") && !starts_with(&tokens[place - 1..], "->") {
            depth -= 1;
        }
        if depth == 0 {
            return Ok(place + 1);
        }
    }
    refuse!(&tokens[..1], "this `<` is not closed")
}

/// Refuses what is no Rust expression, since the compiler would report it once for each use.
pub fn check(tokens: &[TokenTree]) -> Result<()> {
    let Err(fault) = syn::parse2::<Expr>(stream(tokens)) else {
        return Ok(());
    };
    if let Some(tensor) = labelled_tensor(tokens) {
        let written = text(&tensor);
        refuse!(
            &tensor,
            "`{written}` has labels inside plain Rust: labels come last, as in `a.t()[i,j]`; \
             write `conj(a[i,j])` to conjugate, and `tensor!(..).sqrt()` for a function of a number"
        );
    }
    refuse!(tokens, "`{}` is not a Rust expression: {fault}", text(tokens))
}

/// A name with brackets that hold a list, which Rust cannot read as an index.
fn labelled_tensor(tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    let is_list = |token| {
        delimited(token, Delimiter::Bracket)
            .is_some_and(|group| contents(group).iter().any(|inner| is_any_of(inner, ",;")))
    };
    let mut pairs = tokens.windows(2);
    let here = pairs.find(|pair| matches!(pair[0], TokenTree::Ident(_)) && is_list(&pair[1]));
    here.map(<[_]>::to_vec).or_else(|| {
        tokens.iter().find_map(|token| match token {
            TokenTree::Group(group) => labelled_tensor(&contents(group)),
            _ => None,
        })
    })
}

/// Whether the expression can be assigned to.
pub fn is_place(tokens: &[TokenTree]) -> bool {
    syn::parse2(stream(tokens)).is_ok_and(|expression| names_place(&expression))
}

fn names_place(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Macro(_) => true,
        Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
        _ => false,
    }
}

/// The expression without the parentheses, invisible groups and braces around it.
fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        Expr::Block(block) => match &block.block.stmts[..] {
            [Stmt::Expr(inner, None)] => bare(inner),
            _ => expression,
        },
        _ => expression,
    }
}

/// If the expression is a temporary, or `&mut` of one: the number of those references.
pub fn references_to_temporary(tokens: &[TokenTree]) -> Option<usize> {
    fn count(expression: &Expr) -> Option<usize> {
        match bare(expression) {
            Expr::Reference(reference) => Some(count(&reference.expr)? + 1),
            other => (!names_place(other)).then_some(0),
        }
    }
    count(&syn::parse2(stream(tokens)).ok()?)
}

/// If the expression is a field or an element of a temporary, or `&mut` of one: that temporary, and
/// each step from it, as the name of its kind and its tokens.
pub fn part_of_temporary(
    tokens: &[TokenTree],
) -> Option<(TokenStream, Vec<(&'static str, TokenStream)>)> {
    let whole = syn::parse2(stream(tokens)).ok()?;
    let (mut expression, mut steps) = (&whole, Vec::new());
    loop {
        expression = match bare(expression) {
            Expr::Reference(reference) if steps.is_empty() => &reference.expr,
            Expr::Field(ExprField { base, member, .. }) => {
                steps.insert(0, ("field", quote!(.#member)));
                base
            }
            Expr::Index(ExprIndex { expr, index, .. }) => {
                steps.insert(0, ("element", quote!([#index])));
                expr
            }
            base if steps.is_empty() || names_place(base) => return None,
            base => return Some((quote!(#base), steps)),
        };
    }
}
