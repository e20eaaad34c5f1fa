//! The operations on nodes, each with its rule, one family to a file.

mod arithmetic;
mod einstein;
mod functions;
mod magnitude;
mod mask;
mod points;
mod pointwise;
mod reduce;
mod reinterpret;
mod sliced;
mod view;
mod write;

pub(crate) use arithmetic::Operator;
pub(crate) use einstein::{Read, Scale};
pub(crate) use functions::Function;
pub(crate) use write::Mode;
