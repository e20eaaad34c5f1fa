//! Decomposes the value of a statement, and hands out the factors.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};

use super::{generated, local, parenthesised};
use crate::syntax::{Decomposition, Destination, Part};

/// From the `Result` of the tensor to that of the tuple of the factors that are wanted.
pub fn result(
    root: &TokenTree,
    decomposition: &Decomposition,
    tensor: &TokenStream,
) -> TokenStream {
    let Decomposition { method, name, options, parts, results } = decomposition;
    let span = generated(method.span());
    let glue = quote_spanned!(span=> #root::internal::linalg);
    let legs = [0, parts.len() - 1].map(|side| {
        let Part { bond, axes } = &parts[side];
        quote_spanned!(span=> #glue::Legs { bond: #bond, axes: &[#(#axes),*] })
    });
    let dimensions = parts.iter().map(|part| match part.axes.len() {
        rank @ ..=6 => format_ident!("Ix{rank}", span = span),
        _ => format_ident!("IxDyn", span = span),
    });
    let options: Vec<TokenStream> = match &*method.to_string() {
        "svd" | "eigh" if options.is_empty() => {
            vec![quote_spanned!(span=> <#root::Cut as ::core::default::Default>::default())]
        }
        _ => options.iter().map(|option| parenthesised(option).into()).collect(),
    };
    let [matrix, factors, error] = ["matrix", "factors", "error"].map(|name| local(name, span));
    let name = format!("`{name}`");
    let places = results.iter().map(|result| syn::Index::from(result.0));
    quote_spanned!(span=> match #tensor {
        ::core::result::Result::Ok(#matrix) => #glue::Matrix::new(#matrix, #name, [#(#legs),*])
            .#method::<#(#root::ndarray::#dimensions),*>(#(#options),*)
            .map(|#factors| (#(#factors.#places,)*)),
        ::core::result::Result::Err(#error) => ::core::result::Result::Err(#error),
    })
}

/// The statements that put each member of `tuple` where it belongs.
pub fn hand_out(decomposition: &Decomposition, tuple: &TokenStream, span: Span) -> TokenStream {
    let factors = local("factors", span);
    let mut code = quote_spanned!(span=> let #factors = #tuple;);
    // Places go first, since a new name may shadow one that they use.
    let mut names = TokenStream::new();
    for (position, (_, destination)) in decomposition.results.iter().enumerate() {
        let position = syn::Index::from(position);
        match destination {
            Destination::Name(name) => {
                names.extend(quote_spanned! {span=>
                    #[allow(unused_mut, non_snake_case)] let mut #name = #factors.#position;
                });
            }
            Destination::Place(place) => {
                let place = parenthesised(place);
                code.extend(quote_spanned!(span=> #place = #factors.#position;));
            }
            Destination::Value | Destination::Factors(_) => {}
        }
    }
    code.extend(names);
    code
}
