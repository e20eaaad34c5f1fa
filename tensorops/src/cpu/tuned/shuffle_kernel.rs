//! The loops that move vectors.
//!
//! Safety, for every kernel here: the source (B) and the target (C) of the state must be valid at
//! the masked words of the plan's offsets. Pointers wrap because a masked vector may start outside.

use std::marker::PhantomData;

use super::shuffle::{Kernel, Method, TOGETHER};
use super::shuffle_tables::{Pattern, Slot, Tables, Transposition};
use super::state::{Scaling, State};
use crate::cpu::nest::{B, C};
use crate::cpu::simd::{Isa, Job, Real, WORD, leading};

/// Repeats a block for each value of a constant below a limit of at most 16. A plain loop with a
/// large body may stay rolled, and its arrays then leave the registers.
macro_rules! unrolled {
    ($index:ident < $limit:expr, $body:block) => {
        unrolled!($index, $limit, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident, $limit:expr, $body:block, $($value:literal)*) => {$(
        if const { $value < $limit } {
            const $index: usize = $value;
            $body
        }
    )*};
}

/// The kernel for a method: a plain one, or one that scales doubles (`Some(true)`) or singles.
pub(super) fn select<S: Isa>(method: Method, double: Option<bool>) -> Kernel {
    match double {
        None => by_method::<S, Plain>(method),
        Some(false) => by_method::<S, Scaled<f32>>(method),
        Some(true) => by_method::<S, Scaled<f64>>(method),
    }
}

fn by_method<S: Isa, L: Epilogue>(method: Method) -> Kernel {
    match method {
        Method::Copy => S::enter::<Copy<L>>,
        Method::Gather => S::enter::<Gather<L>>,
        Method::Transpose(16) if const { S::BYTES >= 16 * L::SMALLEST } => {
            S::enter::<Transpose<L, 16>>
        }
        Method::Transpose(8) if const { S::BYTES >= 8 * L::SMALLEST } => {
            S::enter::<Transpose<L, 8>>
        }
        Method::Transpose(4) if const { S::BYTES >= 4 * L::SMALLEST } => {
            S::enter::<Transpose<L, 4>>
        }
        Method::Transpose(2) => S::enter::<Transpose<L, 2>>,
        Method::Transpose(side) => unreachable!("no vector holds {side} such elements"),
    }
}

/// What is written for a vector.
///
/// A kernel asks for several of these before it stores any. A load of the target soon after a store
/// a whole number of pages away would wait for that store.
trait Epilogue {
    /// The bytes of the smallest element.
    const SMALLEST: usize;

    /// # Safety
    /// As [`Isa::load_part`].
    unsafe fn value<S: Isa>(vector: S, to: *const u8, mask: u32, scaling: &Scaling) -> S;
}

struct Plain;

impl Epilogue for Plain {
    const SMALLEST: usize = WORD;

    #[inline(always)]
    unsafe fn value<S: Isa>(vector: S, _: *const u8, _: u32, _: &Scaling) -> S {
        vector
    }
}

struct Scaled<R>(PhantomData<R>);

impl<R: Real> Epilogue for Scaled<R> {
    const SMALLEST: usize = size_of::<R>();

    #[inline(always)]
    unsafe fn value<S: Isa>(vector: S, to: *const u8, mask: u32, scaling: &Scaling) -> S {
        // SAFETY: by the contract.
        unsafe {
            let vector = scaling.times_alpha::<S, R>(vector, scaling.crosses());
            if scaling.beta == 0.0 {
                return vector;
            }
            scaling.plus_old::<S, R>(vector, load(to, mask))
        }
    }
}

#[inline(always)]
fn ends(state: &State, [from, to]: [isize; 2]) -> (*const u8, *mut u8) {
    (state.starts[B].wrapping_offset(from), state.starts[C].wrapping_offset(to))
}

/// Where the mask is known to be full, this compiles to a plain load.
#[inline(always)]
unsafe fn load<S: Isa>(from: *const u8, mask: u32) -> S {
    // SAFETY: see the module.
    unsafe { if mask == S::FULL { S::load(from) } else { S::load_part(from, mask) } }
}

/// Stores the words in the mask of each vector at its slot.
#[inline(always)]
unsafe fn store<S: Isa, L: Epilogue, const N: usize>(
    mut vectors: [S; N],
    slots: &[Slot; N],
    (to, mask): (*mut u8, u32),
    scaling: &Scaling,
) {
    let mut targets = [to; N];
    // SAFETY: see the module.
    unsafe {
        for ((vector, target), slot) in vectors.iter_mut().zip(&mut targets).zip(slots) {
            *target = to.wrapping_offset(slot.to);
            *vector = L::value(*vector, *target, mask, scaling);
        }
        S::store_parts(&mut vectors, &targets, mask);
    }
}

struct Copy<L>(PhantomData<L>);

impl<L: Epilogue> Copy<L> {
    #[inline(always)]
    unsafe fn vectors<S: Isa, const N: usize>(
        slots: &[Slot; N],
        mask: u32,
        (from, to): (*const u8, *mut u8),
        scaling: &Scaling,
    ) {
        // SAFETY: see the module.
        unsafe {
            let mut vectors = [S::zero(); N];
            for (vector, slot) in vectors.iter_mut().zip(slots) {
                *vector = load(from.wrapping_offset(slot.from), mask);
            }
            store::<S, L, N>(vectors, slots, (to, mask), scaling);
        }
    }

    /// Copies slots that all have this mask.
    #[inline(always)]
    unsafe fn list<S: Isa>(mut slots: &[Slot], mask: u32, outer: [isize; 2], state: &mut State) {
        let (ends, scaling) = (ends(state, outer), state.scaling);
        while !slots.is_empty() {
            let (groups, singles) = state.prefetcher.take(&mut slots).as_chunks::<TOGETHER>();
            for slots in groups {
                // SAFETY: see the module.
                unsafe { Self::vectors::<S, TOGETHER>(slots, mask, ends, &scaling) };
            }
            for &slot in singles {
                // SAFETY: see the module.
                unsafe { Self::vectors::<S, 1>(&[slot], mask, ends, &scaling) };
            }
        }
    }
}

impl<L: Epilogue> Job for Copy<L> {
    type Plan = Tables;
    type State = State;

    #[inline(always)]
    unsafe fn run<S: Isa>(tables: &Tables, state: &mut State) {
        for &outer in &tables.outer {
            // SAFETY: see the module.
            unsafe {
                Self::list::<S>(&tables.slots, S::FULL, outer, state);
                if let Some(first) = tables.ragged.first() {
                    Self::list::<S>(&tables.ragged, first.mask, outer, state);
                }
            }
        }
    }
}

struct Gather<L>(PhantomData<L>);

impl<L: Epilogue> Gather<L> {
    /// Several vectors at once share the loads of each window's masks.
    #[inline(always)]
    unsafe fn vectors<S: Isa, const N: usize>(
        pattern: &Pattern,
        slots: &[Slot; N],
        (from, to): (*const u8, *mut u8),
        scaling: &Scaling,
    ) {
        // SAFETY: see the module.
        unsafe {
            let mut vectors = [S::zero(); N];
            for window in &pattern.windows {
                for (vector, slot) in vectors.iter_mut().zip(slots) {
                    let loaded =
                        S::load_window(from.wrapping_offset(slot.from + window.from), window.load);
                    *vector = vector.blend(loaded.permute(&pattern.sources), window.keep);
                }
            }
            store::<S, L, N>(vectors, slots, (to, slots[0].mask), scaling);
        }
    }
}

impl<L: Epilogue> Job for Gather<L> {
    type Plan = Tables;
    type State = State;

    #[inline(always)]
    unsafe fn run<S: Isa>(tables: &Tables, state: &mut State) {
        let scaling = state.scaling;
        for &outer in &tables.outer {
            let ends = ends(state, outer);
            for pattern in &tables.patterns {
                let mut slots = &pattern.slots[..];
                while !slots.is_empty() {
                    let (groups, singles) =
                        state.prefetcher.take(&mut slots).as_chunks::<TOGETHER>();
                    for slots in groups {
                        // SAFETY: see the module.
                        unsafe { Self::vectors::<S, TOGETHER>(pattern, slots, ends, &scaling) };
                    }
                    for slot in singles {
                        // SAFETY: see the module.
                        unsafe {
                            Self::vectors::<S, 1>(
                                pattern,
                                std::array::from_ref(slot),
                                ends,
                                &scaling,
                            )
                        };
                    }
                }
            }
        }
    }
}

struct Transpose<L, const SIDE: usize>(PhantomData<L>);

/// One stage of a transposition: exchanges blocks between the vectors that are `apart`.
#[inline(always)]
unsafe fn exchange<S: Isa, const SIDE: usize>(vectors: &mut [S; SIDE], apart: usize) {
    if apart < SIDE {
        for pair in 0..SIDE / 2 {
            let low = pair / apart * 2 * apart + pair % apart;
            // SAFETY: the caller has the instruction set.
            [vectors[low], vectors[low + apart]] = unsafe {
                vectors[low].butterfly(vectors[low + apart], apart * S::BYTES / WORD / SIDE)
            };
        }
    }
}

/// How many of a vector's `SIDE` pieces lie between the last whole vector's boundary and `address`.
#[inline(always)]
fn pieces_past_boundary<S: Isa, const SIDE: usize>(address: *const u8, is_uniform: bool) -> usize {
    let piece = S::BYTES / SIDE;
    if is_uniform && address.addr().is_multiple_of(piece) {
        address.addr() % S::BYTES / piece
    } else {
        0
    }
}

/// The mask of those of the `SIDE` pieces from `first` on that are in `SIDE..end`, at `bytes` a piece.
#[inline(always)]
fn within<const SIDE: usize>(first: usize, end: usize, bytes: usize) -> u32 {
    leading(SIDE.min(end - first) * bytes) & !leading(SIDE.saturating_sub(first) * bytes)
}

impl<L: Epilogue, const SIDE: usize> Transpose<L, SIDE> {
    /// Loads a vector at each of the `loads`, and stores the transposed ones at the `stores`.
    #[inline(always)]
    unsafe fn tile<S: Isa>(
        (from, loads, load_mask): (*const u8, &[isize; SIDE], u32),
        (to, stores, store_mask): (*mut u8, &[isize; SIDE], u32),
        scaling: &Scaling,
    ) {
        // SAFETY: see the module.
        unsafe {
            let mut vectors = [S::zero(); SIDE];
            for (vector, &offset) in vectors.iter_mut().zip(loads) {
                *vector = load(from.wrapping_offset(offset), load_mask);
            }
            exchange(&mut vectors, 1);
            exchange(&mut vectors, 2);
            exchange(&mut vectors, 4);
            exchange(&mut vectors, 8);
            // Rows beyond the edge repeat a valid offset, so only their stores need skipping.
            let mut targets = [to; SIDE];
            unrolled!(ROW < SIDE, {
                let row = ROW % SIDE;
                targets[row] = to.wrapping_offset(stores[row]);
                vectors[row] = L::value(vectors[row], targets[row], store_mask, scaling);
            });
            if load_mask == S::FULL {
                return S::store_parts(&mut vectors, &targets, store_mask);
            }
            unrolled!(ROW < SIDE, {
                let row = ROW % SIDE;
                if load_mask >> (row * S::BYTES / WORD / SIDE) & 1 == 1 {
                    vectors[row].store_part(targets[row], store_mask);
                }
            });
        }
    }
}

impl<L: Epilogue, const SIDE: usize> Job for Transpose<L, SIDE> {
    type Plan = Tables;
    type State = State;

    #[inline(always)]
    unsafe fn run<S: Isa>(tables: &Tables, state: &mut State) {
        let Transposition { loads, stores, pitch, is_uniform } = &tables.transposition;
        let (scaling, piece) = (state.scaling, S::BYTES / SIDE);
        // Arrays seldom start at a line. Starting with a partial tile keeps the others from straddling two.
        let skipped_rows = pieces_past_boundary::<S, SIDE>(state.starts[B], is_uniform[0]);
        let skipped_columns = pieces_past_boundary::<S, SIDE>(state.starts[C], is_uniform[1]);
        let (rows_end, columns_end) = (stores.len() - SIDE, loads.len() - SIDE);
        let (row_tiles, column_tiles) = (
            stores[SIDE - skipped_rows..stores.len() - 1].as_chunks::<SIDE>().0,
            loads[SIDE - skipped_columns..loads.len() - 1].as_chunks::<SIDE>().0,
        );
        for &outer in &tables.outer {
            let (from, to) = ends(state, outer);
            let mut from = from.wrapping_sub(skipped_rows * piece);
            for (stores, row) in row_tiles.iter().zip((SIDE - skipped_rows..).step_by(SIDE)) {
                let load_mask = within::<SIDE>(row, rows_end, piece);
                // The inner loop follows the target, since stores suffer more from jumps than loads do.
                let mut to = to.wrapping_sub(skipped_columns * piece);
                let mut column = SIDE - skipped_columns;
                for loads in column_tiles {
                    state.prefetcher.advance(SIDE);
                    let is_whole =
                        load_mask == S::FULL && (SIDE..=columns_end - SIDE).contains(&column);
                    // SAFETY: see the module.
                    unsafe {
                        if is_whole {
                            Self::tile::<S>(
                                (from, loads, S::FULL),
                                (to, stores, S::FULL),
                                &scaling,
                            );
                        } else {
                            let store_mask = within::<SIDE>(column, columns_end, piece);
                            let ends = ((from, loads, load_mask), (to, stores, store_mask));
                            Self::tile::<S>(ends.0, ends.1, &scaling);
                        }
                    }
                    (to, column) = (to.wrapping_add(*pitch), column + SIDE);
                }
                from = from.wrapping_add(S::BYTES);
            }
        }
    }
}
