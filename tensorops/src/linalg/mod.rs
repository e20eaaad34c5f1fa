//! Decompositions of labelled tensors.
//!
//! A front end brings the tensor into the order of a matrix, the storage factors that, and the
//! factors get their legs back.

mod cut;
mod dense;
mod functions;
mod legs;

use ndarray::Dimension;

pub use cut::{Closeness, Cut};
pub use dense::{Spectrum, dense_factors, invert_upper};
pub use functions::{eigh, qr, split, svd};
pub use legs::{Legs, Matrix};

use crate::error::Error;
use crate::scalar::Scalar;
use crate::storage::Storage;

/// Which factor of a [`split`] takes the singular values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absorb {
    /// `U S` and `Vh`: the right factor is an isometry.
    Left,
    /// `U` and `S Vh`: the left factor is an isometry.
    Right,
    /// `U √S` and `√S Vh`.
    Both,
}

/// A decomposition with its options.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Method {
    Svd(Cut),
    Split(Cut, Absorb),
    Eigh(Cut),
    Qr,
}

/// What a [`Method`] makes of a matrix.
pub struct Factors<M, V> {
    /// A column for each value of the new bond.
    pub left: M,
    /// Those of `svd` and `eigh`.
    pub values: Option<V>,
    /// A row for each value of the new bond. `eigh` has none.
    pub right: Option<M>,
    /// The extent of the new bond.
    pub bond: usize,
    /// The share of the squared norm that was cut off.
    pub discarded: f64,
}

/// A storage whose tensors can be decomposed: that of arrays, and that of `Var`s.
#[diagnostic::on_unimplemented(message = "tensors of storage `{Self}` cannot be decomposed")]
pub trait Decompose: Storage {
    /// Undoes [`Storage::finish`] on a new tensor.
    #[doc(hidden)]
    fn reopen<T: Scalar, D: Dimension>(tensor: Self::Tensor<T, D>) -> Self::Owned<T>;

    /// Decomposes a matrix that errors call `name`.
    #[doc(hidden)]
    #[allow(clippy::type_complexity)]
    fn factors<T: Scalar>(
        matrix: Self::Owned<T>,
        method: Method,
        name: &str,
    ) -> Result<Factors<Self::Owned<T>, Self::Owned<T::Real>>, Error>;
}
