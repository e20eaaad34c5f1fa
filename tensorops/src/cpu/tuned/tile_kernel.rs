//! The one multiplying loop: a tile of rows by vectors, summed in registers.
//!
//! Every address comes from a table, so the same loop reads packed buffers and strided tensors.
//! Safety: the starts of the state must be valid at the masked words of the tables' offsets.

use std::marker::PhantomData;

use super::state::State;
use super::tile::reads::{ELEMENT, VECTOR, VECTOR_EACH};
use super::tile::{Column, Kernel, Kind, STRETCH, Tiles, most_rows};
use crate::cpu::nest::{A, B, C};
use crate::cpu::simd::{Isa, Job, Real};

/// The kernel for tiles of `[rows, vectors]`, where [`most_rows`] allows that many.
pub(super) fn select<S: Isa>(kind: Kind, shape: [usize; 2]) -> Kernel {
    fn by_type<S: Isa, R: Real>(kind: Kind, shape: [usize; 2]) -> Kernel {
        match (kind.complex, kind.reads) {
            (false, ELEMENT) => by_shape::<S, R, false, ELEMENT>(shape),
            (true, ELEMENT) => by_shape::<S, R, true, ELEMENT>(shape),
            (false, VECTOR) => by_shape::<S, R, false, VECTOR>(shape),
            (true, VECTOR) => by_shape::<S, R, true, VECTOR>(shape),
            (false, _) => by_shape::<S, R, false, VECTOR_EACH>(shape),
            (true, _) => by_shape::<S, R, true, VECTOR_EACH>(shape),
        }
    }
    if kind.double { by_type::<S, f64>(kind, shape) } else { by_type::<S, f32>(kind, shape) }
}

fn by_shape<S: Isa, R: Real, const COMPLEX: bool, const READS: u8>(shape: [usize; 2]) -> Kernel {
    macro_rules! shapes {
        ($($rows:literal)*) => {$(shapes!($rows: 1 2 3 4);)*};
        ($rows:literal: $($vectors:literal)*) => {$(
            if const { $rows <= most_rows(S::REGISTERS, $vectors, COMPLEX, READS) } && shape == [$rows, $vectors] {
                return S::enter::<Tile<R, $rows, $vectors, COMPLEX, READS>>;
            }
        )*};
    }
    shapes!(1 2 3 4 5 6 7 8);
    shapes!(1: 5 6 7 8 9 10 11 12 13 14 15 16);
    unreachable!("there is no tile of shape {shape:?}")
}

/// `COMPLEX`: A is complex. `READS`: how A is read.
struct Tile<R, const ROWS: usize, const VECTORS: usize, const COMPLEX: bool, const READS: u8>(
    PhantomData<R>,
);

/// The sums of B's vectors times A's real parts, and times its imaginary parts.
type Sums<S, const ROWS: usize, const VECTORS: usize> = [[[S; VECTORS]; ROWS]; 2];

impl<R: Real, const ROWS: usize, const VECTORS: usize, const COMPLEX: bool, const READS: u8>
    Tile<R, ROWS, VECTORS, COMPLEX, READS>
{
    #[inline(always)]
    unsafe fn multiply<S: Isa, const MASKED: bool>(
        [by_real, by_imaginary]: &mut Sums<S, ROWS, VECTORS>,
        a: &[*const u8; ROWS],
        b: *const u8,
        columns: &[Column; VECTORS],
        depth: &[[isize; 2]],
    ) {
        let mut b = [b; VECTORS];
        for j in 0..VECTORS {
            b[j] = b[j].wrapping_offset(columns[j].offsets[B]);
        }
        for &[in_a, in_b] in depth {
            // SAFETY: see the module.
            unsafe {
                let mut vectors = [S::zero(); VECTORS];
                for j in 0..VECTORS {
                    vectors[j] = load::<S, MASKED>(b[j].wrapping_offset(in_b), columns[j].mask);
                }
                for i in 0..ROWS {
                    let a = a[i].wrapping_offset(in_a);
                    for j in 0..VECTORS {
                        let [real, imaginary] = if READS != ELEMENT {
                            let column =
                                if READS == VECTOR_EACH { &columns[j] } else { &columns[0] };
                            let x = load::<S, MASKED>(
                                a.wrapping_offset(column.offsets[A]),
                                column.mask,
                            );
                            if COMPLEX { x.butterfly(x, R::WORDS) } else { [x; 2] }
                        } else {
                            [
                                S::load_splat::<R>(a),
                                S::load_splat::<R>(a.add(usize::from(COMPLEX) * size_of::<R>())),
                            ]
                        };
                        by_real[i][j] = real.mul_add::<R>(vectors[j], by_real[i][j]);
                        if COMPLEX {
                            by_imaginary[i][j] =
                                imaginary.mul_add::<R>(vectors[j], by_imaginary[i][j]);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<S: Isa>(
        [mut sums, by_imaginary]: Sums<S, ROWS, VECTORS>,
        tiles: &Tiles,
        c: *mut u8,
        (rows, columns): (&[[isize; 2]; ROWS], &[Column; VECTORS]),
        state: &State,
    ) {
        // Branches stay outside the loops over the tile, so that each loop is straight code.
        macro_rules! each {
            (|$x:ident, $i:ident, $j:ident| $body:expr) => {
                for $i in 0..ROWS {
                    for $j in 0..VECTORS {
                        let $x = sums[$i][$j];
                        sums[$i][$j] = $body;
                    }
                }
            };
        }
        let scaling = &state.scaling;
        let mut masks = [tiles.reduced_mask; VECTORS];
        // SAFETY: see the module.
        unsafe {
            if COMPLEX {
                let signs = S::pairs::<R>(tiles.imaginary_signs);
                each!(|x, i, j| by_imaginary[i][j].swap_pairs::<R>().mul_add::<R>(signs, x));
            }
            if READS != ELEMENT && tiles.reduced_mask != 0 {
                each!(|x, i, j| x.fold::<R>(8).fold::<R>(4).fold::<R>(2 * usize::from(!R::DOUBLE)));
                if !COMPLEX && tiles.reduced_mask.count_ones() as usize == R::WORDS {
                    each!(|x, i, j| x.fold::<R>(R::WORDS));
                }
            } else {
                for j in 0..VECTORS {
                    masks[j] = columns[j].mask;
                }
            }
            if scaling.scales && scaling.crosses() {
                each!(|x, i, j| scaling.times_alpha::<S, R>(x, true));
            } else if scaling.scales {
                each!(|x, i, j| scaling.times_alpha::<S, R>(x, false));
            }
            let mut c = [c; VECTORS];
            for j in 0..VECTORS {
                c[j] = c[j].wrapping_offset(columns[j].offsets[C]);
            }
            let mut in_c = [0; ROWS];
            for i in 0..ROWS {
                in_c[i] = rows[i][1];
            }
            if scaling.beta != 0.0 {
                each!(|x, i, j| scaling.plus_old::<S, R>(
                    x,
                    c[j].wrapping_offset(in_c[i]),
                    masks[j]
                ));
            }
            each!(|x, i, j| {
                x.store_part(c[j].wrapping_offset(in_c[i]), masks[j]);
                x
            });
        }
    }
}

#[inline(always)]
unsafe fn load<S: Isa, const MASKED: bool>(from: *const u8, mask: u32) -> S {
    // SAFETY: see the module.
    unsafe { if MASKED { S::load_part(from, mask) } else { S::load(from) } }
}

impl<R: Real, const ROWS: usize, const VECTORS: usize, const COMPLEX: bool, const READS: u8> Job
    for Tile<R, ROWS, VECTORS, COMPLEX, READS>
{
    type Plan = Tiles;
    type State = State;

    #[inline(always)]
    unsafe fn run<S: Isa>(tiles: &Tiles, state: &mut State) {
        for batch in &tiles.batches {
            let b = state.starts[B].wrapping_offset(batch[B]);
            let c = state.starts[C].wrapping_offset(batch[C]);
            // A's rows stay in the nearest cache while B's vectors pass by.
            for rows in tiles.rows.as_chunks::<ROWS>().0 {
                for columns in tiles.columns.as_chunks::<VECTORS>().0 {
                    let mut a = [state.starts[A].wrapping_offset(batch[A]).cast_const(); ROWS];
                    for i in 0..ROWS {
                        a[i] = a[i].wrapping_offset(rows[i][0]);
                    }
                    let mut common = S::FULL;
                    for column in columns {
                        common &= column.mask;
                    }
                    let whole =
                        if common == S::FULL { tiles.depth.len() } else { tiles.whole_depth };
                    // SAFETY: see the module. `whole_depth` is at most the depth.
                    unsafe {
                        let (whole, ragged) = tiles.depth.split_at_unchecked(whole);
                        let mut sums = [[[S::zero(); VECTORS]; ROWS]; 2];
                        // A long burst of prefetches would stall the multiplications.
                        for stretch in whole.chunks(STRETCH) {
                            state.ahead.step();
                            Self::multiply::<S, false>(&mut sums, &a, b, columns, stretch);
                        }

                        for stretch in ragged.chunks(STRETCH) {
                            state.ahead.step();
                            Self::multiply::<S, true>(&mut sums, &a, b, columns, stretch);
                        }
                        Self::finish(sums, tiles, c, (rows, columns), state);
                    }
                }
            }
        }
    }
}
