//! Chooses the axis order of each intermediate, so that the steps around it need no packing.
//!
//! Each result has a few candidate orders. Going up the tree, each candidate is priced with the
//! best candidates of its inputs, and the choices are then read back from the root.

use smallvec::{SmallVec, smallvec};

use super::{Read, Schedule, Source, Step};
use crate::cpu::Machine;
use crate::notation::Axes;
use crate::storage::Layout;

#[derive(Clone)]
struct Candidate<'a> {
    labels: Axes,
    strides: &'a [isize],
    /// Of this step and all below it.
    cycles: f64,
    /// The candidate taken for each input.
    inputs: [usize; 2],
}

type Candidates<'a> = SmallVec<[Candidate<'a>; 4]>;

pub(super) fn choose(
    schedule: &mut Schedule,
    operands: &[Layout<'_>],
    target: Option<Layout<'_>>,
    machine: &Machine,
) {
    for term in 0..schedule.terms.len() {
        let steps = &schedule.terms[term];
        if steps.len() > 1 && machine.is_tuned() && !schedule.is_zero(steps) {
            let strides = target.map_or(&[][..], |layout| layout.strides);
            let priced = price(schedule, steps, operands, strides, machine);
            apply(&mut schedule.terms[term], &priced);
        }
    }
}

/// A tensor's labels in memory order, the slowest first.
fn memory_order(labels: &[usize], strides: &[isize]) -> Axes {
    let mut places: Axes = (0..labels.len()).collect();
    if !strides.is_empty() {
        places.sort_by_key(|&place| std::cmp::Reverse(strides[place].unsigned_abs()));
    }
    places.iter().map(|&place| labels[place]).collect()
}

/// `labels`, with those in `tail` last and in its order.
fn ending_with(labels: &[usize], tail: impl Iterator<Item = usize>) -> Axes {
    let mut order = Axes::from_slice(labels);
    for label in tail {
        if let Some(place) = order.iter().position(|&own| own == label) {
            order[place..].rotate_left(1);
        }
    }
    order
}

fn price<'a>(
    schedule: &Schedule,
    steps: &[Step],
    operands: &[Layout<'a>],
    target: &'a [isize],
    machine: &Machine,
) -> Vec<Candidates<'a>> {
    let last = &steps[steps.len() - 1];
    let final_order = memory_order(&last.labels, target);
    let mut reader = vec![last; steps.len()];
    for step in steps {
        for read in &step.inputs {
            if let Source::Step(earlier) = read.source {
                reader[earlier] = step;
            }
        }
    }
    let mut priced: Vec<Candidates> = Vec::with_capacity(steps.len());
    for (number, step) in steps.iter().enumerate() {
        let given = |labels: &Axes, strides| {
            smallvec![Candidate {
                labels: labels.clone(),
                strides,
                cycles: 0.0,
                inputs: [0; 2]
            }]
        };
        let of_input = |read: &Read| match read.source {
            Source::Operand(position) => given(&read.labels, operands[position].strides),
            Source::Step(earlier) => priced[earlier].clone(),
        };
        let inputs: [Candidates; 2] = [0, 1].map(|side| {
            step.inputs
                .get(side)
                .map_or_else(|| given(&Axes::new(), &[]), of_input)
        });
        let mut own: Candidates = if number + 1 == steps.len() {
            given(&step.labels, target)
        } else {
            let orders = orders(step, reader[number], &inputs, &final_order);
            orders.iter().flat_map(|order| given(order, &[])).collect()
        };
        for candidate in &mut own {
            candidate.cycles = f64::INFINITY;
            for (first, a) in inputs[0].iter().enumerate() {
                for (second, b) in inputs[1].iter().enumerate() {
                    if a.cycles + b.cycles >= candidate.cycles {
                        continue;
                    }
                    let tensors =
                        [a, b, &*candidate].map(|tensor| (&tensor.labels[..], tensor.strides));
                    let cycles = a.cycles + b.cycles + machine.estimate(&schedule.extents, tensors);
                    if cycles < candidate.cycles {
                        (candidate.cycles, candidate.inputs) = (cycles, [first, second]);
                    }
                }
            }
        }
        own.sort_by(|x, y| x.cycles.total_cmp(&y.cycles));
        // Planning must stay cheap beside the work that it plans.
        let work = schedule.points(step).max(schedule.points(reader[number]));
        own.truncate(if work < 2e4 { 2 } else { 4 });
        priced.push(own);
    }
    priced
}

/// The orders worth trying for a step's result.
fn orders(
    step: &Step,
    reader: &Step,
    inputs: &[Candidates<'_>; 2],
    final_order: &[usize],
) -> SmallVec<[Axes; 8]> {
    let mut orders: SmallVec<[Axes; 8]> = SmallVec::new();
    let mut add = |order: Axes| {
        if !orders.contains(&order) {
            orders.push(order);
        }
    };
    let survives = |label: &usize| reader.labels.contains(label);
    for (side, input) in inputs.iter().enumerate() {
        // Vectors can run along this input's own axes as they lie,
        let other = &inputs[1 - side][0];
        let base = ending_with(
            &step.labels,
            memory_order(&other.labels, other.strides).into_iter(),
        );
        let own = memory_order(&input[0].labels, input[0].strides);
        let natural = ending_with(&base, own.iter().copied());
        // or along those of them that the next step keeps too.
        add(ending_with(&natural, own.iter().copied().filter(survives)));
        add(natural);
    }
    let wanted = ending_with(&orders[0], final_order.iter().copied());
    if !orders.contains(&wanted) {
        orders.push(wanted);
    }
    orders
}

fn apply(steps: &mut [Step], priced: &[Candidates<'_>]) {
    let mut chosen = vec![0; steps.len()];
    for (number, step) in steps.iter_mut().enumerate().rev() {
        let candidate = &priced[number][chosen[number]];
        step.labels.clone_from(&candidate.labels);
        for (read, choice) in step.inputs.iter_mut().zip(candidate.inputs) {
            if let Source::Step(earlier) = read.source {
                chosen[earlier] = choice;
                read.labels.clone_from(&priced[earlier][choice].labels);
            }
        }
    }
}
