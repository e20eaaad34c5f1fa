//! Elementwise loops. Each runs over plain slices, so that it vectorises.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Float, Form, Kind, Value, dispatch, joint_shape};
use crate::failure::OrPanic;

/// An extent, and the stride of each of two operands.
type Loop = (usize, [isize; 2]);

/// Walks a dense result in memory order, in runs along which each operand steps evenly.
struct Runs {
    inner: Loop,
    middle: Loop,
    /// Fastest first.
    outer: Vec<Loop>,
}

const ONCE: Loop = (1, [0; 2]);

impl Runs {
    /// One run, if each operand lies as the result does or is one number.
    #[inline]
    fn single(result: &Form, operands: [&Form; 2]) -> Option<Self> {
        let step = |form: &Form| {
            if form.places_like(result) { Some(1) } else { form.is_uniform().then_some(0) }
        };
        Some(Self {
            inner: (result.len, [step(operands[0])?, step(operands[1])?]),
            middle: ONCE,
            outer: Vec::new(),
        })
    }

    fn merged(result: &Form, operands: [&Form; 2]) -> Self {
        let mut loops = SmallVec::<[Loop; 4]>::new();
        for &axis in result.order().iter().rev().filter(|&&axis| result.shape[axis] > 1) {
            let strides = operands.map(|form| {
                let own = (axis + form.rank()).checked_sub(result.rank());
                own.map_or(0, |own| form.strides[own])
            });
            match loops.last_mut() {
                Some((extent, steps)) if steps.map(|step| step * *extent as isize) == strides => {
                    *extent *= result.shape[axis];
                }
                _ => loops.push((result.shape[axis], strides)),
            }
        }
        let mut loops = loops.iter().copied();
        Self {
            inner: loops.next().unwrap_or(ONCE),
            middle: loops.next().unwrap_or(ONCE),
            outer: loops.collect(),
        }
    }

    /// Calls `run` with each run of the result, and with its start in each operand.
    #[inline(always)]
    fn for_each<O>(
        &self,
        mut result: &mut [O],
        starts: [usize; 2],
        mut run: impl FnMut(&mut [O], [usize; 2]),
    ) {
        let moved = |[i, j]: [usize; 2], count: usize, [a, b]: [isize; 2]| {
            [i.wrapping_add_signed(count as isize * a), j.wrapping_add_signed(count as isize * b)]
        };
        let mut block = 0;
        while !result.is_empty() {
            let (mut at, mut rest) = (starts, block);
            for &(extent, strides) in &self.outer {
                (at, rest) = (moved(at, rest % extent, strides), rest / extent);
            }
            for _ in 0..self.middle.0 {
                let own;
                (own, result) = result.split_at_mut(self.inner.0);
                run(own, at);
                at = moved(at, 1, self.middle.1);
            }
            block += 1;
        }
    }
}

/// The dense form of an elementwise result, in the memory order of an operand where it can be.
fn joint_form(a: &Arc<Form>, b: &Arc<Form>, kind: Kind) -> Arc<Form> {
    if a.dense && (b.rank() == 0 || a.has_shape(&b.shape)) {
        return a.packed(kind);
    }
    let shape = joint_shape(&a.shape, &b.shape).or_panic();
    match [a, b].into_iter().find(|form| form.has_shape(&shape) && !form.repeats()) {
        Some(form) => form.packed(kind),
        None => Form::row_major(kind, &shape),
    }
}

/// The runs of an elementwise result, and its form. An operand that is conjugated, or has no runs of
/// neighbours, is first copied on the kernels.
fn line_up(a: &mut Cow<'_, Value>, b: &mut Cow<'_, Value>, kind: Kind) -> (Runs, Arc<Form>) {
    let result = joint_form(a.form(), b.form(), kind);
    loop {
        let forms = [&**a.form(), b.form()];
        let runs = Runs::single(&result, forms).unwrap_or_else(|| Runs::merged(&result, forms));
        let fitted = |value: &Value, step: isize| match step {
            0 | 1 => value.window.conj.then(|| value.copied()),
            _ if result.len == 0 => None,
            _ => Some(value.copied_into(result.packed(value.kind()))),
        };
        if let Some(copy) = fitted(a, runs.inner.1[0]) {
            *a = Cow::Owned(copy);
        } else if let Some(copy) = fitted(b, runs.inner.1[1]) {
            *b = Cow::Owned(copy);
        } else {
            return (runs, result);
        }
    }
}

/// Halves a long list, so that rounding errors grow with the logarithm of its length.
fn pairwise_sum<F: Float>(numbers: &[F]) -> F {
    const LANES: usize = 16;
    if numbers.len() > 128 * LANES {
        let (low, high) = numbers.split_at((numbers.len() / 2).next_multiple_of(LANES));
        return pairwise_sum(low) + pairwise_sum(high);
    }
    let (chunks, rest) = numbers.as_chunks::<LANES>();
    let mut lanes = [F::zero(); LANES];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| lanes[lane] + chunk[lane]);
    }
    lanes.iter().chain(rest).fold(F::zero(), |sum, &x| sum + x)
}

impl Value {
    /// The sum of the numbers of a dense value.
    pub(super) fn total(&self) -> Self {
        let sum = dispatch!(self.kind(), F => pairwise_sum(self.dense::<F>()).widen());
        Self::uniform(self.kind(), &[], if self.window.conj { sum.conj() } else { sum })
    }

    /// `f` of each number, in place if nothing else shares them.
    pub fn map<A: Float, O: Float>(self, f: impl Fn(A) -> O) -> Self {
        let mut input = self.into_plain();
        if A::KIND == O::KIND && input.is_writable() {
            input.dense_mut().iter_mut().for_each(|x| *x = bytemuck::cast(f(*x)));
            return input;
        }
        let mut result = Self::unwritten(input.form().packed(O::KIND));
        let pairs = result.dense_mut().iter_mut().zip(input.dense());
        pairs.for_each(|(y, &x)| *y = f(x));
        result
    }

    /// `f` of each pair of numbers, with broadcasting, in place if nothing else needs those of `a`.
    pub fn zip<A: Float, B: Float, O: Float>(
        mut a: Cow<'_, Self>,
        b: &Self,
        f: impl Fn(A, B) -> O,
    ) -> Self {
        let mut b = Cow::Borrowed(b);
        // The usual case needs no new form: the result has that of `a`.
        let usual = A::KIND == O::KIND
            && a.is_plain()
            && !b.window.conj
            && (b.form().rank() == 0 || b.form().has_shape(a.shape()));
        let (runs, form) = match usual.then(|| Runs::single(a.form(), [a.form(), b.form()])) {
            Some(Some(runs)) => (runs, None),
            _ => {
                let (runs, form) = line_up(&mut a, &mut b, O::KIND);
                (runs, Some(form).filter(|form| !a.is_in(form)))
            }
        };
        let (starts, steps, ys) =
            ([a.window.offset, b.window.offset], runs.inner.1, b.elements.floats::<B>());
        if let Cow::Owned(own) = &mut a
            && A::KIND == O::KIND
            && form.is_none()
            && own.is_writable()
        {
            let update = |x: &mut A, y| *x = bytemuck::cast(f(*x, y));
            runs.for_each(own.dense_mut::<A>(), starts, |xs, [_, j]| match (steps[1], ys[j]) {
                (0, y) => xs.iter_mut().for_each(|x| update(x, y)),
                _ => xs.iter_mut().zip(&ys[j..]).for_each(|(x, &y)| update(x, y)),
            });
            return a.into_owned();
        }
        let mut result = Self::unwritten(form.unwrap_or_else(|| Arc::clone(a.form())));
        let xs = a.elements.floats::<A>();
        runs.for_each(result.dense_mut::<O>(), starts, |zs, [i, j]| match (steps, xs[i], ys[j]) {
            ([0, 0], x, y) => zs.fill(f(x, y)),
            ([0, _], x, _) => zs.iter_mut().zip(&ys[j..]).for_each(|(z, &y)| *z = f(x, y)),
            ([_, 0], _, y) => zs.iter_mut().zip(&xs[i..]).for_each(|(z, &x)| *z = f(x, y)),
            _ => zs.iter_mut().zip(&xs[i..]).zip(&ys[j..]).for_each(|((z, &x), &y)| *z = f(x, y)),
        });
        result
    }
}
