//! The memory that a statement would take, known before there are any arrays.

use super::call::Call;
use super::element::Element;
use super::machine::{Kernel, Machine};
use super::program::Program;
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
}

impl Footprint {
    pub fn of(
        schedule: &Schedule,
        operands: &[Layout<'_>],
        target: Layout<'_>,
        element: &'static Element,
        machine: &Machine,
    ) -> Self {
        let view = |&layout| RawView {
            start: std::ptr::null(),
            layout,
            real: false,
        };
        let operands: Vec<_> = operands.iter().map(view).collect();
        // SAFETY: the views lead nowhere, but the program is dropped without having run.
        let call = unsafe { Call::unrunnable(&operands, view(&target), element, machine.kernel) };
        let program = Program::new(schedule, &call, machine);
        let [arena, one_worker] = [0, 1].map(|workers| program.workspace_bytes(workers) as f64);
        let multiplies = machine.kernel == Kernel::MatrixMultiply;
        Self {
            arena,
            scratch: one_worker - arena
                + if multiplies {
                    MATRIXMULTIPLY_BYTES
                } else {
                    0.0
                },
            // Its own count leaves out spare capacity.
            program: 1.5 * program.bytes() as f64 + 1024.0,
        }
    }

    /// Enough for both statements, one after the other.
    pub fn then(self, other: Self) -> Self {
        Self {
            arena: self.arena.max(other.arena),
            scratch: self.scratch.max(other.scratch),
            program: self.program + other.program,
        }
    }

    pub fn workspace(&self, workers: usize) -> f64 {
        self.arena + workers as f64 * self.scratch
    }
}
