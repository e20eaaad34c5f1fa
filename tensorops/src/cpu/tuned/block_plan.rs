//! Plans one block of a contraction: its packing, its tiles and its way back to C.

use super::choice::{Choice, Mode};
use super::prefetch::Phase;
use super::roles::Roles;
use super::shuffle::{FreeMove, Move, Shuffle};
use super::tile::{Column, Rectangles, Tiles};
use super::tile_variants::{PackingTiles, ShiftedTiles};
use super::{expand, offsets};
use crate::cpu::memory::ALIGNMENT;
use crate::cpu::nest::{self, A, Axis, B, C, Loops};
use crate::cpu::room::Room;
use crate::cpu::simd::leading;

#[derive(Debug, Default)]
pub(super) struct Block {
    /// The packing of A and of B, and the move from C's buffer.
    pub moves: [Option<Box<Shuffle>>; 3],
    pub buffer_bytes: [usize; 3],
    /// For A and B, which axes that their buffers depend on are cut short, as bits. A buffer is packed
    /// again only if these bits or the block's start differ from the last block's.
    pub layouts: [u64; 2],
    pub tiles: Rectangles,
    /// If present, these replace the tiles of a block whose B is yet to be packed, and B has no move.
    pub packing_tiles: Option<Box<PackingTiles>>,
    /// If present, these replace the tiles where B is misaligned and C is overwritten.
    pub shifted_tiles: Option<Box<ShiftedTiles>>,
    /// Of the tiles.
    pub phase: Phase,
}

impl Block {
    /// `whole` is the shape of the blocks that nothing cuts short.
    pub fn new(choice: &Choice, block: &[Axis], whole: &[Axis], room: &Room) -> Self {
        let problem = &choice.problem;
        let mut roles = choice.roles(block);
        let (kind, grid) = (choice.kind(&roles), choice.grid(&roles));

        let tiles_pack_b = choice.buffered[B] && choice.tiles_pack_b(&roles);
        let (shifts, batches) = (ShiftedTiles::repay(choice, &roles), nest::count(&roles.batches));
        let variants = 1 + usize::from(tiles_pack_b || shifts);
        if !room.admits(variants * grid.table_bytes(choice.extents(&roles), batches)) {
            return Self::default();
        }
        let cover = |roles: &Roles<'_>, pitches| {
            grid.cover(problem.simd, kind, tables(choice, roles, pitches, grid.counts[1]))
        };

        // From here on, a buffered tensor's strides in `roles` become those of its buffer.
        let (mut moves, mut buffer_bytes, mut pitches) = ([None, None, None], [0; 3], [None; 2]);
        let mut in_place = None;
        for tensor in [A, C, B].into_iter().filter(|&tensor| choice.buffered[tensor]) {
            if tensor == C {
                let (shuffle, bytes) = stage(choice, &mut roles, room);
                (moves[C], buffer_bytes[C]) = (Some(Box::new(shuffle)), bytes);
                continue;
            }
            in_place = (tensor == B && tiles_pack_b).then(|| cover(&roles, pitches));
            let packing = Packing::new(choice, &mut roles, tensor);
            (buffer_bytes[tensor], pitches[tensor]) = (packing.bytes, Some(packing.pitch as isize));
            moves[tensor] =
                in_place.is_none().then(|| Box::new(packing.plan(choice, tensor, room)));
        }
        let tiles = cover(&roles, pitches);
        let shifted_tiles = shifts.then(|| {
            Box::new(ShiftedTiles::new(choice, &roles, &tables(choice, &roles, pitches, 1)))
        });
        let height = choice.extents(&roles)[0].div_ceil(grid.counts[0]);
        let packing_tiles =
            in_place.map(|in_place| Box::new(PackingTiles::new(in_place, &tiles, height)));
        // A buffer's layout follows from the axes that its tensor has, and from the lanes if it holds vectors.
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
        let cycles = grid.cycles * batches as f64;
        let steps = grid.tiles() * batches * choice.extents(&roles)[2];
        let phase = Phase { cycles: cycles as f32, steps, min_period: 1 };
        Self { moves, buffer_bytes, layouts, tiles, packing_tiles, shifted_tiles, phase }
    }

    pub fn bytes(&self) -> usize {
        let moves =
            self.moves.iter().flatten().map(|shuffle| size_of::<Shuffle>() + shuffle.bytes());
        let shifted =
            self.shifted_tiles.iter().flat_map(|tiles| tiles.inner.iter().chain(&tiles.edges));
        let packing = self.packing_tiles.iter();
        let packing = packing.flat_map(|tiles| tiles.first_row.iter().chain(&tiles.other_rows));
        moves
            .chain(
                self.tiles
                    .iter()
                    .chain(packing)
                    .chain(shifted)
                    .map(|rectangle| rectangle.1.bytes()),
            )
            .sum::<usize>()
            + size_of::<Self>()
    }
}

/// An odd number of lines between streams spreads them over the cache's sets.
fn spread(bytes: usize) -> usize {
    (bytes.div_ceil(ALIGNMENT) | 1) * ALIGNMENT
}

/// The move of an operand's block to its buffer.
struct Packing {
    lanes: Loops,
    rest: Loops,
    pitch: usize,
    overlaps: bool,
    bytes: usize,
}

impl Packing {
    /// Lays out a buffer in which each column of B, or each row of A, is one stream along the sum.
    fn new(choice: &Choice, roles: &mut Roles<'_>, tensor: usize) -> Self {
        let (lanes, mut rest) = choice.packed_axes(roles, tensor);
        let (elements, vector) = (choice.elements(tensor), choice.problem.simd.bytes);
        let is_broadcast = tensor == A && choice.mode == Mode::Broadcast;
        let (first, third) = match choice.packs_along_rows(roles, tensor) {
            true => (&mut roles.rows, &mut roles.depth),
            false => (&mut roles.depth, &mut roles.rows),
        };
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
        place(first, &mut stride);
        if stride > vector {
            stride = spread(stride);
        }
        let mut pitch = vector;
        let has_columns = !is_broadcast && choice.mode != Mode::Reduce;
        if has_columns {
            pitch = stride;
            stride *= roles.vectors;
        }
        for axes in [&mut roles.columns, third, &mut roles.batches] {
            place(axes, &mut stride);
        }
        for (axis, target) in rest.iter_mut().rev().zip(targets.iter().rev()) {
            axis.strides[C] = target.strides[tensor];
        }
        rest.sort_unstable_by_key(|axis| axis.strides[B].unsigned_abs());
        Self { lanes, rest, pitch, overlaps: has_columns, bytes: stride }
    }

    fn plan(&self, choice: &Choice, tensor: usize, room: &Room) -> Shuffle {
        let Self { ref lanes, ref rest, pitch, overlaps, .. } = *self;
        Move { elements: choice.elements(tensor), lanes, pitch, overlaps, rest }.plan(room)
    }
}

fn stage(choice: &Choice, roles: &mut Roles<'_>, room: &Room) -> (Shuffle, usize) {
    let (axes, bytes) = choice.staging(roles);
    let kept = roles.columns.iter_mut().chain(&mut roles.rows).chain(&mut roles.batches);
    for (axis, staged) in kept.zip(&axes[roles.lanes.len()..]) {
        axis.strides[C] = staged.strides[B];
    }
    (FreeMove::new(choice.elements(C), &axes).plan(room), bytes)
}

/// `packed_pitches` are the distances from one vector of the lanes to the next in the operands that are packed.
fn tables(
    choice: &Choice,
    roles: &Roles<'_>,
    packed_pitches: [Option<isize>; 2],
    column_tiles: usize,
) -> Tiles {
    let problem = &choice.problem;
    let (width, unit, lanes) = (problem.width(), problem.sizes[C], nest::count(roles.lanes));
    let ragged = leading(unit * (lanes % width));
    let [a, b] = packed_pitches;
    let a = if choice.mode == Mode::Broadcast { Some(0) } else { a };
    let pitches = [a, b, None].map(|pitch| pitch.unwrap_or(problem.simd.bytes as isize));
    let along = Axis { extent: roles.vectors, strides: pitches };
    let mut batches = vec![[0; 3]];
    expand(&mut batches, &roles.batches, nest::plus);
    let crossed_conjugation = problem.conj[A] != problem.conj[B];
    let mut tiles = Tiles {
        batches,
        rows: offsets(&roles.rows, [A, C]),
        columns: Vec::with_capacity(choice.extents(roles)[1]),
        depth: Vec::new(),
        masked_depth: Vec::new(),
        load_mask: ragged,
        packs: false,
        store_mask: if choice.mode == Mode::Reduce { leading(unit) } else { ragged },
        imaginary_signs: if crossed_conjugation { [1.0, -1.0] } else { [-1.0, 1.0] },
    };
    if choice.mode == Mode::Reduce {
        let vectors = |numbers: std::ops::Range<usize>| {
            let mut depth =
                numbers.map(|number| along.offsets(number)).map(|at| [at[A], at[B]]).collect();
            expand(&mut depth, &roles.depth, |[a, b], step| [a + step[A], b + step[B]]);
            depth
        };
        tiles.depth = vectors(0..lanes / width);
        tiles.masked_depth = vectors(lanes / width..roles.vectors);
        tiles.columns.push(Column { offsets: [0; 3], own_words: leading(unit), in_buffer: 0 });
    } else {
        let depth = if lanes < width { &mut tiles.masked_depth } else { &mut tiles.depth };
        *depth = offsets(&roles.depth, [A, B]);
        tiles.columns.extend((0..roles.vectors).map(|vector| {
            let is_last = vector > 0 && vector + 1 == roles.vectors;
            let shared = if is_last { (roles.vectors * width - lanes) * unit } else { 0 };
            // In a packed operand, the overlap is part of the buffer.
            let back =
                [a, b, None].map(|pitch| if pitch.is_some() { 0 } else { -(shared as isize) });
            Column {
                offsets: nest::plus(along.offsets(vector), back),
                own_words: leading(problem.simd.bytes) & !leading(shared),
                in_buffer: 0,
            }
        }));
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
