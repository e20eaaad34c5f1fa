//! How a tensor type joins `tensor!`, `einsum` and the rest.
//!
//! A [`Storage`] gives the four primitives and allocation. Its tensor types implement [`Operand`] to
//! stand on the right of a statement and [`Target`] to stand on the left.

mod coefficient;
mod compiled;
mod element;
mod operand;
mod operands;
mod powers;
#[doc(hidden)]
pub mod stepwise;
mod term;
mod weight;

use ndarray::Dimension;

pub use crate::cpu::{View, ViewMut};
pub use crate::host::{Dense, Host};
#[cfg(feature = "linalg")]
pub use crate::linalg::Decompose;
pub use coefficient::{Coefficient, IntoCoefficient};
pub use element::{Addend, Element, Plain};
pub use operand::{Accept, Join, Operand, Target};
pub use operands::{Operands, OperandsOf};
pub(crate) use powers::binary_exponent;
pub(crate) use term::{scaled, scaled_in_turns};
pub use weight::{Scaling, Weight};

use crate::context::Context;
use crate::error::{Error, refuse};
use crate::notation::Formula;
use crate::scalar::Scalar;

/// The extents of a tensor, and the distance in elements between neighbours along each axis.
#[derive(Clone, Copy, Debug)]
pub struct Layout<'a> {
    /// The extent of each axis.
    pub shape: &'a [usize],
    /// The stride of each axis. Empty stands for row-major.
    pub strides: &'a [isize],
}

/// Whether an allocation ends with the statement that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// An intermediate, which comes back through [`Storage::free`].
    Temporary,
    /// A result, which leaves through [`Storage::finish`].
    Kept,
}

/// An operand of a primitive.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a, R> {
    /// The tensor.
    pub tensor: R,
    /// A label for each axis.
    pub labels: &'a [usize],
    /// Whether it enters conjugated.
    pub conj: bool,
}

/// The target of a primitive, which sets it to `beta * tensor + alpha * op(..)`.
#[derive(Debug)]
pub struct Output<'a, M, N> {
    /// The tensor. With a `beta` of constant zero, its old value must not be read.
    pub tensor: &'a mut M,
    /// A label for each axis.
    pub labels: &'a [usize],
    /// The factor of the operation's value.
    pub alpha: N,
    /// The factor of the old value.
    pub beta: N,
}

/// The right side of a statement: a sum of weighted products.
#[doc(hidden)]
pub struct Sum<'a, 'r, K: Storage, T: Scalar> {
    pub formula: Formula<'a>,
    pub operands: &'a [K::Ref<'r, T>],
    /// One for each term.
    pub weights: &'a [Weight<'a, K::Coefficient<T>>],
}

/// A family of tensor types that share their primitives.
///
/// The primitives follow Einstein's convention: labels that the output lacks are summed, a label
/// repeated in one tensor selects its diagonal, and an output label on no input broadcasts. Extents
/// have been checked before any is called.
pub trait Storage: Sized + 'static {
    /// A borrowed operand of any rank, whose elements are `T` or `T::Real`.
    type Ref<'a, T: Scalar>: Copy;
    /// A borrowed target of any rank.
    type Mut<'a, T: Scalar>;
    /// A new tensor of any rank.
    type Owned<T: Scalar>;
    /// What `:=` gives the user.
    type Tensor<T: Scalar, D: Dimension>;
    /// What an expression with no open label gives the user.
    type Number<T: Scalar>;
    /// An `alpha` or `beta`. Usually `T`.
    type Coefficient<T: Scalar>: Coefficient<T> + From<Self::Number<T>>;

    /// An operand's layout.
    fn layout<'a, T: Scalar>(a: &'a Self::Ref<'_, T>) -> Layout<'a>;
    /// A target's layout.
    fn target_layout<'a, T: Scalar>(c: &'a Self::Mut<'_, T>) -> Layout<'a>;

    /// A row-major tensor whose value will be overwritten.
    fn alloc<T: Scalar>(shape: &[usize], lifetime: Lifetime) -> Result<Self::Owned<T>, Error>;
    /// Takes back a temporary.
    fn free<T: Scalar>(temporary: Self::Owned<T>) {
        drop(temporary);
    }
    /// Borrows a new tensor as an operand.
    fn read<T: Scalar>(tensor: &Self::Owned<T>) -> Self::Ref<'_, T>;
    /// Borrows a new tensor as a target.
    fn write<T: Scalar>(tensor: &mut Self::Owned<T>) -> Self::Mut<'_, T>;
    /// The same elements in row-major order, under a shape of the same size.
    fn reshape<T: Scalar>(tensor: Self::Owned<T>, shape: &[usize]) -> Self::Owned<T>;
    /// Hands a tensor, whose rank fits `D`, to the user.
    fn finish<T: Scalar, D: Dimension>(tensor: Self::Owned<T>) -> Self::Tensor<T, D>;

    /// The primitive for one operand whose labels are the output's, each once, in any order.
    fn add<T: Scalar>(
        c: Output<'_, Self::Mut<'_, T>, Self::Coefficient<T>>,
        a: Input<'_, Self::Ref<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        Self::trace(c, a, context)
    }
    /// The primitive for one operand with any labels.
    fn trace<T: Scalar>(
        c: Output<'_, Self::Mut<'_, T>, Self::Coefficient<T>>,
        a: Input<'_, Self::Ref<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error>;
    /// The primitive for two operands. Each summed label is on both.
    fn contract<T: Scalar>(
        c: Output<'_, Self::Mut<'_, T>, Self::Coefficient<T>>,
        a: Input<'_, Self::Ref<'_, T>>,
        b: Input<'_, Self::Ref<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error>;
    /// The primitive that reads the one element of a rank-0 operand.
    fn scalar<T: Scalar>(a: Self::Ref<'_, T>) -> Result<Self::Number<T>, Error>;

    /// Divides each element. Only `/ s` on integers needs it.
    fn divide<T: Scalar>(
        _tensor: &mut Self::Owned<T>,
        _divisor: &Self::Coefficient<T>,
    ) -> Result<(), Error> {
        refuse!(Unsupported, "this tensor type cannot divide integers")
    }

    /// A tensor of integers times the factors among `scalars`, over the divisors, rounded once.
    #[doc(hidden)]
    fn scale_integers<T: Scalar>(
        tensor: Self::Owned<T>,
        scalars: &[Scaling<Self::Coefficient<T>>],
        context: &mut Context,
    ) -> Result<Self::Owned<T>, Error> {
        scaled_in_turns::<Self, T>(tensor, scalars, context)
    }

    /// Divides element by element, and leaves the quotients in `divisor`. The two have one shape,
    /// and no `dividend` stands for ones. Only a divisor with open labels needs it.
    fn divide_elements<T: Scalar>(
        _dividend: Option<&Self::Owned<T>>,
        _divisor: &mut Self::Owned<T>,
    ) -> Result<(), Error> {
        refuse!(
            Unsupported,
            "this tensor type cannot divide element by element: multiply by a tensor of \
             reciprocals, or implement `Storage::divide_elements`"
        )
    }

    /// The least and the greatest binary exponent of the elements, if they can be read and have any.
    #[doc(hidden)]
    fn exponents<T: Scalar>(
        _a: Self::Ref<'_, T>,
        _context: &mut Context,
    ) -> Result<Option<[i32; 2]>, Error> {
        Ok(None)
    }

    /// The value of a plan that has slices, a cap on memory or a cluster.
    #[doc(hidden)]
    fn run_sliced<T: Scalar>(
        _runner: &mut crate::Runner<'_>,
        _operands: &[Self::Ref<'_, T>],
    ) -> Result<Self::Owned<T>, Error> {
        refuse!(Unsupported, "this tensor type cannot run a plan with slices or a cap on memory")
    }

    /// Sets `target` to `beta * target + sum`.
    #[doc(hidden)]
    fn assign<T: Scalar>(
        target: &mut Self::Mut<'_, T>,
        beta: Self::Coefficient<T>,
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        stepwise::assign(target, beta, sum, context)
    }

    /// The value of `sum`, as a new tensor.
    #[doc(hidden)]
    fn create<T: Scalar>(
        lifetime: Lifetime,
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<Self::Owned<T>, Error> {
        stepwise::create(lifetime, sum, context)
    }

    /// The value of a `sum` with no open label.
    #[doc(hidden)]
    fn number<T: Scalar>(
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<Self::Number<T>, Error> {
        let mut tensor = Self::create(Lifetime::Temporary, sum, context)?;
        if sum.has_float_factors() {
            let result = Self::Coefficient::<T>::from(Self::scalar::<T>(Self::read(&tensor))?);
            if Coefficient::number(&result).is_some_and(|result| sum.may_have_left_range(result)) {
                let again = sum.unfolded(|sum| Self::create(Lifetime::Temporary, sum, context))?;
                Self::free(std::mem::replace(&mut tensor, again));
            }
        }
        let number = Self::scalar(Self::read(&tensor));
        Self::free(tensor);
        number
    }
}

impl<K: Storage, T: Scalar> Sum<'_, '_, K, T> {
    /// The value of one product with weight one, as a tensor for the user.
    pub fn product<D: Dimension>(
        formula: Formula<'_>,
        operands: &[K::Ref<'_, T>],
        context: &mut Context,
    ) -> Result<K::Tensor<T, D>, Error> {
        let sum = Sum { formula, operands, weights: &[Weight::one()] };
        K::create(Lifetime::Kept, &sum, context).map(K::finish)
    }
}
