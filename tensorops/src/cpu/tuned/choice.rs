//! Chooses which axes the vectors run along, and which tensors then go through a buffer.

use smallvec::SmallVec;

use super::tile::reads;
use super::{Problem, chain, traffic};
use crate::cpu::caches::caches;
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{self, A, Axis, B, C, Loops};

/// What the lanes of a vector are to the three tensors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    /// Kept axes that A lacks: an element of A multiplies a vector of B.
    Broadcast,
    /// Any kept axes: vectors multiply vectors.
    Lanewise,
    /// Summed axes: vectors multiply vectors, and the lanes are added up at the end.
    Reduce,
}

/// A way to run a contraction.
#[derive(Clone, Debug)]
pub(in crate::cpu) struct Choice {
    /// With A and B exchanged if `swapped`, and with the axes of the lanes first.
    pub(super) problem: Problem,
    pub swapped: bool,
    pub(super) mode: Mode,
    /// How many of the axes are lanes.
    pub(super) lanes: usize,
    /// How the tiles read A.
    pub(super) reads: u8,
    /// Whether the lanes are adjacent in B, so that tiles could read it in place.
    pub(super) b_is_contiguous: bool,
    /// Whether A and B are packed, and whether C is staged.
    pub(super) buffered: [bool; 3],
    /// If all the tensors were in L2.
    pub cycles: f64,
}

/// Lanes this many vectors long waste little on a ragged end.
const ENOUGH_VECTORS: usize = 12;

pub(in crate::cpu) type Shortlist = SmallVec<[Choice; 1]>;

impl Choice {
    /// The cheapest way first. Others follow only if traffic from beyond L2 may reverse the order.
    pub fn shortlist(problem: &Problem) -> Shortlist {
        let mut swapped = Problem { axes: Loops::from_slice(&problem.axes), ..*problem };
        swapped.axes.iter_mut().for_each(|axis| axis.strides.swap(A, B));
        swapped.sizes.swap(A, B);
        swapped.conj.swap(A, B);
        let is_cached = problem.fits_l2();
        let factor = if is_cached { 1.0 } else { cost::SHORTLIST_FACTOR };
        let parts = if problem.is_complex(A) && problem.is_complex(B) { 2.0 } else { 1.0 };
        let ideal = cost::FMA * parts * nest::count(&problem.axes) as f64 / problem.width() as f64;

        // The operand that shares C's fastest axis usually wins, and then prunes the other's candidates.
        let prefers_swap = problem.axes.first().is_some_and(|axis| axis.strides[B] == 0);
        let mut list = Shortlist::new();
        for is_swapped in [prefers_swap, !prefers_swap] {
            let problem = if is_swapped { &swapped } else { problem };
            candidates(problem, |lanes| {
                let bound = list.first().map_or(f64::INFINITY, |best| factor * best.cycles);
                if let Some(choice) = Self::cheaper_than(bound, problem, is_swapped, lanes) {
                    list.retain(|other| other.cycles < factor * choice.cycles);
                    list.insert(
                        list.partition_point(|other| other.cycles <= choice.cycles),
                        choice,
                    );
                }
            });
            let is_good = list[0].cycles < cost::GOOD_ENOUGH_FACTOR * ideal + cost::MOVE;
            if is_cached && is_good && list[0].buffered == [false; 3] {
                break;
            }
        }
        list
    }

    fn cheaper_than(bound: f64, problem: &Problem, swapped: bool, lanes: &[usize]) -> Option<Self> {
        let along = || lanes.iter().map(|&place| &problem.axes[place]);
        let mode = match along().next() {
            Some(axis) if axis.is_summed() => Mode::Reduce,
            _ if along().all(|axis| axis.strides[A] == 0) => Mode::Broadcast,
            _ => Mode::Lanewise,
        };
        let unit = problem.sizes[C];
        let is_direct = |tensor: usize| {
            let mut stride = unit as isize;
            let follows = |axis: &Axis| {
                std::mem::replace(&mut stride, axis.extent as isize * axis.strides[tensor])
                    == axis.strides[tensor]
            };
            problem.sizes[tensor] == unit && along().all(follows)
        };
        let buffered = [
            mode != Mode::Broadcast && !is_direct(A),
            !is_direct(B),
            mode != Mode::Reduce && !is_direct(C),
        ];
        let length: usize = along().map(|axis| axis.extent).product();
        let vectors = nest::count(&problem.axes) as f64 / length as f64
            * length.div_ceil(problem.width()) as f64;
        let moves = buffered.iter().filter(|&&is_buffered| is_buffered).count();
        let takes_two = mode == Mode::Lanewise || problem.is_complex(A);
        if vectors * cost::FMA * if takes_two { 2.0 } else { 1.0 } + cost::MOVE * moves as f64
            >= bound
        {
            return None;
        }
        let mut axes = Loops::from_slice(&problem.axes);
        let others = (0..axes.len()).filter(|place| !lanes.contains(place));
        axes.iter_mut()
            .zip(lanes.iter().copied().chain(others))
            .for_each(|(axis, place)| *axis = problem.axes[place]);
        let has_columns = problem.axes.iter().any(|axis| !axis.is_summed() && axis.strides[A] == 0);
        let reads = match mode {
            Mode::Broadcast => reads::ELEMENT,
            Mode::Lanewise => reads::LANES,
            Mode::Reduce if has_columns => reads::DOT,
            Mode::Reduce => reads::DOT_EACH,
        };
        let mut choice = Self {
            problem: Problem { axes, ..*problem },
            swapped,
            mode,
            lanes: lanes.len(),
            reads,
            b_is_contiguous: !buffered[B],
            buffered,
            cycles: 0.0,
        };
        choice.pack_for_reuse();
        let costs = choice.costs(&choice.problem.axes, bound);
        choice.cycles = costs.tiles + costs.moves.iter().sum::<f64>();
        (choice.cycles < bound).then_some(choice)
    }

    /// Also packs the tensors that could be read in place, but are read often enough to repay a copy.
    fn pack_for_reuse(&mut self) {
        let Problem { axes, sizes, .. } = &self.problem;
        let bytes = [A, B].map(|side| traffic::bytes(axes, side, sizes[side]));
        if bytes.into_iter().all(traffic::stays_in_l1) {
            return;
        }
        let reuses = [A, B].map(|side| {
            let absent = axes.iter().filter(|axis| axis.strides[side] == 0);
            absent.fold(1.0, |product, axis| product * axis.extent as f64)
        });
        let least = match self.reads {
            reads::ELEMENT => {
                let sum_is_contiguous =
                    chain(axes, A, sizes[A]).next().is_some_and(|place| axes[place].is_summed());
                let is_far = bytes[A] > cost::FAR_A_IN_L1S * caches().l1 as f64;
                let vectors = match !sum_is_contiguous && (is_far || traffic::conflicts(axes, A)) {
                    true => cost::VECTORS_TO_PACK_A,
                    false => f64::INFINITY,
                };
                let rows = match traffic::conflicts(axes, B) {
                    true => cost::ROWS_TO_PACK_CONFLICTING_B,
                    false => cost::ROWS_TO_PACK_B,
                };
                [vectors * self.problem.width() as f64, rows]
            }
            reads::DOT => [cost::SHARED_USES_TO_PACK; 2],
            _ => [cost::USES_TO_PACK; 2],
        };
        for side in [A, B] {
            self.buffered[side] |=
                reuses[side] >= least[side] && !traffic::stays_in_l1(bytes[side]);
        }
    }

    /// Orders the rows, the columns and the sum, each for the tensor that has most to gain.
    pub(super) fn order_for_locality(&mut self) {
        let Problem { axes, sizes, .. } = &self.problem;
        let weights = [A, B, C].map(|tensor| match self.buffered[tensor] {
            true => 0.0,
            false => traffic::bytes(axes, tensor, sizes[tensor]),
        });
        // Broadcast elements share a line only if the rows or the sum follow A.
        let fastest_in_a = chain(axes, A, sizes[A]).next().map(|place| axes[place]);
        // Otherwise each element of A may take a line.
        let a_outweighs_c = traffic::bytes(axes, A, LINE) > weights[C];
        let rows_follow_a = fastest_in_a.is_some_and(|axis| axis.is_row()) && a_outweighs_c;
        let sum_follows_a = fastest_in_a.is_some_and(|axis| axis.is_summed()) && !self.buffered[A];
        self.problem.axes[self.lanes..].sort_unstable_by_key(|axis| {
            let leader = match axis {
                _ if axis.is_summed() => [B, A][usize::from(sum_follows_a)],
                _ if axis.is_row() => [C, A][usize::from(rows_follow_a)],
                _ => [C, B][usize::from(weights[B] > weights[C])],
            };
            axis.strides[leader].unsigned_abs()
        });
    }

    /// Whether the axis at `place` is one of the lanes.
    pub(super) fn is_lane(&self, place: usize) -> bool {
        place < self.lanes
    }
}

/// Offers the lists of axes that are worth trying as lanes.
fn candidates(problem: &Problem, mut offer: impl FnMut(&[usize])) {
    let Problem { axes, sizes, .. } = problem;
    let enough = ENOUGH_VECTORS * problem.width();
    let mut offered: SmallVec<[SmallVec<[usize; 8]>; 8]> = SmallVec::new();
    let mut offer_prefixes = |places: &mut dyn Iterator<Item = usize>| {
        let mut lanes: SmallVec<[usize; 8]> = SmallVec::new();
        let mut count = 1;
        for place in places {
            let mixes = lanes
                .first()
                .is_some_and(|&first| axes[first].is_summed() != axes[place].is_summed());
            if mixes || count >= enough {
                break;
            }
            lanes.push(place);
            count *= axes[place].extent;
            if !offered.contains(&lanes) {
                offer(&lanes);
                offered.push(lanes.clone());
            }
        }
    };
    offer_prefixes(&mut chain(axes, C, sizes[C]));
    offer_prefixes(&mut chain(axes, B, sizes[B]));
    // Where neither is contiguous along B's own axes, those are still worth gathering.
    let mut own: SmallVec<[usize; 8]> = (0..axes.len())
        .filter(|&place| !axes[place].is_summed() && axes[place].strides[A] == 0)
        .collect();
    own.sort_unstable_by_key(|&place| axes[place].strides[B].unsigned_abs());
    offer_prefixes(&mut own.into_iter());
    if offered.is_empty() {
        offer(&[]);
    }
}
