//! One routine, wired to a call's tensors and factors.

use super::call::{Call, Factor, Scale};
use super::general::General;
use super::matmul::Matmul;
use super::nest;
use super::team::Team;
use super::tuned::{Contraction, Permute};

/// The tensors and factors of one routine: `C = beta * C + alpha * A * B`.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub starts: [*mut u8; 3],
    pub alpha: Factor,
    pub beta: Factor,
}

/// The addresses that a program's places count from, beside its operands.
pub(super) struct Bases {
    pub target: *mut u8,
    pub arena: *mut u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Base {
    Operand(usize),
    Target,
    Arena,
    /// A float constant, or null.
    Fixed(*const u8),
}

/// An address, as bytes from a base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub base: Base,
    pub offset: isize,
}

impl Place {
    /// As A it stands for the number one, and as B for zero.
    pub const ABSENT: Self = Self::of(Base::Fixed(std::ptr::null()));

    pub const fn of(base: Base) -> Self {
        Self { base, offset: 0 }
    }

    pub fn moved(self, bytes: isize) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    #[inline(always)]
    fn find(&self, call: &Call<'_>, bases: &Bases) -> *mut u8 {
        let own = if self.base == Base::Target { bases.target } else { bases.arena };
        let base = match self.base {
            Base::Operand(position) => call.operands[position].start.cast_mut(),
            Base::Fixed(constant) => constant.cast_mut(),
            _ => own,
        };
        base.wrapping_offset(self.offset)
    }
}

/// Where an op reads and writes, and how it scales.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wiring {
    pub places: [Place; 3],
    pub alpha: Scale,
    pub beta: Scale,
}

impl Wiring {
    /// With the absent tensors at real constants, which the tuned kernels read like any other.
    pub fn with_constants(mut self, double: bool) -> Self {
        static ONES: (f32, f64) = (1.0, 1.0);
        static ZERO: [f64; 2] = [0.0; 2];
        let one = if double { (&raw const ONES.1).cast() } else { (&raw const ONES.0).cast() };
        for (place, constant) in self.places.iter_mut().zip([one, ZERO.as_ptr().cast()]) {
            if *place == Place::ABSENT {
                *place = Place::of(Base::Fixed(constant));
            }
        }
        self
    }
}

#[derive(Debug)]
#[repr(u8)]
pub(super) enum Routine {
    Contraction(Contraction),
    Permute(Permute),
    Matmul(Box<Matmul>),
    General(Box<General>),
}

#[derive(Debug)]
pub(super) struct Op {
    pub routine: Routine,
    pub wiring: Wiring,
    /// How many threads it can keep busy for longer than they take to wake.
    pub workers: usize,
}

impl Op {
    /// # Safety
    /// The call, the bases and the team's scratch must be those that the op was planned for.
    #[inline(always)]
    pub unsafe fn run(&self, call: &Call<'_>, bases: &Bases, team: &Team) {
        let Wiring { places: [a, b, c], alpha, beta } = &self.wiring;
        let starts = [a.find(call, bases), b.find(call, bases), c.find(call, bases)];
        // SAFETY: by the contract.
        unsafe {
            // Small steps spend most of their time getting here, so they take the shortest way.
            if let Routine::Contraction(contraction) = &self.routine
                && let (Some(alpha), Some(beta)) =
                    (call.listed_factor(*alpha), call.listed_factor(*beta))
                && contraction.is_direct
                && beta.parts[1] == 0.0
            {
                contraction.run_direct(starts, alpha, beta.parts[0]);
            } else {
                self.run_routine(starts, call, team);
            }
        }
    }

    #[inline(never)]
    unsafe fn run_routine(&self, starts: [*mut u8; 3], call: &Call<'_>, team: &Team) {
        let operands = &Operands {
            starts,
            alpha: call.factor(self.wiring.alpha),
            beta: call.factor(self.wiring.beta),
        };
        let team = &Team { workers: team.workers.min(self.workers), ..*team };
        // SAFETY: as for `run`, and each task has its own elements of C.
        unsafe {
            match &self.routine {
                Routine::Contraction(contraction) => contraction.run(operands, team),
                Routine::Permute(permute) => permute.run(operands, team),
                Routine::Matmul(matmul) => matmul.run(operands, team),
                Routine::General(plan) => {
                    let loops = |range, _| (call.element.general)(plan, operands, range);
                    team.share(nest::count(&plan.kept), 1, loops);
                }
            }
        }
    }

    /// Roughly the memory held.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.routine {
                Routine::Contraction(contraction) => contraction.bytes(),
                Routine::Permute(permute) => permute.bytes(),
                Routine::Matmul(_) => size_of::<Matmul>(),
                Routine::General(_) => size_of::<General>(),
            }
    }
}
