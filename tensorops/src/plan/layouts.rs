//! Chooses the axis order of each intermediate, so that the steps around it need no packing.
//!
//! Each result has a few candidate orders. Going up the tree, each candidate is priced with the
//! best candidates of its inputs, and the choices are then read back from the root. Dozens of
//! combinations are priced for each step, so the price looks only at the tensors' fastest labels.

use smallvec::SmallVec;

use super::{Read, Schedule, Source, Step};
use crate::cpu::cost;
use crate::notation::Axes;
use crate::storage::Layout;

// Which tensors of a step hold a label, as bits.
const IN_FIRST: u8 = 1;
const IN_SECOND: u8 = 2;
const IN_RESULT: u8 = 4;
const SUMMED: u8 = IN_FIRST | IN_SECOND;
const BATCH: u8 = SUMMED | IN_RESULT;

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

    /// The cycles to move `elements` between `other`, and a layout whose vectors run along the
    /// fastest labels of `own` that have these holders.
    fn moving(&self, elements: f64, own: &[usize], other: &[usize], holders: u8) -> f64 {
        let lanes = self.run(own, own, holders);
        let is_lane = |label: &usize| {
            let mut lanes = own.iter().rev().take_while(|&&label| self.holders[label] == holders);
            lanes.any(|lane| lane == label)
        };
        // A transposition is as full as the run that `other` has beside the lanes.
        let beside = other.iter().rev().take_while(|label| !is_lane(label));
        let beside: usize = beside.map(|&label| self.extents[label]).product();
        let transposed = cost::TYPICAL_MOVE * self.vectors(beside) * self.width as f64;
        let gathered = cost::TYPICAL_MOVE + cost::WINDOW * beside.min(self.width) as f64;
        cost::MOVE + elements * self.vectors(lanes) * transposed.min(gathered)
    }

    fn cycles(&self, inputs: [&[usize]; 2], result: &[usize]) -> f64 {
        let size = |holders: u8| self.sizes[holders as usize];
        let depth = size(SUMMED) * size(IN_FIRST) * size(IN_SECOND);
        let kept = size(IN_RESULT | IN_FIRST) * size(IN_RESULT | IN_SECOND) * size(BATCH);
        // Where vectors multiply vectors, each product takes two loads.
        let by_vectors = 2.0 * cost::LOAD * depth;
        let summed = self.run(inputs[0], inputs[1], SUMMED);
        let reduced = by_vectors * self.vectors(summed) + cost::LANE_SUM + cost::STORED_SUM;
        let batched = self.run(inputs[0], result, BATCH).min(self.run(inputs[1], result, BATCH));
        let mut least = kept * reduced.min((by_vectors + cost::STORED_SUM) * self.vectors(batched));
        for (input, own) in inputs.into_iter().zip([IN_FIRST, IN_SECOND].map(|one| one | IN_RESULT))
        {
            let (columns, rows) = (size(own), size(own ^ SUMMED));
            // Each row and each column of a tile is loaded once for all its products.
            let tiles = |run: usize| {
                let vectors = self.vectors(run);
                let product = cost::FMA.max(cost::LOAD * (1.0 / rows + 1.0 / (columns * vectors)));
                kept * vectors * (depth * product + cost::STORED_SUM)
            };
            let operand = columns * depth * size(BATCH);
            least = least.min(tiles(self.run(input, result, own)));
            let moves =
                |elements: f64| cost::MOVE + cost::TYPICAL_MOVE * elements / self.width as f64;
            least = least.min(
                tiles(columns as usize)
                    + cost::UNKNOWN_MOVE_FACTOR * (moves(operand) + moves(kept)),
            );
            for (elements, lanes, other) in [(operand, result, input), (kept, input, result)] {
                let tiles = tiles(self.run(lanes, lanes, own));
                if tiles + moves(elements) < least {
                    least = least.min(tiles + self.moving(elements, lanes, other, own));
                }
            }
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
    // For each label, the last step that reads it. The result's come later, in their order.
    let mut lifetimes: SmallVec<[usize; 64]> = SmallVec::from_elem(0, extents.len());
    for (number, step) in steps.iter().enumerate() {
        step.inputs
            .iter()
            .flat_map(|read| &read.labels)
            .for_each(|&label| lifetimes[label] = number);
    }
    (steps.len()..).zip(&wanted).for_each(|(end, &label)| lifetimes[label] = end);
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
            orders(inputs, &step.labels, &lifetimes, extents, add);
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

/// Offers the orders worth trying for a result, given its inputs' candidates.
fn orders(
    inputs: [&[Candidate]; 2],
    result: &[usize],
    lifetimes: &[usize],
    extents: &[usize],
    mut offer: impl FnMut(Axes),
) {
    // With the labels that are summed last running fastest, later steps can keep the same lanes.
    let mut lasting = Axes::from_slice(result);
    lasting.sort_unstable_by_key(|&label| (lifetimes[label], extents[label], label));
    for [own, other] in [[inputs[1], inputs[0]], inputs] {
        let is_own = |label: &&usize| !other[0].labels.contains(label);
        // Vectors can run along this input's own axes as they lie,
        for candidate in own {
            offer(ending_with(&lasting, candidate.labels.iter().filter(is_own)));
        }
        // or, after a move, along the most lasting of them or the longest.
        let moved = ending_with(&lasting, lasting.iter().filter(is_own));
        let longest = lasting.iter().filter(is_own).max_by_key(|&&label| extents[label]);
        offer(ending_with(&moved, longest));
        offer(moved);
    }
    offer(lasting);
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
