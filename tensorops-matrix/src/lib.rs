//! The dense matrix decompositions behind the `linalg` feature of `tensorops`. Use them through that
//! crate: this interface may change in any release.
//!
//! Nothing public is generic, so faer is compiled here, once for real and once for complex numbers.
//! A matrix is reduced to a real band, all values come from that, and only then does the caller say
//! which vectors it wants. The others are never computed.

mod band;
mod bisection;
mod columns;
mod eigh;
mod field;
mod filter;
mod gauge;
mod householder;
mod lanes;
mod orthonormal;
mod qr;
mod reduce;
mod svd;
mod threads;
mod whole;

use num_complex::Complex64;

/// The elements of a matrix, row by row.
#[derive(Clone, Copy, Debug)]
pub enum Elements<'a> {
    /// Real numbers.
    Real(&'a [f64]),
    /// Complex numbers.
    Complex(&'a [Complex64]),
}

/// The elements of a new matrix, row by row.
#[derive(Clone, Debug)]
pub enum Numbers {
    /// Real numbers.
    Real(Vec<f64>),
    /// Complex numbers.
    Complex(Vec<Complex64>),
}

/// Why there is no decomposition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// An element is NaN or infinite, or one of the result would be.
    NotFinite,
    /// The anti-Hermitian part has this share of the norm.
    NotHermitian(f64),
    /// An iteration did not end.
    NoConvergence,
}

/// The vectors that a caller wants, once it has seen the values.
#[derive(Clone, Debug)]
pub struct Wanted {
    /// Positions in the list of values.
    pub order: Vec<usize>,
    /// How many of the first of them get a fixed gauge.
    pub gauged: usize,
    /// Neighbours this close are equal but for rounding, so their vectors may be mixed.
    pub noise: f64,
}

/// Chooses vectors, given all the values in descending order.
pub type Choose<'a> = &'a mut dyn FnMut(&[f64]) -> Wanted;

/// The wanted part of `A = left diag(values) right`.
#[derive(Clone, Debug)]
pub struct Spectrum {
    /// A column for each value.
    pub left: Numbers,
    /// In the wanted order.
    pub values: Vec<f64>,
    /// A row for each value. An eigendecomposition has none, since it is the adjoint of `left`.
    pub right: Option<Numbers>,
    /// For each gauged column of `left`, the row that was made real and positive.
    pub pivots: Vec<usize>,
}

macro_rules! on_either {
    ($elements:expr, $a:ident => $body:expr) => {
        match $elements {
            Elements::Real($a) => $body,
            Elements::Complex($a) => $body,
        }
    };
}

/// The singular value decomposition.
///
/// # Errors
/// If an element is not finite, or the solver fails.
pub fn svd(a: Elements<'_>, shape: [usize; 2], choose: Choose<'_>) -> Result<Spectrum, Failure> {
    on_either!(a, a => svd::svd(a, shape, choose))
}

/// The eigendecomposition of the Hermitian part of an `n` by `n` matrix.
///
/// # Errors
/// As [`svd`], and if the matrix is far from Hermitian.
pub fn eigh(a: Elements<'_>, n: usize, choose: Choose<'_>) -> Result<Spectrum, Failure> {
    on_either!(a, a => eigh::eigh(a, n, choose))
}

/// The thin factors Q and R, where the diagonal of R is real and not negative. Q has orthonormal
/// columns whatever the rank.
///
/// # Errors
/// If an element is not finite, or one of R overflows.
pub fn qr(a: Elements<'_>, shape: [usize; 2]) -> Result<[Numbers; 2], Failure> {
    on_either!(a, a => qr::qr(a, shape))
}

/// The inverse of an upper triangular `n` by `n` matrix with no zero on its diagonal.
pub fn invert_upper(r: Elements<'_>, n: usize) -> Numbers {
    on_either!(r, r => qr::invert_upper(r, n))
}
