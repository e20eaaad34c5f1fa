//! `C = beta * C + alpha * A * B`, block by block.

use std::ops::Range;

use super::Problem;
use super::block::Block;
use super::block_shape;
use super::blocks::{Blocks, Level};
use super::choice::{Choice, Mode};
use super::permute::tune;
use super::state::{Ahead, OldValues, Scaling, State};
use super::traffic::{self, Footprint};
use crate::cpu::call::Factor;
use crate::cpu::machine::caches;
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{self, A, Axis, B, C, Loops};
use crate::cpu::op::Operands;
use crate::cpu::team::{CYCLES_PER_WORKER, Team};

/// Offset tables longer than this crowd the data out of the first cache.
const LONGEST_TABLE: usize = 512;

#[derive(Debug)]
pub(in crate::cpu) struct Contraction {
    blocks: Blocks<Block>,
    /// Whether there is one block and no buffer, as in most small steps.
    pub is_direct: bool,
    conj: bool,
    ahead: Vec<isize>,
    old_values: OldValues,
    buffer_offsets: [usize; 3],
    /// The fewest tasks that repay packing their block of B.
    grain: usize,
    pub scratch_bytes: usize,
    pub cycles: f64,
}

fn level(axis: &Axis) -> Level {
    match axis {
        _ if axis.is_summed() => Level::Summed,
        _ if Choice::is_row(axis) => Level::Inner,
        _ => Level::Outer,
    }
}

/// The cycles of the whole step in blocks like `block`, if those fit the cache.
fn blocked_cycles(choice: &Choice, line_cycles: [f64; 3], block: &[Axis]) -> Option<f64> {
    let Problem { axes, sizes, .. } = &choice.problem;
    let roles = choice.roles(block);
    if choice
        .extents(&roles)
        .into_iter()
        .chain([nest::count(&roles.batches)])
        .any(|len| len > LONGEST_TABLE)
    {
        return None;
    }
    // How many blocks there are, and how many times each tensor's block changes.
    let (mut counts, mut distinct) = ([1.0; 3], [1.0; 3]);
    for (axis, part) in axes.iter().zip(block) {
        let blocks = axis.extent as f64 / part.extent as f64;
        counts[level(axis) as usize] *= blocks;
        (0..3)
            .filter(|&tensor| axis.strides[tensor] != 0)
            .for_each(|tensor| distinct[tensor] *= blocks);
    }
    let [inner, summed, outer] = counts;
    let blocks = inner * summed * outer;
    let changes = [
        if distinct[A] > 1.0 { blocks } else { 1.0 },
        summed * outer,
        if inner > 1.0 || choice.buffered[C] {
            blocks
        } else {
            outer
        },
    ];
    let footprints = [A, B, C].map(|tensor| Footprint::of(block, tensor, sizes[tensor]));
    let held = |tensor: usize| {
        let packed = if choice.buffered[tensor] {
            traffic::bytes(block, tensor, sizes[C])
        } else {
            0.0
        };
        match footprints[tensor].cache_bytes() {
            // It shares the cache with the next one, which is being fetched.
            bytes if changes[tensor] > blocks / 8.0 => {
                packed + 2.0 * bytes.min(tune("CF", 1.0) * footprints[tensor].lines() * 64.0)
            }
            _ if choice.buffered[tensor] => packed,
            bytes => bytes,
        }
    };
    let held = held(A) + held(B) + held(C);
    if held > tune("L2", 0.75) * caches().second as f64 {
        return None;
    }
    let costs = choice.costs(block, f64::INFINITY);
    let spill = if held > 2.0 * caches().first as f64 {
        tune("SP", 1.0)
    } else {
        0.0
    };
    let moving = |tensor: usize| {
        let buffer = if choice.buffered[tensor] {
            spill * footprints[tensor].lines()
        } else {
            0.0
        };
        changes[tensor]
            * (costs.moves[tensor]
                + buffer
                + line_cycles[tensor] * footprints[tensor].weighted_lines(tune("J", 3.0)))
    };
    let cycles = blocks * (costs.tiles + 100.0) + moving(A) + moving(B) + moving(C);
    // A large step gives up a little to have tasks for many threads.
    let wanted_tasks = (choice.cycles / CYCLES_PER_WORKER).min(256.0);
    Some(cycles * (1.0 + 0.005 * (wanted_tasks / (inner * outer)).log2().max(0.0)))
}

/// For a step that fits the cache: all of it, or an even share of the one axis that is cheapest to cut.
fn cached_block(choice: &Choice) -> Loops {
    let axes = &choice.problem.axes;
    let mut block = Loops::from_slice(axes);
    if choice.cycles < 2.0 * CYCLES_PER_WORKER {
        return block;
    }
    let parts = 1
        << ((choice.cycles / CYCLES_PER_WORKER) as usize * 2)
            .min(16)
            .ilog2();
    let mut best = (1.05 * choice.cycles, 0, axes[0].extent);
    for (place, axis) in axes
        .iter()
        .enumerate()
        .filter(|(_, axis)| !axis.is_summed())
    {
        for quantum in [
            1,
            if choice.is_lane(place) {
                4 * choice.problem.width()
            } else {
                6
            },
        ] {
            let size = axis
                .extent
                .div_ceil(parts)
                .next_multiple_of(quantum)
                .min(axis.extent);
            block[place].extent = size;
            let costs = choice.costs(&block, f64::INFINITY);
            let blocks = axis.extent as f64 / size as f64;
            let moving = |tensor: usize| {
                costs.moves[tensor]
                    * if axis.strides[tensor] == 0 {
                        1.0
                    } else {
                        blocks
                    }
            };
            // Too few blocks leave threads idle, and threads that share lines of C slow each other.
            let idle = 1.0 + 0.04 * (parts as f64 / blocks - 1.0).min(1.0);
            let sharing = 1.0 + 8.0 / (size * axis.strides[C].unsigned_abs()) as f64;
            let cycles =
                (blocks * costs.tiles + moving(A) + moving(B) + moving(C)) * idle * sharing;
            if cycles < best.0 {
                best = (cycles, place, size);
            }
        }
        block[place].extent = axis.extent;
    }
    block[best.1].extent = best.2;
    block
}

/// The block to use, and the cycles that the step then takes.
fn choose_block(choice: &Choice, bytes: [f64; 3]) -> (Loops, f64) {
    let Problem { axes, .. } = &choice.problem;
    let total: f64 = bytes.iter().sum();
    // A broadcast input is small however many points it spans, so the work counts too.
    if total <= tune("WH", 0.5) * caches().second as f64 && choice.cycles < 32.0 * CYCLES_PER_WORKER
    {
        return (cached_block(choice), choice.cycles);
    }
    let line_cycles = bytes.map(|own| traffic::line_cycles(own.max(total / 8.0).min(8.0 * own)));
    let tile_width = 4 * choice.problem.width();
    let mut first: Loops = axes
        .iter()
        .map(|axis| Axis { extent: 1, ..*axis })
        .collect();
    let mut left = tile_width;
    for place in (0..axes.len()).take_while(|&place| choice.is_lane(place)) {
        first[place].extent = if axes[place].extent < 2 * left && left > 1 {
            axes[place].extent
        } else {
            left
        };
        left = left.div_ceil(first[place].extent);
    }
    let quantum = |place: usize| match level(&axes[place]) {
        _ if choice.is_lane(place) => tile_width,
        Level::Inner if choice.mode == Mode::Broadcast => 12,
        _ => choice.problem.width(),
    };
    let cycles = |block: &[Axis]| blocked_cycles(choice, line_cycles, block);
    let block = block_shape::grown(
        axes,
        first,
        quantum,
        |axis| {
            if level(axis) == Level::Outer && axis.strides[A] != 0 {
                3
            } else {
                level(axis) as usize
            }
        },
        cycles,
    );
    let cycles = cycles(&block).unwrap_or(choice.cycles);
    (block, cycles)
}

impl Contraction {
    pub fn new(mut choice: Choice) -> Self {
        choice.pack_for_reuse();
        let Problem {
            ref axes,
            sizes,
            conj,
            ..
        } = choice.problem;
        let bytes = [A, B, C].map(|tensor| traffic::bytes(axes, tensor, sizes[tensor]));
        let (block, cycles) = choose_block(&choice, bytes);
        let largest = [A, B, C]
            .into_iter()
            .max_by(|&x, &y| bytes[x].total_cmp(&bytes[y]))
            .unwrap_or(C);
        let blocks = Blocks::new(axes, &block, level, largest, |shape| {
            Block::new(&choice, shape, &block)
        });

        let mut ahead = Vec::new();
        for tensor in [A, B, C]
            .into_iter()
            .filter(|&tensor| blocks.moves_often(tensor))
        {
            let footprint = Footprint::of(&block, tensor, sizes[tensor]);
            if footprint.is_worth_fetching(bytes[tensor], bytes.iter().sum()) {
                ahead.append(&mut footprint.line_offsets(&block, tensor));
            }
        }
        let mut scratch_bytes = 0;
        let buffer_offsets = [A, B, C].map(|tensor| {
            let most = blocks
                .shapes
                .iter()
                .map(|shape| shape.buffer_bytes[tensor])
                .max()
                .unwrap_or(0);
            let offset = scratch_bytes;
            scratch_bytes += most.next_multiple_of(ALIGNMENT);
            offset
        });
        if tune("V", 0.0) > 0.0 {
            let show: Vec<_> = axes
                .iter()
                .zip(&block)
                .map(|(x, p)| {
                    format!(
                        "{}/{}{:?}",
                        p.extent,
                        x.extent,
                        [A, B, C].map(|t| x.strides[t] / sizes[t] as isize)
                    )
                })
                .collect();
            eprintln!(
                "    {:?} swap={} buf={:?} mnk={:?} pf={} est={:.1}/{:.1}us {}",
                choice.mode,
                choice.swapped,
                choice.buffered.map(u8::from),
                choice.extents(&choice.roles(&block)),
                ahead.len(),
                choice.cycles / 3600.0,
                cycles / 3600.0,
                show.join(" ")
            );
        }
        let rows: usize = block
            .iter()
            .filter(|axis| Choice::is_row(axis))
            .map(|axis| axis.extent)
            .product();
        Self {
            is_direct: blocks.is_single() && choice.buffered == [false; 3],
            grain: if choice.buffered[B] {
                256_usize.div_ceil(rows).min(blocks.inner_count())
            } else {
                1
            },
            blocks,

            // With B conjugated, the kernel computes the conjugate of the product.
            conj: conj[B],
            ahead,
            old_values: OldValues::new(&choice.problem),
            buffer_offsets,
            scratch_bytes,
            cycles,
        }
    }

    /// # Safety
    /// The operands must be valid for the problem, and the team's scratch as large as stated.
    pub unsafe fn run(&self, operands: &Operands, team: &Team) {
        // SAFETY: by the contract, and each task has its own block of C.
        unsafe {
            let scaling = Scaling::new(
                &operands.alpha,
                self.conj,
                self.old_values.real_beta(operands),
            );
            team.share(self.blocks.tasks(), self.grain, |tasks, scratch| {
                self.run_tasks(tasks, operands.starts, scaling, scratch)
            });
        }
    }

    /// # Safety
    /// The step must be direct, and `starts` valid for the problem.
    #[inline(always)]
    pub unsafe fn run_direct(&self, starts: [*mut u8; 3], alpha: &Factor, beta: f64) {
        let mut state = State {
            starts,
            scaling: Scaling::new(alpha, self.conj, beta),
            ahead: Ahead::NONE,
        };
        for (kernel, tiles) in &self.blocks.shapes[0].tiles {
            // SAFETY: by the contract.
            unsafe { kernel(tiles, &mut state) };
        }
    }

    #[inline(never)]
    unsafe fn run_tasks(
        &self,
        tasks: Range<usize>,
        origins: [*mut u8; 3],
        scaling: Scaling,
        scratch: *mut u8,
    ) {
        let buffers = self
            .buffer_offsets
            .map(|offset| scratch.wrapping_add(offset));
        // The start and shape of the block that each packing buffer holds.
        let mut packed = [None; 2];
        // SAFETY: as for `run`.
        self.blocks.walk(tasks, |position, next| unsafe {
            let block = &self.blocks.shapes[position.shape];
            let own = position.starts(origins);
            let contents = [A, B].map(|side| Some((position.offsets[side], block.layouts[side])));
            let due = |tensor: usize| {
                block.moves[tensor]
                    .as_deref()
                    .filter(|_| tensor == C || packed[tensor] != contents[tensor])
            };
            let moves = [due(A), due(B), due(C)];
            packed = contents;
            let steps = block.steps
                + moves
                    .iter()
                    .flatten()
                    .map(|shuffle| shuffle.steps / 2)
                    .sum::<usize>();
            let ahead = next.map_or(Ahead::NONE, |next| {
                Ahead::new(&self.ahead, next.starts(origins), steps)
            });
            let mut state = State {
                starts: own,
                scaling: Scaling::PLAIN,
                ahead,
            };
            for side in [A, B] {
                if let Some(shuffle) = moves[side] {
                    state.starts = [own[A], own[side], buffers[side]];
                    shuffle.run(&mut state);
                }
            }
            let beta = if position.is_first { scaling.beta } else { 1.0 };
            state.starts = [A, B, C].map(|tensor| {
                if block.moves[tensor].is_some() {
                    buffers[tensor]
                } else {
                    own[tensor]
                }
            });
            state.scaling = scaling;
            state.scaling.beta = if moves[C].is_some() { 0.0 } else { beta };
            block
                .tiles
                .iter()
                .for_each(|(kernel, tiles)| kernel(tiles, &mut state));
            if let Some(shuffle) = moves[C] {
                (state.starts, state.scaling) =
                    ([own[A], buffers[C], own[C]], Scaling::adding(beta));
                shuffle.run(&mut state);
            }
        });
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.ahead[..]) + self.blocks.shapes.iter().map(Block::bytes).sum::<usize>()
    }
}
