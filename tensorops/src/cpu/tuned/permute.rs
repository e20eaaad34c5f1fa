//! `C = beta * C + alpha * B` with no sum: one shuffle for each block.

use super::blocks::{self, Blocks, Level};
use super::shuffle::{Elements, FreeMove, STRETCH, Shuffle};
use super::state::{self, Ahead, OldValues, Scaling, State};
use super::traffic::{self, Footprint};
use super::{Problem, Simd, offsets};
use crate::cpu::machine::caches;
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{self, A, Axis, B, C, Loops};
use crate::cpu::program::Operands;
use crate::cpu::simd::{fence, prefetch};
use crate::cpu::team::Team;

/// The contiguous runs of a block of the target, with their places in a dense buffer.
#[derive(Debug)]
pub(super) struct Runs {
    pub offsets: Vec<[isize; 2]>,
    pub bytes: usize,
}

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
    double: bool,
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
        let mut streams = overwrites && is_dense && total > caches().third as f64;
        let line = traffic::line_cycles(total);
        let cost = |block: &[Axis]| {
            let [from, to] = [B, C].map(|tensor| Footprint::of(block, tensor, sizes[tensor]));
            let dense = (nest::count(block) * sizes[C]) as f64;
            let held = from.cache_bytes() + if streams { dense } else { to.cache_bytes() };
            let fits = held <= caches().second as f64 / 2.0 && dense <= tune("PB", 65536.0);
            let memory =
                line * (from.weighted_lines(tune("PJ", 3.0)) + to.weighted_lines(tune("PK", 3.0)));
            let blocks = nest::count(axes) as f64 / nest::count(block) as f64;
            fits.then(|| blocks * (FreeMove::new(elements, block).cycles + memory + 60.0))
        };
        let small = total <= caches().first as f64;
        let block = if small {
            axes.clone()
        } else {
            blocks::grow(axes, |_| 1, |_| problem.width(), cost)
        };
        let cycles = if small {
            total / 16.0
        } else {
            cost(&block).unwrap_or(total)
        };
        let run_bytes = |block: &[Axis]| {
            super::chain(block, C, sizes[C]).fold(sizes[C], |run, place| run * block[place].extent)
        };
        streams &= run_bytes(&block) >= 4 * ALIGNMENT;
        let plan = |block: &[Axis]| {
            if !streams {
                return Block {
                    shuffle: FreeMove::new(elements, block).plan(),
                    runs: None,
                };
            }
            let (staged, runs) = stage(block, sizes[C]);
            Block {
                shuffle: FreeMove::new(elements, &staged).plan(),
                runs: Some(runs),
            }
        };
        let blocks = Blocks::new(
            axes,
            &block,
            |_| Level::Outer,
            if tune("PO", 1.0) == 1.0 { B } else { C },
            plan,
        );
        let fetched = [B, C].into_iter().filter(|&tensor| {
            total > tune("PF", 1.0) * caches().second as f64 && !(streams && tensor == C)
        });
        let ahead = fetched.flat_map(|tensor| {
            Footprint::of(&block, tensor, sizes[tensor]).line_offsets(&block, tensor)
        });
        Self {
            simd,
            ahead: ahead.collect(),
            blocks,
            old_values: OldValues::new(problem),
            conj: problem.conj[B],
            double,
            scratch_bytes: if streams {
                2 * nest::count(&block) * sizes[C]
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
        let scaling = Scaling::new(operands.alpha, self.conj, unsafe {
            self.old_values.real_beta(operands)
        });
        let starts = state::starts(operands, self.double);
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
        // SAFETY: as for `run`. The buffer holds any block.
        self.blocks.walk(tasks, |position, next| unsafe {
            let Block { shuffle, runs } = &self.blocks.shapes[position.shape];
            let steps = shuffle.steps
                + runs.as_ref().map_or(0, |runs| {
                    runs.offsets.len() * runs.bytes.div_ceil(STRETCH * ALIGNMENT)
                });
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
            // The ends of a run share their lines with other runs, and go through the cache.
            for &[_, start] in &runs.offsets {
                let start = target.wrapping_offset(start);
                let ends = [start, start.wrapping_add(runs.bytes)];
                ends.into_iter()
                    .filter(|end| end.addr() % ALIGNMENT != 0)
                    .for_each(|end| prefetch(end));
            }
            shuffle.run(&mut state);
            state.starts = [state.starts[A], buffer, target];
            (self.simd.stream)(runs, &mut state);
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

/// The block with its target in a buffer of at most twice its size, and the runs that lead on from there.
fn stage(block: &[Axis], size: usize) -> (Loops, Runs) {
    let mut staged = Loops::from_slice(block);
    let mut run = size;
    let within: smallvec::SmallVec<[usize; 8]> = super::chain(block, C, size).collect();
    within.iter().for_each(|&place| run *= block[place].extent);
    // An odd number of lines between runs spreads them over the cache's sets.
    let mut pitch = if run >= 2 * ALIGNMENT {
        (run.div_ceil(ALIGNMENT) | 1) * ALIGNMENT
    } else {
        run
    };
    let mut between = Loops::new();
    for (_, axis) in staged
        .iter_mut()
        .enumerate()
        .filter(|(place, _)| !within.contains(place))
    {
        between.push(Axis {
            strides: [0, pitch as isize, axis.strides[C]],
            ..*axis
        });
        axis.strides[C] = pitch as isize;
        pitch *= axis.extent;
    }
    (
        staged,
        Runs {
            offsets: offsets(&between, [B, C]),
            bytes: run,
        },
    )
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
