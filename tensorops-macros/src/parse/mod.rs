//! From tokens to statements. Each mistake gives one error, which names its fix.

mod attributes;
mod decomposition;
mod labels;
mod limits;
mod right;
mod rust;

use proc_macro2::{Delimiter, Ident, Span, TokenTree};
use syn::Result;

pub use rust::{part_of_temporary, references_to_temporary};

use crate::source::{delimited, is_any_of, refuse, starts_with, text, unwrapped};
use crate::syntax::{Destination, Left, Statement, Update};

pub fn statements(tokens: &[TokenTree]) -> Result<Vec<Statement>> {
    let statements: Vec<_> = split(tokens).map(statement).collect::<Result<_>>()?;
    if statements.is_empty() {
        let message = "expected a statement, such as `c[i,j] := a[i,k] * b[k,j]`";
        return Err(syn::Error::new(Span::call_site(), message));
    }
    Ok(statements)
}

/// The names that `:=` seems to bind, in notation that may be wrong.
pub fn bound_names(tokens: &[TokenTree]) -> Vec<Ident> {
    let mut names = Vec::new();
    for (place, token) in tokens.iter().enumerate() {
        let is_path = place > 0 && is_any_of(&tokens[place - 1], ".:*");
        let rest = &tokens[place + 1..];
        let labels = rest.first().and_then(|next| delimited(next, Delimiter::Bracket));
        let after = &rest[usize::from(labels.is_some())..];
        // A comma follows each factor of a decomposition but the last.
        let binds = starts_with(after, ":=") || labels.is_some() && starts_with(after, ",");
        if binds && !is_path && matches!(token, TokenTree::Ident(_)) {
            names.extend(bare_name(std::slice::from_ref(token)).filter(|n| !names.contains(n)));
        }
    }
    names
}

fn split(tokens: &[TokenTree]) -> impl Iterator<Item = &[TokenTree]> {
    let parts = tokens.split(|token| is_any_of(token, ";"));
    parts.filter(|part| !part.is_empty())
}

fn statement(tokens: &[TokenTree]) -> Result<Statement> {
    limits::check(tokens)?;
    let (attributes, body) = attributes::parse(tokens)?;
    let Some(first) = body.first() else {
        refuse!(tokens, "expected a statement after the attributes");
    };
    if let Some(TokenTree::Ident(option)) = body.first()
        && ["order", "opt", "backend", "allocator"].iter().any(|known| option == known)
        && starts_with(&body[1..], "=")
    {
        refuse!(
            &body[..1],
            "options are attributes, `#[order(k, l)]` and `#[with(&mut context)]`; \
             without one, the order is the cheapest"
        );
    }
    if let TokenTree::Literal(literal) = first
        && literal.to_string().ends_with('"')
    {
        refuse!(
            &body[..1],
            "write the notation without quotes, as in `c[i,j] := a[i,k] * b[k,j]`, \
             or pass the string to `einsum`"
        );
    }
    let decomposed;
    let (left, operator, right) = match find_operator(body)? {
        Some((place, length)) => {
            let (operator, right) = body[place..].split_at(length);
            match decomposition::recognise(&body[..place], operator, right)? {
                Some((factors, tensor)) => {
                    decomposed = tensor;
                    (factors, operator, &decomposed[..])
                }
                None => (left(&body[..place], operator)?, operator, right),
            }
        }
        None => (Left::Closed, &[][..], body),
    };
    if right.is_empty() {
        refuse!(operator, "expected a tensor expression after this");
    }
    let mut inputs = Vec::new();
    Ok(Statement {
        attributes,
        left,
        right: right::sum(right, &mut inputs)?,
        inputs,
        span: first.span(),
    })
}

/// The place and the length of the first assignment operator.
fn find_operator(tokens: &[TokenTree]) -> Result<Option<(usize, usize)>> {
    for place in 0..tokens.len() {
        let rest = &tokens[place..];
        let is = |operators: &[&str]| operators.iter().any(|known| starts_with(rest, known));
        if is(&["*=", "/="]) {
            refuse!(
                &rest[..2],
                "a statement takes `=`, `+=`, `-=` or `:=`: to scale in place, write `c[i] = 2 * c[i]`"
            );
        }
        if is(&["==", ".=", "<-", "=>", "=:"]) {
            refuse!(
                &rest[..2],
                "write `=` to overwrite an existing tensor, or `:=` to make a new one"
            );
        }
        if is(&[":=", "+=", "-="]) {
            return Ok(Some((place, 2)));
        }
        if is(&["="]) {
            return Ok(Some((place, 1)));
        }
    }
    Ok(None)
}

fn left(tokens: &[TokenTree], operator: &[TokenTree]) -> Result<Left> {
    if starts_with(tokens, "let") || starts_with(tokens, "mut") {
        refuse!(&tokens[..1], "`:=` binds a new, mutable tensor by itself: write `c[i,j] := ..`");
    }
    let Some((last, target)) = tokens.split_last() else {
        refuse!(operator, "expected labels before this, as in `c[i,j] = ..` or `[i,j] := ..`");
    };
    let Some(brackets) = delimited(last, Delimiter::Bracket) else {
        refuse!(
            tokens,
            "the left side needs labels in square brackets, as in `c[i,j] := ..`; \
             for a number, write `let s = tensor!(x[i] * y[i])`"
        );
    };
    let legs = labels::legs(brackets)?;
    if !target.is_empty() {
        let length = rust::length(tokens)?;
        if length < tokens.len() {
            refuse!(
                &tokens[length..=length],
                "the left side is one tensor with its labels: move factors and `conj` to the right"
            );
        }
        rust::check(target)?;
    }
    let update = match &*operator[0].to_string() {
        ":" => return Ok(Left::New(destination(target, operator)?, legs)),
        "+" => Update::Add,
        "-" => Update::Subtract,
        _ => Update::Overwrite,
    };
    if target.is_empty() {
        refuse!(
            operator,
            "there is no tensor to write into: name one before the brackets, or make one with `:=`"
        );
    }
    Ok(Left::Existing(target.to_vec(), update, legs))
}

fn bare_name(tokens: &[TokenTree]) -> Option<Ident> {
    match &unwrapped(tokens)[..] {
        [name @ TokenTree::Ident(_)] => syn::parse2(name.clone().into()).ok(),
        _ => None,
    }
}

fn destination(target: &[TokenTree], operator: &[TokenTree]) -> Result<Destination> {
    if target.is_empty() {
        Ok(Destination::Value)
    } else if let Some(name) = bare_name(target) {
        Ok(Destination::Name(name))
    } else if rust::is_place(target) {
        Ok(Destination::Place(target.to_vec()))
    } else {
        refuse!(
            operator,
            "`:=` cannot store a new tensor in `{}`: write into it with `=`",
            text(target)
        )
    }
}
