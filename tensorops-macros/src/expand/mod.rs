//! Writes the Rust for a whole invocation: its statements in turn, and their bindings.

mod decomposition;
mod fragments;
mod stage;
mod statement;

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::{Error, Result};

use crate::source::contents;
use crate::syntax::{Destination, Left, Statement};
use crate::{lower, parse};

#[derive(Clone, Copy, PartialEq)]
pub enum OnError {
    Panic,
    Return,
}

/// The code for `input`: the `$crate` of `tensorops`, and then the notation.
pub fn invocation(input: TokenStream, on_error: OnError) -> TokenStream {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let Some((root, notation)) = tokens.split_first() else {
        return Error::new(Span::call_site(), "use this macro through `tensorops`")
            .into_compile_error();
    };
    statements(root, notation, on_error).unwrap_or_else(|error| {
        let (error, names) = (error.into_compile_error(), parse::bound_names(notation));
        if names.is_empty() || on_error == OnError::Return {
            return error;
        }
        // The names take the type of the error, so that their later uses raise no more.
        quote!(#[allow(unused, non_snake_case)] let (#(mut #names,)*) = #error;)
    })
}

fn statements(root: &TokenTree, notation: &[TokenTree], on_error: OnError) -> Result<TokenStream> {
    let statements = parse::statements(notation)?;
    let mut steps = Vec::new();
    for (place, statement) in statements.iter().enumerate() {
        let lowered = lower::statement(statement)?;
        check_position(statement, place + 1 == statements.len(), on_error)?;
        let mut result = statement::result(root, statement, &lowered);
        if let Left::New(Destination::Factors(factors), _) = &statement.left {
            result = decomposition::result(root, factors, &result);
        }
        steps.push((statement, result));
    }
    Ok(match on_error {
        OnError::Panic => panicking(root, &steps),
        OnError::Return => returning(&steps),
    })
}

fn check_position(statement: &Statement, is_last: bool, on_error: OnError) -> Result<()> {
    let message = match &statement.left {
        left if left.is_value() && !is_last => {
            "only the last statement can be the macro's value: name this one, as in `c[i,j] := ..`"
                .into()
        }
        Left::New(Destination::Name(name), _) if is_last && on_error == OnError::Return => format!(
            "`try_tensor!` is an expression, so `{name}` would end with it: \
             write `let {name} = try_tensor!([..] := ..)?`"
        ),
        left if left.names_factors() && is_last && on_error == OnError::Return => {
            "`try_tensor!` is an expression, so these names would end with it: \
             write `let (q, r) = try_tensor!([i,k], [k,j] := ..)?`"
                .into()
        }
        _ => return Ok(()),
    };
    Err(Error::new(statement.span, message))
}

fn panicking(root: &TokenTree, steps: &[(&Statement, TokenStream)]) -> TokenStream {
    let (mut code, mut binds, mut has_value) = (TokenStream::new(), false, false);
    for (statement, result) in steps {
        let span = generated(statement.span);
        // The user's own span makes a panic name this statement's line, not the macro's first.
        let or_panic = quote_spanned!(statement.span=> or_panic());
        let value = quote_spanned!(span=> #root::statement::Outcome(#result).#or_panic);
        has_value = statement.left.is_value();
        code.extend(match &statement.left {
            Left::New(Destination::Name(name), _) => {
                binds = true;
                let binding = binding(name);
                quote!(#binding = #value;)
            }
            Left::New(Destination::Place(place), _) => {
                let place = parenthesised(place);
                quote_spanned!(span=> #place = #value;)
            }
            Left::New(Destination::Factors(factors), _) if !has_value => {
                binds |= statement.left.names_factors();
                decomposition::hand_out(factors, &value, span)
            }
            Left::Existing(..) => quote_spanned!(span=> #value;),
            _ => value,
        });
    }
    if binds && !has_value { code } else { quote!({ #code }) }
}

fn returning(steps: &[(&Statement, TokenStream)]) -> TokenStream {
    let span = Span::mixed_site();
    let (ok, err) = (quote!(::core::result::Result::Ok), quote!(::core::result::Result::Err));
    let (value, error) = (local("value", span), local("error", span));
    let mut rest = None;
    for (statement, result) in steps.iter().rev() {
        let keep = match &statement.left {
            Left::New(Destination::Name(name), _) => {
                let binding = binding(name);
                quote!(#binding = #value;)
            }
            Left::New(Destination::Place(place), _) => {
                let place = parenthesised(place);
                quote!(#place = #value;)
            }
            Left::New(Destination::Factors(factors), _) if !statement.left.is_value() => {
                decomposition::hand_out(factors, &quote!(#value), span)
            }
            _ if rest.is_some() => quote!(let () = #value;),
            _ => {
                rest = Some(result.clone());
                continue;
            }
        };
        let then = rest.unwrap_or_else(|| quote!(#ok::<(), _>(())));
        rest = Some(
            quote!(match #result { #ok(#value) => { #keep #then } #err(#error) => #err(#error) }),
        );
    }
    rest.unwrap_or_default()
}

/// The span of generated code that errors report at `user`. Lints skip it, and its locals are private.
fn generated(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

/// A local of the generated code. Hygiene does not hide the user's constants, hence the prefix.
fn local(name: impl std::fmt::Display, at: Span) -> Ident {
    Ident::new(&format!("__tensor_{name}"), generated(at))
}

/// A statement's name for `tensorops::statement`. Paths from `$crate` would widen errors to the whole macro.
fn glue(at: Span) -> Ident {
    local("glue", at)
}

/// The start of the `let` for a name that `:=` binds. With the user's span on `mut`, an unused one warns.
fn binding(name: &Ident) -> TokenStream {
    let pattern = quote_spanned!(name.span()=> mut #name);
    quote!(#[allow(unused_mut, non_snake_case)] let #pattern)
}

/// The user's expression in parentheses of ours. Its own are dropped, since they would raise a lint,
/// and so are braces around one expression, since they would move it.
fn parenthesised(tokens: &[TokenTree]) -> TokenTree {
    if let [TokenTree::Group(group)] = tokens
        && group.delimiter() != Delimiter::Bracket
        && syn::parse2::<syn::Expr>(group.stream()).is_ok()
    {
        return parenthesised(&contents(group));
    }
    let mut group = Group::new(Delimiter::Parenthesis, fragments::protected(tokens));
    group.set_span(generated(tokens[0].span()));
    group.into()
}
