//! Between values and ndarray's arrays. A group's numbers are one more, last, axis of its value.

use std::any::TypeId;
use std::sync::Arc;

use ndarray::{Array, ArrayRef, ArrayView, Dimension, ShapeBuilder};
use tensorops::storage::Element;
use tensorops::{Error, Scalar};

use super::kind::renamed;
use super::{Axes, Elements, Form, Kind, Shared, Value, Window};

fn dimension<D: Dimension>(numbers: impl ExactSizeIterator<Item = usize>) -> D {
    let mut dim = D::zeros(numbers.len());
    dim.slice_mut().iter_mut().zip(numbers).for_each(|(to, from)| *to = from);
    dim
}

impl Value {
    /// Takes over an array's memory.
    #[track_caller]
    pub fn from_array<T: Element, D: Dimension>(array: Array<T, D>) -> Self {
        const { assert!(!T::Number::INTEGER, "a `Var` holds floats: integers have no gradient") };
        let width = T::WIDTH.unwrap_or(1);
        let shape = array.shape().iter().copied().chain(T::WIDTH).collect();
        let strides = array.strides().iter().map(|stride| stride.wrapping_mul(width as isize));
        let strides = strides.chain(T::WIDTH.map(|_| 1)).collect();
        let form = Form::new(Kind::of::<T::Number>(), shape, strides);
        let (elements, offset) = array.into_raw_vec_and_offset();
        let window = Window { form, offset: offset.unwrap_or(0) * width, conj: false };
        Self::new(Elements::of(T::into_numbers(elements).into()), window)
    }

    /// A copy of an array. A row-major one goes to pooled memory, which saves the page faults.
    pub fn copy_of<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self, Error> {
        let Some(elements) = array.as_slice() else {
            return Ok(Self::from_array(array.to_owned()));
        };
        let shape: Axes = array.shape().iter().copied().chain(T::WIDTH).collect();
        let mut copy = Self::try_unwritten(Form::row_major(Kind::of::<T::Number>(), &shape))?;
        let numbers = T::as_numbers(elements);
        let own = Shared::get_mut(&mut copy.elements).expect("it is new");
        own.numbers_mut()[..numbers.len()].copy_from_slice(numbers);
        Ok(copy)
    }

    /// The shape without a group's axis.
    pub fn shape_in<T: Element>(&self) -> &[usize] {
        &self.shape()[..self.form().rank() - usize::from(T::WIDTH.is_some())]
    }

    pub fn dimension<T: Element, D: Dimension>(&self) -> D {
        dimension(self.shape_in::<T>().iter().copied())
    }

    /// Whether an ndarray view can show it without a copy.
    pub fn is_viewable<T: Element>(&self) -> bool {
        !self.window.conj && (T::WIDTH.is_none() || self.window.holds_groups())
    }

    /// The view of a viewable value.
    pub fn as_array<T: Element, D: Dimension>(&self) -> ArrayView<'_, T, D> {
        let (form, dim) = (self.form(), self.dimension::<T, D>());
        if form.len == 0 {
            return ArrayView::from_shape(dim, &[]).expect("the shape is empty");
        }
        let (mut low, mut high) = (self.window.offset, self.window.offset);
        for (&extent, &stride) in form.shape.iter().zip(&form.strides) {
            let reach = (extent - 1) * stride.unsigned_abs();
            if stride < 0 { low -= reach } else { high += reach }
        }
        let width = T::WIDTH.unwrap_or(1) as isize;
        let strides = form.strides[..dim.ndim()].iter().map(|stride| (stride / width) as usize);
        let elements = T::from_numbers(&self.elements.numbers()[low..=high]);
        ArrayView::from_shape(dim.strides(dimension(strides)), elements)
            .expect("a window lies within its numbers")
    }

    /// An array, on the same memory if that came from one and nothing else shares it.
    pub fn into_array<T: Element, D: Dimension>(self) -> Array<T, D> {
        if TypeId::of::<T>() != TypeId::of::<T::Number>() {
            return self.into_row_major().as_array().to_owned();
        }
        let mut value = self.into_plain();
        let (form, dim) = (Arc::clone(value.form()), value.dimension::<T, D>());
        let whole = |elements: &&mut Elements| {
            form.len > 0 && elements.numbers::<T::Number>().len() == form.len
        };
        if let Some(numbers) = Shared::get_mut(&mut value.elements)
            .map(|memory| &mut **memory)
            .filter(whole)
            .and_then(Elements::take_vec::<T::Number>)
        {
            let strides = dimension(form.strides.iter().map(|&stride| stride as usize));
            return Array::from_shape_vec(dim.strides(strides), renamed(numbers))
                .expect("the form is dense");
        }
        value.as_array().to_owned()
    }
}
