//! The geometry of views. Each operation maps one strided window to another, so they all stack.

use std::sync::Arc;

use ndarray::SliceInfoElem;
use smallvec::smallvec;
use tensorops::Error;

use super::form::{Axes, Form, Strides, count};
use crate::failure::refuse;

/// A strided, possibly conjugated, part of a run of numbers.
#[derive(Clone, Debug)]
pub struct Window {
    pub form: Arc<Form>,
    pub offset: usize,
    /// Never set on real numbers.
    pub conj: bool,
}

impl From<Arc<Form>> for Window {
    fn from(form: Arc<Form>) -> Self {
        Self { form, offset: 0, conj: false }
    }
}

/// A place on an axis, counted from the end if negative.
fn from_either_end(index: isize, extent: usize) -> Option<usize> {
    usize::try_from(index).ok().or(extent.checked_add_signed(index))
}

impl Window {
    fn moved(&self, shift: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let (mut shape, mut strides) = (Axes::new(), Strides::new());
        for (extent, stride) in axes {
            shape.push(extent);
            strides.push(stride);
        }
        let form = Form::new(self.form.kind, shape, strides);
        let offset = if form.len == 0 { 0 } else { self.offset.wrapping_add_signed(shift) };
        Self { form, offset, conj: self.conj }
    }

    fn axis(&self, axis: usize) -> (usize, isize) {
        (self.form.shape[axis], self.form.strides[axis])
    }

    fn axes_from(&self, first: usize) -> impl Iterator<Item = (usize, isize)> {
        (first..self.form.rank()).map(|axis| self.axis(axis))
    }

    pub fn conjugated(&self) -> Self {
        Self { conj: !self.conj && self.form.kind.is_complex(), ..self.clone() }
    }

    /// The listed axes, in that order. Any other is fixed at index 0.
    pub fn permuted(&self, axes: &[usize]) -> Self {
        self.moved(0, axes.iter().map(|&axis| self.axis(axis)))
    }

    /// The diagonal of the first `rank` axes.
    pub fn diagonal(&self, rank: usize) -> Self {
        let extent = self.form.shape[..rank].iter().min().map_or(1, |&least| least);
        let diagonal = (extent, self.form.strides[..rank].iter().sum());
        self.moved(0, [diagonal].into_iter().chain(self.axes_from(rank)))
    }

    /// Fixes the axes from `first` on at `index`, which is in range.
    pub fn indexed(&self, first: usize, index: &[usize]) -> Self {
        let steps = index.iter().zip(&self.form.strides[first..]);
        let shift = steps.map(|(&place, stride)| place as isize * stride).sum();
        let before = self.axes_from(0).take(first);
        self.moved(shift, before.chain(self.axes_from(first + index.len())))
    }

    /// `extent` places of an axis from `start` on, which are in range.
    pub fn narrowed(&self, axis: usize, start: usize, extent: usize) -> Self {
        let axes = self.axes_from(0).enumerate();
        let axes = axes.map(|(n, old)| if n == axis { (extent, old.1) } else { old });
        self.moved(start as isize * self.form.strides[axis], axes)
    }

    /// ndarray's slicing, of as many leading axes as `cuts` names.
    pub fn sliced(&self, cuts: &[SliceInfoElem]) -> Result<Self, Error> {
        let (mut axes, mut shift, mut axis) = (smallvec::SmallVec::<[_; 6]>::new(), 0, 0);
        for &cut in cuts {
            if cut.is_new_axis() {
                axes.push((1, 0));
                continue;
            }
            let (extent, stride) = self.axis(axis);
            let place = |index, most| from_either_end(index, extent).filter(|&place| place < most);
            let first = match cut {
                SliceInfoElem::Slice { step: 0, .. } => {
                    refuse!(Shape, "the slice of axis {axis} has a step of 0")
                }
                SliceInfoElem::Slice { start, end, step } => {
                    let end = end.map_or(Some(extent), |end| place(end, extent + 1));
                    place(start, extent + 1).zip(end).map(|(start, end)| {
                        let taken = end.saturating_sub(start).div_ceil(step.unsigned_abs());
                        axes.push((taken, if taken > 1 { stride * step } else { 0 }));
                        if step < 0 { end.saturating_sub(1) } else { start }
                    })
                }
                SliceInfoElem::Index(index) => place(index, extent),
                SliceInfoElem::NewAxis => unreachable!("it was handled above"),
            };
            let Some(first) = first else {
                refuse!(Shape, "`{cut}` is out of range for axis {axis}, of extent {extent}");
            };
            shift += first as isize * stride;
            axis += 1;
        }
        Ok(self.moved(shift, axes.into_iter().chain(self.axes_from(axis))))
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self, Error> {
        count(shape)?;
        let own = &self.form.shape;
        let mut pairs = own.iter().rev().zip(shape.iter().rev());
        if own.len() > shape.len() || pairs.any(|(&from, &to)| from != to && from != 1) {
            refuse!(Shape, "shape {own:?} does not broadcast to {shape:?}");
        }
        let added = std::iter::repeat_n(0, shape.len() - own.len());
        let strides = added.chain(self.form.strides.iter().copied());
        Ok(self.moved(0, shape.iter().copied().zip(strides)))
    }

    /// The same elements in row-major order under a shape of the same size, if strides can say it.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut strides: Strides = smallvec![0; shape.len()];
        let mut old =
            (0..self.form.rank()).rev().map(|axis| self.axis(axis)).filter(|axis| axis.0 > 1);
        // The evenly spaced run of old elements that new axes have yet to take, from the fastest on.
        let (mut left, mut step) = (1, 0);
        for axis in (0..shape.len()).rev().filter(|_| self.form.len > 0) {
            while left % shape[axis] != 0 {
                let (extent, stride) = old.next()?;
                if left == 1 {
                    step = stride;
                } else if stride != step * left as isize {
                    return None;
                }
                left *= extent;
            }
            strides[axis] = step;
            (left, step) = (left / shape[axis], step * shape[axis] as isize);
        }
        Some(self.moved(0, shape.iter().copied().zip(strides)))
    }

    /// Complex numbers as a last axis of two reals, unless they are conjugated.
    pub fn as_real(&self) -> Option<Self> {
        let axes = self.axes_from(0).map(|(extent, stride)| (extent, 2 * stride));
        let (shape, strides) = axes.chain([(2, 1)]).unzip();
        let form = Form::new(self.form.kind.real(), shape, strides);
        (!self.conj).then_some(Self { form, offset: 2 * self.offset, conj: false })
    }

    /// A last axis of two reals as complex numbers, if each pair lies where one would.
    pub fn as_complex(&self) -> Option<Self> {
        let rank = self.form.rank() - 1;
        let strides = self.form.strides[..rank].iter().map(|stride| stride / 2).collect();
        let form = Form::new(self.form.kind.complex(), self.form.shape[..rank].into(), strides);
        let fits = self.holds_groups() && self.offset.is_multiple_of(2);
        fits.then_some(Self { form, offset: self.offset / 2, conj: false })
    }

    /// Whether the last axis is a run of neighbours, and every other steps by whole runs.
    pub fn holds_groups(&self) -> bool {
        let last = self.form.rank() - 1;
        let (width, stride) = self.axis(last);
        let whole = |stride: &isize| stride % width as isize == 0;
        self.form.len == 0
            || (stride == 1 || width == 1) && self.form.strides[..last].iter().all(whole)
    }
}
