//! `#[sum(..)]`, `#[order(..)]` and `#[with(..)]`.

use proc_macro2::{Delimiter, TokenTree};
use syn::Result;

use super::{labels, rust};
use crate::source::{contents, delimited, is_any_of, refuse, starts_with, unwrapped};
use crate::syntax::Attributes;

const KNOWN: &str = "expected `#[sum(k)]`, `#[order(k, l)]` or `#[with(&mut context)]`";

/// The attributes that `tokens` start with, and the rest.
pub fn parse(mut tokens: &[TokenTree]) -> Result<(Attributes, &[TokenTree])> {
    let mut attributes = Attributes::default();
    while starts_with(tokens, "#") {
        let Some(group) = tokens.get(1).and_then(|next| delimited(next, Delimiter::Bracket)) else {
            refuse!(&tokens[..1], "{KNOWN}; a comment starts with `//`");
        };
        let inner = unwrapped(&contents(group));
        if !starts_with(&inner, "doc") {
            let entries = inner.split(|token| is_any_of(token, ","));
            for entry in entries.filter(|entry| !entry.is_empty()) {
                add(entry, &mut attributes)?;
            }
        }
        tokens = &tokens[2..];
    }
    Ok((attributes, tokens))
}

fn add(entry: &[TokenTree], attributes: &mut Attributes) -> Result<()> {
    let arguments = match entry {
        [_, arguments] => delimited(arguments, Delimiter::Parenthesis),
        _ => None,
    };
    let Some(arguments) = arguments.filter(|group| !group.stream().is_empty()) else {
        refuse!(entry, "{KNOWN}");
    };
    let name = entry[0].to_string();
    let list = match &*name {
        "sum" => &mut attributes.sum,
        "order" => &mut attributes.order,
        "with" if attributes.context.is_some() => {
            refuse!(entry, "a statement has one context: remove this one")
        }
        "with" => {
            let context = contents(arguments);
            rust::check(&context)?;
            attributes.context = Some(context);
            return Ok(());
        }
        _ => refuse!(&entry[..1], "{KNOWN}"),
    };
    for label in labels::list(arguments)? {
        if list.contains(&label) {
            refuse!(&label.tokens, "label `{label}` is in `#[{name}(..)]` twice: remove one");
        }
        list.push(label);
    }
    Ok(())
}
