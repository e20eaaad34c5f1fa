//! What scales one term, and how its scalars fold into one number.

use super::Coefficient;
use crate::scalar::Scalar;

/// One scalar of a term.
#[doc(hidden)]
#[derive(Debug)]
pub struct Scaling<N> {
    pub number: N,
    pub divides: bool,
    /// The operand of the term that it is written beside, or `None` if it follows them all.
    pub operand: Option<usize>,
}

/// What scales one term.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Weight<'a, N> {
    pub alpha: N,
    /// The term's scalars, where `alpha` cannot stand for them. On integers it lacks only the
    /// divisors. On floats of extreme size it is only the sign.
    pub unfolded: &'a [Scaling<N>],
}

/// A factor within two to the power of plus or minus this leaves most of the range to the tensors,
/// so that it matters little when it is applied. The product of two such factors is in range.
pub(super) const fn moderate<T: Scalar>() -> i32 {
    T::EXPONENT_LIMIT / 4
}

#[inline]
fn is_extreme<T: Scalar>(number: &impl Coefficient<T>) -> bool {
    const fn power_of_two(exponent: i32) -> f64 {
        f64::from_bits(((f64::MAX_EXP - 1 + exponent) as u64) << (f64::MANTISSA_DIGITS - 1))
    }
    let size = Coefficient::number(number).map_or(1.0, T::float_size);
    size > const { power_of_two(moderate::<T>()) }
        || size < const { power_of_two(-moderate::<T>()) } && size != 0.0
}

impl<'a, N> Weight<'a, N> {
    pub fn new(alpha: N) -> Self {
        Self { alpha, unfolded: &[] }
    }

    pub fn one<T: Scalar>() -> Self
    where
        N: Coefficient<T>,
    {
        Self::new(N::constant(T::one()))
    }

    /// The weight of a term with this sign and these scalars.
    #[inline(always)]
    pub(crate) fn folded<T: Scalar>(negated: bool, scalars: &'a [Scaling<N>]) -> Self
    where
        N: Coefficient<T>,
    {
        let sign = || N::constant(if negated { -T::one() } else { T::one() });
        let (mut alpha, mut unfolded) = (negated.then(sign), &scalars[..0]);
        for Scaling { number, divides, .. } in scalars {
            if T::INTEGER && *divides {
                unfolded = scalars;
                continue;
            }
            let product = match (alpha, divides) {
                (None, false) => number.clone(),
                (Some(alpha), false) => N::product(alpha, number.clone()),
                (alpha, true) => N::quotient(alpha.unwrap_or_else(sign), number.clone()),
            };
            if is_extreme(number) || is_extreme(&product) {
                return Self { alpha: sign(), unfolded: scalars };
            }
            alpha = Some(product);
        }
        Self { alpha: alpha.unwrap_or_else(sign), unfolded }
    }
}
