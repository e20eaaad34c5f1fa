//! Plain tensors whose number type and rank are known only at run time. Nothing here knows of gradients.

mod array;
mod elements;
mod form;
mod kernel;
mod kind;
mod loops;
mod points;
mod window;

use std::sync::Arc;

use num_complex::Complex64;
use smallvec::smallvec;
use tensorops::Error;

use crate::failure::OrPanic;
use elements::Shared;
pub(crate) use elements::{Elements, zero_numbers};
pub(crate) use form::{Axes, Form, count, joint_shape};
pub(crate) use kernel::Source;
pub(crate) use kind::{Float, Kind, dispatch, narrow, widen};
pub(crate) use points::Points;
pub(crate) use window::Window;

/// A window on shared numbers. It is written in place only while nothing else shares them.
#[derive(Clone)]
pub struct Value {
    elements: Shared,
    pub window: Window,
}

impl Value {
    pub fn new(elements: Elements, window: Window) -> Self {
        Self { elements: elements.shared(), window }
    }

    /// Arbitrary numbers in a dense form.
    #[inline]
    pub fn try_unwritten(form: Arc<Form>) -> Result<Self, Error> {
        Ok(Self { elements: Elements::allocate(form.kind, form.len)?, window: form.into() })
    }

    #[inline]
    pub fn unwritten(form: Arc<Form>) -> Self {
        Self::try_unwritten(form).or_panic()
    }

    /// Zeros in a dense form.
    pub fn zeroed(form: Arc<Form>) -> Self {
        let mut zeros = Self::unwritten(form);
        dispatch!(zeros.kind(), F => zeros.dense_mut().fill(F::default()));
        zeros
    }

    /// One number, shown at every index of `shape`.
    pub fn uniform(kind: Kind, shape: &[usize], number: Complex64) -> Self {
        let mut value = Self::unwritten(Form::scalar(kind));
        dispatch!(kind, F => value.dense_mut()[0] = F::narrow(number));
        if !shape.is_empty() {
            value.window.form = Form::new(kind, Axes::from_slice(shape), smallvec![0; shape.len()]);
        }
        value
    }

    /// Parts of either sign, with magnitudes from 0.5 to 1, in a form's kind and shape.
    pub fn random(like: &Form, rng: &mut fastrand::Rng) -> Self {
        let mut value = Self::unwritten(Form::row_major(like.kind, &like.shape));
        let mut part = || (0.5 + rng.f64() / 2.0) * if rng.bool() { 1.0 } else { -1.0 };
        dispatch!(like.kind, F => {
            let parts: &mut [<F as tensorops::Scalar>::Real] = bytemuck::cast_slice_mut(value.dense_mut::<F>());
            parts.fill_with(|| Float::narrow(part().into()));
        });
        value
    }

    /// Whether `test` holds for any of its numbers.
    pub fn any<F: Float>(&self, test: impl Fn(F) -> bool) -> bool {
        // An early exit would keep the loop from vectorising.
        self.clone().into_plain().dense::<F>().iter().fold(false, |seen, &x| seen | test(x))
    }

    pub fn has_nan(&self) -> bool {
        dispatch!(self.kind(), F => self.any(F::is_nan))
    }

    pub fn is_finite(&self) -> bool {
        dispatch!(self.kind(), F => !self.any(|x: F| !x.is_finite()))
    }

    /// Zeros of a form's kind and shape, which take no memory.
    pub fn zeros_like(form: &Form) -> Self {
        Self::uniform(form.kind, &form.shape, Complex64::ZERO)
    }

    /// Another window on the same numbers.
    pub fn through(&self, window: Window) -> Self {
        Self { elements: self.elements.clone(), window }
    }

    /// Notes that the user wrote into a part of this writable value.
    pub fn mark_patched(&mut self) {
        Shared::get_mut(&mut self.elements).expect("the value is writable").patched = true;
    }

    /// [`Self::through`], but a small part of a patched value is copied. Shared, it would make the
    /// next write copy the whole, and a rule that kept it would keep the whole.
    pub fn part(&self, window: Window) -> Self {
        let part = self.through(window);
        let is_small = self.elements.patched && part.form().len <= self.form().len / 4;
        if is_small { part.copied() } else { part }
    }

    #[inline]
    pub fn form(&self) -> &Arc<Form> {
        &self.window.form
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.window.form.kind
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.window.form.shape
    }

    /// The number at index zero, which exists.
    pub fn first(&self) -> Complex64 {
        let z =
            dispatch!(self.kind(), F => self.elements.floats::<F>()[self.window.offset].widen());
        if self.window.conj { z.conj() } else { z }
    }

    /// The numbers of a dense value, in memory order and before any conjugation.
    #[inline]
    pub fn dense<F: Float>(&self) -> &[F] {
        &self.elements.floats()[self.window.offset..][..self.window.form.len]
    }

    /// The numbers of a writable value, in memory order.
    #[inline(always)]
    pub fn dense_mut<F: Float>(&mut self) -> &mut [F] {
        let elements = Shared::get_mut(&mut self.elements).expect("the value is writable");
        &mut elements.floats_mut()[self.window.offset..][..self.window.form.len]
    }

    /// Whether its numbers can be read as a slice.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.window.form.dense && !self.window.conj
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        self.is_plain() && self.elements.is_unique()
    }

    /// Whether it is plain, and laid out as `form`.
    #[inline]
    pub fn is_in(&self, form: &Form) -> bool {
        self.is_plain() && self.kind() == form.kind && self.form().places_like(form)
    }

    /// The same numbers in a dense form, copied only if they are not there yet.
    pub fn into_form(self, form: &Arc<Form>) -> Self {
        if self.is_in(form) { self } else { self.copied_into(Arc::clone(form)) }
    }

    pub fn into_plain(self) -> Self {
        if self.is_plain() { self } else { self.copied() }
    }

    pub fn into_row_major(self) -> Self {
        let form = Form::row_major(self.kind(), self.shape());
        self.into_form(&form)
    }

    pub fn copied(&self) -> Self {
        if self.form().rank() == 0 {
            return Self::uniform(self.kind(), &[], self.first());
        }
        self.copied_into(self.form().packed(self.kind()))
    }

    /// Makes it writable and laid out as `form`.
    pub fn own_as(&mut self, form: &Arc<Form>) {
        if !(self.is_writable() && self.is_in(form)) {
            *self = self.copied_into(Arc::clone(form));
        }
    }
}
