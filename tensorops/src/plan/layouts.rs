//! Chooses the axis order of each intermediate, so that the steps around it need no packing.
//!
//! Each result has a few candidate orders. Going up the tree, each candidate is priced with the
//! best candidates of its inputs, and the choices are then read back from the root. Dozens of
//! combinations are priced for each step, so the price looks only at the tensors' fastest labels.

use smallvec::SmallVec;

use super::{Read, Schedule, Source, Step};
use crate::notation::Axes;
use crate::storage::Layout;

/// Which tensors of a step hold a label, as bits. The inputs are bits 0 and 1.
const IN_RESULT: u8 = 4;
const KEPT_CANDIDATES: usize = 4;

struct Candidate {
    /// In memory order, the slowest first.
    labels: Axes,
    /// Of this step and all below it.
    cycles: f64,
    /// The candidate taken for each input.
    inputs: [usize; 2],
}

impl Candidate {
    fn given(labels: &[usize], strides: &[isize]) -> Self {
        let mut labels = Axes::from_slice(labels);
        if !strides.is_sorted_by(|slow, fast| slow >= fast && *fast >= 0) {
            let mut places: Axes = (0..labels.len()).collect();
            places.sort_by_key(|&place| std::cmp::Reverse(strides[place].unsigned_abs()));
            labels = places.iter().map(|&place| labels[place]).collect();
        }
        Self { labels, cycles: 0.0, inputs: [0; 2] }
    }
}

/// `width` is the number of elements in a vector, a power of two.
pub(super) fn choose(
    schedule: &mut Schedule,
    operands: &[Layout<'_>],
    target: Option<Layout<'_>>,
    width: usize,
) {
    for term in 0..schedule.terms.len() {
        let steps = &schedule.terms[term];
        if steps.len() > 1 && !schedule.is_zero(steps) {
            let strides = target.map_or(&[][..], |layout| layout.strides);
            let candidates = price(&schedule.extents, steps, operands, strides, width);
            apply(&mut schedule.terms[term], &candidates);
        }
    }
}

/// One step's labels, by the tensors that hold them.
struct Pricing<'a> {
    extents: &'a [usize],
    holders: &'a [u8],
    /// The product of the extents for each value of `holders`.
    sizes: [f64; 8],
    width: usize,
}

impl Pricing<'_> {
    /// The length of the run of fastest labels that two tensors share, all with these holders.
    fn run(&self, x: &[usize], y: &[usize], holders: u8) -> usize {
        let is_long = |label: &&usize| self.extents[**label] > 1;
        let pairs = x.iter().rev().filter(is_long).zip(y.iter().rev().filter(is_long));
        pairs
            .take_while(|(x, y)| x == y && self.holders[**x] == holders)
            .map(|(&label, _)| self.extents[label])
            .product()
    }

    /// The vectors for each element, when vectors run along `run` elements.
    fn vectors(&self, run: usize) -> f64 {
        ((run + self.width - 1) >> self.width.trailing_zeros()) as f64 / run as f64
    }

    fn cycles(&self, inputs: [&[usize]; 2], result: &[usize]) -> f64 {
        let [depth, batch] = [self.sizes[3] * self.sizes[1] * self.sizes[2], self.sizes[7]];
        let kept = self.sizes[5] * self.sizes[6] * batch;
        // Moving a vector's worth between layouts takes about three cycles.
        let moving = |elements: f64| 30.0 + 3.0 * elements / self.width as f64;
        let reduced = kept * (depth * self.vectors(self.run(inputs[0], inputs[1], 3)) + 4.0);
        let batched = self.run(inputs[0], result, 7).min(self.run(inputs[1], result, 7));
        let mut least = reduced.min(kept * (depth + 2.0) * self.vectors(batched));
        for (side, input) in inputs.into_iter().enumerate() {
            let own = IN_RESULT | 1 << side;
            let (columns, rows) = (self.sizes[own as usize], self.sizes[own as usize ^ 3]);
            let each = kept * (depth * (0.5 + 0.5 / rows) + 1.5);
            let (packing, staging) = (moving(columns * depth * batch), moving(kept));
            let [direct, packed, staged] = [(input, result), (result, result), (input, input)]
                .map(|(x, y)| each * self.vectors(self.run(x, y, own)));
            let both = each * self.vectors(columns as usize) + packing + staging;
            least = least.min(direct).min(packed + packing).min(staged + staging).min(both);
        }
        least
    }
}

/// The candidates of all steps in one list, and where each step's start.
type Candidates = (Vec<Candidate>, SmallVec<[usize; 16]>);

fn price(
    extents: &[usize],
    steps: &[Step],
    operands: &[Layout<'_>],
    target: &[isize],
    width: usize,
) -> Candidates {
    let last = &steps[steps.len() - 1];
    let wanted = Candidate::given(&last.labels, target).labels;
    let mut readers: SmallVec<[&Step; 8]> = SmallVec::from_elem(last, steps.len());
    for step in steps {
        for read in &step.inputs {
            if let Source::Step(earlier) = read.source {
                readers[earlier] = step;
            }
        }
    }
    let mut holders: SmallVec<[u8; 64]> = SmallVec::from_elem(0, extents.len());
    let (mut all, mut starts): Candidates =
        (Vec::with_capacity(KEPT_CANDIDATES * steps.len()), SmallVec::from_elem(0, 1));
    let mut own: Vec<Candidate> = Vec::with_capacity(8);
    for (number, step) in steps.iter().enumerate() {
        let given = [0, 1].map(|side| match step.inputs.get(side) {
            Some(Read { source: Source::Operand(position), labels, .. }) => {
                Candidate::given(labels, operands[*position].strides)
            }
            _ => Candidate::given(&[], &[]),
        });
        let inputs = [0, 1].map(|side| match step.inputs.get(side).map(|read| read.source) {
            Some(Source::Step(earlier)) => &all[starts[earlier]..starts[earlier + 1]],
            _ => &given[side..=side],
        });
        let lists = [&inputs[0][0].labels, &inputs[1][0].labels, &step.labels];
        let mut add = |labels: Axes| {
            if own.iter().all(|known| known.labels != labels) {
                own.push(Candidate { labels, cycles: f64::INFINITY, inputs: [0; 2] });
            }
        };
        if number + 1 == steps.len() {
            add(wanted.clone());
        } else {
            orders(lists, &readers[number].labels, &wanted, add);
        }

        for (tensor, labels) in lists.into_iter().enumerate() {
            labels.iter().for_each(|&label| holders[label] |= 1 << tensor);
        }
        let mut sizes = [1.0; 8];
        step.all_labels()
            .iter()
            .for_each(|&label| sizes[holders[label] as usize] *= extents[label] as f64);
        let pricing = Pricing { extents, holders: &holders, sizes, width };
        for candidate in &mut own {
            for (first, a) in inputs[0].iter().enumerate() {
                for (second, b) in inputs[1].iter().enumerate() {
                    let cycles = a.cycles
                        + b.cycles
                        + pricing.cycles([&a.labels, &b.labels], &candidate.labels);
                    if cycles < candidate.cycles {
                        (candidate.cycles, candidate.inputs) = (cycles, [first, second]);
                    }
                }
            }
        }
        lists.into_iter().flatten().for_each(|&label| holders[label] = 0);
        own.sort_by(|x, y| x.cycles.total_cmp(&y.cycles));
        all.extend(own.drain(..).take(KEPT_CANDIDATES));
        starts.push(all.len());
    }
    (all, starts)
}

/// `labels`, with those in `tail` last and in its order.
fn ending_with<'a>(labels: &[usize], tail: impl IntoIterator<Item = &'a usize>) -> Axes {
    let mut last = Axes::new();
    for label in tail {
        if labels.contains(label) && !last.contains(label) {
            last.push(*label);
        }
    }
    let mut order: Axes = labels.iter().copied().filter(|label| !last.contains(label)).collect();
    order.extend_from_slice(&last);
    order
}

/// Offers the orders worth trying for a result, given the labels that the next step keeps.
fn orders(
    [a, b, result]: [&Axes; 3],
    next: &[usize],
    wanted: &[usize],
    mut offer: impl FnMut(Axes),
) {
    for (own, other) in [(b, a), (a, b)] {
        // Vectors can run along this input's own axes as they lie,
        let natural = ending_with(&ending_with(result, other), own);
        // or along those of them that the next step keeps too.
        offer(ending_with(&natural, own.iter().filter(|label| next.contains(label))));
        offer(natural);
    }
    offer(ending_with(result, wanted));
}

fn apply(steps: &mut [Step], (all, starts): &Candidates) {
    let mut chosen: Axes = SmallVec::from_elem(0, steps.len());
    let last = steps.len() - 1;
    for (number, step) in steps.iter_mut().enumerate().rev() {
        let candidate = &all[starts[number] + chosen[number]];
        if number != last {
            step.labels.copy_from_slice(&candidate.labels);
        }
        for (read, choice) in step.inputs.iter_mut().zip(candidate.inputs) {
            if let Source::Step(earlier) = read.source {
                chosen[earlier] = choice;
                read.labels.copy_from_slice(&all[starts[earlier] + choice].labels);
            }
        }
    }
}
