//! Matrix algebra on nodes, for the rules of this module.

use num_complex::Complex64;
use tensorops::{Context, Error};

use crate::graph::Node;
use crate::value::{Elements, Float, Form, Kind, Value, dispatch};

/// Row-major numbers as a constant.
pub fn matrix_of<F: Float>(numbers: Vec<F>, shape: &[usize]) -> Node {
    Value::new(Elements::of(numbers.into()), Form::row_major(F::KIND, shape).into()).into()
}

/// A constant matrix.
pub fn table(kind: Kind, [rows, columns]: [usize; 2], entry: impl Fn(usize, usize) -> f64) -> Node {
    let entries =
        (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))).map(|(i, j)| entry(i, j));
    let shape = &[rows, columns];
    dispatch!(kind, F => matrix_of(entries.map(|x| F::narrow(x.into())).collect(), shape))
}

/// Adds `alpha a b` to a sum.
pub fn add_product(sum: &mut Option<Node>, alpha: f64, a: &Node, b: &Node) -> Result<(), Error> {
    let (target, beta) = match sum {
        Some(sum) => (sum, Complex64::ONE),
        None => {
            let form = Form::row_major(a.kind().join(b.kind()), &[a.shape()[0], b.shape()[1]]);
            (sum.insert(Value::try_unwritten(form)?.into()), Complex64::ZERO)
        }
    };
    let operands = [a.labelled(&[0, 2], false), b.labelled(&[2, 1], false)];
    target.contract(&[0, 1], [alpha.into(), beta], &operands, &mut Context::pooled())
}

/// `alpha` times the sum of the products of some pairs, if there are any.
pub fn sum_of_products(
    alpha: f64,
    pairs: impl IntoIterator<Item = [Node; 2]>,
) -> Result<Option<Node>, Error> {
    let mut sum = None;
    pairs.into_iter().try_for_each(|[a, b]| add_product(&mut sum, alpha, &a, &b))?;
    Ok(sum)
}

pub fn product(a: &Node, b: &Node) -> Result<Node, Error> {
    Ok(sum_of_products(1.0, [[a.clone(), b.clone()]])?.expect("there is a pair"))
}

impl Node {
    pub(super) fn adjoint(&self) -> Self {
        self.view(|window| window.permuted(&[1, 0])).conj()
    }

    pub(super) fn diagonal(&self) -> Self {
        self.view(|window| window.diagonal(2))
    }

    pub(super) fn first_columns(&self, count: usize) -> Self {
        self.view(|window| window.narrowed(1, 0, count))
    }

    /// The norm as a plain number.
    pub(super) fn size(&self) -> f64 {
        self.detached().norm().value.first().re
    }

    /// Whether it is more than the rounding of terms of size `scale`, with a wide margin.
    pub(super) fn matters_beside(&self, scale: f64) -> bool {
        self.size() > self.kind().epsilon().cbrt() * scale
    }

    /// The numbers of a vector.
    pub(super) fn numbers(&self) -> Vec<Complex64> {
        (0..self.shape()[0]).map(|i| self.detached().index(0, &[i]).value.first()).collect()
    }
}
