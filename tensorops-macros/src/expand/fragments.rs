//! Keeps the meaning of other macros' fragments within the user's Rust.
//!
//! `macro_rules!` puts a `$x:expr` in an invisible group. The compiler ignores such a group once a
//! procedural macro has emitted it, so `$x.sqrt()` with `p + q` would become `p + q.sqrt()`.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::Expr;

use super::generated;
use crate::source::{contents, is_any_of, starts_with, unwrapped};

/// The tokens with real parentheses around each fragment that its neighbours could split.
pub fn protected(tokens: &[TokenTree]) -> TokenStream {
    let protect = |(place, token): (usize, &TokenTree)| {
        let (before, after) = (&tokens[..place], &tokens[place + 1..]);
        match token {
            TokenTree::Group(group) if !opens_notation(before) => {
                let (delimiter, span) = match group.delimiter() {
                    Delimiter::None if could_split(group, before, after.first()) => {
                        (Delimiter::Parenthesis, generated(group.span()))
                    }
                    delimiter => (delimiter, group.span()),
                };
                let mut group = Group::new(delimiter, protected(&contents(group)));
                group.set_span(span);
                group.into()
            }
            _ => token.clone(),
        }
    };
    tokens.iter().enumerate().map(protect).collect()
}

/// Whether a nested `tensor!` follows. In notation, parentheses and fragments mean different things.
fn opens_notation(before: &[TokenTree]) -> bool {
    matches!(before, [.., TokenTree::Ident(name), bang]
        if is_any_of(bang, "!") && (name == "tensor" || name == "try_tensor"))
}

/// Parentheses go only where they are needed, since a fragment may also be a type or a constant
/// argument, which may not take them.
fn could_split(fragment: &Group, before: &[TokenTree], after: Option<&TokenTree>) -> bool {
    let is_boundary = |token: Option<&TokenTree>| token.is_none_or(|token| is_any_of(token, ",;"));
    let dots = before.iter().rev().take_while(|token| is_any_of(token, ".")).count();
    let is_member = dots == 1;
    if is_member || is_boundary(before.last()) && is_boundary(after) {
        return false;
    }
    let Ok(mut expression) = syn::parse2::<Expr>(fragment.stream()) else {
        return false;
    };
    while let Expr::Group(inner) = expression {
        expression = *inner.expr;
    }
    let is_called =
        matches!(after, Some(TokenTree::Group(next)) if next.delimiter() != Delimiter::Brace);
    let has_postfix = is_called || after.is_some_and(|next| is_any_of(next, ".?"));
    match expression {
        Expr::Unary(_) | Expr::Reference(_) => has_postfix,
        Expr::Lit(_) => has_postfix && starts_with(&unwrapped(&contents(fragment)), "-"),
        Expr::Field(_) => is_called,
        Expr::Block(_) => has_postfix || after.is_some_and(|next| is_any_of(next, "+-*/%")),
        Expr::Array(_)
        | Expr::Call(_)
        | Expr::Index(_)
        | Expr::Infer(_)
        | Expr::Macro(_)
        | Expr::MethodCall(_)
        | Expr::Paren(_)
        | Expr::Path(_)
        | Expr::Repeat(_)
        | Expr::Tuple(_) => false,
        _ => true,
    }
}
