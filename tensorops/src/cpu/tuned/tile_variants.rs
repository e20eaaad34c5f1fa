//! Other ways to run a block's tiles, which are planned beside the usual one and chosen as it runs.

use super::choice::{Choice, Mode};
use super::roles::Roles;
use super::tile::{Grid, Rectangles, Tiles};
use super::traffic;
use crate::cpu::cost;
use crate::cpu::nest::{self, B, C};

/// A block's tiles, of which the first row reads B in place and packs it for the others.
#[derive(Debug)]
pub(super) struct PackingTiles {
    pub first_row: Rectangles,
    pub other_rows: Rectangles,
}

impl PackingTiles {
    /// From one grid's rectangles, with their tables for B in place and for B packed.
    pub fn new(in_place: Rectangles, packed: &Rectangles, height: usize) -> Self {
        let mut other_rows = packed.clone();
        let first = packed[0].1.rows[0];
        let mut first_row = Rectangles::new();
        for ((kernel, mut tiles), (_, others)) in in_place.into_iter().zip(&mut other_rows) {
            if others.rows[0] == first {
                for (column, target) in tiles.columns.iter_mut().zip(&others.columns) {
                    column.in_buffer = target.offsets[B].try_into().expect("a buffer fits L2");
                }
                let rows = others.rows.drain(..height).collect();
                first_row.push((kernel, Tiles { rows, packs: true, ..tiles }));
            }
        }
        other_rows.retain(|rectangle| !rectangle.1.rows.is_empty());
        Self { first_row, other_rows }
    }
}

/// A block's tiles for a B that is read in place, and starts inside a vector.
///
/// Each load would then straddle two lines. So the `inner` columns run with B and C shifted up to the
/// next boundary, and the unshifted `edges` cover what that leaves at both ends of the lanes. The two
/// overlap, so they can only overwrite C.
#[derive(Debug)]
pub(super) struct ShiftedTiles {
    pub inner: Rectangles,
    pub edges: Rectangles,
}

impl ShiftedTiles {
    /// Whether one shift aligns all of B's vectors, and the lanes are long enough to repay it.
    pub fn repay(choice: &Choice, roles: &Roles<'_>) -> bool {
        let problem = &choice.problem;
        let mut others = roles.depth.iter().chain(&roles.columns).chain(&roles.batches);
        choice.mode == Mode::Broadcast
            && roles.vectors >= cost::VECTORS_TO_SHIFT
            && !choice.buffered[B]
            && !choice.buffered[C]
            && nest::count(roles.lanes).is_multiple_of(problem.width())
            && others.all(|axis| axis.strides[B] % problem.simd.bytes as isize == 0)
            && !traffic::stays_in_l1(problem.bytes()[B])
    }

    /// From the tables of the whole block.
    pub fn new(choice: &Choice, roles: &Roles<'_>, whole: &Tiles) -> Self {
        let lanes = || whole.columns.chunks(roles.vectors);
        let inner = lanes().flat_map(|vectors| &vectors[..roles.vectors - 1]);
        let edges = lanes().flat_map(|vectors| [vectors[0], vectors[roles.vectors - 1]]);
        let [inner, edges] = [inner.copied().collect(), edges.collect()].map(|columns: Vec<_>| {
            let (simd, kind) = (choice.problem.simd, choice.kind(roles));
            let extents = [whole.rows.len(), columns.len(), whole.depth.len()];
            let grid = Grid::best(simd, kind, extents, [0.0, cost::PACKED_LINE]);
            grid.cover(simd, kind, Tiles { columns, ..whole.clone() })
        });
        Self { inner, edges }
    }
}
