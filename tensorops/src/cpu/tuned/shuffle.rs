//! Plans the move of a block from any layout (B's strides) to any other (C's), a vector at a time.

use super::prefetch::Phase;
use super::shuffle_tables::Tables;
use super::state::State;
use super::{Simd, chain};
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{self, Axis, B, C, Loops};
use crate::cpu::room::Room;

pub(super) type Kernel = unsafe fn(&Tables, &mut State);

/// How many vectors a copy or a gather loads before it stores any.
pub(super) const TOGETHER: usize = 4;

/// Lanes this many vectors long waste little on a ragged end.
const ENOUGH_VECTORS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    /// Each vector is contiguous in the source too.
    Copy,
    /// This many vectors are loaded along the source's fastest axes, and transposed in registers.
    Transpose(usize),
    /// Each vector is merged from the few windows of the source that hold its elements.
    Gather,
}

/// The elements on the two sides of a move.
#[derive(Clone, Copy)]
pub(super) struct Elements {
    pub simd: &'static Simd,
    pub double: bool,
    /// The bytes of a source element, and of a target element.
    pub from: usize,
    pub to: usize,
    /// Whether a real element fills both halves of a complex one. If not, the second is zero.
    pub duplicate: bool,
}

/// A move whose vectors are given: they run along `lanes`, and lie `pitch` bytes apart in the target.
pub(super) struct Move<'a> {
    pub elements: Elements,
    pub lanes: &'a [Axis],
    pub pitch: usize,
    /// Whether a ragged last vector is filled by starting it early, as a tile's last column is.
    pub overlaps: bool,
    pub rest: &'a [Axis],
}

#[derive(Debug)]
pub(super) struct Shuffle {
    tables: Tables,
    plain: Kernel,
    scaled: Kernel,
    pub phase: Phase,
}

impl Move<'_> {
    pub fn width(&self) -> usize {
        self.elements.simd.bytes >> self.elements.to.trailing_zeros()
    }

    /// How many leading lanes are contiguous in the source.
    fn run(&self) -> usize {
        let mut run = 1;
        for axis in self.lanes.iter().filter(|axis| axis.extent > 1) {
            if axis.strides[B] != (run * self.elements.from) as isize {
                break;
            }
            run *= axis.extent;
        }
        run
    }

    /// The axes that continue the source after `run`.
    pub fn rows(&self, run: usize) -> impl Iterator<Item = usize> {
        chain(self.rest, B, run * self.elements.from)
    }

    /// About how many windows one vector's elements lie in.
    fn windows(&self) -> f64 {
        let bytes = self.elements.simd.bytes;
        let (mut left, mut apart, mut span) = (self.width(), 1, self.elements.from);
        for axis in self.lanes {
            let (used, stride) = (axis.extent.min(left), axis.strides[B].unsigned_abs());
            if stride >= bytes {
                apart *= used
            } else {
                span += stride * (used - 1)
            }
            left = left.div_ceil(used);
        }
        // Loads a page or more apart also miss the translation cache.
        let is_far = self
            .lanes
            .first()
            .is_some_and(|axis| axis.strides[B].unsigned_abs() >= super::traffic::PAGE);
        (apart * span.div_ceil(bytes)).min(self.width()) as f64
            * if is_far { cost::FAR_WINDOWS } else { 1.0 }
    }

    /// The cheapest method, and its cost in cycles.
    pub fn method(&self) -> (Method, f64) {
        let (width, lanes, run) = (self.width(), nest::count(self.lanes), self.run());
        let vectors = (lanes.div_ceil(width) * nest::count(self.rest)) as f64;
        let same_size = self.elements.from == self.elements.to;
        let copy =
            cost::MOVED_VECTOR + cost::COPIED_LINE * self.elements.simd.bytes as f64 / LINE as f64;
        if same_size && (run == lanes || run % width == 0) {
            return (Method::Copy, copy * vectors);
        }
        let gather = (Method::Gather, vectors * (copy + cost::WINDOW * self.windows()));
        if !same_size || !run.is_power_of_two() {
            return gather;
        }
        let rows: usize = self.rows(run).map(|place| self.rest[place].extent).product();
        let side = width / run;
        let tiles = vectors / rows as f64 * rows.div_ceil(side) as f64;
        let each = copy + cost::TRANSPOSE_STAGE * f64::from(side.ilog2());
        let transpose = tiles * (cost::TRANSPOSED_SQUARE + side as f64 * each);
        if transpose < gather.1 { (Method::Transpose(side), transpose) } else { gather }
    }

    pub fn plan(&self, room: &Room) -> Shuffle {
        let Elements { simd, double, .. } = self.elements;
        let (method, cycles) = self.method();
        let outer: Loops = self.rest.iter().filter(|axis| axis.extent > 1).copied().collect();
        let vectors = nest::count(self.lanes).div_ceil(self.width()) * nest::count(&outer);
        let (tables, min_period) = match method {
            Method::Transpose(side) => (self.transposed(side, outer, room), side),
            _ => (self.listed(method, outer, room), TOGETHER),
        };
        Shuffle {
            tables: tables.unwrap_or_default(),
            plain: (simd.shuffle)(method, None),
            scaled: (simd.shuffle)(method, Some(double)),
            phase: Phase { cycles: cycles as f32, steps: vectors, min_period },
        }
    }
}

/// A move into a strided target, whose vectors are ours to choose.
pub(super) struct FreeMove {
    elements: Elements,
    /// In the target's order.
    axes: Loops,
    lanes: usize,
    pub cycles: f64,
}

impl FreeMove {
    pub fn new(elements: Elements, axes: &[Axis]) -> Self {
        let mut axes: Loops = axes
            .iter()
            .map(|axis| Axis { strides: [0, axis.strides[B], axis.strides[C]], ..*axis })
            .collect();
        nest::fuse(&mut axes);
        let contiguous =
            chain(&axes, C, elements.to).zip(0..).take_while(|(place, next)| place == next).count();
        let mut best = Self { elements, axes, lanes: 0, cycles: f64::INFINITY };
        for lanes in contiguous.min(1)..=contiguous {
            let cycles = best.with_lanes(lanes).method().1;
            if cycles < best.cycles {
                (best.lanes, best.cycles) = (lanes, cycles);
            }
            if nest::count(&best.axes[..lanes]) * elements.to
                >= ENOUGH_VECTORS * elements.simd.bytes
            {
                break;
            }
        }
        best
    }

    fn with_lanes(&self, lanes: usize) -> Move<'_> {
        let (lanes, rest) = self.axes.split_at(lanes);
        Move {
            elements: self.elements,
            lanes,
            pitch: self.elements.simd.bytes,
            overlaps: false,
            rest,
        }
    }

    pub fn plan(&self, room: &Room) -> Shuffle {
        self.with_lanes(self.lanes).plan(room)
    }
}

impl Shuffle {
    /// # Safety
    /// B and C of `state` must be valid at the offsets of the move.
    #[inline(always)]
    pub unsafe fn run(&self, state: &mut State) {
        let kernel = if state.scaling.is_plain() { self.plain } else { self.scaled };
        // SAFETY: by the contract, and the kernels are those of an available instruction set.
        unsafe { kernel(&self.tables, state) }
    }

    pub fn bytes(&self) -> usize {
        self.tables.bytes()
    }
}
