//! `C = beta * C + alpha * A * B`, block by block.

use std::ops::Range;

use super::Problem;
use super::block_plan::Block;
use super::block_walk::{self, Blocks, Level, Position, Visit};
use super::blocking::Blocking;
use super::choice::Shortlist;
use super::prefetch::{Lines, Prefetcher, Queue};
use super::state::{OldValues, Scaling, State};
use super::traffic;
use crate::cpu::call::Factor;
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{A, Axis, B, C, Loops};
use crate::cpu::op::Operands;
use crate::cpu::room::Room;
use crate::cpu::team::Team;

#[derive(Debug)]
pub(in crate::cpu) struct Contraction {
    blocks: Blocks<Block>,
    /// Whether there is one block and no buffer, as in most small steps.
    pub is_direct: bool,
    conj: bool,
    /// For each shape of block, the lines of each tensor to fetch ahead. Empty if none is fetched.
    lines: Vec<[Vec<Lines>; 3]>,
    old_values: OldValues,
    buffer_offsets: [usize; 3],
    /// The fewest tasks that repay packing their block of B.
    grain: usize,
    /// The bytes of a vector, and of the elements in it.
    vector: [usize; 2],
    pub scratch_bytes: usize,
    pub cycles: f64,
    /// Whether it takes A and B exchanged.
    pub swapped: bool,
}

impl Contraction {
    /// `for_threads` says whether to cut a step that fits L2, so that threads can share it.
    pub fn new(choices: Shortlist, for_threads: bool, room: &Room) -> Self {
        let Blocking { choice, block, estimate, .. } = Blocking::best(choices, for_threads);
        let Problem { ref axes, sizes, conj, .. } = choice.problem;
        let bytes = choice.problem.bytes();
        let largest =
            [A, B, C].into_iter().max_by(|&x, &y| bytes[x].total_cmp(&bytes[y])).unwrap_or(C);
        let plan = |shape: &[Axis]| Block::new(&choice, shape, &block, room);
        let blocks = Blocks::new(axes, &block, Level::of, largest, plan);

        let lines = |(number, shape): (usize, Loops)| {
            // B's block is large, so the lines of a whole one stand for the others too.
            [A, B, C].map(|tensor| match estimate.prefetched[tensor] {
                true if tensor != B || number == 0 => {
                    traffic::lines(&shape, tensor, sizes[tensor], room)
                }
                _ => Vec::new(),
            })
        };
        let lines = match estimate.prefetched {
            [false, false, false] => Vec::new(),
            _ => block_walk::shapes(axes, &block).enumerate().map(lines).collect(),
        };
        let mut scratch_bytes = 0;
        let buffer_offsets = [A, B, C].map(|tensor| {
            let most =
                blocks.shapes.iter().map(|shape| shape.buffer_bytes[tensor]).max().unwrap_or(0);
            let offset = scratch_bytes;
            scratch_bytes += most.next_multiple_of(ALIGNMENT);
            offset
        });
        let rows: usize =
            block.iter().filter(|axis| axis.is_row()).map(|axis| axis.extent).product();
        Self {
            is_direct: blocks.is_single()
                && choice.buffered == [false; 3]
                && blocks.shapes[0].shifted_tiles.is_none(),
            grain: if choice.buffered[B] {
                cost::ROWS_PER_TASK_RANGE.div_ceil(rows).min(blocks.inner_count())
            } else {
                1
            },
            blocks,

            // With B conjugated, the kernel computes the conjugate of the product.
            conj: conj[B],
            lines,
            old_values: OldValues::new(&choice.problem),
            buffer_offsets,
            vector: [choice.problem.simd.bytes, sizes[C]],
            scratch_bytes,
            cycles: estimate.cycles,
            swapped: choice.swapped,
        }
    }

    /// # Safety
    /// The operands must be valid for the problem, and the team's scratch as large as stated.
    pub unsafe fn run(&self, operands: &Operands, team: &Team) {
        // SAFETY: by the contract, and each task has its own block of C.
        unsafe {
            let scaling =
                Scaling::new(&operands.alpha, self.conj, self.old_values.real_beta(operands));
            team.share(self.blocks.tasks(), self.grain, |tasks, scratch| {
                self.run_tasks(tasks, operands.starts, scaling, scratch)
            });
        }
    }

    /// # Safety
    /// The step must be direct, and `starts` valid for the problem.
    #[inline(always)]
    pub unsafe fn run_direct(&self, starts: [*mut u8; 3], alpha: &Factor, beta: f64) {
        let mut state = State::new(starts, Scaling::new(alpha, self.conj, beta));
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
        let buffers = self.buffer_offsets.map(|offset| scratch.wrapping_add(offset));
        // The start and layout of the block that each packing buffer holds.
        let mut packed = [None; 2];
        let mut state = State { buffer: buffers[B], ..State::new(origins, Scaling::PLAIN) };
        // SAFETY: as for `run`.
        self.blocks.walk(tasks, |visit| unsafe {
            let position = visit.position;
            let block = &self.blocks.shapes[position.shape];
            let own = position.starts(origins);
            let contents = [A, B].map(|side| Some((position.offsets[side], block.layouts[side])));
            let is_due = [packed[A] != contents[A], packed[B] != contents[B], true];
            let moves = [A, B, C].map(|t| block.moves[t].as_deref().filter(|_| is_due[t]));
            packed = contents;
            if !self.lines.is_empty() {
                let moving: f32 = moves.iter().flatten().map(|shuffle| shuffle.phase.cycles).sum();
                let queues = self.queues(&visit, origins);
                state.prefetcher = Prefetcher::new(queues, block.phase.cycles + moving);
            }
            for side in [A, B] {
                if let Some(shuffle) = moves[side] {
                    (state.starts, state.scaling) =
                        ([own[A], own[side], buffers[side]], Scaling::PLAIN);
                    state.prefetcher.begin(shuffle.phase);
                    shuffle.run(&mut state);
                }
            }
            let beta = if position.is_first { scaling.beta } else { 1.0 };
            state.starts = [A, B, C].map(|tensor| {
                if block.buffer_bytes[tensor] > 0 { buffers[tensor] } else { own[tensor] }
            });
            state.scaling = scaling;
            state.scaling.beta = if moves[C].is_some() { 0.0 } else { beta };
            state.prefetcher.begin(block.phase);
            let mut tiles = &block.tiles[..];
            if let Some(packing) = block.packing_tiles.as_deref().filter(|_| is_due[B]) {
                state.starts[B] = own[B];
                packing.first_row.iter().for_each(|(kernel, tiles)| kernel(tiles, &mut state));
                (state.starts[B], tiles) = (buffers[B], &packing.other_rows);
            }
            let shift = own[B].addr().wrapping_neg() & (self.vector[0] - 1);
            // Lanes must stay whole elements, which a complex B need not be aligned to.
            let may_shift = shift > 0 && shift & (self.vector[1] - 1) == 0 && beta == 0.0;
            if let Some(shifted) = block.shifted_tiles.as_deref().filter(|_| may_shift) {
                shifted.edges.iter().for_each(|(kernel, tiles)| kernel(tiles, &mut state));
                for tensor in [B, C] {
                    state.starts[tensor] = own[tensor].wrapping_add(shift);
                }
                tiles = &shifted.inner;
            }
            tiles.iter().for_each(|(kernel, tiles)| kernel(tiles, &mut state));
            if let Some(shuffle) = moves[C] {
                (state.starts, state.scaling) =
                    ([own[A], buffers[C], own[C]], Scaling::adding(beta));
                state.prefetcher.begin(shuffle.phase);
                shuffle.run(&mut state);
            }
        });
    }

    /// What to fetch during a block: the next block's A and C, and a share of the next panel's B.
    fn queues(&self, visit: &Visit, origins: [*mut u8; 3]) -> [Queue<'_>; 3] {
        [A, B, C].map(|tensor| {
            let later = if tensor == B { visit.next_panel } else { visit.next };
            let moves = |later: &Position| later.offsets[tensor] != visit.position.offsets[tensor];
            let Some(later) = later.filter(moves) else {
                return Prefetcher::NOTHING;
            };
            let lines = if tensor == B {
                let share = self.lines[0][B].len().div_ceil(visit.panel_len).max(1);
                self.lines[0][B].chunks(share).nth(visit.number).unwrap_or_default()
            } else {
                &self.lines[later.shape][tensor]
            };
            (lines, later.starts(origins)[tensor].cast_const())
        })
    }

    pub fn bytes(&self) -> usize {
        self.lines.iter().flatten().map(|lines| size_of_val(&lines[..])).sum::<usize>()
            + self.blocks.shapes.iter().map(Block::bytes).sum::<usize>()
    }
}
