//! Bounds on a statement's size, so that no later pass can exhaust the stack or take long.

use std::slice;

use proc_macro2::TokenTree;
use syn::Result;

use crate::source::{contents, refuse};

const MOST_DEPTH: usize = 32;
const MOST_TOKENS: usize = 10_000;

pub fn check(statement: &[TokenTree]) -> Result<()> {
    count(statement, 0, &mut 0)
}

fn count(tokens: &[TokenTree], depth: usize, total: &mut usize) -> Result<()> {
    // Prefix operators nest as brackets do.
    let mut operators = 0;
    for token in tokens {
        *total += 1;
        operators = match token {
            TokenTree::Punct(_) => operators + 1,
            _ => 0,
        };
        if *total > MOST_TOKENS {
            refuse!(
                slice::from_ref(token),
                "a statement has at most {MOST_TOKENS} tokens: split it, or use `ncon`"
            );
        }
        if operators > MOST_DEPTH || (depth == MOST_DEPTH && matches!(token, TokenTree::Group(_))) {
            let message = format!(
                "a statement nests at most {MOST_DEPTH} levels deep: compute the inner part first"
            );
            return Err(syn::Error::new(token.span(), message));
        }
        if let TokenTree::Group(group) = token {
            count(&contents(group), depth + 1, total)?;
        }
    }
    Ok(())
}
