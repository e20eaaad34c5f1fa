//! The offsets and masks that drive the shuffle kernels.

use std::ops::Range;

use smallvec::SmallVec;

use super::shuffle::{Elements, Method, Move};
use super::{expand, offsets};
use crate::cpu::nest::{self, B, C, Loops};
use crate::cpu::room::Room;
use crate::cpu::simd::{MAX_WORDS, WORD, leading};

/// A smaller transposition does not repay the partial tile that aligns the others.
const MIN_ALIGNED_BYTES: usize = 8192;

/// A list of slots takes in more axes while it is shorter than the first of these, and towards the
/// second if it stays within the third.
const MIN_SLOTS: usize = 8;
const ENOUGH_SLOTS: usize = 64;
const MAX_SLOTS: usize = 256;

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
    pub sources: [u32; MAX_WORDS],
    pub windows: SmallVec<[Window; 4]>,
    pub slots: Vec<Slot>,
}

#[derive(Debug, Default)]
pub(super) struct Tables {
    /// The offsets at which all the rest is repeated.
    pub outer: Vec<[isize; 2]>,
    /// The whole vectors of a copy, and its partial ones.
    pub slots: Vec<Slot>,
    pub ragged: Vec<Slot>,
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

impl Tables {
    pub fn bytes(&self) -> usize {
        let Self {
            outer,
            slots,
            ragged,
            patterns,
            transposition: Transposition { loads, stores, .. },
        } = self;
        let gathered =
            patterns.iter().map(|pattern| size_of::<Pattern>() + size_of_val(&pattern.slots[..]));
        let lists = [
            size_of_val(&outer[..]),
            size_of_val(&slots[..]) + size_of_val(&ragged[..]),
            size_of_val(&loads[..]),
            size_of_val(&stores[..]),
        ];
        gathered.chain(lists).sum()
    }
}

/// The source offsets of a move's lanes. A list of all would take several times the tables' memory.
struct Lanes {
    /// The offsets of all axes but the slowest, and the stride of that.
    inner: Vec<[isize; 2]>,
    stride: isize,
    len: usize,
    /// The first lane of a ragged last vector, and by how many lanes that starts early.
    last: usize,
    early: usize,
}

impl Lanes {
    /// `None` unless there is room for them beside tables of `bytes`.
    fn within(plan: &Move<'_>, bytes: usize, room: &Room) -> Option<Self> {
        let inner = &plan.lanes[..plan.lanes.len().saturating_sub(1)];
        let (count, width) = (nest::count(plan.lanes), plan.width());
        let overlaps = plan.overlaps && count > width;
        let len = if overlaps { count.next_multiple_of(width) } else { count };
        room.admits(bytes.max(size_of::<isize>() * nest::count(inner))).then(|| Self {
            inner: offsets(inner, [B, C]),
            stride: plan.lanes.last().map_or(0, |axis| axis.strides[B]),
            len,
            last: count / width * width,
            early: len - count,
        })
    }

    fn offset(&self, lane: usize) -> isize {
        let lane = if lane < self.last { lane } else { lane - self.early };
        (lane / self.inner.len()) as isize * self.stride + self.inner[lane % self.inner.len()][0]
    }

    /// The lanes of each vector.
    fn vectors(&self, width: usize) -> impl Iterator<Item = Range<usize>> {
        (0..self.len).step_by(width).map(move |first| first..self.len.min(first + width))
    }
}

/// Every `step`th of `len` offsets, with the first and the last repeated `side` times.
fn padded(len: usize, step: usize, side: usize, offset: impl Fn(usize) -> isize) -> Vec<isize> {
    let repeated = |place| std::iter::repeat_n(offset(place), side);
    repeated(0).chain((0..len).step_by(step).map(&offset)).chain(repeated(len - step)).collect()
}

impl Move<'_> {
    /// The tables of a transposition, whose rows are some of the `outer` axes.
    pub fn transposed(&self, side: usize, mut outer: Loops, room: &Room) -> Option<Tables> {
        let (run, bytes) = (self.width() / side, self.elements.simd.bytes);
        let rows: Loops = self.rows(run).map(|place| self.rest[place]).collect();
        outer.retain(|axis| !rows.contains(axis));
        let entries = nest::count(self.lanes) / run + nest::count(&rows) + 2 * nest::count(&outer);
        let lanes = Lanes::within(self, entries * size_of::<isize>(), room)?;
        let rows = offsets(&rows, [B, C]);
        let loads = padded(lanes.len, run, side, |lane| lanes.offset(lane));
        let stores = padded(rows.len(), 1, side, |row| rows[row][1]);
        // An extra, partial tile is repaid in a large block whose runs are all aligned alike.
        let is_large = lanes.len * nest::count(self.rest) * self.elements.to >= MIN_ALIGNED_BYTES;
        let is_uniform = |tensor: usize, starts: &[isize], along: &[isize]| {
            let strides = outer.iter().map(|axis| &axis.strides[tensor]);
            is_large
                && along.len() - 2 * side >= 2 * side
                && starts.iter().chain(strides).all(|offset| offset % bytes as isize == 0)
        };
        let is_uniform =
            [is_uniform(B, &loads, &stores), self.pitch == bytes && is_uniform(C, &stores, &loads)];
        Some(Tables {
            outer: offsets(&outer, [B, C]),
            transposition: Transposition { loads, stores, pitch: self.pitch, is_uniform },
            ..Tables::default()
        })
    }

    /// Lists the vectors of a copy or a gather, over the first few axes of `outer` too.
    pub fn listed(&self, method: Method, mut outer: Loops, room: &Room) -> Option<Tables> {
        let vectors = nest::count(self.lanes).div_ceil(self.width());
        // Short inner loops cost more than long tables do.
        let mut inner = 0;
        let len = |axes| vectors * nest::count(&outer[..axes]);
        while inner < outer.len()
            && (len(inner) < MIN_SLOTS
                || (len(inner) < ENOUGH_SLOTS && len(inner + 1) <= MAX_SLOTS))
        {
            inner += 1;
        }
        let bytes =
            size_of::<Slot>() * len(inner) + size_of::<[isize; 2]>() * nest::count(&outer[inner..]);
        let lanes = &Lanes::within(self, bytes, room)?;
        let inner: Loops = outer.drain(..inner).collect();
        let slots = lanes.vectors(self.width()).enumerate().map(|(number, vector)| Slot {
            from: lanes.offset(vector.start),
            to: (number * self.pitch) as isize,
            mask: leading(vector.len() * self.elements.to),
        });
        let mut tables = Tables { outer: offsets(&outer, [B, C]), ..Tables::default() };
        if method == Method::Gather {
            tables.patterns = self.patterns(lanes, slots);
        } else {
            tables.slots = slots.collect();
            if !lanes.len.is_multiple_of(self.width()) {
                tables.ragged.extend(tables.slots.pop());
            }
        }
        let moved = |slot: Slot, step: nest::Offsets| Slot {
            from: slot.from + step[B],
            to: slot.to + step[C],
            ..slot
        };
        let lists = tables.patterns.iter_mut().map(|pattern| &mut pattern.slots);
        lists
            .chain([&mut tables.slots, &mut tables.ragged])
            .for_each(|slots| expand(slots, &inner, moved));
        Some(tables)
    }

    /// Groups the vectors by where their elements lie relative to their first.
    fn patterns(&self, lanes: &Lanes, slots: impl Iterator<Item = Slot>) -> Vec<Pattern> {
        type Relative = SmallVec<[isize; MAX_WORDS]>;
        let (mut patterns, mut examples) = (Vec::new(), SmallVec::<[Relative; 8]>::new());
        for (vector, slot) in lanes.vectors(self.width()).zip(slots) {
            let relative: Relative = vector.map(|lane| lanes.offset(lane) - slot.from).collect();
            let known = examples.iter().position(|example| *example == relative);
            let place = known.unwrap_or_else(|| {
                patterns.push(self.pattern(relative.iter().copied()));
                examples.push(relative);
                patterns.len() - 1
            });
            patterns[place].slots.push(slot);
        }
        patterns.iter_mut().for_each(|pattern| pattern.slots.shrink_to_fit());
        patterns
    }

    fn pattern(&self, lanes: impl Iterator<Item = isize>) -> Pattern {
        let Elements { simd, from, to, duplicate, .. } = self.elements;
        let filled = if duplicate { to } else { from };
        let mut words: SmallVec<[(isize, usize); MAX_WORDS]> = SmallVec::new();
        for (lane, offset) in lanes.enumerate() {
            let word = |byte: usize| (offset + (byte % from) as isize, (lane * to + byte) / WORD);
            words.extend((0..filled).step_by(WORD).map(word));
        }
        words.sort_unstable();
        let mut pattern =
            Pattern { sources: [0; MAX_WORDS], windows: SmallVec::new(), slots: Vec::new() };
        for (offset, word) in words {
            if pattern
                .windows
                .last()
                .is_none_or(|window| offset - window.from >= simd.bytes as isize)
            {
                pattern.windows.push(Window { from: offset, load: 0, keep: 0 });
            }
            let window = pattern.windows.last_mut().expect("one was just made");
            pattern.sources[word] = (offset - window.from) as u32 / WORD as u32;
            window.load |= 1 << pattern.sources[word];
            window.keep |= 1 << word;
        }
        pattern
    }
}
