//! Test arrays, and the plain loops that results are held against.

use std::iter::Sum;

use tensorops::Scalar;
use tensorops::ndarray::{Array, ArrayRef, Dimension, IntoDimension};
use tensorops::num_complex::Complex64;

/// Small whole numbers, so that sums are exact in any order.
pub fn real<S: IntoDimension>(shape: S, seed: u64) -> Array<f64, S::Dim> {
    let mut state = seed;
    Array::from_shape_simple_fn(shape.into_dimension(), || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 40) % 9) as f64 - 4.0
    })
}

pub fn complex<S: IntoDimension + Clone>(shape: S, seed: u64) -> Array<Complex64, S::Dim> {
    let mut parts = real(shape.clone(), seed + 1000).into_iter();
    real(shape, seed).mapv(|re| Complex64::new(re, parts.next().unwrap()))
}

/// The sum of `term` over `0..extent`.
pub fn sum<T: Sum>(extent: usize, term: impl FnMut(usize) -> T) -> T {
    (0..extent).map(term).sum()
}

/// The array of this shape whose elements `element` gives.
pub fn table<T, S: IntoDimension>(
    shape: S,
    element: impl FnMut(<S::Dim as Dimension>::Pattern) -> T,
) -> Array<T, S::Dim> {
    Array::from_shape_fn(shape.into_dimension(), element)
}

type Matrix<T> = ArrayRef<T, tensorops::ndarray::Ix2>;

pub fn product<T: Scalar>(a: &Matrix<T>, b: &Matrix<T>) -> tensorops::ndarray::Array2<T> {
    table((a.nrows(), b.ncols()), |(i, j)| {
        (0..a.ncols()).fold(T::zero(), |total, k| total + a[[i, k]] * b[[k, j]])
    })
}
