//! The cheapest order of a few tensors, by trying every split of every subset.
//!
//! Joining subsets A and B costs the labels that touch either, less those already summed inside
//! one of them. Both are tables over subsets, so a split takes two multiplications whatever the
//! ranks, and outer products and hyperedges need no cases of their own.

use smallvec::{SmallVec, smallvec};

use super::Pair;

/// The most tensors for which trying everything beats pruning.
pub(super) const MOST_TENSORS: usize = 11;

/// A charge for each element of an intermediate that is just large enough to break ties.
pub(super) const TIE_BREAK: f64 = 1.0 / (1u64 << 30) as f64;

/// One label, seen from the tensors that hold it.
#[derive(Clone, Copy, Default)]
pub(super) struct Bond {
    /// One bit for each holder.
    pub holders: u64,
    pub open: bool,
    pub extent: f64,
}

/// The best order and its score: multiplications, plus `charge` of each result's size.
pub(super) fn cheapest(
    tensors: usize,
    bonds: impl IntoIterator<Item = Bond>,
    charge: impl Fn(f64) -> f64,
) -> (Vec<Pair>, f64) {
    let full = (1usize << tensors) - 1;
    // For each subset: the volume of the labels that only it holds, and of the summed ones among
    // them. The second becomes its reciprocal, and the first the best score.
    let mut table: SmallVec<[[f64; 2]; 32]> = smallvec![[1.0; 2]; full + 1];
    let table = &mut table[..=full];
    for bond in bonds {
        if bond.holders.count_ones() + u32::from(bond.open) > 1 {
            let [within, summed] = &mut table[bond.holders as usize];
            *within *= bond.extent;
            *summed *= if bond.open { 1.0 } else { bond.extent };
        }
    }
    for half in (0..tensors).map(|t| 1 << t) {
        for block in table.chunks_exact_mut(2 * half) {
            let (without, with) = block.split_at_mut(half);
            for (from, to) in without.iter().zip(with) {
                *to = [to[0] * from[0], to[1] * from[1]];
            }
        }
    }
    let touching: SmallVec<[f64; 32]> = table.iter().rev().map(|t| table[full][0] / t[0]).collect();

    for set in 1..=full {
        let unsummed = table[set][1].recip();
        let mut score = 0.0;
        if !set.is_power_of_two() {
            score = f64::INFINITY;
            for_splits(table, set, touching[set], |_, s| score = if s < score { s } else { score });
            score += charge(touching[set] * unsummed);
        }
        table[set] = [score, unsummed];
    }

    let mut pairs = Vec::with_capacity(tensors - 1);
    let best_part = |set: usize| {
        let mut best = (set & (set - 1), f64::INFINITY);
        for_splits(table, set, touching[set], |part, score| {
            best = if score < best.1 { (part, score) } else { best }
        });
        best.0 as u64
    };
    unfold(full as u64, tensors, &|s| best_part(s as usize), &mut pairs);
    (pairs, table[full][0])
}

/// Visits every split of `set` once, by the part without its first tensor, with its score.
#[inline(always)]
fn for_splits(table: &[[f64; 2]], set: usize, touching: f64, mut visit: impl FnMut(usize, f64)) {
    let rest = set & (set - 1);
    let mut part = rest & rest.wrapping_neg();
    while part != 0 {
        let (a, b) = (table[part], table[set ^ part]);
        visit(part, a[0] + b[0] + touching * a[1] * b[1]);
        part = part.wrapping_sub(rest) & rest;
    }
}

/// Writes out the pairs that build `set`, given one part of each subset's best split, and returns
/// the number of its tensor.
pub(super) fn unfold(
    set: u64,
    tensors: usize,
    part_of: &impl Fn(u64) -> u64,
    pairs: &mut Vec<Pair>,
) -> usize {
    if set.is_power_of_two() {
        return set.trailing_zeros() as usize;
    }
    let part = part_of(set);
    let mut parts = [part, set ^ part];
    parts.sort_unstable_by_key(|part| part.trailing_zeros());
    let pair = parts.map(|part| unfold(part, tensors, part_of, pairs));
    pairs.push(pair);
    tensors + pairs.len() - 1
}
