//! The right side: sums of products of tensors, scalars and parentheses.

use proc_macro2::{Delimiter, Group, TokenTree};
use syn::{Lit, Result};

use super::{labels, rust};
use crate::source::{contents, delimited, error, is_any_of, refuse, starts_with, text};
use crate::syntax::{Factor, Input, Label, Literal, Operator, Sum, Term, Value};

/// Parses all of `tokens`, which are not empty, and appends their Rust expressions to `inputs`.
pub fn sum(tokens: &[TokenTree], inputs: &mut Vec<Input>) -> Result<Sum> {
    let mut terms = Vec::new();
    let mut rest = tokens;
    while !rest.is_empty() {
        let (next, length) = term(rest, inputs)?;
        terms.push(next);
        rest = &rest[length..];
    }
    let tokens = tokens.to_vec();
    Ok(Sum { terms, tokens })
}

/// The term that `tokens` start with, and its length with its sign.
fn term(tokens: &[TokenTree], inputs: &mut Vec<Input>) -> Result<(Term, usize)> {
    let mut factors = Vec::new();
    let (mut negated, mut operator, mut end) = (false, Operator::Multiply, 0);
    loop {
        while tokens.get(end).is_some_and(|token| is_any_of(token, "+-")) {
            negated ^= is_any_of(&tokens[end], "-");
            end += 1;
        }
        if end == tokens.len() {
            refuse!(&tokens[end - 1..], "expected a tensor or a number after this");
        }
        let length = rust::length(&tokens[end..])?;
        let (written, rest) = tokens[end..].split_at(length);
        factors.push((operator, factor(written, inputs)?));
        check_follower(rest)?;
        end += length;
        if !rest.first().is_some_and(|token| is_any_of(token, "*/")) {
            break;
        }
        operator = if starts_with(rest, "/") { Operator::Divide } else { Operator::Multiply };
        end += 1;
    }
    let sign = usize::from(is_any_of(&tokens[0], "+-"));
    let term = Term { negated, factors, tokens: tokens[sign..end].to_vec() };
    Ok((term, end))
}

/// Refuses whatever follows a factor, unless it is `+`, `-`, `*`, `/` or the end.
fn check_follower(rest: &[TokenTree]) -> Result<()> {
    let Some(next) = rest.first() else {
        return Ok(());
    };
    let is = |operators: &[&str]| operators.iter().any(|known| starts_with(rest, known));
    let assigns = rest.iter().any(|token| is_any_of(token, "="));
    let (length, fix) = if is(&["**", "^", ".^"]) {
        let fix = "there are no powers: repeat the tensor, or write `s.powi(2)` for a number";
        (1 + usize::from(!is(&["^"])), fix)
    } else if is(&["->"]) {
        (2, "the result's labels go on the left: write `[i,j] := ..`")
    } else if is(&["+=", "-=", ":=", "="]) {
        let fix = "a statement has one assignment: end the one before with `;`";
        (1 + usize::from(!is(&["="])), fix)
    } else if is_any_of(next, "+-*/") {
        return Ok(());
    } else if is(&[".*", "./", ".+", ".-"]) {
        let fix = "operators take no dot: a label that is also on the left acts element by element";
        (2, fix)
    } else if is(&["@"]) {
        (1, "write `*`: the labels say which axes are contracted")
    } else if assigns {
        (1, "expected `;` here, to end the statement before")
    } else if is(&[","]) {
        (1, "unexpected `,`: join factors with `*`, and statements with `;`")
    } else if matches!(next, TokenTree::Punct(_)) {
        (1, "expected `+`, `-`, `*` or `/`: put other Rust in braces")
    } else {
        (1, "expected an operator before this: a product needs its `*`")
    };
    Err(error(&rest[..length], fix))
}

fn factor(tokens: &[TokenTree], inputs: &mut Vec<Input>) -> Result<Factor> {
    let parentheses = |token| delimited(token, Delimiter::Parenthesis);
    if let [_, argument, rest @ ..] = tokens
        && starts_with(tokens, "conj")
        && let Some(argument) = parentheses(argument)
    {
        if rest.is_empty() {
            return group(argument, true, inputs);
        }
        if let [brackets] = rest
            && delimited(brackets, Delimiter::Bracket).is_some()
        {
            let (tensor, labels) = (text(&contents(argument)), text(rest));
            refuse!(tokens, "`conj` goes around the labels too: write `conj({tensor}{labels})`");
        }
    }
    match tokens {
        [TokenTree::Literal(literal)] => {
            if let Some(literal) = untyped_number(literal)? {
                return Ok(Factor::Literal(literal));
            }
        }
        [TokenTree::Group(inner)] if inner.delimiter() != Delimiter::Brace => {
            if let Some(factor) = enclosed(inner, inputs)? {
                return Ok(factor);
            }
        }
        [tensor @ .., last] => {
            // In `array![1, 2]` the brackets belong to the macro.
            let is_macro = tensor.last().is_some_and(|token| is_any_of(token, "!"));
            if let Some(brackets) = delimited(last, Delimiter::Bracket).filter(|_| !is_macro) {
                let labels = Some(labels::list(brackets)?);
                return input(tensor, labels, inputs);
            }
        }
        [] => {}
    }
    input(tokens, None, inputs)
}

fn input(
    tokens: &[TokenTree],
    labels: Option<Vec<Label>>,
    inputs: &mut Vec<Input>,
) -> Result<Factor> {
    rust::check(tokens)?;
    let tokens = tokens.to_vec();
    inputs.push(Input { tokens, labels });
    Ok(Factor::Input(inputs.len() - 1))
}

fn group(group: &Group, conj: bool, inputs: &mut Vec<Input>) -> Result<Factor> {
    let tokens = contents(group);
    if tokens.is_empty() {
        let message = "expected a tensor or a number in these parentheses";
        return Err(syn::Error::new(group.span(), message));
    }
    let sum = sum(&tokens, inputs)?;
    Ok(Factor::Group { sum, conj })
}

/// A group that stands alone, or `None` if it is plain Rust.
fn enclosed(inner: &Group, inputs: &mut Vec<Input>) -> Result<Option<Factor>> {
    if inner.delimiter() == Delimiter::Bracket {
        let message = "these labels have no tensor: write its name before them, as in `a[i,j]`";
        return Err(syn::Error::new(inner.span(), message));
    }
    let known = inputs.len();
    let parsed = group(inner, false, inputs);
    let has_labels = inputs[known..].iter().any(|input| input.labels.is_some());
    let is_rust = if inner.delimiter() == Delimiter::None {
        // A `$scalar:expr` is Rust, brackets and all. Its literals still adapt.
        has_labels || parsed.is_err()
    } else {
        // Such as `(n % 2)` or `(if up { 1.0 } else { -1.0 })`.
        let tokens = contents(inner);
        let is_index = |token| delimited(token, Delimiter::Bracket).is_some();
        parsed.is_err()
            && !has_labels
            && !tokens.iter().any(is_index)
            && rust::check(&tokens).is_ok()
    };
    if is_rust {
        inputs.truncate(known);
        return Ok(None);
    }
    parsed.map(Some)
}

/// The literal's value, or `None` if a suffix gives it a type of its own.
fn untyped_number(literal: &proc_macro2::Literal) -> Result<Option<Literal>> {
    let (text, at) = (literal.to_string(), &[literal.clone().into()]);
    let parsed = Lit::new(literal.clone());
    let digits = match &parsed {
        Lit::Int(integer) => integer.base10_digits(),
        Lit::Float(float) => float.base10_digits(),
        _ => refuse!(at, "expected a tensor or a number, but found `{text}`"),
    };
    match parsed.suffix() {
        "" => {}
        "f32" | "f64" | "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => return Ok(None),
        "u8" | "u16" | "u32" | "u64" | "u128" | "usize" => {
            refuse!(at, "tensors hold no unsigned numbers: write `{digits}`")
        }
        "i" | "j" | "im" => {
            refuse!(at, "Rust has no imaginary literals: write `{digits} * Complex64::i()`")
        }
        name => refuse!(at, "a product needs its `*`: write `{digits} * {name}`"),
    }
    let value = match (digits.parse(), digits.parse::<f64>()) {
        (Ok(integer), _) if matches!(parsed, Lit::Int(_)) => Value::Integer(integer),
        (_, Ok(float)) if float.is_finite() => Value::Float(float),
        _ => refuse!(at, "`{text}` is too large for any element type"),
    };
    Ok(Some(Literal { value, text }))
}
