//! The types that stand on either side of a statement, and how their storages mix.

use ndarray::Dimension;

use super::Storage;
use crate::scalar::Scalar;

/// A tensor that can be read.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor operand",
    note = "operands are ndarray arrays of `Scalar` elements, `Var`s, and references to them",
    note = "tensorops needs ndarray 0.17, which it exports as `tensorops::ndarray`"
)]
pub trait Operand {
    /// The family that it belongs to.
    type Storage: Storage;
    /// Its element type.
    type Elem: Scalar;
    /// Its rank, as an ndarray dimension type.
    type Dim: Dimension;

    /// Borrows it for an expression in `T`, where `Elem` is `T` or `T::Real`.
    fn as_operand<T: Scalar>(&self) -> <Self::Storage as Storage>::Ref<'_, T>;
}

/// A tensor that can be written.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the target of a tensor operation",
    note = "tensorops needs ndarray 0.17, which it exports as `tensorops::ndarray`"
)]
pub trait Target: Operand {
    /// Borrows it for writing.
    fn as_target(&mut self) -> <Self::Storage as Storage>::Mut<'_, Self::Elem>;
}

macro_rules! through_references {
    ($($reference:ty),*) => {$(
        impl<O: Operand + ?Sized> Operand for $reference {
            type Storage = O::Storage;
            type Elem = O::Elem;
            type Dim = O::Dim;

            fn as_operand<T: Scalar>(&self) -> <O::Storage as Storage>::Ref<'_, T> {
                O::as_operand(self)
            }
        }
    )*};
}
through_references!(&O, &mut O);

impl<O: Target + ?Sized> Target for &mut O {
    fn as_target(&mut self) -> <O::Storage as Storage>::Mut<'_, O::Elem> {
        O::as_target(self)
    }
}

/// A storage whose primitives also take operands of storage `Other`.
#[diagnostic::on_unimplemented(
    message = "a target of storage `{Self}` cannot take operands of storage `{Other}`",
    note = "a plain array cannot hold the result of an expression with a `Var`"
)]
pub trait Accept<Other: Storage>: Storage {
    /// The operand in this storage's form.
    fn accept<'a, T: Scalar>(operand: Other::Ref<'a, T>) -> Self::Ref<'a, T>;
}

impl<K: Storage> Accept<K> for K {
    fn accept<'a, T: Scalar>(operand: K::Ref<'a, T>) -> K::Ref<'a, T> {
        operand
    }
}

/// The storage of an expression that mixes `Self` and `Other`.
#[diagnostic::on_unimplemented(
    message = "tensors of storage `{Self}` and `{Other}` cannot be mixed in one expression"
)]
pub trait Join<Other> {
    /// The one of the two that accepts the other.
    type Output: Storage;
}

impl<K: Storage> Join<K> for K {
    type Output = K;
}
