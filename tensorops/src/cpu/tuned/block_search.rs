//! Searches for the block shape that a cost model likes best.
//!
//! A `cost` is `None` for a block that is too large.

use smallvec::SmallVec;

use super::block_walk::MAX_RAGGED;
use crate::cpu::cost;
use crate::cpu::nest::{self, Axis, B, C, Loops};

/// About `wanted`, so that the blocks of an axis are of nearly one size, and a multiple of `quantum`.
/// An axis that is short, or only a quarter longer than wanted, stays whole.
fn even(extent: usize, wanted: usize, quantum: usize) -> usize {
    if extent <= (wanted + wanted / 4).max(4) {
        return extent;
    }
    let size = extent.div_ceil(extent.div_ceil(wanted));
    if wanted >= quantum { size.next_multiple_of(quantum).min(extent) } else { size }
}

fn priced(axes: &[Axis], block: &[Axis], cost: impl Fn(&[Axis]) -> Option<f64>) -> Option<f64> {
    let ragged =
        axes.iter().zip(block).filter(|(axis, part)| axis.extent % part.extent != 0).count();
    (ragged <= MAX_RAGGED)
        .then(|| cost(block))?
        .map(|cost| cost * (1.0 + cost::SHARE_FOR_RAGGED_AXIS * ragged as f64))
}

/// The positions of the axes that move in `tensor`, the fastest first.
fn by_stride(axes: &[Axis], tensor: usize) -> SmallVec<[usize; 16]> {
    let mut places: SmallVec<[usize; 16]> =
        (0..axes.len()).filter(|&place| axes[place].strides[tensor] != 0).collect();
    places.sort_unstable_by_key(|&place| axes[place].strides[tensor].unsigned_abs());
    places
}

/// The best of the blocks that cover some of B's fastest elements and some of C's.
pub(super) fn spanning(
    axes: &[Axis],
    quantum: usize,
    cost: impl Fn(&[Axis]) -> Option<f64>,
) -> Loops {
    let orders = [B, C].map(|tensor| by_stride(axes, tensor));
    let covering = |counts: [usize; 2]| {
        let mut block: Loops = axes.iter().map(|axis| Axis { extent: 1, ..*axis }).collect();
        for (order, mut left) in orders.iter().zip(counts) {
            for &place in order {
                if left > 1 {
                    let size =
                        even(axes[place].extent, left, if place == order[0] { quantum } else { 1 });
                    block[place].extent = block[place].extent.max(size);
                    left = if size < axes[place].extent { 1 } else { (left + size / 2) / size };
                }
            }
        }
        block
    };
    let doublings = || {
        std::iter::successors(Some(quantum), |&count| {
            (count < nest::count(axes)).then_some(2 * count)
        })
    };
    let mut best = (f64::INFINITY, covering([1; 2]));
    for in_b in doublings() {
        let blocks = doublings().map(|in_c| covering([in_b, in_c]));
        let mut any_fits = false;
        for (cost, block) in blocks.map_while(|block| Some((priced(axes, &block, &cost)?, block))) {
            any_fits = true;
            if cost < best.0 {
                best = (cost, block);
            }
        }
        if !any_fits {
            break;
        }
    }
    best.1
}

/// Grows `block`, each time along the axis that gains most for the room it takes, while any gains.
///
/// Only an axis that comes next in some tensor, among those of its `group`, may grow.
pub(super) fn grown(
    axes: &[Axis],
    mut block: Loops,
    quantum: impl Fn(usize) -> usize,
    group: impl Fn(&Axis) -> usize,
    cost: impl Fn(&[Axis]) -> Option<f64>,
) -> Loops {
    let orders = [0, 1, 2].map(|tensor| by_stride(axes, tensor));
    let mut least = priced(axes, &block, &cost).unwrap_or(f64::MAX);
    loop {
        let mut next_up = 0_u64;
        for order in &orders {
            let mut seen_groups = 0;
            for &place in order.iter().filter(|&&place| block[place].extent < axes[place].extent) {
                let group = 1 << group(&axes[place]);
                next_up |= u64::from(seen_groups & group == 0) << place;
                seen_groups |= group;
            }
        }
        let (mut best, mut bar) = (None, cost::MIN_GAIN_OF_GROWTH);
        for place in (0..axes.len()).filter(|place| next_up >> place & 1 == 1) {
            let now = block[place].extent;
            let sizes = [2 * now, now + now / 2]
                .map(|wanted| even(axes[place].extent, wanted, quantum(place)));
            let fitting = sizes.into_iter().filter(|&size| size > now).find_map(|size| {
                block[place].extent = size;
                priced(axes, &block, &cost).map(|cost| (size, cost))
            });
            block[place].extent = now;
            if let Some((size, cost)) = fitting {
                // Scaled to a doubling, so that a smaller step is not at a disadvantage.
                let gain = (1.0 - cost / least) / (2.0 - 2.0 * now as f64 / size as f64);
                if gain > bar {
                    (best, bar) = (Some((place, size, cost)), gain);
                }
            }
        }
        let Some((place, size, cost)) = best else {
            return block;
        };
        (block[place].extent, least) = (size, cost);
    }
}
