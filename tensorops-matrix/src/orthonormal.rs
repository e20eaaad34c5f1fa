//! Block Gram-Schmidt, for vectors most of which are nearly orthogonal already.

use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, Par};
use pulp::Simd;

use crate::columns::Columns;
use crate::lanes::{add_scaled, dot, vectorised};

const BLOCK: usize = 24;
/// A column that keeps this share of its length in a pass has lost no digits in it.
const SAFE: f64 = 0.5;
const PASSES: usize = 6;

vectorised! {
    fn normalise(
        block: &'a mut [f64],
        stride: usize,
        project: bool,
        random: &'a mut fastrand::Rng,
        rows: usize
    ) -> f64 = normalise_on
}

/// Normalises columns, each after taking out of it the earlier ones of `block` if `project`.
/// Returns the least length that it met.
#[inline(always)]
fn normalise_on<S: Simd>(
    simd: S,
    block: &mut [f64],
    stride: usize,
    project: bool,
    random: &mut fastrand::Rng,
    rows: usize,
) -> f64 {
    let mut least = f64::INFINITY;
    for first in (0..block.len()).step_by(stride) {
        let (x, later) = block[first..].split_at_mut(stride);
        let mut length = dot(simd, x, x).sqrt();
        least = least.min(length);
        if length < 1e-100 {
            x[..rows].fill_with(|| random.f64() - 0.5);
            length = dot(simd, x, x).sqrt();
        }
        let reciprocal = length.recip();
        x.iter_mut().for_each(|x| *x *= reciprocal);
        for y in later.chunks_exact_mut(stride).filter(|_| project) {
            let overlap = dot(simd, x, y);
            add_scaled(simd, y, -overlap, x);
        }
    }
    least
}

/// Makes each column orthonormal to those before it. Returns whether that worked.
pub fn orthonormalise(vectors: &mut Columns<f64>) -> bool {
    let (stride, rows, count) = (vectors.stride, vectors.rows, vectors.count);
    let (random, mut overlaps) = (&mut fastrand::Rng::with_seed(2), Mat::zeros(count, BLOCK));
    normalise(vectors.flat_mut(), stride, false, random, rows);
    (0..count).step_by(BLOCK).all(|first| {
        let width = BLOCK.min(count - first);
        (0..PASSES).any(|_| {
            let (done, rest) = vectors.view_mut().split_at_col_mut(first);
            let (mut block, mut overlaps) =
                (rest.subcols_mut(0, width), overlaps.get_mut(..first, ..width));
            matmul(
                overlaps.rb_mut(),
                Accum::Replace,
                done.rb().transpose(),
                block.rb(),
                1.0,
                Par::Seq,
            );
            matmul(block.rb_mut(), Accum::Add, done.rb(), overlaps.rb(), -1.0, Par::Seq);
            normalise(
                &mut vectors.flat_mut()[first * stride..][..width * stride],
                stride,
                true,
                random,
                rows,
            ) >= SAFE
        })
    })
}
