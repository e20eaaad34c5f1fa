//! Scalars of extreme size, as a number near one and powers of two.
//!
//! A power of two scales exactly, so it may be applied wherever that keeps the term in range.

use smallvec::{SmallVec, smallvec};

use super::Coefficient;
use super::weight::{Scaling, Weight, moderate};
use crate::scalar::Scalar;

/// A term's weight: `alpha`, and a binary exponent for each operand and for the finished term.
pub(super) struct Powers<N> {
    pub alpha: N,
    pub operands: SmallVec<[i32; 8]>,
    pub term: i32,
}

/// Two to the power of plus or minus this is a normal number.
fn widest<T: Scalar>() -> i32 {
    T::EXPONENT_LIMIT - 2
}

/// The floor of log2 of a number's size, unless that is zero or not finite.
pub(crate) fn binary_exponent<T: Scalar>(number: T) -> Option<i32> {
    let size = Some(T::float_size(number)).filter(|size| size.is_finite())?;
    let (mantissa, exponent, _) = num_traits::Float::integer_decode(size);
    Some(i32::from(exponent) + mantissa.checked_ilog2()? as i32)
}

/// Normal numbers, all on one side of one, whose product is `2^exponent`.
pub(super) fn factors<T: Scalar>(mut exponent: i32) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || {
        let step = exponent.clamp(-widest::<T>(), widest::<T>());
        exponent -= step;
        T::from_float(2.0_f64.powi(step)).filter(|_| step != 0)
    })
}

fn shifted<T: Scalar, N: Coefficient<T>>(number: N, exponent: i32) -> N {
    factors(exponent).map(N::constant).fold(number, N::product)
}

/// A mantissa from 1 up to 2, and the exponent.
fn split<T: Scalar, N: Coefficient<T>>(number: N) -> (N, i32) {
    let exponent = N::number(&number).and_then(binary_exponent).unwrap_or(0);
    (shifted(number, -exponent), exponent)
}

impl<N> Powers<N> {
    /// Each scalar's exponent stands where the scalar is written, among this many operands.
    pub fn as_written<T: Scalar>(weight: &Weight<'_, N>, operands: usize) -> Self
    where
        N: Coefficient<T>,
    {
        let mut operands: SmallVec<_> = smallvec![0; operands];
        let (mut alpha, mut term) = (weight.alpha.clone(), 0);
        for Scaling { number, divides, operand } in weight.unfolded {
            let (mantissa, exponent) = split(number.clone());
            let (fold, exponent): (fn(N, N) -> N, _) =
                if *divides { (N::quotient, -exponent) } else { (N::product, exponent) };
            let carry;
            (alpha, carry) = split(fold(alpha, mantissa));
            *operand.map_or(&mut term, |operand| &mut operands[operand]) += exponent + carry;
        }
        Self { alpha, operands, term }
    }

    /// Rearranges a term that neither multiplies tensors nor sums: nothing else can leave the range.
    pub fn gathered<T: Scalar>(mut self) -> Self
    where
        N: Coefficient<T>,
    {
        self.term += self.operands.iter_mut().map(std::mem::take).sum::<i32>();
        if self.term.abs() <= widest::<T>() { self.absorbed() } else { self }
    }

    /// Rearranges any term, given the least and the greatest exponent in each operand, if known.
    pub fn balanced<T: Scalar>(mut self, ranges: &[Option<[i32; 2]>]) -> Self
    where
        N: Coefficient<T>,
    {
        let spread: Option<i32> =
            ranges.iter().map(|range| range.map(|[low, high]| high - low)).sum();
        if spread.is_some_and(|spread| spread <= widest::<T>()) {
            // With each operand's largest element near one, every order of contraction is in range.
            for (shift, [_, high]) in self.operands.iter_mut().zip(ranges.iter().flatten()) {
                self.term += std::mem::replace(shift, -high) + high;
            }
        } else {
            self.follow_writing::<T>(ranges);
        }
        if self.term.abs() <= moderate::<T>() { self.absorbed() } else { self }
    }

    /// For operands whose elements differ too much in size: only the written order is known to suit.
    fn follow_writing<T: Scalar>(&mut self, ranges: &[Option<[i32; 2]>]) {
        // What would put a whole operand out of range waits for the finished term.
        for (shift, range) in self.operands.iter_mut().zip(ranges) {
            if range.is_some_and(|[_, high]| (high + *shift).abs() > widest::<T>()) {
                self.term += std::mem::take(shift);
            }
        }
        // As much as brings an operand nearer to one goes to it, which keeps cotangents in range too.
        for (shift, range) in self.operands.iter_mut().zip(ranges) {
            let Some([low, high]) = range.map(|range| range.map(|end| end + *shift)) else {
                continue;
            };
            let moved = match self.term {
                ..0 => self.term.max(-high).max(-widest::<T>() - low).min(0),
                0.. => self.term.min(-high).max(0),
            };
            (*shift, self.term) = (*shift + moved, self.term - moved);
        }
    }

    fn absorbed<T: Scalar>(self) -> Self
    where
        N: Coefficient<T>,
    {
        Self { alpha: shifted(self.alpha, self.term), term: 0, ..self }
    }
}
