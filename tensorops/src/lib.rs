//! Einstein notation for ndarray.

mod error;
mod order;

pub use error::{Error, ErrorKind};
