//! The kept part of a spectrum, `H W = W Σ`, and its derivative.
//!
//! For `eigh`, H is the matrix and W has one side. For the SVD, `H (u, v) = (A v, A^H u)` and W has
//! the two sides U and V, so one rule serves both. `<W, X>` is the mean of `W^H X` over the sides.
//!
//! The core Σ is diagonal in value, but its derivative is a full block within each multiplet, whose
//! vectors do not turn among themselves. So nothing is divided by the gap between equal values:
//!
//! ```text
//! dΣ = M ∘ <W, dH W>        dW = L⁻¹ (dH W - W dΣ)
//! ```
//!
//! M is one within multiplets. L is in `resolvent`, and reaches the discarded vectors too.

use std::sync::Arc;

use num_complex::Complex64;
use tensorops::Error;
use tensorops::internal::linalg::{Method, Spectrum};

use super::matrices::{add_product, matrix_of, product, table};
use super::resolvent::{Point, Resolvent, inner, outer};
use crate::failure::refuse;
use crate::graph::{Node, Pull, Rule};
use crate::rules::Operator::DivOrZero;
use crate::value::{Value, dispatch};

/// Dividing by a relative gap below this would magnify rounding more than a gradient should.
const CLOSE: f64 = 1e-3;

pub struct Subspace {
    /// The vectors, as columns.
    pub sides: Vec<Node>,
    pub core: Node,
    /// M, unless all values differ.
    pub multiplets: Option<Node>,
    pub discarded: f64,
}

impl Subspace {
    /// Decomposes a tracked, row-major matrix that is not empty.
    pub fn of(a: &Node, method: Method, name: &str) -> Result<Self, Error> {
        let (kind, shape) = (a.kind(), [a.shape()[0], a.shape()[1]]);
        let (bases, values, pivots, closeness, discarded) = dispatch!(kind, F => {
            let found = Spectrum::new(a.value.dense::<F>(), shape, method, true, name)?;
            let count = found.values.len();
            let left = matrix_of(found.left, &[shape[0], count]);
            let right = found.right.map(|right| matrix_of(right, &[count, shape[1]]).adjoint());
            let bases: Vec<Node> = [left].into_iter().chain(right).collect();
            (bases, found.values, found.pivots, found.closeness, found.discarded)
        });
        let kept = pivots.len();
        let mut outputs: Vec<Value> =
            bases.iter().map(|basis| basis.first_columns(kept).value.into_row_major()).collect();
        outputs.push(table(kind, [kept; 2], |i, j| if i == j { values[i] } else { 0.0 }).value);
        let grouped = |closeness| {
            Arc::new(Resolvent::new(
                bases.clone(),
                &values,
                kept,
                closeness,
                a.value.form(),
                outputs.clone(),
            ))
        };
        let (resolvent, wide) = (grouped(closeness), closeness.within(CLOSE));
        let is_close = |j: usize| wide.joins(values[j - 1], values[j]) && resolvent.leaders[j] == j;
        let close = (1..kept).any(is_close).then(|| grouped(wide));
        let (inside, outside) = values.split_at(kept);
        let pole = if bases.len() == 2 && values[kept - 1] <= closeness.zero {
            Some("a kept singular value is zero. The default cut drops zeros, unless all are zero")
        } else if outside.iter().any(|&a| inside.iter().any(|&b| closeness.joins(a, b))) {
            Some("the cut goes through a multiplet of equal values. Keep all of it, or none")
        } else {
            None
        };
        let multiplets = resolvent.has_multiplets().then(|| resolvent.mask.clone());
        // The phase of a lone complex vector follows its pivot. A multiplet has no smooth gauge.
        let pivots = kind.is_complex().then(|| {
            table(kind.real(), [shape[0], kept], |i, j| {
                f64::from(i == pivots[j] && resolvent.is_alone(j))
            })
        });
        let mut sides = Node::record_many(outputs, std::slice::from_ref(a), |_| Kept {
            resolvent,
            close,
            pivots,
            pole,
            whole_core: matches!(method, Method::Split(..)),
        });
        let core = sides.pop().expect("the core is the last output");
        Ok(Self { sides, core, multiplets, discarded })
    }
}

struct Kept {
    resolvent: Arc<Resolvent>,
    /// One that takes close values for multiplets too, if there are any.
    close: Option<Arc<Resolvent>>,
    /// One at the entry of each left vector that stays real.
    pivots: Option<Node>,
    /// Why the vectors have no derivative.
    pole: Option<&'static str>,
    /// Whether the user gets all of the core, and not just its diagonal.
    whole_core: bool,
}

/// The cotangents of the sides of W, and that of Σ.
struct Cotangents(Vec<Node>, Option<Node>);

impl Cotangents {
    /// Whether a turn of the vectors among those that `mask` joins changes the loss by no more than
    /// rounding does. The cotangents are constants. Zeros say nothing about the loss: they give NaN,
    /// and so the answer no.
    fn ignore_turns(&self, at: &Point, mask: &Node) -> Result<bool, Error> {
        let Self(g, g_core) = self;
        let columns = |x: Node| x.abs().sum_to(&[mask.shape()[0]]);
        let mut torque = Some(inner(1.0, &at.sides, g)?);
        let mut terms: Vec<Node> = g.iter().map(|g| columns(g.clone())).collect();
        if let Some(g_core) = g_core {
            add_product(&mut torque, 1.0, &at.core, g_core)?;
            add_product(&mut torque, -1.0, g_core, &at.core)?;
            terms.push(columns(product(&(g_core.clone() * mask), &at.core)?));
        }
        let torque = torque.expect("it was made above");
        let scale = terms.into_iter().reduce(|a, b| a + &b).expect("there is a side");
        let scale = scale.reshape(&[mask.shape()[0], 1]) + &scale;
        let relative = ((torque.adjoint() - &torque) * mask) / &scale;
        Ok(relative.size() <= 256.0 * mask.kind().epsilon())
    }
}

impl Kept {
    /// Y, such that the cotangent of H is `Y W^H`.
    fn solve(
        &self,
        resolvent: &Arc<Resolvent>,
        at: &Point,
        Cotangents(mut g, g_core): Cotangents,
    ) -> Result<Vec<Node>, Error> {
        let mut within = resolvent.within(&at.sides, &g)?;
        if let Some(pivots) = &self.pivots {
            let heights =
                (at.sides[0].clone() * pivots).sum_to(&[at.core.shape()[0]]).cast(pivots.kind());
            let spin = within.diagonal().imaginary_part().combine(DivOrZero, &heights);
            g[0] = (pivots.clone() * &spin).scaled(-Complex64::I * g.len() as f64) + &g[0];
            within = resolvent.within(&at.sides, &g)?;
        }
        if Arc::ptr_eq(resolvent, &self.resolvent) && resolvent.has_multiplets() {
            let scale = g.iter().map(Node::size).sum::<f64>()
                + g_core.as_ref().map_or(0.0, Node::size) * resolvent.shift;
            if (within.detached() - &within.detached().adjoint()).matters_beside(scale) {
                refuse!(
                    Gradient,
                    "the result depends on the basis within a multiplet of equal values, which is \
                     arbitrary and has no derivative: let the new bond enter only through its \
                     contraction"
                );
            }
        }
        let y = resolvent.solve(at, plus_sides_times(g, at, -1.0, &within)?)?;
        match g_core {
            Some(g) => plus_sides_times(y, at, 1.0 / at.sides.len() as f64, &(g * &resolvent.mask)),
            None => Ok(y),
        }
    }

    /// Takes close values for a multiplet if the loss ignores their basis, since all that their gaps
    /// would add is magnified rounding.
    fn resolvent_for(&self, Cotangents(g, g_core): &Cotangents) -> Result<&Arc<Resolvent>, Error> {
        let Some(close) = self.close.as_ref().filter(|_| self.whole_core || g_core.is_none())
        else {
            return Ok(&self.resolvent);
        };
        let at = close.point(|value| value.clone().into(), |_, value| value.clone().into());
        let g =
            Cotangents(g.iter().map(Node::detached).collect(), g_core.as_ref().map(Node::detached));
        Ok(if g.ignore_turns(&at, &close.mask)? { close } else { &self.resolvent })
    }
}

/// `X + alpha W B`.
fn plus_sides_times(x: Vec<Node>, at: &Point, alpha: f64, b: &Node) -> Result<Vec<Node>, Error> {
    let mut sums: Vec<Option<Node>> = x.into_iter().map(Some).collect();
    sums.iter_mut().zip(&at.sides).try_for_each(|(sum, w)| add_product(sum, alpha, w, b))?;
    Ok(sums.into_iter().flatten().collect())
}

impl Rule for Kept {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let resolvent = &self.resolvent;
        let at =
            resolvent.point(|value| pull.input(0, value), |place, value| pull.output(place, value));
        let mut g = pull.cotangents();
        let g_core = g.pop().flatten();
        if let Some(g_core) = g_core.clone().filter(|_| g.iter().all(Option::is_none)) {
            let y = plus_sides_times(
                at.or_zeros(g),
                &at,
                1.0 / at.sides.len() as f64,
                &(g_core * &resolvent.mask),
            )?;
            pull.add(0, outer(&y, &at.sides)?);
            return Ok(());
        }
        if let Some(reason) = self.pole {
            refuse!(Gradient, "the vectors of this decomposition have no derivative: {reason}");
        }
        let g = Cotangents(at.or_zeros(g), g_core);
        let y = self.solve(self.resolvent_for(&g)?, &at, g)?;
        pull.add(0, outer(&y, &at.sides)?);
        Ok(())
    }
}
