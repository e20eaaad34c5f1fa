//! The cheapest order of a few dozen tensors: subsets are built up by size, and dropped as soon
//! as they cannot beat a known order (Pfeifer, Haegeman and Verstraete, arXiv:1304.6112).

use std::cmp::Ordering;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::subsets::unfold;
use super::{Graph, Pair};

/// The most tensors, and the most groups of parallel labels, that fit the bit sets.
pub(super) const MOST_TENSORS: usize = u64::BITS as usize;
const MOST_BONDS: usize = u128::BITS as usize;
/// Bounds the search's memory to a few hundred megabytes.
const MOST_SUBSETS: usize = 1 << 21;
/// Floats that differ by less than this factor may differ by rounding alone.
const ROUNDING: f64 = 1.0 + 1e-12;

/// A count whose low digits survive beside 10^26: a float, and the integer modulo 2^128.
#[derive(Clone, Copy)]
struct Count(f64, u128);

impl Count {
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1.wrapping_add(other.1))
    }

    fn times(self, other: Self) -> Self {
        Self(self.0 * other.0, self.1.wrapping_mul(other.1))
    }

    fn compare(self, other: Self) -> Ordering {
        if self.0 > other.0 * ROUNDING || other.0 > self.0 * ROUNDING {
            self.0.total_cmp(&other.0)
        } else {
            (self.1.wrapping_sub(other.1) as i128).cmp(&0)
        }
    }
}

/// The best way found to contract one subset of the inputs.
#[derive(Clone, Copy)]
struct Subset {
    legs: u128,
    cost: Count,
    size: f64,
    /// The elements of all its intermediates, which break ties.
    written: f64,
    /// The elements of its inputs.
    read: f64,
    /// One side of its last step.
    part: u64,
}

/// Parallel labels, merged.
struct Bond {
    holders: u64,
    open: bool,
    extent: Count,
}

struct Solver {
    bonds: Vec<Bond>,
    /// The bonds that the output or a third tensor holds: a pair that shares one may keep it.
    shared_widely: u128,
    open: u128,
    /// Whether the network is connected and has no hyperedge, so that few outer products can pay.
    plain: bool,
    all: u64,
    read: f64,
    bound: f64,
}

fn bits(mut set: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}

impl Solver {
    fn new(graph: &Graph, bound: f64) -> Option<Self> {
        let tensors = graph.legs.len();
        if tensors > MOST_TENSORS || !bound.is_finite() {
            return None;
        }
        let mut bonds: Vec<Bond> = Vec::new();
        for label in graph.bonds().filter(|label| label.holders != 0) {
            let (holders, open) = (label.holders, label.open);
            let extent = Count(label.extent, label.extent as u128);
            let parallel = |b: &Bond| (b.holders, b.open) == (holders, open);
            match bonds.iter().position(parallel) {
                Some(at) => bonds[at].extent = bonds[at].extent.times(extent),
                None if bonds.len() == MOST_BONDS => return None,
                None => bonds.push(Bond { holders, open, extent }),
            }
        }
        let all = u64::MAX >> (MOST_TENSORS - tensors);
        let spread = |reached: u64, _| {
            let touching = bonds.iter().filter(|b| b.holders & reached != 0);
            touching.fold(reached, |set, b| set | b.holders)
        };
        let shared_widely = select(&bonds, |b| b.holders.count_ones() + u32::from(b.open) > 2);
        Some(Self {
            shared_widely,
            open: select(&bonds, |b| b.open),
            plain: shared_widely == 0 && (0..tensors).fold(1, spread) == all,
            all,
            read: (0..tensors).map(|t| graph.size(t)).sum(),
            bound: bound * ROUNDING,
            bonds,
        })
    }

    fn volume(&self, legs: u128) -> f64 {
        bits(legs).map(|bond| self.bonds[bond].extent.0).product()
    }

    /// Joins two disjoint subsets, unless no order through that step can meet the bound.
    fn join(&self, set: u64, part: u64, a: &Subset, b: &Subset) -> Option<Subset> {
        let shared = a.legs & b.legs;
        let mut next_step = 1.0;
        if shared == 0 && self.plain {
            // An outer product pays only if a later step sums all of its legs, and leaves more
            // elements than either factor has.
            if (a.legs | b.legs) & self.open != 0 {
                return None;
            }
            next_step = a.size.min(b.size);
        }
        let shared_volume = self.volume(shared);
        let step = a.size / shared_volume * b.size;
        let cost = a.cost.0 + b.cost.0 + step;
        if cost > self.bound {
            return None;
        }
        let needed = |&at: &usize| self.bonds[at].open || self.bonds[at].holders & !set != 0;
        let kept = bits(shared & self.shared_widely).filter(needed);
        let kept = kept.fold(0, |legs, bond| legs | 1 << bond);
        let size = step / shared_volume * self.volume(kept);
        let read = a.read + b.read;
        // Every later step costs at least the mean size of its two operands.
        let later = (size * next_step).max((size + self.read - read) / 2.0 / ROUNDING);
        if set != self.all && cost + later > self.bound {
            return None;
        }
        let extents = bits(a.legs | b.legs).map(|bond| self.bonds[bond].extent);
        let step = extents.fold(Count(1.0, 1), Count::times);
        Some(Subset {
            legs: (a.legs ^ b.legs) | kept,
            cost: a.cost.plus(b.cost).plus(step),
            size,
            written: a.written + b.written + size,
            read,
            part,
        })
    }
}

fn select(bonds: &[Bond], wanted: impl Fn(&Bond) -> bool) -> u128 {
    let chosen = bonds.iter().enumerate().filter(|(_, bond)| wanted(bond));
    chosen.fold(0, |set, (at, _)| set | 1 << at)
}

/// The subsets of one size, indexed so that those disjoint from a given one are quick to list.
#[derive(Default)]
struct Level {
    sets: Vec<u64>,
    subsets: Vec<Subset>,
    /// For each tensor, one bit for each subset that holds it.
    holding: Vec<Vec<u64>>,
}

impl Level {
    fn new(found: impl IntoIterator<Item = (u64, Subset)>, tensors: usize) -> Self {
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable_by_key(|&(set, _)| set);
        let (sets, subsets): (Vec<_>, _) = found.into_iter().unzip();
        let mut holding = vec![vec![0; sets.len().div_ceil(64)]; tensors];
        for (at, &set) in sets.iter().enumerate() {
            bits(set.into()).for_each(|tensor| holding[tensor][at / 64] |= 1 << (at % 64));
        }
        Self { sets, subsets, holding }
    }

    /// The subsets among the first `count` that have no tensor of `set`.
    fn disjoint(&self, set: u64, count: usize, free: &mut Vec<u64>) -> impl Iterator<Item = usize> {
        free.clear();
        free.resize(count.div_ceil(64), u64::MAX);
        for tensor in bits(set.into()) {
            let words = free.iter_mut().zip(&self.holding[tensor]);
            words.for_each(|(free, held)| *free &= !held);
        }
        let words = free.iter().enumerate();
        let all = words.flat_map(|(w, &word)| bits(word.into()).map(move |bit| 64 * w + bit));
        all.take_while(move |&at| at < count)
    }
}

/// The order with the fewest multiplications, given the cost of some order as a `bound`.
///
/// `proceed` is told the steps taken since it was last asked. The result is `None` if it refuses,
/// or if the network is too large.
pub(super) fn cheapest(
    graph: &Graph,
    bound: f64,
    mut proceed: impl FnMut(u64) -> bool,
) -> Option<Vec<Pair>> {
    let solver = Solver::new(graph, bound)?;
    let tensors = graph.legs.len();
    let input = |tensor: usize| {
        let subset = Subset {
            legs: select(&solver.bonds, |b| b.holders >> tensor & 1 != 0),
            cost: Count(0.0, 0),
            size: graph.size(tensor),
            written: 0.0,
            read: graph.size(tensor),
            part: 0,
        };
        (1 << tensor, subset)
    };
    let inputs = Level::new((0..tensors).map(input), tensors);
    let mut levels = vec![Level::default(), inputs];
    let (mut free, mut stored) = (Vec::new(), 0);
    for size in 2..=tensors {
        let mut found = FxHashMap::<u64, Subset>::default();
        for small in 1..=size / 2 {
            let (lefts, rights) = (&levels[size - small], &levels[small]);
            for (i, (&left, a)) in lefts.sets.iter().zip(&lefts.subsets).enumerate() {
                let count = if 2 * small == size { i } else { rights.sets.len() };
                let mut steps = 1 + (count * size / 2048) as u64;
                for j in rights.disjoint(left, count, &mut free) {
                    steps += 1;
                    let set = left | rights.sets[j];
                    if let Some(new) = solver.join(set, left, a, &rights.subsets[j]) {
                        steps += 2;
                        keep_better(found.entry(set), new);
                    }
                }
                if !proceed(steps) || stored + found.len() > MOST_SUBSETS {
                    return None;
                }
            }
        }
        stored += found.len();
        levels.push(Level::new(found, tensors));
    }
    levels[tensors].sets.first()?;
    let part_of = |set: u64| {
        let level = &levels[set.count_ones() as usize];
        level.subsets[level.sets.partition_point(|&other| other < set)].part
    };
    let mut pairs = Vec::new();
    unfold(solver.all, tensors, &part_of, &mut pairs);
    Some(pairs)
}

fn keep_better(entry: Entry<u64, Subset>, new: Subset) {
    let old = entry.or_insert(new);
    let by_cost = new.cost.compare(old.cost);
    if by_cost.then(new.written.total_cmp(&old.written)).is_lt() {
        *old = new;
    }
}
