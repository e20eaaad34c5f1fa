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
    let mut advance = |state: &X::Owned| {
        without_captures("fixed_point", step(state, &constants).into_result()?, &[])
    };
    let (mut progress, mut greatest_size, mut ends_at_zero) =
        (Progress::forward(until), 0.0_f64, false);
    loop {
        let next = advance(&state)?;
        let (old, new) = (nodes_of(&state), nodes_of(&next));
        let change = alike(&old, &new)
            .then(|| old.into_iter().zip(&new).map(|(old, new)| old - new).collect());
        state = next;
        let size = Node::joint_size(&new);
        greatest_size = greatest_size.max(size);
        // A state on its way to 0 is measured beside what it was. One that has overshot shrinks too.
        let floor = until.tolerance * greatest_size;
        ends_at_zero =
            size < floor && (ends_at_zero || size > 0.0 && shrinks_near_zero(&state, &mut advance));
        if progress.has_converged(change, if ends_at_zero { floor } else { size })? {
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

/// Whether a step shrinks a copy of `state` that is scaled to near the end of the range of its numbers.
fn shrinks_near_zero<X: Tree<Owned = X>>(
    state: &X,
    step: &mut impl FnMut(&X) -> Result<X, Error>,
) -> bool {
    let nodes = nodes_of(state);
    // Squares of such a norm are still in range.
    let is_single = nodes.iter().any(|node| node.kind().epsilon() > f64::EPSILON);
    let (size, tiny) = (Node::joint_size(&nodes), if is_single { 1e-17 } else { 1e-150 });
    let tiny = size.min(tiny);
    let scaled = nodes.into_iter().map(|node| node.scaled(size.recip()).scaled(tiny));
    step(&with_nodes(state, scaled)).is_ok_and(|next| Node::joint_size(&nodes_of(&next)) <= tiny)
}
