//! A statement compiled for exact layouts, and the checked entry points that run it.

use std::any::TypeId;

use super::buffer::Buffer;
use super::call::Call;
use super::cost;
use super::lower::Lowering;
use super::machine::Machine;
use super::memory::Workspace;
use super::op::{Bases, Op};
use super::room::Room;
use super::steps::Schedule;
use super::team::Team;
use crate::error::Error;
use crate::notation::Axes;
use crate::scalar::Scalar;
use crate::storage::Lifetime;

/// Invariant: on a call with this element type and signature, the ops stay within the call's views
/// and within the workspace that is stated here, and they write every element of the target.
pub(crate) struct Program {
    element: TypeId,
    signature: Box<[usize]>,
    shape: Axes,
    ops: Vec<Op>,
    op_bytes: usize,
    arena_bytes: usize,
    /// For each worker.
    scratch_bytes: usize,
    workers: usize,
    /// Whether it is long enough for threads even if they are asleep.
    repays_waking: bool,
    /// Whether the element type is no float, and so may leave padding in the workspace.
    is_custom: bool,
}

impl Program {
    pub fn new(schedule: &Schedule, call: &Call<'_>, machine: &Machine) -> Self {
        Self::within(f64::INFINITY, schedule, call, machine).expect("there is no limit")
    }

    /// The program, or a lower bound on the bytes of its tables if those would pass `limit`.
    pub(super) fn within(
        limit: f64,
        schedule: &Schedule,
        call: &Call<'_>,
        machine: &Machine,
    ) -> Result<Self, f64> {
        let room = &Room::new(limit);
        let Lowering { ops, op_bytes, cycles, arena, scratch_bytes, .. } =
            Lowering::of(schedule, call, machine, room);
        room.check()?;
        Ok(Self {
            element: call.element.id,
            signature: call.signature(),
            shape: schedule.shape.clone(),
            workers: ops
                .iter()
                .map(|op| op.workers)
                .max()
                .filter(|_| cycles >= cost::MIN_THREADED)
                .unwrap_or(1),
            repays_waking: cycles >= cost::MIN_WAKING,
            ops,
            op_bytes,
            arena_bytes: arena.peak,
            scratch_bytes,
            is_custom: machine.float.is_none(),
        })
    }

    /// The program with `call`, if it was compiled for such a call.
    #[inline(always)]
    pub fn fit<'a>(&'a self, call: &'a Call<'a>) -> Option<Fitted<'a>> {
        // SAFETY: a call made the signature.
        let fits =
            self.element == call.element.id && unsafe { call.has_signature(&self.signature) };
        fits.then_some(Fitted { program: self, call })
    }

    /// Roughly the heap memory held.
    pub fn bytes(&self) -> usize {
        self.op_bytes + size_of_val(&self.signature[..])
    }

    /// The same for the op that holds the most.
    pub(super) fn largest_op_bytes(&self) -> usize {
        self.ops.iter().map(Op::bytes).max().unwrap_or(0)
    }

    /// The workspace that a run takes on a pool of `threads`.
    pub(super) fn workspace_bytes(&self, threads: usize) -> usize {
        self.arena_bytes.saturating_add(self.workers.min(threads) * self.scratch_bytes)
    }

    /// # Safety
    /// `call` must fit, and `target` be its target or room for a row-major result.
    #[inline(always)]
    unsafe fn run(
        &self,
        call: &Call<'_>,
        target: *mut u8,
        workspace: &mut Workspace,
    ) -> Result<(), Error> {
        if self.arena_bytes | self.scratch_bytes != 0 || self.workers > 1 {
            // SAFETY: by the contract.
            return unsafe { self.run_in_workspace(call, target, workspace) };
        }
        let bases = Bases { target, arena: std::ptr::null_mut() };
        for op in &self.ops {
            // SAFETY: by the contract and the invariant.
            unsafe { op.run(call, &bases, &Team::ALONE) };
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn run_in_workspace(
        &self,
        call: &Call<'_>,
        target: *mut u8,
        workspace: &mut Workspace,
    ) -> Result<(), Error> {
        let workers = if self.workers > 1 { self.workers.min(workspace.threads()) } else { 1 };
        // The workspace is sized for all workers, so that it need not grow when a burst begins.
        workspace.with(self.workspace_bytes(workers), |block| {
            if self.is_custom {
                block.initialised = 0;
            }
            let bases = Bases { target, arena: block.start() };
            let is_shared = workers > 1 && (self.repays_waking || tensorops_threads::is_in_burst());
            let team = Team {
                workers: if is_shared { workers } else { 1 },
                scratch: bases.arena.wrapping_add(self.arena_bytes),
                scratch_bytes: self.scratch_bytes,
            };
            // SAFETY: as for `run`, with the workspace that the program states.
            self.ops.iter().for_each(|op| unsafe { op.run(call, &bases, &team) });
            if workers > 1 {
                tensorops_threads::extend_burst();
            }
        })
    }
}

/// A program, and a call that it was seen to be compiled for. This is the only way to run one.
#[derive(Clone, Copy)]
pub(crate) struct Fitted<'a> {
    program: &'a Program,
    call: &'a Call<'a>,
}

impl Fitted<'_> {
    /// The shape of the result.
    pub fn shape(&self) -> &Axes {
        &self.program.shape
    }

    /// Runs a call that has a target.
    #[inline(always)]
    pub fn assign(self, workspace: &mut Workspace) -> Result<(), Error> {
        let target = self.call.target.expect("an assignment has a target");
        // SAFETY: the call fits, and holds its target mutably.
        unsafe { self.program.run(self.call, target.start.cast_mut(), workspace) }
    }

    /// Runs a call that has no target.
    #[inline]
    pub fn create<T: Scalar>(
        self,
        lifetime: Lifetime,
        workspace: &mut Workspace,
    ) -> Result<Buffer<T>, Error> {
        assert!(self.call.target.is_none() && self.program.element == TypeId::of::<T>());
        let len = self.shape().iter().product();
        // SAFETY: without a target the program writes a row-major result whole, with beta zero.
        unsafe {
            Buffer::filled_by(len, lifetime, |start: *mut T, _| self.fill(start.cast(), workspace))
        }
    }

    /// Not generic, so that users' crates do not compile the ops again.
    #[inline(never)]
    unsafe fn fill(self, result: *mut u8, workspace: &mut Workspace) -> Result<(), Error> {
        // SAFETY: the call fits, and `create` gives room for the result.
        unsafe { self.program.run(self.call, result, workspace) }
    }
}
