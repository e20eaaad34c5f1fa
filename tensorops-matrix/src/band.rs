//! The real band that a reduction leaves: all of its values, and the vectors of some.
//!
//! Vectors come from inverse iteration and are checked against the band. Where they fall short, and
//! for small matrices, faer solves the whole band. Of its two algorithms, the faster is checked too.

use faer::Mat;
use pulp::Simd;

use crate::bisection::{Interval, eigenvalues};
use crate::columns::Columns;
use crate::filter::filter;
use crate::lanes::{add_scaled, dot, vectorised};
use crate::orthonormal::orthonormalise;
use crate::threads::both;
use crate::whole::{self, Algorithm, Whole};
use crate::{Choose, Failure, Wanted};

/// Up to this size, solving the whole band is as quick.
const SMALL: usize = 16;
/// Passes of inverse iteration. One is the rule, and a second settles tight clusters.
const PASSES: usize = 3;

/// A symmetric tridiagonal matrix.
///
/// A bidiagonal one stands here as its Golub-Kahan form: twice the size, with a zero diagonal. The
/// positive eigenvalues of that are the singular values, and its vectors interleave the right and
/// the left singular vectors.
pub struct Band {
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    /// 1 for eigenvectors, 2 for singular vectors.
    sides: usize,
}

/// The wanted values, and a matrix of vectors for each side: right, then left.
pub struct Solved {
    pub wanted: Wanted,
    pub values: Vec<f64>,
    pub vectors: Vec<Columns<f64>>,
}

impl Band {
    pub fn tridiagonal(diagonal: Vec<f64>, beside: Vec<f64>) -> Self {
        Self { diagonal, beside, sides: 1 }
    }

    /// From the entries of an upper bidiagonal matrix, row by row.
    pub fn bidiagonal(entries: Vec<f64>) -> Self {
        Self { diagonal: vec![0.0; entries.len() + 1], beside: entries, sides: 2 }
    }

    fn size(&self) -> usize {
        self.diagonal.len() / self.sides
    }

    /// Gershgorin's bound on the eigenvalues.
    fn bound(&self) -> f64 {
        let beside = |i: usize| self.beside.get(i).map_or(0.0, |e| e.abs());
        let rows = self.diagonal.iter().enumerate();
        rows.fold(0.0, |most, (i, d)| most.max(d.abs() + beside(i) + beside(i.wrapping_sub(1))))
    }

    /// Solves `scale` times the band.
    pub fn solve(&self, scale: f64, choose: Choose<'_>) -> Result<Solved, Failure> {
        let (n, bound) = (self.size(), self.bound());
        let (values, whole) = if n <= SMALL || bound == 0.0 {
            let (values, vectors) = self.whole(Algorithm::QrIteration)?;
            (values, Some(vectors))
        } else {
            let (high, end) = (1.01 * bound, self.diagonal.len());
            let low = if self.sides == 1 { -high } else { 0.0 };
            let all = Interval { low, high, numbers: end - n..end };
            (eigenvalues(&self.diagonal, &self.beside, all, 0.25 * f64::EPSILON * bound), None)
        };
        let scaled: Vec<f64> = values.iter().map(|value| value * scale).collect();
        if !scaled.iter().all(|value| value.is_finite()) {
            return Err(Failure::NotFinite);
        }
        let wanted = choose(&scaled);
        let chosen =
            |values: &[f64]| wanted.order.iter().map(|&place| values[place]).collect::<Vec<_>>();
        let columns = |all: Vec<Mat<f64>>| {
            let pick = |all: &Mat<f64>| {
                let mut picked = Columns::zeros(n, wanted.order.len());
                for (j, &place) in wanted.order.iter().enumerate() {
                    picked.column_mut(j)[..n].copy_from_slice(all.col_as_slice(place));
                }
                picked
            };
            all.iter().map(pick).collect()
        };
        let divided = |values: &[f64]| {
            let mut sides: Vec<_> = columns(self.whole(Algorithm::DivideAndConquer).ok()?.1);
            self.settle(&mut sides, values, n as f64 * f64::EPSILON * bound).then_some(sides)
        };
        let vectors = match whole {
            Some(all) => columns(all),
            None => {
                let values = &chosen(&values);
                match self.iterate(values, bound).or_else(|| divided(values)) {
                    Some(vectors) => vectors,
                    None => columns(self.whole(Algorithm::QrIteration)?.1),
                }
            }
        };
        Ok(Solved { values: chosen(&scaled), vectors, wanted })
    }

    /// Orthonormal vectors for `values`, if their residuals come down to rounding.
    fn iterate(&self, values: &[f64], bound: f64) -> Option<Vec<Columns<f64>>> {
        let (n, rounding) = (self.size(), f64::EPSILON * bound);
        // Each vector starts from its own stretch of one list of random numbers.
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<f64> = (0..2 * (n + values.len())).map(|_| random.f64() - 0.5).collect();
        let start = |side| {
            let mut vectors = Columns::zeros(n, values.len());
            (0..values.len()).for_each(|j| {
                vectors.column_mut(j)[..n].copy_from_slice(&noise[side * n + 2 * j..][..n])
            });
            vectors
        };
        let mut sides: Vec<_> = (0..self.sides).map(start).collect();
        let tolerance = (16.0 + 2.0 * (self.diagonal.len() as f64).sqrt()) * rounding;
        for pass in 1..=PASSES {
            // The values of a multiplet scatter by some roundings, and the filter must cover them all.
            let width = (4 * pass) as f64 * rounding;
            filter(&self.diagonal, &self.beside, values, width, &mut sides);
            if self.settle(&mut sides, values, tolerance) {
                return Some(sides);
            }
        }
        None
    }

    /// Makes the vectors orthonormal. Returns whether their residuals are then within `tolerance`.
    fn settle(&self, sides: &mut [Columns<f64>], values: &[f64], tolerance: f64) -> bool {
        let orthonormal = match sides {
            [right, left] => {
                let steps = self.size() * values.len().pow(2) / 32;
                both(steps, || orthonormalise(right), || orthonormalise(left)) == (true, true)
            }
            _ => orthonormalise(&mut sides[0]),
        };
        orthonormal && are_settled(&Rows::of(self), sides, values, tolerance)
    }

    fn whole(&self, algorithm: Algorithm) -> Result<Whole, Failure> {
        match self.sides {
            1 => whole::tridiagonal(&self.diagonal, &self.beside, self.bound(), algorithm),
            _ => whole::bidiagonal(&self.beside, self.bound(), algorithm),
        }
    }
}

/// The band as it acts on one side's vectors: a column each for its diagonal, and for the entries
/// right and left of that.
struct Rows(Columns<f64>);

impl Rows {
    fn of(band: &Band) -> Self {
        let mut rows = Columns::zeros(band.size(), 3);
        for i in 0..band.size() {
            let (place, beside) = (band.sides * (i + 1) - 1, |place: usize| {
                band.beside.get(place).copied().unwrap_or(0.0)
            });
            rows[(i, 0)] = if band.sides == 1 { band.diagonal[i] } else { band.beside[2 * i] };
            (rows[(i, 1)], rows[(i, 2)]) = (beside(place), beside(place.wrapping_sub(band.sides)));
        }
        Self(rows)
    }

    /// `product` becomes the diagonal, and the chosen entries right and left of it, times `x`.
    #[inline(always)]
    fn times(&self, x: &[f64], [right, left]: [bool; 2], product: &mut [f64]) {
        product.iter_mut().zip(self.0.column(0)).zip(x).for_each(|((y, d), x)| *y = d * x);
        if right {
            product
                .iter_mut()
                .zip(self.0.column(1))
                .zip(&x[1..])
                .for_each(|((y, e), x)| *y += e * x);
        }
        if left {
            product[1..]
                .iter_mut()
                .zip(&self.0.column(2)[1..])
                .zip(x)
                .for_each(|((y, e), x)| *y += e * x);
        }
    }
}

vectorised! {
    fn are_settled(
        rows: &'a Rows,
        sides: &'a mut [Columns<f64>],
        values: &'a [f64],
        tolerance: f64
    ) -> bool = are_settled_on
}

/// Whether every residual is within `tolerance`, once each left singular vector has the sign that
/// suits its right one.
#[inline(always)]
fn are_settled_on<S: Simd>(
    simd: S,
    rows: &Rows,
    sides: &mut [Columns<f64>],
    values: &[f64],
    tolerance: f64,
) -> bool {
    let (last, mut settled) = (sides.len() - 1, true);
    let residual = &mut vec![0.0; rows.0.height()][..];
    for (j, &value) in values.iter().enumerate() {
        for side in 0..=last {
            rows.times(sides[side].column(j), [side == 0, side == last], residual);
            let other = sides[last - side].column_mut(j);
            if side < last && dot(simd, other, residual) < 0.0 {
                other.iter_mut().for_each(|x| *x = -*x);
            }
            add_scaled(simd, residual, -value, other);
            settled &= dot(simd, residual, residual) <= tolerance * tolerance;
        }
    }
    settled
}
