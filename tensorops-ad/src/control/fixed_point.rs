//! The fixed point of an iteration.

use tensorops::Error;

use super::convergence::Progress;
use super::implicit::{Implicit, cut_off};
use super::{Outcome, Until, alike, captured, closure, leaves_of, shapes, without_captures};
use crate::Tree;
use crate::failure::refuse;
use crate::graph::Node;
use crate::tree::{nodes_of, with_nodes};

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
    let mut progress = Progress::forward(until);
    loop {
        let next = without_captures("fixed_point", step(&state, &constants).into_result()?, &[])?;
        let (old, new) = (nodes_of(&state), nodes_of(&next));
        let change = alike(&old, &new)
            .then(|| old.into_iter().zip(&new).map(|(old, new)| old - new).collect());
        state = next;
        if progress.has_converged(change, Node::joint_size(&new))? {
            break;
        }
    }
    let outer = nodes_of(parameters);
    if !outer.iter().any(Node::is_tracked) {
        return Ok(state);
    }
    let (x, p) = (leaves_of(&nodes_of(&state), closure()), cut_off(&outer));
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
