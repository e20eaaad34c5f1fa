//! A case's arrays, and closures over them as calls to time.

use std::{hint::black_box, time::Duration};

use tensorops::ndarray::{Array, ArrayViewD, Dimension, ShapeBuilder};
use tensorops_harness::{Call, Case, Element, Layout, TARGET, sample, timed, values};

/// Operand `number`, laid out as the mode asks. Numbers past the last belong to a second term.
pub fn operand<T: Element, D: Dimension>(mode: &str, case: &Case, number: usize) -> Array<T, D> {
    let shape = case.shape(&case.inputs[number % case.inputs.len()]);
    array(number, Layout::of_operand(mode, shape))
}

/// An array of the result's shape.
pub fn target<T: Element, D: Dimension>(case: &Case) -> Array<T, D> {
    array(TARGET, Layout::row_major(case.shape(&case.output)))
}

fn array<T: Element, D: Dimension>(number: usize, layout: Layout) -> Array<T, D> {
    Array::from_shape_vec(layout.shape.strides(layout.strides), values(number, layout.len))
        .and_then(Array::into_dimensionality)
        .expect("the layout fits its memory and its rank")
}

/// A call that leaves its result in `target`.
pub fn writing<T: Element, D: Dimension + 'static>(
    target: Array<T, D>,
    statement: impl FnMut(&mut Array<T, D>) + 'static,
) -> Box<dyn Call> {
    Box::new(Writing { target, statement })
}

struct Writing<A, F> {
    target: A,
    statement: F,
}

impl<T: Element, D: Dimension, F: FnMut(&mut Array<T, D>)> Call for Writing<Array<T, D>, F> {
    fn time(&mut self, calls: usize) -> Duration {
        timed(calls, || black_box(&mut self.statement)(&mut self.target))
    }

    fn sample(&mut self) -> Vec<f64> {
        sample(self.target.as_slice().expect("results are row-major"))
    }
}

type Visitor<'a, T> = &'a mut dyn FnMut(ArrayViewD<T>);
type Visited<T> = Box<dyn FnMut(Visitor<T>)>;

/// A call that shows its results to a visitor and then drops them.
#[allow(dead_code, reason = "only the gradient mode's call sites use it")]
pub fn visiting<T: Element>(call: impl FnMut(Visitor<T>) + 'static) -> Box<dyn Call> {
    Box::new(Visiting(Box::new(call)))
}

struct Visiting<T>(Visited<T>);

impl<T: Element> Call for Visiting<T> {
    fn time(&mut self, calls: usize) -> Duration {
        timed(calls, || self.0(&mut |result| drop(black_box(result))))
    }

    fn sample(&mut self) -> Vec<f64> {
        let mut parts = Vec::new();
        self.0(&mut |result| parts.extend(sample(&Vec::from_iter(result.iter().copied()))));
        parts
    }
}
