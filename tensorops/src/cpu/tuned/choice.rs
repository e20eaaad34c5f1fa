//! The cost model: which axes the vectors run along, and which tensors then go through a buffer.

use smallvec::SmallVec;

use super::shuffle::{Elements, FreeMove, Move};
use super::tile::{Grid, Kind, MOST_VECTORS, reads};
use super::{Problem, chain, traffic};
use crate::cpu::machine::caches;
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
    lanes: usize,
    /// How the tiles read A.
    reads: u8,
    /// Whether A and B are packed, and whether C is staged.
    pub(super) buffered: [bool; 3],
    pub cycles: f64,
}

/// The axes of a block, by the loop of the tile kernel that walks them.
pub(super) struct Roles<'a> {
    pub lanes: &'a [Axis],
    pub rows: Loops,
    pub columns: Loops,
    pub batches: Loops,
    pub depth: Loops,
    /// How many vectors the lanes fill.
    pub vectors: usize,
}

/// The cycles of one block.
pub(super) struct Costs {
    pub tiles: f64,
    /// Of moving each tensor to or from its buffer.
    pub moves: [f64; 3],
}

/// Lanes this many vectors long waste little on a ragged end.
const ENOUGH_VECTORS: usize = 12;

/// What any move costs beyond its vectors, with the buffer that it needs.
const MOVE_CYCLES: f64 = 60.0;

impl Choice {
    pub fn best(problem: &Problem) -> Self {
        let mut swapped = Problem { axes: Loops::from_slice(&problem.axes), ..*problem };
        swapped.axes.iter_mut().for_each(|axis| axis.strides.swap(A, B));
        swapped.sizes.swap(A, B);
        swapped.conj.swap(A, B);
        // The operand that shares C's fastest axis usually wins, and then prunes the other's candidates.
        let prefers_swap = problem.axes.first().is_some_and(|axis| axis.strides[B] == 0);
        let mut best: Option<Self> = None;
        for is_swapped in [prefers_swap, !prefers_swap] {
            let problem = if is_swapped { &swapped } else { problem };
            candidates(problem, |lanes| {
                let bound = best.as_ref().map_or(f64::INFINITY, |best| best.cycles);
                if let Some(choice) = Self::cheaper_than(bound, problem, is_swapped, lanes) {
                    best = Some(choice);
                }
            });
            // No other can gain much on one that reads everything in place at nearly full rate.
            let ideal = 0.5 * nest::count(&problem.axes) as f64 / problem.width() as f64;
            let parts = if problem.is_complex(A) && problem.is_complex(B) { 2.0 } else { 1.0 };
            if best.as_ref().is_some_and(|best| {
                best.buffered == [false; 3] && best.cycles < 1.15 * parts * ideal + 45.0
            }) {
                break;
            }
        }
        best.expect("there is always a candidate")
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
        let least_each = if mode == Mode::Lanewise || problem.is_complex(A) { 1.0 } else { 0.5 };
        if vectors * least_each + MOVE_CYCLES * moves as f64 >= bound {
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
            Mode::Reduce if has_columns => reads::VECTOR,
            _ => reads::VECTOR_EACH,
        };
        let mut choice = Self {
            problem: Problem { axes, ..*problem },
            swapped,
            mode,
            lanes: lanes.len(),
            reads,
            buffered,
            cycles: 0.0,
        };
        let costs = choice.costs(&choice.problem.axes, bound);
        choice.cycles = costs.tiles + costs.moves.iter().sum::<f64>();
        (choice.cycles < bound).then_some(choice)
    }

    /// Also packs the tensors that could be read in place, but are read often enough to repay a copy.
    pub(super) fn pack_for_reuse(&mut self) {
        let Problem { axes, sizes, .. } = &self.problem;
        let is_large =
            |tensor: usize, limit: f64| traffic::bytes(axes, tensor, sizes[tensor]) > limit;
        if !is_large(A, 16384.0) && !is_large(B, 16384.0) {
            return;
        }
        let reuse = |tensor: usize| {
            axes.iter()
                .filter(|axis| axis.strides[tensor] == 0)
                .fold(1.0, |n, axis| n * axis.extent as f64)
        };
        let first = caches().first as f64;
        let (a, b) = if self.mode == Mode::Broadcast {
            let sum_is_contiguous =
                chain(axes, A, sizes[A]).next().is_some_and(|place| axes[place].is_summed());
            let vectors = reuse(A) / self.problem.width() as f64;
            (
                !sum_is_contiguous && vectors >= 16.0 && is_large(A, 4.0 * first),
                reuse(B) >= 64.0 && is_large(B, first / 2.0),
            )
        } else {
            // A tile with one vector a row already uses each load several times.
            let often = if self.reads == reads::VECTOR { 48.0 } else { 6.0 };
            (reuse(A) >= often && is_large(A, first), reuse(B) >= often && is_large(B, first))
        };
        self.buffered[A] |= a;
        self.buffered[B] |= b;
    }

    pub(super) fn kind(&self) -> Kind {
        Kind { double: self.problem.double, complex: self.problem.is_complex(A), reads: self.reads }
    }

    /// Whether a block of B serves every value of this axis.
    pub(super) fn is_row(axis: &Axis) -> bool {
        !axis.is_summed() && axis.strides[B] == 0 && axis.strides[A] != 0
    }

    /// The elements across the widest tile.
    pub(super) fn tile_width(&self) -> usize {
        MOST_VECTORS * self.problem.width()
    }

    /// Whether the axis at `place` is one of the lanes.
    pub(super) fn is_lane(&self, place: usize) -> bool {
        place < self.lanes
    }

    pub(super) fn roles<'a>(&self, block: &'a [Axis]) -> Roles<'a> {
        // The lanes stop being contiguous after an axis that the block cuts short.
        let whole = block
            .iter()
            .zip(&self.problem.axes)
            .take_while(|(part, axis)| part.extent == axis.extent)
            .count();
        let (lanes, others) = block.split_at(self.lanes.min(whole + 1));
        let vectors = nest::count(lanes).div_ceil(self.problem.width());
        let mut roles = Roles {
            lanes,
            rows: Loops::new(),
            columns: Loops::new(),
            batches: Loops::new(),
            depth: Loops::new(),
            vectors,
        };
        for &axis in others.iter().filter(|axis| axis.extent > 1) {
            let role = match axis {
                _ if axis.is_summed() => &mut roles.depth,
                _ if Self::is_row(&axis) => &mut roles.rows,
                _ if axis.strides[A] == 0 || self.reads == reads::VECTOR_EACH => &mut roles.columns,
                _ => &mut roles.batches,
            };
            role.push(axis);
        }
        roles
    }

    /// The rows, columns and depth that the tile kernel sees.
    pub(super) fn extents(&self, roles: &Roles<'_>) -> [usize; 3] {
        let [rows, columns, depth] =
            [&roles.rows, &roles.columns, &roles.depth].map(|axes| nest::count(axes));
        if self.mode == Mode::Reduce {
            [rows, columns, depth * roles.vectors]
        } else {
            [rows, columns * roles.vectors, depth]
        }
    }

    pub(super) fn elements(&self, tensor: usize) -> Elements {
        let Problem { simd, double, sizes, .. } = self.problem;
        let is_broadcast = tensor == A && self.mode == Mode::Broadcast;
        Elements {
            simd,
            double,
            from: sizes[tensor],
            to: if is_broadcast { sizes[A] } else { sizes[C] },
            duplicate: tensor == A,
        }
    }

    /// The moves go unpriced if the tiles alone reach `bound`.
    pub(super) fn costs(&self, block: &[Axis], bound: f64) -> Costs {
        let roles = self.roles(block);
        let extents = self.extents(&roles);
        let grid = Grid::best(self.problem.simd, self.kind(), extents, self.mode == Mode::Reduce);
        // Where A's fastest axis is a batch, each broadcast element comes from a line of its own.
        let is_scattered = roles
            .batches
            .iter()
            .any(|axis| axis.strides[A].unsigned_abs() == self.problem.sizes[A]);
        let scattered =
            if is_scattered { 2.0 * extents[0] as f64 * extents[2] as f64 } else { 0.0 };
        let tiles = (grid.cycles + scattered) * nest::count(&roles.batches) as f64;
        let moves = [A, B, C].map(|tensor| match tensor {
            _ if !self.buffered[tensor] || tiles >= bound => 0.0,
            C => MOVE_CYCLES + FreeMove::new(self.elements(C), &self.staging(&roles).0).cycles,
            _ => {
                let (lanes, rest) = self.packed_axes(&roles, tensor);
                MOVE_CYCLES
                    + Move { elements: self.elements(tensor), lanes: &lanes, pitch: 0, rest: &rest }
                        .method()
                        .1
            }
        });
        Costs { tiles, moves }
    }

    /// The axes of A or B along its buffer's vectors, and its others, as the source of a move.
    pub(super) fn packed_axes(&self, roles: &Roles<'_>, tensor: usize) -> (Loops, Loops) {
        let source = |axis: &Axis| Axis { strides: [0, axis.strides[tensor], 0], ..*axis };
        let others =
            roles.depth.iter().chain(&roles.columns).chain(&roles.rows).chain(&roles.batches);
        let mut rest: Loops = others.filter(|axis| axis.strides[tensor] != 0).map(source).collect();
        if tensor == A && self.mode == Mode::Broadcast {
            // Each row of a broadcast operand is read along the sum.
            let summed = roles.depth.iter().filter(|axis| axis.strides[A] != 0).count();
            return (rest.drain(..summed).collect(), rest);
        }
        (roles.lanes.iter().map(source).collect(), rest)
    }

    /// The kept axes as a move from C's buffer to C, and that buffer's bytes.
    pub(super) fn staging(&self, roles: &Roles<'_>) -> (Loops, usize) {
        let mut stride = self.problem.sizes[C];
        let mut axes = Loops::new();
        for (group, members) in
            [roles.lanes, &roles.columns, &roles.rows, &roles.batches].into_iter().enumerate()
        {
            for axis in members {
                axes.push(Axis { strides: [0, stride as isize, axis.strides[C]], ..*axis });
                stride *= axis.extent;
            }
            if group == 0 {
                stride = roles.vectors * self.problem.simd.bytes;
            }
        }
        (axes, stride)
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
