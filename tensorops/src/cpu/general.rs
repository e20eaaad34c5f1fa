//! Plain loops, for the element types that have no tuned kernel.

use std::ops::Range;

use super::call::Factor;
use super::nest::{self, A, Axis, B, C, Nest};
use super::op::Operands;
use crate::scalar::{Holds, Scalar};

pub(super) type Loops = unsafe fn(&General, &Operands, Range<usize>);

#[derive(Debug)]
pub(super) struct General {
    pub kept: nest::Loops,
    /// The summed axis with the least strides, and the others.
    innermost: Axis,
    summed: nest::Loops,
    conj: [bool; 2],
    real: [bool; 3],
}

impl General {
    pub fn new(nest: &Nest) -> Self {
        let (mut summed, kept): (nest::Loops, _) =
            nest.axes.iter().copied().partition(Axis::is_summed);
        let innermost =
            if summed.is_empty() { Axis { extent: 1, strides: [0; 3] } } else { summed.remove(0) };
        Self { kept, innermost, summed, conj: nest.conj, real: nest.real }
    }
}

/// # Safety
/// `offset` must lead from `start` to a `T`, or to a `T::Real` if `real`.
#[inline(always)]
pub(super) unsafe fn read<T: Scalar>(start: *const u8, offset: isize, real: bool, conj: bool) -> T {
    // SAFETY: by the contract.
    unsafe {
        if real {
            <T as Holds<T::Real>>::hold(start.cast::<T::Real>().offset(offset).read())
        } else {
            let value = start.cast::<T>().offset(offset).read();
            if conj { value.conj() } else { value }
        }
    }
}

/// Computes the elements of C that are numbered in `range`. A null A is one, and a null B is zero.
///
/// # Safety
/// The operands must be of type `T` and valid at the offsets of `plan`, whose C is not real.
pub(super) unsafe fn loops<T: Scalar>(plan: &General, operands: &Operands, range: Range<usize>) {
    let Operands { starts: [a, b, c], alpha, beta } = *operands;
    // SAFETY: a factor's exact value is a `T` or null.
    let value = |factor: Factor| match unsafe { factor.exact.cast::<T>().as_ref() } {
        Some(&exact) => exact,
        None if factor.parts[0] == 0.0 => T::zero(),
        None => T::one(),
    };
    let (alpha, beta) = (value(alpha), value(beta));
    let scaled = |factor: T, x: T| if factor == T::one() { x } else { factor * x };
    nest::for_each_in(&plan.kept, range, |kept| {
        let mut sum = T::zero();
        nest::for_each(&plan.summed, |summed| {
            let mut at = nest::plus(kept, summed);
            for _ in 0..if b.is_null() { 0 } else { plan.innermost.extent } {
                // SAFETY: `at` is a point of the nest.
                let element = |start, side| unsafe {
                    read::<T>(start, at[side], plan.real[side], plan.conj[side])
                };
                sum = sum + if a.is_null() { element(b, B) } else { element(a, A) * element(b, B) };
                at = nest::plus(at, plan.innermost.strides);
            }
        });
        let new = scaled(alpha, sum);
        // SAFETY: `kept` is a point of the nest, and no other range has it.
        unsafe {
            let place = c.cast::<T>().offset(kept[C]);
            place.write(if beta.is_zero() { new } else { scaled(beta, place.read()) + new });
        }
    });
}
