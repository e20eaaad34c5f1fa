//! From labels and extents to a pairwise order. Nothing here sees an array.

mod anneal;
mod budget;
mod exact;
mod given;
mod graph;
mod greedy;
mod legs;
mod moves;
mod resolve;
mod search;
mod slices;
mod slicing;
mod subsets;
mod tree;

use std::ops::Range;

use smallvec::SmallVec;

pub use budget::SearchProgress;
pub(crate) use budget::{Budget, Report};
pub use given::Constraints;
pub(crate) use given::{check_pairs, follow_path};
pub(crate) use graph::Graph;
pub use search::SearchObjective;
pub(crate) use search::Searcher;
pub(crate) use slices::Slices;
pub(crate) use slicing::Cap;
use subsets::{Bond, TIE_BREAK};

/// Two tensors to contract. Inputs are numbered from 0, and result `k` has number `inputs + k`.
pub(crate) type Pair = [usize; 2];

/// The order that the front ends use: `inputs.len() - 1` pairs.
///
/// `extents` is indexed by label. A label may repeat within an input or within the output.
pub(crate) fn choose(
    inputs: &[&[usize]],
    output: &[usize],
    extents: &[usize],
    constraints: &Constraints,
) -> Vec<Pair> {
    let free = constraints.groups.is_empty() && constraints.labels.is_empty();
    match (&constraints.pairs, inputs.len()) {
        (Some(pairs), _) => pairs.clone(),
        (_, 0 | 1) => Vec::new(),
        (_, 2) => vec![[0, 1]],
        (_, ..=subsets::MOST_TENSORS) if free => few(inputs, output, extents),
        _ => constrained(Graph::new(inputs, output, extents), constraints),
    }
}

/// The common case, without the allocations of a [`Graph`].
fn few(inputs: &[&[usize]], output: &[usize], extents: &[usize]) -> Vec<Pair> {
    let unheld = |&extent: &usize| Bond { extent: extent.max(1) as f64, ..Bond::default() };
    let mut bonds: SmallVec<[Bond; 32]> = extents.iter().map(unheld).collect();
    for (tensor, labels) in inputs.iter().enumerate() {
        labels.iter().for_each(|&l| bonds[l].holders |= 1 << tensor);
    }
    output.iter().for_each(|&label| bonds[label].open = true);
    subsets::cheapest(inputs.len(), bonds, |size| TIE_BREAK * size).0
}

/// Contracts each group, innermost first: the listed labels in turn, then the rest by search.
fn constrained(mut graph: Graph, constraints: &Constraints) -> Vec<Pair> {
    let inputs = graph.inputs();
    let mut groups: SmallVec<[_; 4]> = constraints.groups.iter().cloned().collect();
    groups.push(0..inputs);
    groups.sort_by_key(Range::len);
    // One input of each tensor, which tells the groups that the tensor lies in.
    let mut origin: Vec<usize> = (0..inputs).collect();
    let mut members: SmallVec<[usize; 8]> = SmallVec::new();
    for group in groups {
        for label in constraints.labels.iter().map(Some).chain([None]) {
            members.clear();
            match label {
                Some(&label) => members.extend(graph.holders[label].iter().map(|&t| t as usize)),
                None => members.extend((0..graph.legs.len()).filter(|&t| graph.live[t])),
            }
            members.retain(|tensor| group.contains(&origin[*tensor]));
            members.sort_unstable_by_key(|&tensor| origin[tensor]);
            if let Some(&first) = members.first() {
                join(&mut graph, &members);
                origin.resize(graph.legs.len(), origin[first]);
            }
        }
    }
    graph.pairs
}

/// Contracts one or more live tensors, and returns the number of the result.
fn join(graph: &mut Graph, members: &[usize]) -> usize {
    match *members {
        [only] => only,
        [a, b] => graph.contract([a, b]),
        _ => graph.follow(members, &proportionate(&graph.part(members))),
    }
}

/// An order for which the search takes a small part of the time that the contraction will.
fn proportionate(graph: &Graph) -> Vec<Pair> {
    let tensors = graph.inputs();
    if tensors <= subsets::MOST_TENSORS {
        return subsets::cheapest(tensors, graph.bonds(), |size| TIE_BREAK * size).0;
    }
    let mut searcher = Searcher::new(graph, SearchObjective::default(), Budget::default(), 0);
    searcher.improve(1.0);
    searcher.into_pairs()
}

#[cfg(test)]
mod tests;
