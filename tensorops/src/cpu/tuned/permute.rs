//! `C = beta * C + alpha * B` with no sum: one shuffle for each block.

use super::block_search;
use super::block_walk::{Blocks, Level, Visit};
use super::prefetch::{Lines, Phase, Prefetcher};
use super::shuffle::{Elements, FreeMove, Shuffle};
use super::state::{OldValues, Scaling, State};
use super::stream::{self, Flush, Runs};
use super::traffic::{self, Footprint};
use super::{Problem, Simd};
use crate::cpu::caches::caches;
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{self, Axis, B, C};
use crate::cpu::op::Operands;
use crate::cpu::room::Room;
use crate::cpu::simd::fence;
use crate::cpu::team::Team;

#[derive(Debug)]
struct Block {
    shuffle: Shuffle,
    /// If present, the shuffle fills a buffer, which is then streamed to these.
    runs: Option<Runs>,
    /// The lines of B and of C to fetch while the block before is moved.
    lines: [Vec<Lines>; 2],
}

#[derive(Debug)]
pub(in crate::cpu) struct Permute {
    simd: &'static Simd,
    blocks: Blocks<Block>,
    old_values: OldValues,
    conj: bool,
    pub scratch_bytes: usize,
    pub cycles: f64,
}

fn elements(problem: &Problem) -> Elements {
    let Problem { simd, sizes, double, .. } = *problem;
    Elements { simd, double, from: sizes[B], to: sizes[C], duplicate: false }
}

/// Shorter runs are mostly partial lines, which cannot be streamed.
const SHORTEST_STREAMED_RUN: usize = 2 * ALIGNMENT;

/// The cycles of the whole permute in blocks like `block`, if those fit the cache.
fn blocked_cycles(
    problem: &Problem,
    streams: bool,
    line_cycles: f64,
    block: &[Axis],
) -> Option<f64> {
    let [from, to] = [B, C].map(|tensor| Footprint::of(block, tensor, problem.sizes[tensor]));
    let (dense, l2) = ((nest::count(block) * problem.sizes[C]) as f64, caches().l2 as f64);
    let (target, share) = match streams {
        true => (dense, cost::STREAMED_BLOCK_SHARE),
        false => (to.cache_bytes(), cost::PERMUTED_BLOCK_SHARE),
    };
    if dense > share * l2 || from.cache_bytes() + target > cost::UNBLOCKED_SHARE * l2 {
        return None;
    }
    let mut jump = cost::JUMP_LINES;
    if streams {
        // Jumps are cheap for streamed lines, but a run that no block continues ends in a dear partial one.
        let continues =
            |(_, part): &(&Axis, &Axis)| part.offsets(part.extent)[C] == to.run_bytes as isize;
        let counts = problem
            .axes
            .iter()
            .zip(block)
            .filter(continues)
            .map(|(axis, part)| axis.extent.div_ceil(part.extent));
        let continued = counts.max().filter(|_| to.run_bytes >= SHORTEST_STREAMED_RUN);
        jump = cost::STREAMED_JUMP_LINES
            + cost::PARTIAL_STREAMED_LINES / continued.unwrap_or(1) as f64;
    }
    let memory = line_cycles * (from.weighted_lines(cost::JUMP_LINES) + to.weighted_lines(jump));
    let blocks = nest::count(&problem.axes) as f64 / nest::count(block) as f64;
    let shuffles = cost::UNHIDDEN_SHARE * FreeMove::new(elements(problem), block).cycles;
    Some(blocks * (shuffles + memory + cost::BLOCK))
}

impl Permute {
    /// `overwrites` says that beta will be zero.
    pub fn new(problem: &Problem, overwrites: bool, room: &Room) -> Self {
        let Problem { simd, ref axes, sizes, .. } = *problem;
        let bytes = problem.bytes();
        let total = bytes[B] + bytes[C];
        // A target that cannot stay in the cache need not be read into it first.
        let may_stream = overwrites
            && traffic::exceeds_caches(total)
            && Runs::along(axes, sizes[C]).1 >= SHORTEST_STREAMED_RUN;
        let (block, cycles) = if total <= cost::PERMUTED_SHARES[0] * caches().l2 as f64 {
            (axes.clone(), bytes[C] / ALIGNMENT as f64 * cost::TYPICAL_MOVE)
        } else {
            let cycles = |block: &[Axis]| {
                blocked_cycles(problem, may_stream, traffic::permuted_line_cycles(total), block)
            };
            let block = block_search::spanning(axes, problem.width(), cycles);
            let cycles = cycles(&block).unwrap_or(total);
            (block, cycles)
        };
        let run_bytes = may_stream.then(|| Runs::along(&block, sizes[C]).1);
        let runs = run_bytes
            .filter(|&bytes| bytes >= SHORTEST_STREAMED_RUN)
            .map(|bytes| nest::count(&block) * sizes[C] / bytes);
        let streams = runs.is_some_and(|runs| room.admits(runs * size_of::<[isize; 2]>()));
        let plan = |shape: &[Axis]| {
            let staged = streams.then(|| Runs::stage(shape, &block, sizes[C]));
            let target = staged.as_ref().map_or(shape, |staged| &staged.0);
            Block {
                shuffle: FreeMove::new(elements(problem), target).plan(room),
                runs: staged.map(|staged| staged.1),
                lines: [B, C].map(|tensor| {
                    let fetches = traffic::exceeds_caches(total) && (tensor == B || !streams);
                    if fetches {
                        traffic::lines(shape, tensor, sizes[tensor], room)
                    } else {
                        Vec::new()
                    }
                }),
            }
        };
        Self {
            simd,
            blocks: Blocks::new(axes, &block, |_| Level::Outer, C, plan),
            old_values: OldValues::new(problem),
            conj: problem.conj[B],
            scratch_bytes: if streams { Runs::stage(&block, &block, sizes[C]).2 } else { 0 },
            cycles,
        }
    }

    /// # Safety
    /// The operands must be valid for the problem, and beta zero if that was promised.
    #[inline]
    pub unsafe fn run(&self, operands: &Operands, team: &Team) {
        // SAFETY: by the contract.
        let scaling = Scaling::new(&operands.alpha, self.conj, unsafe {
            self.old_values.real_beta(operands)
        });
        let starts = operands.starts;
        // SAFETY: by the contract, and each task has its own block of C.
        unsafe {
            if self.blocks.is_single() && self.scratch_bytes == 0 {
                return self.blocks.shapes[0].shuffle.run(&mut State::new(starts, scaling));
            }
            team.share(self.blocks.tasks(), 1, |tasks, buffer| {
                self.run_tasks(tasks, starts, scaling, buffer)
            });
        }
    }

    unsafe fn run_tasks(
        &self,
        tasks: std::ops::Range<usize>,
        origins: [*mut u8; 3],
        scaling: Scaling,
        buffer: *mut u8,
    ) {
        let buffer = buffer.wrapping_add(Runs::MARGIN);
        let mut is_continued = false;
        // SAFETY: as for `run`. The buffer holds any block.
        self.blocks.walk(tasks, |Visit { position, next, .. }| unsafe {
            let Block { shuffle, runs, .. } = &self.blocks.shapes[position.shape];
            let mut prefetcher = Prefetcher::IDLE;
            if let Some(next) = next {
                let steps = shuffle.phase.steps + runs.as_ref().map_or(0, Runs::steps);
                let phase = Phase { steps, min_period: stream::STRETCH, ..shuffle.phase };
                let ([from, to], starts) =
                    (&self.blocks.shapes[next.shape].lines, next.starts(origins));
                let queues =
                    [(&from[..], starts[B].cast_const()), (to, starts[C]), Prefetcher::NOTHING];
                prefetcher = Prefetcher::new(queues, phase.cycles);
                prefetcher.begin(phase);
            }
            let mut state = State { prefetcher, ..State::new(position.starts(origins), scaling) };
            let Some(runs) = runs else {
                return shuffle.run(&mut state);
            };
            let target = std::mem::replace(&mut state.starts[C], buffer);
            let continues = next.is_some_and(|next| {
                let distance = next.offsets[C] - position.offsets[C];
                self.blocks.shapes[next.shape]
                    .runs
                    .as_ref()
                    .is_some_and(|next| runs.lead_into(next, distance))
            });
            let mut flush =
                Flush { buffer, target, is_continued, continues, prefetcher: Prefetcher::IDLE };
            runs.fetch_ends(&flush);
            shuffle.run(&mut state);
            flush.prefetcher = state.prefetcher;
            (self.simd.stream)(runs, &mut flush);
            is_continued = continues;
        });
        fence();
    }

    pub fn bytes(&self) -> usize {
        let shape = |block: &Block| {
            block.shuffle.bytes()
                + block.lines.iter().map(|lines| size_of_val(&lines[..])).sum::<usize>()
                + block.runs.as_ref().map_or(0, |runs| size_of_val(&runs.offsets[..]))
        };
        self.blocks.shapes.iter().map(shape).sum::<usize>()
    }
}
