//! Plans one block of a contraction: its packing, its tiles and its way back to C.

use smallvec::SmallVec;

use super::choice::{Choice, Mode, Roles};
use super::shuffle::{FreeMove, Move, Shuffle};
use super::tile::{Column, Grid, Kernel, STRETCH, Tiles};
use super::{chain, expand, offsets, traffic};
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{self, A, Axis, B, C, Loops, Offsets};
use crate::cpu::simd::leading;

#[derive(Debug)]
pub(super) struct Block {
    /// The packing of A and of B, and the move from C's buffer.
    pub moves: [Option<Box<Shuffle>>; 3],
    pub buffer_bytes: [usize; 3],
    /// For A and B, which axes that their buffers depend on are cut short, as bits.
    pub layouts: [u64; 2],
    pub tiles: SmallVec<[(Kernel, Tiles); 1]>,
    /// About how many prefetch steps the tiles take.
    pub steps: usize,
}

impl Block {
    /// `whole` is the shape of the blocks that nothing cuts short.
    pub fn new(choice: &Choice, block: &[Axis], whole: &[Axis]) -> Self {
        let problem = &choice.problem;
        let mut roles = choice.roles(block);
        order_for_locality(choice, &mut roles);
        let grid = Grid::best(
            problem.simd,
            choice.kind(),
            choice.extents(&roles),
            choice.mode == Mode::Reduce,
        );

        // From here on, a buffered tensor's strides in `roles` become those of its buffer.
        let mut pitches = [problem.simd.bytes as isize; 3];
        let mut moves = [None, None, None];
        let mut buffer_bytes = [0; 3];
        for tensor in [A, B, C].into_iter().filter(|&tensor| choice.buffered[tensor]) {
            let (shuffle, bytes) = if tensor == C {
                stage(choice, &mut roles)
            } else {
                pack(choice, &mut roles, tensor, &mut pitches[tensor])
            };
            (moves[tensor], buffer_bytes[tensor]) = (Some(Box::new(shuffle)), bytes);
        }
        let tiles = grid.cover(
            problem.simd,
            choice.kind(),
            tables(choice, &roles, pitches, grid.counts[1]),
        );
        let layouts = [A, B].map(|side| {
            let matters = |place: usize| {
                block[place].strides[side] != 0
                    || (choice.is_lane(place) && (side == B || choice.mode != Mode::Broadcast))
            };
            (0..block.len())
                .filter(|&place| block[place] != whole[place] && matters(place))
                .map(|place| 1 << place)
                .sum()
        });
        Self {
            moves,
            buffer_bytes,
            layouts,
            tiles,
            steps: grid.tiles()
                * nest::count(&roles.batches)
                * choice.extents(&roles)[2].div_ceil(STRETCH),
        }
    }

    pub fn bytes(&self) -> usize {
        let moves =
            self.moves.iter().flatten().map(|shuffle| size_of::<Shuffle>() + shuffle.bytes());
        moves.chain(self.tiles.iter().map(|part| part.1.bytes())).sum::<usize>() + size_of::<Self>()
    }
}

/// Orders each group of axes for the tensor that is read in place and has most to gain.
fn order_for_locality(choice: &Choice, roles: &mut Roles<'_>) {
    let problem = &choice.problem;
    let weight = |tensor: usize| {
        if choice.buffered[tensor] {
            0.0
        } else {
            traffic::bytes(&problem.axes, tensor, problem.sizes[tensor])
        }
    };
    let sort = |axes: &mut Loops, tensor: usize| {
        axes.sort_unstable_by_key(|axis| axis.strides[tensor].unsigned_abs())
    };
    // Broadcast elements share a line only if the rows or the sum follow A.
    let fastest_in_a =
        chain(&problem.axes, A, problem.sizes[A]).next().map(|place| problem.axes[place]);
    let rows_follow_a =
        fastest_in_a.is_some_and(|axis| Choice::is_row(&axis)) && 8.0 * weight(A) > weight(C);
    sort(&mut roles.rows, if rows_follow_a { A } else { C });
    sort(&mut roles.columns, if weight(B) > weight(C) { B } else { C });
    let sum_follows_a = fastest_in_a.is_some_and(|axis| axis.is_summed()) && !choice.buffered[A];
    sort(&mut roles.depth, if sum_follows_a { A } else { B });
}

/// An odd number of lines between streams spreads them over the cache's sets.
fn spread(bytes: usize) -> usize {
    (bytes.div_ceil(ALIGNMENT) | 1) * ALIGNMENT
}

/// Lays out a buffer in which each column of B, or each row of A, is one stream along the sum.
fn pack(
    choice: &Choice,
    roles: &mut Roles<'_>,
    tensor: usize,
    pitch: &mut isize,
) -> (Shuffle, usize) {
    let (lanes, mut rest) = choice.packed_axes(roles, tensor);
    let (elements, vector) = (choice.elements(tensor), choice.problem.simd.bytes);
    let is_broadcast = tensor == A && choice.mode == Mode::Broadcast;
    let mut targets = Loops::new();
    let mut place = |axes: &mut Loops, stride: &mut usize| {
        for axis in axes.iter_mut().filter(|axis| axis.strides[tensor] != 0) {
            axis.strides[tensor] = *stride as isize;
            *stride *= axis.extent;
            targets.push(*axis);
        }
    };
    let mut stride = match choice.mode {
        _ if is_broadcast => elements.to,
        Mode::Reduce => vector * roles.vectors,
        _ => vector,
    };
    place(&mut roles.depth, &mut stride);
    if stride > vector {
        stride = spread(stride);
    }
    if !is_broadcast && choice.mode != Mode::Reduce {
        *pitch = stride as isize;
        stride *= roles.vectors;
    }
    for axes in [&mut roles.columns, &mut roles.rows, &mut roles.batches] {
        place(axes, &mut stride);
    }
    for (axis, target) in rest.iter_mut().rev().zip(targets.iter().rev()) {
        axis.strides[C] = target.strides[tensor];
    }
    rest.sort_unstable_by_key(|axis| axis.strides[B].unsigned_abs());
    (Move { elements, lanes: &lanes, pitch: *pitch as usize, rest: &rest }.plan(), stride)
}

fn stage(choice: &Choice, roles: &mut Roles<'_>) -> (Shuffle, usize) {
    let (axes, bytes) = choice.staging(roles);
    let kept = roles.columns.iter_mut().chain(&mut roles.rows).chain(&mut roles.batches);
    for (axis, staged) in kept.zip(&axes[roles.lanes.len()..]) {
        axis.strides[C] = staged.strides[B];
    }
    (FreeMove::new(choice.elements(C), &axes).plan(), bytes)
}

/// `pitches` are the distances from one vector of the lanes to the next.
fn tables(choice: &Choice, roles: &Roles<'_>, mut pitches: Offsets, column_tiles: usize) -> Tiles {
    let problem = &choice.problem;
    let (width, unit, lanes) = (problem.width(), problem.sizes[C], nest::count(roles.lanes));
    let mask = |vector: usize| leading(unit * width.min(lanes - vector * width));
    if choice.mode == Mode::Broadcast {
        pitches[A] = 0;
    }
    let along = Axis { extent: roles.vectors, strides: pitches };
    let mut batches = vec![[0; 3]];
    expand(&mut batches, &roles.batches, nest::plus);
    let crossed_conjugation = problem.conj[A] != problem.conj[B];
    let mut tiles = Tiles {
        batches,
        rows: offsets(&roles.rows, [A, C]),
        columns: Vec::with_capacity(choice.extents(roles)[1]),
        depth: Vec::new(),
        whole_depth: 0,
        reduced_mask: 0,
        imaginary_signs: if crossed_conjugation { [1.0, -1.0] } else { [-1.0, 1.0] },
    };
    if choice.mode == Mode::Reduce {
        // The whole vectors come first. The columns' mask is for the ragged ones after them.
        let vectors = |numbers: std::ops::Range<usize>| {
            let mut depth =
                numbers.map(|number| along.offsets(number)).map(|at| [at[A], at[B]]).collect();
            expand(&mut depth, &roles.depth, |[a, b], step| [a + step[A], b + step[B]]);
            depth
        };
        tiles.depth = vectors(0..lanes / width);
        tiles.whole_depth = tiles.depth.len();
        tiles.depth.append(&mut vectors(lanes / width..roles.vectors));
        tiles.reduced_mask = leading(unit);
        tiles.columns.push(Column { offsets: [0; 3], mask: mask(roles.vectors - 1) });
    } else {
        tiles.depth = offsets(&roles.depth, [A, B]);
        tiles.columns.extend(
            (0..roles.vectors)
                .map(|vector| Column { offsets: along.offsets(vector), mask: mask(vector) }),
        );
    }
    expand(&mut tiles.columns, &roles.columns, |column, step| Column {
        offsets: nest::plus(column.offsets, step),
        ..column
    });
    if choice.mode == Mode::Reduce {
        tiles.columns = dealt(&tiles.columns, column_tiles);
    }
    tiles
}

/// Deals the columns out to the tiles in turn, so that each tile continues the last one's streams.
fn dealt(columns: &[Column], tiles: usize) -> Vec<Column> {
    (0..tiles).flat_map(|tile| columns.iter().skip(tile).step_by(tiles)).copied().collect()
}
