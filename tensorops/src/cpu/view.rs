//! Borrowed strided tensors of any rank, without ndarray's allocations.

use std::any::TypeId;
use std::marker::PhantomData;

use ndarray::{ArrayRef, Dimension};
use smallvec::SmallVec;

use crate::scalar::Scalar;
use crate::storage::Layout;

/// Invariant: for `'a`, each index within `layout.shape` leads from `start` to a valid element, and
/// the strides are empty (row-major) or one an axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct RawView<'a> {
    pub start: *const u8,
    pub layout: Layout<'a>,
    /// Whether the elements are the real type of a complex expression.
    pub real: bool,
}

/// A borrowed array of any rank, whose elements are `T` or `T::Real`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct View<'a, T>(pub(super) RawView<'a>, PhantomData<&'a T>);

/// A mutably borrowed array of any rank.
// Invariant: as a view's, and also no two indices lead to the same element.
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(super) RawView<'a>, PhantomData<&'a mut T>);

// SAFETY: a view stands for a shared borrow of elements, which `Scalar` makes `Sync`.
unsafe impl<T: Scalar> Send for View<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Scalar> Sync for View<'_, T> {}

fn same<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

/// Panics unless every index of `layout`, counted from `offset`, falls within `len` elements.
fn check_bounds(len: usize, offset: usize, layout: Layout<'_>) {
    let Layout { shape, strides } = layout;
    assert!(
        strides.is_empty() || strides.len() == shape.len(),
        "a view needs a stride for each axis"
    );
    if shape.contains(&0) {
        return;
    }
    let count =
        shape.iter().try_fold(1_isize, |count, &extent| count.checked_mul(extent.try_into().ok()?));
    let count = count.expect("a view has too many elements") as i128;
    // With the count in range, no sum below can overflow.
    let (mut low, mut high) = (offset as i128, offset as i128);
    if strides.is_empty() {
        high += count - 1;
    }
    for (&extent, &stride) in shape.iter().zip(strides) {
        let reach = (extent - 1) as i128 * stride as i128;
        *(if reach < 0 { &mut low } else { &mut high }) += reach;
    }
    assert!(low >= 0 && high < len as i128, "a view reaches outside its {len} elements");
}

/// The row-major layout of `shape`. Panics unless that has `len` elements.
#[inline]
fn row_major(len: usize, shape: &[usize]) -> Layout<'_> {
    let count = shape.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent));
    assert!(count == len && len <= isize::MAX as usize, "a shape does not fit its elements");
    Layout { shape, strides: &[] }
}

impl<'a, T: Scalar> View<'a, T> {
    #[inline]
    fn new<A: Scalar>(start: *const A, layout: Layout<'a>) -> Self {
        assert!(same::<A, T>() || same::<A, T::Real>(), "an operand must hold `T` or `T::Real`");
        Self(RawView { start: start.cast(), layout, real: !same::<A, T>() }, PhantomData)
    }

    /// Borrows an array.
    ///
    /// # Panics
    /// Unless `A` is `T` or `T::Real`.
    #[inline]
    pub fn of<A: Scalar, D: Dimension>(array: &'a ArrayRef<A, D>) -> Self {
        Self::new(array.as_ptr(), Layout { shape: array.shape(), strides: array.strides() })
    }

    /// Views `elements` through `layout`, whose index zero is at `offset`.
    ///
    /// # Panics
    /// If the view would reach outside `elements`, or unless `A` is `T` or `T::Real`.
    pub fn strided<A: Scalar>(elements: &'a [A], offset: usize, layout: Layout<'a>) -> Self {
        check_bounds(elements.len(), offset, layout);
        Self::new(elements.as_ptr().wrapping_add(offset), layout)
    }

    #[inline]
    pub(crate) fn row_major(elements: &'a [T], shape: &'a [usize]) -> Self {
        Self::new(elements.as_ptr(), row_major(elements.len(), shape))
    }

    /// The extents and strides.
    #[inline]
    pub fn layout(&self) -> Layout<'a> {
        self.0.layout
    }

    /// The block of this shape that begins at the index `starts`.
    pub(crate) fn part(self, starts: &[usize], shape: &'a [usize]) -> Self {
        let RawView { start, layout, real } = self.0;
        let lengths = [starts.len(), layout.shape.len(), layout.strides.len()];
        assert!(lengths == [shape.len(); 3], "a part has its view's rank");
        let mut offset = 0;
        for (axis, &extent) in layout.shape.iter().enumerate() {
            let inside = starts[axis] < extent && shape[axis] <= extent - starts[axis];
            assert!(inside || shape.contains(&0), "a part lies within its view");
            offset =
                (starts[axis] as isize).wrapping_mul(layout.strides[axis]).wrapping_add(offset);
        }
        let size = if real { size_of::<T::Real>() } else { size_of::<T>() };
        let part = RawView {
            start: start.wrapping_offset(offset.wrapping_mul(size as isize)),
            layout: Layout { shape, ..layout },
            real,
        };
        Self(part, PhantomData)
    }

    /// Whether the elements are `A`s.
    pub fn holds<A: Scalar>(&self) -> bool {
        if self.0.real { same::<A, T::Real>() } else { same::<A, T>() }
    }

    /// The same view for an expression in `U`, if its elements are `U` or `U::Real`.
    pub fn cast<U: Scalar>(self) -> Option<View<'a, U>> {
        let view = View(RawView { real: !self.holds::<U>(), ..self.0 }, PhantomData);
        (self.holds::<U>() || self.holds::<U::Real>()).then_some(view)
    }

    pub(crate) fn rank_zero_value(&self) -> Option<T> {
        let RawView { start, layout, real } = self.0;
        // SAFETY: by the invariant, the one index of rank 0 leads to an element of the flagged type.
        layout.shape.is_empty().then(|| unsafe { super::general::read::<T>(start, 0, real, false) })
    }
}

impl<'a, T: Scalar> ViewMut<'a, T> {
    #[inline]
    fn new(start: *mut T, layout: Layout<'a>) -> Self {
        Self(RawView { start: start.cast_const().cast(), layout, real: false }, PhantomData)
    }

    /// Borrows an array.
    #[inline]
    pub fn of<D: Dimension>(array: &'a mut ArrayRef<T, D>) -> Self {
        Self::new(array.as_mut_ptr(), Layout { shape: array.shape(), strides: array.strides() })
    }

    /// Views `elements` through `layout`, whose index zero is at `offset`.
    ///
    /// # Panics
    /// If the view would reach outside `elements`, or its axes do not nest so that none overlap.
    pub fn strided(elements: &'a mut [T], offset: usize, layout: Layout<'a>) -> Self {
        check_bounds(elements.len(), offset, layout);
        if !layout.shape.contains(&0) {
            let axes = layout.strides.iter().zip(layout.shape).filter(|axis| *axis.1 > 1);
            let mut axes: SmallVec<[_; 8]> =
                axes.map(|(stride, extent)| (stride.unsigned_abs(), *extent)).collect();
            axes.sort_unstable();
            axes.iter().fold(0, |reach, &(stride, extent)| {
                assert!(stride > reach, "the axes of a mutable view overlap");
                reach + (extent - 1) * stride
            });
        }
        Self::new(elements.as_mut_ptr().wrapping_add(offset), layout)
    }

    #[inline]
    pub(crate) fn row_major(elements: &'a mut [T], shape: &'a [usize]) -> Self {
        Self::new(elements.as_mut_ptr(), row_major(elements.len(), shape))
    }

    /// The extents and strides.
    #[inline]
    pub fn layout(&self) -> Layout<'a> {
        self.0.layout
    }

    #[inline]
    pub(crate) fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut(self.0, PhantomData)
    }

    /// Borrows it as an operand.
    pub fn view(&self) -> View<'_, T> {
        View(self.0, PhantomData)
    }
}
