//! Hands values to the tuned kernels.

use std::sync::Arc;

use num_complex::{Complex32, Complex64};
use tensorops::internal::{Formula, Key, labelled_formula};
use tensorops::storage::{Host, Input, Layout, Storage, Sum, View, ViewMut, Weight};
use tensorops::{Context, Error, Scalar};

use super::{Axes, Float, Form, Kind, Shared, Value, Window, dispatch};
use crate::failure::OrPanic;

/// What a kernel reads: a value, or a user's array in either precision.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Value(&'a Value),
    Single(View<'a, Complex32>),
    Double(View<'a, Complex64>),
}

impl<'a> Source<'a> {
    #[inline]
    pub fn of<T: Scalar>(array: View<'a, T>) -> Self {
        let double = array.cast().map(Self::Double);
        double.or_else(|| array.cast().map(Self::Single)).expect("a `Var` mixes with floats only")
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Value(value) => value.kind(),
            Self::Single(array) if array.holds::<f32>() => Kind::F32,
            Self::Single(_) => Kind::C32,
            Self::Double(array) if array.holds::<f64>() => Kind::F64,
            Self::Double(_) => Kind::C64,
        }
    }

    #[inline]
    pub fn layout(self) -> Layout<'a> {
        match self {
            Self::Value(value) => value.form().layout(),
            Self::Single(array) => array.layout(),
            Self::Double(array) => array.layout(),
        }
    }

    /// Whether the numbers of [`Self::view`] are still to be conjugated.
    #[inline]
    pub fn conj(self) -> bool {
        matches!(self, Self::Value(value) if value.window.conj)
    }

    /// The numbers, which are `T` or `T::Real`.
    #[inline]
    pub fn view<T: Scalar>(self) -> View<'a, T> {
        let view = match self {
            Self::Value(Value { elements, window }) => {
                let (offset, layout) = (window.offset, window.form.layout());
                return match window.form.kind.is_complex() {
                    true => View::strided(elements.numbers::<T>(), offset, layout),
                    false => View::strided(elements.numbers::<T::Real>(), offset, layout),
                };
            }
            Self::Single(array) => array.cast(),
            Self::Double(array) => array.cast(),
        };
        view.expect("an operand has the precision of its expression")
    }

    /// A value that outlives the borrow: a user's array is copied.
    #[inline]
    pub fn to_value(self) -> Result<Value, Error> {
        match self {
            Self::Value(value) => Ok(value.clone()),
            array => array.copied(),
        }
    }

    fn copied(self) -> Result<Value, Error> {
        let mut copy = Value::try_unwritten(Form::row_major(self.kind(), self.layout().shape))?;
        let labels: &Axes = &(0..copy.form().rank()).collect();
        let input = Input { tensor: self, labels, conj: false };
        copy.contract(labels, [Complex64::ONE, Complex64::ZERO], &[input], &mut Context::pooled())?;
        Ok(copy)
    }
}

/// The labels and flags of a call as a cache key of one byte each, which is quick to hash.
#[inline]
fn short_key<'a>(
    bytes: &'a mut [u8],
    output: &[usize],
    inputs: &[(&[usize], bool)],
) -> Option<Key<'a>> {
    static SOURCE: u8 = 0;
    let mut len = 0;
    for &(labels, conj) in inputs.iter().chain([&(output, false)]) {
        let (end, own) = bytes.get_mut(len..=len + labels.len())?.split_last_mut()?;
        for (byte, &label) in own.iter_mut().zip(labels) {
            *byte = u8::try_from(label).ok().filter(|&label| label < u8::MAX - 1)?;
        }
        *end = u8::MAX - u8::from(conj);
        len += labels.len() + 1;
    }
    Some(Key { source: (&raw const SOURCE).addr(), text: &bytes[..len] })
}

fn run<F: Float>(
    target: &mut ViewMut<'_, F>,
    output: &[usize],
    [alpha, beta]: [Complex64; 2],
    inputs: &[Input<'_, Source<'_>>],
    context: &mut Context,
) -> Result<(), Error> {
    let part = |input: &Input<'_, Source<'_>>| input.conj != input.tensor.conj();
    let (first, last) = (&inputs[0], &inputs[inputs.len() - 1]);
    let parts = &[(first.labels, part(first)), (last.labels, part(last))][..inputs.len()];
    let view = first.tensor.view::<F>();
    let operands =
        &[view, inputs.get(1).map_or(view, |second| second.tensor.view())][..inputs.len()];
    let weights = &[Weight::new(F::narrow(alpha))];
    let mut assign = |formula: Formula<'_>| {
        Host::assign(target, F::narrow(beta), &Sum { formula, operands, weights }, context)
    };
    match short_key(&mut [0; 64], output, parts) {
        Some(key) => {
            let build = &|shapes: &[&[usize]]| {
                labelled_formula(output, parts, |formula| (formula.build)(shapes))
            };
            assign(Formula { key, build })
        }
        None => labelled_formula(output, parts, assign),
    }
}

/// Up to this many numbers, a plain copy or fill beats finding a kernel.
const FEW: usize = 4096;

impl Value {
    /// Borrows a writable value as the target of a kernel.
    pub fn as_target<T: Scalar>(&mut self) -> ViewMut<'_, T> {
        let elements = Shared::get_mut(&mut self.elements).expect("the value is writable");
        ViewMut::strided(elements.numbers_mut(), self.window.offset, self.window.form.layout())
    }

    /// Makes it writable. Unless `keep` is set, its numbers may be lost.
    #[inline]
    pub fn prepare_to_write(&mut self, keep: bool) -> Result<(), Error> {
        if !self.is_writable() {
            let mut own = Self::try_unwritten(self.form().packed(self.kind()))?;
            if keep {
                own.write(&own.window.clone(), self, false);
            }
            *self = own;
        }
        Ok(())
    }

    /// Sets a writable value to `beta * self + alpha * inputs`, for one or two inputs.
    pub fn contract(
        &mut self,
        labels: &[usize],
        alpha_and_beta: [Complex64; 2],
        inputs: &[Input<'_, Source<'_>>],
        context: &mut Context,
    ) -> Result<(), Error> {
        dispatch!(self.kind(), F => run::<F>(&mut self.as_target(), labels, alpha_and_beta, inputs, context))
    }

    /// Writes, or adds, `source` through a window on the dense numbers of a writable value. Where
    /// the window repeats an element, that element gets the sum.
    pub fn write(&mut self, window: &Window, source: &Self, add: bool) {
        let form = &window.form;
        let (uniform, conj) = (source.form().is_uniform(), window.conj != source.window.conj);
        let alike = !conj && source.kind() == form.kind && source.form().places_like(form);
        if form.dense && (1..=FEW).contains(&form.len) && (uniform || alike) {
            let first = if window.conj { source.first().conj() } else { source.first() };
            return dispatch!(self.kind(), F => {
                let own = &mut self.dense_mut::<F>()[window.offset..][..form.len];
                match (uniform, add) {
                    (true, true) => own.iter_mut().for_each(|x| *x += F::narrow(first)),
                    (true, false) => own.fill(F::narrow(first)),
                    (false, true) => own.iter_mut().zip(source.dense::<F>()).for_each(|(x, y)| *x += y),
                    (false, false) => own.copy_from_slice(source.dense()),
                }
            });
        }
        let labels: &Axes = &(0..form.rank()).collect();
        let kept: Axes = labels.iter().copied().filter(|&axis| !form.repeats_along(axis)).collect();
        let distinct = (kept.len() < labels.len()).then(|| window.permuted(&kept));
        let layout = distinct.as_ref().unwrap_or(window).form.layout();
        let input = Input { tensor: Source::Value(source), labels, conj: window.conj };
        let factors = [Complex64::ONE, f64::from(add).into()];
        dispatch!(self.kind(), F => {
            let target = &mut ViewMut::strided(self.dense_mut::<F>(), window.offset, layout);
            run(target, &kept, factors, &[input], &mut Context::pooled()).or_panic();
        });
    }

    /// A copy in a dense form, whose shape it broadcasts to and whose kind holds it.
    pub fn copied_into(&self, form: Arc<Form>) -> Self {
        let (window, mut copy) = (Window::from(Arc::clone(&form)), Self::unwritten(form));
        if self.form().has_shape(copy.shape()) {
            copy.write(&window, self, false);
        } else {
            let spread = self.through(self.window.broadcast(copy.shape()).or_panic());
            copy.write(&window, &spread, false);
        }
        copy
    }

    /// The sum over the axes along which `shape` broadcasts to this value's.
    pub fn summed_to(&self, shape: &[usize]) -> Self {
        if shape.is_empty() && self.form().dense {
            return self.total();
        }
        let form = Form::row_major(self.kind(), shape);
        if self.form().len == 0 {
            return Self::zeroed(form);
        }
        let spread = Window::from(Arc::clone(&form)).broadcast(self.shape()).or_panic();
        let mut sum = Self::unwritten(form);
        sum.write(&spread, self, false);
        sum
    }
}
