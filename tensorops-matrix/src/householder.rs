//! Products of Householder reflections, as faer's reductions leave them.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_sequence,
    upgrade_householder_factor,
};
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::reborrow::Reborrow;
use faer::{Conj, Mat, MatMut, MatRef, Par};

use crate::columns::Columns;
use crate::field::Field;

/// The factors of each block of the reflections below the diagonal of `basis`.
pub fn block_factors<T: Field>(basis: MatRef<'_, T>, taus: &[f64]) -> Mat<T> {
    let block = recommended_block_size::<T>(basis.nrows(), taus.len());
    let mut factors = Mat::zeros(block, taus.len());
    for (taus, first) in taus.chunks(block).zip((0..).step_by(block)) {
        let (size, columns) = (taus.len(), first..first + taus.len());
        let mut factor = factors.get_mut(..size, columns.clone());
        taus.iter().enumerate().for_each(|(j, &tau)| factor[(j, j)] = tau.into());
        upgrade_householder_factor(factor, basis.get(first.., columns), size, 1, Par::Seq);
    }
    factors
}

/// Multiplies `target` by the reflections below the diagonal of `basis`.
pub fn reflect<T: Field>(
    basis: MatRef<'_, T>,
    factors: MatRef<'_, T>,
    conj: Conj,
    target: MatMut<'_, T>,
) {
    let mut scratch =
        MemBuffer::new(apply_scratch::<T>(basis.nrows(), factors.nrows(), target.ncols()));
    apply_sequence(basis, factors, conj, target, Par::Seq, MemStack::new(&mut scratch));
}

/// A QR decomposition, with Q still in reflections.
pub struct Qr<T> {
    /// R on and above the diagonal, and the reflections below.
    packed: Columns<T>,
    factors: Mat<T>,
}

impl<T: Field> Qr<T> {
    pub fn new(mut packed: Columns<T>) -> Self {
        let (rows, columns) = (packed.rows, packed.count);
        let mut factors = Mat::zeros(recommended_block_size::<T>(rows, columns), rows.min(columns));
        let scratch =
            qr_in_place_scratch::<T>(rows, columns, factors.nrows(), Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(scratch);
        qr_in_place(
            packed.view_mut(),
            factors.as_mut(),
            Par::Seq,
            MemStack::new(&mut scratch),
            Default::default(),
        );
        Self { packed, factors }
    }

    pub fn r(&self) -> Columns<T> {
        let size = self.factors.ncols();
        let mut r = Columns::zeros(size, self.packed.count);
        for j in 0..r.count {
            let height = size.min(j + 1);
            r.column_mut(j)[..height].copy_from_slice(&self.packed.column(j)[..height]);
        }
        r
    }

    /// The thin Q.
    pub fn q(&self) -> Columns<T> {
        let (size, block) = (self.factors.ncols(), self.factors.nrows());
        let mut q = Columns::zeros(self.packed.rows, size);
        (0..size).for_each(|j| q[(j, j)] = 1.0.into());
        // A block of reflections leaves the columns before it as they are.
        for first in (0..size).step_by(block).rev() {
            let columns = first..size.min(first + block);
            let (basis, factors) =
                (self.packed.view().get(first.., columns.clone()), self.factors.get(.., columns));
            reflect(basis, factors, Conj::No, q.view_mut().get_mut(first.., first..));
        }
        q
    }

    /// The thin Q times `x`.
    pub fn times(&self, x: &Columns<T>) -> Columns<T> {
        let mut product = Columns::zeros(self.packed.rows, x.count);
        for j in 0..x.count {
            product.column_mut(j)[..x.rows].copy_from_slice(&x.column(j)[..x.rows]);
        }
        reflect(
            self.packed.view().get(.., ..x.rows),
            self.factors.rb(),
            Conj::No,
            product.view_mut(),
        );
        product
    }
}

/// Real vectors with a phase on each row, and zeros below them down to `rows`.
pub fn phased<T: Field>(vectors: &Columns<f64>, phases: &[T], rows: usize) -> Columns<T> {
    let mut matrix = Columns::zeros(rows, vectors.count);
    for j in 0..vectors.count {
        let entries = phases.iter().zip(vectors.column(j));
        for (to, (&phase, &x)) in matrix.column_mut(j).iter_mut().zip(entries) {
            *to = phase * x;
        }
    }
    matrix
}
