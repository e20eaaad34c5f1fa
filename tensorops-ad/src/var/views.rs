//! Views. Any stack of them is one strided view with a conjugation flag.

use ndarray::{Dimension, Ix1, IxDyn};
use tensorops::Scalar;
use tensorops::storage::Element;

use super::indexing::check_axis;
use super::{IntoAxis, PerAxis, Var};
use crate::failure::OrPanic;
use crate::value::{Axes, count};

impl<T: Element, D: Dimension> Var<T, D> {
    fn permuted(&self, axes: impl Iterator<Item = usize>) -> Self {
        let axes: Axes = axes.chain(self.ndim()..self.node.shape().len()).collect();
        Self::from_node(self.node.view(|window| window.permuted(&axes)))
    }

    /// The axes in reverse order.
    #[must_use]
    pub fn t(&self) -> Self {
        self.permuted((0..self.ndim()).rev())
    }

    /// The axes in a new order: axis `n` of the result is axis `axes[n]`.
    ///
    /// # Panics
    /// Unless `axes` names each axis once.
    #[must_use]
    #[track_caller]
    pub fn permuted_axes<Form>(&self, axes: impl PerAxis<Form>) -> Self {
        let axes = axes.into_dim();
        let (axes, rank) = (axes.slice(), self.ndim());
        let complete = axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis));
        assert!(complete, "{axes:?} is not a permutation of the axes of shape {:?}", self.shape());
        self.permuted(axes.iter().copied())
    }

    /// The same elements, in row-major order, under another shape. It copies only where strides
    /// cannot express the result.
    ///
    /// # Panics
    /// If the number of elements differs.
    #[track_caller]
    pub fn reshape<E: PerAxis<Form>, Form>(&self, shape: E) -> Var<T, E::Dim> {
        let shape = shape.into_dim();
        let (own, shape) = (self.shape(), shape.slice());
        assert!(
            count(shape).or_panic() == self.len(),
            "shape {own:?} cannot be reshaped to {shape:?}"
        );
        Var::from_node(self.node.reshape(&Self::with_group(shape)))
    }

    /// All elements on one axis, in row-major order.
    pub fn flatten(&self) -> Var<T, Ix1> {
        self.reshape(self.len())
    }

    /// A view with a new axis of extent 1.
    ///
    /// # Panics
    /// If the result has no such axis.
    #[track_caller]
    pub fn insert_axis(&self, axis: impl IntoAxis) -> Var<T, D::Larger> {
        let mut shape = Axes::from_slice(self.node.shape());
        shape.insert(check_axis(axis, self.ndim() + 1), 1);
        Var::from_node(self.node.reshape(&shape))
    }

    /// Repeats it along new leading axes and along axes of extent 1, by NumPy's rule.
    ///
    /// # Panics
    /// If its shape does not broadcast to `shape`.
    #[track_caller]
    pub fn broadcast<E: PerAxis<Form>, Form>(&self, shape: E) -> Var<T, E::Dim> {
        let shape = Self::with_group(shape.into_dim().slice());
        Var::from_node(self.node.clone().broadcast(&shape).or_panic())
    }

    /// The elements whose indices are all equal.
    pub fn diag(&self) -> Var<T, Ix1> {
        Var::from_node(self.node.view(|window| window.diagonal(self.ndim())))
    }

    /// The same variable, with its rank known only at run time.
    pub fn into_dyn(self) -> Var<T, IxDyn> {
        Var::from_node(self.node)
    }

    /// The same variable, with the rank `E`.
    ///
    /// # Panics
    /// If that is not its rank.
    #[track_caller]
    pub fn into_dimensionality<E: Dimension>(self) -> Var<T, E> {
        let rank = E::NDIM.unwrap_or(self.ndim());
        assert!(rank == self.ndim(), "shape {:?} does not have rank {rank}", self.shape());
        Var::from_node(self.node)
    }
}

impl<T: Scalar, D: Dimension> Var<T, D> {
    /// The conjugate with its axes in reverse order.
    #[must_use]
    pub fn adjoint(&self) -> Self {
        self.t().conj()
    }
}
