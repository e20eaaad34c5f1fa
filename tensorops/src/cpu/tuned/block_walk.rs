//! The blocks of a nest, and the order in which they are visited.

use std::ops::Range;

use smallvec::SmallVec;

use crate::cpu::nest::{self, Axis, Loops, Offsets};

/// Each axis that its blocks do not divide doubles the number of block shapes to plan.
pub(super) const MAX_RAGGED: usize = 4;

/// Which of the three nested groups of loops an axis's blocks belong to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Inner,
    Summed,
    Outer,
}

impl Level {
    /// In a contraction, rows are the inner loops, so that a block of B is packed once for all of them.
    pub fn of(axis: &Axis) -> Self {
        match axis {
            _ if axis.is_summed() => Self::Summed,
            _ if axis.is_row() => Self::Inner,
            _ => Self::Outer,
        }
    }
}

/// A loop over the blocks of one axis.
#[derive(Clone, Copy, Debug)]
struct Stride {
    blocks: usize,
    step: Offsets,
    /// The bit of the shape's number that is set in the last block, or 0 if that is a whole one.
    ragged: usize,
}

/// Where a block starts, and the number of its shape.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Position {
    pub offsets: Offsets,
    pub shape: usize,
    /// Whether no earlier block has written this part of C.
    pub is_first: bool,
}

/// The blocks of a nest, with a plan `P` for each of their shapes.
///
/// A task is one block of C. It is numbered by the inner loops and then the outer ones.
#[derive(Debug)]
pub(super) struct Blocks<P> {
    /// By `Level`, the fastest first.
    levels: [Vec<Stride>; 3],
    counts: [usize; 3],
    pub shapes: SmallVec<[P; 1]>,
}

/// The positions of the axes that their blocks do not divide. Bit `n` of a shape's number cuts the
/// `n`th of them to its remainder.
fn ragged<'a>(axes: &'a [Axis], block: &'a [Axis]) -> impl Iterator<Item = usize> {
    (0..axes.len()).filter(|&place| !axes[place].extent.is_multiple_of(block[place].extent))
}

/// The shapes of the blocks, by number.
pub(super) fn shapes<'a>(axes: &'a [Axis], block: &'a [Axis]) -> impl Iterator<Item = Loops> {
    (0..1_usize << ragged(axes, block).count()).map(move |number| {
        let mut shape = Loops::from_slice(block);
        for (_, place) in ragged(axes, block).enumerate().filter(|(bit, _)| number >> bit & 1 == 1)
        {
            shape[place].extent = axes[place].extent % block[place].extent;
        }
        shape
    })
}

impl<P> Blocks<P> {
    /// Within a level, loops go in the order of their strides in `leading`.
    pub fn new(
        axes: &[Axis],
        block: &[Axis],
        level: impl Fn(&Axis) -> Level,
        leading: usize,
        plan: impl Fn(&[Axis]) -> P,
    ) -> Self {
        let mut levels: [Vec<Stride>; 3] = Default::default();
        for (place, (axis, part)) in axes.iter().zip(block).enumerate() {
            if axis.extent == part.extent {
                continue;
            }
            let bit = ragged(axes, block).position(|other| other == place);
            let ragged = bit.map_or(0, |bit| 1 << bit);
            let blocks = axis.extent.div_ceil(part.extent);
            levels[level(axis) as usize].push(Stride {
                blocks,
                step: axis.offsets(part.extent),
                ragged,
            });
        }
        for loops in &mut levels {
            loops.sort_by_key(|stride| stride.step[leading].unsigned_abs().wrapping_sub(1));
        }
        let counts =
            levels.each_ref().map(|loops| loops.iter().map(|stride| stride.blocks).product());
        Self { shapes: shapes(axes, block).map(|shape| plan(&shape)).collect(), levels, counts }
    }

    pub fn tasks(&self) -> usize {
        self.counts[Level::Inner as usize] * self.counts[Level::Outer as usize]
    }

    pub fn inner_count(&self) -> usize {
        self.counts[Level::Inner as usize]
    }

    pub fn is_single(&self) -> bool {
        self.counts == [1; 3]
    }

    fn advanced(&self, mut from: Position, level: Level, mut number: usize) -> Position {
        for stride in &self.levels[level as usize] {
            let index = number % stride.blocks;
            number /= stride.blocks;
            from.offsets = nest::plus(from.offsets, stride.step.map(|step| step * index as isize));
            from.shape |= if index + 1 == stride.blocks { stride.ragged } else { 0 };
        }
        from
    }

    /// The blocks of the tasks, panel by panel. A panel's blocks differ only in the inner loops.
    ///
    /// The summed loops go outside the inner ones, so that one block of B serves a whole panel.
    fn panels(&self, tasks: Range<usize>) -> impl Iterator<Item = (Position, Range<usize>)> {
        let [inner, summed, _] = self.counts;
        (tasks.start / inner..tasks.end.div_ceil(inner)).flat_map(move |outer| {
            let origin = Position { offsets: [0; 3], shape: 0, is_first: true };
            let origin = self.advanced(origin, Level::Outer, outer);
            let numbers =
                tasks.start.saturating_sub(outer * inner)..inner.min(tasks.end - outer * inner);
            (0..summed).map(move |part| {
                let start = self.advanced(origin, Level::Summed, part);
                (Position { is_first: part == 0, ..start }, numbers.clone())
            })
        })
    }

    /// Visits each block of the tasks.
    pub fn walk(&self, tasks: Range<usize>, mut visit: impl FnMut(Visit)) {
        let at = |origin, number| self.advanced(origin, Level::Inner, number);
        let firsts = |(origin, numbers): (Position, Range<usize>)| {
            (at(origin, numbers.start), origin, numbers)
        };
        let mut panels = self.panels(tasks).map(firsts).peekable();
        while let Some((mut position, origin, numbers)) = panels.next() {
            let next_panel = panels.peek().map(|panel| panel.0);
            for number in numbers.clone() {
                let next = if number + 1 < numbers.end {
                    Some(at(origin, number + 1))
                } else {
                    next_panel
                };
                let (number, panel_len) = (number - numbers.start, numbers.len());
                visit(Visit { position, next, next_panel, number, panel_len });
                position = next.unwrap_or(position);
            }
        }
    }
}

/// A block, and what follows it.
pub(super) struct Visit {
    pub position: Position,
    pub next: Option<Position>,
    /// The first block of the next panel.
    pub next_panel: Option<Position>,
    /// The block's number in its panel, and how many blocks that has.
    pub number: usize,
    pub panel_len: usize,
}

impl Position {
    pub fn starts(&self, origins: [*mut u8; 3]) -> [*mut u8; 3] {
        std::array::from_fn(|tensor| origins[tensor].wrapping_offset(self.offsets[tensor]))
    }
}
