//! Solves `L(X) = X Σ - H X + shift W (M ∘ <W, X>) = C`, in the terms of `subspace`.
//!
//! The first two terms give the gap to every other value, kept or discarded, and vanish within a
//! multiplet. The third makes L invertible there. The numbers come from the whole spectrum. The
//! derivative follows from L alone, so it holds to any order, however degenerate the discarded part.

use std::sync::{Arc, OnceLock};

use tensorops::Error;

use super::gate::LOST_DIGITS;
use super::matrices::{add_product, product, sum_of_products, table};
use super::spectrum::Spectrum;
use crate::gradients::or_zeros;
use crate::graph::{Node, Pull, Rule, Thresholds};
use crate::value::{Form, Value};

/// What all the resolvents of one decomposition share.
struct Shared {
    /// All vectors of each side.
    bases: Vec<Node>,
    values: Vec<f64>,
    /// The reciprocals of the singular values, which act on what a thin basis leaves out.
    reciprocals: Node,
    shift: f64,
    /// Zeros that stand for A, whose numbers no rule reads.
    matrix: Value,
    /// The sides of W, and then Σ.
    outputs: Vec<Value>,
}

pub struct Resolvent {
    shared: Arc<Shared>,
    /// For each kept value, a number that it shares with its multiplet.
    multiplets: Vec<usize>,
    /// M: 1 where two kept values are in one multiplet.
    pub mask: Node,
    /// What a side's coefficients in its basis get from its own, and from the other side's.
    weights: OnceLock<Vec<Node>>,
}

/// A, W and Σ, tracked if a sweep is recording.
pub struct Point {
    pub matrix: Node,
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
        spectrum: &Spectrum,
        matrix: &Form,
        outputs: &[Value],
        multiplets: Vec<usize>,
    ) -> Self {
        let (bases, values) = (spectrum.bases.clone(), spectrum.values.clone());
        let shared = Shared {
            reciprocals: table(matrix.kind.real(), [1, multiplets.len()], |_, j| values[j].recip()),
            // No gap is as wide as this, so L stays invertible within a long run of close values.
            shift: 4.0 * spectrum.unit,
            matrix: Value::zeros_like(matrix),
            outputs: outputs.to_vec(),
            bases,
            values,
        };
        Self::of(Arc::new(shared), multiplets)
    }

    fn of(shared: Arc<Shared>, multiplets: Vec<usize>) -> Self {
        let mask = table(shared.matrix.kind().real(), [multiplets.len(); 2], |i, j| {
            f64::from(multiplets[i] == multiplets[j])
        });
        Self { shared, multiplets, mask, weights: OnceLock::new() }
    }

    /// The same with other multiplets.
    pub fn regrouped(self: &Arc<Self>, multiplets: Vec<usize>) -> Arc<Self> {
        match multiplets == self.multiplets {
            true => Arc::clone(self),
            false => Arc::new(Self::of(Arc::clone(&self.shared), multiplets)),
        }
    }

    /// Whether value `i` is in the multiplet of the kept value `j`.
    pub fn joins(&self, i: usize, j: usize) -> bool {
        self.multiplets.get(i) == Some(&self.multiplets[j])
    }

    pub fn is_alone(&self, j: usize) -> bool {
        (0..self.multiplets.len()).all(|i| i == j || !self.joins(i, j))
    }

    pub fn has_multiplets(&self) -> bool {
        (0..self.multiplets.len()).any(|j| !self.is_alone(j))
    }

    fn weights(&self) -> &[Node] {
        let Shared { bases, values, shift, matrix, .. } = &*self.shared;
        let minus = |i: usize, j: usize| {
            1.0 / (values[j] - values[i] + if self.joins(i, j) { *shift } else { 0.0 })
        };
        let plus = |i: usize, j: usize| 1.0 / (values[j] + values[i]);
        let (real, shape) = (matrix.kind().real(), [values.len(), self.multiplets.len()]);
        self.weights.get_or_init(|| match bases.len() == 2 {
            true => [1.0, -1.0]
                .map(|sign| table(real, shape, |i, j| 0.5 * (minus(i, j) + sign * plus(i, j))))
                .into(),
            false => vec![table(real, shape, minus)],
        })
    }

    /// Tracks A, and each of the outputs by its number.
    pub fn point(
        &self,
        matrix: impl Fn(&Value) -> Node,
        output: impl Fn(usize, &Value) -> Node,
    ) -> Point {
        let mut sides: Vec<Node> = self
            .shared
            .outputs
            .iter()
            .enumerate()
            .map(|(place, value)| output(place, value))
            .collect();
        let core = sides.pop().expect("the core is the last output");
        Point { matrix: matrix(&self.shared.matrix), sides, core }
    }

    /// `M ∘ <W, X>`.
    fn within(&self, w: &[Node], x: &[Node]) -> Result<Node, Error> {
        Ok(inner(1.0 / w.len() as f64, w, x)? * &self.mask)
    }

    /// `L⁻¹ C`.
    pub fn solve(self: &Arc<Self>, at: &Point, c: Vec<Node>) -> Result<Vec<Node>, Error> {
        self.solve_inexact(at, c, &[])
    }

    /// The same, where each column of C is a sum of terms whose magnitudes add up to its entry of `scales`.
    pub fn solve_inexact(
        self: &Arc<Self>,
        at: &Point,
        c: Vec<Node>,
        scales: &[f64],
    ) -> Result<Vec<Node>, Error> {
        let (Shared { bases, reciprocals, .. }, weights) = (&*self.shared, self.weights());
        let parts = bases.iter().zip(&c).map(|(basis, c)| product(&basis.adjoint(), &c.detached()));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let mut solution = Vec::new();
        for (side, basis) in bases.iter().enumerate() {
            let (mut own, mut x) = (parts[side].clone() * &weights[0], None);
            if let Some(across) = weights.get(1) {
                own = own + &(parts[1 - side].clone() * across);
            }
            if basis.shape()[0] > basis.shape()[1] {
                own = own - &(parts[side].clone() * reciprocals);
                x = Some(c[side].detached() * reciprocals);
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
            scales: scales.to_vec(),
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
    scales: Vec<f64>,
}

impl Solved {
    /// An error such as the rounding of C has left in X.
    fn typical_error(&self, at: &Point) -> Result<Vec<Node>, Error> {
        let rng = &mut fastrand::Rng::with_seed(0);
        let rounding = |x: &Value| {
            let share = x.kind().epsilon() / (x.shape()[0] as f64).sqrt();
            let sizes =
                table(x.kind().real(), [1, self.scales.len()], |_, j| share * self.scales[j]);
            Node::from(Value::random(x.form(), rng)) * &sizes
        };
        let errors = self.resolvent.solve(at, self.x.iter().map(rounding).collect())?;
        Ok(errors.iter().map(Node::detached).collect())
    }
}

impl Rule for Solved {
    /// L is self-adjoint. With `Y = L⁻¹ G`, its parameters get the gradient of `-Y · L(X)`.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let (resolvent, sides) = (&self.resolvent, self.x.len());
        let at = resolvent
            .point(|value| pull.input(0, value), |place, value| pull.input(1 + place, value));
        let mut x: Vec<Node> =
            self.x.iter().enumerate().map(|(side, x)| pull.output(side, x)).collect();
        if pull.sweep.is_repeat && !self.scales.is_empty() {
            x = x.into_iter().zip(self.typical_error(&at)?).map(|(x, error)| x + &error).collect();
        }
        let g = at.or_zeros(pull.cotangents());
        let (size, shift) = (Node::joint_size(&g), resolvent.shared.shift);
        let y = resolvent.solve(&at, g)?;
        // Terms of the size of Y may cancel, and the subspace divides what is left by the same gaps.
        if Node::joint_size(&y) * shift * Thresholds::of(y[0].kind()).significant > size {
            pull.fear_rounding(LOST_DIGITS);
        }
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
            pull.add(
                1 + side,
                sum_of_products(-resolvent.shared.shift, pairs)?.expect("there are pairs"),
            );
        }
        y.into_iter().enumerate().for_each(|(side, y)| pull.add(2 + sides + side, y));
        Ok(())
    }
}
