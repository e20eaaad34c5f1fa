//! Eigenvalues of a tridiagonal matrix by Sturm counts, which vectorise over the trial points.
//!
//! Values share the work until an interval parts them, so the many small values of a decaying
//! spectrum cost little.

use std::ops::Range;

use crate::threads::share;

/// Enough points at a time to hide the latency of a division.
const LANES: usize = 32;

/// The values with these numbers, in ascending order, lie within `low..high`.
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub numbers: Range<usize>,
}

/// Replaces each point by the number of eigenvalues below it.
#[inline(always)]
fn count_below(diagonal: &[f64], squares: &[f64], points: &mut [f64; LANES]) {
    let (mut pivots, mut counts) = ([1.0_f64; LANES], [0_u64; LANES]);
    for (&d, &square) in diagonal.iter().zip(squares) {
        for lane in 0..LANES {
            // A zero pivot makes the next one infinite, and the count is still right.
            pivots[lane] = (d - points[lane]) - square / pivots[lane];
            counts[lane] += pivots[lane].to_bits() >> 63;
        }
    }
    *points = counts.map(|count| count as f64);
}

/// The eigenvalues in `whole`, in descending order, each within `accuracy`.
pub fn eigenvalues(diagonal: &[f64], beside: &[f64], whole: Interval, accuracy: f64) -> Vec<f64> {
    let squares = beside.iter().map(|e| (e * e).max(1e-100));
    let squares: Vec<f64> = [1e-100].into_iter().chain(squares).collect();
    let (end, mut values) = (whole.numbers.end, vec![0.0; whole.numbers.len()]);
    let (mut open, mut next, mut counts) = (vec![whole], Vec::new(), Vec::new());
    while !open.is_empty() {
        // With few intervals, the idle lanes cut each into more parts.
        let cuts = (LANES / open.len()).max(1);
        let step = 1.0 / (cuts + 1) as f64;
        let point = |interval: &Interval, cut: usize| {
            interval.low + (interval.high - interval.low) * (step * (cut + 1) as f64)
        };
        counts.clear();
        for interval in &open {
            counts.extend((0..cuts).map(|cut| point(interval, cut)));
        }
        counts.resize(counts.len().next_multiple_of(LANES), 0.0);
        share(counts.as_chunks_mut().0, 8 * diagonal.len(), &|groups| {
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    for points in groups {
                        count_below(diagonal, &squares, points);
                    }
                },
            );
        });
        for (interval, counts) in open.drain(..).zip(counts.chunks(cuts)) {
            let (mut low, mut first) = (interval.low, interval.numbers.start);
            for cut in 0..=cuts {
                let (high, last) = match counts.get(cut) {
                    Some(&count) => {
                        (point(&interval, cut), (count as usize).clamp(first, interval.numbers.end))
                    }
                    None => (interval.high, interval.numbers.end),
                };
                if first < last {
                    if high - low <= accuracy || high <= low.next_up() {
                        values[end - last..end - first].fill(0.5 * (low + high));
                    } else {
                        next.push(Interval { low, high, numbers: first..last });
                    }
                }
                (low, first) = (high, last);
            }
        }
        std::mem::swap(&mut open, &mut next);
    }
    values
}
