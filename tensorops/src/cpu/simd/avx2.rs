//! AVX2 with FMA.

use std::arch::x86_64::*;

use super::{Isa, Job, MAX_WORDS, Real, by_type, methods, pinned_fma};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Avx2(__m256);

impl Avx2 {
    methods! {
        fn doubles(self) -> __m256d { _mm256_castps_pd(self.0) }
        fn from_doubles(doubles: __m256d) -> Self { Self(_mm256_castpd_ps(doubles)) }
        // Masked instructions read the top bit of each word.
        fn spread(mask: u32) -> __m256i {
            _mm256_sllv_epi32(_mm256_set1_epi32(mask as i32), _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24))
        }
    }
}

pinned_fma!("avx2,fma", ymm_reg, __m256);

impl Isa for Avx2 {
    const BYTES: usize = 32;
    const REGISTERS: usize = 16;

    #[target_feature(enable = "avx2,fma")]
    unsafe fn enter<J: Job>(plan: &J::Plan, state: &mut J::State) {
        // SAFETY: the caller's contract is the job's.
        unsafe { J::run::<Self>(plan, state) }
    }

    methods! {
        fn zero() -> Self { Self(_mm256_setzero_ps()) }
        fn load(from: *const u8) -> Self { Self(_mm256_loadu_ps(from.cast())) }
        fn load_part(from: *const u8, mask: u32) -> Self { Self(_mm256_maskload_ps(from.cast(), Self::spread(mask))) }
        fn store(self, to: *mut u8) { _mm256_storeu_ps(to.cast(), self.0) }
        fn stream(self, to: *mut u8) { _mm256_stream_ps(to.cast(), self.0) }

        fn permute(self, sources: &[u32; MAX_WORDS]) -> Self {
            Self(_mm256_permutevar8x32_ps(self.0, _mm256_loadu_si256(sources.as_ptr().cast())))
        }
        fn blend(self, other: Self, mask: u32) -> Self {
            Self(_mm256_blendv_ps(self.0, other.0, _mm256_castsi256_ps(Self::spread(mask))))
        }
        fn butterfly(self, other: Self, words: usize) -> [Self; 2] {
            let (x, y) = (self.0, other.0);
            match words {
                1 => [
                    Self(_mm256_blend_ps(x, _mm256_moveldup_ps(y), 0b1010_1010)),
                    Self(_mm256_blend_ps(_mm256_movehdup_ps(x), y, 0b1010_1010)),
                ],
                2 => [Self(_mm256_shuffle_ps(x, y, 0b0100_0100)), Self(_mm256_shuffle_ps(x, y, 0b1110_1110))],
                _ => [Self(_mm256_permute2f128_ps(x, y, 0x20)), Self(_mm256_permute2f128_ps(x, y, 0x31))],
            }
        }
        fn swap_pairs<R>(self) -> Self {
            Self(if R::DOUBLE { _mm256_permute_ps(self.0, 0b0100_1110) } else { _mm256_permute_ps(self.0, 0b1011_0001) })
        }

        fn splat<R>(value: f64) -> Self {
            if R::DOUBLE { Self::from_doubles(_mm256_set1_pd(value)) } else { Self(_mm256_set1_ps(value as f32)) }
        }
        fn load_splat<R>(from: *const u8) -> Self {
            if R::DOUBLE { Self::splat::<R>(from.cast::<f64>().read_unaligned()) } else { Self(_mm256_set1_ps(*from.cast())) }
        }
        fn add<R>(self, other: Self) -> Self { by_type!(R, _mm256_add_pd, _mm256_add_ps, self, other) }
        fn mul<R>(self, other: Self) -> Self { by_type!(R, _mm256_mul_pd, _mm256_mul_ps, self, other) }
        fn accumulate<R>(&mut self, x: Self, y: Self) { pinned_fma::<R>(&mut self.0, x.0, y.0) }
        fn mul_add<R>(self, other: Self, sum: Self) -> Self {
            by_type!(R, _mm256_fmadd_pd, _mm256_fmadd_ps, self, other, sum)
        }
    }
}
