//! The memory that a statement would take, known before there are any arrays.

use super::call::{Call, Factor};
use super::element::Element;
use super::machine::{Kernel, Machine};
use super::program::Program;
use super::room::DRAFTS;
use super::steps::Schedule;
use super::view::RawView;
use crate::storage::Layout;

/// The most that `matrixmultiply` allocates for packing in one call.
const MATRIXMULTIPLY_BYTES: f64 = 4.5 * (1 << 20) as f64;

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    /// The intermediates.
    pub arena: f64,
    /// The packing buffers of each worker.
    pub scratch: f64,
    /// The compiled steps, which the plan cache keeps.
    pub program: f64,
    /// What compiling one step holds for a moment: drafts of its tables.
    pub drafts: f64,
}

/// A call without its arrays.
pub(crate) struct Outline<'a> {
    pub operands: &'a [Layout<'a>],
    /// Whether each operand is real in a complex statement. Empty if none is.
    pub real: &'a [bool],
    pub target: Layout<'a>,
    /// Whether it adds to the target's old value.
    pub adds: bool,
}

impl Footprint {
    /// If the tables would pass `limit` bytes, they are not made, and this is only a lower bound.
    pub fn of(
        schedule: &Schedule,
        outline: &Outline<'_>,
        element: &'static Element,
        machine: &Machine,
        limit: f64,
    ) -> Self {
        let view = |(&layout, real)| RawView { start: std::ptr::null(), layout, real };
        let real = outline.real.iter().copied().chain(std::iter::repeat(false));
        let operands: Vec<_> = outline.operands.iter().zip(real).map(view).collect();
        let target =
            (view((&outline.target, false)), if outline.adds { Factor::ONE } else { Factor::ZERO });
        // SAFETY: the views lead nowhere, but the program is dropped without having run.
        let call = unsafe { Call::unrunnable(&operands, target, element, machine.kernel) };
        let program = match Program::within(limit, schedule, &call, machine) {
            Ok(program) => program,
            Err(bytes) => return Self { program: bytes, ..Self::default() },
        };
        let [arena, one_worker] = [0, 1].map(|workers| program.workspace_bytes(workers) as f64);
        let packing =
            if machine.kernel == Kernel::MatrixMultiply { MATRIXMULTIPLY_BYTES } else { 0.0 };
        Self {
            arena,
            scratch: one_worker - arena + packing,
            // Its own count leaves out spare capacity.
            program: 1.125 * program.bytes() as f64 + 1024.0,
            drafts: DRAFTS * program.largest_op_bytes() as f64,
        }
    }

    /// Enough for both statements, one after the other.
    pub fn then(self, other: Self) -> Self {
        Self {
            arena: self.arena.max(other.arena),
            scratch: self.scratch.max(other.scratch),
            program: self.program + other.program,
            drafts: self.drafts.max(other.drafts),
        }
    }

    pub fn workspace(&self, workers: usize) -> f64 {
        self.arena + workers as f64 * self.scratch
    }
}
