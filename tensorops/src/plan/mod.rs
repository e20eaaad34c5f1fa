//! From an equation and layouts to steps, and the cache that keeps them.

mod cache;
mod layouts;
mod schedule;

use std::rc::Rc;

use smallvec::SmallVec;

use crate::cpu::{Call, Element, Fitted, Footprint, Kernel, Machine, Outline, Program};
pub(crate) use crate::cpu::{Read, Schedule, Source, Step};
use crate::error::Error;
use crate::notation::Formula;
use crate::storage::Layout;
use cache::{Cache, Entry};

thread_local! {
    static PROGRAMS: Cache<Program> = const { Cache::new() };
    static SCHEDULES: Cache<(Vec<usize>, Rc<Schedule>)> = const { Cache::new() };
}

/// Drops the calling thread's cached plans.
pub(crate) fn forget_plans() {
    // A thread that is ending may have lost them already.
    let _ = PROGRAMS.try_with(Cache::clear);
    let _ = SCHEDULES.try_with(Cache::clear);
}

fn build(
    formula: Formula<'_>,
    layouts: &[Layout<'_>],
    target: Option<Layout<'_>>,
    machine: &Machine,
) -> Result<Schedule, Error> {
    let shapes: SmallVec<[&[usize]; 8]> = layouts.iter().map(|layout| layout.shape).collect();
    let equation = (formula.build)(&shapes)?;
    let extents = equation.extents(&shapes, target.map(|layout| layout.shape))?;
    let mut schedule = schedule::schedule(equation, extents)?;
    if let Some(width) = machine.vector_width() {
        layouts::choose(&mut schedule, layouts, target, width);
    }
    Ok(schedule)
}

/// Calls `run` with the compiled CPU steps for a call, from the cache if they are there.
#[inline(always)]
pub(crate) fn with_program<R>(
    formula: &Formula<'_>,
    call: &Call<'_>,
    run: impl FnOnce(Fitted<'_>) -> Result<R, Error>,
) -> Result<R, Error> {
    let (recent, found) = (cache::recent(&PROGRAMS, formula.key), &mut None);
    run(match recent.as_ref().and_then(|entry| entry.plan.fit(call)) {
        Some(fitted) => fitted,
        None => found
            .insert(find_program(formula, call)?)
            .plan
            .fit(call)
            .expect("it was found by its fit"),
    })
}

#[inline(never)]
fn find_program(formula: &Formula<'_>, call: &Call<'_>) -> Result<Rc<Entry<Program>>, Error> {
    let compile = || {
        let layouts: SmallVec<[Layout; 8]> = call.layouts().collect();
        let machine = Machine::new(call.element, call.kernel)?;
        let program =
            Program::new(&build(*formula, &layouts, call.target(), &machine)?, call, &machine);
        let bytes = program.bytes();
        Ok((program, bytes))
    };
    cache::find(
        &PROGRAMS,
        formula.key,
        call.fingerprint(),
        |program| program.fit(call).is_some(),
        compile,
    )
}

/// The steps that a call would take.
pub(crate) fn schedule(
    formula: Formula<'_>,
    call: &Outline<'_>,
    element: &Element,
    kernel: Kernel,
) -> Result<Schedule, Error> {
    build(formula, call.operands, Some(call.target), &Machine::new(element, kernel)?)
}

/// The memory that a call would take, or a lower bound if that is past `limit` bytes.
pub(crate) fn footprint(
    formula: Formula<'_>,
    call: &Outline<'_>,
    element: &'static Element,
    kernel: Kernel,
    limit: f64,
) -> Result<Footprint, Error> {
    let schedule = schedule(formula, call, element, kernel)?;
    Ok(Footprint::of(&schedule, call, element, &Machine::new(element, kernel)?, limit))
}

/// The steps for a call on any storage, from the cache if they are there.
pub(crate) fn cached_schedule(
    formula: Formula<'_>,
    layouts: &[Layout<'_>],
    target: Option<Layout<'_>>,
    element: &Element,
    kernel: Kernel,
) -> Result<Rc<Schedule>, Error> {
    let mut words: SmallVec<[usize; 96]> = SmallVec::new();
    words.extend([element.size, element.real_size, kernel as usize, layouts.len()]);
    for layout in layouts.iter().chain(&target) {
        words.extend([layout.shape.len(), layout.strides.len()]);
        words.extend_from_slice(layout.shape);
        words.extend_from_slice(bytemuck::cast_slice(layout.strides));
    }
    let plan = || {
        let schedule = build(formula, layouts, target, &Machine::new(element, kernel)?)?;
        let bytes = schedule.bytes() + size_of_val(&words[..]);
        Ok(((words.to_vec(), Rc::new(schedule)), bytes))
    };
    let fits = |known: &(Vec<usize>, _)| known.0 == words[..];
    let entry = match cache::recent(&SCHEDULES, formula.key).filter(|entry| fits(&entry.plan)) {
        Some(entry) => entry,
        None => cache::find(&SCHEDULES, formula.key, cache::hash(&words[..]), fits, plan)?,
    };
    Ok(Rc::clone(&entry.plan.1))
}
