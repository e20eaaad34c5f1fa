//! A column-major matrix whose columns are aligned and padded, so that loops need no edge cases.

use faer::{MatMut, MatRef};

use crate::field::Field;
use crate::lanes::PADDING;

/// Invariant: the padding below each column, and the columns that pad the last group, hold zeros.
pub struct Columns<T> {
    elements: Vec<T>,
    /// Where the first cache line begins.
    start: usize,
    pub stride: usize,
    pub rows: usize,
    pub count: usize,
}

impl<T: Field> Columns<T> {
    pub fn zeros(rows: usize, count: usize) -> Self {
        let height = rows.max(1).next_multiple_of(PADDING);
        // At a large power of two apart, the entries of a row would share few cache sets.
        let stride = height + if height.is_multiple_of(128) { PADDING } else { 0 };
        let elements = vec![T::from(0.0); stride * count.next_multiple_of(PADDING) + PADDING];
        let start = elements.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
        Self { elements, start, stride, rows, count }
    }

    /// The rows with their padding.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.rows.next_multiple_of(PADDING)
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &[T] {
        &self.elements[self.start + j * self.stride..][..self.height()]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [T] {
        let [column] = self.group_mut(j, 0);
        column
    }

    /// `N` columns from `first` on, from row `top` down.
    #[inline(always)]
    pub fn group_mut<const N: usize>(&mut self, first: usize, top: usize) -> [&mut [T]; N] {
        let (height, stride) = (self.height(), self.stride);
        let mut columns = self.elements[self.start + first * stride..].chunks_exact_mut(stride);
        let mut group: [&mut [T]; N] = std::array::from_fn(|_| &mut [][..]);
        for column in &mut group {
            *column = &mut columns.next().expect("the columns are padded")[top..height];
        }
        group
    }

    /// The columns one after another, each `stride` long.
    #[inline(always)]
    pub fn flat_mut(&mut self) -> &mut [T] {
        &mut self.elements[self.start..][..self.stride * self.count]
    }

    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_column_major_slice_with_stride(
            &self.elements[self.start..],
            self.rows,
            self.count,
            self.stride,
        )
    }

    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        let (rows, count, stride) = (self.rows, self.count, self.stride);
        MatMut::from_column_major_slice_mut(self.flat_mut(), stride, count).subrows_mut(0, rows)
    }
}

impl<T> std::ops::Index<(usize, usize)> for Columns<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        &self.elements[self.start + j * self.stride + i]
    }
}

impl<T> std::ops::IndexMut<(usize, usize)> for Columns<T> {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        &mut self.elements[self.start + j * self.stride + i]
    }
}
