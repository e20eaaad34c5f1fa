//! Checks derivatives against finite differences.

use fastrand::Rng;
use tensorops::Error;

use super::{Outcome, alike, leaves_of, shapes, twice};
use crate::Tree;
use crate::failure::refuse;
use crate::gradients::or_zeros;
use crate::graph::{History, Node, pull_back, push_forward};
use crate::tree::{append, nodes_of, with_nodes};
use crate::value::Value;

/// Checks the first and second derivatives of `f` at `inputs`, in both modes. [`GradCheck`] has the
/// options.
///
/// ```
/// use tensorops_ad::{ndarray::array, prelude::*};
///
/// let x = Var::new(array![0.3, 0.7]);
/// gradcheck(|x| x.sin() * x, &x)?;
/// assert!(gradcheck(|x| x.sin() * x.detach(), &x).is_err());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If `f` or a rule fails, or if a derivative is wrong. The text says which, and for which input.
pub fn gradcheck<I: Tree + ?Sized, O: Outcome>(
    f: impl Fn(&I::Owned) -> O,
    inputs: &I,
) -> Result<(), Error> {
    GradCheck::new().run(f, inputs)
}

/// [`gradcheck`] with options.
///
/// For each input in turn, it compares the reverse derivative along a random direction with central
/// differences, and the forward derivative with the reverse one. Each higher order does the same
/// for the pullback, as a function of the inputs and of the cotangents.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GradCheck {
    order: usize,
    forward: bool,
    step: Option<f64>,
    tolerance: Option<f64>,
    seed: u64,
}

type Function<'a> = dyn Fn(&[Node]) -> Result<Vec<Node>, Error> + 'a;

fn reals(node: &Node) -> Vec<f64> {
    let mut flat = Vec::new();
    append(&node.value, &mut flat);
    flat
}

/// The real inner product of two lists, and the sum of the magnitudes of its terms.
fn inner(a: &[Node], b: &[Node]) -> (f64, f64) {
    let terms = a.iter().flat_map(reals).zip(b.iter().flat_map(reals)).map(|(x, y)| x * y);
    terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()))
}

fn random_like(node: &Node, rng: &mut Rng) -> Node {
    Value::random(node.value.form(), rng).into()
}

fn seeds(nodes: &[Node]) -> Vec<Option<Node>> {
    nodes.iter().cloned().map(Some).collect()
}

impl GradCheck {
    /// Orders 1 and 2 in both modes, with a step and a tolerance that suit the precision.
    pub fn new() -> Self {
        Self { order: 2, forward: true, step: None, tolerance: None, seed: 0 }
    }

    /// Checks every order up to this one.
    pub fn order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// Checks first-order reverse mode alone, which is all that a rule on plain arrays has.
    pub fn reverse_only(self) -> Self {
        Self { order: 1, forward: false, ..self }
    }

    /// The step of the differences, relative to an input's mean magnitude. By default it is the
    /// cube root of the precision's epsilon.
    pub fn step(self, step: f64) -> Self {
        Self { step: Some(step), ..self }
    }

    /// The relative error allowed. By default it is 1e-6, or 1e-2 in single precision.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Seeds the random directions.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Runs the check.
    ///
    /// # Errors
    /// As [`gradcheck`].
    pub fn run<I: Tree + ?Sized, O: Outcome>(
        &self,
        f: impl Fn(&I::Owned) -> O,
        inputs: &I,
    ) -> Result<(), Error> {
        let f = |nodes: &[Node]| {
            Ok(nodes_of(&f(&with_nodes(inputs, nodes.iter().cloned())).into_result()?))
        };
        let point = nodes_of(inputs);
        if point.is_empty() || self.order == 0 {
            refuse!(
                Value,
                "`gradcheck` has nothing to check: it needs a `Var` among the inputs and an order of 1 or more"
            );
        }
        self.check(&f, &point, (1, 0.0), &mut Rng::with_seed(self.seed))
    }

    /// Checks `f`, which is the derivative of one order less. Its value may be what is left of
    /// terms of size `cancelled`, and has their rounding errors.
    fn check(
        &self,
        f: &Function<'_>,
        point: &[Node],
        (order, cancelled): (usize, f64),
        rng: &mut Rng,
    ) -> Result<(), Error> {
        let history = if self.order > 1 { twice() } else { History::default() };
        let x = leaves_of(point, history);
        let y = f(&x)?;
        if y.is_empty() {
            refuse!(Value, "`gradcheck` has nothing to check: the function returns no `Var`");
        }
        let w: Vec<Node> = y.iter().map(|y| random_like(y, rng)).collect();
        let gradients = or_zeros(pull_back(&y, &seeds(&w), &x, false)?, &x);
        let epsilon = x.iter().chain(&y).map(|node| node.kind().epsilon()).fold(0.0, f64::max);
        let tolerance = self.tolerance.unwrap_or(if epsilon > f64::EPSILON { 1e-2 } else { 1e-6 });
        let magnitude = inner(&y, &w).1.max(cancelled).max(f64::MIN_POSITIVE);
        for input in 0..x.len() {
            let v = [random_like(&x[input], rng)];
            let (reverse, size) = inner(&gradients[input..=input], &v);
            let h = self.step.unwrap_or(epsilon.cbrt()) * scale(&x[input]);
            let moved = |h: f64| {
                let mut near = x.clone();
                near[input] = Node::leaf_with((v[0].clone().scaled(h) + &x[input]).value, history);
                let near = f(&near)?;
                if !alike(&near, &y) {
                    refuse!(
                        Gradient,
                        "the shapes {:?} of the result become {:?} nearby",
                        shapes(&y),
                        shapes(&near)
                    );
                }
                Ok(inner(&near, &w).0)
            };
            let difference = |h: f64| Ok::<_, Error>((moved(h)? - moved(-h)?) / (2.0 * h));
            let allowed = tolerance * size + ROUNDINGS * epsilon * magnitude / h;
            let agrees =
                |other: f64, own_error: f64| (reverse - other).abs() <= allowed + own_error;
            let wrong = |method: &str, other: f64| {
                refuse!(
                    Gradient,
                    "the derivative of order {order} by input {input}, of shape {:?}, is wrong: along a random \
                     direction reverse mode gives {reverse:.9e}, but {method} {other:.9e}",
                    x[input].shape()
                )
            };
            // Twice the step shows the difference's own error, which is all there is at a flat point.
            let estimate = difference(h)?;
            if !agrees(estimate, 0.0)
                && !agrees(estimate, (difference(2.0 * h)? - estimate).abs() / 2.0)
            {
                return wrong("finite differences give", estimate);
            }
            if self.forward {
                let tangents = or_zeros(push_forward(&x[input..=input], v.to_vec(), &y)?, &y);
                let forward = inner(&tangents, &w).0;
                if !agrees(forward, 0.0) {
                    return wrong("forward mode gives", forward);
                }
            }
        }
        if order == self.order {
            return Ok(());
        }
        let pullback = |nodes: &[Node]| {
            let (x, w) = nodes.split_at(point.len());
            Ok(or_zeros(pull_back(&f(x)?, &seeds(w), x, true)?, x))
        };
        let cancelled = magnitude / x.iter().map(scale).fold(0.0, f64::max);
        self.check(&pullback, &[point, &w].concat(), (order + 1, cancelled), rng)
    }
}

/// The mean magnitude of an input's entries, or 1 if that gives no scale.
fn scale(node: &Node) -> f64 {
    let entries = reals(node);
    let mean = entries.iter().map(|entry| entry.abs()).sum::<f64>() / entries.len() as f64;
    if mean.is_normal() { mean } else { 1.0 }
}

/// How many roundings of its value a function may pile up.
const ROUNDINGS: f64 = 8.0;

impl Default for GradCheck {
    fn default() -> Self {
        Self::new()
    }
}
