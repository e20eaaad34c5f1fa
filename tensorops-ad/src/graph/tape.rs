//! Puts the part of a graph that a sweep needs in order.
//!
//! The order follows from the graph's structure alone, so gradients have the same bits whichever
//! threads recorded it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::node::{Edge, Node, Vertex};

/// The vertices that lie on a path from a target to a root, inputs first. Each output of each has a
/// slot, where a sweep keeps its cotangent or tangent.
pub(crate) struct Tape<'a> {
    pub(super) entries: Vec<Entry<'a>>,
    /// The slot of each input of each entry, if it is on such a path.
    pub(super) places: Vec<Option<usize>>,
    pub(super) slots: usize,
    /// Whether one target lies behind another.
    pub(super) has_nested_targets: bool,
    /// The first slot of each visited vertex that more than one edge leads to.
    shared: FxHashMap<usize, Option<usize>>,
}

pub(super) struct Entry<'a> {
    pub edge: &'a Edge,
    pub first_slot: usize,
    first_place: usize,
    pub is_target: bool,
}

impl Entry<'_> {
    pub fn vertex(&self) -> &Arc<Vertex> {
        &self.edge.vertex
    }

    pub fn slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + self.vertex().outputs.len()
    }

    pub fn places(&self) -> Range<usize> {
        self.first_place..self.first_place + self.vertex().inputs.len()
    }
}

/// Says whether an edge's vertex is a target, and whether the tape stops there.
type Judge<'a> = dyn Fn(&Edge) -> (bool, bool) + 'a;

/// A vertex whose inputs are being visited.
struct Visit<'a> {
    edge: &'a Edge,
    first_place: usize,
    /// Where to note its slot when it is done.
    own_place: Option<usize>,
    is_target: bool,
    /// Input numbers, modulo their count.
    left: Range<usize>,
}

impl<'a> Tape<'a> {
    /// From `roots` to every leaf behind them.
    pub fn to_leaves(roots: &'a [Node]) -> Self {
        Self::to_ends(roots, Edge::is_leaf)
    }

    /// From `roots` to the nearest edges for which `is_end` holds.
    pub fn to_ends(roots: &'a [Node], is_end: impl Fn(&Edge) -> bool) -> Self {
        Self::new(roots, &|edge| [is_end(edge); 2].into())
    }

    /// From `roots` to the tracked nodes among `targets`.
    pub fn between(roots: &'a [Node], targets: &[Node]) -> Self {
        let edges = || targets.iter().filter_map(|node| node.edge.as_ref());
        let addresses: FxHashSet<usize> = edges().map(Edge::address).collect();
        // No target lies behind a vertex that is as shallow as all of them, or older.
        let floor = edges().map(|edge| edge.vertex.depth).min().unwrap_or(usize::MAX);
        let oldest = edges().map(|edge| edge.vertex.newest).min().unwrap_or(u64::MAX);
        Self::new(roots, &|edge| {
            let stops = edge.vertex.depth <= floor || edge.vertex.newest < oldest;
            (addresses.contains(&edge.address()), stops)
        })
    }

    fn new(roots: &'a [Node], judge: &Judge<'_>) -> Self {
        let mut tape = Self {
            entries: Vec::with_capacity(16),
            places: Vec::with_capacity(32),
            slots: 0,
            has_nested_targets: false,
            shared: FxHashMap::with_capacity_and_hasher(14, Default::default()),
        };
        let mut path = Vec::with_capacity(16);
        for root in roots.iter().filter_map(|root| root.edge.as_ref()) {
            if !tape.shared.contains_key(&root.address()) {
                path.push(tape.enter(root, None, judge));
            }
            while let Some(visit) = path.last_mut() {
                let inputs = &visit.edge.vertex.inputs;
                let Some(turn) = visit.left.next() else {
                    tape.leave(visit);
                    path.pop();
                    continue;
                };
                let input = if turn < inputs.len() { turn } else { turn - inputs.len() };
                let (Some(edge), place) = (&inputs[input], visit.first_place + input) else {
                    continue;
                };
                match is_shared(edge).then(|| tape.shared.get(&edge.address())).flatten() {
                    Some(first_slot) => {
                        tape.places[place] = first_slot.map(|slot| slot + edge.output)
                    }
                    None => path.push(tape.enter(edge, Some(place), judge)),
                }
            }
        }
        tape.gather_readers();
        tape
    }

    /// Moves each entry whose rule asks for it to just after its input.
    fn gather_readers(&mut self) {
        let place = |entry: &Entry<'_>| {
            let moves = entry.vertex().rule.goes_with_its_input();
            moves.then(|| self.places[entry.first_place]).flatten()
        };
        if self.entries.iter().any(|entry| place(entry).is_some()) {
            let key =
                |entry: &Entry<'_>| place(entry).map_or((entry.first_slot, 0), |slot| (slot, 1));
            let mut entries = std::mem::take(&mut self.entries);
            entries.sort_by_key(key);
            self.entries = entries;
        }
    }

    fn enter(&mut self, edge: &'a Edge, own_place: Option<usize>, judge: &Judge<'_>) -> Visit<'a> {
        let Vertex { inputs, depth, .. } = &*edge.vertex;
        let first_place = self.places.len();
        self.places.resize(first_place + inputs.len(), None);
        // With the longest chain first, a reverse sweep ends each side branch before it goes on,
        // and holds few cotangents at a time.
        let deepest = |input: &Option<Edge>| {
            input.as_ref().is_some_and(|edge| edge.vertex.depth + 1 == *depth)
        };
        let first = inputs.iter().position(deepest).unwrap_or(0);
        let (is_target, stops) = judge(edge);
        let count = if stops { 0 } else { inputs.len() };
        Visit { edge, first_place, own_place, is_target, left: first..first + count }
    }

    fn leave(&mut self, visit: &Visit<'a>) {
        let &Visit { edge, first_place, own_place, is_target, .. } = visit;
        let entry = Entry { edge, first_slot: self.slots, first_place, is_target };
        let leads_on = self.places[entry.places()].iter().any(Option::is_some);
        self.has_nested_targets |= is_target && leads_on;
        let needed = is_target || leads_on;
        let first_slot = needed.then_some(self.slots);
        if needed {
            self.slots = entry.slots().end;
            self.entries.push(entry);
        }
        if let Some(place) = own_place {
            self.places[place] = first_slot.map(|slot| slot + edge.output);
        }
        if own_place.is_none() || is_shared(edge) {
            self.shared.insert(edge.address(), first_slot);
        }
    }

    /// The slot of a root or of a node that its owner still holds, if it is on the tape.
    pub(super) fn slot(&self, node: &Node) -> Option<usize> {
        let edge = node.edge.as_ref()?;
        Some((*self.shared.get(&edge.address())?)? + edge.output)
    }

    pub(super) fn target_slots(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().filter(|entry| entry.is_target).flat_map(Entry::slots)
    }

    /// The targets that the roots depend on.
    pub fn targets(&self) -> impl Iterator<Item = &'a Edge> {
        self.entries.iter().filter(|entry| entry.is_target).map(|entry| entry.edge)
    }
}

/// A vertex with one holder is reached once, and needs no note in a table.
fn is_shared(edge: &Edge) -> bool {
    Arc::strong_count(&edge.vertex) > 1
}
