//! One step as a nest of loops over three strided tensors: `C = beta * C + alpha * A * B`.

use std::ops::Range;

use smallvec::SmallVec;

/// Positions in a triple of strides or offsets.
pub(super) const A: usize = 0;
pub(super) const B: usize = 1;
pub(super) const C: usize = 2;

pub(super) type Offsets = [isize; 3];

/// One loop. It is summed if it does not move in C.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    pub extent: usize,
    pub strides: Offsets,
}

impl Axis {
    pub fn is_summed(&self) -> bool {
        self.strides[C] == 0
    }

    /// Whether it is kept and moves only in A, so that one block of B serves all its values.
    pub fn is_row(&self) -> bool {
        !self.is_summed() && self.strides[B] == 0 && self.strides[A] != 0
    }

    pub fn offsets(&self, index: usize) -> Offsets {
        self.strides.map(|stride| stride * index as isize)
    }
}

/// Loops, the fastest first.
pub(super) type Loops = SmallVec<[Axis; 8]>;

#[inline(always)]
pub(super) fn plus(x: Offsets, y: Offsets) -> Offsets {
    [x[A] + y[A], x[B] + y[B], x[C] + y[C]]
}

pub(super) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.extent).product()
}

/// Invariants: no extent is 0, and the kept axes lead to distinct elements of C.
#[derive(Clone, Debug)]
pub(super) struct Nest {
    /// Strides count each tensor's own elements.
    pub axes: Loops,
    /// Whether A and B are conjugated.
    pub conj: [bool; 2],
    /// Whether A, B and C hold the real type of a complex statement.
    pub real: [bool; 3],
    /// Whether A is the constant one.
    pub unary: bool,
}

/// Drops loops of one turn, and joins those that walk all three tensors as one longer loop would.
pub(super) fn fuse(axes: &mut Loops) {
    axes.retain(|axis| axis.extent > 1);
    axes.sort_unstable_by_key(|axis| {
        (axis.is_summed(), [C, B, A].map(|tensor| axis.strides[tensor].unsigned_abs()))
    });
    axes.dedup_by(|slow, fast| {
        let continues = slow.strides == fast.offsets(fast.extent);
        if continues {
            fast.extent *= slow.extent;
        }
        continues
    });
}

/// Visits the offsets of the points of `axes` whose row-major number, fastest axis first, is in `range`.
#[inline(always)]
pub(super) fn for_each_in(axes: &[Axis], range: Range<usize>, mut visit: impl FnMut(Offsets)) {
    // Every loop has two turns or more, and their product fits a word.
    let mut index = [const { std::mem::MaybeUninit::<usize>::uninit() }; usize::BITS as usize];
    let (mut at, mut rest) = ([0; 3], range.start);
    for (place, axis) in axes.iter().enumerate() {
        let here = if rest == 0 { 0 } else { rest % axis.extent };
        index[place].write(here);
        if rest != 0 {
            (at, rest) = (plus(at, axis.offsets(here)), rest / axis.extent);
        }
    }
    for _ in range {
        visit(at);
        for (index, axis) in index.iter_mut().zip(axes) {
            // SAFETY: each axis had its index written above.
            let index = unsafe { index.assume_init_mut() };
            *index += 1;
            if *index < axis.extent {
                at = plus(at, axis.strides);
                break;
            }
            *index = 0;
            at = plus(at, axis.offsets(axis.extent - 1).map(|back| -back));
        }
    }
}

/// Visits the offsets of every point of `axes`.
#[inline(always)]
pub(super) fn for_each(axes: &[Axis], visit: impl FnMut(Offsets)) {
    for_each_in(axes, 0..count(axes), visit);
}
