//! Chooses a contraction's block by what it costs in tiles, moves and memory traffic.

use super::blocks::Level;
use super::choice::{Choice, Mode};
use super::traffic::{self, Footprint};
use super::{Problem, block_shape};
use crate::cpu::machine::caches;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{self, A, Axis, B, C, Loops};
use crate::cpu::team::CYCLES_PER_WORKER;

/// Offset tables longer than this crowd the data out of the first cache.
const LONGEST_TABLE: usize = 512;
/// The share of the second cache that blocks may fill.
const CACHE_SHARE: f64 = 0.75;
/// Every tile height that matters divides this.
const ROW_QUANTUM: usize = 12;

/// Rows are the inner loops, so that a block of B is packed once for all of them.
pub(super) fn level(axis: &Axis) -> Level {
    match axis {
        _ if axis.is_summed() => Level::Summed,
        _ if Choice::is_row(axis) => Level::Inner,
        _ => Level::Outer,
    }
}

/// The block for tensors of these sizes, and the cycles that the step then takes.
pub(super) fn best_block(choice: &Choice, bytes: [f64; 3]) -> (Loops, f64) {
    let axes = &choice.problem.axes;
    let total: f64 = bytes.iter().sum();
    // A broadcast input is small however many points it spans, so the work counts too.
    if total <= caches().second as f64 / 2.0 && choice.cycles < 32.0 * CYCLES_PER_WORKER {
        return (share_of_cached_step(choice), choice.cycles);
    }
    // A small tensor is pushed further out by the large ones that stream past it.
    let line_cycles = bytes.map(|own| traffic::line_cycles(own.max(total / 8.0).min(8.0 * own)));
    let cycles = |block: &[Axis]| blocked_cycles(choice, line_cycles, block);
    let group = |axis: &Axis| match level(axis) {
        Level::Outer if axis.strides[A] != 0 => 3,
        level => level as usize,
    };
    let block = block_shape::grown(
        axes,
        one_tile_wide(choice),
        |place| quantum(choice, place),
        group,
        cycles,
    );
    let cycles = cycles(&block).unwrap_or(choice.cycles);
    (block, cycles)
}

/// What a block's extent on an axis should be a multiple of, to fill its tiles and vectors.
fn quantum(choice: &Choice, place: usize) -> usize {
    match level(&choice.problem.axes[place]) {
        _ if choice.is_lane(place) => choice.tile_width(),
        Level::Inner if choice.mode == Mode::Broadcast => ROW_QUANTUM,
        _ => choice.problem.width(),
    }
}

fn one_tile_wide(choice: &Choice) -> Loops {
    let mut left = choice.tile_width();
    let part = |(place, axis): (usize, &Axis)| {
        let extent = match axis.extent {
            _ if left == 1 || !choice.is_lane(place) => 1,
            whole if whole < 2 * left => whole,
            _ => left,
        };
        left = left.div_ceil(extent);
        Axis { extent, ..*axis }
    };
    choice.problem.axes.iter().enumerate().map(part).collect()
}

/// The cycles of the whole step in blocks like `block`, if those fit the cache.
fn blocked_cycles(choice: &Choice, line_cycles: [f64; 3], block: &[Axis]) -> Option<f64> {
    let Problem { axes, sizes, .. } = &choice.problem;
    let roles = choice.roles(block);
    let longest = choice.extents(&roles).into_iter().fold(nest::count(&roles.batches), usize::max);
    if longest > LONGEST_TABLE {
        return None;
    }
    let (mut counts, mut a_is_whole) = ([1.0; 3], true);
    for (axis, part) in axes.iter().zip(block) {
        counts[level(axis) as usize] *= axis.extent as f64 / part.extent as f64;
        a_is_whole &= axis.strides[A] == 0 || axis.extent == part.extent;
    }
    let [inner, summed, outer] = counts;
    let blocks = inner * summed * outer;
    let c_stays = inner == 1.0 && !choice.buffered[C];
    // How many times each tensor's block is brought in.
    let visits = [
        if a_is_whole { 1.0 } else { blocks },
        summed * outer,
        if c_stays { outer } else { blocks },
    ];

    let footprints = [A, B, C].map(|tensor| Footprint::of(block, tensor, sizes[tensor]));
    let held = |tensor: usize| {
        let buffer = choice.buffered[tensor].then(|| traffic::bytes(block, tensor, sizes[C]));
        if visits[tensor] > blocks / 8.0 {
            // It passes through, beside the next one that is being fetched.
            buffer.unwrap_or(0.0) + 2.0 * footprints[tensor].lines() * LINE as f64
        } else {
            buffer.unwrap_or_else(|| footprints[tensor].cache_bytes())
        }
    };
    let held = held(A) + held(B) + held(C);
    if held > CACHE_SHARE * caches().second as f64 {
        return None;
    }
    let costs = choice.costs(block, f64::INFINITY);
    let buffers_leave_first_cache = held > 2.0 * caches().first as f64;
    let moving = |tensor: usize| {
        let footprint = &footprints[tensor];
        let spilled = if buffers_leave_first_cache && choice.buffered[tensor] {
            footprint.lines()
        } else {
            0.0
        };
        visits[tensor]
            * (costs.moves[tensor]
                + spilled
                + line_cycles[tensor] * footprint.weighted_lines(traffic::JUMP))
    };
    let cycles =
        blocks * (costs.tiles + block_shape::BLOCK_CYCLES) + moving(A) + moving(B) + moving(C);
    // A large step gives up a little to have tasks for many threads.
    let wanted_tasks = (choice.cycles / CYCLES_PER_WORKER).min(256.0);
    Some(cycles * (1.0 + 0.005 * (wanted_tasks / (inner * outer)).log2().max(0.0)))
}

/// For a step that fits the cache: all of it, or for threads an even share of the axis that is cheapest to cut.
fn share_of_cached_step(choice: &Choice) -> Loops {
    let axes = &choice.problem.axes;
    let mut block = Loops::from_slice(axes);
    let workers = (choice.cycles / CYCLES_PER_WORKER) as usize;
    if workers < 2 {
        return block;
    }
    let parts = 2 << workers.min(8).ilog2();
    let mut best = (1.05 * choice.cycles, 0, axes[0].extent);
    for (place, axis) in axes.iter().enumerate().filter(|(_, axis)| !axis.is_summed()) {
        for quantum in [1, quantum(choice, place)] {
            let size = axis.extent.div_ceil(parts).next_multiple_of(quantum).min(axis.extent);
            block[place].extent = size;
            let costs = choice.costs(&block, f64::INFINITY);
            let blocks = axis.extent as f64 / size as f64;
            let repeats = |tensor: usize| {
                if axis.strides[tensor] == 0 { 1.0 } else { blocks }
            };
            let moves: f64 = (0..3).map(|tensor| costs.moves[tensor] * repeats(tensor)).sum();
            // Too few blocks leave threads idle, and threads that share lines of C slow each other.
            let idle = 1.0 + 0.04 * (parts as f64 / blocks - 1.0).min(1.0);
            let sharing = 1.0 + 8.0 / (size * axis.strides[C].unsigned_abs()) as f64;
            let cycles = (blocks * costs.tiles + moves) * idle * sharing;
            if cycles < best.0 {
                best = (cycles, place, size);
            }
        }
        block[place].extent = axis.extent;
    }
    block[best.1].extent = best.2;
    block
}
