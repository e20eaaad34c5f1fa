//! A float with an exponent of its own, which neither overflows nor underflows.

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_traits::{One, Zero};

use super::powers::{Floating, Span, shifted};
use crate::scalar::Scalar;

/// The exponent of zero: any other outweighs it.
pub(super) const ZERO_EXPONENT: i64 = i64::MIN / 4;

/// The number `mantissa * 2^exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Wide<T> {
    /// Its larger part is at least 1 and less than 2 in size, unless it is zero or not finite.
    mantissa: T,
    pub exponent: i64,
}

impl<T: Floating> Wide<T> {
    #[inline]
    pub fn new(x: T, exponent: i64) -> Self {
        match Span::of(&[x]) {
            Some(Span { greatest, .. }) => {
                Self { mantissa: shifted(x, -greatest), exponent: exponent + greatest }
            }
            None => Self { mantissa: x, exponent: ZERO_EXPONENT },
        }
    }

    /// The number divided by `2^exponent`.
    #[inline]
    pub fn in_units_of(self, exponent: i64) -> T {
        shifted(self.mantissa, self.exponent - exponent)
    }
}

impl<T: Floating> Scalar for Wide<T> {
    // Plans conjugate nothing, so a complex number can pass for a real one.
    type Real = Self;
}

impl<T: Floating> Add for Wide<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        Self::new(self.in_units_of(exponent) + other.in_units_of(exponent), exponent)
    }
}

impl<T: Floating> Sub for Wide<T> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<T: Floating> Neg for Wide<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { mantissa: -self.mantissa, ..self }
    }
}

impl<T: Floating> Mul for Wide<T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl<T: Floating> Div for Wide<T> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self::new(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}

impl<T: Floating> Zero for Wide<T> {
    fn zero() -> Self {
        Self { mantissa: T::zero(), exponent: ZERO_EXPONENT }
    }

    fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }
}

impl<T: Floating> One for Wide<T> {
    fn one() -> Self {
        Self { mantissa: T::one(), exponent: 0 }
    }
}
