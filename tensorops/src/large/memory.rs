//! The bytes that a sliced run takes, and how many slices and threads a cap has room for.

use super::{Network, Split, Stage};
use crate::cpu::{Element, Footprint, Kernel};
use crate::error::Error;
use crate::notation::Axes;
use crate::plan;
use crate::storage::{Layout, View};

/// For each tensor: lists of operands, and a finer split if the run makes one.
const KEPT_PER_TENSOR: f64 = 384.0;
/// For each operand of a stage: its equation and schedule while it is compiled.
const COMPILING_PER_TENSOR: f64 = 1024.0;
/// Added to both, for lists of labels and extents that outgrow their place.
const PER_AXIS: f64 = 48.0;
/// The plan cache's own tables, and the buffer for sums over a cluster.
const BYTES_PER_RUN: f64 = 32768.0;

/// What decides the memory of a run, beside the plan.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub element: &'static Element,
    pub kernel: Kernel,
    /// Whether each step is a call of its own.
    pub stepwise: bool,
    /// Those of the network's inputs. Empty stands for row-major.
    pub strides: &'a [&'a [isize]],
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Need {
    /// The result, the results that all slices share, and bookkeeping.
    fixed: f64,
    /// What compiling the longest stage takes for a moment.
    compiling: f64,
    /// The workspace of the dearest stage that runs once.
    once: Footprint,
    /// That of one slice.
    each: Footprint,
    /// One slice's part of the result.
    part: f64,
}

/// How a run spreads over threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    /// The slices in progress at once.
    pub lanes: usize,
    /// The most threads on one step of a slice, and of a stage that runs once.
    pub workers: usize,
    pub workers_once: usize,
}

pub(super) fn row_major(shape: &[usize]) -> Vec<isize> {
    let mut strides = vec![1_isize; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

/// Whether the operands are what a plan assumes until it sees them.
pub(super) fn are_standard<T: crate::Scalar>(operands: &[View<'_, T>]) -> bool {
    operands.iter().all(|operand| {
        let Layout { shape, strides } = operand.layout();
        let axes = shape.iter().zip(strides).zip(row_major(shape));
        let in_place = axes.into_iter().all(|((&n, &stride), usual)| n <= 1 || stride == usual);
        in_place && operand.holds::<T>()
    })
}

fn elements(shape: &[usize]) -> f64 {
    shape.iter().map(|&extent| extent as f64).product()
}

/// What one stage takes with labels of these extents: its footprint, the bytes of its result, and
/// the bytes that compiling it holds for a moment.
fn measure(
    network: &Network,
    stage: &Stage,
    extent: impl Fn(usize) -> usize,
    setting: Setting<'_>,
) -> Result<(Footprint, f64, f64), Error> {
    let shape = |place| stage.labels(place).map(&extent).collect::<Axes>();
    let shapes: Vec<Axes> = (0..=stage.inputs.len()).map(shape).collect();
    let strides = |&tensor: &usize| {
        let input = network.equation.operands.get(tensor);
        match (setting.strides.get(tensor), input) {
            (Some(given), _) => given.to_vec(),
            (None, Some(input)) => row_major(&network.shape(&input.labels)),
            (None, None) => Vec::new(),
        }
    };
    let strides: Vec<_> = stage.inputs.iter().map(strides).chain([Vec::new()]).collect();
    let layouts = shapes.iter().zip(&strides);
    let mut layouts: Vec<_> = layouts.map(|(shape, strides)| Layout { shape, strides }).collect();
    let target = layouts.pop().expect("the result is last");
    let Setting { element, kernel, stepwise, .. } = setting;
    let footprint =
        stage.with_formula(|f| plan::footprint(f, &layouts, target, element, kernel, stepwise))?;
    let axes: usize = shapes.iter().map(Axes::len).sum();
    let compiling = COMPILING_PER_TENSOR * shapes.len() as f64 + PER_AXIS * axes as f64;
    Ok((footprint, elements(target.shape) * element.size as f64, compiling))
}

impl Need {
    /// Compiles every stage to see what it takes.
    pub fn of(split: &Split, setting: Setting<'_>) -> Result<Self, Error> {
        let (network, size) = (&split.network, setting.element.size as f64);
        let (mut once, mut each) = (Footprint::default(), Footprint::default());
        let (mut kept, mut part, mut compiling) = (0.0, 0.0_f64, 0.0_f64);
        for stage in &split.once {
            let (footprint, result, passing) =
                measure(network, stage, |label| network.extents[label], setting)?;
            compiling = compiling.max(passing);
            (once, kept) = (once.then(footprint), kept + result);
        }
        // A short last range makes another kind of slice.
        let slices = &split.slices;
        let ragged: Vec<usize> = slices.labels().filter(|&l| slices.is_ragged(l)).collect();
        for short in 0..1_usize << ragged.len() {
            let extent = |label: usize| {
                let (whole, width) = (network.extents[label], slices.order.extents[label] as usize);
                match ragged.iter().position(|&other| other == label) {
                    Some(at) if short >> at & 1 == 1 => whole % width,
                    _ => width.min(whole),
                }
            };
            let (footprint, result, passing) = measure(network, &split.each, extent, setting)?;
            compiling = compiling.max(passing);
            (each, part) = (each.then(footprint), part.max(result));
        }
        let operands = &network.equation.operands;
        let axes = operands.iter().map(|t| t.labels.len()).sum::<usize>() as f64;
        let bookkeeping = KEPT_PER_TENSOR * operands.len() as f64 + PER_AXIS * axes;
        let result = elements(&split.shape(&split.each)) * size;
        Ok(Self {
            fixed: result + kept + bookkeeping + once.program,
            part: if slices.count() > 1.0 { part } else { 0.0 },
            once,
            each,
            compiling,
        })
    }

    fn bytes(&self, spread: Spread, threads: usize) -> f64 {
        let lane = self.part + self.each.workspace(spread.workers);
        // Each thread that runs a slice compiles it for itself.
        let compilers = if spread.lanes == 1 { 0.0 } else { threads as f64 };
        let slices = spread.lanes as f64 * lane + compilers.max(1.0) * self.each.program;
        let compiling = (1.0 + compilers) * (self.compiling + BYTES_PER_RUN);
        self.fixed + compiling + slices.max(self.once.workspace(spread.workers_once))
    }

    /// The bytes on one thread.
    pub fn least(&self) -> f64 {
        self.bytes(Spread::SERIAL, 1)
    }

    /// The most use of `threads` within `cap` bytes, on at most `most_lanes` slices at once.
    pub fn spread(&self, cap: f64, threads: usize, most_lanes: usize) -> Spread {
        let mut spread = Spread::SERIAL;
        let mut raise = |field: fn(&mut Spread) -> &mut usize, most: usize| {
            while *field(&mut spread) < most {
                let mut more = spread;
                *field(&mut more) += 1;
                if self.bytes(more, threads) > cap {
                    break;
                }
                spread = more;
            }
            spread
        };
        let lanes = raise(|spread| &mut spread.lanes, most_lanes.min(threads)).lanes;
        raise(|spread| &mut spread.workers, threads.div_ceil(lanes));
        raise(|spread| &mut spread.workers_once, threads)
    }
}

impl Spread {
    const SERIAL: Self = Self { lanes: 1, workers: 1, workers_once: 1 };
}
