//! Inverse iteration on a tridiagonal matrix T, for many shifts at once.
//!
//! The imaginary part of `(T - shift - i width)^-1` is a Lorentzian of T. One solve damps other
//! eigenvectors by the square of their distance, and treats those within `width` alike, so a
//! multiplet does not collapse to one vector. No pivot is smaller than `width`, so no rows swap.

use crate::columns::Columns;
use crate::threads::share;

const LANES: usize = 16;
type Lanes = [f64; LANES];

/// One row of the factored systems: the reciprocal of its pivot, and its right side over the pivot.
#[derive(Clone, Copy, Default)]
struct Row {
    inverse: [Lanes; 2],
    solved: [Lanes; 2],
}

#[inline(always)]
fn solve(
    diagonal: &[f64],
    beside: &[f64],
    shifts: Lanes,
    width: f64,
    rows: &mut [Row],
    x: &mut [Lanes],
) {
    let mut above = Row::default();
    for (i, (row, x)) in rows.iter_mut().zip(&*x).enumerate() {
        let e = if i == 0 { 0.0 } else { beside[i - 1] };
        for lane in 0..LANES {
            let re = diagonal[i] - shifts[lane] - e * e * above.inverse[0][lane];
            let im = -width - e * e * above.inverse[1][lane];
            let reciprocal = 1.0 / (re * re + im * im);
            let (re, im) = (re * reciprocal, -im * reciprocal);
            let (a, b) = (x[lane] - e * above.solved[0][lane], -e * above.solved[1][lane]);
            (above.inverse[0][lane], above.inverse[1][lane]) = (re, im);
            (above.solved[0][lane], above.solved[1][lane]) = (a * re - b * im, a * im + b * re);
        }
        *row = above;
    }
    let mut below = [[0.0; LANES]; 2];
    for (i, (row, x)) in rows.iter().zip(x).enumerate().rev() {
        let e = beside.get(i).copied().unwrap_or(0.0);
        for lane in 0..LANES {
            let (re, im) = (e * row.inverse[0][lane], e * row.inverse[1][lane]);
            let (a, b) = (below[0][lane], below[1][lane]);
            below[0][lane] = row.solved[0][lane] - (a * re - b * im);
            below[1][lane] = row.solved[1][lane] - (a * im + b * re);
            // Entries far below rounding would only make subnormal products later on.
            let entry = below[1][lane] * width;
            x[lane] = if entry.abs() < 1e-60 { 0.0 } else { entry };
        }
    }
}

/// Filters each vector around its shift. The columns of `sides` hold a vector's entries in turn.
pub fn filter(
    diagonal: &[f64],
    beside: &[f64],
    shifts: &[f64],
    width: f64,
    sides: &mut [Columns<f64>],
) {
    let (n, stride, step) = (diagonal.len(), sides[0].stride, sides.len());
    let mut groups: Vec<_> = shifts.chunks(LANES).map(|shifts| (shifts, Vec::new())).collect();
    for side in sides {
        let parts = groups.iter_mut().zip(side.flat_mut().chunks_mut(stride * LANES));
        parts.for_each(|(group, columns)| group.1.push(columns));
    }
    share(&mut groups, 4 * n * LANES, &|groups| {
        let (mut rows, mut x) = (vec![Row::default(); n], vec![[0.0; LANES]; n]);
        for (shifts, sides) in groups {
            let mut each_entry = |x: &mut [Lanes], load: bool| {
                for (side, columns) in sides.iter_mut().enumerate() {
                    for (lane, column) in columns.chunks_exact_mut(stride).take(LANES).enumerate() {
                        let pairs = x[side..].chunks_mut(step).map(|x| &mut x[0][lane]).zip(column);
                        match load {
                            true => pairs.for_each(|(x, entry)| *x = *entry),
                            false => pairs.for_each(|(x, entry)| *entry = *x),
                        }
                    }
                }
            };
            each_entry(&mut x, true);
            let shifts = std::array::from_fn(|lane| shifts[lane.min(shifts.len() - 1)]);
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || solve(diagonal, beside, shifts, width, &mut rows, &mut x),
            );
            each_entry(&mut x, false);
        }
    });
}
