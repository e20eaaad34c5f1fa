//! Reading and writing parts of a `Var`.

use ndarray::{ArrayRef, Dimension, IntoDimension, Ix0, Ix1, Ix2, RemoveAxis, SliceArg};
use tensorops::Error;
use tensorops::storage::Element;

use super::{IntoAxis, IntoVar, PerAxis, Var};
use crate::failure::OrPanic;
use crate::graph::Node;
use crate::rules::Mode;
use crate::value::{Points, Window};

#[track_caller]
pub(super) fn check_index(index: &[usize], shape: &[usize]) {
    let inside =
        index.len() == shape.len() && index.iter().zip(shape).all(|(place, extent)| place < extent);
    assert!(inside, "index {index:?} is out of range for shape {shape:?}");
}

#[track_caller]
pub(super) fn check_place(place: usize, axis: usize, shape: &[usize]) {
    assert!(
        place < shape[axis],
        "index {place} is out of range for axis {axis} of shape {shape:?}"
    );
}

#[track_caller]
pub(super) fn check_axis(axis: impl IntoAxis, rank: usize) -> usize {
    let axis = axis.into_axis();
    assert!(axis < rank, "there is no axis {axis} in a `Var` of rank {rank}");
    axis
}

#[track_caller]
pub(super) fn check_cuts<D: Dimension>(cuts: &impl SliceArg<D>, shape: &[usize]) {
    let count = cuts.in_ndim();
    assert!(count == shape.len(), "a slice of {count} axes does not fit shape {shape:?}");
}

/// Writes `source` over the part of `whole` that `part` picks, at the cost of that part's elements.
pub(super) fn replace(
    whole: &mut Node,
    source: Node,
    part: impl Fn(&Window) -> Result<Window, Error>,
) -> Result<(), Error> {
    let base = whole.value.form().packed(whole.kind());
    let window = part(&base.clone().into())?;
    let source = source.broadcast(&window.form.shape)?;
    whole.write(&base, window, &source, Mode::Replace);
    whole.value.mark_patched();
    Ok(())
}

impl<T: Element> Var<T, Ix2> {
    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.len_of(0)
    }

    /// The number of columns.
    pub fn ncols(&self) -> usize {
        self.len_of(1)
    }

    /// A view of one row. It panics if there is none such.
    #[track_caller]
    pub fn row(&self, index: usize) -> Var<T, Ix1> {
        self.index_axis(0, index)
    }

    /// A view of one column. It panics if there is none such.
    #[track_caller]
    pub fn column(&self, index: usize) -> Var<T, Ix1> {
        self.index_axis(1, index)
    }

    /// The rows, as [`Self::axis_iter`] gives them.
    pub fn rows(
        &self,
    ) -> impl ExactSizeIterator<Item = Var<T, Ix1>> + DoubleEndedIterator + use<T> {
        self.axis_iter(0)
    }

    /// The columns, as [`Self::axis_iter`] gives them.
    pub fn columns(
        &self,
    ) -> impl ExactSizeIterator<Item = Var<T, Ix1>> + DoubleEndedIterator + use<T> {
        self.axis_iter(1)
    }
}

/// Every method here panics if an axis or index is out of range, or if shapes do not fit.
impl<T: Element, D: Dimension> Var<T, D> {
    #[track_caller]
    pub(super) fn axis(&self, axis: impl IntoAxis) -> usize {
        check_axis(axis, self.ndim())
    }

    /// The extent of an axis.
    #[track_caller]
    pub fn len_of(&self, axis: impl IntoAxis) -> usize {
        self.shape()[self.axis(axis)]
    }

    /// One element. Its gradient costs one element too.
    #[track_caller]
    pub fn get<Form>(&self, index: impl PerAxis<Form>) -> Var<T, Ix0> {
        let index = index.into_dim();
        check_index(index.slice(), self.shape());
        // A view would share the numbers, and the next `set` would have to copy them all.
        Var::from_node(self.node.index(0, index.slice()).stored(|element| element.copied()))
    }

    /// Replaces one element.
    #[track_caller]
    pub fn set<IndexForm, Form>(
        &mut self,
        index: impl PerAxis<IndexForm>,
        element: impl IntoVar<T, Form>,
    ) {
        let index = index.into_dim();
        check_index(index.slice(), self.shape());
        replace(self.node_mut(), element.into_node(), |whole| Ok(whole.indexed(0, index.slice())))
            .or_panic();
    }

    /// A view of the part that ndarray's `s![..]` names.
    #[track_caller]
    pub fn slice<I: SliceArg<D>>(&self, cuts: I) -> Var<T, I::OutDim> {
        check_cuts(&cuts, self.shape());
        Var::from_node(self.node.try_view(|window| window.sliced(cuts.as_ref())).or_panic())
    }

    /// Replaces the part that `s![..]` names with `source`, which broadcasts to it.
    #[track_caller]
    pub fn assign_slice<Form>(&mut self, cuts: impl SliceArg<D>, source: impl IntoVar<T, Form>) {
        check_cuts(&cuts, self.shape());
        replace(self.node_mut(), source.into_node(), |whole| whole.sliced(cuts.as_ref()))
            .or_panic();
    }

    /// A view with one axis fixed at `index`.
    #[track_caller]
    pub fn index_axis(&self, axis: impl IntoAxis, index: usize) -> Var<T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let axis = self.axis(axis);
        check_place(index, axis, self.shape());
        Var::from_node(self.node.index(axis, &[index]))
    }

    /// The views at each index of an axis: rows for axis 0, columns for axis 1. They share one
    /// gradient buffer, and those that are skipped are never built.
    #[track_caller]
    pub fn axis_iter<A: IntoAxis>(
        &self,
        axis: A,
    ) -> impl ExactSizeIterator<Item = Var<T, D::Smaller>> + DoubleEndedIterator + use<T, D, A>
    where
        D: RemoveAxis,
    {
        let (axis, node) = (self.axis(axis), self.node.clone());
        (0..self.shape()[axis]).map(move |index| Var::from_node(node.index(axis, &[index])))
    }

    /// The listed places of an axis, in that order. The gradients of a repeated one add up.
    #[must_use]
    #[track_caller]
    pub fn select(&self, axis: impl IntoAxis, indices: &[usize]) -> Self {
        let axis = self.axis(axis);
        for &place in indices {
            check_place(place, axis, self.shape());
        }
        let points =
            Points { axes: axis..axis + 1, count: indices.len(), indices: indices.to_vec() };
        Self::from_node(self.node.take(points))
    }

    /// The elements at a list of points. The gradients of a repeated one add up.
    #[track_caller]
    pub fn gather<Form>(&self, points: &[impl PerAxis<Form> + Clone]) -> Var<T, Ix1> {
        self.at_points(points.iter().cloned().map(PerAxis::into_dim))
    }

    /// The elements where `keep` is true, in row-major order.
    #[track_caller]
    pub fn mask(&self, keep: &ArrayRef<bool, impl Dimension>) -> Var<T, Ix1> {
        let (own, given) = (self.shape(), keep.shape());
        assert!(own == given, "a mask of shape {given:?} does not fit shape {own:?}");
        self.at_points(
            keep.indexed_iter().filter(|point| *point.1).map(|point| point.0.into_dimension()),
        )
    }

    #[track_caller]
    fn at_points(&self, list: impl Iterator<Item = impl Dimension>) -> Var<T, Ix1> {
        let mut points = Points { axes: 0..self.ndim(), count: 0, indices: Vec::new() };
        for point in list {
            check_index(point.slice(), self.shape());
            points.indices.extend_from_slice(point.slice());
            points.count += 1;
        }
        Var::from_node(self.node.take(points))
    }
}
