//! Improves a tree by solving small parts of it exactly, dearest first.

use fastrand::Rng;
use smallvec::SmallVec;

use super::budget::Budget;
use super::graph::Legs;
use super::subsets::{self, Bond, TIE_BREAK};
use super::tree::{End, LEAF, Tariff, Tree, beside};
use super::{Graph, Pair};

/// The tensors of one part, and the annealing steps that take as long as solving it.
const TENSORS: usize = 9;
const STEPS: u64 = 100;

/// Goes over `start`, a fully contracted graph, until a pass gains nothing or the part `until` of
/// the budget is used.
pub(super) fn improve(
    start: &Graph,
    tariff: Tariff,
    budget: &mut Budget,
    until: f64,
    rng: &mut Rng,
) -> Vec<Pair> {
    if start.inputs() < 3 {
        return start.pairs.clone();
    }
    let mut tree = Tree::of_lists(start, tariff);
    let mut vertices: Vec<End> = (0..tree.vertices.len() as End).map(|v| 4 * v).collect();
    let mut gained = true;
    while std::mem::take(&mut gained) {
        vertices.sort_by(|&a, &b| tree.cost(b).total_cmp(&tree.cost(a)));
        for &vertex in &vertices {
            if budget.used() >= until {
                return tree.pairs();
            }
            gained |= solve_around(&mut tree, vertex, rng);
            budget.spend(STEPS + 2 * tree.legs(vertex).len() as u64);
        }
    }
    tree.pairs()
}

/// Grows a part from `vertex`, mostly over dear steps, and rebuilds it if a better order exists.
fn solve_around(tree: &mut Tree<Legs>, vertex: End, rng: &mut Rng) -> bool {
    let mut inside: SmallVec<[End; TENSORS]> = SmallVec::from_slice(&[vertex]);
    let mut rim: SmallVec<[End; TENSORS + 1]> = (vertex..vertex + 3).collect();
    let mut old = tree.cost(vertex);
    while rim.len() <= TENSORS {
        let ways = (0..rim.len()).filter(|&at| tree.far(rim[at]) < LEAF);
        let ways = ways.map(|at| (tree.cost(tree.far(rim[at])) * rng.f64(), at));
        let Some((_, at)) = ways.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            break;
        };
        let entry = tree.far(rim.swap_remove(at));
        old += tree.cost(entry) + tree.charge(tree.legs(entry));
        inside.push(entry & !3);
        rim.extend(beside(entry));
    }

    // The last end of the rim stands for the part's output.
    let tensors = rim.len() - 1;
    let mut held: Vec<(u32, u64)> = Vec::new();
    for (at, &end) in rim.iter().enumerate() {
        held.extend(tree.legs(end).iter().map(|&label| (label, 1 << at)));
    }
    held.sort_unstable();
    let labels = held.chunk_by(|a, b| a.0 == b.0);
    let labels: Vec<(u32, u64)> = labels.map(|l| (l[0].0, l.iter().map(|h| h.1).sum())).collect();
    let bonds = labels.iter().map(|&(label, holders)| Bond {
        holders: holders & !(1 << tensors),
        open: holders >> tensors != 0,
        extent: tree.table[label as usize],
    });
    let charge = |size| tree.tariff.charge(size) + TIE_BREAK * size;
    let (pairs, new) = subsets::cheapest(tensors, bonds, charge);
    old += tree.charge(tree.legs(rim[tensors]));
    if new >= old || !new.is_finite() {
        return false;
    }

    let outside = |(at, &end): (usize, &End)| (1u64 << at, tree.far(end), tree.legs(end).clone());
    let mut branches: Vec<_> = rim.iter().enumerate().map(outside).collect();
    let (_, output, output_legs) = branches.swap_remove(tensors);
    for (&[a, b], &vertex) in pairs.iter().zip(&inside) {
        tree.link(vertex, branches[a].1, branches[a].2.clone());
        tree.link(vertex + 1, branches[b].1, branches[b].2.clone());
        tree.reprice(vertex);
        let set = branches[a].0 | branches[b].0;
        let crossing = labels.iter().filter(|l| l.1 & set != 0 && l.1 & !set != 0);
        branches.push((set, vertex + 2, crossing.map(|l| l.0).collect()));
    }
    tree.link(inside[tensors - 2] + 2, output, output_legs);
    true
}
