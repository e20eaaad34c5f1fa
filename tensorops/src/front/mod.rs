//! The functions that users call. Each describes its equation and hands it to the storage.

mod allocating;
mod einsum;
mod labelled;
mod ncon;
mod primitives;

pub use allocating::{Apply, tensorcopy, tensordot, tensorproduct};
pub use einsum::einsum;
pub use labelled::{At, AtMut, Labelled, LabelledMut, labelled_formula};
pub use ncon::{Ncon, ncon};
pub use primitives::{tensoradd, tensorcontract, tensorscalar, tensortrace};

use crate::storage::{Operands, Storage};

/// The tensor of rank `D` that the product of the operands `L` gives.
pub(crate) type Product<L, D = ndarray::IxDyn> =
    <<L as Operands>::Storage as Storage>::Tensor<<L as Operands>::Elem, D>;
