//! `tensor!` and `try_tensor!`, and what the code that they generate calls.

mod checks;
mod description;
mod scaling;
mod types;

pub use checks::{Outcome, Readable, Writable, rank_of};
pub use description::{Description, Product, Tensor};
pub use scaling::scale;
pub use tensorops_macros::{tensor, try_tensor};
pub use types::{Types, operand};
