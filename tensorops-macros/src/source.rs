//! Runs of the user's tokens: what they are, how they read, and errors that point at them.

use std::fmt::Display;

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

/// An error that underlines `tokens`.
pub fn error(tokens: &[TokenTree], message: impl Display) -> syn::Error {
    syn::Error::new_spanned(stream(tokens), message)
}

/// Returns an error that underlines some tokens, with a formatted text.
macro_rules! refuse {
    ($tokens:expr, $($text:tt)+) => {
        return Err($crate::source::error($tokens, format_args!($($text)+)))
    };
}
pub(crate) use refuse;

pub fn stream(tokens: &[TokenTree]) -> TokenStream {
    tokens.iter().cloned().collect()
}

pub fn contents(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

/// The group that `token` is, if it has this delimiter.
pub fn delimited(token: &TokenTree, delimiter: Delimiter) -> Option<&Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == delimiter => Some(group),
        _ => None,
    }
}

/// The tokens without the invisible groups that `macro_rules!` puts around its fragments.
pub fn unwrapped(tokens: &[TokenTree]) -> Vec<TokenTree> {
    let open = |token| match delimited(token, Delimiter::None) {
        Some(group) => unwrapped(&contents(group)),
        None => vec![token.clone()],
    };
    tokens.iter().flat_map(open).collect()
}

/// Whether `tokens` start with the punctuation or the word `expected`.
pub fn starts_with(tokens: &[TokenTree], expected: &str) -> bool {
    if let Some(TokenTree::Ident(word)) = tokens.first() {
        return word == expected;
    }
    // `:=` is two tokens to Rust, so the body of a `macro_rules!` forgets that they touch.
    let needs_touch = |place| place + 1 < expected.len() && expected != ":=";
    expected.char_indices().all(|(place, character)| {
        matches!(tokens.get(place), Some(TokenTree::Punct(punct))
            if punct.as_char() == character && (!needs_touch(place) || punct.spacing() == Spacing::Joint))
    })
}

/// Whether `token` is one of these punctuation characters.
pub fn is_any_of(token: &TokenTree, characters: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if characters.contains(punct.as_char()))
}

/// The tokens as people write them. The compiler's own printing varies with its version.
pub fn text(tokens: &[TokenTree]) -> String {
    let mut written = String::new();
    for token in tokens {
        let after_word = written.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        let after_value = after_word || written.ends_with([')', ']', '}']);
        match token {
            TokenTree::Group(group) => {
                let inner = text(&contents(group));
                written += &match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inner})"),
                    Delimiter::Bracket => format!("[{inner}]"),
                    Delimiter::Brace => format!("{{ {inner} }}"),
                    Delimiter::None => inner,
                };
            }
            TokenTree::Punct(_) if after_value && is_any_of(token, "+-*/") => {
                written += &format!(" {token} ");
            }
            TokenTree::Ident(_) | TokenTree::Literal(_) if after_value => {
                written += &format!(" {token}");
            }
            _ => written += &token.to_string(),
        }
    }
    written
}
