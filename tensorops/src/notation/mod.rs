//! From what users write to a checked [`Equation`]. Nothing here sees an array.

pub(crate) mod einsum;
mod equation;
mod labels;
mod limits;
pub(crate) mod ncon;

pub(crate) use equation::{Axes, Numbering};
pub use equation::{Equation, Formula, Indexed, Key, Name, Term};
pub use labels::IntoLabels;
pub(crate) use labels::{Labels, key_words, name_of};
pub(crate) use limits::{check_elements, check_operands, check_rank};
