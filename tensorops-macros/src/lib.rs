//! The procedural macros behind `tensorops`. Use them through that crate.
//!
//! Notation goes through `parse` (tokens to `syntax`), `lower` (which checks the labels and leaves
//! flat sums of products) and `expand` (which writes the Rust).

mod derive;
mod expand;
#[cfg(test)]
mod fuzz;
mod lower;
mod parse;
mod source;
mod syntax;

use proc_macro::TokenStream;

use expand::OnError;

/// `tensorops::tensor!`, which passes its `$crate` and then the notation.
#[proc_macro]
pub fn tensor(input: TokenStream) -> TokenStream {
    expand::invocation(input.into(), OnError::Panic).into()
}

/// `tensorops::try_tensor!`, which passes its `$crate` and then the notation.
#[proc_macro]
pub fn try_tensor(input: TokenStream) -> TokenStream {
    expand::invocation(input.into(), OnError::Return).into()
}

/// Makes a struct or enum of trees a `Tree`. A field marked `#[tree(skip)]` is cloned through.
#[proc_macro_derive(Tree, attributes(tree))]
pub fn derive_tree(input: TokenStream) -> TokenStream {
    let code = syn::parse(input).and_then(derive::tree);
    code.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a `bytemuck::Pod` struct, whose fields hold one number type, an element of `Var`s.
#[proc_macro_derive(Element)]
pub fn derive_element(input: TokenStream) -> TokenStream {
    let code = syn::parse(input).and_then(|input| derive::element(&input));
    code.unwrap_or_else(syn::Error::into_compile_error).into()
}
