//! `tensor!` and `try_tensor!`, and what the code that they generate calls.

mod checks;
mod description;
mod scaling;
mod types;

pub use crate::storage::Scaling;
pub use checks::{
    Outcome, Owned, OwnsElements, Readable, Unreadable, Writable, holder, rank_of, temporary_target,
};
pub use description::{Description, Product, Tensor};
pub use scaling::scale;
pub use tensorops_macros::{tensor, try_tensor};
pub use types::{Types, operand};
