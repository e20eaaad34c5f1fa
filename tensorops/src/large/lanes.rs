//! Runs the slices of a plan on arrays, several at once, and adds them up in a fixed sequence so
//! that the bits do not depend on the threads.

use std::any::type_name;
use std::ops::Range;

use super::cap::Fit;
use super::measure::row_major;
use super::memory::Spread;
use super::{Cluster, Runner, Split, Stage, Window};
use crate::context::Context;
use crate::error::Error;
use crate::scalar::Scalar;
use crate::storage::{
    Dense, Host, Input, Layout, Lifetime, Output, Storage, Sum, View, ViewMut, Weight,
};

/// Slices of fewer multiplications than this are not worth a thread's waking.
const LEAST_THREADED: f64 = 1e6;

/// The tensor `dense * 2^exponent`.
pub(super) struct Powered<T: Scalar> {
    pub dense: Dense<T>,
    pub exponent: i64,
}

impl<T: Scalar> Powered<T> {
    pub fn new(shape: &[usize]) -> Result<Self, Error> {
        let dense = Host::alloc(shape, Lifetime::Kept)?;
        Ok(Self { dense, exponent: 0 })
    }
}

/// Sets `target` to `beta * target + source`, which has its shape.
fn add<T: Scalar>(
    target: &mut ViewMut<'_, T>,
    beta: T,
    source: View<'_, T>,
    context: &mut Context,
) -> Result<(), Error> {
    let labels = &Vec::from_iter(0..source.layout().shape.len());
    let output = Output { tensor: target, labels, alpha: T::one(), beta };
    Host::add(output, Input { tensor: source, labels, conj: false }, context)
}

/// A row-major copy.
pub(super) fn copy<T: Scalar>(
    operand: View<'_, T>,
    context: &mut Context,
) -> Result<Dense<T>, Error> {
    let mut copy = Powered::new(operand.layout().shape)?.dense;
    add(&mut Host::write(&mut copy), T::zero(), operand, context)?;
    Ok(copy)
}

/// Whether a run keeps an exponent beside its numbers.
pub(super) trait Arithmetic<T: Scalar>: Sync {
    /// The exponent of zero.
    const LOWEST: i64;

    /// Overwrites `result`, all but its exponent, which is returned.
    fn evaluate(
        &self,
        stage: &Stage,
        operands: &[View<'_, T>],
        result: &mut Dense<T>,
        context: &mut Context,
    ) -> Result<i64, Error>;

    /// Gives two tensors the same exponent, so that they can be added.
    fn align(&self, _total: &mut Powered<T>, _part: &mut Powered<T>) {}

    /// Rescales `total` so that its exponent is at least `exponent`.
    fn raise(&self, _total: &mut Powered<T>, _exponent: i64) {}
}

pub(super) struct Plain;

impl<T: Scalar> Arithmetic<T> for Plain {
    const LOWEST: i64 = 0;

    fn evaluate(
        &self,
        stage: &Stage,
        operands: &[View<'_, T>],
        result: &mut Dense<T>,
        context: &mut Context,
    ) -> Result<i64, Error> {
        stage.with_formula(|formula| {
            let sum = Sum { formula, operands, weights: &[Weight::one()] };
            Host::assign(&mut Host::write(result), T::zero(), &sum, context).map(|()| 0)
        })
    }
}

/// Room for one slice in progress.
struct Lane<T: Scalar> {
    context: Context,
    part: Option<Powered<T>>,
}

struct Work<'a, T: Scalar, A> {
    arithmetic: &'a A,
    split: &'a Split,
    operands: &'a [View<'a, T>],
    /// The results of the stages that run once.
    shared: Vec<Powered<T>>,
}

impl<T: Scalar, A: Arithmetic<T>> Work<'_, T, A> {
    fn evaluate(
        &self,
        slice: u64,
        result: &mut Powered<T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        let (each, inputs) = (&self.split.each, self.operands.len());
        let window = |place| self.split.operand_window(place, slice);
        let windows: Vec<_> = (0..each.inputs.len()).map(window).collect();
        let views = each.inputs.iter().zip(&windows).map(|(&tensor, window)| match window {
            Some(Window { starts, shape }) => self.operands[tensor].part(starts, shape),
            None if tensor < inputs => self.operands[tensor],
            None => Host::read(&self.shared[tensor - inputs].dense),
        });
        let own =
            self.arithmetic.evaluate(each, &Vec::from_iter(views), &mut result.dense, context)?;
        result.exponent = own + self.shared.iter().map(|shared| shared.exponent).sum::<i64>();
        Ok(())
    }

    fn advance(&self, lane: &mut Lane<T>, slice: u64) -> Result<(), Error> {
        let shape = self.split.output_window(slice).shape;
        let fitting = lane.part.take().filter(|part| part.dense.shape() == &shape[..]);
        let part = lane.part.insert(fitting.map_or_else(|| Powered::new(&shape), Ok)?);
        self.evaluate(slice, part, &mut lane.context)
    }

    /// Adds these slices to `total`, one for each lane.
    fn add_wave(
        &self,
        slices: Range<u64>,
        lanes: &mut [Lane<T>],
        total: &mut Powered<T>,
    ) -> Result<(), Error> {
        let lanes = &mut lanes[..(slices.end - slices.start) as usize];
        let advance = |(at, lane)| self.advance(lane, slices.start + at as u64);
        match lanes {
            [lane] => advance((0, lane))?,
            _ => tensorops_threads::try_for_each(lanes.iter_mut().enumerate(), advance)?,
        }
        let strides = &row_major(total.dense.shape());
        for (lane, slice) in lanes.iter_mut().zip(slices) {
            let part = lane.part.as_mut().expect("the lane has run");
            let Window { starts, shape } = &self.split.output_window(slice);
            let offset = starts.iter().zip(strides).map(|(i, &stride)| i * stride as usize).sum();
            self.arithmetic.align(total, part);
            let layout = Layout { shape, strides };
            let tensor = &mut ViewMut::strided(total.dense.elements_mut(), offset, layout);
            add(tensor, T::one(), Host::read(&part.dense), &mut lane.context)?;
        }
        Ok(())
    }
}

/// The sum of this process's slices, and the bytes that the plan caches keep of a capped run.
pub(super) fn run<T: Scalar, A: Arithmetic<T>>(
    runner: &mut Runner<'_>,
    operands: &[View<'_, T>],
    fit: Result<Fit, Error>,
    arithmetic: &A,
) -> Result<(Powered<T>, f64), Error> {
    let cluster = runner.cluster();
    let fit = fit.and_then(|fit| Ok((fit.split.count()?, fit)));
    let cuts = fit.as_ref().ok().map(|(_, fit)| fit.split.fingerprint());
    let purpose = (cuts, type_name::<T>(), A::LOWEST);
    let (count, Fit { split, bytes, need }) = cluster.agree("running a plan", &purpose, fit)?;

    let own = cluster.share(count);
    let most_lanes =
        if split.effort() / (count as f64) < LEAST_THREADED { 1 } else { own.end - own.start };
    let most_lanes = usize::try_from(most_lanes).unwrap_or(usize::MAX);
    let spread = need.spread(bytes, tensorops_threads::available(), most_lanes);

    let prepared = prepare(runner, &split, operands, arithmetic, spread, own.end - own.start);
    let (work, mut total) = cluster.agree("preparing slices", &(), prepared)?;
    let kernel = runner.kernel();
    let lane = |_| Lane {
        context: Context::new().with_kernel(kernel).with_workers(spread.workers),
        part: None,
    };
    let mut lanes: Vec<Lane<T>> = (0..spread.lanes).map(lane).collect();
    cluster.work_through(count, |mut slices| {
        while !slices.is_empty() {
            let end = slices.end.min(slices.start + spread.lanes as u64);
            match count {
                1 => work.evaluate(0, &mut total, &mut lanes[0].context)?,
                _ => work.add_wave(slices.start..end, &mut lanes, &mut total)?,
            }
            runner.report(end - own.start, own.end - own.start)?;
            slices.start = end;
        }
        Ok(())
    })?;
    Ok((total, need.cached(spread)))
}

/// Adds up the totals of all processes.
pub(super) fn gather<T: Scalar>(
    cluster: &Cluster,
    mut total: Powered<T>,
    arithmetic: &impl Arithmetic<T>,
) -> Result<Powered<T>, Error> {
    let highest = cluster.highest(total.exponent)?;
    arithmetic.raise(&mut total, highest);
    cluster.sum(total.dense.elements_mut())?;
    Ok(total)
}

/// Does the work that all slices share, and makes a total of zeros.
fn prepare<'a, T: Scalar, A: Arithmetic<T>>(
    runner: &mut Runner<'_>,
    split: &'a Split,
    operands: &'a [View<'a, T>],
    arithmetic: &'a A,
    spread: Spread,
    slices: u64,
) -> Result<(Work<'a, T, A>, Powered<T>), Error> {
    runner.report(0, slices)?;
    let mut context = Context::new().with_kernel(runner.kernel()).with_workers(spread.workers_once);
    let evaluate = |stage: &Stage| {
        let views: Vec<_> = stage.inputs.iter().map(|&tensor| operands[tensor]).collect();
        let mut result = Powered::new(&split.shape(stage))?;
        result.exponent = arithmetic.evaluate(stage, &views, &mut result.dense, &mut context)?;
        Ok(result)
    };
    let shared = split.once.iter().map(evaluate).collect::<Result<_, Error>>()?;
    let mut total = Powered::new(&split.shape(&split.each))?;
    total.dense.elements_mut().fill(T::zero());
    total.exponent = A::LOWEST;
    Ok((Work { arithmetic, split, operands, shared }, total))
}
