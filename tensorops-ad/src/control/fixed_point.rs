//! The fixed point of an iteration, differentiated implicitly.

use tensorops::Error;

use super::{
    Outcome, add_each, alike, captured, cut_off, leaves_of, shapes, values_of, without_captures,
};
use crate::Tree;
use crate::failure::refuse;
use crate::gradients::or_zeros;
use crate::graph::{Node, Pull, Rule, Tape, pull_back};
use crate::tree::{nodes_of, with_nodes};

/// When [`fixed_point`] stops, forward and backward.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Until {
    tolerance: f64,
    max_steps: usize,
}

impl Until {
    /// Until a step changes the state by at most `tolerance` times its norm, within 1,000 steps.
    /// A state that has shrunk by the square of `tolerance` from its greatest norm has reached 0.
    pub const fn tolerance(tolerance: f64) -> Self {
        Self { tolerance, max_steps: 1000 }
    }

    /// Gives up, with an error, after this many steps.
    pub const fn max_steps(self, max_steps: usize) -> Self {
        Self { max_steps, ..self }
    }
}

/// A plain number is a [tolerance](Until::tolerance).
impl From<f64> for Until {
    fn from(tolerance: f64) -> Self {
        Self::tolerance(tolerance)
    }
}

fn norm(nodes: impl Iterator<Item = Node>) -> f64 {
    nodes.map(|node| node.norm().value.first().re).fold(0.0, f64::hypot)
}

/// Judges the steps of one iteration.
struct Progress {
    until: Until,
    pass: &'static str,
    steps: usize,
    greatest_size: f64,
}

impl Progress {
    fn new(until: Until, pass: &'static str) -> Self {
        Self { until, pass, steps: 0, greatest_size: 0.0 }
    }

    /// Whether a step's `change` is small beside `size`. It fails if there is no hope left.
    fn has_converged(&mut self, change: Option<f64>, size: f64) -> Result<bool, Error> {
        self.steps += 1;
        self.greatest_size = self.greatest_size.max(size);
        let Self { until: Until { tolerance, max_steps }, pass, steps, greatest_size } = *self;
        if !size.is_finite() || change.is_some_and(|change| !change.is_finite()) {
            refuse!(
                Convergence,
                "the {pass} iteration of `fixed_point` is not finite after {steps} steps"
            );
        }
        match change {
            Some(change) if change <= tolerance * size.max(tolerance * greatest_size) => Ok(true),
            _ if steps < max_steps => Ok(false),
            None => {
                refuse!(Convergence, "the shapes in `fixed_point` still change after {steps} steps")
            }
            Some(change) => refuse!(
                Convergence,
                "the {pass} iteration of `fixed_point` did not converge in {steps} steps: \
                 the last relative change was {:.1e}, and the tolerance is {tolerance:.1e}",
                change / size
            ),
        }
    }
}

/// The state `x` with `x = step(x, parameters)`, found by iterating from `start`.
///
/// The iteration records nothing, and shapes may change on the way. The gradient comes from one
/// recorded step at the end, pulled back until that converges too. So memory does not grow with the
/// number of steps, and `start` gets no gradient. The state must converge entry by entry.
///
/// ```
/// use tensorops_ad::prelude::*;
///
/// let a = Var::scalar(4.0_f64);
/// let root = fixed_point(&Var::scalar(1.0), &a, |x, a| (x + a / x) / 2.0, Until::tolerance(1e-14))?;
/// assert_eq!((root.item(), root.grad(&a).item()), (2.0, 0.25));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If `step` fails or uses a tracked `Var` that it captured, or if the iteration does not converge.
/// A backward pass that does not converge fails too.
pub fn fixed_point<X, P, O>(
    start: &X,
    parameters: &P,
    mut step: impl FnMut(&X::Owned, &P::Owned) -> O,
    until: impl Into<Until>,
) -> Result<X::Owned, Error>
where
    X: Tree + ?Sized,
    P: Tree + ?Sized,
    O: Outcome<Tree = X::Owned>,
{
    let until = until.into();
    if until.tolerance.is_nan() || until.tolerance < 0.0 {
        refuse!(
            Value,
            "the tolerance of `fixed_point` is {}, but must be 0 or more",
            until.tolerance
        );
    }
    let (mut state, constants) = (start.detach(), parameters.detach());
    let mut progress = Progress::new(until, "forward");
    loop {
        let next = without_captures("fixed_point", step(&state, &constants).into_result()?, &[])?;
        let (old, new) = (nodes_of(&state), nodes_of(&next));
        let change =
            alike(&old, &new).then(|| norm(old.into_iter().zip(&new).map(|(old, new)| old - new)));
        state = next;
        if progress.has_converged(change, norm(new.into_iter()))? {
            break;
        }
    }
    let outer = nodes_of(parameters);
    if !outer.iter().any(Node::is_tracked) {
        return Ok(state);
    }
    let (x, p) = (leaves_of(&nodes_of(&state)), cut_off(&outer));
    let arguments = [&x[..], &p].concat();
    let mut record =
        || step(&with_nodes(&state, x.clone()), &with_nodes(parameters, p.clone())).into_result();
    let mut next = record()?;
    if !captured(&nodes_of(&next), &arguments).is_empty() {
        // Telling the step's own leaves from captured ones takes the record apart.
        without_captures("fixed_point", next, &arguments)?;
        next = record()?;
    }
    let next = nodes_of(&next);
    if !alike(&x, &next) {
        refuse!(
            Convergence,
            "one more step of `fixed_point` changed the shapes from {:?} to {:?}",
            shapes(&x),
            shapes(&next)
        );
    }
    Ok(with_nodes(&state, Implicit { x, p, next, until }.attach(&outer)))
}

/// One step `next = f(x, p)` at the fixed point, recorded on leaves of its own.
struct Implicit {
    x: Vec<Node>,
    p: Vec<Node>,
    next: Vec<Node>,
    until: Until,
}

fn plus(a: Option<Node>, b: Option<Node>) -> Option<Node> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + &b),
        (a, b) => a.or(b),
    }
}

impl Implicit {
    /// The fixed point, as a function of the nodes that `p` stands for.
    fn attach(self, parameters: &[Node]) -> Vec<Node> {
        Node::record_many(values_of(&self.x), parameters, |_| self)
    }

    /// Solves y = g + (df/dx)ᵀ y by summing its series.
    fn adjoint(&self, g: &[Option<Node>]) -> Result<Vec<Option<Node>>, Error> {
        let mut term: Vec<Option<Node>> =
            g.iter().map(|g| g.as_ref().map(Node::detached)).collect();
        let (mut y, tape) = (term.clone(), Tape::between(&self.next, &self.x));
        let mut progress = Progress::new(self.until, "backward");
        let size = |nodes: &[Option<Node>]| norm(nodes.iter().flatten().cloned());
        loop {
            let seeds = self.next.iter().zip(term).filter_map(|(next, seed)| Some((next, seed?)));
            let cotangents = tape.pull(seeds, false)?;
            term = self.x.iter().map(|x| cotangents.of(x)).collect();
            y = y.into_iter().zip(&term).map(|(y, term)| plus(y, term.clone())).collect();
            if progress.has_converged(Some(size(&term)), size(&y))? {
                return Ok(y);
            }
        }
    }

    /// The gradient d = (df/dp)ᵀ y as a function of the outer x, p and g. The pair (y, d) is itself
    /// the fixed point of a recorded step, so this rule serves every order.
    fn recorded_gradient(
        &self,
        pull: &Pull<'_>,
        g: Vec<Node>,
        y: Vec<Node>,
    ) -> Result<Vec<Node>, Error> {
        let (inner_g, y) = (cut_off(&g), leaves_of(&y));
        let x_and_p = [&self.x[..], &self.p].concat();
        let mut next = pull_back(&self.next, y.iter().cloned().map(Some), &x_and_p, true)?;
        next.iter_mut()
            .zip(&inner_g)
            .for_each(|(next, g)| *next = plus(next.take(), Some(g.clone())));
        let next = or_zeros(next, &x_and_p);
        let state = [y, leaves_of(&next[self.x.len()..])].concat();
        let outer_x = self.x.iter().enumerate().map(|(place, x)| pull.output(place, &x.value));
        let outer_p = self.p.iter().enumerate().map(|(place, p)| pull.input(place, &p.value));
        let outer: Vec<Node> = outer_x.chain(outer_p).chain(g).collect();
        let adjoint = Self { x: state, p: [x_and_p, inner_g].concat(), next, until: self.until };
        Ok(adjoint.attach(&outer).split_off(self.x.len()))
    }
}

impl Rule for Implicit {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangents();
        let y = self.adjoint(&g)?;
        let parts = if pull.is_recording() || g.iter().flatten().any(Node::is_tracked) {
            let gradient =
                self.recorded_gradient(pull, or_zeros(g, &self.x), or_zeros(y, &self.x))?;
            gradient.into_iter().map(Some).collect()
        } else {
            pull_back(&self.next, y, &pull.wanted(&self.p), false)?
        };
        add_each(pull, parts);
        Ok(())
    }
}
