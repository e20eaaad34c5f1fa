//! Writes one statement: its Rust expressions in order, the checks on their types, and its stages.

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote_spanned};

use super::stage::Writer;
use super::{generated, glue, local, parenthesised};
use crate::lower::Lowered;
use crate::syntax::{Input, Left, Statement, Update};

/// A block whose value is the statement's `Result`.
///
/// The user's expressions stand in the head of a `match`, which keeps their temporaries alive and
/// leaves their `?` and `return` alone. The work stands in a closure, for a `?` of its own.
pub fn result(root: &TokenTree, statement: &Statement, lowered: &Lowered) -> TokenStream {
    let span = generated(statement.span);
    let glue = glue(span);
    let writer = Writer { span };
    let [context, types, joined, target, right, result] =
        ["context", "types", "joined", "target", "right", "result"].map(|name| local(name, span));

    let inputs = &statement.inputs;
    let values = inputs.iter().map(evaluated);
    let names = (0..inputs.len()).map(|position| local(position, span));
    let join = join(inputs);
    let with_inputs = |body: TokenStream| quote_spanned!(span=> match (#(#values,)*) { (#(#names,)*) => { #join #body } });
    let (sum, fused) = (writer.arguments(&lowered.right), &lowered.fused);

    let work = match &statement.left {
        Left::Closed => with_inputs(quote_spanned! {span=>
            let #types = #joined;
            (|| #types.number(#sum))()
        }),
        Left::New(..) => {
            let dimension = match lowered.rank {
                rank @ ..=6 => format_ident!("Ix{rank}", span = span),
                _ => format_ident!("IxDyn", span = span),
            };
            with_inputs(quote_spanned! {span=>
                let #types = #joined;
                (|| #types.tensor::<#root::ndarray::#dimension>(&[#(#fused),*], #sum))()
            })
        }
        Left::Existing(place, update, _) => {
            let (place, rank) = (parenthesised(place), lowered.rank);
            let beta = match update {
                Update::Overwrite => quote_spanned!(span=> #types.zero()),
                Update::Add | Update::Subtract => quote_spanned!(span=> #types.one()),
            };
            let write = |first: TokenStream, sum: &TokenStream| {
                quote_spanned!(span=> match #place.as_tensor_target() { #target => {
                    #glue::rank_of(&*#target).has_labels::<#rank>();
                    #types.of_target(&*#target, #joined).holds_result();
                    (|| { #first #types.assign(#target, #beta, #sum) })()
                } })
            };
            let work = match &lowered.transfer {
                None => with_inputs(write(TokenStream::new(), &sum)),
                Some(transfer) => {
                    let compute = with_inputs(quote_spanned! {span=>
                        (#joined, (|| #types.temporary(&[#(#fused),*], #sum))())
                    });
                    let first = quote_spanned!(span=> let #right = #right?;);
                    let write = write(first, &writer.arguments(transfer));
                    quote_spanned!(span=> { let (#joined, #right) = #compute; #write })
                }
            };
            quote_spanned!(span=> { let #types = #glue::Types::INFERRED; #work })
        }
    };
    let chosen = match &statement.attributes.context {
        Some(tokens) => TokenStream::from(parenthesised(tokens)),
        None => quote_spanned!(span=> &mut #root::Context::pooled()),
    };
    quote_spanned!(span=> {
        use #root::statement::{self as #glue, Readable as _, Writable as _};
        let #context: &mut #root::Context = #chosen;
        let #result = #work;
        #result
    })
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
            scalars.extend(quote_spanned!(span=> let #joined = #name.types().joining(#joined);));
            continue;
        };
        let types = match tensors.is_empty() {
            true => quote_spanned!(span=> #glue::Types::of(#name)),
            false => quote_spanned!(span=> #glue::Types::of(#name).joining(#joined)),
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
