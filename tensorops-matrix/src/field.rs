//! The two number types, and matrices of them on their way in and out.

use std::ops::{AddAssign, Mul, Sub, SubAssign};

use faer::MatRef;
use faer::traits::ComplexField;
use num_complex::Complex64;

use crate::columns::Columns;
use crate::lanes::Lanes;
use crate::{Failure, Numbers};

pub trait Field:
    ComplexField<Real = f64>
    + Lanes
    + Copy
    + From<f64>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f64, Output = Self>
    + AddAssign
    + SubAssign
    + 'static
{
    fn parts(self) -> [f64; 2];
    fn conjugate(self) -> Self;
    fn numbers(elements: Vec<Self>) -> Numbers;

    #[inline(always)]
    fn squared(self) -> f64 {
        let [re, im] = self.parts();
        if Self::IS_REAL { re * re } else { re * re + im * im }
    }

    #[inline(always)]
    fn size(self) -> f64 {
        let [re, im] = self.parts();
        if Self::IS_REAL { re.abs() } else { re.hypot(im) }
    }

    /// The number of size one in its direction.
    #[inline(always)]
    fn phase(self) -> Self {
        let size = self.size();
        match size {
            _ if !size.is_normal() => 1.0.into(),
            _ if Self::IS_REAL => self.parts()[0].signum().into(),
            _ => self * size.recip(),
        }
    }
}

impl Field for f64 {
    #[inline(always)]
    fn parts(self) -> [f64; 2] {
        [self, 0.0]
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        self
    }

    fn numbers(elements: Vec<Self>) -> Numbers {
        Numbers::Real(elements)
    }
}

impl Field for Complex64 {
    #[inline(always)]
    fn parts(self) -> [f64; 2] {
        [self.re, self.im]
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        self.conj()
    }

    fn numbers(elements: Vec<Self>) -> Numbers {
        Numbers::Complex(elements)
    }
}

/// A power of two near the largest element. Dividing by it is exact, and keeps squares in range.
pub fn scale_of<T: Field>(elements: &[T]) -> Result<f64, Failure> {
    // The exponents of floats order as their bits do, and NaN and infinity have the greatest.
    let exponent = |x: f64| ((x.to_bits() >> 52) & 0x7ff) as i16;
    let exponents = elements.iter().map(|x| x.parts().map(exponent));
    match exponents.fold(0, |most, [re, im]| most.max(re).max(im)) {
        0x7ff => Err(Failure::NotFinite),
        most => Ok(f64::from_bits((most.clamp(1, 0x7fd) as u64) << 52)),
    }
}

/// The side of the squares in which a transpose stays in the first cache.
pub const TILE: usize = 16;

/// `a / scale` for a row-major `a`, or its transpose.
pub fn loaded<T: Field>(
    a: &[T],
    [rows, columns]: [usize; 2],
    scale: f64,
    transpose: bool,
) -> Columns<T> {
    let factor = scale.recip();
    if transpose {
        let mut matrix = Columns::zeros(columns, rows);
        for (j, row) in a.chunks_exact(columns.max(1)).enumerate() {
            let pairs = matrix.column_mut(j).iter_mut().zip(row);
            pairs.for_each(|(to, &from)| *to = from * factor);
        }
        return matrix;
    }
    let mut matrix = Columns::zeros(rows, columns);
    for first in (0..rows).step_by(TILE) {
        for j in 0..columns {
            let column = matrix.column_mut(j)[first..rows].iter_mut().take(TILE);
            column.zip(first..).for_each(|(to, i)| *to = a[i * columns + j] * factor);
        }
    }
    matrix
}

/// The elements row by row, each through `map`.
pub fn row_major<T: Field>(matrix: MatRef<'_, T>, map: impl Fn(T) -> T) -> Numbers {
    let mut elements = Vec::with_capacity(matrix.nrows() * matrix.ncols());
    for row in matrix.row_iter() {
        elements.extend((0..row.ncols()).map(|j| map(row[j])));
    }
    T::numbers(elements)
}
