//! Writes one statement: its Rust expressions in order, the checks on their types, and its stages.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};

use super::stage::Writer;
use super::{generated, glue, local, parenthesised};
use crate::lower::Lowered;
use crate::parse::{part_of_temporary, references_to_temporary};
use crate::syntax::{Destination, Input, Left, Statement, Update};

/// A block whose value is the statement's `Result`.
///
/// The user's expressions stand in the head of a `match`, which keeps their temporaries alive and
/// leaves their `?` and `return` alone. The work stands in a closure, for a `?` of its own.
pub fn result(root: &TokenTree, statement: &Statement, lowered: &Lowered) -> TokenStream {
    let span = generated(statement.span);
    let glue = glue(span);
    let mut writer = Writer::new(span);
    let [context, types, joined, right, result] =
        ["context", "types", "joined", "right", "result"].map(|name| local(name, span));
    let (inputs, fused) = (&statement.inputs, &lowered.fused);

    let work = match &statement.left {
        Left::Closed => {
            let run = writer.run(&lowered.right, |sum| quote_spanned!(span=> #types.number(#sum)));
            with_inputs(inputs, span, quote_spanned!(span=> let #types = #joined; #run))
        }
        Left::New(..) => {
            let dimension = match lowered.rank {
                rank @ ..=6 => format_ident!("Ix{rank}", span = span),
                _ => format_ident!("IxDyn", span = span),
            };
            let run = writer.run(&lowered.right, |sum| {
                quote_spanned!(span=> #types.tensor::<#root::ndarray::#dimension>(&[#(#fused),*], #sum))
            });
            with_inputs(inputs, span, quote_spanned!(span=> let #types = #joined; #run))
        }
        Left::Existing(place, update, _) => {
            let target = local("target", span);
            let beta = match update {
                Update::Overwrite => quote_spanned!(span=> #types.zero()),
                Update::Add | Update::Subtract => quote_spanned!(span=> #types.one()),
            };
            let assign = |sum| quote_spanned!(span=> #types.assign(#target, #beta, #sum));
            let write = |run| with_target(place, lowered.rank, span, run);
            let work = match &lowered.transfer {
                None => with_inputs(inputs, span, write(writer.run(&lowered.right, assign))),
                Some(transfer) => {
                    let run = writer.run(
                        &lowered.right,
                        |sum| quote_spanned!(span=> #types.temporary(&[#(#fused),*], #sum)),
                    );
                    let compute = with_inputs(inputs, span, quote_spanned!(span=> (#joined, #run)));
                    let write = write(writer.run(transfer, |sum| {
                        let assign = assign(sum);
                        quote_spanned!(span=> let #right = #right?; #assign)
                    }));
                    // Until the target gives the types, all bounds on them wait and are tried again
                    // and again. So a long statement shows it first, in code that never runs.
                    let preview = (inputs.len() > TUPLE).then(|| {
                        let place = parenthesised(place);
                        quote_spanned!(span=> if false {
                            #types.of_target(&*#place.as_tensor_target(), #types);
                            ::core::unreachable!()
                        })
                    });
                    quote_spanned!(span=> { #preview let (#joined, #right) = #compute; #write })
                }
            };
            quote_spanned!(span=> { let #types = #glue::Types::INFERRED; #work })
        }
    };
    let chosen = match &statement.attributes.context {
        Some(tokens) => TokenStream::from(parenthesised(tokens)),
        None => quote_spanned!(span=> &mut #root::Context::pooled()),
    };
    let checks = places(&statement.left).into_iter().filter_map(outlives_statement);
    quote_spanned!(span=> {
        use #root::statement::{self as #glue, Readable as _, Unreadable as _, Writable as _};
        #(#checks)*
        let #context: &mut #root::Context = #chosen;
        let #result = #work;
        #result
    })
}

/// The most inputs in one tuple. Checking the borrows in a tuple takes time in its length squared.
const TUPLE: usize = 32;

/// Evaluates and names the inputs, joins their types, and then runs `body`.
fn with_inputs(inputs: &[Input], span: Span, body: TokenStream) -> TokenStream {
    let (glue, joined, join) = (glue(span), local("joined", span), join(inputs));
    // The checks act on types alone, so they stand where no code is generated for them.
    let body = quote_spanned! {span=>
        let #joined = if false { #join #joined } else { #glue::Types::INFERRED };
        #body
    };
    inputs.chunks(TUPLE).enumerate().rfold(body, |body, (number, inputs)| {
        let values = inputs.iter().map(evaluated);
        let names = (0..inputs.len()).map(|place| local(number * TUPLE + place, span));
        quote_spanned!(span=> match (#(#values,)*) { (#(#names,)*) => { #body } })
    })
}

/// Evaluates, checks and names the target, and then runs `body`.
fn with_target(place: &[TokenTree], rank: usize, span: Span, body: TokenStream) -> TokenStream {
    let [types, joined, target] = ["types", "joined", "target"].map(|name| local(name, span));
    let (glue, expression) = (glue(span), parenthesised(place));
    let borrowed = |tensor: TokenStream| {
        quote_spanned!(span=> match #tensor.as_tensor_target() { #target => {
            #glue::rank_of(&*#target).has_labels::<#rank>();
            #types.of_target(&*#target, #joined).holds_result();
            #body
        } })
    };
    let Some(references) = references_to_temporary(place) else {
        return borrowed(expression.into());
    };
    let stars = std::iter::repeat_n(quote_spanned!(span=> *), references + 1);
    let write = borrowed(quote_spanned!(span=> (*#target)));
    quote_spanned!(span=> match &mut #expression { #target => {
        #glue::temporary_target(&#(#stars)* #target).writes_through();
        #write
    } })
}

/// The expressions that a statement writes into, or assigns to.
fn places(left: &Left) -> Vec<&[TokenTree]> {
    match left {
        Left::Existing(place, ..) | Left::New(Destination::Place(place), _) => vec![place],
        Left::New(Destination::Factors(factors), _) => {
            let places = factors.results.iter().filter_map(|(_, destination)| match destination {
                Destination::Place(place) => Some(&place[..]),
                _ => None,
            });
            places.collect()
        }
        _ => Vec::new(),
    }
}

/// Code that never runs, and does not compile if the types show that a temporary owns the place.
fn outlives_statement(place: &[TokenTree]) -> Option<TokenStream> {
    let (temporary, steps) = part_of_temporary(place)?;
    let span = generated(place[0].span());
    let (glue, [part, way]) = (glue(span), ["part", "way"].map(|name| local(name, span)));
    let steps = steps.into_iter().map(|(kind, step)| {
        let kind = format_ident!("{kind}", span = span);
        quote_spanned!(span=> let #way = #glue::holder(#part).#kind(#way); let #part = &#part #step;)
    });
    Some(quote_spanned!(span=> if false {
        let (#part, #way) = (&(#temporary), #glue::Owned);
        #(#steps)*
        #way.target(#part).writes_through();
        ::core::unreachable!()
    }))
}

fn evaluated(input: &Input) -> TokenStream {
    let (span, value) = (generated(input.tokens[0].span()), parenthesised(&input.tokens));
    let glue = glue(span);
    match input.labels {
        Some(_) => quote_spanned!(span=> #value.as_tensor_operand()),
        None => quote_spanned!(span=> #glue::scale(&#value)),
    }
}

/// Checks each tensor's rank, and joins the types of all inputs. Tensors come first, so that they
/// decide the type of an untyped `0.5`.
fn join(inputs: &[Input]) -> TokenStream {
    let (mut tensors, mut scalars) = (TokenStream::new(), TokenStream::new());
    for (position, input) in inputs.iter().enumerate() {
        let span = generated(input.tokens[0].span());
        let (glue, name, joined) = (glue(span), local(position, span), local("joined", span));
        let Some(labels) = &input.labels else {
            scalars.extend(
                quote_spanned!(span=> let #joined = #name.types().after(#joined).joined();),
            );
            continue;
        };
        let types = match tensors.is_empty() {
            true => quote_spanned!(span=> #glue::Types::of(#name)),
            false => quote_spanned!(span=> #glue::Types::of(#name).after(#joined).joined()),
        };
        let mut count = proc_macro2::Literal::usize_unsuffixed(labels.len());
        count.set_span(span);
        tensors.extend(quote_spanned! {span=>
            #glue::rank_of(#name).has_labels::<#count>();
            let #joined = #types;
        });
    }
    tensors.extend(scalars);
    tensors
}
