//! The bytes that a sliced run takes, and how many slices and threads a cap has room for.

use super::measure::Setting;
use super::{Split, Stage};
use crate::cpu::Footprint;
use crate::error::Error;

/// For each tensor: lists of operands, and a finer split if the run makes one.
const KEPT_PER_TENSOR: f64 = 384.0;
/// For each operand of a stage: its equation and schedule while it is compiled.
const COMPILING_PER_TENSOR: f64 = 1024.0;
/// Added to both, for lists of labels and extents that outgrow their place.
const PER_AXIS: f64 = 48.0;
/// The plan cache's own tables, and the buffer for sums over a cluster.
const BYTES_PER_RUN: f64 = 32768.0;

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
    /// Those of the pool.
    threads: usize,
}

impl Need {
    /// Compiles every stage to see what it takes.
    pub fn of(split: &Split, setting: Setting<'_>) -> Result<Self, Error> {
        let (network, whole) = (&split.network, &split.shape(&split.each));
        let operands = &network.equation.operands;
        let axes = operands.iter().map(|t| t.labels.len()).sum::<usize>() as f64;
        let bookkeeping = KEPT_PER_TENSOR * operands.len() as f64 + PER_AXIS * axes;
        let compiling = |stage: &Stage| {
            let tensors = 0..stage.inputs.len() + 1;
            let axes: usize = tensors.clone().map(|place| stage.labels(place).count()).sum();
            COMPILING_PER_TENSOR * tensors.len() as f64 + PER_AXIS * axes as f64
        };
        let compiling = split.once.iter().map(compiling).fold(compiling(&split.each), f64::max);
        // Measuring takes these bytes too, so the stages' tables have only the rest of the cap.
        let cap = setting.cap - setting.held - bookkeeping - compiling - BYTES_PER_RUN;
        let setting = Setting { cap, ..setting };
        let (mut once, mut each) = (Footprint::default(), Footprint::default());
        let (mut kept, mut part) = (0.0, 0.0_f64);
        for stage in &split.once {
            let (footprint, result) = setting.stage(network, stage, |l| network.extents[l])?;
            (once, kept) = (once.then(footprint), kept + setting.bytes(&result));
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
            let (footprint, result) = setting.stage(network, &split.each, extent)?;
            each = each.then(footprint);
            if slices.count() > 1.0 {
                each = each.then(setting.addition(&result, whole)?);
                part = part.max(setting.bytes(&result));
            }
        }
        Ok(Self {
            fixed: setting.held + setting.bytes(whole) + kept + bookkeeping,
            compiling: compiling + once.then(each).drafts,
            once,
            each,
            part,
        })
    }

    /// What stays in the plan caches after a run.
    pub fn cached(&self, spread: Spread) -> f64 {
        self.once.program + spread.compilers() * self.each.program
    }

    fn bytes(&self, spread: Spread) -> f64 {
        let lane = self.part + self.each.workspace(spread.workers);
        let compilers = spread.compilers();
        let slices = spread.lanes as f64 * lane + compilers * self.each.program;
        let once = self.once.program + slices.max(self.once.workspace(spread.workers_once));
        self.fixed + compilers * (self.compiling + BYTES_PER_RUN) + once
    }

    /// The bytes on one thread.
    pub fn least(&self) -> f64 {
        self.bytes(Spread::SERIAL)
    }

    /// The most use of `threads` within `cap` bytes, on at most `most_lanes` slices at once.
    pub fn spread(&self, cap: f64, threads: usize, most_lanes: usize) -> Spread {
        let mut spread = Spread { threads, ..Spread::SERIAL };
        let mut raise = |field: fn(&mut Spread) -> &mut usize, most: usize| {
            while *field(&mut spread) < most {
                let mut more = spread;
                *field(&mut more) += 1;
                if self.bytes(more) > cap {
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
    const SERIAL: Self = Self { lanes: 1, workers: 1, workers_once: 1, threads: 1 };

    /// The threads that compile a slice for themselves: the caller, and any that runs one beside it.
    fn compilers(self) -> f64 {
        if self.lanes == 1 { 1.0 } else { 1.0 + self.threads as f64 }
    }
}
