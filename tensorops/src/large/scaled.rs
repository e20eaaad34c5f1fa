//! Runs that keep a power of two beside every tensor, so that nothing overflows or underflows.

use std::f64::consts::LN_2;

use ndarray::ArrayD;
use num_complex::ComplexFloat;
use num_traits::{Float, ToPrimitive};

use super::Stage;
use super::lanes::{Arithmetic, Powered, add};
use crate::context::Context;
use crate::cpu::Element;
use crate::error::Error;
use crate::plan::{self, Read, Source};
use crate::scalar::Scalar;
use crate::storage::{Dense, Host, Input, Output, Storage, View};

/// The exponent of a tensor of zeros: any other outweighs it.
const ZERO: i64 = i64::MIN / 4;
/// An intermediate whose largest element is within this many powers of two of 1 is left as it is.
/// Even in `f32`, a product of two such is far from the ends of the range.
const SLACK: i64 = 16;
/// Every float type holds `2^k` for `k` up to this size.
const LONGEST_SHIFT: i64 = 120;

/// The tensor `mantissa * 2^exponent`, from [`Plan::run_scaled`](crate::Plan::run_scaled).
#[derive(Clone, Debug, PartialEq)]
pub struct Scaled<T> {
    /// The largest real or imaginary part is at least 1 and less than 2 in size, unless all are 0.
    pub mantissa: ArrayD<T>,
    /// The power of two that all elements share.
    pub exponent: i64,
}

impl<T: Scalar + ComplexFloat> Scaled<T> {
    pub(super) fn new(mut total: Powered<T>) -> Self {
        let exponent = total.exponent + normalise(&mut total.dense, 0);
        Self {
            mantissa: Host::finish(total.dense),
            exponent: if exponent < ZERO / 2 { 0 } else { exponent },
        }
    }

    /// The natural logarithm of each element's absolute value.
    pub fn ln_abs(&self) -> ArrayD<f64> {
        let ln = |x: &T| x.abs().to_f64().map_or(f64::NAN, f64::ln);
        self.mantissa.map(|x| ln(x) + self.exponent as f64 * LN_2)
    }
}

/// `2^power`, for a power of at most [`LONGEST_SHIFT`]. Low powers give zero.
fn power_of_two<T: Scalar>(power: i64) -> T {
    T::from_float(f64::exp2(power as f64)).expect("a float holds this power of two")
}

/// Multiplies by `2^power`, which rounds nothing.
fn shift<T: Scalar>(tensor: &mut Dense<T>, power: i64) {
    let mut left = power.max(-20 * LONGEST_SHIFT);
    while left != 0 {
        let part = left.clamp(-LONGEST_SHIFT, LONGEST_SHIFT);
        let factor: T = power_of_two(part);
        tensor.elements_mut().iter_mut().for_each(|x| *x = *x * factor);
        left -= part;
    }
}

/// Divides by the power of two of the largest element, unless that is within `slack` of 1, and
/// returns the exponent taken out.
fn normalise<T: Scalar + ComplexFloat>(tensor: &mut Dense<T>, slack: i64) -> i64 {
    let size = |x: &T| Float::max(Float::abs(x.re()), Float::abs(x.im()));
    let sizes = tensor.elements_mut().iter().map(size);
    let largest = sizes.fold(num_traits::zero(), |most, x| if x > most { x } else { most });
    if Float::is_infinite(largest) {
        return 0;
    }
    let (mantissa, exponent, _) = Float::integer_decode(largest);
    let Some(leading) = mantissa.checked_ilog2() else {
        return ZERO;
    };
    let power = i64::from(exponent) + i64::from(leading);
    if power.abs() <= slack {
        return 0;
    }
    shift(tensor, -power);
    power
}

pub(super) struct Rescaling;

impl<T: Scalar + ComplexFloat> Arithmetic<T> for Rescaling {
    const LOWEST: i64 = ZERO;
    const STEPWISE: bool = true;

    fn evaluate(
        stage: &Stage,
        operands: &[View<'_, T>],
        result: &mut Dense<T>,
        context: &mut Context,
    ) -> Result<i64, Error> {
        let layouts: Vec<_> = operands.iter().map(View::layout).collect();
        let (element, kernel) = (Element::of::<T>(), context.kernel());
        let schedule =
            stage.with_formula(|f| plan::cached_schedule(f, &layouts, None, element, kernel))?;
        let (steps, mut exponent) = (&schedule.terms[0], 0_i64);
        let mut results: Vec<Option<Dense<T>>> = Vec::with_capacity(steps.len());
        let (alpha, beta) = (T::one(), T::zero());
        for (number, step) in steps.iter().enumerate() {
            let mut taken = Vec::with_capacity(2);
            for Read { source, labels, .. } in &step.inputs {
                let mut tensor = match *source {
                    Source::Step(earlier) => {
                        results[earlier].take().expect("a result is read once")
                    }
                    Source::Operand(position) => copy(operands[position], context)?,
                };
                exponent = exponent.saturating_add(normalise(&mut tensor, SLACK));
                taken.push((tensor, labels));
            }
            let fresh = || Powered::new(&schedule.shape_of(&step.labels)).map(|new| new.dense);
            let mut own = (number + 1 < steps.len()).then(fresh).transpose()?;
            let tensor = &mut Host::write(own.as_mut().unwrap_or(result));
            let output = Output { tensor, labels: &step.labels, alpha, beta };
            let input = |side: usize| Input {
                tensor: Host::read(&taken[side].0),
                labels: taken[side].1,
                conj: false,
            };
            match taken.len() {
                1 => Host::trace(output, input(0), context)?,
                _ => Host::contract(output, input(0), input(1), context)?,
            }
            results.push(own);
        }
        Ok(exponent.saturating_add(normalise(result, SLACK)).max(ZERO))
    }

    fn align(total: &mut Powered<T>, exponent: i64) -> T {
        if exponent > total.exponent {
            shift(&mut total.dense, total.exponent - exponent);
            total.exponent = exponent;
        }
        power_of_two(exponent - total.exponent)
    }
}

fn copy<T: Scalar>(operand: View<'_, T>, context: &mut Context) -> Result<Dense<T>, Error> {
    let mut copy = Powered::new(operand.layout().shape)?.dense;
    add(&mut Host::write(&mut copy), [T::one(), T::zero()], operand, context)?;
    Ok(copy)
}
