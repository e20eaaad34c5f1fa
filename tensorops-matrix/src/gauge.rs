//! Picks one basis among those that a decomposition allows, so that equal inputs but for rounding
//! give equal vectors but for rounding.

use std::ops::Range;

use crate::Wanted;
use crate::columns::Columns;
use crate::field::Field;

/// A pivot is the first row with this share of the greatest squared norm. The greatest itself would
/// not do: symmetric vectors have ties, which rounding would break. No simple ratio is near this one.
const SIGNIFICANT: f64 = 0.0137;

/// Gives each column of `left` a real, positive pivot, at which the later columns of its multiplet
/// are zero. `right` turns with it. Returns the pivots.
pub fn fix<T: Field>(
    left: &mut Columns<T>,
    mut right: Option<&mut Columns<T>>,
    values: &[f64],
    wanted: &Wanted,
) -> Vec<usize> {
    let (mut pivots, mut end) = (Vec::with_capacity(wanted.gauged), 0);
    let mut weights = vec![0.0; left.height()];
    for first in 0..wanted.gauged {
        if first == end {
            let equal = |value: &&f64| (*value - values[first]).abs() <= wanted.noise;
            end += values[first..wanted.gauged].iter().take_while(equal).count();
        }
        weights.fill(0.0);
        for j in first..end {
            weights.iter_mut().zip(left.column(j)).for_each(|(weight, x)| *weight += x.squared());
        }
        let greatest =
            weights.as_chunks::<4>().0.iter().fold([0.0; 4], |most, weights| {
                std::array::from_fn(|lane| {
                    if weights[lane] > most[lane] { weights[lane] } else { most[lane] }
                })
            });
        let least = SIGNIFICANT * greatest.into_iter().fold(0.0, f64::max);
        let pivot = weights.iter().position(|&weight| weight >= least).unwrap_or(0);
        let row: Vec<T> = (first..end).map(|j| left[(pivot, j)]).collect();
        for vectors in [Some(&mut *left), right.as_deref_mut()].into_iter().flatten() {
            gather(vectors, first..end, &row);
        }
        left[(pivot, first)] = left[(pivot, first)].size().into();
        pivots.push(pivot);
    }
    pivots
}

/// Turns `columns` by the rotations that take `row` to a positive first entry and zeros.
fn gather<T: Field>(vectors: &mut Columns<T>, columns: Range<usize>, row: &[T]) {
    let (first, phase, mut length) = (columns.start, row[0].phase().conjugate(), row[0].size());
    if phase != 1.0.into() {
        vectors.column_mut(first).iter_mut().for_each(|x| *x *= phase);
    }
    for (other, &entry) in columns.zip(row).skip(1).filter(|pair| pair.1.size().is_normal()) {
        let joint = length.hypot(entry.size());
        let (cosine, sine) = (length / joint, entry * joint.recip());
        let (xs, ys) = vectors.view_mut().two_cols_mut(first, other);
        for (x, y) in xs.iter_mut().zip(ys.iter_mut()) {
            (*x, *y) = (*x * cosine + *y * sine.conjugate(), *y * cosine - *x * sine);
        }
        length = joint;
    }
}
