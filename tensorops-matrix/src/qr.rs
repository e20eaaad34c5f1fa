//! QR with a positive diagonal, and the inverse that its derivative needs.

use crate::field::{Field, loaded, row_major, scale_of};
use crate::householder::Qr;
use crate::{Failure, Numbers};

pub fn qr<T: Field>(a: &[T], shape: [usize; 2]) -> Result<[Numbers; 2], Failure> {
    if a.is_empty() {
        return Ok([T::numbers(Vec::new()), T::numbers(Vec::new())]);
    }
    // Q does not depend on the scale of a column, so a small one need not underflow beside a large one.
    let (mut matrix, mut scales) = (loaded(a, shape, 1.0, false), Vec::with_capacity(shape[1]));
    for j in 0..matrix.count {
        let column = &mut matrix.column_mut(j)[..shape[0]];
        let scale = scale_of(column)?;
        let reciprocal = scale.recip();
        column.iter_mut().for_each(|x| *x = *x * reciprocal);
        scales.push(scale);
    }
    let factored = Qr::new(matrix);
    let (mut q, mut r) = (factored.q(), factored.r());
    let phases: Vec<T> = (0..r.rows).map(|i| r[(i, i)].phase()).collect();
    for (j, &phase) in phases.iter().enumerate() {
        q.column_mut(j).iter_mut().for_each(|x| *x *= phase);
    }
    for (j, &scale) in scales.iter().enumerate() {
        for (i, (x, phase)) in r.column_mut(j).iter_mut().zip(&phases).enumerate().take(j + 1) {
            *x = if i == j { x.size().into() } else { *x * phase.conjugate() } * scale;
            if !x.parts().iter().all(|part| part.is_finite()) {
                return Err(Failure::NotFinite);
            }
        }
    }
    Ok([row_major(q.view(), |x| x), row_major(r.view(), |x| x)])
}

pub fn invert_upper<T: Field>(r: &[T], n: usize) -> Numbers {
    let mut inverse = vec![T::from(0.0); n * n];
    for i in (0..n).rev() {
        let (row, below) = inverse[i * n..].split_at_mut(n);
        row[i] = 1.0.into();
        for (k, solved) in (i + 1..).zip(below.chunks_exact(n)) {
            let factor = r[i * n + k];
            row[k..].iter_mut().zip(&solved[k..]).for_each(|(x, &y)| *x -= factor * y);
        }
        let pivot = r[i * n + i];
        let reciprocal = pivot.phase().conjugate() * pivot.size().recip();
        row[i..].iter_mut().for_each(|x| *x *= reciprocal);
    }
    T::numbers(inverse)
}
