//! NEON. It has no masks, so part of a vector is loaded word by word.

use std::arch::aarch64::*;

use super::{Isa, Job, MAX_WORDS, Real, by_type, methods};

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Neon(float32x4_t);

impl Neon {
    methods! {
        fn doubles(self) -> float64x2_t { vreinterpretq_f64_f32(self.0) }
        fn from_doubles(doubles: float64x2_t) -> Self { Self(vreinterpretq_f32_f64(doubles)) }
    }
}

/// Runs `$action` for each lane in the mask, with `$lane` a constant.
macro_rules! for_lanes {
    ($lane:ident in $mask:ident: $action:expr) => { for_lanes!($lane, $mask, $action, 0 1 2 3) };
    ($lane:ident, $mask:ident, $action:expr, $($number:literal)*) => {$(
        if $mask & (1 << $number) != 0 {
            const $lane: i32 = $number;
            $action;
        }
    )*};
}

impl Isa for Neon {
    const BYTES: usize = 16;
    const REGISTERS: usize = 32;

    unsafe fn enter<J: Job>(plan: &J::Plan, state: &mut J::State) {
        // SAFETY: the caller's contract is the job's.
        unsafe { J::run::<Self>(plan, state) }
    }

    methods! {
        fn zero() -> Self { Self(vdupq_n_f32(0.0)) }
        fn load(from: *const u8) -> Self { Self(vld1q_f32(from.cast())) }
        fn load_part(from: *const u8, mask: u32) -> Self {
            if mask == Self::FULL {
                return Self::load(from);
            }
            let mut words = Self::zero().0;
            for_lanes!(LANE in mask: words = vld1q_lane_f32::<LANE>(from.cast::<f32>().wrapping_add(LANE as usize), words));
            Self(words)
        }
        fn store(self, to: *mut u8) { vst1q_f32(to.cast(), self.0) }
        fn stream(self, to: *mut u8) { self.store(to) }

        fn permute(self, sources: &[u32; MAX_WORDS]) -> Self {
            let bytes = vmlaq_n_u32(vdupq_n_u32(0x0302_0100), vld1q_u32(sources.as_ptr()), 0x0404_0404);
            Self(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(self.0), vreinterpretq_u8_u32(bytes))))
        }
        fn blend(self, other: Self, mask: u32) -> Self {
            let chosen = vtstq_u32(vdupq_n_u32(mask), vld1q_u32([1, 2, 4, 8].as_ptr()));
            Self(vbslq_f32(chosen, other.0, self.0))
        }
        fn butterfly(self, other: Self, words: usize) -> [Self; 2] {
            if words == 1 {
                return [Self(vtrn1q_f32(self.0, other.0)), Self(vtrn2q_f32(self.0, other.0))];
            }
            let (x, y) = (self.doubles(), other.doubles());
            [Self::from_doubles(vtrn1q_f64(x, y)), Self::from_doubles(vtrn2q_f64(x, y))]
        }
        fn swap_pairs<R>(self) -> Self {
            Self(if R::DOUBLE { vextq_f32::<2>(self.0, self.0) } else { vrev64q_f32(self.0) })
        }

        fn splat<R>(value: f64) -> Self {
            if R::DOUBLE { Self::from_doubles(vdupq_n_f64(value)) } else { Self(vdupq_n_f32(value as f32)) }
        }
        fn load_splat<R>(from: *const u8) -> Self {
            if R::DOUBLE { Self::splat::<R>(from.cast::<f64>().read_unaligned()) } else { Self(vdupq_n_f32(*from.cast())) }
        }
        // One load serves both halves, since a multiply-add can take any lane of a register.
        fn load_splat_half<R>(from: *const u8, half: usize) -> Self {
            match (R::DOUBLE, half) {
                (true, 0) => Self::from_doubles(vdupq_laneq_f64::<0>(vld1q_f64(from.cast()))),
                (true, _) => Self::from_doubles(vdupq_laneq_f64::<1>(vld1q_f64(from.cast()))),
                (false, 0) => Self(vdupq_lane_f32::<0>(vld1_f32(from.cast()))),
                (false, _) => Self(vdupq_lane_f32::<1>(vld1_f32(from.cast()))),
            }
        }
        fn add<R>(self, other: Self) -> Self { by_type!(R, vaddq_f64, vaddq_f32, self, other) }
        fn mul<R>(self, other: Self) -> Self { by_type!(R, vmulq_f64, vmulq_f32, self, other) }
        fn mul_add<R>(self, other: Self, sum: Self) -> Self { by_type!(R, vfmaq_f64, vfmaq_f32, sum, self, other) }
    }
}
