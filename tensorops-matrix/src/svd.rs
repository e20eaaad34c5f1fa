//! The singular value decomposition.

use faer::Conj;

use crate::band::{Band, Solved};
use crate::columns::Columns;
use crate::field::{Field, loaded, row_major, scale_of};
use crate::householder::{Qr, block_factors, phased, reflect};
use crate::reduce::bidiagonalise;
use crate::threads::both;
use crate::{Choose, Failure, Spectrum, gauge};

/// `A = U B V^H` for a matrix that is not wide, with B real and bidiagonal.
struct Bidiagonal<T> {
    /// The reflections of U below the diagonal, and those of V to the right of the band.
    packed: Columns<T>,
    /// For V and for U.
    taus: [Vec<f64>; 2],
    phases: [Vec<T>; 2],
}

impl<T: Field> Bidiagonal<T> {
    fn new(mut packed: Columns<T>) -> (Self, Band) {
        let (n, taus) = (packed.count, bidiagonalise(&mut packed));
        let (mut phases, mut entries) = ([vec![T::from(1.0)], Vec::new()], Vec::new());
        for i in 0..n {
            phases[1].push((packed[(i, i)] * phases[0][i]).phase());
            entries.push(packed[(i, i)].size());
            if i + 1 < n {
                phases[0].push((packed[(i, i + 1)].conjugate() * phases[1][i]).phase());
                entries.push(packed[(i, i + 1)].size());
            }
        }
        (Self { packed, taus, phases }, Band::bidiagonal(entries))
    }

    fn v_times(&self, vectors: &Columns<f64>) -> Columns<T> {
        let n = self.packed.count;
        let mut product = phased(vectors, &self.phases[0], n);
        let basis = self.packed.view().get(..n - 1, 1..).transpose();
        reflect(
            basis,
            block_factors(basis, &self.taus[0]).as_ref(),
            Conj::Yes,
            product.view_mut().get_mut(1.., ..),
        );
        product
    }

    fn u_times(&self, vectors: &Columns<f64>) -> Columns<T> {
        let mut product = phased(vectors, &self.phases[1], self.packed.rows);
        let basis = self.packed.view();
        reflect(basis, block_factors(basis, &self.taus[1]).as_ref(), Conj::No, product.view_mut());
        product
    }
}

pub fn svd<T: Field>(a: &[T], shape: [usize; 2], choose: Choose<'_>) -> Result<Spectrum, Failure> {
    if a.is_empty() {
        let empty = || T::numbers(Vec::new());
        return Ok(Spectrum {
            left: empty(),
            values: Vec::new(),
            right: Some(empty()),
            pivots: Vec::new(),
        });
    }
    let (scale, transposed) = (scale_of(a)?, shape[0] <= shape[1]);
    let tall = loaded(a, shape, scale, transposed);
    // QR runs at the speed of a matrix product, so it goes first where it shrinks the rest enough.
    let (qr, core) = if 2 * tall.rows > 3 * tall.count && a.len() > 4096 {
        let qr = Qr::new(tall);
        let r = qr.r();
        (Some(qr), r)
    } else {
        (None, tall)
    };
    let (reduced, band) = Bidiagonal::new(core);
    let Solved { wanted, values, vectors } = band.solve(scale, choose)?;
    let u_times = |vectors| {
        let product = reduced.u_times(vectors);
        qr.as_ref().map(|qr| qr.times(&product)).unwrap_or(product)
    };
    let steps = a.len() * values.len() / 64;
    let (mut right, mut left) =
        both(steps, || reduced.v_times(&vectors[0]), || u_times(&vectors[1]));
    drop((vectors, reduced, qr));
    if transposed {
        std::mem::swap(&mut left, &mut right);
        for vectors in [&mut left, &mut right].into_iter().filter(|_| !T::IS_REAL) {
            for j in 0..values.len() {
                vectors.column_mut(j).iter_mut().for_each(|x| *x = x.conjugate());
            }
        }
    }
    let pivots = gauge::fix(&mut left, Some(&mut right), &values, &wanted);
    let right = Some(row_major(right.view().transpose(), T::conjugate));
    Ok(Spectrum { left: row_major(left.view(), |x| x), values, right, pivots })
}
