//! The macros, functions, types and extension traits that most programs use.

#[cfg(feature = "linalg")]
pub use crate::{Absorb, Cut, eigh, qr, split, svd};
pub use crate::{Apply, At, AtMut};
pub use crate::{Cluster, Network, Plan, SearchObjective};
pub use crate::{Context, Error, Kernel, Scalar};
pub use crate::{Ncon, einsum, ncon};
pub use crate::{tensor, try_tensor};
pub use crate::{tensoradd, tensorcontract, tensorscalar, tensortrace};
pub use crate::{tensorcopy, tensordot, tensorproduct};
pub use num_complex::{Complex32, Complex64};
