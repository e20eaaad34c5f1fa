//! Cuts the rows and columns of a block into register tiles.

use smallvec::SmallVec;

use super::Simd;
use super::state::State;
use crate::cpu::nest::Offsets;

pub(super) type Kernel = unsafe fn(&Tiles, &mut State);

pub(super) const MOST_VECTORS: usize = 4;
/// How many points of the sum a tile takes between two prefetch steps.
pub(super) const STRETCH: usize = 32;

/// Which multiplying loop a block needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kind {
    pub double: bool,
    /// Whether A is complex.
    pub complex: bool,
    /// One of [`reads`].
    pub reads: u8,
}

/// What a row of a tile reads of A at each point of the sum. An enum cannot be a const parameter.
pub(super) mod reads {
    /// One element, which is broadcast.
    pub const ELEMENT: u8 = 0;
    /// One vector.
    pub const VECTOR: u8 = 1;
    /// A vector for each column.
    pub const VECTOR_EACH: u8 = 2;
}

/// The most vectors in a tile of one row. Such a tile reuses nothing of B, and so is bound by memory,
/// which is fastest in long runs.
const fn widest_row(registers: usize, complex: bool, reads: u8) -> usize {
    match reads {
        reads::ELEMENT if complex => registers / 4,
        reads::ELEMENT => registers / 2,
        _ => MOST_VECTORS,
    }
}

/// The most rows whose sums fit the registers beside `vectors` of B and what is read of A.
pub(super) const fn most_rows(registers: usize, vectors: usize, complex: bool, reads: u8) -> usize {
    let parts = if complex { 2 } else { 1 };
    if vectors > MOST_VECTORS {
        return (vectors <= widest_row(registers, complex, reads)) as usize;
    }
    // With fewer than two left for A, the compiler keeps a sum on the stack.
    let fitting = (registers - vectors - 2) / vectors / parts;
    // Beyond these, the rows' addresses leave the general registers or nothing is gained.
    let useful = match reads {
        reads::ELEMENT => 8 / parts,
        reads::VECTOR => 5 - parts,
        _ => 3 - parts,
    };
    if fitting < useful { fitting } else { useful }
}

/// One vector of B and of C.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub offsets: Offsets,
    pub mask: u32,
}

/// A rectangle of a block that tiles of one shape cover.
#[derive(Clone, Debug)]
pub(super) struct Tiles {
    /// The offsets at which all the rest is repeated.
    pub batches: Vec<Offsets>,
    /// Offsets in A and C.
    pub rows: Vec<[isize; 2]>,
    pub columns: Vec<Column>,
    /// Offsets in A and B of the summed points.
    pub depth: Vec<[isize; 2]>,
    /// How many leading points of `depth` have whole vectors, whatever the columns' masks say.
    pub whole_depth: usize,
    /// If the lanes of a vector are summed, the words of the one element that results. Otherwise 0.
    pub reduced_mask: u32,
    /// What the products with A's imaginary parts are multiplied by, once swapped.
    pub imaginary_signs: [f64; 2],
}

/// How many tiles go along the rows and along the columns, and their cost in cycles.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub counts: [usize; 2],
    pub cycles: f64,
}

impl Grid {
    /// The cheapest grid on a core with two multiply-adds and two loads a cycle.
    pub fn best(
        simd: &Simd,
        kind: Kind,
        [rows, columns, depth]: [usize; 3],
        reduces: bool,
    ) -> Self {
        let parts = if kind.complex { 2.0 } else { 1.0 };
        let mut best = Self { counts: [rows, columns], cycles: f64::INFINITY };
        let widest = if rows == 1 {
            widest_row(simd.registers, kind.complex, kind.reads)
        } else {
            MOST_VECTORS
        };
        for most in (1..=widest.min(columns)).rev() {
            let counts = [
                rows.div_ceil(most_rows(simd.registers, most, kind.complex, kind.reads)),
                columns.div_ceil(most),
            ];
            let (height, width) =
                (rows as f64 / counts[0] as f64, columns as f64 / counts[1] as f64);
            let sums = height * width;
            // A vector often straddles two lines, and then takes two loads.
            let loads = 1.7 * width
                + match kind.reads {
                    reads::ELEMENT => height * parts,
                    reads::VECTOR => 1.7 * height,
                    _ => 1.7 * sums,
                };
            // A sum waits four cycles for its last step, and loads are never quite free.
            let step = (0.5 * sums * parts).max(0.6 * loads).max(4.0) + 0.03 * (loads + width);
            let ending = 12.0
                + height
                + width
                + sums * (0.5 + 0.5 * parts + if reduces { 3.0 } else { 0.0 });
            let cycles = counts[0] as f64 * counts[1] as f64 * (depth as f64 * step + ending);
            if cycles < best.cycles {
                best = Self { counts, cycles };
            }
            if rows == 1 || (most <= 2 && columns >= 2) {
                break;
            }
        }
        best
    }

    pub fn tiles(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// Splits `whole` into at most four rectangles, whose tiles differ by one row or one column.
    pub fn cover(&self, simd: &Simd, kind: Kind, whole: Tiles) -> SmallVec<[(Kernel, Tiles); 1]> {
        let split = |len: usize, count: usize| {
            let (size, larger) = (len / count, len % count);
            let border = larger * (size + 1);
            [(size + 1, 0..border), (size, border..len)]
                .into_iter()
                .filter(|part| !part.1.is_empty())
        };
        let (rows, columns) = (whole.rows.len(), whole.columns.len());
        if rows % self.counts[0] == 0 && columns % self.counts[1] == 0 {
            let shape = [rows / self.counts[0], columns / self.counts[1]];
            return SmallVec::from_buf([((simd.tile)(kind, shape), whole)]);
        }
        let mut parts = SmallVec::new();
        for (height, rows) in split(rows, self.counts[0]) {
            for (width, columns) in split(columns, self.counts[1]) {
                let tiles = Tiles {
                    rows: whole.rows[rows.clone()].to_vec(),
                    columns: whole.columns[columns].to_vec(),
                    batches: whole.batches.clone(),
                    depth: whole.depth.clone(),
                    ..whole
                };
                parts.push(((simd.tile)(kind, [height, width]), tiles));
            }
        }
        parts
    }
}

impl Tiles {
    pub fn bytes(&self) -> usize {
        let Self { batches, rows, columns, depth, .. } = self;
        size_of_val(&batches[..])
            + size_of_val(&rows[..])
            + size_of_val(&columns[..])
            + size_of_val(&depth[..])
    }
}
