//! AVX-512F.

use std::arch::x86_64::*;

use super::{Isa, Job, MAX_WORDS, Real, by_type, methods, pinned_fma};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx512(__m512);

impl Avx512 {
    methods! {
        fn doubles(self) -> __m512d { _mm512_castps_pd(self.0) }
        fn from_doubles(doubles: __m512d) -> Self { Self(_mm512_castpd_ps(doubles)) }
    }
}

/// For each group size and each half of a butterfly, the word of the two inputs that each word takes.
const BUTTERFLIES: [[[u32; 16]; 2]; 4] = {
    let mut table = [[[0; 16]; 2]; 4];
    let mut entry = 0;
    while entry < 4 * 16 {
        let (size, word) = (entry / 16, entry % 16);
        let group = 1 << size;
        let even = (word & !group) + if word & group == 0 { 0 } else { 16 };
        table[size][0][word] = even as u32;
        table[size][1][word] = (even + group) as u32;
        entry += 1;
    }
    table
};

pinned_fma!("avx512f", zmm_reg, __m512);

impl Isa for Avx512 {
    const BYTES: usize = 64;
    const REGISTERS: usize = 32;

    #[target_feature(enable = "avx512f,avx2,fma")]
    unsafe fn enter<J: Job>(plan: &J::Plan, state: &mut J::State) {
        // SAFETY: the caller's contract is the job's.
        unsafe { J::run::<Self>(plan, state) }
    }

    methods! {
        fn zero() -> Self { Self(_mm512_setzero_ps()) }
        fn load(from: *const u8) -> Self { Self(_mm512_loadu_ps(from.cast())) }
        fn load_part(from: *const u8, mask: u32) -> Self { Self(_mm512_maskz_loadu_ps(mask as u16, from.cast())) }
        fn store(self, to: *mut u8) { _mm512_storeu_ps(to.cast(), self.0) }
        fn store_parts(vectors: &mut [Self], to: &[*mut u8], mask: u32) {
            for (vector, to) in vectors.iter().zip(to) {
                _mm512_mask_storeu_ps(to.cast(), mask as u16, vector.0);
            }
        }
        fn stream(self, to: *mut u8) { _mm512_stream_ps(to.cast(), self.0) }

        fn permute(self, sources: &[u32; MAX_WORDS]) -> Self {
            Self(_mm512_permutexvar_ps(_mm512_loadu_epi32(sources.as_ptr().cast()), self.0))
        }
        fn blend(self, other: Self, mask: u32) -> Self { Self(_mm512_mask_blend_ps(mask as u16, self.0, other.0)) }
        fn butterfly(self, other: Self, words: usize) -> [Self; 2] {
            let [even, odd] = &BUTTERFLIES[words.ilog2() as usize];
            [
                Self(_mm512_permutex2var_ps(self.0, _mm512_loadu_epi32(even.as_ptr().cast()), other.0)),
                Self(_mm512_permutex2var_ps(self.0, _mm512_loadu_epi32(odd.as_ptr().cast()), other.0)),
            ]
        }
        fn swap_pairs<R>(self) -> Self {
            Self(if R::DOUBLE { _mm512_permute_ps(self.0, 0b0100_1110) } else { _mm512_permute_ps(self.0, 0b1011_0001) })
        }

        fn splat<R>(value: f64) -> Self {
            if R::DOUBLE { Self::from_doubles(_mm512_set1_pd(value)) } else { Self(_mm512_set1_ps(value as f32)) }
        }
        fn load_splat<R>(from: *const u8) -> Self {
            if R::DOUBLE { Self::splat::<R>(from.cast::<f64>().read_unaligned()) } else { Self(_mm512_set1_ps(*from.cast())) }
        }
        fn add<R>(self, other: Self) -> Self { by_type!(R, _mm512_add_pd, _mm512_add_ps, self, other) }
        fn mul<R>(self, other: Self) -> Self { by_type!(R, _mm512_mul_pd, _mm512_mul_ps, self, other) }
        fn accumulate<R>(&mut self, x: Self, y: Self) { pinned_fma::<R>(&mut self.0, x.0, y.0) }
        fn mul_add<R>(self, other: Self, sum: Self) -> Self {
            by_type!(R, _mm512_fmadd_pd, _mm512_fmadd_ps, self, other, sum)
        }
    }
}
