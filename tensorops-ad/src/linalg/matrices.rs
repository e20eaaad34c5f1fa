//! Matrix algebra on nodes, for the rules of this module.

use num_complex::Complex64;
use tensorops::{Context, Error};

use crate::graph::{Node, Pull, Rule};
use crate::value::{Elements, Float, Form, Kind, Value, Window, dispatch};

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

/// `x` less its part in the span of the orthonormal columns `w`.
pub fn without_span(w: &Node, x: Node) -> Result<Node, Error> {
    let within = product(w, &product(&w.adjoint(), &x)?)?;
    Ok(x - &within)
}

/// The columns of `left`, and then those of `right`.
pub fn beside(left: &Node, right: &Node) -> Node {
    let widths = [left.shape()[1], right.shape()[1]];
    let place = |whole: &Window, part: usize| whole.narrowed(1, part * widths[0], widths[part]);
    let shape = [left.shape()[0], widths[0] + widths[1]];
    Node::joined(left.kind(), &shape, &[left.clone(), right.clone()], place)
}

/// The inverse of `x`, whose numbers are known.
pub fn inverse(x: &Node, known: Value) -> Node {
    Node::record(known, [x.edge()], |inverse| Inverse(inverse.clone()))
}

struct Inverse(Value);

impl Rule for Inverse {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let adjoint = pull.output(0, &self.0).adjoint();
        let g = product(&product(&adjoint, &pull.cotangent())?, &adjoint)?;
        pull.add(0, -g);
        Ok(())
    }
}

/// The numbers of a real node, in row-major order.
pub fn numbers(x: &Node) -> Vec<f64> {
    let mut flat = Vec::with_capacity(x.value.form().len);
    crate::tree::append(&x.value, &mut flat);
    flat
}

impl Node {
    pub(super) fn adjoint(&self) -> Self {
        self.view(|window| window.permuted(&[1, 0])).conj()
    }

    /// `X - X^H`.
    pub(super) fn skew(&self) -> Self {
        -self.adjoint() + self
    }

    pub(super) fn diagonal(&self) -> Self {
        self.view(|window| window.diagonal(2))
    }

    pub(super) fn first_columns(&self, count: usize) -> Self {
        self.view(|window| window.narrowed(1, 0, count))
    }

    /// The first `count` columns, and the others.
    pub(super) fn split_columns(&self, count: usize) -> [Self; 2] {
        [
            self.first_columns(count),
            self.view(|window| window.narrowed(1, count, self.shape()[1] - count)),
        ]
    }
}
