//! The run-time front ends: values against plain loops, and refusals in the user's names.

mod einsum;
mod ncon;
mod primitives;

use tensorops::ndarray::{ArrayD, IxDyn};
use tensorops::prelude::*;

/// Distinct small whole numbers, so that every sum is exact.
fn numbers(shape: &[usize]) -> ArrayD<f64> {
    let mut next = shape.iter().sum::<usize>();
    ArrayD::from_shape_simple_fn(shape, || {
        next = (next * 7 + 3) % 23;
        next as f64 - 11.0
    })
}

fn complex_numbers(shape: &[usize]) -> ArrayD<Complex64> {
    numbers(shape).mapv(|x| Complex64::new(x, (x * x) % 5.0 - 2.0))
}

/// `inputs -> output` by one loop over all labels. An axis of extent 1 broadcasts.
fn by_loops<T: Scalar>(inputs: &[(&str, &ArrayD<T>)], output: &str) -> ArrayD<T> {
    let mut extents = std::collections::BTreeMap::new();
    for (label, &extent) in
        inputs.iter().flat_map(|(labels, array)| labels.chars().zip(array.shape()))
    {
        let known = extents.entry(label).or_insert(extent);
        *known = if *known == 1 { extent } else { *known };
    }
    let mut result = ArrayD::zeros(output.chars().map(|label| extents[&label]).collect::<Vec<_>>());
    for point in tensorops::ndarray::indices(IxDyn(&extents.values().copied().collect::<Vec<_>>()))
    {
        let index = |labels: &str, shape: &[usize]| -> Vec<usize> {
            let value = |label| point[extents.keys().position(|&known| known == label).unwrap()];
            labels.chars().zip(shape).map(|(label, extent)| value(label) % extent).collect()
        };
        let product = inputs
            .iter()
            .fold(T::one(), |x, (labels, array)| x * array[&index(labels, array.shape())[..]]);
        let place = index(output, result.shape());
        result[&place[..]] = result[&place[..]] + product;
    }
    result
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, text: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(text), "{message:?} lacks {text:?}");
}
