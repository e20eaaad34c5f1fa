//! A cap on memory, and the slices that keep a run within it.

use std::sync::Arc;

use super::measure::{Setting, row_major};
use super::memory::Need;
use super::plan::Sliced;
use super::{Network, Plan, Runner, Split};
use crate::cpu::Element;
use crate::error::{Error, refuse};
use crate::order::{Budget, Cap, Slices};
use crate::scalar::Scalar;
use crate::storage::{Layout, View};

/// A run cuts finer than its plan only while that takes at most this many times the effort.
const MOST_SLOWDOWN: f64 = 16.0;

/// The bytes that a run on one element type may take.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub bytes: f64,
    pub element: &'static Element,
}

impl Limit {
    pub fn setting(&self) -> Setting<'static> {
        Setting::new(self.element)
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

/// How a run keeps within its cap.
#[derive(Clone)]
pub(super) struct Fit {
    pub split: Arc<Split>,
    /// The cap.
    pub bytes: f64,
    pub need: Need,
}

impl Fit {
    /// Checks the operands, and fits the runner's plan to them.
    pub fn of<T: Scalar>(
        runner: &Runner<'_>,
        operands: &[View<'_, T>],
        stepwise: bool,
    ) -> Result<Self, Error> {
        let plan = runner.plan();
        plan.0.network.check(&Vec::from_iter(operands.iter().map(|a| a.layout().shape)))?;
        let mut inputs = Vec::new();
        if plan.is_capped() && !operands.iter().all(|a| is_row_major(a.layout()) && a.holds::<T>())
        {
            inputs.extend(operands.iter().map(|a| (a.layout().strides, !a.holds::<T>())));
        }
        let (kernel, assumed) = (runner.kernel(), Setting::new(Element::of::<T>()));
        fitted(plan, Setting { kernel, stepwise, inputs: &inputs, ..assumed })
    }
}

pub(super) fn is_row_major(Layout { shape, strides }: Layout<'_>) -> bool {
    let mut axes = shape.iter().zip(strides).zip(row_major(shape));
    axes.all(|((&extent, &stride), usual)| extent <= 1 || stride == usual)
}

/// Whatever the search did not assume is measured again, and cut finer if it must be.
pub(super) fn fitted(plan: &Plan, setting: Setting<'_>) -> Result<Fit, Error> {
    let (network, sliced) = (&plan.0.network, plan.0.sliced.as_ref());
    let whole = || Split::new(network, Slices::new(network.graph().after(plan.pairs())));
    let split = sliced.map_or_else(|| Arc::new(whole()), |sliced| Arc::clone(&sliced.split));
    let Some(sliced @ &Sliced { cap: Some((Limit { bytes, element }, planned)), .. }) = sliced
    else {
        return Ok(Fit { split, bytes: f64::INFINITY, need: Need::default() });
    };
    let setting = Setting { cap: bytes, ..setting };
    let need = if setting.is_assumed(element) { planned } else { Need::of(&split, setting)? };
    if need.least() <= bytes {
        return Ok(Fit { split, bytes, need });
    }
    let least = |slices: &Slices| bytes_of(network, slices, setting);
    let limit = Limit { bytes, element: setting.element };
    let finer = (least(&split.slices.finest()) <= bytes)
        .then(|| limit.cap(&least).fit(split.slices.clone(), &mut Budget::default()));
    let finer = finer.flatten().map(|slices| Split::new(network, slices));
    let Some(finer) = finer.filter(|finer| finer.effort() <= MOST_SLOWDOWN * split.effort()) else {
        refuse!(
            TooLarge,
            "with these operands and options the plan's slices need at least {:.0} bytes, \
             past its cap of {bytes}: search again with a larger cap",
            need.least()
        );
    };
    let need = Need::of(&finer, setting)?;
    Ok(Fit { split: sliced.reused(finer), bytes, need })
}
