//! The annealer's two moves, and the walk that offers them to each vertex in turn.
//!
//! A move is judged by the logarithm of the cost of the steps that it changes, so that cheap parts
//! of the tree are put in order as firmly as dear ones (Kalachev, Panteleev and Yung,
//! arXiv:2108.05665). Their rotation moves a branch past one vertex. The second move carries a
//! branch along one of its labels to the best place on the way, which takes a tensor across the
//! widest cut in one go, where rotations would have to climb through dearer trees.

use fastrand::Rng;

use super::legs::{EFFORT_PER_STEP, LegSet};
use super::tree::{End, LEAF, Tree, beside};

/// The most vertices that a branch is carried past.
const FARTHEST: usize = 48;
/// Carrying changes many steps at once, so it is judged at this part of the temperature.
const CARRY_TEMPERATURE: f64 = 0.2;

/// The binary logarithm plus a constant, exact at powers of two and straight between them.
#[inline(always)]
fn rough_log(x: f64) -> f64 {
    x.to_bits() as i64 as f64 / (1u64 << 52) as f64
}

/// The Metropolis rule, from the high half of `random`.
#[inline(always)]
fn accepts(old: f64, new: f64, temperature: f64, random: u64) -> bool {
    let luck = rough_log(4294967296.0) - rough_log(f64::from((random >> 32) as u32) + 1.0);
    rough_log(new) - rough_log(old) < temperature * luck
}

/// One of a vertex's ends, from 16 random bits.
#[inline(always)]
fn any_end(vertex: usize, random: u64) -> End {
    4 * vertex as End + (((random & 0xffff) * 3) >> 16) as End
}

#[inline(always)]
fn rotate<L: LegSet>(tree: &mut Tree<L>, vertex: usize, temperature: f64, random: u64) {
    let bridge = any_end(vertex, random);
    let across = tree.far(bridge);
    if across >= LEAF {
        return;
    }
    let ([a, by_a], others, coin) = (beside(bridge), beside(across), (random >> 16 & 1) as usize);
    let (b, by_b) = (others[coin], others[1 - coin]);
    let (near, far) = ([tree.legs(by_a), tree.legs(b)], [tree.legs(by_b), tree.legs(a)]);
    let mut old = tree.cost(a) + tree.cost(b);
    let mut new = near[0].joint_volume(near[1], tree.table);
    new += far[0].joint_volume(far[1], tree.table);
    if tree.is_charged() {
        old += tree.charge(tree.legs(bridge));
        new += tree.charge(&L::between(near, far));
    }
    if accepts(old, new, temperature, random) {
        tree.swap(a, bridge, b);
    }
}

/// Of the two ends beside `end`: the one that `label` continues on, then the other.
#[inline(always)]
fn onward<L: LegSet>(tree: &Tree<L>, end: End, label: u32, coin: u64) -> [End; 2] {
    let (ends, first) = (beside(end), (coin & 1) as usize);
    let ahead = first ^ usize::from(!tree.legs(ends[first]).has(label));
    [ends[ahead], ends[1 - ahead]]
}

/// Returns the effort that it took.
#[inline(always)]
fn carry<L: LegSet>(
    tree: &mut Tree<L>,
    vertex: usize,
    temperature: f64,
    rng: &mut Rng,
    path: &mut [[End; 2]; FARTHEST],
) -> u64 {
    let (random, coins) = (rng.u64(..), rng.u64(..));
    let start = any_end(vertex, random);
    let branch = tree.legs(start);
    let Some(label) = branch.pick(rng) else {
        return 0;
    };
    let [first, back] = onward(tree, start, label, random >> 16);
    // What lies behind the branch, the score of the steps passed before and after the move, and
    // the score of the whole path if the branch stays at the best place so far.
    let mut behind = tree.legs(back).clone();
    let (mut old, mut new) = (tree.cost(start), 0.0);
    let (mut best, mut length) = (f64::INFINITY, 0);
    let (mut next, mut effort) = (tree.far(first), 0);
    for (passed, hop) in path.iter_mut().enumerate() {
        if next >= LEAF {
            break;
        }
        *hop = onward(tree, next, label, coins >> passed);
        let (ahead, side) = (tree.legs(hop[0]), tree.legs(hop[1]));
        let unmoved = tree.cost(next) + tree.charge(tree.legs(next));
        (old, best) = (old + unmoved, best + unmoved);
        new += behind.joint_volume(side, tree.table);
        behind = L::between([&behind, side], [ahead, branch]);
        new += tree.charge(&behind);
        let here = new + behind.joint_volume(branch, tree.table);
        if here <= best {
            (best, length) = (here, passed + 1);
        }
        next = tree.far(hop[0]);
        effort += behind.effort();
    }
    if length > 0 && accepts(old, best, CARRY_TEMPERATURE * temperature, random) {
        let (mut at, mut bridge) = (start, first);
        for &[ahead, side] in &path[..length] {
            tree.swap(at, bridge, side);
            (at, bridge) = (side, ahead);
        }
    }
    effort
}

/// Offers both moves to one vertex after another for `steps` steps, and returns the score.
// Counting bits is most of the work, and baseline x86-64 has no instruction for it.
#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512bw+avx512dq+avx512vpopcntdq+bmi1+bmi2+popcnt",
    "x86_64+avx2+bmi1+bmi2+popcnt",
))]
pub(super) fn walk<L: LegSet>(
    tree: &mut Tree<'_, L>,
    steps: u64,
    temperature: f64,
    rng: &mut Rng,
) -> f64 {
    let vertices = tree.vertices.len();
    let mut path = [[0; 2]; FARTHEST];
    let (mut vertex, mut effort) = (tree.cursor, 0);
    while effort < steps * EFFORT_PER_STEP {
        rotate(tree, vertex, temperature, rng.u64(..));
        effort += 3 * tree.legs(4 * vertex as End).effort();
        effort += carry(tree, vertex, temperature, rng, &mut path);
        vertex = if vertex + 1 < vertices { vertex + 1 } else { 0 };
    }
    tree.cursor = vertex;
    tree.score()
}
