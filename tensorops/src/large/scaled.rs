//! Runs whose result is a mantissa and a power of two, and so neither overflows nor underflows.

use std::f64::consts::LN_2;
use std::hash::{DefaultHasher, Hash, Hasher};

use ndarray::ArrayD;
use num_complex::ComplexFloat;
use num_traits::{Float, ToPrimitive};

use super::Runner;
use super::cap::{Fit, fitted};
use super::lanes::{self, Plain, Powered, copy};
use super::measure::Setting;
use super::powers::{Floating, Span, shift};
use super::rescaling::Rescaling;
use super::wide::{Wide, ZERO_EXPONENT};
use crate::context::Context;
use crate::cpu::{Element, Kernel};
use crate::error::Error;
use crate::scalar::Scalar;
use crate::storage::{Host, Storage, View};

/// The tensor `mantissa * 2^exponent`, from [`Plan::run_scaled`](crate::Plan::run_scaled).
#[derive(Clone, Debug, PartialEq)]
pub struct Scaled<T> {
    /// The largest real or imaginary part is at least 1 and less than 2 in size, unless all are 0.
    pub mantissa: ArrayD<T>,
    /// The power of two that all elements share.
    pub exponent: i64,
}

impl<T: Scalar + ComplexFloat> Scaled<T> {
    fn new(Powered { mut dense, exponent }: Powered<T>) -> Self {
        let greatest = Span::of(dense.elements_mut()).map(|span| span.greatest);
        shift(dense.elements_mut(), -greatest.unwrap_or(0));
        Self { mantissa: Host::finish(dense), exponent: greatest.map_or(0, |own| exponent + own) }
    }

    /// The natural logarithm of each element's absolute value.
    pub fn ln_abs(&self) -> ArrayD<f64> {
        let ln = |x: &T| x.abs().to_f64().map_or(f64::NAN, f64::ln);
        self.mantissa.map(|x| ln(x) + self.exponent as f64 * LN_2)
    }

    /// Lets two results be compared without room for both.
    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.exponent.hash(&mut hasher);
        for part in self.mantissa.iter().flat_map(|x| [x.re(), x.im()]) {
            // Adding zero drops the sign of a zero.
            Float::integer_decode(part + num_traits::zero()).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// One exponent for each tensor is enough, unless a tensor's numbers are too far apart and its
/// smallest ones matter. Only then does each number get an exponent, at the price of plain loops.
pub(super) fn run<T: Floating>(
    runner: &mut Runner<'_>,
    operands: &[View<'_, T>],
) -> Result<Scaled<T>, Error> {
    let (cluster, fit) = (runner.cluster(), Fit::of(runner, operands, true));
    let mut run = |rescaling| {
        let (share, cached) = lanes::run(runner, operands, fit.clone(), rescaling)?;
        lanes::gather(&cluster, share, rescaling).map(|total| (Scaled::new(total), cached))
    };
    let (rescaling, probing) = (Rescaling::default(), Rescaling::probing());
    let (first, _) = run(&rescaling)?;
    if !cluster.any(rescaling.may_have_underflowed())? {
        return Ok(first);
    }
    let digest = first.digest();
    drop(first);
    let (probed, cached) = run(&probing)?;
    if !cluster.any(probed.digest() != digest)? {
        return Ok(probed);
    }
    drop(probed);
    run_wide(runner, operands, cached).map(Scaled::new)
}

/// Runs on [`Wide`] numbers. Earlier runs have left `cached` bytes, which count against the cap.
fn run_wide<T: Floating>(
    runner: &mut Runner<'_>,
    operands: &[View<'_, T>],
    cached: f64,
) -> Result<Powered<T>, Error> {
    let (cluster, network) = (runner.cluster(), &runner.plan().0.network);
    let sizes = || network.equation.operands.iter().map(|operand| network.elements(operand));
    let copies = sizes().sum::<f64>() * size_of::<Wide<T>>() as f64;
    // An operand on its way in, or the result on its way out.
    let passing = sizes().fold(network.elements(&network.equation.output), f64::max);
    let setting = Setting {
        held: cached + copies + passing * size_of::<T>() as f64,
        ..Setting::new(Element::of::<Wide<T>>())
    };
    let context = &mut Context::new().with_kernel(Kernel::Loops);
    let widen = |&operand| {
        let narrow: ArrayD<T> = Host::finish(copy(operand, context)?);
        Ok(narrow.mapv(|x| Wide::new(x, 0)))
    };
    let prepared = fitted(runner.plan(), setting)
        .and_then(|fit| Ok((fit, operands.iter().map(widen).collect::<Result<Vec<_>, Error>>()?)));
    let (fit, operands) = cluster.agree("widening the operands", &(), prepared)?;
    let operands: Vec<View<'_, Wide<T>>> = operands.iter().map(|array| View::of(array)).collect();
    let mut wide = lanes::run(runner, &operands, Ok(fit), &Plain)?.0.dense;

    let mut total = cluster.agree("narrowing the result", &(), Powered::new(wide.shape()))?;
    let wide = wide.elements_mut();
    total.exponent = wide.iter().map(|x| x.exponent).fold(ZERO_EXPONENT, i64::max);
    for (narrow, wide) in total.dense.elements_mut().iter_mut().zip(wide) {
        *narrow = wide.in_units_of(total.exponent);
    }
    lanes::gather(&cluster, total, &Rescaling::default())
}
