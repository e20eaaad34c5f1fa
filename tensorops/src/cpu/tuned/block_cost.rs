//! Prices a contraction in blocks of one shape: its tiles, its moves and its traffic with memory.

use super::Problem;
use super::block_walk::Level;
use super::choice::{Choice, Mode};
use super::roles::Roles;
use super::shuffle::{FreeMove, Move};
use super::tile::Grid;
use super::traffic::{self, Footprint};
use crate::cpu::caches::caches;
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{self, A, Axis, B, C};

/// Offset tables longer than this crowd the data out of L1.
const LONGEST_TABLE: usize = 512;

/// More tasks than this do not help any machine's threads.
const ENOUGH_TASKS: f64 = 256.0;

/// The cycles of one block that is in L2.
pub(super) struct Costs {
    pub tiles: f64,
    /// Of moving each tensor to or from its buffer.
    pub moves: [f64; 3],
}

/// The cycles of a whole step, and which tensors are prefetched to reach that.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub cycles: f64,
    pub prefetched: [bool; 3],
}

impl Choice {
    pub(super) fn grid(&self, roles: &Roles<'_>) -> Grid {
        let extents = self.extents(roles);
        let line_cycles = [A, B].map(|side| self.line_cycles(roles, side, self.buffered[side]));
        Grid::best(self.problem.simd, self.kind(roles), extents, line_cycles)
    }

    /// What each line of an operand's vectors costs a tile, beyond its load.
    fn line_cycles(&self, roles: &Roles<'_>, side: usize, is_packed: bool) -> f64 {
        let Problem { axes, sizes, .. } = &self.problem;
        let bytes = match is_packed {
            true => [roles.lanes, &roles.columns, &roles.rows, &roles.depth]
                .iter()
                .fold(sizes[C] as f64, |bytes, axes| bytes * traffic::bytes(axes, side, 1)),
            false => traffic::bytes(axes, side, sizes[side]),
        };
        match is_packed {
            _ if traffic::stays_in_l1(bytes) => 0.0,
            true => cost::PACKED_LINE,
            false if traffic::conflicts(&roles.depth, side) => cost::CONFLICTING_LINE,
            false => cost::STRIDED_LINE,
        }
    }

    /// Whether each element that a tile reads of a broadcast A has a line of L2 to itself.
    fn scatters_a(&self, roles: &Roles<'_>) -> bool {
        let Problem { axes, sizes, .. } = &self.problem;
        let is_near = |axis: &Axis| axis.strides[A].unsigned_abs() < LINE;
        self.mode == Mode::Broadcast
            && !self.buffered[A]
            && !roles.rows.iter().chain(&roles.depth).any(is_near)
            && !traffic::stays_in_l1(traffic::bytes(axes, A, sizes[A]))
    }

    /// The moves go unpriced if the tiles alone reach `bound`.
    pub(super) fn costs(&self, block: &[Axis], bound: f64) -> Costs {
        self.costs_of(block, &self.roles(block), bound)
    }

    fn costs_of(&self, block: &[Axis], roles: &Roles<'_>, bound: f64) -> Costs {
        let ([rows, _, depth], grid) = (self.extents(roles), self.grid(roles));
        let scattered = f64::from(self.scatters_a(roles)) * rows as f64 * depth as f64;
        let tiles = (grid.cycles + cost::SCATTERED_ELEMENT * scattered)
            * nest::count(&roles.batches) as f64;
        let moves = [A, B, C].map(|tensor| {
            if !self.buffered[tensor] || tiles >= bound {
                return 0.0;
            }
            let elements = self.elements(tensor);
            let bytes = traffic::bytes(block, tensor, elements.to);
            let lines = bytes / LINE as f64;
            let within_l1 = match tensor {
                B if self.tiles_pack_b(roles) => {
                    lines * (cost::LINE_PACKED_BY_TILE + self.line_cycles(roles, B, false))
                }
                C => FreeMove::new(elements, &self.staging(roles).0).cycles,
                _ => {
                    let (lanes, rest) = &self.packed_axes(roles, tensor);
                    Move { elements, lanes, pitch: 0, overlaps: false, rest }.method().1
                }
            };
            let spilled =
                (bytes / (cost::BUFFER_L1_SHARE * caches().l1 as f64) - 1.0).clamp(0.0, 1.0);
            cost::MOVE + within_l1 + spilled * cost::SPILLED_LINE * lines
        });
        Costs { tiles, moves }
    }

    /// The whole step in blocks like `block`, if those fit L2. `bytes` are the tensors' sizes.
    pub(super) fn estimate(&self, block: &[Axis], bytes: [f64; 3]) -> Option<Estimate> {
        let Problem { axes, sizes, .. } = &self.problem;
        let roles = self.roles(block);
        let longest =
            self.extents(&roles).into_iter().fold(nest::count(&roles.batches), usize::max);
        if longest > LONGEST_TABLE {
            return None;
        }
        // The blocks at each level, and how often a tensor is passed over since it lacks an axis.
        let (mut counts, mut passes) = ([1.0; 3], [1.0; 3]);
        for (axis, part) in axes.iter().zip(block).filter(|(axis, part)| axis.extent > part.extent)
        {
            let count = axis.extent as f64 / part.extent as f64;
            counts[Level::of(axis) as usize] *= count;
            for tensor in (0..3).filter(|&tensor| axis.strides[tensor] == 0) {
                passes[tensor] *= count.ceil() / count;
            }
        }
        let [inner, summed, outer] = counts;
        let blocks = inner * summed * outer;
        let a_is_whole = traffic::bytes(block, A, sizes[A]) == bytes[A];
        let c_stays = inner == 1.0 && !self.buffered[C];
        // How many times each tensor's block is brought in.
        let visits = [
            if a_is_whole { 1.0 } else { blocks * passes[A] },
            summed * outer,
            if c_stays { outer } else { blocks * passes[C] },
        ];

        let footprints = [A, B, C].map(|tensor| Footprint::of(block, tensor, sizes[tensor]));
        let held = |tensor: usize| {
            let buffer = self.buffered[tensor].then(|| traffic::bytes(block, tensor, sizes[C]));
            if visits[tensor] > blocks / 2.0 {
                // Most blocks bring a new one, so it passes through, beside the next one that is being fetched.
                buffer.unwrap_or(0.0) + 2.0 * footprints[tensor].lines() * LINE as f64
            } else {
                buffer.unwrap_or_else(|| footprints[tensor].cache_bytes())
            }
        };
        if held(A) + held(B) + held(C) > cost::L2_SHARE * caches().l2 as f64 {
            return None;
        }

        let costs = self.costs_of(block, &roles, f64::INFINITY);
        let work = blocks * (costs.tiles + cost::BLOCK);
        let (mut cycles, mut prefetched) = (work, [false; 3]);
        let total: f64 = bytes.iter().sum();
        let is_hidden = work > cost::HIDING_A_LINE * total / LINE as f64;
        for tensor in [A, B, C] {
            // A small tensor is used again before the large ones have passed.
            let distance = total.min(cost::REUSE_DISTANCE * bytes[tensor]);
            let [alone, helped] = traffic::fetch_cycles(&footprints[tensor], distance);
            let helped = helped * if is_hidden { 1.0 } else { cost::UNHIDDEN_PREFETCH_FACTOR };
            let is_cheap = visits[tensor] * helped < cost::NEGLIGIBLE_SHARE * work;
            prefetched[tensor] = visits[tensor] > 1.0 && (helped < alone || is_cheap);
            cycles += visits[tensor] * (costs.moves[tensor] + alone.min(helped));
        }
        let wanted_tasks = (self.cycles / cost::PER_WORKER).min(ENOUGH_TASKS);
        let missing_doublings = (wanted_tasks / (inner * outer)).log2().max(0.0);
        // Threads whose tasks meet within C's runs write to the same lines.
        let borders = ((outer - 1.0) / outer).min(cost::THREAD_BORDERS / outer);
        let sharing = borders * cost::FALSE_SHARING_BYTES / footprints[C].run_bytes as f64;
        cycles *= 1.0 + cost::SHARE_FOR_TASKS * missing_doublings + sharing;
        Some(Estimate { cycles, prefetched })
    }
}
