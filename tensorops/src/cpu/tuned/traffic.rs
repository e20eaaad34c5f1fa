//! What it costs to bring a block of a tensor into the cache.

use super::prefetch::Lines;
use super::{chain, expand};
use crate::cpu::caches::{Caches, caches};
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{Axis, Loops};
use crate::cpu::room::Room;
use crate::cpu::simd::WORD;

/// Addresses this far apart share a cache set, whatever the page table does.
pub(super) const PAGE: usize = 4096;

/// The bytes of the distinct elements that `axes` reach in a tensor.
pub(super) fn bytes(axes: &[Axis], tensor: usize, size: usize) -> f64 {
    axes.iter()
        .filter(|axis| axis.strides[tensor] != 0)
        .fold(size as f64, |bytes, axis| bytes * axis.extent as f64)
}

/// Whether an operand of this size stays in L1 beside the other two.
pub(super) fn stays_in_l1(bytes: f64) -> bool {
    bytes <= cost::UNBLOCKED_SHARE * caches().l1 as f64
}

/// The cycles for one line of a permute over this many bytes.
pub(super) fn permuted_line_cycles(bytes: f64) -> f64 {
    let Caches { l2, l3, .. } = *caches();
    let [in_l2, in_l3] = cost::PERMUTED_SHARES;
    let level = usize::from(bytes > in_l2 * l2 as f64) + usize::from(bytes > in_l3 * l3 as f64);
    cost::PERMUTED_LINE[level]
}

/// Whether a permute over this many bytes goes to main memory.
pub(super) fn exceeds_caches(bytes: f64) -> bool {
    bytes > cost::STREAMED_L3_SHARE * caches().l3 as f64
}

/// Whether the points of a sum fall in so few sets of L1 that they evict one another.
pub(super) fn conflicts(axes: &[Axis], tensor: usize) -> bool {
    let summed = axes.iter().filter(|axis| axis.is_summed() && axis.extent > 1);
    let (points, strides) = summed.fold((1_usize, 0), |(points, strides), axis| {
        (points.saturating_mul(axis.extent), strides | axis.strides[tensor].unsigned_abs())
    });
    points > cost::L1_WAYS && strides != 0 && strides % cost::CONFLICTING_STRIDE == 0
}

/// What it costs to bring a block into L2, when so many bytes are touched between two uses of a
/// line: as the processor would by itself, and with our prefetching.
pub(super) fn fetch_cycles(footprint: &Footprint, distance: f64) -> [f64; 2] {
    let Caches { l2, l3, .. } = *caches();
    let price = |fetch: cost::Fetch| {
        let lines = (footprint.runs * footprint.run_bytes) as f64 / LINE as f64;
        fetch.line * lines + fetch.run * footprint.runs as f64 + fetch.page * footprint.pages as f64
    };
    if distance <= l2 as f64 {
        return [price(cost::FROM_L2), f64::INFINITY];
    }
    let [first, last] = cost::L3_SHARES;
    let missed = ((distance / l3 as f64 - first) / (last - first)).clamp(0.0, 1.0);
    [[cost::FROM_L3, cost::FROM_MEMORY], [cost::PREFETCHED_FROM_L3, cost::PREFETCHED_FROM_MEMORY]]
        .map(|[hit, miss]| (1.0 - missed) * price(hit) + missed * price(miss))
}

/// The lines of one tensor's block.
pub(super) fn lines(block: &[Axis], tensor: usize, size: usize, room: &Room) -> Vec<Lines> {
    let footprint = Footprint::of(block, tensor, size);
    match room.admits(footprint.lines() as usize * size_of::<i32>()) {
        true => Lines::group(&footprint.line_offsets(block, tensor)),
        false => Vec::new(),
    }
}

/// A block of one tensor, as runs of memory.
pub(super) struct Footprint {
    pub run_bytes: usize,
    pub runs: usize,
    /// About how many pages the runs lie in.
    pages: usize,
    /// The greatest power of two, up to a page, that divides the distances between runs.
    spacing: usize,
    /// The axes that the runs lie along, as bits.
    within: u64,
}

impl Footprint {
    pub fn of(block: &[Axis], tensor: usize, size: usize) -> Self {
        let (mut run_bytes, mut within) = (size, 0_u64);
        for place in chain(block, tensor, size) {
            run_bytes *= block[place].extent;
            within |= 1 << place;
        }
        let (mut runs, mut strides, mut far, mut near_span) = (1, PAGE, 1, run_bytes);
        for (place, axis) in block.iter().enumerate() {
            let stride = axis.strides[tensor].unsigned_abs();
            if axis.extent == 1 || stride == 0 || within >> place & 1 == 1 {
                continue;
            }
            if stride <= LINE {
                // Reversed, or with gaps too short to skip a line.
                run_bytes += stride * (axis.extent - 1);
                within |= 1 << place;
            } else {
                runs *= axis.extent;
                strides |= stride;
                if stride < PAGE {
                    near_span += stride * (axis.extent - 1)
                } else {
                    far *= axis.extent
                }
            }
        }
        Self {
            run_bytes,
            runs,
            pages: runs.min(far * near_span.div_ceil(PAGE)),
            spacing: 1 << strides.trailing_zeros(),
            within,
        }
    }

    /// The lines touched. Users' arrays seldom start at a line, so each run takes about one more.
    pub fn lines(&self) -> f64 {
        self.runs as f64 * (self.run_bytes as f64 / LINE as f64 + cost::STRADDLING)
    }

    /// The lines touched, and what the jumps cost in lines: half of `jump` for a run, half for a page.
    pub fn weighted_lines(&self, jump: f64) -> f64 {
        self.lines() + jump * (self.runs + self.pages) as f64 / 2.0
    }

    /// The share of a cache that the block takes, with the sets that its strides leave unused.
    pub fn cache_bytes(&self) -> f64 {
        let unused = if self.runs > 1 { self.spacing } else { 0 };
        self.runs as f64 * (self.run_bytes + LINE).max(unused) as f64
    }

    /// The axes that lead from run to run, in memory order.
    fn between(&self, block: &[Axis], tensor: usize) -> Loops {
        let leads = |(place, axis): &(usize, &Axis)| {
            axis.extent > 1 && axis.strides[tensor] != 0 && self.within >> place & 1 == 0
        };
        let mut axes: Loops = block.iter().enumerate().filter(leads).map(|pair| *pair.1).collect();
        axes.sort_unstable_by_key(|axis| axis.strides[tensor].unsigned_abs());
        axes
    }

    /// An offset in each line.
    fn line_offsets(&self, block: &[Axis], tensor: usize) -> Vec<isize> {
        let backwards = block.iter().enumerate().filter(|(place, _)| self.within >> place & 1 == 1);
        let first: isize =
            backwards.map(|(_, axis)| axis.offsets(axis.extent - 1)[tensor].min(0)).sum();
        // A run's end may lie in one more line, unless it is in the word that was just listed.
        let last = Some(self.run_bytes - 1).filter(|last| last % LINE >= WORD);
        let in_run = (0..self.run_bytes).step_by(LINE).chain(last);
        let mut lines = in_run.map(|byte| first + byte as isize).collect();
        expand(&mut lines, &self.between(block, tensor), |line, step| line + step[tensor]);
        lines
    }
}
