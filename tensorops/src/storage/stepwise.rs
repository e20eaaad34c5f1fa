//! Runs a schedule on any storage, one primitive at a time.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{Coefficient, Input, Layout, Lifetime, Output, Storage, Sum};
use crate::context::Context;
use crate::error::Error;
use crate::notation::Axes;
use crate::plan::{self, Schedule, Source, Step};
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
    add_whole::<K, T>(target, beta, value, context)
}

/// Whether there is a division, or a term after the first needs a large allocation.
fn may_fail_midway<K: Storage, T: Scalar>(schedule: &Schedule, sum: &Sum<'_, '_, K, T>) -> bool {
    const LARGE: f64 = (1 << 20) as f64;
    let is_large = |step: &Step| {
        let extents = step.labels.iter().map(|&label| schedule.extents[label] as f64);
        extents.product::<f64>() > LARGE
    };
    let later = schedule.terms[1..].iter();
    let mut intermediates = later.flat_map(|steps| &steps[..steps.len() - 1]);
    sum.weights.iter().any(|weight| weight.divisor.is_some()) || intermediates.any(is_large)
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

fn constant<K: Storage, T: Scalar>(value: T) -> K::Coefficient<T> {
    Coefficient::constant(value)
}

fn run<K: Storage, T: Scalar>(
    schedule: &Schedule,
    target: &mut K::Mut<'_, T>,
    mut beta: K::Coefficient<T>,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    for (steps, weight) in schedule.terms.iter().zip(sum.weights) {
        let beta = std::mem::replace(&mut beta, constant::<K, T>(T::one()));
        let alpha = weight.alpha.clone();
        let Some(divisor) = &weight.divisor else {
            run_term(schedule, steps, target, [alpha, beta], sum, context)?;
            continue;
        };
        let mut term = K::alloc(&schedule.shape, Lifetime::Temporary)?;
        let factors = [alpha, constant::<K, T>(T::zero())];
        run_term(schedule, steps, &mut K::write(&mut term), factors, sum, context)?;
        K::divide(&mut term, divisor)?;
        add_whole::<K, T>(target, beta, term, context)?;
    }
    Ok(())
}

/// Sets `target` to `beta * target + temporary`, which has its shape.
fn add_whole<K: Storage, T: Scalar>(
    target: &mut K::Mut<'_, T>,
    beta: K::Coefficient<T>,
    temporary: K::Owned<T>,
    context: &mut Context,
) -> Result<(), Error> {
    let labels: &[usize] = &Axes::from_iter(0..K::target_layout(target).shape.len());
    let output = Output { tensor: target, labels, alpha: constant::<K, T>(T::one()), beta };
    K::add(output, Input { tensor: K::read(&temporary), labels, conj: false }, context)?;
    K::free(temporary);
    Ok(())
}

type Results<K, T> = SmallVec<[Option<<K as Storage>::Owned<T>>; 4]>;

fn run_term<K: Storage, T: Scalar>(
    schedule: &Schedule,
    steps: &[Step],
    target: &mut K::Mut<'_, T>,
    [alpha, beta]: [K::Coefficient<T>; 2],
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    let (last, earlier) = steps.split_last().expect("a term has a step");
    let mut results = Results::<K, T>::new();
    for step in earlier {
        let mut result = K::alloc(&schedule.shape_of(&step.labels), Lifetime::Temporary)?;
        {
            let (alpha, beta) = (constant::<K, T>(T::one()), constant::<K, T>(T::zero()));
            let output =
                Output { tensor: &mut K::write(&mut result), labels: &step.labels, alpha, beta };
            run_step(step, output, &mut results, sum, context)?;
        }
        results.push(Some(result));
    }
    let output = Output { tensor: target, labels: &last.labels, alpha, beta };
    run_step(last, output, &mut results, sum, context)
}

fn run_step<K: Storage, T: Scalar>(
    step: &Step,
    output: Output<'_, K::Mut<'_, T>, K::Coefficient<T>>,
    results: &mut Results<K, T>,
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<(), Error> {
    let used: [Option<K::Owned<T>>; 2] = [0, 1].map(|side| match step.inputs.get(side)?.source {
        Source::Operand(_) => None,
        Source::Step(number) => results[number].take(),
    });
    // The two kinds of borrow differ in lifetime, so each is bound to a name of its own type.
    macro_rules! with_input {
        ($side:literal, $name:ident => $body:expr) => {{
            let plan::Read { source, labels, conj } = &step.inputs[$side];
            match (source, &used[$side]) {
                (&Source::Operand(position), _) => {
                    let $name = Input { tensor: sum.operands[position], labels, conj: *conj };
                    $body
                }
                (_, result) => {
                    let result = result.as_ref().expect("a result is read once");
                    let $name = Input { tensor: K::read(result), labels, conj: *conj };
                    $body
                }
            }
        }};
    }
    with_input!(0, a => match step.inputs.len() {
        2 => with_input!(1, b => K::contract(output, a, b, context)),
        _ if step.permutes => K::add(output, a, context),
        _ => K::trace(output, a, context),
    })?;
    used.into_iter().flatten().for_each(K::free);
    Ok(())
}
