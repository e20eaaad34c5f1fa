//! Splits a contraction that would leave lanes, registers or threads idle.

use super::call::Scale;
use super::cost;
use super::lower::Lowering;
use super::nest::{self, A, Axis, B, C, Loops, Nest};
use super::op::{Place, Wiring};

/// A split sum aims at no more parts than this, nor more bytes of partial results. To suit its axes,
/// it may take up to twice as many.
const MAX_PARTS: usize = 64;
const MAX_PARTIAL_BYTES: usize = 4 << 20;
/// Fewer parts do not repay adding them up, and fewer sums than this do not hide one another's latency.
const MIN_PARTS: usize = 4;
/// A part of a sum has at least this many points, and at least so many for each row of a square result.
const MIN_PART_DEPTH: usize = 256;
const MIN_PART_DEPTH_PER_ROW: usize = 4;
/// A part has the work of this many threads' least shares.
const SHARES_PER_PART: f64 = 4.0;

pub(super) struct RaggedParts {
    whole_vectors: Nest,
    end: Nest,
    /// Where the end starts.
    border: nest::Offsets,
}

impl Lowering<'_> {
    /// The nest in two, if C's fastest axis ends in a vector that is so empty that the last elements
    /// are faster as a step of their own, with other lanes. `cycles` prices a nest.
    pub(super) fn ragged_parts(
        &self,
        nest: &Nest,
        whole_cycles: f64,
        cycles: impl Fn(&Nest) -> f64,
    ) -> Option<RaggedParts> {
        let width = self.machine.vector_width()?;
        let extent = nest.axes.first().filter(|axis| !axis.is_summed())?.extent;
        let (ragged, vectors) = (extent % width, extent.div_ceil(width));
        let min_gain = (cost::NEGLIGIBLE_SHARE * whole_cycles).max(cost::STEP);
        let idle = whole_cycles * (width - ragged) as f64 / (vectors * width) as f64;
        // `idle` is what the empty lanes cost now. The new step will cost at least half of that.
        if vectors == 1 || ragged == 0 || 2 * ragged > width || idle < 2.0 * min_gain {
            return None;
        }
        let [whole_vectors, end] = [extent - ragged, ragged].map(|extent| {
            let mut part = nest.clone();
            part.axes[0].extent = extent;
            nest::fuse(&mut part.axes);
            part
        });
        let gains = cycles(&whole_vectors) + cycles(&end) + min_gain < whole_cycles;
        gains.then(|| RaggedParts {
            whole_vectors,
            end,
            border: nest.axes[0].offsets(extent - ragged),
        })
    }

    /// Adds the ops for the [`Self::ragged_parts`] of a nest.
    pub(super) fn split_ragged(&mut self, parts: RaggedParts, wiring: Wiring) {
        let places = [A, B, C].map(|tensor| self.moved(&parts.end, &wiring, tensor, parts.border));
        self.fused(parts.whole_vectors, wiring);
        self.fused(parts.end, Wiring { places, ..wiring });
    }

    /// Where a tensor of the nest is at these offsets.
    fn moved(&self, nest: &Nest, wiring: &Wiring, tensor: usize, offsets: nest::Offsets) -> Place {
        wiring.places[tensor].moved(offsets[tensor] * self.element_size(nest.real[tensor]) as isize)
    }

    /// Into how many parts to split a sum whose result is too small to keep threads or registers busy.
    pub(super) fn parts_of_sum(&self, nest: &Nest, cycles: f64) -> Option<usize> {
        let kept: usize =
            nest.axes.iter().filter(|axis| !axis.is_summed()).map(|axis| axis.extent).product();
        let depth = nest::count(&nest.axes) / kept;
        let is_latency_bound = kept < MIN_PARTS && depth >= MIN_PARTS * MIN_PART_DEPTH;
        let for_threads = ((cycles / (SHARES_PER_PART * cost::PER_WORKER)) as usize)
            .min(MAX_PARTS)
            .min(depth / (MIN_PART_DEPTH_PER_ROW * kept.isqrt()).max(MIN_PART_DEPTH))
            .min(MAX_PARTIAL_BYTES / self.call.element.size / kept);
        (is_latency_bound || for_threads >= MIN_PARTS)
            .then(|| 1 << for_threads.max(MIN_PARTS).ilog2())
    }

    /// Sums about `parts` pieces of the slowest summed axes apart, and then adds those up.
    pub(super) fn split_sum(&mut self, mut nest: Nest, wiring: Wiring, parts: usize) {
        let (mut summed, mut kept): (Loops, Loops) =
            nest.axes.iter().copied().partition(Axis::is_summed);
        // The last is slow in both operands, so cutting it leaves their runs whole.
        summed.sort_unstable_by_key(|axis| {
            axis.strides
                .iter()
                .filter(|&&stride| stride != 0)
                .map(|stride| stride.unsigned_abs())
                .min()
        });
        let mut total = Loops::new();
        let mut len = 1;
        let mut keep = |axis: &mut Axis| {
            total.push(Axis { strides: [0, len as isize, axis.strides[C]], ..*axis });
            axis.strides[C] = len as isize;
            len *= axis.extent;
        };
        kept.iter_mut().for_each(&mut keep);
        let (mut left, mut remainder) = (parts, None);
        while left > 1
            && let Some(mut axis) = summed.pop()
        {
            let mut pieces = axis;
            if axis.extent >= 2 * left {
                // An even count that divides the axis needs no step for a remainder.
                let mut counts = (left / 2 + 1..left + left / 2).rev();
                left = counts.find(|&n| n % 2 == 0 && axis.extent % n == 0).unwrap_or(left);
                let size = axis.extent / left;
                pieces = Axis { extent: left, strides: axis.offsets(size) };
                let rest = Axis { extent: axis.extent % left, ..axis };
                remainder = (rest.extent > 0).then(|| {
                    (
                        kept.iter().chain(&summed).chain([&rest]).copied().collect(),
                        axis.offsets(size * left),
                    )
                });
                axis.extent = size;
                summed.push(axis);
            }
            left /= pieces.extent;
            keep(&mut pieces);
            kept.push(pieces);
        }
        let real = nest.real[C];
        let partial = self.temporary(len, real);
        let [a, b, c] = wiring.places;
        let pieces = Wiring { places: [a, b, partial], alpha: Scale::ONE, beta: Scale::ZERO };
        nest.axes = kept.into_iter().chain(summed).collect();
        self.fused(nest.clone(), pieces);
        if let Some((axes, start)) = remainder {
            let [a, b] = [A, B].map(|side| self.moved(&nest, &wiring, side, start));
            self.fused(
                Nest { axes, ..nest },
                Wiring { places: [a, b, partial], beta: Scale::ONE, ..pieces },
            );
        }
        let total = Nest { axes: total, conj: [false; 2], real: [true, real, real], unary: true };
        self.fused(total, Wiring { places: [Place::ABSENT, partial, c], ..wiring });
        self.free(partial);
    }
}
