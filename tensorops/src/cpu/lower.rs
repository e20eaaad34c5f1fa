//! Turns the steps of a schedule into ops on strided memory.

use smallvec::SmallVec;

use super::arena::Arena;
use super::call::{Call, Scale};
use super::machine::Machine;
use super::nest::{self, A, Axis, B, C, Loops, Nest};
use super::op::{Base, Op, Place, Wiring};
use super::room::Room;
use super::steps::{Schedule, Source, Step};
use crate::storage::Layout;

/// The loops of a step whose tensors have these labels and strides. Empty strides are row-major.
fn loops(extents: &[usize], tensors: [(&[usize], &[isize]); 3]) -> Loops {
    let (mut labels, mut axes) = (SmallVec::<[usize; 16]>::new(), Loops::new());
    for (tensor, (own, strides)) in tensors.into_iter().enumerate() {
        let mut row_major = 1;
        for (place, &label) in own.iter().enumerate().rev().filter(|axis| extents[*axis.1] > 1) {
            let extent = extents[label];
            let found = labels.iter().position(|&known| known == label).unwrap_or_else(|| {
                labels.push(label);
                axes.push(Axis { extent, strides: [0; 3] });
                axes.len() - 1
            });
            axes[found].strides[tensor] += strides.get(place).copied().unwrap_or(row_major);
            row_major = row_major.wrapping_mul(extent as isize);
        }
    }
    nest::fuse(&mut axes);
    axes
}

pub(super) struct Lowering<'a> {
    pub ops: Vec<Op>,
    /// What the ops hold.
    pub op_bytes: usize,
    pub room: &'a Room,
    pub arena: Arena,
    pub scratch_bytes: usize,
    pub machine: &'a Machine,
    pub call: &'a Call<'a>,
    pub cycles: f64,
    /// Of the whole schedule.
    pub steps: usize,
}

impl<'a> Lowering<'a> {
    pub fn of(
        schedule: &Schedule,
        call: &'a Call<'a>,
        machine: &'a Machine,
        room: &'a Room,
    ) -> Self {
        let steps = schedule.terms.iter().map(Vec::len).sum();
        let mut lowering = Self {
            ops: Vec::with_capacity(steps),
            op_bytes: 0,
            room,
            arena: Arena::default(),
            scratch_bytes: 0,
            cycles: 0.0,
            steps,
            machine,
            call,
        };
        if schedule.shape.contains(&0) {
            return lowering;
        }
        let target = call.target().unwrap_or(Layout { shape: &schedule.shape, strides: &[] });
        assert!(target.shape == &schedule.shape[..], "the schedule is for this target");
        let terms = schedule.terms.iter().enumerate().filter(|term| !schedule.is_zero(term.1));
        let mut beta = Scale::BETA;
        // With nothing to add, or only a diagonal, the rest of the target must still be scaled.
        let repeats =
            |labels: &[usize]| (1..labels.len()).any(|end| labels[..end].contains(&labels[end]));
        if terms.clone().next().is_none_or(|(_, steps)| repeats(&steps[steps.len() - 1].labels)) {
            let labels: Vec<usize> = (0..target.shape.len()).collect();
            let axes = loops(target.shape, [(&[], &[]), (&[], &[]), (&labels, target.strides)]);
            let nest = Nest { axes, conj: [false; 2], real: [false; 3], unary: true };
            lowering.nest(
                nest,
                Wiring {
                    places: [Place::ABSENT, Place::ABSENT, Place::of(Base::Target)],
                    alpha: Scale::ONE,
                    beta,
                },
            );
            beta = Scale::ONE;
        }
        for (term, steps) in terms {
            lowering.term(schedule, steps, target, Scale::alpha(term), beta);
            beta = Scale::ONE;
        }
        lowering
    }

    fn term(
        &mut self,
        schedule: &Schedule,
        steps: &[Step],
        target: Layout<'_>,
        alpha: Scale,
        beta: Scale,
    ) {
        // The place of each step's result, and whether it is real. Reading it frees the place.
        let mut results: SmallVec<[Option<(Place, bool)>; 8]> = SmallVec::new();
        for (number, step) in steps.iter().enumerate() {
            let mut tensors: [(&[usize], &[isize]); 3] =
                [(&[], &[]), (&[], &[]), (&step.labels, &[])];
            let (mut places, mut conj, mut real) = ([Place::ABSENT; 3], [false; 2], [true; 3]);
            for (read, side) in step.inputs.iter().rev().zip([B, A]) {
                (tensors[side].0, conj[side]) = (&read.labels, read.conj);
                (places[side], real[side]) = match read.source {
                    Source::Step(earlier) => {
                        assert!(
                            read.labels == steps[earlier].labels,
                            "a result is read as written"
                        );
                        results[earlier].take().expect("a result is read once")
                    }
                    Source::Operand(position) => {
                        let view = &self.call.operands[position];
                        assert!(
                            view.layout.shape == &schedule.shape_of(&read.labels)[..],
                            "the schedule is for this operand"
                        );
                        tensors[side].1 = view.layout.strides;
                        (Place::of(Base::Operand(position)), view.real)
                    }
                };
            }
            let is_last = number + 1 == steps.len();
            real[C] = !is_last && real[A] && real[B] && self.machine.is_tuned();
            let (alpha, beta) = if is_last { (alpha, beta) } else { (Scale::ONE, Scale::ZERO) };
            places[C] = if is_last {
                tensors[C].1 = target.strides;
                Place::of(Base::Target)
            } else {
                let len = step.labels.iter().map(|&label| schedule.extents[label]).product();
                self.temporary(len, real[C])
            };
            let nest = Nest {
                axes: loops(&schedule.extents, tensors),
                conj,
                real,
                unary: step.inputs.len() == 1,
            };
            self.nest(nest, Wiring { places, alpha, beta });
            places[..C].iter().for_each(|&place| self.free(place));
            results.push(Some((places[C], real[C])));
        }
    }

    pub fn element_size(&self, real: bool) -> usize {
        if real { self.call.element.real_size } else { self.call.element.size }
    }

    pub fn temporary(&mut self, len: usize, real: bool) -> Place {
        let offset = self.arena.take(len.saturating_mul(self.element_size(real)));
        Place { base: Base::Arena, offset: offset as isize }
    }

    pub fn free(&mut self, place: Place) {
        if place.base == Base::Arena {
            self.arena.give_back(place.offset as usize);
        }
    }
}
