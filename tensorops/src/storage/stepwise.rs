//! Runs a schedule on any storage, one primitive at a time.

use std::rc::Rc;

use smallvec::SmallVec;

pub use super::compiled::Compiled;
use super::term::{Term, add_whole, constant};
use super::{Layout, Lifetime, Storage, Sum};
use crate::context::Context;
use crate::error::Error;
use crate::plan::{self, Schedule, Step};
use crate::scalar::Scalar;

/// Sets `target` to `beta * target + sum`.
pub fn assign<K: Storage, T: Scalar>(
    target: &mut K::Mut<'_, T>,
    beta: K::Coefficient<T>,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    let schedule = schedule(sum, Some(K::target_layout(target)), context)?;
    if sum.weights.len() == 1 || !may_fail_midway(&schedule, sum) {
        return run(&schedule, target, beta, sum, context);
    }
    // A failure must not leave earlier terms in the target.
    let mut value = K::alloc(&schedule.shape, Lifetime::Temporary)?;
    run(&schedule, &mut K::write(&mut value), constant::<K, T>(T::zero()), sum, context)?;
    add_whole::<K, T>(target, [constant::<K, T>(T::one()), beta], value, context)
}

/// Whether some scalars do not fold, or a term after the first needs a large allocation.
fn may_fail_midway<K: Storage, T: Scalar>(schedule: &Schedule, sum: &Sum<'_, '_, K, T>) -> bool {
    const LARGE: f64 = (1 << 20) as f64;
    let is_large = |step: &Step| {
        let extents = step.labels.iter().map(|&label| schedule.extents[label] as f64);
        extents.product::<f64>() > LARGE
    };
    let later = schedule.terms[1..].iter();
    let mut intermediates = later.flat_map(|steps| &steps[..steps.len() - 1]);
    sum.weights.iter().any(|weight| !weight.unfolded.is_empty()) || intermediates.any(is_large)
}

/// The value of `sum`, as a new tensor.
pub fn create<K: Storage, T: Scalar>(
    lifetime: Lifetime,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<K::Owned<T>, Error> {
    let schedule = schedule(sum, None, context)?;
    let mut result = K::alloc(&schedule.shape, lifetime)?;
    run(&schedule, &mut K::write(&mut result), constant::<K, T>(T::zero()), sum, context)?;
    Ok(result)
}

fn schedule<K: Storage, T: Scalar>(
    sum: &Sum<'_, '_, K, T>,
    target: Option<Layout<'_>>,
    context: &Context,
) -> Result<Rc<Schedule>, Error> {
    let layouts: SmallVec<[Layout; 8]> = sum.operands.iter().map(|a| K::layout(a)).collect();
    plan::cached_schedule(
        sum.formula,
        &layouts,
        target,
        crate::cpu::Element::of::<T>(),
        context.kernel(),
    )
}

fn run<K: Storage, T: Scalar>(
    schedule: &Schedule,
    target: &mut K::Mut<'_, T>,
    mut beta: K::Coefficient<T>,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    let has_empty_axis = schedule.extents.contains(&0);
    for (steps, weight) in schedule.terms.iter().zip(sum.weights) {
        let beta = std::mem::replace(&mut beta, constant::<K, T>(T::one()));
        let term = Term::<K, T> { schedule, steps, operands: sum.operands };
        match (T::INTEGER, weight.unfolded) {
            (true, [_, ..]) => term.add_scaled(target, weight, beta, context),
            _ if has_empty_axis && schedule.is_zero(steps) => {
                term.add_nothing(target, weight, beta, context)
            }
            (_, []) => term.add(target, [weight.alpha.clone(), beta], &mut [], context),
            _ => term.add_in_range(target, weight, beta, context),
        }?;
    }
    Ok(())
}
