//! `C = beta * C + alpha * A * B`, block by block.

use std::ops::Range;

use super::Problem;
use super::block::Block;
use super::blocks::{self, Blocks};
use super::choice::Choice;
use super::contraction_cost::{best_block, level};
use super::state::{Ahead, OldValues, Scaling, State};
use super::traffic;
use crate::cpu::call::Factor;
use crate::cpu::machine::caches;
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{A, B, C, Loops};
use crate::cpu::op::Operands;
use crate::cpu::team::Team;

/// Packing a block of B costs little beside multiplying this many rows by it.
const ROWS_TO_REPAY_PACKING: usize = 256;

#[derive(Debug)]
pub(in crate::cpu) struct Contraction {
    blocks: Blocks<Block>,
    /// Whether there is one block and no buffer, as in most small steps.
    pub is_direct: bool,
    conj: bool,
    /// For each shape of block, the lines to fetch while the block before is computed.
    ahead: Vec<Vec<isize>>,
    old_values: OldValues,
    buffer_offsets: [usize; 3],
    /// The fewest tasks that repay packing their block of B.
    grain: usize,
    pub scratch_bytes: usize,
    pub cycles: f64,
}

impl Contraction {
    pub fn new(mut choice: Choice) -> Self {
        choice.pack_for_reuse();
        let Problem { ref axes, sizes, conj, .. } = choice.problem;
        let bytes = [A, B, C].map(|tensor| traffic::bytes(axes, tensor, sizes[tensor]));
        let (block, cycles) = best_block(&choice, bytes);
        let largest =
            [A, B, C].into_iter().max_by(|&x, &y| bytes[x].total_cmp(&bytes[y])).unwrap_or(C);
        let blocks =
            Blocks::new(axes, &block, level, largest, |shape| Block::new(&choice, shape, &block));

        // From the last cache the processor does better by itself. But other programs may take much of
        // that cache, and where arithmetic hides the prefetches they are cheap insurance.
        let total: f64 = bytes.iter().sum();
        let is_hidden =
            total > caches().third as f64 / 3.0 && choice.cycles > 8.0 * total / ALIGNMENT as f64;
        let fetches = is_hidden || traffic::exceeds_caches(total);
        let lines = |shape: Loops| {
            traffic::lines_ahead(&shape, sizes, bytes, |tensor| blocks.moves_often(tensor))
        };
        let ahead =
            if fetches { blocks::shapes(axes, &block).map(lines).collect() } else { Vec::new() };
        let mut scratch_bytes = 0;
        let buffer_offsets = [A, B, C].map(|tensor| {
            let most =
                blocks.shapes.iter().map(|shape| shape.buffer_bytes[tensor]).max().unwrap_or(0);
            let offset = scratch_bytes;
            scratch_bytes += most.next_multiple_of(ALIGNMENT);
            offset
        });
        let rows: usize =
            block.iter().filter(|axis| Choice::is_row(axis)).map(|axis| axis.extent).product();
        Self {
            is_direct: blocks.is_single() && choice.buffered == [false; 3],
            grain: if choice.buffered[B] {
                ROWS_TO_REPAY_PACKING.div_ceil(rows).min(blocks.inner_count())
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
        let mut state =
            State { starts, scaling: Scaling::new(alpha, self.conj, beta), ahead: Ahead::NONE };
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
                + moves.iter().flatten().map(|shuffle| shuffle.steps / 2).sum::<usize>();
            let ahead = next
                .and_then(|next| {
                    Some(Ahead::new(self.ahead.get(next.shape)?, next.starts(origins), steps))
                })
                .unwrap_or(Ahead::NONE);
            let mut state = State { starts: own, scaling: Scaling::PLAIN, ahead };
            for side in [A, B] {
                if let Some(shuffle) = moves[side] {
                    state.starts = [own[A], own[side], buffers[side]];
                    shuffle.run(&mut state);
                }
            }
            let beta = if position.is_first { scaling.beta } else { 1.0 };
            state.starts = [A, B, C].map(|tensor| {
                if block.moves[tensor].is_some() { buffers[tensor] } else { own[tensor] }
            });
            state.scaling = scaling;
            state.scaling.beta = if moves[C].is_some() { 0.0 } else { beta };
            block.tiles.iter().for_each(|(kernel, tiles)| kernel(tiles, &mut state));
            if let Some(shuffle) = moves[C] {
                (state.starts, state.scaling) =
                    ([own[A], buffers[C], own[C]], Scaling::adding(beta));
                shuffle.run(&mut state);
            }
        });
    }

    pub fn bytes(&self) -> usize {
        self.ahead.iter().map(|lines| size_of_val(&lines[..])).sum::<usize>()
            + self.blocks.shapes.iter().map(Block::bytes).sum::<usize>()
    }
}
