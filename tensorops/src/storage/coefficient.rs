//! The numbers that scale terms and targets.

use super::Storage;
use crate::scalar::{Holds, Scalar};

/// The arithmetic that folds a term's scalars into one `alpha`. Every [`Scalar`] has it.
pub trait Coefficient<T>: Clone {
    /// A plain number.
    fn constant(value: T) -> Self;
    /// `a + b`.
    fn sum(a: Self, b: Self) -> Self;
    /// `a * b`.
    fn product(a: Self, b: Self) -> Self;
    /// `a / b`.
    fn quotient(a: Self, b: Self) -> Self;
    /// The complex conjugate.
    fn conjugate(a: Self) -> Self;
    /// Whether `a` is known to be zero. It guards the division of integers.
    fn vanishes(_a: &Self) -> bool {
        false
    }
    /// The number, if it can be read. Without it, scalars fold even where their product overflows.
    fn number(_a: &Self) -> Option<T> {
        None
    }
}

impl<T: Scalar> Coefficient<T> for T {
    fn constant(value: T) -> T {
        value
    }

    fn sum(a: T, b: T) -> T {
        a + b
    }

    fn product(a: T, b: T) -> T {
        a * b
    }

    fn quotient(a: T, b: T) -> T {
        a.quotient(b)
    }

    fn conjugate(a: T) -> T {
        a.conj()
    }

    fn vanishes(a: &T) -> bool {
        a.is_zero()
    }

    fn number(a: &T) -> Option<T> {
        Some(*a)
    }
}

/// What a primitive on storage `K` and elements `T` takes as `alpha` or `beta`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot scale a tensor of `{T}`")]
pub trait IntoCoefficient<K: Storage, T: Scalar> {
    /// The value in the storage's own form.
    fn into_coefficient(self) -> K::Coefficient<T>;
}

impl<K: Storage, T: Scalar + Holds<S>, S: Scalar> IntoCoefficient<K, T> for S {
    fn into_coefficient(self) -> K::Coefficient<T> {
        Coefficient::constant(<T as Holds<S>>::hold(self))
    }
}
