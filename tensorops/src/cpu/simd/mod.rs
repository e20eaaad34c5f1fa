//! The few vector operations that the kernels are written over.
//!
//! A vector is a row of 32-bit words, whatever it holds, and a mask has one bit a word. Only
//! arithmetic knows the float type. The portable SIMD crates lack masked and streaming stores and
//! run-time permutes, so each instruction set is a short file of `std::arch`.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(super) mod avx512;
#[cfg(target_arch = "aarch64")]
pub(super) mod neon;

pub(super) const WORD: usize = 4;
pub(super) const MOST_WORDS: usize = 16;

/// The mask of the first `bytes` bytes of a vector.
#[inline(always)]
pub(super) const fn leading(bytes: usize) -> u32 {
    (1 << (bytes / WORD)) - 1
}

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
    unsafe fn store_part(self, to: *mut u8, mask: u32);
    /// Stores to an aligned address, past the cache if the set can. Call `fence` afterwards.
    unsafe fn stream(self, to: *mut u8);

    /// Word `i` becomes word `sources[i]` of `from` if it is in the mask, and otherwise stays.
    unsafe fn merge(self, from: Self, sources: &[u32; MOST_WORDS], mask: u32) -> Self;
    /// In groups of `words`: the even groups of both vectors in turn, and then the odd ones.
    unsafe fn butterfly(self, other: Self, words: usize) -> [Self; 2];

    unsafe fn splat<R: Real>(value: f64) -> Self;
    unsafe fn load_splat<R: Real>(from: *const u8) -> Self;
    unsafe fn add<R: Real>(self, other: Self) -> Self;
    unsafe fn mul<R: Real>(self, other: Self) -> Self;
    /// `self * other + sum`, rounded once.
    unsafe fn mul_add<R: Real>(self, other: Self, sum: Self) -> Self;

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

    /// Exchanges real and imaginary parts.
    #[inline(always)]
    unsafe fn swap_pairs<R: Real>(self) -> Self {
        // SAFETY: as for the trait.
        unsafe { self.butterfly(self, R::WORDS)[1].butterfly(self, R::WORDS)[0] }
    }

    /// Adds the upper to the lower of each two groups of `words`, if the vector has two.
    #[inline(always)]
    unsafe fn fold<R: Real>(self, words: usize) -> Self {
        if words < R::WORDS || words * WORD >= Self::BYTES {
            return self;
        }
        // SAFETY: as for the trait.
        unsafe { self.add::<R>(self.butterfly(self, words)[1]) }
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

/// Applies the `f64` or the `f32` form of an intrinsic to vectors of words.
macro_rules! by_type {
    ($real:ident, $double:ident, $single:ident, $($vector:expr),+) => {
        if $real::DOUBLE { Self::from_doubles($double($($vector.doubles()),+)) } else { Self($single($($vector.0),+)) }
    };
}
use by_type;
