//! Element types, and how two of them combine.

use std::fmt::Debug;
use std::ops::Neg;

use ndarray::LinalgScalar;
use num_complex::Complex;
use num_traits::Num;

/// A number that tensors can hold.
///
/// `f32`, `f64`, `Complex32` and `Complex64` run on the tuned kernels. Signed integers and your own
/// types run on a general one. Multiplication must commute, since the order is ours to choose.
/// For a real type with the arithmetic operators, `impl Scalar for Mine { type Real = Self; }` is enough.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number that a tensor can hold",
    note = "use a float, a complex float or a signed integer, or implement `Scalar`"
)]
pub trait Scalar:
    LinalgScalar
    + Neg<Output = Self>
    + PartialEq
    + Debug
    + Send
    + Sync
    + Promote<Self, Output = Self>
    + Promote<<Self as Scalar>::Real, Output = Self>
    + Holds<Self>
    + Holds<<Self as Scalar>::Real>
{
    /// The type of the real part: `Self`, unless the type is complex.
    type Real: Scalar<Real = Self::Real> + Promote<Self, Output = Self>;

    /// Whether division rounds. If so, `/ s` divides the finished term and does not fold into alpha.
    const INTEGER: bool = false;

    /// A float's `MAX_EXP`. Other types have no range to keep to.
    #[doc(hidden)]
    const EXPONENT_LIMIT: i32 = 0;

    /// The size of a float's larger part. Other types give one.
    #[doc(hidden)]
    fn float_size(_number: Self) -> f64 {
        1.0
    }

    /// The value of a built-in integer.
    #[doc(hidden)]
    fn to_integer(_number: Self) -> Option<i128> {
        None
    }

    /// The complex conjugate.
    fn conj(self) -> Self {
        self
    }

    /// `self / divisor`, without overflow on the way to a result that is in range.
    fn quotient(self, divisor: Self) -> Self {
        self / divisor
    }

    /// The value of an integer literal, or `None` if the type cannot hold it.
    fn from_integer(n: i128) -> Option<Self> {
        let size = n.unsigned_abs();
        let digit = |bit: u32| [Self::zero(), Self::one()][(size >> bit & 1) as usize];
        let bits = (0..u128::BITS - size.leading_zeros()).rev();
        let value = bits.fold(Self::zero(), |high, bit| high + high + digit(bit));
        Some(if n < 0 { -value } else { value })
    }

    /// The value of a float literal, or `None` if the type cannot hold it.
    fn from_float(x: f64) -> Option<Self> {
        let whole = x as i128;
        (whole as f64 == x).then(|| Self::from_integer(whole))?
    }
}

/// The element type of an expression that mixes `Self` and `Other`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` and `{Other}` cannot be mixed in one tensor expression",
    note = "a real type mixes only with the complex type of the same precision: convert one side, as in `n as f64` or `2.0`"
)]
pub trait Promote<Other> {
    /// The complex type if either is complex, else the real one.
    type Output: Scalar;
}

impl<T: Scalar> Promote<T> for T {
    type Output = T;
}

impl<R> Promote<R> for Complex<R>
where
    Self: Scalar,
{
    type Output = Self;
}

impl<R> Promote<Complex<R>> for R
where
    Complex<R>: Scalar,
{
    type Output = Complex<R>;
}

/// `Self` can take any value of `Other` without loss.
#[diagnostic::on_unimplemented(
    message = "a target of `{Self}` cannot hold values of `{Other}`",
    note = "a complex result needs a complex target, precisions must match, and a float is written `1.0`, or `T::one()` in generic code"
)]
pub trait Holds<Other> {
    /// The same number as a `Self`.
    fn hold(value: Other) -> Self;
}

impl<T> Holds<T> for T {
    fn hold(value: T) -> T {
        value
    }
}

impl<R: Num + Clone> Holds<R> for Complex<R> {
    fn hold(value: R) -> Self {
        value.into()
    }
}

macro_rules! floats {
    ($($real:ty),*) => {$(
        impl Scalar for $real {
            type Real = Self;
            const EXPONENT_LIMIT: i32 = <$real>::MAX_EXP;

            #[inline]
            fn float_size(number: Self) -> f64 {
                number.abs().into()
            }

            #[inline]
            fn from_integer(n: i128) -> Option<Self> {
                Some(n as Self)
            }

            #[inline]
            fn from_float(x: f64) -> Option<Self> {
                Some(x as Self).filter(|near| near.is_finite() == x.is_finite())
            }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;
            const EXPONENT_LIMIT: i32 = <$real>::MAX_EXP;

            #[inline]
            fn float_size(number: Self) -> f64 {
                number.re.abs().max(number.im.abs()).into()
            }

            #[inline]
            fn conj(self) -> Self {
                Complex::conj(&self)
            }

            // The operator squares the divisor, so it is first brought near one.
            #[inline]
            fn quotient(self, divisor: Self) -> Self {
                if divisor.im == 0.0 {
                    return self.unscale(divisor.re);
                }
                let size = divisor.re.abs().max(divisor.im.abs());
                self.unscale(size) / divisor.unscale(size)
            }

            #[inline]
            fn from_integer(n: i128) -> Option<Self> {
                <$real>::from_integer(n).map(Self::from)
            }

            #[inline]
            fn from_float(x: f64) -> Option<Self> {
                <$real>::from_float(x).map(Self::from)
            }
        }
    )*};
}
floats!(f32, f64);

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Scalar for $integer {
            type Real = Self;
            const INTEGER: bool = true;

            #[inline]
            fn to_integer(number: Self) -> Option<i128> {
                Some(number as i128)
            }

            #[inline]
            fn from_integer(n: i128) -> Option<Self> {
                Self::try_from(n).ok()
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, i128, isize);
