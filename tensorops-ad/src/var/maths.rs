//! Elementwise maths and reductions.

use ndarray::{Dimension, Ix0, RemoveAxis};
use num_complex::{Complex, Complex64};
use tensorops::Scalar;
use tensorops::storage::Element;

use super::{IntoAxis, Real, Var};
use crate::failure::OrPanic;
use crate::rules::Function;
use crate::value::{Axes, widen};

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $Type:ty)?) => $function:expr;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(&self, $($argument: $Type)?) -> Self {
            Self::from_node(self.node.clone().map($function))
        }
    )*};
}

impl<T: Scalar, D: Dimension> Var<T, D> {
    functions! {
        /// The square root of each element.
        sqrt() => Function::Sqrt;
        /// The exponential of each element.
        exp() => Function::Exp;
        /// The natural logarithm of each element.
        ln() => Function::Ln;
        /// Each element to an integer power.
        powi(n: i32) => Function::Powi(n);
        /// Each element to a real power.
        powf(p: T::Real) => Function::Powf(widen(p).re);
        /// The sine of each element.
        sin() => Function::Sin;
        /// The cosine of each element.
        cos() => Function::Cos;
        /// The hyperbolic sine of each element.
        sinh() => Function::Sinh;
        /// The hyperbolic cosine of each element.
        cosh() => Function::Cosh;
        /// The hyperbolic tangent of each element.
        tanh() => Function::Tanh;
    }

    /// `exp(i x)` of each element.
    pub fn cis(&self) -> Var<Complex<T::Real>, D> {
        Var::from_node(self.node.clone().scaled(Complex64::I).map(Function::Exp))
    }

    /// The complex conjugate, as a view.
    #[must_use]
    pub fn conj(&self) -> Self {
        Self::from_node(self.node.clone().conj())
    }

    /// The real parts.
    pub fn re(&self) -> Var<T::Real, D> {
        Var::from_node(self.node.clone().cast(self.node.kind().real()))
    }

    /// The imaginary parts.
    pub fn im(&self) -> Var<T::Real, D> {
        Var::from_node(self.node.imaginary_part())
    }

    /// The magnitude of each element. Its gradient at 0 is 0.
    pub fn abs(&self) -> Var<T::Real, D> {
        Var::from_node(self.node.abs())
    }

    /// The root of the sum of all squared magnitudes. Its gradient at 0 is 0.
    pub fn norm(&self) -> Var<T::Real, Ix0> {
        Var::from_node(self.node.norm())
    }

    /// The mean of all elements: NaN if there are none.
    pub fn mean(&self) -> Var<T, Ix0> {
        Var::from_node(self.sum().node / &self.node.number(self.len() as f64))
    }

    /// The mean along an axis, which goes.
    ///
    /// # Panics
    /// If there is no such axis.
    #[track_caller]
    pub fn mean_axis(&self, axis: impl IntoAxis) -> Var<T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let axis = self.axis(axis);
        Var::from_node(self.sum_axis(axis).node / &self.node.number(self.len_of(axis) as f64))
    }

    /// The greatest element, or NaN if there is one. Ties share the gradient evenly.
    ///
    /// # Panics
    /// If there are no elements.
    #[track_caller]
    pub fn max(&self) -> Var<T, Ix0>
    where
        T: Real<T::Real>,
    {
        Var::from_node(self.node.extreme(1.0).or_panic())
    }

    /// The least element. Otherwise as [`Self::max`].
    #[track_caller]
    pub fn min(&self) -> Var<T, Ix0>
    where
        T: Real<T::Real>,
    {
        Var::from_node(self.node.extreme(-1.0).or_panic())
    }
}

impl<T: Element, D: Dimension> Var<T, D> {
    /// The sum of all elements.
    pub fn sum(&self) -> Var<T, Ix0> {
        Var::from_node(self.node.sum_to(T::WIDTH.as_slice()))
    }

    /// The sum along an axis, which goes.
    ///
    /// # Panics
    /// If there is no such axis.
    #[track_caller]
    pub fn sum_axis(&self, axis: impl IntoAxis) -> Var<T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let (axis, mut shape) = (self.axis(axis), Axes::from_slice(self.node.shape()));
        shape[axis] = 1;
        Var::from_node(self.node.sum_to(&shape).index(axis, &[0]).unviewed())
    }
}
