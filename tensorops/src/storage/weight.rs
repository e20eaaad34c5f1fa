//! What scales one term, and how its scalars fold into one number.

use super::{Coefficient, Storage, Sum};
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
    /// The term's scalars, where `alpha` cannot stand for them, and is only the sign: on floats of
    /// extreme size, and on integers that divide or whose product overflows.
    pub unfolded: &'a [Scaling<N>],
}

/// A factor within two to the power of plus or minus this leaves most of the range to the tensors,
/// so that it matters little when it is applied. The product of two such factors is in range.
pub(super) const fn moderate<T: Scalar>() -> i32 {
    T::EXPONENT_LIMIT / 4
}

const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((f64::MAX_EXP - 1 + exponent) as u64) << (f64::MANTISSA_DIGITS - 1))
}

#[inline]
fn overflows<T: Scalar, N: Coefficient<T>>(factors: [&N; 2]) -> bool {
    let [a, b] = factors.map(|factor| N::number(factor).and_then(T::to_integer));
    a.zip(b).is_some_and(|(a, b)| a.checked_mul(b).and_then(T::from_integer).is_none())
}

#[inline]
fn size<T: Scalar>(number: &impl Coefficient<T>) -> f64 {
    Coefficient::number(number).map_or(1.0, T::float_size)
}

#[inline]
fn is_extreme<T: Scalar>(number: &impl Coefficient<T>) -> bool {
    let size = size(number);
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
        let mut alpha = negated.then(sign);
        for Scaling { number, divides, .. } in scalars {
            if T::INTEGER && (*divides || alpha.as_ref().is_some_and(|a| overflows([a, number]))) {
                return Self { alpha: sign(), unfolded: scalars };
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
        Self::new(alpha.unwrap_or_else(sign))
    }
}

impl<K: Storage, T: Scalar> Sum<'_, '_, K, T> {
    /// Whether it is on floats, and some term has a factor other than a sign.
    #[inline]
    pub(crate) fn has_float_factors(&self) -> bool {
        T::EXPONENT_LIMIT > 0 && self.weights.iter().any(|weight| size(&weight.alpha) != 1.0)
    }

    /// Whether this `result` may be wrong because a term left the range before its factor came.
    #[inline]
    pub(crate) fn may_have_left_range(&self, result: T) -> bool {
        /// A smaller factor costs at most four bits, and a result of 0 is common.
        const LARGE: f64 = 16.0;
        let (result, least) =
            (T::float_size(result), const { power_of_two(2 - T::EXPONENT_LIMIT) });
        let could_mend = |weight: &Weight<'_, K::Coefficient<T>>| {
            let factor = size(&weight.alpha);
            if result.is_finite() {
                factor > LARGE && result < factor * least
            } else {
                factor < 1.0
            }
        };
        self.weights.iter().any(could_mend)
    }

    /// Runs the same sum with each factor treated as one of extreme size.
    #[cold]
    pub(crate) fn unfolded<R>(&self, run: impl FnOnce(&Sum<'_, '_, K, T>) -> R) -> R {
        let factors = Vec::from_iter(self.weights.iter().map(|weight| {
            [Scaling { number: weight.alpha.clone(), divides: false, operand: Some(0) }]
        }));
        let weights =
            self.weights.iter().zip(&factors).map(|(weight, factor)| match weight.unfolded {
                [] => Weight { unfolded: factor, ..Weight::one() },
                _ => weight.clone(),
            });
        run(&Sum {
            formula: self.formula,
            operands: self.operands,
            weights: &Vec::from_iter(weights),
        })
    }
}
