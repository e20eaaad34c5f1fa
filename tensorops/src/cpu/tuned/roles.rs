//! What a [`Choice`] makes of a block's axes: the microkernel's loops, and the buffers' layouts.

use super::Problem;
use super::choice::{Choice, Mode};
use super::shuffle::Elements;
use super::tile::{Kind, reads};
use crate::cpu::nest::{self, A, Axis, B, C, Loops};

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

impl Choice {
    pub(super) fn kind(&self, roles: &Roles<'_>) -> Kind {
        let Self { problem, reads, .. } = self;
        let masked = self.mode == Mode::Reduce || nest::count(roles.lanes) < problem.width();
        Kind { double: problem.double, complex: problem.is_complex(A), reads: *reads, masked }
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
                _ if axis.is_row() => &mut roles.rows,
                _ if axis.strides[A] == 0
                    || matches!(self.reads, reads::LANES | reads::DOT_EACH) =>
                {
                    &mut roles.columns
                }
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

    /// Whether the first row of tiles can pack B as it reads it, which hides most of the cost.
    pub(super) fn tiles_pack_b(&self, roles: &Roles<'_>) -> bool {
        self.b_is_contiguous
            && self.mode == Mode::Broadcast
            && !self.kind(roles).masked
            && roles.batches.is_empty()
            && roles.depth.iter().all(|axis| axis.strides[B] != 0)
    }

    /// A broadcast A is read element by element, so its buffer may run along the rows or along the
    /// sum. It follows the source, which spares a transposition.
    pub(super) fn packs_along_rows(&self, roles: &Roles<'_>, tensor: usize) -> bool {
        let is_adjacent = |axis: &Axis| axis.strides[A] == self.problem.sizes[A] as isize;
        tensor == A && self.mode == Mode::Broadcast && roles.rows.first().is_some_and(is_adjacent)
    }

    /// The axes of A or B along its buffer's vectors, and its others, as the source of a move.
    pub(super) fn packed_axes(&self, roles: &Roles<'_>, tensor: usize) -> (Loops, Loops) {
        let source = |axis: &Axis| Axis { strides: [0, axis.strides[tensor], 0], ..*axis };
        let mut groups = [&roles.depth, &roles.columns, &roles.rows, &roles.batches];
        if self.packs_along_rows(roles, tensor) {
            groups.swap(0, 2);
        }
        let moves = |axis: &&Axis| axis.strides[tensor] != 0;
        let mut rest: Loops = groups.into_iter().flatten().filter(moves).map(source).collect();
        if tensor == A && self.mode == Mode::Broadcast {
            return (rest.drain(..groups[0].iter().filter(moves).count()).collect(), rest);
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
