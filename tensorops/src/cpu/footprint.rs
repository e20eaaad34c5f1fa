//! The memory that a statement would take, known before there are any arrays.

use super::call::Call;
use super::element::Element;
use super::machine::{Kernel, Machine};
use super::program::Program;
use super::steps::{Read, Schedule, Source, Step};
use super::view::RawView;
use crate::notation::Axes;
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
        let view = |&layout| RawView { start: std::ptr::null(), layout, real: false };
        let operands: Vec<_> = operands.iter().map(view).collect();
        // SAFETY: the views lead nowhere, but the program is dropped without having run.
        let call = unsafe { Call::unrunnable(&operands, view(&target), element, machine.kernel) };
        let program = Program::new(schedule, &call, machine);
        let [arena, one_worker] = [0, 1].map(|workers| program.workspace_bytes(workers) as f64);
        let packing =
            if machine.kernel == Kernel::MatrixMultiply { MATRIXMULTIPLY_BYTES } else { 0.0 };
        Self {
            arena,
            scratch: one_worker - arena + packing,
            // Its own count leaves out spare capacity.
            program: 1.125 * program.bytes() as f64 + 1024.0,
        }
    }

    /// A product whose steps are calls of their own, on row-major copies of the operands.
    pub fn stepwise(
        schedule: &Schedule,
        operands: &[Layout<'_>],
        element: &'static Element,
        machine: &Machine,
    ) -> Self {
        let bytes = |labels: &[usize]| {
            let extents = labels.iter().map(|&label| schedule.extents[label] as f64);
            extents.product::<f64>() * element.size as f64
        };
        let mut calls = Self::default();
        let mut call = |reads: &[Read], strides: &[isize], labels: &Axes| {
            let renumbered = reads
                .iter()
                .enumerate()
                .map(|(position, read)| Read { source: Source::Operand(position), ..read.clone() });
            let alone = Schedule {
                extents: schedule.extents.clone(),
                shape: schedule.shape_of(labels),
                terms: vec![vec![Step::new(renumbered.collect(), labels.clone())]],
            };
            let shapes: Vec<_> = reads.iter().map(|read| schedule.shape_of(&read.labels)).collect();
            let layouts: Vec<_> = shapes.iter().map(|shape| Layout { shape, strides }).collect();
            let target = Layout { shape: &alone.shape, strides: &[] };
            calls = calls.then(Self::of(&alone, &layouts, target, element, machine));
        };
        let (mut live, mut most) = (0.0, 0.0_f64);
        for step in &schedule.terms[0] {
            for read in &step.inputs {
                if let Source::Operand(position) = read.source {
                    call(std::slice::from_ref(read), operands[position].strides, &read.labels);
                    live += bytes(&read.labels);
                }
            }
            call(&step.inputs, &[], &step.labels);
            live += bytes(&step.labels);
            most = most.max(live);
            live -= step.inputs.iter().map(|read| bytes(&read.labels)).sum::<f64>();
        }
        Self {
            arena: calls.arena + most,
            program: calls.program + schedule.bytes() as f64,
            ..calls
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
