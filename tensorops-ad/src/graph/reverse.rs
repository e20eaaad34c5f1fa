//! The reverse sweep.

use tensorops::Error;

use super::rule::accumulate;
use super::{Edge, Node, Pull, Tape};

/// The cotangent in each slot of a tape after a sweep. Only the targets' are left.
pub(crate) struct Cotangents<'a> {
    tape: &'a Tape<'a>,
    slots: Vec<Option<Node>>,
}

impl Tape<'_> {
    /// Pulls each root's seed back. If `recording`, the results can be differentiated again.
    pub fn pull<'r>(
        &self,
        seeds: impl IntoIterator<Item = (&'r Node, Node)>,
        recording: bool,
    ) -> Result<Cotangents<'_>, Error> {
        let mut slots = vec![None; self.slots];
        for (root, seed) in seeds {
            if let Some(slot) = self.slot(root) {
                accumulate(&mut slots[slot], seed);
            }
        }
        for entry in self.entries.iter().rev() {
            let (vertex, places) = (entry.vertex(), &self.places[entry.places()]);
            let (sums, cotangents) = slots[..entry.slots().end].split_at_mut(entry.first_slot);
            if places.iter().all(Option::is_none) || cotangents.iter().all(Option::is_none) {
                continue;
            }
            let kept = entry.is_target.then(|| cotangents.to_vec());
            vertex.rule.pull(&mut Pull { vertex, recording, cotangents, places, sums })?;
            match kept {
                Some(kept) => cotangents.clone_from_slice(&kept),
                None => cotangents.fill(None),
            }
        }
        Ok(Cotangents { tape: self, slots })
    }
}

impl Cotangents<'_> {
    /// A target's cotangent, if it had any effect.
    pub fn of(&self, target: &Node) -> Option<Node> {
        self.slots[self.tape.slot(target)?].clone()
    }

    /// Each target that had an effect, with its cotangent. The targets have one output each.
    pub fn into_targets(mut self) -> impl Iterator<Item = (Edge, Node)> {
        let targets = self.tape.entries.iter().filter(|entry| entry.is_target);
        targets.filter_map(move |entry| {
            Some((entry.edge.clone(), self.slots[entry.first_slot].take()?))
        })
    }
}

/// The cotangent of each target, from a seed, or none, for each root.
pub(crate) fn pull_back(
    roots: &[Node],
    seeds: impl IntoIterator<Item = Option<Node>>,
    targets: &[Node],
    recording: bool,
) -> Result<Vec<Option<Node>>, Error> {
    let tape = Tape::between(roots, targets);
    let seeds = roots.iter().zip(seeds).filter_map(|(root, seed)| Some((root, seed?)));
    let cotangents = tape.pull(seeds, recording)?;
    Ok(targets.iter().map(|target| cotangents.of(target)).collect())
}
