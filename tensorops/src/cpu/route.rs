//! Picks the routine for a nest, and rewrites the nests that need more than one.

use super::call::Scale;
use super::element::Float;
use super::general::General;
use super::lower::Lowering;
use super::machine::Kernel;
use super::matmul::Matmul;
use super::nest::{self, A, Axis, B, C, Loops, Nest};
use super::op::{Op, Place, Routine, Wiring};
use super::team::CYCLES_PER_WORKER;
use super::tuned::{Choice, Contraction, Permute, Problem};

/// A split sum has at most this many parts, and its partial results at most this many bytes.
const MOST_PARTS: usize = 64;
const MOST_PARTIAL_BYTES: usize = 4 << 20;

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
                let permute = Permute::new(&Problem::new(&nest, float, simd), overwrites);
                self.push(
                    permute.cycles,
                    permute.scratch_bytes,
                    Routine::Permute(permute),
                    wiring.with_constants(float.double),
                );
            }
            (Some(float), Some(simd)) => {
                let choice = Choice::best(&Problem::new(&nest, float, simd));
                if may_split && let Some(parts) = self.parts_of_sum(&nest, choice.cycles) {
                    return self.split_sum(nest, wiring, parts);
                }
                let mut wiring = wiring.with_constants(float.double);
                if choice.swapped {
                    wiring.places.swap(A, B);
                }
                let contraction = Contraction::new(choice);
                self.push(
                    contraction.cycles,
                    contraction.scratch_bytes,
                    Routine::Contraction(contraction),
                    wiring,
                );
            }
            _ => {
                let general = Routine::General(Box::new(General::new(&nest)));
                self.push(4.0 * nest::count(&nest.axes) as f64, 0, general, wiring);
            }
        }
    }

    fn push(&mut self, cycles: f64, scratch_bytes: usize, routine: Routine, wiring: Wiring) {
        self.scratch_bytes =
            self.scratch_bytes.max(scratch_bytes.next_multiple_of(super::memory::ALIGNMENT));
        self.cycles += cycles;
        self.ops.push(Op {
            routine,
            wiring,
            workers: ((cycles / CYCLES_PER_WORKER) as usize).max(1),
        });
    }

    /// Into how many parts to split a sum whose result is too small to keep threads or registers busy.
    fn parts_of_sum(&self, nest: &Nest, cycles: f64) -> Option<usize> {
        let kept: usize =
            nest.axes.iter().filter(|axis| !axis.is_summed()).map(|axis| axis.extent).product();
        let depth = nest::count(&nest.axes) / kept;
        let for_registers = if kept < 4 && depth >= 1024 { 4 } else { 1 };
        let for_threads = ((cycles / (4.0 * CYCLES_PER_WORKER)) as usize)
            .min(MOST_PARTS)
            .min(depth / (4 * kept.isqrt()).max(256))
            .min(MOST_PARTIAL_BYTES / self.call.element.size / kept);
        Some(for_registers.max(for_threads))
            .filter(|&parts| parts >= 4)
            .map(|parts| 1 << parts.ilog2())
    }

    /// Sums about `parts` pieces of the slowest summed axes apart, and then adds those up.
    fn split_sum(&mut self, mut nest: Nest, wiring: Wiring, parts: usize) {
        let (mut summed, mut kept): (Loops, Loops) =
            nest.axes.iter().copied().partition(Axis::is_summed);
        // The last is slow in both operands, so cutting it leaves their runs whole.
        summed.sort_unstable_by_key(|axis| {
            axis.strides
                .iter()
                .filter(|&&stride| stride != 0)
                .map(|stride| stride.unsigned_abs())
                .min()
        });
        let mut total = Loops::new();
        let mut len = 1;
        let mut keep = |axis: &mut Axis| {
            total.push(Axis { strides: [0, len as isize, axis.strides[C]], ..*axis });
            axis.strides[C] = len as isize;
            len *= axis.extent;
        };
        kept.iter_mut().for_each(&mut keep);
        let (mut left, mut remainder) = (parts, None);
        while left > 1
            && let Some(mut axis) = summed.pop()
        {
            let mut pieces = axis;
            if axis.extent >= 2 * left {
                let size = axis.extent / left;
                pieces = Axis { extent: left, strides: axis.offsets(size) };
                let rest = Axis { extent: axis.extent % left, ..axis };
                remainder = (rest.extent > 0).then(|| {
                    (
                        kept.iter().chain(&summed).chain([&rest]).copied().collect(),
                        axis.offsets(size * left),
                    )
                });
                axis.extent = size;
                summed.push(axis);
            }
            left = left.div_ceil(pieces.extent);
            keep(&mut pieces);
            kept.push(pieces);
        }
        let real = nest.real[C];
        let partial = self.temporary(len, real);
        let [a, b, c] = wiring.places;
        let pieces = Wiring { places: [a, b, partial], alpha: Scale::ONE, beta: Scale::ZERO };
        nest.axes = kept.into_iter().chain(summed).collect();
        self.fused(nest.clone(), pieces);
        if let Some((axes, start)) = remainder {
            let [a, b] = [A, B].map(|side| {
                wiring.places[side].moved(start[side] * self.element_size(nest.real[side]) as isize)
            });
            self.fused(
                Nest { axes, ..nest },
                Wiring { places: [a, b, partial], beta: Scale::ONE, ..pieces },
            );
        }
        let total = Nest { axes: total, conj: [false; 2], real: [true, real, real], unary: true };
        self.fused(total, Wiring { places: [Place::ABSENT, partial, c], ..wiring });
        self.free(partial);
    }

    fn fused(&mut self, mut nest: Nest, wiring: Wiring) {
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
            nest::count(&nest.axes) as f64 / 8.0,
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
