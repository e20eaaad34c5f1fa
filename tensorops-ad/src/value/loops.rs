//! Elementwise loops. Each runs over plain slices, so that it vectorises.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::{Axes, Float, Form, Kind, Value, joint_shape};
use crate::failure::OrPanic;

/// An extent, and the stride of each of two operands.
type Loop = (usize, [isize; 2]);

/// Walks a dense result in memory order, in runs along which each operand steps evenly.
struct Runs {
    inner: Loop,
    /// Fastest first.
    outer: SmallVec<[Loop; 3]>,
}

impl Runs {
    #[inline]
    fn new(result: &Form, operands: [&Form; 2]) -> Self {
        let whole = operands.map(|form| form.places_like(result));
        if (whole[0] || operands[0].len == 1) && (whole[1] || operands[1].len == 1) {
            return Self {
                inner: (result.len, whole.map(isize::from)),
                outer: SmallVec::new(),
            };
        }
        Self::merged(result, operands)
    }

    fn merged(result: &Form, operands: [&Form; 2]) -> Self {
        let mut loops = SmallVec::<[Loop; 3]>::new();
        for axis in result
            .order()
            .into_iter()
            .rev()
            .filter(|&axis| result.shape[axis] > 1)
        {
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
        Self {
            inner: loops.remove(0),
            outer: loops,
        }
    }

    /// Calls `run` with the start of each run in the result and in the operands.
    #[inline]
    fn for_each(&self, mut starts: [usize; 2], run: &mut dyn FnMut(usize, [usize; 2])) {
        let (mut index, mut done): (Axes, _) = (smallvec![0; self.outer.len()], 0);
        'runs: loop {
            run(done, starts);
            done += self.inner.0;
            for (place, &(extent, strides)) in index.iter_mut().zip(&self.outer) {
                let steps = if *place + 1 < extent {
                    1
                } else {
                    -(*place as isize)
                };
                *place = place.wrapping_add_signed(steps);
                starts = [0, 1].map(|side| starts[side].wrapping_add_signed(steps * strides[side]));
                if *place > 0 {
                    continue 'runs;
                }
            }
            return;
        }
    }
}

/// The dense form of an elementwise result, in the memory order of an operand where it can be.
#[inline]
fn joint_form(a: &Arc<Form>, b: &Arc<Form>, kind: Kind) -> Arc<Form> {
    if a.dense && (b.rank() == 0 || a.has_shape(&b.shape)) {
        return a.packed(kind);
    }
    let shape = joint_shape(&a.shape, &b.shape).or_panic();
    match [a, b]
        .into_iter()
        .find(|form| form.has_shape(&shape) && !form.repeats())
    {
        Some(form) => form.packed(kind),
        None => Form::row_major(kind, &shape),
    }
}

/// Copies, on the kernels, an operand that is conjugated or has no runs of neighbours.
#[inline]
fn line_up(a: &mut Value, b: &mut Cow<'_, Value>, result: &Arc<Form>) -> Runs {
    loop {
        let runs = Runs::new(result, [a.form(), b.form()]);
        let fitted = |value: &Value, step: isize| match step {
            0 | 1 => value.window.conj.then(|| value.copied()),
            _ => Some(value.copied_into(result.packed(value.kind()))),
        };
        if let Some(copy) = fitted(a, runs.inner.1[0]) {
            *a = copy;
        } else if let Some(copy) = fitted(b, runs.inner.1[1]) {
            *b = Cow::Owned(copy);
        } else {
            return runs;
        }
    }
}

impl Value {
    /// `f` of each number, in place if nothing else shares them.
    pub fn map<A: Float, O: Float>(self, f: impl Fn(A) -> O) -> Self {
        let mut input = self.into_plain();
        if A::KIND == O::KIND && input.is_writable() {
            input
                .dense_mut()
                .iter_mut()
                .for_each(|x| *x = bytemuck::cast(f(*x)));
            return input;
        }
        let mut result = Self::unwritten(input.form().packed(O::KIND));
        let pairs = result.dense_mut().iter_mut().zip(input.dense());
        pairs.for_each(|(y, &x)| *y = f(x));
        result
    }

    /// `f` of each pair of numbers, with broadcasting, in place if nothing else shares this value's.
    pub fn zip<A: Float, B: Float, O: Float>(
        mut self,
        other: &Self,
        f: impl Fn(A, B) -> O,
    ) -> Self {
        let form = joint_form(self.form(), other.form(), O::KIND);
        if form.len == 0 {
            return Self::unwritten(form);
        }
        let mut other = Cow::Borrowed(other);
        let runs = line_up(&mut self, &mut other, &form);
        let (n, steps) = runs.inner;
        let (starts, ys) = (
            [self.window.offset, other.window.offset],
            other.elements.floats::<B>(),
        );
        if A::KIND == O::KIND && self.is_writable() && self.is_in(&form) {
            let xs = self.dense_mut::<A>();
            runs.for_each(starts, &mut |at, [_, j]| {
                let update = |x: &mut A, y| *x = bytemuck::cast(f(*x, y));
                let (xs, first) = (xs[at..][..n].iter_mut(), ys[j]);
                match steps[1] {
                    0 => xs.for_each(|x| update(x, first)),
                    _ => xs.zip(&ys[j..][..n]).for_each(|(x, &y)| update(x, y)),
                }
            });
            return self;
        }
        let mut result = Self::unwritten(form);
        let (zs, xs) = (result.dense_mut::<O>(), self.elements.floats::<A>());
        runs.for_each(starts, &mut |at, [i, j]| {
            let (zs, x, y) = (zs[at..][..n].iter_mut(), xs[i], ys[j]);
            match steps {
                [0, 0] => zs.into_slice().fill(f(x, y)),
                [0, _] => zs.zip(&ys[j..][..n]).for_each(|(z, &y)| *z = f(x, y)),
                [_, 0] => zs.zip(&xs[i..][..n]).for_each(|(z, &x)| *z = f(x, y)),
                _ => {
                    let pairs = xs[i..][..n].iter().zip(&ys[j..][..n]);
                    zs.zip(pairs).for_each(|(z, (&x, &y))| *z = f(x, y));
                }
            }
        });
        result
    }
}
