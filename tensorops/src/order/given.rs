//! Orders, and parts of orders, that the caller gives.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Graph, Pair, join};
use crate::error::{Error, refuse};

/// What the user has fixed about the order of one product.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// Parentheses: each range of inputs becomes one tensor before it meets any other input.
    /// Ranges nest or are disjoint.
    pub groups: Vec<Range<usize>>,
    /// Labels to sum first to last, as far as the groups allow. The search decides the rest.
    pub labels: Vec<usize>,
    /// A finished order. It overrides the other two.
    pub pairs: Option<Vec<Pair>>,
}

impl Constraints {
    /// Refuses what makes no sense for a product of `inputs` tensors, with this many labels.
    pub(crate) fn check(&self, inputs: usize, labels: usize) -> Result<(), Error> {
        if let Some(label) = self.labels.iter().find(|&&label| label >= labels) {
            refuse!(Notation, "the order names label {label}, but there are {labels} label(s)");
        }
        let mut groups: SmallVec<[_; 4]> = self.groups.iter().collect();
        groups.sort_unstable_by_key(|group| (group.start, Reverse(group.end)));
        // The ends of the groups around the present one.
        let mut ends: SmallVec<[usize; 4]> = SmallVec::new();
        for group in groups {
            ends.truncate(ends.partition_point(|&end| end > group.start));
            if group.start > group.end || group.end > *ends.last().unwrap_or(&inputs) {
                refuse!(
                    Notation,
                    "the group {group:?} must lie within the {inputs} tensor(s), \
                     and within any larger group that it overlaps"
                );
            }
            ends.push(group.end);
        }
        self.pairs.as_ref().map_or(Ok(()), |pairs| check_pairs(pairs, inputs))
    }
}

/// Refuses pairs that do not contract `inputs` tensors to one, reading each tensor once.
pub(crate) fn check_pairs(pairs: &[Pair], inputs: usize) -> Result<(), Error> {
    if pairs.len() + 1 != inputs {
        refuse!(
            Notation,
            "an order for {inputs} tensor(s) has {} pair(s), but {} were given",
            inputs - 1,
            pairs.len()
        );
    }
    let mut used_by = vec![None; 2 * inputs];
    for (step, pair) in pairs.iter().enumerate() {
        for &tensor in pair {
            if tensor >= inputs + step {
                refuse!(
                    Notation,
                    "pair {step}, {pair:?}, names tensor {tensor}, but only {} exist by then",
                    inputs + step
                );
            }
            if let Some(earlier) = used_by[tensor].replace(step) {
                refuse!(
                    Notation,
                    "pair {step}, {pair:?}, names tensor {tensor}, which pair {earlier} has used up; \
                     if these are positions in a shrinking list, give them as a path"
                );
            }
        }
    }
    Ok(())
}

/// The network after a path: each step takes tensors out of a list, and appends their product.
pub(crate) fn follow_path(mut graph: Graph, path: &[Vec<usize>]) -> Result<Graph, Error> {
    let mut list = graph.remaining();
    for (number, step) in path.iter().enumerate() {
        let mut positions = step.clone();
        positions.sort_unstable();
        positions.dedup();
        if positions.len() < step.len() || positions.last().is_none_or(|&last| last >= list.len()) {
            refuse!(
                Notation,
                "step {number} of the path, {step:?}, needs one or more different positions below {}",
                list.len()
            );
        }
        let members: Vec<usize> = step.iter().map(|&position| list[position]).collect();
        for &position in positions.iter().rev() {
            list.remove(position);
        }
        list.push(join(&mut graph, &members));
    }
    if list.len() > 1 {
        refuse!(Notation, "the path leaves {} tensors, but must end with one", list.len());
    }
    Ok(graph)
}
