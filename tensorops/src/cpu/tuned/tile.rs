//! Cuts the rows and columns of a block into register tiles.

use smallvec::SmallVec;

use super::Simd;
use super::state::State;
use crate::cpu::cost;
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::Offsets;

pub(super) type Kernel = unsafe fn(&Tiles, &mut State);

pub(super) const MAX_VECTORS: usize = 4;
/// How many points of the sum an unrolled tile takes at once.
pub(super) const UNROLL: usize = 4;

/// Which microkernel a block needs, but for the tile's shape.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kind {
    pub double: bool,
    /// Whether A is complex.
    pub complex: bool,
    /// One of [`reads`].
    pub reads: u8,
    /// Whether only part of a vector is stored: the lanes do not fill one, or they are added up.
    pub masked: bool,
}

/// What a row of a tile reads of A at each point of the sum. An enum cannot be a const parameter.
pub(super) mod reads {
    /// One element, which is broadcast.
    pub const ELEMENT: u8 = 0;
    /// A vector for each column, multiplied lane by lane.
    pub const LANES: u8 = 1;
    /// One vector for all columns. The lanes are added up at the end, as in a dot product.
    pub const DOT: u8 = 2;
    /// A vector for each column, and the lanes are added up.
    pub const DOT_EACH: u8 = 3;
}

impl Kind {
    /// How many sums each vector of the tile takes.
    pub const fn parts(self) -> usize {
        if self.complex { 2 } else { 1 }
    }

    /// The most vectors in a tile of one row. Such a tile reuses nothing of B, and so is bound by
    /// memory, which is fastest in long runs.
    const fn widest_row(self, registers: usize) -> usize {
        match self.reads {
            reads::ELEMENT if !self.masked => registers / 2 / self.parts(),
            _ => MAX_VECTORS,
        }
    }

    /// The most rows of a tile that is `vectors` wide. 0 if there is no such tile.
    pub const fn max_rows(self, registers: usize, vectors: usize) -> usize {
        if vectors > MAX_VECTORS {
            return (vectors <= self.widest_row(registers)) as usize;
        }
        // Beside the sums and B, one register holds what is read of A, and one more a complex vector
        // with its parts exchanged. AVX2's mask takes another.
        let for_a = if self.reads == reads::ELEMENT { 1 } else { self.parts() };
        let free = registers - vectors - for_a - self.masked as usize;
        let fitting = free / vectors / self.parts();
        // Beyond these, the rows' addresses leave the general registers or nothing is gained.
        let useful = match self.reads {
            reads::ELEMENT => 8 / self.parts(),
            reads::DOT => 5 - self.parts(),
            _ => 3 - self.parts(),
        };
        if fitting < useful { fitting } else { useful }
    }
}

/// One vector of B and of C.
///
/// Where the lanes are no multiple of a vector, the last vector starts early and overlaps the one
/// before it, so that no load needs a mask.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub offsets: Offsets,
    /// The mask of the words that no earlier column has.
    pub own_words: u32,
    /// For tiles that pack B, where the column's stream starts in the buffer.
    pub in_buffer: u32,
}

/// A rectangle of a block that tiles of one shape cover.
#[derive(Clone, Debug)]
pub(super) struct Tiles {
    /// The offsets at which all the rest is repeated.
    pub batches: Vec<Offsets>,
    /// Offsets in A and C.
    pub rows: Vec<[isize; 2]>,
    pub columns: Vec<Column>,
    /// Offsets in A and B of the points of the sum that have whole vectors.
    pub depth: Vec<[isize; 2]>,
    /// The same for the points that have only the words of `load_mask`.
    pub masked_depth: Vec<[isize; 2]>,
    pub load_mask: u32,
    /// Whether the tiles also pack B as they read it. Each column then goes to a stream of adjacent
    /// vectors in the state's buffer.
    pub packs: bool,
    /// The words that a masked kind stores.
    pub store_mask: u32,
    /// What the products with A's imaginary parts are multiplied by, once swapped.
    pub imaginary_signs: [f64; 2],
}

/// The rectangles that cover a block, each with its kernel.
pub(super) type Rectangles = SmallVec<[(Kernel, Tiles); 1]>;

/// How many tiles go along the rows and along the columns, and their cost in cycles.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub counts: [usize; 2],
    pub cycles: f64,
}

impl Grid {
    /// The cheapest grid, given what a line of A's vectors and of B's costs beyond its load.
    pub fn best(
        simd: &Simd,
        kind: Kind,
        [rows, columns, depth]: [usize; 3],
        [line_of_a, line_of_b]: [f64; 2],
    ) -> Self {
        let (parts, lines) = (kind.parts() as f64, simd.bytes as f64 / LINE as f64);
        let vector_loads = 1.0 + cost::STRADDLING * lines;
        let mut best = Self { counts: [rows, columns], cycles: f64::INFINITY };
        let widest = if rows == 1 { kind.widest_row(simd.registers) } else { MAX_VECTORS };
        for vectors in (1..=widest.min(columns)).rev() {
            let max_rows = kind.max_rows(simd.registers, vectors);
            if max_rows == 0 {
                continue;
            }
            let counts = [rows.div_ceil(max_rows), columns.div_ceil(vectors)];
            let (height, width) =
                (rows as f64 / counts[0] as f64, columns as f64 / counts[1] as f64);
            let sums = height * width;
            let (elements_of_a, vectors_of_a, lane_sum) = match kind.reads {
                reads::ELEMENT => (height * parts, 0.0, 0.0),
                reads::LANES => (0.0, sums, 0.0),
                reads::DOT => (0.0, height, cost::LANE_SUM),
                _ => (0.0, sums, cost::LANE_SUM),
            };
            let loads = elements_of_a + vector_loads * (vectors_of_a + width);
            let busiest = (cost::FMA * sums * parts).max(cost::LOAD * loads).max(cost::FMA_LATENCY);
            let fetching = lines * (line_of_a * vectors_of_a + line_of_b * width);
            let point = busiest + cost::HIDDEN_LOAD * loads + fetching;
            let tile = depth as f64 * point + cost::TILE + sums * (cost::SUM * parts + lane_sum);
            let cycles = counts[0] as f64 * counts[1] as f64 * tile;
            if cycles < best.cycles {
                best = Self { counts, cycles };
            }
            // The widest tile is the best for one row, and a tile of one vector never beats one of two.
            if rows == 1 || vectors == 2 {
                break;
            }
        }
        best
    }

    pub fn tiles(&self) -> usize {
        self.counts[0] * self.counts[1]
    }

    /// The bytes of the tables that [`Self::cover`] gives.
    pub fn table_bytes(&self, [rows, columns, depth]: [usize; 3], batches: usize) -> usize {
        let parts = |len: usize, count| if len.is_multiple_of(count) { 1 } else { 2 };
        let (down, across) = (parts(rows, self.counts[0]), parts(columns, self.counts[1]));
        let in_each = batches * size_of::<Offsets>() + depth * size_of::<[isize; 2]>();
        across * rows * size_of::<[isize; 2]>()
            + down * columns * size_of::<Column>()
            + down * across * in_each
    }

    /// Splits `whole` into at most four rectangles, whose tiles differ by one row or one column.
    pub fn cover(&self, simd: &Simd, kind: Kind, whole: Tiles) -> Rectangles {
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
                    masked_depth: whole.masked_depth.clone(),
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
        let Self { batches, rows, columns, depth, masked_depth, .. } = self;
        size_of_val(&batches[..])
            + size_of_val(&rows[..])
            + size_of_val(&columns[..])
            + size_of_val(&depth[..])
            + size_of_val(&masked_depth[..])
    }
}
