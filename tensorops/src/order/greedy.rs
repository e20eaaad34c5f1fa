//! A quick order for any size: always take the step that shrinks the network most.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Graph, Pair};

/// A tensor looks at this many other holders of each label, which keeps a batch label that
/// thousands share from making the search quadratic.
const NEIGHBOURS: usize = 8;

/// A float as an integer of the same order.
pub(super) fn ordered(score: f64) -> i64 {
    let bits = score.to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// Contracts neighbours, lowest score first, until `score` accepts no pair that is left.
pub(super) fn contract_by(graph: &mut Graph, mut score: impl FnMut(&Graph, Pair) -> Option<f64>) {
    let mut queue = BinaryHeap::new();
    let mut earlier = Vec::new();
    let mut offer = |graph: &Graph, queue: &mut BinaryHeap<_>, tensor: usize| {
        earlier.clear();
        for &label in &graph.legs[tensor] {
            let held = &graph.holders[label as usize];
            let end = held.partition_point(|&other| (other as usize) < tensor);
            earlier.extend_from_slice(&held[end.saturating_sub(NEIGHBOURS)..end]);
        }
        earlier.sort_unstable();
        earlier.dedup();
        for pair in earlier.iter().map(|&other| [other as usize, tensor]) {
            queue.extend(score(graph, pair).map(|score| Reverse((ordered(score), pair))));
        }
    };
    for tensor in graph.remaining() {
        offer(graph, &mut queue, tensor);
    }
    while let Some(Reverse((_, pair))) = queue.pop() {
        if pair.iter().all(|&tensor| graph.live[tensor]) {
            let result = graph.contract(pair);
            offer(graph, &mut queue, result);
        }
    }
}

/// Contracts all that is left. A higher `appetite` favours steps that remove large tensors over
/// steps that make small ones.
pub(super) fn finish(graph: &mut Graph, appetite: f64) {
    contract_by(graph, |graph, pair @ [a, b]| {
        Some(graph.volume(graph.result(pair)) - appetite * (graph.size(a) + graph.size(b)))
    });
    // What is left shares no label: multiply the smallest first.
    let by_size = |graph: &Graph, tensor| Reverse((ordered(graph.size(tensor)), tensor));
    let parts = graph.remaining().into_iter();
    let mut parts: BinaryHeap<_> = parts.map(|tensor| by_size(graph, tensor)).collect();
    while let (Some(Reverse((_, a))), Some(Reverse((_, b)))) = (parts.pop(), parts.pop()) {
        let result = graph.contract([a, b]);
        parts.push(by_size(graph, result));
    }
}
