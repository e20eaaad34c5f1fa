//! The procedural macros behind `tensorops`. Use them through that crate.
//!
//! Notation goes through `parse` (tokens to `syntax`), `lower` (which checks the labels and leaves
//! flat sums of products) and `expand` (which writes the Rust).

mod expand;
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
