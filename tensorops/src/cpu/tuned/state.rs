//! What a kernel is handed when it runs: addresses, factors, and lines to fetch for the next block.

use super::Problem;
use super::prefetch::Prefetcher;
use crate::cpu::call::Factor;
use crate::cpu::nest::{self, Axis, C};
use crate::cpu::op::Operands;
use crate::cpu::simd::{Isa, Real};

/// How a finished vector `x` lands: `C = beta * C + alpha * x`, with `x` conjugated if `conj`.
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    alpha: [f64; 2],
    conj: bool,
    pub beta: f64,
    /// Whether `x` changes at all.
    pub scales: bool,
}

impl Scaling {
    pub const PLAIN: Self = Self { alpha: [1.0, 0.0], conj: false, beta: 0.0, scales: false };

    #[inline(always)]
    pub fn new(alpha: &Factor, conj: bool, beta: f64) -> Self {
        let [re, im] = alpha.parts;
        Self { alpha: [re, im], conj, beta, scales: conj | (re != 1.0) | (im != 0.0) }
    }

    pub fn adding(beta: f64) -> Self {
        Self { beta, ..Self::PLAIN }
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        !self.scales & (self.beta.to_bits() << 1 == 0)
    }

    /// Whether alpha is complex. A real one must skip the crossed part, or an infinity would meet its zero.
    #[inline(always)]
    pub fn crosses(&self) -> bool {
        self.alpha[1] != 0.0
    }

    /// # Safety
    /// As for [`Isa`].
    #[inline(always)]
    pub unsafe fn times_alpha<S: Isa, R: Real>(&self, x: S, crosses: bool) -> S {
        let ([re, im], sign) = (self.alpha, if self.conj { -1.0 } else { 1.0 });
        // SAFETY: by the contract.
        unsafe {
            let direct = x.mul::<R>(S::pairs::<R>([re, sign * re]));
            if crosses {
                x.swap_pairs::<R>().mul_add::<R>(S::pairs::<R>([-sign * im, im]), direct)
            } else {
                direct
            }
        }
    }

    /// # Safety
    /// As for [`Isa`].
    #[inline(always)]
    pub unsafe fn plus_old<S: Isa, R: Real>(&self, x: S, old: S) -> S {
        // SAFETY: by the contract.
        unsafe { old.mul_add::<R>(S::splat::<R>(self.beta), x) }
    }
}

/// The kernels take a real beta. A complex one is rare, and scales C in a pass of its own.
#[derive(Debug)]
pub(super) struct OldValues {
    axes: Box<[Axis]>,
    double: bool,
}

impl OldValues {
    pub fn new(problem: &Problem) -> Self {
        let kept = problem.axes.iter().filter(|axis| problem.is_complex(C) && !axis.is_summed());
        Self { axes: kept.copied().collect(), double: problem.double }
    }

    /// The real beta that remains to be applied.
    ///
    /// # Safety
    /// C must be valid for the problem.
    #[inline(always)]
    pub unsafe fn real_beta(&self, operands: &Operands) -> f64 {
        let [re, im] = operands.beta.parts;
        if im == 0.0 {
            return re;
        }
        // SAFETY: by the contract. Only a complex statement has a complex beta.
        unsafe { self.scale(operands.starts[C], num_complex::Complex64::new(re, im)) };
        1.0
    }

    #[cold]
    unsafe fn scale(&self, c: *mut u8, beta: num_complex::Complex64) {
        let single = num_complex::Complex32::new(beta.re as f32, beta.im as f32);
        // SAFETY: as for `real_beta`.
        nest::for_each(&self.axes, |at| unsafe {
            let element = c.offset(at[C]);
            if self.double {
                *element.cast::<num_complex::Complex64>() *= beta;
            } else {
                *element.cast::<num_complex::Complex32>() *= single;
            }
        });
    }
}

pub(super) struct State {
    /// Where offsets in A, B and C count from. A shuffle reads B and writes C.
    pub starts: [*mut u8; 3],
    pub scaling: Scaling,
    pub prefetcher: Prefetcher,
    /// For the tiles that pack B as they read it.
    pub buffer: *mut u8,
}

impl State {
    #[inline(always)]
    pub fn new(starts: [*mut u8; 3], scaling: Scaling) -> Self {
        Self { starts, scaling, prefetcher: Prefetcher::IDLE, buffer: std::ptr::null_mut() }
    }
}
