//! The few vector operations that the kernels are written over.
//!
//! A vector is a row of 32-bit words, whatever it holds, and a mask has one bit a word. Only
//! arithmetic knows the float type. The portable SIMD crates lack some of these, such as
//! streaming stores, so each instruction set is a short file of `std::arch`.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(super) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(super) mod neon;

pub(super) const WORD: usize = 4;
pub(super) const MAX_WORDS: usize = 16;

/// The mask of the first `bytes` bytes of a vector.
#[inline(always)]
pub(super) const fn leading(bytes: usize) -> u32 {
    (1 << (bytes / WORD)) - 1
}

/// The numbers of the words in order, so that the part from `n` on shifts a vector down by `n`.
const WORD_NUMBERS: [u32; 2 * MAX_WORDS] = {
    let (mut numbers, mut word) = ([0; 2 * MAX_WORDS], 0);
    while word < MAX_WORDS {
        numbers[word] = word as u32;
        word += 1;
    }
    numbers
};

/// `f32` or `f64`.
pub(super) trait Real: Copy + 'static {
    const DOUBLE: bool = size_of::<Self>() == 8;
    const WORDS: usize = size_of::<Self>() / WORD;
}

impl Real for f32 {}
impl Real for f64 {}

/// A kernel, written once for every instruction set. Its `run` must be inlined.
pub(super) trait Job {
    type Plan;
    type State;

    /// # Safety
    /// As the implementing kernel states, on a machine with `S`.
    unsafe fn run<S: Isa>(plan: &Self::Plan, state: &mut Self::State);
}

/// One instruction set.
///
/// # Safety
/// Every function needs a machine that has the set. Those with pointers also need them valid for
/// the words that they touch: all, or those in the mask.
pub(super) trait Isa: Copy + 'static {
    const BYTES: usize;
    const REGISTERS: usize;
    const FULL: u32 = leading(Self::BYTES);

    /// Runs a kernel that is compiled for this set.
    unsafe fn enter<J: Job>(plan: &J::Plan, state: &mut J::State);

    unsafe fn zero() -> Self;
    unsafe fn load(from: *const u8) -> Self;
    /// Words outside the mask are zero.
    unsafe fn load_part(from: *const u8, mask: u32) -> Self;
    unsafe fn store(self, to: *mut u8);
    /// Stores to an aligned address, past the cache if the set can. Call `fence` afterwards.
    unsafe fn stream(self, to: *mut u8);

    /// Word `i` becomes word `sources[i]`.
    unsafe fn permute(self, sources: &[u32; MAX_WORDS]) -> Self;
    /// The words in the mask become those of `other`.
    unsafe fn blend(self, other: Self, mask: u32) -> Self;
    /// In groups of `words`: the even groups of both vectors in turn, and then the odd ones.
    unsafe fn butterfly(self, other: Self, words: usize) -> [Self; 2];
    /// Exchanges real and imaginary parts.
    unsafe fn swap_pairs<R: Real>(self) -> Self;

    unsafe fn splat<R: Real>(value: f64) -> Self;
    unsafe fn load_splat<R: Real>(from: *const u8) -> Self;
    unsafe fn add<R: Real>(self, other: Self) -> Self;
    unsafe fn mul<R: Real>(self, other: Self) -> Self;
    /// `self * other + sum`, rounded once.
    unsafe fn mul_add<R: Real>(self, other: Self, sum: Self) -> Self;

    /// Stores the words in the mask, which must be adjacent, of each vector at its address.
    ///
    /// They go as pieces of four, two and one word: NEON has no masked store, and AVX2's takes AMD's
    /// cores a dozen cycles. Taking several vectors lets them share the branches.
    #[inline(always)]
    unsafe fn store_parts(vectors: &mut [Self], to: &[*mut u8], mask: u32) {
        #[inline(always)]
        unsafe fn piece<S: Isa, const WORDS: usize>(vectors: &mut [S], to: &[*mut u8], at: usize) {
            for (vector, to) in vectors.iter_mut().zip(to) {
                // SAFETY: the piece is shorter than a vector, and its words are in the mask.
                unsafe {
                    let words: [f32; WORDS] = std::mem::transmute_copy(vector);
                    to.wrapping_add(at * WORD).cast::<[f32; WORDS]>().write_unaligned(words);
                    *vector = vector.butterfly(*vector, WORDS)[1];
                }
            }
        }
        const { assert!(Self::BYTES <= 8 * WORD, "wider vectors have a masked store") };
        let first = mask.trailing_zeros() as usize % MAX_WORDS;
        let count = (mask >> first).trailing_ones() as usize;
        // SAFETY: as for the trait.
        unsafe {
            if mask == Self::FULL {
                for (vector, &to) in vectors.iter().zip(to) {
                    vector.store(to);
                }
                return;
            }
            if first != 0 {
                let shift =
                    WORD_NUMBERS[first..].first_chunk().expect("the table is twice as long");
                for vector in &mut *vectors {
                    *vector = vector.permute(shift);
                }
            }
            if Self::BYTES > 4 * WORD && count & 4 != 0 {
                piece::<Self, 4>(vectors, to, first);
            }
            if count & 2 != 0 {
                piece::<Self, 2>(vectors, to, first + (count & 4));
            }
            if count & 1 != 0 {
                piece::<Self, 1>(vectors, to, first + (count & 6));
            }
        }
    }

    #[inline(always)]
    unsafe fn store_part(self, to: *mut u8, mask: u32) {
        // SAFETY: as for the trait.
        unsafe { Self::store_parts(&mut [self], &[to], mask) }
    }

    /// Adds `x * y` to this sum, in its register and in the order written.
    ///
    /// Left to itself, the compiler hoists a tile's loads above its arithmetic, runs out of registers,
    /// and keeps sums on the stack. So on x86-64 this is one instruction of inline assembly.
    #[inline(always)]
    unsafe fn accumulate<R: Real>(&mut self, x: Self, y: Self) {
        // SAFETY: as for the trait.
        *self = unsafe { x.mul_add::<R>(y, *self) };
    }

    /// The real part (0) or the imaginary part (1) of a complex number, in every lane.
    #[inline(always)]
    unsafe fn load_splat_half<R: Real>(from: *const u8, half: usize) -> Self {
        // SAFETY: as for the trait.
        unsafe { Self::load_splat::<R>(from.add(half * size_of::<R>())) }
    }

    /// As `load_part`, but the other words are arbitrary. A masked load fetches every line that a
    /// whole vector would touch, so a lone element is loaded by itself.
    #[inline(always)]
    unsafe fn load_window(from: *const u8, mask: u32) -> Self {
        // SAFETY: as for the trait.
        unsafe {
            match mask {
                0b1 => Self::load_splat::<f32>(from),
                0b11 => Self::load_splat::<f64>(from),
                0b1111 => Self::load_splat::<f64>(from)
                    .butterfly(Self::load_splat::<f64>(from.add(8)), 2)[0],
                _ => Self::load_part(from, mask),
            }
        }
    }

    /// The two values in turn.
    #[inline(always)]
    unsafe fn pairs<R: Real>([even, odd]: [f64; 2]) -> Self {
        // SAFETY: as for the trait.
        unsafe { Self::splat::<R>(even).butterfly(Self::splat::<R>(odd), R::WORDS)[0] }
    }
}

/// Asks for a line to be brought near. Any address will do.
#[inline(always)]
pub(super) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, and SSE is part of the architecture.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch cannot fault.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Orders streamed stores before all later accesses.
pub(super) fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of the architecture.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Defines `Isa` methods, each of which is one expression of intrinsics.
macro_rules! methods {
    ($(fn $name:ident $(<$real:ident>)? ($($parameter:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        unsafe fn $name $(<$real: Real>)? ($($parameter)*) $(-> $result)? {
            // SAFETY: the trait's contract gives the instruction set, and valid pointers.
            unsafe { $body }
        }
    )*};
}
use methods;

/// Defines the function behind [`Isa::accumulate`], for these features and this class of register.
#[cfg(target_arch = "x86_64")]
macro_rules! pinned_fma {
    ($features:literal, $register:ident, $vector:ty) => {
        #[inline]
        #[target_feature(enable = $features)]
        unsafe fn pinned_fma<R: Real>(sum: &mut $vector, x: $vector, y: $vector) {
            macro_rules! run {
                ($instruction:literal) => {
                    std::arch::asm!(
                        $instruction, inout($register) *sum, in($register) x, in($register) y,
                        options(nomem, nostack, preserves_flags),
                    )
                };
            }
            // SAFETY: the instruction touches only its registers, and the caller has the features.
            unsafe {
                if R::DOUBLE { run!("vfmadd231pd {}, {}, {}") } else { run!("vfmadd231ps {}, {}, {}") }
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
use pinned_fma;

/// Applies the `f64` or the `f32` form of an intrinsic to vectors of words.
macro_rules! by_type {
    ($real:ident, $double:ident, $single:ident, $($vector:expr),+) => {
        if $real::DOUBLE { Self::from_doubles($double($($vector.doubles()),+)) } else { Self($single($($vector.0),+)) }
    };
}
use by_type;
