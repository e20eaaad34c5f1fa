//! Matrices with known spectra, made and checked by plain loops.

use tensorops_ad::ndarray::{Array2, ArrayRef, ArrayRef2, Dimension};
use tensorops_ad::num_complex::Complex64;

use crate::rule::{Number, Random};

pub fn adjoint<T: Number>(a: &ArrayRef2<T>) -> Array2<T> {
    a.t().mapv(T::conj)
}

pub fn scaled<T: Number>(a: &ArrayRef2<T>, values: &[f64]) -> Array2<T> {
    Array2::from_shape_fn(a.dim(), |(i, j)| a[[i, j]] * T::from_parts(values[j], 0.0))
}

/// The greatest difference of two elements.
pub fn distance<T: Number, D: Dimension>(a: &ArrayRef<T, D>, b: &ArrayRef<T, D>) -> f64 {
    assert_eq!(a.dim(), b.dim());
    let sizes = a.iter().zip(b).map(|(&a, &b)| Into::<Complex64>::into(a - b).norm());
    sizes.max_by(f64::total_cmp).unwrap_or(0.0)
}

/// Orthonormal columns, by Gram-Schmidt done twice.
pub fn isometry<T: Number>(random: &mut Random, rows: usize, columns: usize) -> Array2<T> {
    let mut q: Array2<T> = random.generic((rows, columns));
    for j in 0..columns {
        let (done, mut x) = (q.slice(tensorops_ad::ndarray::s![.., ..j]), q.column(j).to_owned());
        for _ in 0..2 {
            x = &x - &done.dot(&adjoint(&done).dot(&x));
        }
        let length = Into::<Complex64>::into(x.mapv(T::conj).dot(&x)).re.sqrt();
        q.column_mut(j).assign(&x.mapv(|x| x * T::from_parts(length.recip(), 0.0)));
    }
    q
}

pub fn with_singular_values<T: Number>(
    random: &mut Random,
    [rows, columns]: [usize; 2],
    values: &[f64],
) -> Array2<T> {
    let [u, v] = [rows, columns].map(|side| isometry(random, side, values.len()));
    scaled(&u, values).dot(&adjoint(&v))
}

pub fn with_eigenvalues<T: Number>(random: &mut Random, values: &[f64]) -> Array2<T> {
    let u = isometry(random, values.len(), values.len());
    scaled(&u, values).dot(&adjoint(&u))
}
