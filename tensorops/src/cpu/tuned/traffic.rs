//! What it costs to bring a block of a tensor into the cache.

use super::{chain, expand};
use crate::cpu::machine::caches;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{Axis, Loops};

/// Addresses this far apart share a cache set, whatever the page table does.
pub(super) const PAGE: usize = 4096;

/// What a jump to a new run on a new page costs, in lines.
pub(super) const JUMP: f64 = 3.0;

/// The bytes of the distinct elements that `axes` reach in a tensor.
pub(super) fn bytes(axes: &[Axis], tensor: usize, size: usize) -> f64 {
    axes.iter()
        .filter(|axis| axis.strides[tensor] != 0)
        .fold(size as f64, |bytes, axis| bytes * axis.extent as f64)
}

/// The cycles for one line of a tensor of this many bytes, beyond those for a line in the second cache.
pub(super) fn line_cycles(bytes: f64) -> f64 {
    match caches() {
        caches if bytes <= caches.second as f64 / 4.0 => 0.5,
        caches if bytes <= caches.third as f64 / 2.0 => 2.0,
        _ => 5.0,
    }
}

/// Whether a step over this many bytes goes to main memory. Others share the last cache too.
pub(super) fn exceeds_caches(bytes: f64) -> bool {
    bytes > 0.7 * caches().third as f64
}

/// The lines of a block to fetch ahead, from the `wanted` tensors, whose sizes are `bytes`.
pub(super) fn lines_ahead(
    block: &[Axis],
    sizes: [usize; 3],
    bytes: [f64; 3],
    wanted: impl Fn(usize) -> bool,
) -> Vec<isize> {
    let (mut lines, second) = (Vec::new(), caches().second as f64);
    for tensor in (0..3).filter(|&tensor| wanted(tensor) && bytes[tensor] > second / 2.0) {
        let footprint = Footprint::of(block, tensor, sizes[tensor]);
        if footprint.lines() * (LINE as f64) < second / 3.0 {
            lines.append(&mut footprint.line_offsets(block, tensor));
        }
    }
    lines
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
        self.runs as f64 * (self.run_bytes as f64 / LINE as f64 + 0.75)
    }

    /// The lines touched, and as many again as the jumps to each run and page cost.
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

    /// An offset in each line, with the tensor's number in its low bits.
    fn line_offsets(&self, block: &[Axis], tensor: usize) -> Vec<isize> {
        let backwards = block.iter().enumerate().filter(|(place, _)| self.within >> place & 1 == 1);
        let first: isize =
            backwards.map(|(_, axis)| axis.offsets(axis.extent - 1)[tensor].min(0)).sum();
        let in_run = (0..self.run_bytes).step_by(LINE).chain([self.run_bytes - 1]);
        let mut lines = in_run.map(|byte| (first + byte as isize) & !3 | tensor as isize).collect();
        expand(&mut lines, &self.between(block, tensor), |line, step| line + step[tensor]);
        lines
    }
}
