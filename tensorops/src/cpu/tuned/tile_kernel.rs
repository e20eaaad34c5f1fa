//! The microkernel: `C += A * B` for tiles of `MR` rows by `NR` vectors, summed in registers.
//!
//! At each point of the sum, a tile loads `NR` vectors of B, and multiplies them by what each of its
//! `MR` rows reads of A. Every address is a row's or a column's offset plus the point's, all taken
//! from the tables of [`Tiles`]. So the same loop reads packed buffers and strided tensors.
//!
//! A complex B is a real vector of alternating parts. A complex A takes two sums, one with its real
//! part and one with its imaginary part, which are combined at the end. Where A is read in vectors,
//! the two are taken with the vector as it lies and with its parts exchanged.
//!
//! Safety, for every function here: the state's starts must be valid at the tables' offsets, for
//! whole vectors or, where a load or a store is masked, for the words in the mask.

// The tile's loops count its rows and columns, whichever arrays those index.
#![allow(clippy::needless_range_loop)]

use std::marker::PhantomData;

use super::lane_sums;
use super::state::State;
use super::tile::reads::{DOT, DOT_EACH, ELEMENT, LANES};
use super::tile::{Column, Kernel, Kind, Tiles, UNROLL};
use crate::cpu::nest::{A, B, C};
use crate::cpu::simd::{Isa, Job, Real};

/// A tile with fewer sums waits for their latency, whatever its loop costs.
const MIN_UNROLLED_SUMS: usize = 10;

/// The kernel for tiles of `[rows, vectors]`, where [`Kind::max_rows`] allows that many.
pub(super) fn select<S: Isa>(kind: Kind, shape: [usize; 2]) -> Kernel {
    fn by_reads<S: Isa, R: Real, const COMPLEX: bool>(kind: Kind, shape: [usize; 2]) -> Kernel {
        match (kind.reads, kind.masked) {
            (ELEMENT, false) => by_shape::<S, R, COMPLEX, ELEMENT, false>(shape),
            (ELEMENT, true) => by_shape::<S, R, COMPLEX, ELEMENT, true>(shape),
            (LANES, false) => by_shape::<S, R, COMPLEX, LANES, false>(shape),
            (LANES, true) => by_shape::<S, R, COMPLEX, LANES, true>(shape),
            (DOT, _) => by_shape::<S, R, COMPLEX, DOT, true>(shape),
            _ => by_shape::<S, R, COMPLEX, DOT_EACH, true>(shape),
        }
    }
    match (kind.double, kind.complex) {
        (false, false) => by_reads::<S, f32, false>(kind, shape),
        (false, true) => by_reads::<S, f32, true>(kind, shape),
        (true, false) => by_reads::<S, f64, false>(kind, shape),
        (true, true) => by_reads::<S, f64, true>(kind, shape),
    }
}

fn by_shape<S: Isa, R: Real, const COMPLEX: bool, const READS: u8, const MASKED: bool>(
    shape: [usize; 2],
) -> Kernel {
    macro_rules! shapes {
        ($($rows:literal)*) => {$(shapes!($rows: 1 2 3 4);)*};
        ($rows:literal: $($vectors:literal)*) => {$(
            if const {
                let kind = Kind { double: R::DOUBLE, complex: COMPLEX, reads: READS, masked: MASKED };
                $rows <= kind.max_rows(S::REGISTERS, $vectors)
            } && shape == [$rows, $vectors] {
                return S::enter::<Tile<R, $rows, $vectors, COMPLEX, READS, MASKED>>;
            }
        )*};
    }
    shapes!(1 2 3 4 5 6 7 8);
    shapes!(1: 5 6 7 8 9 10 11 12 13 14 15 16);
    unreachable!("there is no tile of shape {shape:?}")
}

/// The last three parameters are the fields of [`Kind`].
struct Tile<
    R,
    const MR: usize,
    const NR: usize,
    const COMPLEX: bool,
    const READS: u8,
    const MASKED: bool,
>(PhantomData<R>);

/// The sums of B's vectors times A's real parts, and times its imaginary parts.
type Sums<S, const MR: usize, const NR: usize> = [[[S; NR]; MR]; 2];

/// Where one tile reads.
struct Inputs<const MR: usize, const NR: usize> {
    rows: [*const u8; MR],
    columns: [*const u8; NR],
    /// The columns' offsets in A, for the kinds in which A differs from column to column.
    columns_in_a: [isize; NR],
    /// The columns' offsets in the buffer, for tiles that pack B.
    in_buffer: [isize; NR],
}

impl<const MR: usize, const NR: usize> Inputs<MR, NR> {
    /// Loads a column's vector at a point of the sum, and stores it to its stream in any `copy`.
    #[inline(always)]
    unsafe fn vector_of_b<S: Isa>(
        &self,
        column: usize,
        point: isize,
        mask: Option<u32>,
        copy: Option<*mut u8>,
    ) -> S {
        // SAFETY: see the module.
        unsafe {
            let vector: S = load(self.columns[column].wrapping_offset(point), mask);
            if let Some(copy) = copy {
                vector.store(copy.wrapping_offset(self.in_buffer[column]));
            }
            vector
        }
    }
}

#[inline(always)]
unsafe fn load<S: Isa>(from: *const u8, mask: Option<u32>) -> S {
    // SAFETY: see the module.
    unsafe {
        match mask {
            Some(mask) => S::load_part(from, mask),
            None => S::load(from),
        }
    }
}

impl<
    R: Real,
    const MR: usize,
    const NR: usize,
    const COMPLEX: bool,
    const READS: u8,
    const MASKED: bool,
> Tile<R, MR, NR, COMPLEX, READS, MASKED>
{
    /// Whether the lanes of a vector are added up at the end.
    const IS_DOT: bool = READS == DOT || READS == DOT_EACH;

    const PARTS: usize = if COMPLEX { 2 } else { 1 };

    /// The real part (0) or the imaginary part (1) of an element of A, in every lane.
    #[inline(always)]
    unsafe fn broadcast<S: Isa>(a: *const u8, part: usize) -> S {
        // SAFETY: see the module.
        unsafe { if COMPLEX { S::load_splat_half::<R>(a, part) } else { S::load_splat::<R>(a) } }
    }

    /// Adds the products at one point of the sum, which is at these offsets in A and B. If there is
    /// a `copy`, B's vectors are also stored there.
    #[inline(always)]
    unsafe fn multiply<S: Isa>(
        sums: &mut Sums<S, MR, NR>,
        inputs: &Inputs<MR, NR>,
        [in_a, in_b]: [isize; 2],
        mask: Option<u32>,
        copy: Option<*mut u8>,
    ) {
        // SAFETY: see the module.
        unsafe {
            if READS == ELEMENT && MR == 1 {
                // A lone row is too wide to hold all its vectors of B at once.
                let a = inputs.rows[0].wrapping_offset(in_a);
                let x = [Self::broadcast::<S>(a, 0), Self::broadcast::<S>(a, 1)];
                for j in 0..NR {
                    let b = inputs.vector_of_b(j, in_b, mask, copy);
                    for part in 0..Self::PARTS {
                        sums[part][0][j].accumulate::<R>(x[part], b);
                    }
                }
                return;
            }
            let mut b = [S::zero(); NR];
            for j in 0..NR {
                b[j] = inputs.vector_of_b(j, in_b, mask, copy);
            }
            for i in 0..MR {
                let a = inputs.rows[i].wrapping_offset(in_a);
                if READS == ELEMENT {
                    for (part, sums) in sums.iter_mut().take(Self::PARTS).enumerate() {
                        let x = Self::broadcast::<S>(a, part);
                        for j in 0..NR {
                            sums[i][j].accumulate::<R>(x, b[j]);
                        }
                    }
                    continue;
                }
                let mut x = [S::zero(); 2];
                for j in 0..NR {
                    if READS != DOT || j == 0 {
                        let column = if READS == DOT { 0 } else { inputs.columns_in_a[j] };
                        let vector: S = load(a.wrapping_offset(column), mask);
                        x = if COMPLEX { [vector, vector.swap_pairs::<R>()] } else { [vector; 2] };
                    }
                    for part in 0..Self::PARTS {
                        sums[part][i][j].accumulate::<R>(x[part], b[j]);
                    }
                }
            }
        }
    }

    /// Adds the products at all of `points`.
    #[inline(always)]
    unsafe fn multiply_along<S: Isa>(
        sums: &mut Sums<S, MR, NR>,
        inputs: &Inputs<MR, NR>,
        mut points: &[[isize; 2]],
        mask: Option<u32>,
        state: &mut State,
    ) {
        // With 16 registers, even the largest tile has only six cycles of arithmetic for each point.
        // A core that issues four instructions a cycle has none left for the loop's own.
        let unrolls = const {
            S::REGISTERS == 16
                && READS == ELEMENT
                && !MASKED
                && MR * NR * Self::PARTS >= MIN_UNROLLED_SUMS
        };
        while !points.is_empty() {
            let mut stretch = state.prefetcher.take(&mut points);
            // SAFETY: see the module.
            unsafe {
                while unrolls && let Some((some, rest)) = stretch.split_first_chunk::<UNROLL>() {
                    let [first, second, third, fourth] = some;
                    Self::multiply(sums, inputs, *first, mask, None);
                    Self::multiply(sums, inputs, *second, mask, None);
                    Self::multiply(sums, inputs, *third, mask, None);
                    Self::multiply(sums, inputs, *fourth, mask, None);
                    stretch = rest;
                }
                for &point in stretch {
                    Self::multiply(sums, inputs, point, mask, None);
                }
            }
        }
    }

    /// As [`Self::multiply_along`], and each vector of B also goes to the state's buffer.
    #[inline(always)]
    unsafe fn multiply_and_pack<S: Isa>(
        sums: &mut Sums<S, MR, NR>,
        inputs: &Inputs<MR, NR>,
        mut points: &[[isize; 2]],
        state: &mut State,
    ) {
        let mut copy = state.buffer;
        while !points.is_empty() {
            for &point in state.prefetcher.take(&mut points) {
                // SAFETY: see the module.
                unsafe { Self::multiply(sums, inputs, point, None, Some(copy)) };
                copy = copy.wrapping_add(S::BYTES);
            }
        }
    }

    /// Sets the tile of C to `beta * C + alpha * sums`.
    #[inline(always)]
    unsafe fn store<S: Isa>(
        [mut sums, mut by_imaginary]: Sums<S, MR, NR>,
        c: [[*mut u8; NR]; MR],
        columns: &[Column; NR],
        tiles: &Tiles,
        state: &State,
    ) {
        // Branches stay outside the loops over the tile, so that each loop is straight code.
        macro_rules! each {
            (|$x:ident, $i:ident, $j:ident| $body:expr) => {
                for $i in 0..MR {
                    for $j in 0..NR {
                        let $x = sums[$i][$j];
                        sums[$i][$j] = $body;
                    }
                }
            };
        }
        let mask = tiles.store_mask;
        // SAFETY: see the module.
        unsafe {
            if COMPLEX && READS != ELEMENT {
                // With A's parts as they lie and exchanged, the two sums have traded odd lanes.
                let odd = if R::DOUBLE { 0xCCCC } else { 0xAAAA };
                each!(|x, i, j| {
                    let other = by_imaginary[i][j];
                    by_imaginary[i][j] = other.blend(x, odd);
                    x.blend(other, odd)
                });
            }
            if COMPLEX {
                let signs = S::pairs::<R>(tiles.imaginary_signs);
                each!(|x, i, j| by_imaginary[i][j].swap_pairs::<R>().mul_add::<R>(signs, x));
            }
            // A real A may still meet a complex B, whose two parts must stay apart.
            let has_pairs = COMPLEX || mask.count_ones() as usize > R::WORDS;
            if Self::IS_DOT {
                let (sums, c) = (sums.as_flattened_mut(), c.as_flattened());
                return match has_pairs {
                    true => lane_sums::store::<S, R, 2>(sums, c, &state.scaling),
                    false => lane_sums::store::<S, R, 1>(sums, c, &state.scaling),
                };
            }
            if !state.scaling.is_plain() {
                // Hidden, or the compiler would prepare these vectors at the start of every call.
                let scaling = std::hint::black_box(&state.scaling);
                if scaling.scales && scaling.crosses() {
                    each!(|x, i, j| scaling.times_alpha::<S, R>(x, true));
                } else if scaling.scales {
                    each!(|x, i, j| scaling.times_alpha::<S, R>(x, false));
                }
                if scaling.beta != 0.0 && MASKED {
                    each!(|x, i, j| scaling.plus_old::<S, R>(x, S::load_part(c[i][j], mask)));
                } else if scaling.beta != 0.0 {
                    // A column that overlaps the one before it must not add to their shared words.
                    each!(|x, i, j| {
                        let old = S::load(c[i][j]);
                        old.blend(scaling.plus_old::<S, R>(x, old), columns[j].own_words)
                    });
                }
            }
            if MASKED {
                return S::store_parts(sums.as_flattened_mut(), c.as_flattened(), mask);
            }
            for i in 0..MR {
                // Backwards, so that shared words end with the values of the column that owns them.
                for j in (0..NR).rev() {
                    sums[i][j].store(c[i][j]);
                }
            }
        }
    }
}

impl<
    R: Real,
    const MR: usize,
    const NR: usize,
    const COMPLEX: bool,
    const READS: u8,
    const MASKED: bool,
> Job for Tile<R, MR, NR, COMPLEX, READS, MASKED>
{
    type Plan = Tiles;
    type State = State;

    #[inline(always)]
    unsafe fn run<S: Isa>(tiles: &Tiles, state: &mut State) {
        for batch in &tiles.batches {
            let [a, b, c] = [A, B, C].map(|at| state.starts[at].wrapping_offset(batch[at]));
            // A's rows stay in L1 while B's columns pass by.
            for rows in tiles.rows.as_chunks::<MR>().0 {
                for columns in tiles.columns.as_chunks::<NR>().0 {
                    let mut inputs = Inputs::<MR, NR> {
                        rows: [a; MR],
                        columns: [b; NR],
                        columns_in_a: [0; NR],
                        in_buffer: [0; NR],
                    };
                    for i in 0..MR {
                        inputs.rows[i] = a.wrapping_offset(rows[i][0]);
                    }
                    for j in 0..NR {
                        inputs.columns[j] = b.wrapping_offset(columns[j].offsets[B]);
                        inputs.columns_in_a[j] = columns[j].offsets[A];
                        inputs.in_buffer[j] = columns[j].in_buffer as isize;
                    }
                    // SAFETY: see the module.
                    unsafe {
                        let mut sums = [[[S::zero(); NR]; MR]; 2];
                        if const { READS == ELEMENT && !MASKED } && tiles.packs {
                            Self::multiply_and_pack(&mut sums, &inputs, &tiles.depth, state);
                        } else if Self::IS_DOT || !MASKED {
                            Self::multiply_along(&mut sums, &inputs, &tiles.depth, None, state);
                        }
                        if MASKED {
                            let (points, mask) = (&tiles.masked_depth, Some(tiles.load_mask));
                            Self::multiply_along(&mut sums, &inputs, points, mask, state);
                        }
                        let mut targets = [[c; NR]; MR];
                        for j in 0..NR {
                            let column = c.wrapping_offset(columns[j].offsets[C]);
                            for i in 0..MR {
                                targets[i][j] = column.wrapping_offset(rows[i][1]);
                            }
                        }
                        Self::store(sums, targets, columns, tiles, state);
                    }
                }
            }
        }
    }
}
