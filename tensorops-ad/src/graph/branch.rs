//! Second derivatives at a kink, such as `abs` or `norm` at 0.
//!
//! Along a ray from the kink, the magnitude of x is the linear function `<d, x>`, where d is the
//! direction in which x moves. A sweep through a recorded gradient learns d on its way: the cotangent of
//! the gradient of x is the tangent of x. What is smooth has the same curvature along the opposite ray,
//! so the mean of the two sweeps is exact for it, and leaves a bare kink its slope of 0.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use rustc_hash::FxHashMap;
use tensorops::Error;

use super::rule::accumulate;
use super::{Cotangents, Edge, Node, Pull, Sweep, Tape, push_forward};
use crate::failure::refuse;
use crate::gradients::or_zeros;
use crate::value::Value;

/// Each run settles one more kink that lies behind another inside a closure.
const MAX_RUNS: usize = 32;

/// What the sweeps along one ray know of the kinks.
pub(crate) struct Branch {
    /// 1 along the seeds, and -1 against them.
    pub side: f64,
    kinks: RefCell<FxHashMap<usize, Kink>>,
    /// Whether a rule has used a direction that changed afterwards.
    is_stale: Cell<bool>,
    /// The arguments that the seeds leave at rest, though their magnitudes have a slope.
    resting: RefCell<Vec<Node>>,
}

struct Kink {
    /// Keeps the address from being used again.
    _edge: Edge,
    direction: Option<Node>,
    /// The address of the gradient that gave the direction.
    source: usize,
    was_used: bool,
    has_two_directions: bool,
}

impl Branch {
    /// The mean of the sweeps along both rays.
    #[cold]
    pub(super) fn mean<'t>(
        sweep: Sweep<'_>,
        pull: &dyn Fn(Sweep<'_>) -> Result<Cotangents<'t>, Error>,
    ) -> Result<Cotangents<'t>, Error> {
        let (branch, mut found) = Self::settled(1.0, sweep, pull)?;
        let resting = branch.resting.take();
        // What keeps these plain sweeps from an answer has not kept the checked one from it.
        if !resting.is_empty() && only_curves(&resting, found.tape).unwrap_or(false) {
            refuse!(
                Gradient,
                "`abs` or `norm` has no known curvature where its argument and that argument's gradient are \
                 both 0: leave out an `abs` of what keeps its sign, as in `(z * z.conj()).re()`"
            );
        }
        if branch.kinks.borrow().values().any(|kink| kink.direction.is_some()) {
            let opposite = Self::settled(-1.0, sweep, pull)?.1;
            for (slot, other) in found.slots.iter_mut().zip(opposite.slots) {
                *slot = slot.take().map(|own| own.scaled(0.5));
                other.into_iter().for_each(|other| accumulate(slot, other.scaled(0.5)));
            }
        }
        Ok(found)
    }

    /// Sweeps along one ray until each rule has had the right direction.
    fn settled<'t>(
        side: f64,
        sweep: Sweep<'_>,
        pull: &dyn Fn(Sweep<'_>) -> Result<Cotangents<'t>, Error>,
    ) -> Result<(Self, Cotangents<'t>), Error> {
        let (kinks, is_stale, resting) = Default::default();
        let branch = Self { side, kinks, is_stale, resting };
        for _ in 0..MAX_RUNS {
            let found = pull(Sweep { branch: Some(&branch), ..sweep })?;
            if !branch.is_stale.take() {
                return Ok((branch, found));
            }
            branch.resting.take();
            branch.kinks.borrow_mut().values_mut().for_each(|kink| kink.was_used = false);
        }
        refuse!(
            Gradient,
            "the curvature of `abs` or `norm` at 0 does not settle inside `fixed_point` or `checkpoint`: \
             write a square as `x.abs().powi(2)`, or take the steps in a plain loop"
        )
    }

    fn with_kink<R>(&self, edge: &Edge, then: impl FnOnce(&mut Kink) -> R) -> R {
        then(self.kinks.borrow_mut().entry(edge.address()).or_insert_with(|| Kink {
            _edge: edge.clone(),
            direction: None,
            source: 0,
            was_used: false,
            has_two_directions: false,
        }))
    }

    /// The direction in which the argument of the kink at `edge` moves, if it does.
    pub fn direction(&self, edge: &Edge) -> Option<Node> {
        self.with_kink(edge, |kink| {
            kink.was_used = true;
            kink.direction.clone()
        })
    }

    /// Whether separate gradients have given the kink a direction each.
    pub fn has_two_directions(&self, edge: &Edge) -> bool {
        self.with_kink(edge, |kink| kink.has_two_directions)
    }

    /// Notes the direction that the gradient at `source` has found.
    pub fn set_direction(&self, edge: &Edge, source: &Edge, direction: Node) {
        self.with_kink(edge, |kink| {
            let is_new = match &kink.direction {
                None => true,
                Some(_) if kink.source != source.address() => {
                    let is_new = !std::mem::replace(&mut kink.has_two_directions, true);
                    return self.is_stale.set(self.is_stale.get() || is_new && kink.was_used);
                }
                Some(old) => {
                    (old.detached() - &direction.detached()).size() > 1e3 * old.kind().epsilon()
                }
            };
            self.is_stale.set(self.is_stale.get() || is_new && kink.was_used);
            (kink.direction, kink.source) = (Some(direction), source.address());
        });
    }

    /// Notes entries whose direction is set by their curvature, if they have any.
    pub fn note_resting(&self, entries: Node) {
        self.resting.borrow_mut().push(entries);
    }
}

/// Whether some entry of `nodes` has no gradient by the targets of `tape`, but has a Hessian.
fn only_curves(nodes: &[Node], tape: &Tape<'_>) -> Result<bool, Error> {
    // The step of a fixed point is recorded on leaves of its own.
    let leaves = Tape::to_leaves(nodes);
    let inner =
        leaves.targets().filter(|edge| edge.has_no_inputs() && edge.vertex.history.has_closure);
    let stand_in =
        |edge: &Edge| Node { value: Value::zeros_like(edge.form()), edge: Some(edge.clone()) };
    let targets = Vec::from_iter(tape.targets().chain(inner).map(stand_in));
    let rng = &mut Rng::with_seed(0);
    let mut random = |like: &Node| Node::from(Value::random(like.value.form(), rng));
    let tangents = push_forward(&targets, targets.iter().map(&mut random).collect(), nodes)?;
    let seeds = or_zeros(tangents, nodes).into_iter().map(|t| Some(random(&t) * &t.where_zero()));
    let gradient = Tape::pull_back_plainly(nodes, seeds, &targets, true)?;
    let gradient = Vec::from_iter(gradient.into_iter().flatten());
    let seeds = gradient.iter().map(|g| Some(random(g)));
    let curvature = Tape::pull_back_plainly(&gradient, seeds, &targets, false)?;
    Ok(Node::joint_size(curvature.iter().flatten()) > 0.0)
}

impl Pull<'_> {
    /// The edge of the first output, whether the sweep is recording or not.
    pub fn own_edge(&self) -> Edge {
        Edge { vertex: std::sync::Arc::clone(self.vertex), output: 0 }
    }
}
