//! Products of Householder reflections in faer's blocked form, and the QR decomposition into them.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply_sequence,
    apply_block_householder_transpose_on_the_left_in_place_with_conj as apply_transposed_block,
    upgrade_householder_factor,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, MatMut, MatRef, Par};

use crate::columns::Columns;
use crate::field::Field;
use crate::reduce::triangularise;

/// Up to this many columns are factored one by one. faer joins the factors of blocks from this size
/// up without computing them again.
const NARROW: usize = 8;

/// Fills in the triangular factor of the reflections below the diagonal of `basis`.
fn block_factor<T: Field>(mut factor: MatMut<'_, T>, basis: MatRef<'_, T>, taus: &[f64]) {
    taus.iter().enumerate().for_each(|(j, &tau)| factor[(j, j)] = tau.into());
    upgrade_householder_factor(factor, basis, taus.len(), 1, Par::Seq);
}

/// The factors of each block of the reflections below the diagonal of `basis`.
pub fn block_factors<T: Field>(basis: MatRef<'_, T>, taus: &[f64]) -> Mat<T> {
    let block = recommended_block_size::<T>(basis.nrows(), taus.len());
    let mut factors = Mat::zeros(block, taus.len());
    for (taus, first) in taus.chunks(block).zip((0..).step_by(block)) {
        let columns = first..first + taus.len();
        block_factor(
            factors.get_mut(..taus.len(), columns.clone()),
            basis.get(first.., columns),
            taus,
        );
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

/// Factors as many columns from `first` on as `factor` has, and applies the adjoint of their
/// reflections to the later ones before `end`. It halves them, so that most work is matrix products.
fn factor_panel<T: Field>(
    a: &mut Columns<T>,
    first: usize,
    end: usize,
    mut factor: MatMut<'_, T>,
    stack: &mut MemStack,
) {
    let width = factor.ncols();
    let columns = first..first + width;
    if width <= NARROW {
        let taus = &mut [0.0; NARROW][..width];
        triangularise(a, first, taus);
        block_factor(factor.rb_mut(), a.view().get(first.., columns.clone()), taus);
    } else {
        let half = width.div_ceil(2).next_multiple_of(NARROW);
        let (left, _, _, right) = factor.rb_mut().split_at_mut(half, half);
        factor_panel(a, first, columns.end, left, stack);
        factor_panel(a, first + half, columns.end, right, stack);
        let basis = a.view().get(first.., columns.clone());
        upgrade_householder_factor(factor.rb_mut(), basis, width, half, Par::Seq);
    }
    if columns.end < end {
        let (basis, later) = a.view_mut().get_mut(first.., first..end).split_at_col_mut(width);
        apply_transposed_block(basis.rb(), factor.rb(), Conj::Yes, later, Par::Seq, stack);
    }
}

/// A QR decomposition, with Q still in reflections.
///
/// faer's own estimates the rank as it goes, and drops what is left of a column if that is under
/// 16 ε for each row. In a tall matrix, that is far above rounding.
pub struct Qr<T> {
    /// R on and above the diagonal, and the reflections below.
    packed: Columns<T>,
    factors: Mat<T>,
}

impl<T: Field> Qr<T> {
    /// For a matrix that is scaled to one, as a whole or in each column.
    pub fn new(mut packed: Columns<T>) -> Self {
        let (rows, columns) = (packed.rows, packed.count);
        let (size, block) = (rows.min(columns), recommended_block_size::<T>(rows, columns));
        let mut factors = Mat::zeros(block, size);
        let mut scratch = MemBuffer::new(apply_scratch::<T>(rows, block, columns));
        for first in (0..size).step_by(block) {
            let width = block.min(size - first);
            let factor = factors.get_mut(..width, first..first + width);
            factor_panel(&mut packed, first, columns, factor, MemStack::new(&mut scratch));
        }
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
