//! Solves `L(X) = X Σ - H X + shift W (M ∘ <W, X>) = C`, in the terms of `subspace`.
//!
//! The first two terms give the gap to every other value, kept or discarded, and vanish within a
//! multiplet. The third makes L invertible there. The numbers come from the whole spectrum. The
//! derivative follows from L alone, so it holds to any order, however degenerate the discarded part.

use std::sync::Arc;

use tensorops::Error;
use tensorops::internal::linalg::Closeness;

use super::matrices::{add_product, product, sum_of_products, table};
use crate::gradients::or_zeros;
use crate::graph::{Node, Pull, Rule};
use crate::value::{Form, Value};

pub struct Resolvent {
    /// All vectors of each side.
    bases: Vec<Node>,
    /// What a side's coefficients in its basis get from its own, and from the other side's.
    weights: Vec<Node>,
    /// The reciprocals of the singular values, which act on what a thin basis leaves out.
    reciprocals: Node,
    /// For each kept value, the first of its multiplet.
    pub leaders: Vec<usize>,
    /// M.
    pub mask: Node,
    pub shift: f64,
    /// Zeros that stand for A, whose numbers no rule reads.
    matrix: Value,
    /// The sides of W, and then Σ.
    outputs: Vec<Value>,
}

/// A, W and Σ, tracked if a sweep is recording.
pub struct Point {
    matrix: Node,
    pub sides: Vec<Node>,
    pub core: Node,
}

impl Point {
    pub fn or_zeros(&self, sides: Vec<Option<Node>>) -> Vec<Node> {
        or_zeros(sides, &self.sides)
    }
}

impl Resolvent {
    pub fn new(
        bases: Vec<Node>,
        values: &[f64],
        kept: usize,
        closeness: Closeness,
        matrix: &Form,
        outputs: Vec<Value>,
    ) -> Self {
        let mut leaders = vec![0];
        (1..kept).for_each(|j| {
            leaders.push(if closeness.joins(values[j - 1], values[j]) { leaders[j - 1] } else { j })
        });
        let together = |i: usize, j: usize| leaders.get(i) == Some(&leaders[j]);
        // No gap is as wide as this, so L stays invertible within a long run of close values.
        let shift = 4.0 * if closeness.largest > 0.0 { closeness.largest } else { 1.0 };
        let minus = |i: usize, j: usize| {
            1.0 / (values[j] - values[i] + if together(i, j) { shift } else { 0.0 })
        };
        let plus = |i: usize, j: usize| 1.0 / (values[j] + values[i]);
        let (real, shape) = (matrix.kind.real(), [values.len(), kept]);
        let weights = match bases.len() == 2 {
            true => [1.0, -1.0]
                .map(|sign| table(real, shape, |i, j| 0.5 * (minus(i, j) + sign * plus(i, j))))
                .into(),
            false => vec![table(real, shape, minus)],
        };
        Self {
            reciprocals: table(real, [1, kept], |_, j| values[j].recip()),
            mask: table(real, [kept; 2], |i, j| together(i, j).into()),
            matrix: Value::zeros_like(matrix),
            bases,
            weights,
            leaders,
            shift,
            outputs,
        }
    }

    pub fn is_alone(&self, j: usize) -> bool {
        self.leaders[j] == j && self.leaders.get(j + 1) != Some(&j)
    }

    pub fn has_multiplets(&self) -> bool {
        (0..self.leaders.len()).any(|j| !self.is_alone(j))
    }

    /// Tracks A, and each of the outputs by its number.
    pub fn point(
        &self,
        matrix: impl Fn(&Value) -> Node,
        output: impl Fn(usize, &Value) -> Node,
    ) -> Point {
        let mut sides: Vec<Node> =
            self.outputs.iter().enumerate().map(|(place, value)| output(place, value)).collect();
        let core = sides.pop().expect("the core is the last output");
        Point { matrix: matrix(&self.matrix), sides, core }
    }

    /// `M ∘ <W, X>`.
    pub fn within(&self, w: &[Node], x: &[Node]) -> Result<Node, Error> {
        Ok(inner(1.0 / w.len() as f64, w, x)? * &self.mask)
    }

    /// `L⁻¹ C`.
    pub fn solve(self: &Arc<Self>, at: &Point, c: Vec<Node>) -> Result<Vec<Node>, Error> {
        let parts =
            self.bases.iter().zip(&c).map(|(basis, c)| product(&basis.adjoint(), &c.detached()));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let mut solution = Vec::new();
        for (side, basis) in self.bases.iter().enumerate() {
            let (mut own, mut x) = (parts[side].clone() * &self.weights[0], None);
            if let Some(across) = self.weights.get(1) {
                own = own + &(parts[1 - side].clone() * across);
            }
            if basis.shape()[0] > basis.shape()[1] {
                own = own - &(parts[side].clone() * &self.reciprocals);
                x = Some(c[side].detached() * &self.reciprocals);
            }
            add_product(&mut x, 1.0, basis, &own)?;
            solution.extend(x.map(|x| x.value));
        }
        let inputs =
            [std::slice::from_ref(&at.matrix), &at.sides[..], std::slice::from_ref(&at.core), &c]
                .concat();
        Ok(Node::record_many(solution, &inputs, |x| Solved {
            resolvent: Arc::clone(self),
            x: x.to_vec(),
        }))
    }
}

/// The gradient of `Y · H X` by A.
pub fn outer(y: &[Node], x: &[Node]) -> Result<Node, Error> {
    let last = x.len() - 1;
    let pairs = [[y[0].clone(), x[last].adjoint()], [x[0].clone(), y[last].adjoint()]];
    Ok(sum_of_products(0.5 * x.len() as f64, pairs)?.expect("there are pairs"))
}

/// `alpha` times the sum of `a^H b` over the sides.
pub fn inner(alpha: f64, a: &[Node], b: &[Node]) -> Result<Node, Error> {
    let pairs = a.iter().zip(b).map(|(a, b)| [a.adjoint(), b.clone()]);
    Ok(sum_of_products(alpha, pairs)?.expect("there is a side"))
}

/// `X = L⁻¹ C`. Its inputs are A, the sides of W, Σ and the sides of C.
struct Solved {
    resolvent: Arc<Resolvent>,
    x: Vec<Value>,
}

impl Rule for Solved {
    /// L is self-adjoint. With `Y = L⁻¹ G`, its parameters get the gradient of `-Y · L(X)`.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let (resolvent, sides) = (&self.resolvent, self.x.len());
        let at = resolvent
            .point(|value| pull.input(0, value), |place, value| pull.input(1 + place, value));
        let x: Vec<Node> =
            self.x.iter().enumerate().map(|(side, x)| pull.output(side, x)).collect();
        let y = resolvent.solve(&at, at.or_zeros(pull.cotangents()))?;
        if pull.wants(0) {
            pull.add(0, outer(&y, &x)?);
        }
        if pull.wants(1 + sides) {
            pull.add(1 + sides, inner(-1.0, &x, &y)?);
        }
        for side in 0..sides {
            if !pull.wants(1 + side) {
                continue;
            }
            let pairs = [
                [y[side].clone(), resolvent.within(&at.sides, &x)?.adjoint()],
                [x[side].clone(), resolvent.within(&at.sides, &y)?.adjoint()],
            ];
            pull.add(1 + side, sum_of_products(-resolvent.shift, pairs)?.expect("there are pairs"));
        }
        y.into_iter().enumerate().for_each(|(side, y)| pull.add(2 + sides + side, y));
        Ok(())
    }
}
