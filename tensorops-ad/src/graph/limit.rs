//! L'Hôpital's rule, for rules whose formula is 0 / 0 at a special point.

use fastrand::Rng;
use tensorops::Error;

use super::checked::Request;
use super::{Channel, History, Node, Pull, Push, Rerun, Rule};
use crate::value::Value;

impl Pull<'_> {
    /// Whether [`Self::slopes`] can see all that the cotangents depend on.
    pub fn can_take_limits(&self) -> bool {
        let sweep = &self.sweep;
        sweep.recording && sweep.allows_limits && sweep.channel == Channel::Gradient
    }

    /// Whether the cotangents come in part from beyond the closure of a checkpoint. A later sweep cannot
    /// see how they depend on this vertex.
    pub fn is_in_rerun(&self) -> bool {
        self.sweep.rerun.is_some()
    }

    /// The derivative of each of the recorded `cotangents`, as each of `outputs` moves along
    /// `direction`, and this vertex's other outputs stay. It is recorded too, as a pullback of a pullback.
    pub fn slopes(
        &self,
        cotangents: &[Node],
        outputs: &[Node],
        direction: Node,
    ) -> Result<Vec<Option<Node>>, Error> {
        let inner = |roots: &[Node], seeds: &[Option<Node>], targets: &[Node]| {
            Request { allows_limits: false, ..Request::new(roots, seeds, true) }.pull_back(targets)
        };
        let rng = &mut Rng::with_seed(0);
        let weights = Vec::from_iter(
            cotangents.iter().map(|g| Node::leaf(Value::random(g.value.form(), rng))),
        );
        let (mut roots, mut seeds) =
            (cotangents.to_vec(), Vec::from_iter(weights.iter().cloned().map(Some)));
        // The results of a checkpoint's two runs are the same numbers, so what reaches one goes on in the other.
        let reruns: Vec<&Rerun> =
            std::iter::successors(self.sweep.rerun, |rerun| rerun.within).collect();
        for rerun in reruns.into_iter().rev() {
            let reached = inner(&roots, &seeds, rerun.outer)?;
            roots.extend_from_slice(rerun.inner);
            seeds.extend(reached);
        }
        let pulled = Vec::from_iter(inner(&roots, &seeds, outputs)?.into_iter().flatten());
        inner(&pulled, &vec![Some(direction); pulled.len()], &weights)
    }
}

/// Passes its input on, with more history.
struct Marked(History);

impl Rule for Marked {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let cotangents = pull.cotangents();
        pull.add_each(cotangents);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        push.tangent(0)
    }

    fn history(&self) -> History {
        self.0
    }
}

impl Node {
    /// The same node, known to hold a limit.
    pub(crate) fn into_limit(self) -> Self {
        let history = History { has_limit: true, ..History::default() };
        Self::record(self.value, [self.edge], |_| Marked(history))
    }
}
