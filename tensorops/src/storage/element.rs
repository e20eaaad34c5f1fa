//! What an element of a `Var` can be: a number, or a small group of numbers. And what mixes
//! with a `Var` in arithmetic.
//!
//! These traits serve `tensorops-ad`. They live here because only the crate that owns [`Scalar`]
//! may implement a trait both for every `Scalar` and for arrays.

use ndarray::{Array, ArrayBase, ArrayRef, Data, Dimension, Ix0};
use num_complex::{Complex32, Complex64};

use crate::scalar::{Promote, Scalar};

/// A number, an array of numbers, or a plain struct of numbers of one type that derives `Element`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a number nor a group of numbers",
    note = "a struct needs `#[repr(C)]` and `#[derive(Clone, Copy, Pod, Zeroable, Element)]`"
)]
pub trait Element: Copy + Send + Sync + 'static {
    /// The type of its numbers.
    type Number: Scalar;
    /// How many numbers a group has. `None` for a number.
    #[doc(hidden)]
    const WIDTH: Option<usize>;
    /// Views a whole number of groups.
    #[doc(hidden)]
    fn from_numbers(numbers: &[Self::Number]) -> &[Self];
    #[doc(hidden)]
    fn as_numbers(elements: &[Self]) -> &[Self::Number];
    #[doc(hidden)]
    fn into_numbers(elements: Vec<Self>) -> Vec<Self::Number>;
}

impl<T: Scalar> Element for T {
    type Number = T;
    const WIDTH: Option<usize> = None;

    fn from_numbers(numbers: &[T]) -> &[T] {
        numbers
    }

    fn as_numbers(elements: &[T]) -> &[T] {
        elements
    }

    fn into_numbers(elements: Vec<T>) -> Vec<T> {
        elements
    }
}

impl<T: Scalar, const N: usize> Element for [T; N] {
    type Number = T;
    const WIDTH: Option<usize> = {
        assert!(N > 0, "a group needs at least one number");
        Some(N)
    };

    fn from_numbers(numbers: &[T]) -> &[Self] {
        numbers.as_chunks().0
    }

    fn as_numbers(elements: &[Self]) -> &[T] {
        elements.as_flattened()
    }

    fn into_numbers(elements: Vec<Self>) -> Vec<T> {
        elements.into_flattened()
    }
}

/// What arithmetic on a `Var` takes beside another `Var`: a number or an array, owned or borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Var`, an array or a number",
    note = "tensorops needs ndarray 0.17, which it exports as `tensorops::ndarray`"
)]
pub trait Plain {
    /// The type of its numbers.
    type Elem: Scalar;
    /// Its rank, as an ndarray dimension type.
    type Dim: Dimension;

    /// Hands it to the one of the two functions that fits.
    #[doc(hidden)]
    fn convert<R>(
        self,
        number: fn(Self::Elem) -> R,
        array: fn(Array<Self::Elem, Self::Dim>) -> R,
    ) -> R;
}

impl<T: Scalar> Plain for T {
    type Elem = T;
    type Dim = Ix0;

    fn convert<R>(self, number: fn(T) -> R, _: fn(Array<T, Ix0>) -> R) -> R {
        number(self)
    }
}

// One implementation for every `&T` would overlap with the one above.
macro_rules! borrowed_numbers {
    ($($number:ty),*) => {$(
        impl Plain for &$number {
            type Elem = $number;
            type Dim = Ix0;

            fn convert<R>(self, number: fn($number) -> R, _: fn(Array<$number, Ix0>) -> R) -> R {
                number(*self)
            }
        }
    )*};
}
borrowed_numbers!(f32, f64, Complex32, Complex64);

macro_rules! arrays {
    ($([$($data:ident)?] $array:ty: $own:ident),*) => {$(
        impl<T: Scalar, D: Dimension, $($data: Data<Elem = T>)?> Plain for $array {
            type Elem = T;
            type Dim = D;

            fn convert<R>(self, _: fn(T) -> R, array: fn(Array<T, D>) -> R) -> R {
                array(self.$own())
            }
        }
    )*};
}
arrays!([S] ArrayBase<S, D, T>: into_owned, [S] &ArrayBase<S, D, T>: to_owned, [] &ArrayRef<T, D>: to_owned);

/// An element that can be added to an `Other`: numbers that promote, or two groups of one type.
#[diagnostic::on_unimplemented(
    message = "elements of `{Self}` and `{Other}` cannot be added",
    note = "a real type mixes only with the complex type of the same precision: `cast` one side"
)]
pub trait Addend<Other>: Element {
    /// The element type of the sum.
    type Output: Element;
}

impl<T: Scalar + Promote<U>, U: Scalar> Addend<U> for T {
    type Output = <T as Promote<U>>::Output;
}

impl<T: Scalar, const N: usize> Addend<Self> for [T; N] {
    type Output = Self;
}
