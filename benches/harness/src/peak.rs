//! One core's arithmetic limit: independent fused multiply-adds on registers.

#![allow(unsafe_code)]

use std::hint::black_box;

/// The vector registers to use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// The widest that this machine has.
    Widest,
    /// At most 256 bits.
    Avx2,
}

/// Does `flop` floating-point operations in `f64` as fast as one core can. The peak in `f32` is
/// twice as high. Returns `false`, having done nothing, without AVX-512, AVX2 with FMA, or NEON.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn fused_multiply_adds(flop: u64, width: Width) -> bool {
    #[cfg(target_arch = "x86_64")]
    if width == Width::Widest && is_x86_feature_detected!("avx512f") {
        // SAFETY: the feature was just detected.
        unsafe { avx512(flop) };
        return true;
    } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: the features were just detected.
        unsafe { avx2(flop) };
        return true;
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the feature was just detected.
        unsafe { neon(flop) };
        return true;
    }
    false
}

/// `CHAINS` sums hide the latency of an FMA, and must fit in the registers.
#[inline(always)]
fn chains<V: Copy, const CHAINS: usize>(flop: u64, small: V, add_product: impl Fn(V, V, V) -> V) {
    let lanes = size_of::<V>() / size_of::<f64>();
    let (left, right) = black_box((small, small));
    let mut sums = black_box([small; CHAINS]);
    for _ in 0..flop / (2 * lanes * CHAINS) as u64 {
        for sum in &mut sums {
            *sum = add_product(*sum, left, right);
        }
    }
    black_box(sums);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn avx512(flop: u64) {
    use std::arch::x86_64::{_mm512_fmadd_pd, _mm512_set1_pd};
    chains::<_, 16>(flop, _mm512_set1_pd(1e-3), |sum, a, b| _mm512_fmadd_pd(a, b, sum));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn avx2(flop: u64) {
    use std::arch::x86_64::{_mm256_fmadd_pd, _mm256_set1_pd};
    chains::<_, 12>(flop, _mm256_set1_pd(1e-3), |sum, a, b| _mm256_fmadd_pd(a, b, sum));
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn neon(flop: u64) {
    use std::arch::aarch64::{vdupq_n_f64, vfmaq_f64};
    chains::<_, 24>(flop, vdupq_n_f64(1e-3), |sum, a, b| vfmaq_f64(sum, a, b));
}
