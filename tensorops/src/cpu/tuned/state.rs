//! What a kernel is handed when it runs: addresses, factors, and lines to fetch for the next block.

use super::Problem;
use crate::cpu::call::Factor;
use crate::cpu::nest::{self, A, Axis, B, C};
use crate::cpu::op::Operands;
use crate::cpu::simd::{Isa, Real, prefetch};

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
        !self.scales && self.beta == 0.0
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
    /// As for [`Isa::load_part`].
    #[inline(always)]
    pub unsafe fn plus_old<S: Isa, R: Real>(&self, x: S, old: *const u8, mask: u32) -> S {
        // SAFETY: by the contract.
        unsafe { S::load_part(old, mask).mul_add::<R>(S::splat::<R>(self.beta), x) }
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

/// The cache lines of the next block, which the kernels fetch a few at a time as they work.
pub(super) struct Ahead {
    /// Offsets whose low two bits say which of `starts` they count from.
    next: *const isize,
    left: usize,
    each_step: usize,
    starts: [*const u8; 4],
}

impl Ahead {
    pub const NONE: Self =
        Self { next: std::ptr::null(), left: 0, each_step: 0, starts: [std::ptr::null(); 4] };

    /// # Safety
    /// `lines` must outlive the value.
    pub unsafe fn new(lines: &[isize], starts: [*mut u8; 3], steps: usize) -> Self {
        let starts = [starts[A], starts[B], starts[C], starts[C]].map(<*mut u8>::cast_const);
        Self {
            next: lines.as_ptr(),
            left: lines.len(),
            each_step: lines.len().div_ceil(steps.max(1)),
            starts,
        }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        if self.left == 0 {
            return;
        }
        let count = self.each_step.min(self.left);
        // SAFETY: `left` entries remain at `next`.
        for &line in unsafe { std::slice::from_raw_parts(self.next, count) } {
            prefetch(self.starts[line as usize & 3].wrapping_offset(line));
        }
        (self.next, self.left) = (self.next.wrapping_add(count), self.left - count);
    }
}

pub(super) struct State {
    /// Where offsets in A, B and C count from. A shuffle reads B and writes C.
    pub starts: [*mut u8; 3],
    pub scaling: Scaling,
    pub ahead: Ahead,
}
