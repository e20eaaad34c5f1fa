//! The memory that a statement would take, known before there are any arrays.

use super::call::Call;
use super::element::Element;
use super::machine::{Kernel, Machine};
use super::program::Program;
use super::route::MOST_PARTIAL_BYTES;
use super::steps::{Schedule, Source};
use super::view::RawView;
use crate::storage::Layout;

/// The most that `matrixmultiply` allocates for packing in one call.
const MATRIXMULTIPLY_BYTES: f64 = 4.5 * (1 << 20) as f64;

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    /// The intermediates.
    pub arena: f64,
    /// The intermediates if each step is a call of its own, with what that call adds.
    pub stepwise: f64,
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
        let live = most_live(schedule) * element.size as f64;
        // A step's own temporaries are permuted copies of its tensors, or the parts of a split sum.
        let added = if multiplies {
            live
        } else {
            arena.min(MOST_PARTIAL_BYTES as f64)
        };
        Self {
            arena,
            stepwise: live + added,
            scratch: one_worker - arena
                + if multiplies {
                    MATRIXMULTIPLY_BYTES
                } else {
                    0.0
                },
            // Its own count leaves out spare capacity.
            program: 1.125 * program.bytes() as f64 + 1024.0,
        }
    }

    /// Enough for both statements, one after the other.
    pub fn then(self, other: Self) -> Self {
        Self {
            arena: self.arena.max(other.arena),
            stepwise: self.stepwise.max(other.stepwise),
            scratch: self.scratch.max(other.scratch),
            program: self.program + other.program,
        }
    }

    pub fn workspace(&self, workers: usize) -> f64 {
        self.arena + workers as f64 * self.scratch
    }
}

/// The most elements of a product's results that are in use at once.
fn most_live(schedule: &Schedule) -> f64 {
    let steps = &schedule.terms[0];
    let size = |step: usize| {
        let extents = steps[step]
            .labels
            .iter()
            .map(|&label| schedule.extents[label] as f64);
        extents.product::<f64>()
    };
    let (mut live, mut most) = (0.0, 0.0_f64);
    for (number, step) in steps.iter().enumerate() {
        live += size(number);
        most = most.max(live);
        for read in &step.inputs {
            if let Source::Step(earlier) = read.source {
                live -= size(earlier);
            }
        }
    }
    most
}
