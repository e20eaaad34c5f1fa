//! Reads, and adds to, the elements at a list of points.

use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex64;

use super::{Axes, Float, Form, Kind, Value, dispatch};

/// A point may be repeated, and a longer running sum in single precision would lose its digits.
const MAX_SINGLE_TERMS: usize = 256;

/// `count` indices on a range of axes, all in range. Reading them replaces those axes with one.
pub struct Points {
    pub axes: Range<usize>,
    pub count: usize,
    /// One index after another.
    pub indices: Vec<usize>,
}

/// The offset of each index on `axes`, in row-major order.
fn offsets(form: &Form, axes: Range<usize>) -> Vec<isize> {
    axes.fold(vec![0], |starts, axis| {
        let along =
            |start| (0..form.shape[axis] as isize).map(move |n| start + n * form.strides[axis]);
        starts.into_iter().flat_map(along).collect()
    })
}

impl Points {
    fn listed_form(&self, whole: &Form) -> Arc<Form> {
        let mut shape = Axes::from_slice(&whole.shape[..self.axes.start]);
        shape.push(self.count);
        shape.extend_from_slice(&whole.shape[self.axes.end..]);
        Form::row_major(whole.kind, &shape)
    }

    /// Calls `visit` for each run of neighbours, with its place in the list and in the whole.
    fn for_each_run(
        &self,
        whole: &Form,
        offset: usize,
        mut visit: impl FnMut(Range<usize>, usize),
    ) {
        if whole.len == 0 || self.count == 0 {
            return;
        }
        let (mut end, mut run) = (whole.rank(), 1);
        while end > self.axes.end
            && (whole.shape[end - 1] == 1 || whole.strides[end - 1] == run as isize)
        {
            end -= 1;
            run *= whole.shape[end];
        }
        let (inner, strides) =
            (offsets(whole, self.axes.end..end), &whole.strides[self.axes.clone()]);
        let mut done = 0;
        for outer in offsets(whole, 0..self.axes.start) {
            for point in 0..self.count {
                let steps = self.indices[point * strides.len()..].iter().zip(strides);
                let start = outer + steps.map(|(&n, stride)| n as isize * stride).sum::<isize>();
                for inner in &inner {
                    visit(done..done + run, offset.wrapping_add_signed(start + inner));
                    done += run;
                }
            }
        }
    }

    pub fn read(&self, whole: &Value) -> Value {
        let mut listed = Value::unwritten(self.listed_form(whole.form()));
        dispatch!(whole.kind(), F => {
            let (to, from) = (listed.dense_mut::<F>(), whole.elements.floats::<F>());
            self.for_each_run(whole.form(), whole.window.offset, |run, start| match &mut to[run] {
                [only] => *only = from[start],
                run => run.copy_from_slice(&from[start..][..run.len()]),
            });
        });
        listed.window.conj = whole.window.conj;
        listed
    }

    /// Adds a list to a writable value. One thread does it, in order, so repeated points add up.
    pub fn add(&self, whole: &mut Value, listed: Value) {
        let form = Arc::clone(whole.form());
        let listed = listed.into_form(&self.listed_form(&form));
        let sums_in_double = form.kind.real() == Kind::F32 && self.count > MAX_SINGLE_TERMS;
        dispatch!(form.kind, F => {
            let (to, from) = (whole.dense_mut::<F>(), listed.dense::<F>());
            if !sums_in_double {
                return self.for_each_run(&form, 0, |run, start| {
                    to[start..].iter_mut().zip(&from[run]).for_each(|(sum, x)| *sum += x);
                });
            }
            // Fresh zeros cost only the pages that are touched.
            let mut sums: Vec<Complex64> = bytemuck::zeroed_vec(to.len());
            self.for_each_run(&form, 0, |run, start| {
                sums[start..].iter_mut().zip(&from[run]).for_each(|(sum, x)| *sum += x.widen());
            });
            self.for_each_run(&form, 0, |run, start| {
                let pairs = to[start..].iter_mut().zip(&mut sums[start..]).take(run.len());
                pairs.for_each(|(to, sum)| *to += F::narrow(std::mem::take(sum)));
            });
        });
    }
}
