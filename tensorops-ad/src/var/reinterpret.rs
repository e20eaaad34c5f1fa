//! The same numbers read as other elements, and casts between number types.

use ndarray::{Dimension, RemoveAxis};
use num_complex::Complex;
use tensorops::Scalar;
use tensorops::storage::Element;

use super::Var;
use crate::value::Kind;

impl<T: Scalar, D: Dimension> Var<T, D> {
    /// Each number as the nearest `U`: another precision, or real to complex.
    ///
    /// # Panics
    /// From complex to real, which would lose the imaginary parts: use [`Self::re`].
    #[track_caller]
    pub fn cast<U: Scalar>(&self) -> Var<U, D> {
        let kind = Kind::of::<U>();
        let holds = kind.is_complex() || !self.node.kind().is_complex();
        assert!(holds, "a cast to a real type would lose the imaginary parts: call `re` first");
        Var::from_node(self.node.clone().cast(kind))
    }

    /// A last axis of extent `N` as elements `[T; N]`. Nothing is copied.
    ///
    /// # Panics
    /// If the last axis has another extent.
    #[track_caller]
    pub fn group<const N: usize>(&self) -> Var<[T; N], D::Smaller>
    where
        D: RemoveAxis,
    {
        self.group_as()
    }

    /// The last axis as a struct of as many `T`s, which derives [`Element`](macro@crate::Element).
    ///
    /// The bits of one number type never become another's:
    ///
    /// ```compile_fail,E0271
    /// use tensorops_ad::{ndarray::array, prelude::*};
    ///
    /// Var::new(array![1.0_f64, 2.0]).group_as::<[f32; 4]>();
    /// ```
    ///
    /// # Panics
    /// If the last axis has another extent.
    #[track_caller]
    pub fn group_as<G: Element<Number = T>>(&self) -> Var<G, D::Smaller>
    where
        D: RemoveAxis,
    {
        self.check_last_axis(const { G::WIDTH.expect("a number is not a group") });
        Var::from_node(self.node.clone())
    }

    #[track_caller]
    fn check_last_axis(&self, extent: usize) {
        let shape = self.shape();
        assert!(
            shape.last() == Some(&extent),
            "shape {shape:?} does not end in an axis of extent {extent}"
        );
    }
}

impl<G: Element, D: Dimension> Var<G, D> {
    /// The numbers of each group as a last axis. Nothing is copied.
    pub fn ungroup(&self) -> Var<G::Number, D::Larger> {
        const { assert!(G::WIDTH.is_some(), "a number is not a group") };
        Var::from_node(self.node.clone())
    }
}

impl<R, D: Dimension> Var<Complex<R>, D> {
    /// The real and imaginary parts as a last axis of extent 2. Only a conjugated view is copied.
    pub fn as_real(&self) -> Var<R, D::Larger> {
        Var::from_node(self.node.as_real())
    }
}

impl<R: Scalar<Real = R>, D: RemoveAxis> Var<R, D> {
    /// A last axis of extent 2 as real and imaginary parts. It copies only if the pairs lie apart.
    ///
    /// # Panics
    /// If the last axis has another extent.
    #[track_caller]
    pub fn as_complex(&self) -> Var<Complex<R>, D::Smaller> {
        self.check_last_axis(2);
        Var::from_node(self.node.as_complex())
    }
}
