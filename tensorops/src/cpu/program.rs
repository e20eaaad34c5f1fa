//! A statement compiled for exact layouts, and the checked entry points that run it.

use std::any::TypeId;

use super::buffer::Buffer;
use super::call::{Call, Factor};
use super::element::Element;
use super::general::General;
use super::lower::Lowering;
use super::machine::Machine;
use super::matmul::Matmul;
use super::memory::Workspace;
use super::nest;
use super::steps::Schedule;
use super::team::{Shared, Team};
use super::tuned::{Contraction, Permute};
use crate::error::Error;
use crate::notation::Axes;
use crate::scalar::Scalar;
use crate::storage::Lifetime;

/// Entering a pool from outside it costs tens of microseconds, which less work cannot repay.
const LEAST_THREADED_CYCLES: f64 = 400_000.0;

/// The tensors and factors of one routine: `C = beta * C + alpha * A * B`.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub a: *const u8,
    pub b: *const u8,
    pub c: *mut u8,
    pub alpha: Factor,
    pub beta: Factor,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Base {
    Operand(usize),
    Target,
    Arena,
    Absent,
}

/// An address, as bytes from a base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Place {
    pub base: Base,
    pub offset: isize,
}

impl Place {
    pub const ABSENT: Self = Self::of(Base::Absent);

    pub const fn of(base: Base) -> Self {
        Self { base, offset: 0 }
    }

    pub fn moved(self, bytes: isize) -> Self {
        Self {
            offset: self.offset.wrapping_add(bytes),
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scale {
    Zero,
    One,
    /// The alpha of this term.
    Alpha(usize),
    Beta,
}

#[derive(Debug)]
pub(super) enum Routine {
    Contraction(Contraction),
    Permute(Permute),
    Matmul(Box<Matmul>),
    General(Box<General>),
}

#[derive(Debug)]
pub(super) struct Op {
    pub routine: Routine,
    pub places: [Place; 3],
    pub alpha: Scale,
    pub beta: Scale,
    /// How many threads it can keep busy for longer than they take to wake.
    pub workers: usize,
}

/// Invariant: on a call with this element type and signature, the ops stay within the call's views
/// and within the workspace that is stated here, and they write every element of the target.
pub(crate) struct Program {
    element: TypeId,
    signature: Box<[usize]>,
    shape: Axes,
    ops: Vec<Op>,
    arena_bytes: usize,
    /// For each worker.
    scratch_bytes: usize,
    workers: usize,
    /// Whether the element type may leave padding in the workspace.
    leaves_padding: bool,
}

impl Program {
    pub fn new(schedule: &Schedule, call: &Call<'_>, machine: &Machine) -> Self {
        let Lowering {
            ops,
            cycles,
            arena,
            scratch_bytes,
            ..
        } = Lowering::of(schedule, call, machine);
        Self {
            element: call.element.id,
            signature: call.signature(),
            shape: schedule.shape.clone(),
            workers: ops
                .iter()
                .map(|op| op.workers)
                .max()
                .filter(|_| cycles >= LEAST_THREADED_CYCLES)
                .unwrap_or(1),
            ops,
            arena_bytes: arena.peak,
            scratch_bytes,
            leaves_padding: machine.float.is_none(),
        }
    }

    /// Whether the program was compiled for such a call.
    #[inline]
    pub fn fits(&self, call: &Call<'_>) -> bool {
        self.element == call.element.id && call.has_signature(&self.signature)
    }

    /// The shape of the result.
    pub fn shape(&self) -> &Axes {
        &self.shape
    }

    /// Roughly the heap memory held.
    pub fn bytes(&self) -> usize {
        let tables: usize = self.ops.iter().map(|op| op.routine.bytes()).sum();
        tables + size_of_val(&self.ops[..]) + size_of_val(&self.signature[..])
    }

    /// The workspace that a run takes on a pool of `threads`.
    pub fn workspace_bytes(&self, threads: usize) -> usize {
        self.arena_bytes
            .saturating_add(self.workers.min(threads) * self.scratch_bytes)
    }

    /// Runs a call that fits and has a target.
    #[inline]
    pub fn assign(&self, call: &Call<'_>, workspace: &mut Workspace) -> Result<(), Error> {
        let target = call.target.expect("an assignment has a target");
        // SAFETY: the call fits, and holds its target mutably.
        unsafe { self.run(call, target.start.cast_mut(), workspace) }
    }

    /// Runs a call that fits and has no target.
    #[inline]
    pub fn create<T: Scalar>(
        &self,
        call: &Call<'_>,
        lifetime: Lifetime,
        workspace: &mut Workspace,
    ) -> Result<Buffer<T>, Error> {
        assert!(call.target.is_none() && self.element == TypeId::of::<T>());
        let len = self.shape.iter().product();
        // SAFETY: without a target the program writes a row-major result whole, with beta zero.
        unsafe {
            Buffer::filled_by(len, lifetime, |start: *mut T, _| {
                self.run(call, start.cast(), workspace)
            })
        }
    }

    /// # Safety
    /// `call` must fit, and `target` be its target or room for a row-major result.
    unsafe fn run(
        &self,
        call: &Call<'_>,
        target: *mut u8,
        workspace: &mut Workspace,
    ) -> Result<(), Error> {
        let workers = if self.workers > 1 {
            self.workers.min(workspace.threads())
        } else {
            1
        };
        let run_all = |start: *mut u8| {
            let team = Team {
                workers,
                scratch: start.wrapping_add(self.arena_bytes),
                scratch_bytes: self.scratch_bytes,
            };
            // SAFETY: by the contract and the invariant.
            self.ops
                .iter()
                .for_each(|op| unsafe { op.run(call, target, start, team) });
        };
        let bytes = self.workspace_bytes(workers);
        if bytes == 0 && workers == 1 {
            run_all(std::ptr::null_mut());
            return Ok(());
        }
        workspace.with(bytes, |block| {
            if self.leaves_padding {
                block.initialised = 0;
            }
            if workers == 1 {
                return run_all(block.start());
            }
            // Enter the pool once, so that its threads stay awake from one step to the next.
            let shared = Shared(|| run_all(block.start()));
            rayon::scope(|_| shared.get()());
        })
    }
}

impl Op {
    /// # Safety
    /// As [`Program::run`], with the arena and scratch that the program states.
    #[inline(always)]
    unsafe fn run(&self, call: &Call<'_>, target: *mut u8, arena: *mut u8, team: Team) {
        let find = |place: Place| {
            let base = match place.base {
                Base::Operand(position) => call.operands[position].start.cast_mut(),
                Base::Target => target,
                Base::Arena => arena,
                Base::Absent => std::ptr::null_mut(),
            };
            base.wrapping_offset(place.offset)
        };
        let factor = |scale| match scale {
            Scale::Zero => Factor::ZERO,
            Scale::One => Factor::ONE,
            Scale::Alpha(term) => call.alpha(term),
            Scale::Beta => call.beta,
        };
        let [a, b, c] = self.places;
        let operands = Operands {
            a: find(a),
            b: find(b),
            c: find(c),
            alpha: factor(self.alpha),
            beta: factor(self.beta),
        };
        let team = Team {
            workers: team.workers.min(self.workers),
            ..team
        };
        // SAFETY: the routine was planned for these places.
        unsafe { self.routine.run(&operands, call.element, &team) }
    }
}

impl Routine {
    /// # Safety
    /// The operands must be valid at every offset of the nest that the routine was planned for.
    #[inline(always)]
    unsafe fn run(&self, operands: &Operands, element: &Element, team: &Team) {
        // SAFETY: by the contract, and each task has its own elements of C.
        unsafe {
            match self {
                Self::Contraction(contraction) => contraction.run(operands, team),
                Self::Permute(permute) => permute.run(operands, team),
                Self::Matmul(matmul) => matmul.run(operands, team),
                Self::General(plan) => {
                    let loops = |range, _| (element.general)(plan, operands, range);
                    team.share(nest::count(&plan.kept), 1, loops);
                }
            }
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Contraction(contraction) => contraction.bytes(),
            Self::Permute(permute) => permute.bytes(),
            Self::Matmul(_) => size_of::<Matmul>(),
            Self::General(_) => size_of::<General>(),
        }
    }
}
