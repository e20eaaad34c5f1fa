//! All values and vectors of a band at once, by faer.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{
    ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd_scratch,
    tridiagonal_self_adjoint_evd,
};
use faer::linalg::svd::{ComputeSvdVectors, SvdParams, svd, svd_scratch};
use faer::{Auto, ColRef, Mat, Par};

use crate::Failure;

/// Entries under this share of the norm are dropped, since products of them would underflow and stall
/// the iteration.
const NEGLIGIBLE: f64 = f64::EPSILON * f64::EPSILON;

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    QrIteration,
    /// Faster on a long band, but it can go wrong without saying so, as on graded ones.
    DivideAndConquer,
}

impl Algorithm {
    /// The size from which faer divides.
    fn threshold(self, default: usize) -> usize {
        if self == Self::QrIteration { usize::MAX } else { default }
    }
}

/// The values in descending order, and a matrix of vectors for each side: right, then left.
pub type Whole = (Vec<f64>, Vec<Mat<f64>>);

fn flushed(entry: f64, norm: f64) -> f64 {
    if entry.abs() < NEGLIGIBLE * norm { 0.0 } else { entry }
}

pub fn tridiagonal(
    diagonal: &[f64],
    beside: &[f64],
    norm: f64,
    algorithm: Algorithm,
) -> Result<Whole, Failure> {
    let n = diagonal.len();
    let beside: Vec<f64> = beside.iter().map(|&entry| flushed(entry, norm)).collect();
    let mut params: SelfAdjointEvdParams = Auto::<f64>::auto();
    let scratch =
        self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, params.into());
    params.recursion_threshold = algorithm.threshold(params.recursion_threshold);
    let (mut values, mut vectors) = (Diag::<f64>::zeros(n), Mat::zeros(n, n));
    tridiagonal_self_adjoint_evd(
        ColRef::from_slice(diagonal).as_diagonal(),
        ColRef::from_slice(&beside).as_diagonal(),
        values.as_mut(),
        Some(vectors.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        params.into(),
    )
    .or(Err(Failure::NoConvergence))?;
    let values = values.column_vector().iter().rev().copied().collect();
    Ok((values, vec![vectors.reverse_cols().to_owned()]))
}

/// From the entries of an upper bidiagonal matrix, row by row.
pub fn bidiagonal(entries: &[f64], norm: f64, algorithm: Algorithm) -> Result<Whole, Failure> {
    let n = entries.len().div_ceil(2);
    let entry = |i: usize, j: usize| match j.wrapping_sub(i) {
        // The iteration copes with any diagonal, so a diagonal matrix keeps its smallest values.
        0 if algorithm == Algorithm::QrIteration => entries[i + j],
        0 | 1 => flushed(entries[i + j], norm),
        _ => 0.0,
    };
    let (mut params, thin): (SvdParams, _) = (Auto::<f64>::auto(), ComputeSvdVectors::Thin);
    params.recursion_threshold = algorithm.threshold(params.recursion_threshold);
    let scratch = svd_scratch::<f64>(n, n, thin, thin, Par::Seq, params.into());
    let (mut values, mut left, mut right) =
        (Diag::<f64>::zeros(n), Mat::zeros(n, n), Mat::zeros(n, n));
    // `thin_svd` would read faer's global parallelism, and panic if the program has disabled that.
    svd(
        Mat::from_fn(n, n, entry).as_ref(),
        values.as_mut(),
        Some(left.as_mut()),
        Some(right.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        params.into(),
    )
    .or(Err(Failure::NoConvergence))?;
    let values = values.column_vector().iter().map(|value| value.abs()).collect();
    Ok((values, vec![right, left]))
}
