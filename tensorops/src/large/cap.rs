//! A cap on memory, and the slices that keep a run within it.

use std::sync::Arc;

use super::memory::{self, Need, Setting};
use super::{Network, Runner, Split};
use crate::cpu::{Element, Kernel};
use crate::error::{Error, refuse};
use crate::order::{Cap, Slices};
use crate::scalar::Scalar;
use crate::storage::View;

/// A run cuts finer than its plan only while that takes at most this many times the effort.
const MOST_SLOWDOWN: f64 = 16.0;

/// The bytes that a run on one element type may take.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub bytes: f64,
    pub element: &'static Element,
}

impl Limit {
    /// What a search assumes: row-major operands, on the best kernel.
    pub fn setting(&self) -> Setting<'static> {
        Setting { element: self.element, kernel: Kernel::Auto, stepwise: false, strides: &[] }
    }

    pub fn cap<'a>(&self, need: &'a dyn Fn(&Slices) -> f64) -> Cap<'a> {
        Cap { bytes: self.bytes, element_bytes: self.element.size as f64, need }
    }
}

/// The bytes of a run on one thread. It is infinite if compiling fails.
pub(super) fn bytes_of(network: &Network, slices: &Slices, setting: Setting<'_>) -> f64 {
    let need = Need::of(&Split::new(network, slices.clone()), setting);
    need.map_or(f64::INFINITY, |need| need.least())
}

/// The slices to run on these operands, the bytes allowed, and what the slices need. Whatever the
/// search did not assume is measured again, and cut finer if it must be.
pub(super) fn fitted<T: Scalar>(
    runner: &Runner<'_>,
    operands: &[View<'_, T>],
    stepwise: bool,
) -> Result<(Arc<Split>, f64, Need), Error> {
    let plan = runner.plan();
    let (network, sliced) = (&plan.0.network, plan.0.sliced.as_ref());
    network.check(&Vec::from_iter(operands.iter().map(|a| a.layout().shape)))?;
    let whole = || Split::new(network, Slices::new(network.graph().after(plan.pairs())));
    let split = sliced.map_or_else(|| Arc::new(whole()), |sliced| Arc::clone(&sliced.split));
    let Some((Limit { bytes, element }, planned)) = sliced.and_then(|sliced| sliced.cap) else {
        return Ok((split, f64::INFINITY, Need::default()));
    };
    let setting = Setting {
        element: Element::of::<T>(),
        kernel: runner.kernel(),
        stepwise,
        strides: &Vec::from_iter(operands.iter().map(|a| a.layout().strides)),
    };
    let assumed = element.id == setting.element.id && setting.kernel == Kernel::Auto && !stepwise;
    let need = match assumed && memory::are_standard(operands) {
        true => planned,
        false => Need::of(&split, setting)?,
    };
    if need.least() <= bytes {
        return Ok((split, bytes, need));
    }
    let least = |slices: &Slices| bytes_of(network, slices, setting);
    let limit = Limit { bytes, element: setting.element };
    let finer = (least(&split.slices.finest()) <= bytes)
        .then(|| limit.cap(&least).fit(split.slices.clone(), &mut Default::default()));
    let finer = finer.flatten().map(|slices| Split::new(network, slices));
    let Some(finer) = finer.filter(|finer| finer.effort() <= MOST_SLOWDOWN * split.effort()) else {
        refuse!(
            TooLarge,
            "with these operands and options the plan's slices need {:.0} bytes, \
             past its cap of {bytes}: search again with a larger cap",
            need.least()
        );
    };
    let need = Need::of(&finer, setting)?;
    Ok((Arc::new(finer), bytes, need))
}
