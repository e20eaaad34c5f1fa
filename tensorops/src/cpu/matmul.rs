//! Products of strided matrices on the `matrixmultiply` crate.

use matrixmultiply::CGemmOption::Standard;

use super::element::Float;
use super::nest::{self, A, Axis, B, C, Loops};
use super::op::Operands;
use super::team::Team;

/// The rows and columns of one task. They are fixed, so the bits do not depend on the threads.
const TASK: [usize; 2] = [512, 1024];

/// A batch of products whose three tensors have the same element type and no conjugation.
#[derive(Debug)]
pub(super) struct Matmul {
    pub rows: Axis,
    pub columns: Axis,
    pub depth: Axis,
    pub batches: Loops,
    pub float: Float,
}

impl Matmul {
    /// # Safety
    /// The operands must be valid at the offsets of the axes.
    pub unsafe fn run(&self, operands: &Operands, team: &Team) {
        let across = self.columns.extent.div_ceil(TASK[1]);
        let parts = self.rows.extent.div_ceil(TASK[0]) * across;
        let run_task = |task: usize| {
            let [row, column] = [task % parts / across * TASK[0], task % across * TASK[1]];
            let corner = nest::plus(self.rows.offsets(row), self.columns.offsets(column));
            let shape =
                [TASK[0].min(self.rows.extent - row), TASK[1].min(self.columns.extent - column)];
            // SAFETY: by the contract.
            nest::for_each_in(&self.batches, task / parts..task / parts + 1, |batch| unsafe {
                self.multiply(operands, nest::plus(batch, corner), shape);
            });
        };
        // SAFETY: each task has its own part of C.
        unsafe {
            team.share(parts * nest::count(&self.batches), 1, |tasks, _| tasks.for_each(run_task))
        }
    }

    unsafe fn multiply(&self, operands: &Operands, at: nest::Offsets, [m, n]: [usize; 2]) {
        let (rows, columns, depth) = (self.rows.strides, self.columns.strides, self.depth.strides);
        macro_rules! gemm {
            ($name:ident $(, $option:ident)*; $element:ty, $convert:expr) => {
                matrixmultiply::$name(
                    $($option,)* m, self.depth.extent, n,
                    $convert(operands.alpha.parts),
                    operands.starts[A].cast::<$element>().offset(at[A]), rows[A], depth[A],
                    operands.starts[B].cast::<$element>().offset(at[B]), depth[B], columns[B],
                    $convert(operands.beta.parts),
                    operands.starts[C].cast::<$element>().offset(at[C]), rows[C], columns[C],
                )
            };
        }
        // SAFETY: as for `run`. With beta zero, the crate does not read C.
        unsafe {
            match (self.float.double, self.float.complex) {
                (false, false) => gemm!(sgemm; f32, |x: [f64; 2]| x[0] as f32),
                (true, false) => gemm!(dgemm; f64, |x: [f64; 2]| x[0]),
                (false, true) => {
                    gemm!(cgemm, Standard, Standard; [f32; 2], |x: [f64; 2]| x.map(|part| part as f32))
                }
                (true, true) => gemm!(zgemm, Standard, Standard; [f64; 2], |x: [f64; 2]| x),
            }
        }
    }
}
