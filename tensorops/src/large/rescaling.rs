//! Arithmetic that keeps a power of two beside every tensor, and notes where one is not enough.

use std::sync::atomic::{AtomicBool, Ordering};

use num_traits::NumCast;

use super::Stage;
use super::lanes::{Arithmetic, Powered, copy};
use super::powers::{Floating, Span, exponent, from_float, shift, shifted};
use super::wide::ZERO_EXPONENT;
use crate::context::Context;
use crate::cpu::Element;
use crate::error::Error;
use crate::plan::{self, Read, Source};
use crate::storage::{Dense, Host, Input, Output, Storage, View};

/// The exponents within which no product of two numbers underflows, and no sum of such products
/// overflows: -511 to 478 for `f64`, and -63 to 41 for `f32`.
fn window<T: Floating>() -> Span {
    let Span { least, greatest } = Span::normal::<T>();
    let log_of_terms = (greatest / 3).min(64);
    Span { least: least / 2, greatest: (greatest - log_of_terms) / 2 - 1 }
}

#[derive(Default)]
pub(super) struct Rescaling {
    /// Whether to enlarge the numbers that could underflow until they cannot. If that leaves the
    /// result as it is, so does their underflow.
    probes: bool,
    may_have_underflowed: AtomicBool,
}

impl Rescaling {
    pub fn probing() -> Self {
        Self { probes: true, ..Self::default() }
    }

    /// Whether some tensor's numbers were too far apart for one exponent.
    pub fn may_have_underflowed(&self) -> bool {
        self.may_have_underflowed.load(Ordering::Relaxed)
    }

    /// Multiplies numbers of this span by `2^power`. Below the exponent `floor` they are in danger.
    fn scale<T: Floating>(&self, numbers: &mut [T], span: Span, power: i64, floor: i64) {
        if span.least + power < floor {
            self.may_have_underflowed.store(true, Ordering::Relaxed);
            if self.probes {
                return numbers.iter_mut().for_each(|x| *x = lifted(*x, power, floor));
            }
        }
        shift(numbers, power);
    }

    /// Moves a tensor into the middle of the [`window`] unless it is inside, or against its top if
    /// it does not fit. Returns the exponent taken out.
    fn center<T: Floating>(&self, tensor: &mut Dense<T>) -> i64 {
        let (numbers, window) = (tensor.elements_mut(), window::<T>());
        let Some(span) = Span::of(numbers) else { return 0 };
        let (fewest, most) = (window.least - span.least, window.greatest - span.greatest);
        let power = if (fewest..=most).contains(&0) { 0 } else { most.min((fewest + most) / 2) };
        self.scale(numbers, span, power, window.least);
        -power
    }

    /// Gives a term of a sum the sum's exponent.
    fn rebase<T: Floating>(&self, term: &mut Powered<T>, span: Option<Span>, exponent: i64) {
        if let Some(span) = span {
            let power = term.exponent - exponent;
            self.scale(term.dense.elements_mut(), span, power, Span::normal::<T>().least);
        }
        term.exponent = exponent;
    }
}

/// `x * 2^power`, but with a part that would fall below the exponent `floor` a little above it.
fn lifted<T: Floating>(x: T, power: i64, floor: i64) -> T {
    let lift = |part: T, size| match exponent(size).map(|own| floor - own - power) {
        Some(depth @ 1..) => {
            // Parts from different depths must not come out equal, or their changes could cancel.
            let scatter = (depth as f64 * std::f64::consts::SQRT_2).fract();
            shifted(part, power + depth) * from_float(2.0 + scatter)
        }
        _ => shifted(part, power),
    };
    match <T as NumCast>::from(x.re()).filter(|_| x.is_finite()) {
        Some(re) => lift(re, x.re()) + lift(x - re, x.im()),
        None => shifted(x, power),
    }
}

impl<T: Floating> Arithmetic<T> for Rescaling {
    const LOWEST: i64 = ZERO_EXPONENT;

    fn evaluate(
        &self,
        stage: &Stage,
        operands: &[View<'_, T>],
        result: &mut Dense<T>,
        context: &mut Context,
    ) -> Result<i64, Error> {
        let layouts: Vec<_> = operands.iter().map(View::layout).collect();
        let (element, kernel) = (Element::of::<T>(), context.kernel());
        let schedule =
            stage.with_formula(|f| plan::cached_schedule(f, &layouts, None, element, kernel))?;
        let (steps, mut exponent) = (&schedule.terms[0], 0);
        if schedule.is_zero(steps) {
            result.elements_mut().fill(T::zero());
            return Ok(0);
        }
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
                exponent += self.center(&mut tensor);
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
        Ok(exponent)
    }

    fn align(&self, total: &mut Powered<T>, part: &mut Powered<T>) {
        let span = Span::of(part.dense.elements_mut());
        if let Some(Span { greatest, .. }) = span {
            self.raise(total, part.exponent + greatest - window::<T>().greatest);
        }
        self.rebase(part, span, total.exponent);
    }

    fn raise(&self, total: &mut Powered<T>, exponent: i64) {
        if exponent > total.exponent {
            let span = Span::of(total.dense.elements_mut());
            self.rebase(total, span, exponent);
        }
    }
}
