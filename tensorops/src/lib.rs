//! Einstein notation for ndarray: checked labels, the cheapest order and SIMD kernels.
//!
//! ```
//! use tensorops::{ndarray::array, prelude::*};
//!
//! let (a, x) = (array![[1.0, 2.0], [3.0, 4.0]], array![1.0, -1.0]);
//! tensor!(y[i] := a[i,j] * a[j,k] * x[k]);
//! assert_eq!(y, array![-3.0, -7.0]);
//! assert_eq!(einsum("ij,jk,k", (&a, &a, &x))?, y.into_dyn());
//! # Ok::<(), Error>(())
//! ```
//!
//! | For | Use |
//! |---|---|
//! | Labels known when the program is written | [`tensor!`], [`try_tensor!`] |
//! | Labels known at run time | [`einsum`], [`ncon`], [`tensorcontract`] and its companions |
//! | Large networks, or an order to inspect | [`Network`], [`Plan`] |
//! | A kernel or a workspace of your own | [`Context`] |
//! | Your own number or tensor type | [`Scalar`], [`storage`] |
//! | Gradients | The `tensorops-ad` crate |
//!
//! The feature `linalg` adds `svd`, `split`, `qr` and `eigh`, and `mpi` shares slices among machines.

mod context;
mod cpu;
mod error;
mod front;
mod host;
mod large;
#[cfg(feature = "linalg")]
mod linalg;
mod macros;
mod notation;
mod order;
mod plan;
pub mod prelude;
mod scalar;
#[doc(hidden)]
pub mod statement;
pub mod storage;

pub use {ndarray, num_complex, num_traits};

pub use context::{Context, release_memory};
pub use cpu::Kernel;
pub use error::{Error, ErrorKind};
pub use front::{
    Apply, At, AtMut, Labelled, LabelledMut, Ncon, einsum, ncon, tensoradd, tensorcontract,
    tensorcopy, tensordot, tensorproduct, tensorscalar, tensortrace,
};
pub use large::{Cluster, Network, Plan, RunProgress, Runner, Scaled, Search};
#[cfg(feature = "linalg")]
pub use linalg::{Absorb, Cut, eigh, qr, split, svd};
pub use notation::IntoLabels;
pub use order::{SearchObjective, SearchProgress};
pub use scalar::{Holds, Promote, Scalar};

/// What `tensorops-ad` and the generated code build on. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::cpu::Buffer;
    pub use crate::front::labelled_formula;
    pub use crate::large::{Split, Stage, Window};
    pub use crate::notation::{Equation, Formula, Indexed, Key, Name, Term};
    pub use crate::order::Constraints;
    pub use crate::storage::stepwise;

    /// Generated code that cannot find this module needs the `linalg` feature.
    #[cfg(feature = "linalg")]
    pub mod linalg {
        pub use crate::linalg::{
            Closeness, Factors, Legs, Matrix, Method, Spectrum, dense_factors, invert_upper,
        };
    }
}
