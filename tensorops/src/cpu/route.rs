//! Picks the routine for a nest, and rewrites the nests that need more than one.

use super::call::Scale;
use super::cost;
use super::element::Float;
use super::general::General;
use super::lower::Lowering;
use super::machine::Kernel;
use super::matmul::Matmul;
use super::nest::{self, A, Axis, B, C, Loops, Nest};
use super::op::{Op, Place, Routine, Wiring};
use super::tuned::{Choice, Contraction, Permute, Problem};

impl Lowering<'_> {
    /// Adds the ops for one nest.
    pub fn nest(&mut self, nest: Nest, wiring: Wiring) {
        self.route(nest, wiring, true);
    }

    fn route(&mut self, nest: Nest, wiring: Wiring, may_split: bool) {
        let machine = *self.machine;
        match (machine.float, machine.simd) {
            (Some(float), _) if machine.kernel == Kernel::MatrixMultiply && !nest.unary => {
                self.through_matrices(nest, wiring, float)
            }
            (Some(float), Some(simd)) if nest.unary && !nest.axes.iter().any(Axis::is_summed) => {
                let overwrites = wiring.beta == Scale::ZERO
                    || (wiring.beta == Scale::BETA && self.call.overwrites());
                let permute =
                    Permute::new(&Problem::new(&nest, float, simd), overwrites, self.room);
                self.push(
                    permute.cycles,
                    permute.scratch_bytes,
                    Routine::Permute(permute),
                    wiring.with_constants(float.double),
                );
            }
            (Some(float), Some(simd)) => {
                let problem = Problem::new(&nest, float, simd);
                let choices = Choice::shortlist(&problem);
                if may_split && let Some(parts) = self.parts_of_sum(&nest, choices[0].cycles) {
                    return self.split_sum(nest, wiring, parts);
                }
                // Each part passes over an operand, so that must be near.
                let cycles =
                    |part: &Nest| Choice::shortlist(&Problem::new(part, float, simd))[0].cycles;
                if may_split
                    && problem.fits_l2()
                    && let Some(parts) = self.ragged_parts(&nest, choices[0].cycles, cycles)
                {
                    return self.split_ragged(parts, wiring);
                }
                let mut wiring = wiring.with_constants(float.double);
                // A statement of such steps would stay on one thread if they were short.
                let for_threads = choices[0].cycles * self.steps as f64 >= cost::MIN_THREADED;
                let contraction = Contraction::new(choices, for_threads, self.room);
                if contraction.swapped {
                    wiring.places.swap(A, B);
                }
                self.push(
                    contraction.cycles,
                    contraction.scratch_bytes,
                    Routine::Contraction(contraction),
                    wiring,
                );
            }
            _ => {
                let general = Routine::General(Box::new(General::new(&nest)));
                self.push(cost::PLAIN_POINT * nest::count(&nest.axes) as f64, 0, general, wiring);
            }
        }
    }

    fn push(&mut self, cycles: f64, scratch_bytes: usize, routine: Routine, wiring: Wiring) {
        self.scratch_bytes =
            self.scratch_bytes.max(scratch_bytes.next_multiple_of(super::memory::ALIGNMENT));
        self.cycles += cycles;
        let op = Op { routine, wiring, workers: ((cycles / cost::PER_WORKER) as usize).max(1) };
        self.op_bytes += op.bytes();
        self.room.settle(self.op_bytes);
        self.ops.push(op);
    }

    /// Adds the ops for part of a nest, which is not split again.
    pub(super) fn fused(&mut self, mut nest: Nest, wiring: Wiring) {
        nest::fuse(&mut nest.axes);
        self.route(nest, wiring, false);
    }

    /// Permutes the tensors that are not matrices as they stand, and multiplies.
    fn through_matrices(&mut self, nest: Nest, wiring: Wiring, float: Float) {
        let group = |axis: &Axis| match axis.strides {
            [_, _, 0] => 2,
            [_, 0, _] => 0,
            [0, _, _] => 1,
            _ => 3,
        };
        let mut groups: [Loops; 4] = Default::default();
        nest.axes.iter().for_each(|axis| groups[group(axis)].push(*axis));
        let mut product = wiring;
        let mut way_back = None;
        for (tensor, members) in [(A, [2, 0]), (B, [1, 2]), (C, [1, 0])] {
            let is_one_axis = |axes: &Loops| {
                axes.windows(2)
                    .all(|pair| pair[1].strides[tensor] == pair[0].offsets(pair[0].extent)[tensor])
            };
            let converts = nest.real[tensor]
                || nest.conj.get(tensor).is_some_and(|&conj| conj && float.complex);
            if !converts && members.iter().all(|&member| is_one_axis(&groups[member])) {
                continue;
            }
            let (mut axes, mut len) = (Loops::new(), 1);
            for member in members.into_iter().chain([3]) {
                for axis in &mut groups[member] {
                    let (own, dense) =
                        (std::mem::replace(&mut axis.strides[tensor], len as isize), len as isize);
                    axes.push(Axis {
                        strides: if tensor == C { [0, dense, own] } else { [0, own, dense] },
                        ..*axis
                    });
                    len *= axis.extent;
                }
            }
            product.places[tensor] = self.temporary(len, false);
            let mut copy = Nest { axes, conj: [false; 2], real: [true, false, false], unary: true };
            if tensor == C {
                (product.alpha, product.beta, way_back) = (Scale::ONE, Scale::ZERO, Some(copy));
            } else {
                (copy.conj[B], copy.real[B]) = (nest.conj[tensor], nest.real[tensor]);
                let places = [Place::ABSENT, wiring.places[tensor], product.places[tensor]];
                self.fused(copy, Wiring { places, alpha: Scale::ONE, beta: Scale::ZERO });
            }
        }
        let as_one = |axes: &Loops| Axis {
            extent: nest::count(axes),
            strides: axes.first().map_or([1; 3], |axis| axis.strides),
        };
        let [rows, columns, depth, batches] = groups;
        let matmul = Matmul {
            rows: as_one(&rows),
            columns: as_one(&columns),
            depth: as_one(&depth),
            batches,
            float,
        };
        self.push(
            nest::count(&nest.axes) as f64 * cost::MATRIXMULTIPLY_POINT,
            0,
            Routine::Matmul(Box::new(matmul)),
            product,
        );
        if let Some(copy) = way_back {
            self.fused(
                copy,
                Wiring { places: [Place::ABSENT, product.places[C], wiring.places[C]], ..wiring },
            );
        }
        (0..3)
            .filter(|&tensor| product.places[tensor] != wiring.places[tensor])
            .for_each(|tensor| self.free(product.places[tensor]));
    }
}
