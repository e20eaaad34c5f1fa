//! The binary exponents of floats, and scaling by powers of two.

use num_complex::ComplexFloat;
use num_traits::{Float, Zero};

use crate::scalar::Scalar;

/// A real or complex float.
pub(super) trait Floating: Scalar + ComplexFloat {}

impl<T: Scalar + ComplexFloat> Floating for T {}

type Real<T> = <T as ComplexFloat>::Real;

/// The `k` with `2^k <= |x| < 2^(k + 1)`, if `x` is finite and not zero.
#[inline]
pub(super) fn exponent(x: impl Float) -> Option<i64> {
    let (mantissa, exponent, _) = x.integer_decode();
    let leading = mantissa.checked_ilog2().filter(|_| x.is_finite())?;
    Some(i64::from(exponent) + i64::from(leading))
}

/// The least and the greatest [`exponent`] of some real and imaginary parts.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub least: i64,
    pub greatest: i64,
}

impl Span {
    /// `None` if no part has an exponent.
    #[inline]
    pub fn of<T: Floating>(numbers: &[T]) -> Option<Self> {
        let (zero, infinity) = (Real::<T>::zero(), Real::<T>::infinity());
        let (mut least, mut greatest) = (infinity, zero);
        for x in numbers {
            for size in [Float::abs(x.re()), Float::abs(x.im())] {
                least = if size < least && size > zero { size } else { least };
                greatest = if size > greatest && size < infinity { size } else { greatest };
            }
        }
        Some(Self { least: exponent(least)?, greatest: exponent(greatest)? })
    }

    /// That of all the numbers that `T` holds to full precision.
    #[inline]
    pub fn normal<T: Floating>() -> Self {
        let of =
            |x: Real<T>| exponent(x).expect("the ends of a float's range are finite and not zero");
        Self { least: of(Real::<T>::min_positive_value()), greatest: of(Real::<T>::max_value()) }
    }
}

/// Multiplies by `2^power`, which rounds nothing that stays in the normal range.
#[inline]
pub(super) fn shift<T: Floating>(numbers: &mut [T], power: i64) {
    let longest = Span::normal::<T>().least.abs().min(1022);
    // Three such steps take any number to zero.
    let mut left = power.max(-3 * longest);
    while left != 0 {
        let part = left.clamp(-longest, longest);
        let factor: T = from_float(f64::from_bits(((1023 + part) as u64) << 52));
        numbers.iter_mut().for_each(|x| *x = *x * factor);
        left -= part;
    }
}

/// `x * 2^power`.
#[inline]
pub(super) fn shifted<T: Floating>(mut x: T, power: i64) -> T {
    shift(std::slice::from_mut(&mut x), power);
    x
}

#[inline]
pub(super) fn from_float<T: Floating>(x: f64) -> T {
    T::from_float(x).expect("a float holds this number")
}
