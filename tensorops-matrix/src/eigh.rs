//! The Hermitian eigendecomposition.

use faer::Conj;

use crate::band::{Band, Solved};
use crate::columns::Columns;
use crate::field::{Field, TILE, row_major, scale_of};
use crate::householder::{block_factors, phased, reflect};
use crate::lanes::PADDING;
use crate::reduce::tridiagonalise;
use crate::{Choose, Failure, Spectrum, gauge};

/// An anti-Hermitian part beyond this share of the norm is a mistake in the legs, not rounding.
const MOST_ASYMMETRY: f64 = 1e-3;

/// The lower triangle of the Hermitian part of `a / scale`, and the squares along its diagonal.
fn hermitian_part<T: Field>(a: &[T], n: usize, scale: f64) -> Result<Columns<T>, Failure> {
    let (mut lower, half) = (Columns::zeros(n, n), 0.5 / scale);
    let (mut even, mut odd) = (0.0, 0.0);
    for first in (0..n).step_by(TILE) {
        let end = n.min(first + TILE);
        for j in 0..end {
            let (start, mut sums) = (first.max(j), [0.0; 2]);
            let column = lower.column_mut(j)[start..end].iter_mut();
            for ((to, &above), i) in column.zip(&a[j * n + start..]).zip(start..) {
                let (below, above): (T, T) = (a[i * n + j] * half, above.conjugate() * half);
                *to = below + above;
                sums = [sums[0] + (below + above).squared(), sums[1] + (below - above).squared()];
            }
            (even, odd) = (even + sums[0], odd + sums[1]);
        }
    }
    for j in 0..n {
        for i in j / PADDING * PADDING..j {
            lower[(i, j)] = lower[(j, i)].conjugate();
        }
    }
    match (odd / (even + odd)).sqrt() {
        share if share > MOST_ASYMMETRY => Err(Failure::NotHermitian(share)),
        _ => Ok(lower),
    }
}

pub fn eigh<T: Field>(a: &[T], n: usize, choose: Choose<'_>) -> Result<Spectrum, Failure> {
    if n == 0 {
        return Ok(Spectrum {
            left: T::numbers(Vec::new()),
            values: Vec::new(),
            right: None,
            pivots: Vec::new(),
        });
    }
    let scale = scale_of(a)?;
    let mut reduced = hermitian_part(a, n, scale)?;
    let taus = tridiagonalise(&mut reduced);

    // A phase on each row and column makes the band real.
    let mut phases = vec![T::from(1.0)];
    (1..n).for_each(|i| phases.push((reduced[(i, i - 1)] * phases[i - 1]).phase()));
    let band = Band::tridiagonal(
        (0..n).map(|i| reduced[(i, i)].parts()[0]).collect(),
        (1..n).map(|i| reduced[(i, i - 1)].size()).collect(),
    );
    let Solved { wanted, values, vectors } = band.solve(scale, choose)?;

    let mut left = phased(&vectors[0], &phases, n);
    drop(vectors);
    let basis = reduced.view().get(1.., ..n - 1);
    reflect(
        basis,
        block_factors(basis, &taus).as_ref(),
        Conj::No,
        left.view_mut().get_mut(1.., ..),
    );
    drop(reduced);
    let pivots = gauge::fix(&mut left, None, &values, &wanted);
    Ok(Spectrum { left: row_major(left.view(), |x| x), values, right: None, pivots })
}
