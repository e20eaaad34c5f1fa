//! Picks the way to run a contraction, and the shape of its blocks.

use super::block_cost::Estimate;
use super::block_search;
use super::block_walk::Level;
use super::choice::{Choice, Mode, Shortlist};
use crate::cpu::cost;
use crate::cpu::nest::{A, Axis, C, Loops};

/// The search starts from a sum this long, at which a tile's own cost is already small.
const FIRST_DEPTH: usize = 16;

/// A step within L2 is cut into at most this many blocks, and only for threads.
const MAX_CACHED_BLOCKS: usize = 16;

pub(super) struct Blocking {
    pub choice: Choice,
    pub block: Loops,
    pub estimate: Estimate,
    /// Whether the block fits L2. If not, the estimate leaves out its traffic.
    fits: bool,
}

impl Blocking {
    /// Searches one choice after another, while one may win and the step is long enough to repay that.
    pub fn best(choices: Shortlist, for_threads: bool) -> Self {
        let mut choices = choices.into_iter();
        let mut best = Self::of(choices.next().expect("a shortlist is never empty"), for_threads);
        for (choice, searches) in choices.zip(1..) {
            let spent = f64::from(searches) * cost::BLOCK_SEARCH;
            let bar = choice.cycles.max(spent / cost::SHARE_FOR_SEARCHES);
            if best.fits && bar >= best.estimate.cycles {
                break;
            }
            let other = Self::of(choice, for_threads);
            if other.fits && (!best.fits || other.estimate.cycles < best.estimate.cycles) {
                best = other;
            }
        }
        best
    }

    fn of(mut choice: Choice, for_threads: bool) -> Self {
        choice.order_for_locality();
        let (axes, bytes) = (&choice.problem.axes, choice.problem.bytes());
        let unblocked = Estimate { cycles: choice.cycles, prefetched: [false; 3] };
        let is_short = choice.cycles < cost::MAX_UNSEARCHED;
        if is_short && choice.problem.fits_l2() {
            let block = if for_threads { share_of_cached_step(&choice) } else { axes.clone() };
            return Self { block, choice, estimate: unblocked, fits: true };
        }
        let tile = TileExtents::of(&choice);
        // Batches and columns are both outer loops, but serve different tensors.
        let group = |axis: &Axis| match Level::of(axis) {
            Level::Outer if axis.strides[A] != 0 => 3,
            level => level as usize,
        };
        let block = block_search::grown(
            axes,
            tile.smallest_block(&choice),
            |place| tile.quantum(&choice, place),
            group,
            |block| Some(choice.estimate(block, bytes)?.cycles),
        );
        let estimate = choice.estimate(&block, bytes);
        Self { estimate: estimate.unwrap_or(unblocked), fits: estimate.is_some(), block, choice }
    }
}

/// The best tile for a whole step, in elements.
struct TileExtents {
    rows: usize,
    /// Across the tile: whole vectors of kept lanes, or single columns where the lanes are summed.
    across: usize,
}

impl TileExtents {
    fn of(choice: &Choice) -> Self {
        let roles = choice.roles(&choice.problem.axes);
        let ([rows, columns, _], grid) = (choice.extents(&roles), choice.grid(&roles));
        let vectors = columns.div_ceil(grid.counts[1]);
        let each = if choice.mode == Mode::Reduce { 1 } else { choice.problem.width() };
        Self { rows: rows.div_ceil(grid.counts[0]), across: vectors * each }
    }

    /// What a block's extent on an axis should be a multiple of, to fill its tiles and vectors.
    fn quantum(&self, choice: &Choice, place: usize) -> usize {
        match Level::of(&choice.problem.axes[place]) {
            Level::Inner | Level::Outer if choice.is_lane(place) => self.across,
            Level::Inner => self.rows,
            _ => choice.problem.width(),
        }
    }

    /// A block of one tile. From a smaller one, a search could not see what a whole tile gains.
    fn smallest_block(&self, choice: &Choice) -> Loops {
        let each_point = if choice.mode == Mode::Reduce { choice.problem.width() } else { 1 };
        // By `Level`.
        let mut wanted = [self.rows, FIRST_DEPTH * each_point, self.across];
        let part = |(place, axis): (usize, &Axis)| {
            let wanted = match Level::of(axis) {
                Level::Inner | Level::Outer if choice.is_lane(place) => {
                    &mut wanted[Level::Outer as usize]
                }
                Level::Outer if axis.strides[A] != 0 => return Axis { extent: 1, ..*axis },
                level => &mut wanted[level as usize],
            };
            let extent = if axis.extent < 2 * *wanted { axis.extent } else { *wanted };
            *wanted = wanted.div_ceil(extent);
            Axis { extent, ..*axis }
        };
        choice.problem.axes.iter().enumerate().map(part).collect()
    }
}

/// For a step that fits L2: all of it, or for threads an even share of the axis that is cheapest to cut.
fn share_of_cached_step(choice: &Choice) -> Loops {
    let axes = &choice.problem.axes;
    let mut block = Loops::from_slice(axes);
    let workers = (choice.cycles / cost::PER_WORKER) as usize;
    if workers < 2 {
        return block;
    }
    let (parts, tile) = ((2 << workers.ilog2()).min(MAX_CACHED_BLOCKS), TileExtents::of(choice));
    let mut best = ((1.0 + cost::SHARE_FOR_CUTTING) * choice.cycles, 0, axes[0].extent);
    for (place, axis) in axes.iter().enumerate().filter(|(_, axis)| !axis.is_summed()) {
        for quantum in [1, tile.quantum(choice, place)] {
            let size = axis.extent.div_ceil(parts).next_multiple_of(quantum).min(axis.extent);
            block[place].extent = size;
            let costs = choice.costs(&block, f64::INFINITY);
            let blocks = axis.extent as f64 / size as f64;
            let repeats = |tensor: usize| if axis.strides[tensor] == 0 { 1.0 } else { blocks };
            let moves: f64 = (0..3).map(|tensor| costs.moves[tensor] * repeats(tensor)).sum();
            // Too few blocks leave threads idle, and threads that share lines of C slow each other.
            let idle = 1.0 + cost::SHARE_FOR_BLOCKS * (parts as f64 / blocks - 1.0).min(1.0);
            let run_bytes = (size * axis.strides[C].unsigned_abs()) as f64;
            let sharing = 1.0 + cost::FALSE_SHARING_BYTES / run_bytes;
            let cycles = (blocks * (costs.tiles + cost::BLOCK) + moves) * idle * sharing;
            if cycles < best.0 {
                best = (cycles, place, size);
            }
        }
        block[place].extent = axis.extent;
    }
    block[best.1].extent = best.2;
    block
}
