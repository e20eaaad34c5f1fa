//! `C = beta * C + alpha * B` with no sum: one shuffle for each block.

use super::block_shape;
use super::blocks::{Blocks, Level};
use super::shuffle::{Elements, FreeMove, Shuffle};
use super::state::{Ahead, OldValues, Scaling, State};
use super::stream::{Flush, Runs};
use super::traffic::{self, Footprint};
use super::{Problem, Simd};
use crate::cpu::machine::caches;
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{self, Axis, B, C};
use crate::cpu::op::Operands;
use crate::cpu::simd::fence;
use crate::cpu::team::Team;

#[derive(Debug)]
struct Block {
    shuffle: Shuffle,
    /// If present, the shuffle fills a buffer, which is then streamed to these.
    runs: Option<Runs>,
}

#[derive(Debug)]
pub(in crate::cpu) struct Permute {
    simd: &'static Simd,
    blocks: Blocks<Block>,
    ahead: Vec<isize>,
    old_values: OldValues,
    conj: bool,
    pub scratch_bytes: usize,
    pub cycles: f64,
}

impl Permute {
    /// `overwrites` says that beta will be zero.
    pub fn new(problem: &Problem, overwrites: bool) -> Self {
        let Problem {
            simd,
            ref axes,
            sizes,
            double,
            ..
        } = *problem;
        let elements = Elements {
            simd,
            double,
            from: sizes[B],
            to: sizes[C],
            duplicate: false,
        };
        let bytes = [B, C].map(|tensor| traffic::bytes(axes, tensor, sizes[tensor]));
        let total = bytes[0] + bytes[1];
        let is_dense = super::chain(axes, C, sizes[C]).next().is_some();
        // A target that cannot stay in the cache need not be read into it first.
        let mut streams = overwrites && is_dense && total > tune("ST", 0.7) * caches().third as f64;
        let line = traffic::line_cycles(total);
        let cost = |block: &[Axis]| {
            let [from, to] = [B, C].map(|tensor| Footprint::of(block, tensor, sizes[tensor]));
            let dense = (nest::count(block) * sizes[C]) as f64;
            let held = from.cache_bytes() + if streams { dense } else { to.cache_bytes() };
            let fits = held <= caches().second as f64 / 2.0
                && dense
                    <= if streams {
                        tune("PS", 70000.0)
                    } else {
                        tune("PB", 200000.0)
                    };
            let writing = if streams {
                // Partial lines are written only where no block continues the run.
                let cut = axes.iter().zip(block).find(|(axis, part)| {
                    axis.strides[C] == to.run_bytes as isize && part.extent == 1
                        || axis.strides[C] * part.extent as isize == to.run_bytes as isize
                            && part.extent < axis.extent
                });
                let continued = cut
                    .filter(|_| to.run_bytes >= 2 * ALIGNMENT)
                    .map_or(1, |(axis, part)| axis.extent.div_ceil(part.extent));
                to.weighted_lines(tune("PL", 1.0) + tune("PK", 12.0) / continued as f64)
            } else {
                to.weighted_lines(3.0)
            };
            let memory = line * (from.weighted_lines(tune("PJ", 3.0)) + writing);
            let blocks = nest::count(axes) as f64 / nest::count(block) as f64;
            fits.then(|| blocks * (FreeMove::new(elements, block).cycles + memory + 60.0))
        };
        let small = total <= caches().second as f64 / tune("SM", 4.0);
        let block = if small {
            axes.clone()
        } else {
            block_shape::spanning(axes, problem.width(), cost)
        };
        let cycles = if small {
            total / 32.0
        } else {
            cost(&block).unwrap_or(total)
        };
        streams &= Runs::along(&block, sizes[C]).1 >= 2 * ALIGNMENT;
        if tune("V", 0.0) > 0.0 {
            let show: Vec<_> = axes
                .iter()
                .zip(&block)
                .map(|(x, p)| {
                    format!(
                        "{}/{}{:?}",
                        p.extent,
                        x.extent,
                        [B, C].map(|t| x.strides[t] / sizes[t] as isize)
                    )
                })
                .collect();
            eprintln!("    streams={streams} {}", show.join(" "));
        }
        let plan = |shape: &[Axis]| {
            if !streams {
                return Block {
                    shuffle: FreeMove::new(elements, shape).plan(),
                    runs: None,
                };
            }
            let (staged, runs, _) = Runs::stage(shape, &block, sizes[C]);
            Block {
                shuffle: FreeMove::new(elements, &staged).plan(),
                runs: Some(runs),
            }
        };
        let blocks = Blocks::new(axes, &block, |_| Level::Outer, C, plan);
        let mut ahead = Vec::new();
        for tensor in [B, C]
            .into_iter()
            .take(if streams { 1 } else { 2 })
            .filter(|_| !small)
        {
            let footprint = Footprint::of(&block, tensor, sizes[tensor]);
            if footprint.is_worth_fetching(bytes[tensor - B], total) {
                ahead.append(&mut footprint.line_offsets(&block, tensor));
            }
        }
        Self {
            simd,
            ahead,
            blocks,
            old_values: OldValues::new(problem),
            conj: problem.conj[B],
            scratch_bytes: if streams {
                Runs::stage(&block, &block, sizes[C]).2
            } else {
                0
            },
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
                return self.blocks.shapes[0].shuffle.run(&mut State {
                    starts,
                    scaling,
                    ahead: Ahead::NONE,
                });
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
        self.blocks.walk(tasks, |position, next| unsafe {
            let Block { shuffle, runs } = &self.blocks.shapes[position.shape];
            let steps = shuffle.steps + runs.as_ref().map_or(0, Runs::steps);
            let ahead = next.map_or(Ahead::NONE, |next| {
                Ahead::new(&self.ahead, next.starts(origins), steps)
            });
            let mut state = State {
                starts: position.starts(origins),
                scaling,
                ahead,
            };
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
            let mut flush = Flush {
                buffer,
                target,
                is_continued,
                continues,
                ahead: Ahead::NONE,
            };
            runs.fetch_ends(&flush);
            shuffle.run(&mut state);
            flush.ahead = state.ahead;
            (self.simd.stream)(runs, &mut flush);
            is_continued = continues;
        });
        fence();
    }

    pub fn bytes(&self) -> usize {
        let shape = |block: &Block| {
            block.shuffle.bytes()
                + block
                    .runs
                    .as_ref()
                    .map_or(0, |runs| size_of_val(&runs.offsets[..]))
        };
        size_of_val(&self.ahead[..]) + self.blocks.shapes.iter().map(shape).sum::<usize>()
    }
}

pub(super) fn tune(name: &'static str, default: f64) -> f64 {
    static ALL: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("T_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    ALL.iter()
        .find(|pair| pair.0 == name)
        .map_or(default, |pair| pair.1)
}
