//! Plans the move of a block from any layout (B's strides) to any other (C's), a vector at a time.

use smallvec::SmallVec;

use super::state::State;
use super::{Simd, chain, expand, offsets};
use crate::cpu::nest::{self, Axis, B, C, Loops};
use crate::cpu::simd::{MOST_WORDS, WORD, leading};

pub(super) type Kernel = unsafe fn(&Tables, &mut State);

/// How many vectors the copy and gather kernels move between two prefetch steps.
pub(super) const STRETCH: usize = 16;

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
    pub rest: &'a [Axis],
}

/// One vector: its offsets in the source and in the target, and the words that it stores.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub from: isize,
    pub to: isize,
    pub mask: u32,
}

/// Part of a gathered vector: a window of the source, the words to load, and the words that they become.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub from: isize,
    pub load: u32,
    pub keep: u32,
}

/// The vectors that are gathered alike.
#[derive(Debug)]
pub(super) struct Pattern {
    pub sources: [u32; MOST_WORDS],
    pub windows: SmallVec<[Window; 4]>,
    pub slots: Vec<Slot>,
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// The offsets at which all the rest is repeated.
    pub outer: Vec<[isize; 2]>,
    /// The vectors of a copy.
    pub slots: Vec<Slot>,
    pub patterns: Vec<Pattern>,
    pub transposition: Transposition,
}

/// A matrix of pieces whose rows are contiguous in the target, and whose columns are in the source.
///
/// Each list repeats its first and last offset for a tile's side, so that partial tiles need no branch.
#[derive(Debug, Default)]
pub(super) struct Transposition {
    /// Where each column starts in the source, and each row in the target.
    pub loads: Vec<isize>,
    pub stores: Vec<isize>,
    /// The bytes from one vector of a row to the next.
    pub pitch: usize,
    /// For the source and the target, whether it pays to align the tiles with it.
    pub is_uniform: [bool; 2],
}

#[derive(Debug)]
pub(super) struct Shuffle {
    tables: Tables,
    plain: Kernel,
    scaled: Kernel,
    /// About how many prefetch steps a run takes.
    pub steps: usize,
}

impl Move<'_> {
    fn width(&self) -> usize {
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
    fn rows(&self, run: usize) -> impl Iterator<Item = usize> {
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
        (apart * span.div_ceil(bytes)).min(self.width()) as f64
    }

    /// The cheapest method, and its cost in cycles.
    pub fn method(&self) -> (Method, f64) {
        let (width, lanes, run) = (self.width(), nest::count(self.lanes), self.run());
        let vectors = (lanes.div_ceil(width) * nest::count(self.rest)) as f64;
        let same_size = self.elements.from == self.elements.to;
        if same_size && (run == lanes || run % width == 0) {
            return (Method::Copy, 1.3 * vectors);
        }
        let gather = (Method::Gather, vectors * (0.9 + 0.9 * self.windows()));
        if !same_size || !run.is_power_of_two() {
            return gather;
        }
        let rows: usize = self
            .rows(run)
            .map(|place| self.rest[place].extent)
            .product();
        let side = width / run;
        let tiles = vectors / rows as f64 * rows.div_ceil(side) as f64;
        let stores = 0.6 * vectors;
        let transpose =
            stores + tiles * (2.0 + side as f64 * (0.5 + 0.25 * f64::from(side.ilog2())));
        if transpose < gather.1 {
            (Method::Transpose(side), transpose)
        } else {
            gather
        }
    }

    pub fn plan(&self) -> Shuffle {
        let Elements { simd, double, .. } = self.elements;
        let method = self.method().0;
        let lanes = offsets(self.lanes, [B, C]);
        let mut outer: Loops = self
            .rest
            .iter()
            .filter(|axis| axis.extent > 1)
            .copied()
            .collect();
        let vectors = lanes.len().div_ceil(self.width()) * nest::count(&outer);
        let (mut tables, steps) = match method {
            Method::Transpose(side) => (
                self.transposed(side, &lanes, &mut outer),
                vectors.div_ceil(side),
            ),
            _ => (
                self.listed(method, &lanes, &mut outer),
                vectors.div_ceil(STRETCH),
            ),
        };
        tables.outer = offsets(&outer, [B, C]);
        Shuffle {
            tables,
            plain: (simd.shuffle)(method, None),
            scaled: (simd.shuffle)(method, Some(double)),
            steps,
        }
    }

    /// Takes the rows of a transposition out of `outer`.
    fn transposed(&self, side: usize, lanes: &[[isize; 2]], outer: &mut Loops) -> Tables {
        let (run, bytes) = (self.width() / side, self.elements.simd.bytes);
        let rows: Loops = self.rows(run).map(|place| self.rest[place]).collect();
        outer.retain(|axis| !rows.contains(axis));
        let padded = |list: &[[isize; 2]], step: usize, end: usize| {
            let repeated = |place: usize| std::iter::repeat_n(list[place][end], side);
            repeated(0)
                .chain(list.iter().step_by(step).map(|offsets| offsets[end]))
                .chain(repeated(list.len() - step))
                .collect()
        };
        let (loads, stores): (Vec<isize>, Vec<isize>) =
            (padded(lanes, run, 0), padded(&offsets(&rows, [B, C]), 1, 1));
        // An extra, partial tile is repaid in a large block whose runs are all aligned alike.
        let is_large = lanes.len() * nest::count(self.rest) * self.elements.to >= 8192;
        let is_uniform = |tensor: usize, starts: &[isize], along: &[isize]| {
            let strides = outer.iter().map(|axis| &axis.strides[tensor]);
            is_large
                && along.len() - 2 * side >= super::permute::tune("AL", 2.0) as usize * side
                && starts
                    .iter()
                    .chain(strides)
                    .all(|offset| offset % bytes as isize == 0)
        };
        let is_uniform = [
            is_uniform(B, &loads, &stores),
            self.pitch == bytes && is_uniform(C, &stores, &loads),
        ];
        Tables {
            transposition: Transposition {
                loads,
                stores,
                pitch: self.pitch,
                is_uniform,
            },
            ..Tables::default()
        }
    }

    /// Lists the vectors of a copy or a gather, over the first few axes of `outer` too.
    fn listed(&self, method: Method, lanes: &[[isize; 2]], outer: &mut Loops) -> Tables {
        let slots = lanes
            .chunks(self.width())
            .enumerate()
            .map(|(number, vector)| Slot {
                from: vector[0][0],
                to: (number * self.pitch) as isize,
                mask: leading(vector.len() * self.elements.to),
            });
        let mut tables = Tables {
            slots: slots.collect(),
            ..Tables::default()
        };
        // Short inner loops cost more than long tables do.
        let mut inner = 0;
        let len = |axes| tables.slots.len() * nest::count(&outer[..axes]);
        while inner < outer.len() && (len(inner) < 8 || (len(inner) < 64 && len(inner + 1) <= 256))
        {
            inner += 1;
        }
        let inner: Loops = outer.drain(..inner).collect();
        if method == Method::Gather {
            tables.patterns = self.patterns(lanes, &std::mem::take(&mut tables.slots));
        }
        let moved = |slot: Slot, step: nest::Offsets| Slot {
            from: slot.from + step[B],
            to: slot.to + step[C],
            ..slot
        };
        let lists = tables.patterns.iter_mut().map(|pattern| &mut pattern.slots);
        lists
            .chain([&mut tables.slots])
            .for_each(|slots| expand(slots, &inner, moved));
        tables
    }

    /// Groups the vectors by where their elements lie relative to their first.
    fn patterns(&self, lanes: &[[isize; 2]], slots: &[Slot]) -> Vec<Pattern> {
        fn relative(vector: &[[isize; 2]]) -> impl Iterator<Item = isize> {
            vector.iter().map(|lane| lane[0] - vector[0][0])
        }
        let (mut patterns, mut examples) = (Vec::new(), SmallVec::<[&[[isize; 2]]; 8]>::new());
        for (vector, &slot) in lanes.chunks(self.width()).zip(slots) {
            let known = examples
                .iter()
                .position(|example| relative(example).eq(relative(vector)));
            let place = known.unwrap_or_else(|| {
                examples.push(vector);
                patterns.push(self.pattern(relative(vector)));
                patterns.len() - 1
            });
            patterns[place].slots.push(slot);
        }
        patterns
    }

    fn pattern(&self, lanes: impl Iterator<Item = isize>) -> Pattern {
        let Elements {
            simd,
            from,
            to,
            duplicate,
            ..
        } = self.elements;
        let filled = if duplicate { to } else { from };
        let mut words: SmallVec<[(isize, usize); MOST_WORDS]> = SmallVec::new();
        for (lane, offset) in lanes.enumerate() {
            let word = |byte: usize| (offset + (byte % from) as isize, (lane * to + byte) / WORD);
            words.extend((0..filled).step_by(WORD).map(word));
        }
        words.sort_unstable();
        let mut pattern = Pattern {
            sources: [0; MOST_WORDS],
            windows: SmallVec::new(),
            slots: Vec::new(),
        };
        for (offset, word) in words {
            if pattern
                .windows
                .last()
                .is_none_or(|window| offset - window.from >= simd.bytes as isize)
            {
                pattern.windows.push(Window {
                    from: offset,
                    load: 0,
                    keep: 0,
                });
            }
            let window = pattern.windows.last_mut().expect("one was just made");
            pattern.sources[word] = (offset - window.from) as u32 / WORD as u32;
            window.load |= 1 << pattern.sources[word];
            window.keep |= 1 << word;
        }
        pattern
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
            .map(|axis| Axis {
                strides: [0, axis.strides[B], axis.strides[C]],
                ..*axis
            })
            .collect();
        nest::fuse(&mut axes);
        let contiguous = chain(&axes, C, elements.to)
            .zip(0..)
            .take_while(|(place, next)| place == next)
            .count();
        let mut best = Self {
            elements,
            axes,
            lanes: 0,
            cycles: f64::INFINITY,
        };
        for lanes in contiguous.min(1)..=contiguous {
            let cycles = best.with_lanes(lanes).method().1;
            if cycles < best.cycles {
                (best.lanes, best.cycles) = (lanes, cycles);
            }
            if nest::count(&best.axes[..lanes]) * elements.to >= 16 * elements.simd.bytes {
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
            rest,
        }
    }

    pub fn plan(&self) -> Shuffle {
        self.with_lanes(self.lanes).plan()
    }
}

impl Shuffle {
    /// # Safety
    /// B and C of `state` must be valid at the offsets of the move.
    #[inline(always)]
    pub unsafe fn run(&self, state: &mut State) {
        let kernel = if state.scaling.is_plain() {
            self.plain
        } else {
            self.scaled
        };
        // SAFETY: by the contract, and the kernels are those of an available instruction set.
        unsafe { kernel(&self.tables, state) }
    }

    pub fn bytes(&self) -> usize {
        let Tables {
            outer,
            slots,
            patterns,
            transposition: Transposition { loads, stores, .. },
        } = &self.tables;
        let gathered: usize = patterns
            .iter()
            .map(|pattern| size_of::<Pattern>() + size_of_val(&pattern.slots[..]))
            .sum();
        size_of_val(&outer[..])
            + size_of_val(&slots[..])
            + size_of_val(&loads[..])
            + size_of_val(&stores[..])
            + gathered
    }
}
