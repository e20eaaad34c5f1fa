//! An order whose labels are cut into ranges, and what running it piece by piece costs.

use fastrand::Rng;

use super::{Graph, Pair};

/// The most labels whose last range may be shorter. Each doubles the kinds of slice to compile.
const MOST_RAGGED: usize = 2;
/// Divisors are sought up to this many pieces.
const MOST_TRIALS: f64 = 4096.0;

/// A slice takes one range of each label. With every label whole there is one slice.
#[derive(Clone, Debug)]
pub(crate) struct Slices {
    /// One slice, fully contracted: its extents are the widths of the ranges.
    pub order: Graph,
    /// The extents of the whole network.
    pub whole: Vec<f64>,
}

impl Slices {
    pub fn new(order: Graph) -> Self {
        let whole = order.extents.clone();
        Self { order, whole }
    }

    /// Another order of the same labels, with the same ranges.
    pub fn with_order(&self, mut order: Graph) -> Self {
        order.extents.clone_from(&self.order.extents);
        let whole = self.whole.clone();
        Self { order, whole }
    }

    /// The same order with every label that joins tensors cut to single values.
    pub fn finest(&self) -> Self {
        let mut finest = self.clone();
        for &label in self.order.legs.iter().flatten().filter(|_| self.order.inputs() > 1) {
            finest.order.extents[label as usize] = 1.0;
        }
        finest
    }

    /// The labels that are cut.
    pub fn labels(&self) -> impl Iterator<Item = usize> {
        (0..self.whole.len()).filter(|&label| self.is_cut(label))
    }

    pub fn is_cut(&self, label: usize) -> bool {
        self.order.extents[label] < self.whole[label]
    }

    fn pieces(&self, label: usize) -> f64 {
        (self.whole[label] / self.order.extents[label]).ceil()
    }

    pub fn count(&self) -> f64 {
        self.labels().map(|label| self.pieces(label)).product()
    }

    /// Whether each tensor differs from slice to slice. The result always counts as such.
    pub fn varying(&self) -> Vec<bool> {
        let inputs = &self.order.legs[..self.order.inputs()];
        let is_cut = |&label: &u32| self.is_cut(label as usize);
        let mut varying: Vec<bool> = inputs.iter().map(|legs| legs.iter().any(is_cut)).collect();
        let uncut = !varying.contains(&true);
        for &[a, b] in &self.order.pairs {
            varying.push(varying[a] || varying[b]);
        }
        if uncut {
            varying.fill(true);
        }
        varying
    }

    /// The multiplications of each step, over all the slices that repeat it.
    pub fn step_costs(&self) -> Vec<f64> {
        let (count, varying) = (self.count(), self.varying());
        let cost = |(&pair, &varies): (&Pair, &bool)| {
            let labels = || self.order.union(pair).map(|(l, _)| l as usize);
            // The slices that differ in the step's own labels share its work. The others repeat it.
            let own: f64 = labels().filter(|&l| self.is_cut(l)).map(|l| self.pieces(l)).product();
            let repeats = if varies && own < count { count / own } else { 1.0 };
            labels().map(|l| self.whole[l]).product::<f64>() * repeats
        };
        let steps = self.order.pairs.iter().zip(&varying[self.order.inputs()..]);
        steps.map(cost).collect()
    }

    pub fn multiplications(&self) -> f64 {
        self.step_costs().iter().fold(0.0, |sum, cost| sum + cost)
    }

    /// For each tensor: its own elements, and the most that are live while it is made, with the
    /// hungrier branch first. Inputs, and results that all slices share, take no room of a slice's.
    fn room(&self, varying: &[bool]) -> Vec<[f64; 2]> {
        let mut room = vec![[0.0_f64; 2]; self.order.inputs()];
        for pair in &self.order.pairs {
            let result = room.len();
            let of = |t: usize| {
                if varying[t] == varying[result] { room[t] } else { [0.0; 2] }
            };
            let ([a, peak_a], [b, peak_b]) = (of(pair[0]), of(pair[1]));
            let size = self.order.size(result);
            let branches = peak_a.max(a + peak_b).min(peak_b.max(b + peak_a));
            room.push([size, branches.max(a + b + size)]);
        }
        room
    }

    /// The most elements of intermediates that are live at once, if no room is wasted.
    pub fn peak(&self) -> f64 {
        let varying = self.varying();
        let room = self.room(&varying);
        let steps = self.order.pairs.iter().zip(&varying[self.order.inputs()..]);
        let read = steps.filter(|step| *step.1).flat_map(|step| *step.0);
        let (mut shared, mut busiest) = (0.0, room[room.len() - 1][1]);
        for [size, peak] in read.filter(|&t| !varying[t]).map(|t| room[t]) {
            (shared, busiest) = (shared + size, busiest.max(peak - size));
        }
        shared + busiest
    }

    /// The same tree, with its steps in the sequence that keeps the fewest elements live.
    pub fn sequenced(&self) -> Vec<Pair> {
        let (inputs, room) = (self.order.inputs(), self.room(&self.varying()));
        let (mut pending, mut backwards) = (vec![room.len() - 1], Vec::new());
        while let Some(tensor) = pending.pop() {
            if let Some(step) = tensor.checked_sub(inputs) {
                backwards.push(step);
                let [a, b] = self.order.pairs[step];
                let surplus = |t: usize| room[t][1] - room[t][0];
                pending.extend(if surplus(a) >= surplus(b) { [a, b] } else { [b, a] });
            }
        }
        let mut numbers: Vec<usize> = (0..room.len()).collect();
        for (new, &old) in backwards.iter().rev().enumerate() {
            numbers[inputs + old] = inputs + new;
        }
        let renumbered = |&step: &usize| self.order.pairs[step].map(|tensor| numbers[tensor]);
        backwards.iter().rev().map(renumbered).collect()
    }

    /// The width after a label's present one: about half, and if possible a divisor of its extent.
    fn narrower(&self, label: usize, may_be_ragged: bool) -> f64 {
        let (whole, width) = (self.whole[label], self.order.extents[label]);
        let fewest = (whole / (width / 2.0).ceil()).ceil();
        let most = if may_be_ragged { 1.5 * fewest } else { whole };
        let trials =
            (0..=(most - fewest).min(MOST_TRIALS) as u32).map(|more| fewest + f64::from(more));
        match trials.into_iter().find(|pieces| whole % pieces == 0.0) {
            Some(pieces) => whole / pieces,
            None if may_be_ragged => (width / 2.0).ceil(),
            None => 1.0,
        }
    }

    pub fn is_ragged(&self, label: usize) -> bool {
        self.is_cut(label) && self.whole[label] % self.order.extents[label] != 0.0
    }

    /// Cuts the label that shrinks the large tensors most for the work that it adds, with `noise`
    /// on each label's merit. It returns false if every label has width one.
    pub fn narrow(&mut self, noise: f64, rng: &mut Rng) -> bool {
        let noisy = |(price, label, width)| (price * (noise * rng.f64()).exp(), label, width);
        let best = self.offers().map(noisy).min_by(|a, b| f64::total_cmp(&a.0, &b.0));
        best.map(|(_, label, width): (f64, usize, f64)| self.order.extents[label] = width).is_some()
    }

    /// Cuts labels in the sequence of their present merit, until the count of slices is `enough`.
    pub fn narrow_until(&mut self, enough: impl Fn(f64) -> bool) {
        let mut offers: Vec<_> = self.offers().collect();
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, label, _) in offers {
            while self.order.extents[label] > 1.0 {
                if enough(self.count()) {
                    return;
                }
                self.narrow_label(label);
            }
        }
    }

    /// Cuts in one pass, until no intermediate has more than `room` elements.
    pub fn squeeze(&mut self, room: f64) {
        let order = &self.order;
        let sizes = order.intermediates().zip(order.inputs()..);
        let mut large: Vec<_> = sizes.filter(|&(size, _)| size > room).collect();
        large.sort_by(|a, b| b.0.total_cmp(&a.0));
        // A label that many of the large tensors hold goes first.
        let mut merits = vec![0_usize; self.whole.len()];
        for &label in large.iter().flat_map(|&(_, tensor)| &order.legs[tensor]) {
            merits[label as usize] += 1;
        }
        for (_, tensor) in large {
            while self.order.size(tensor) > room {
                let labels = self.order.legs[tensor].iter().map(|&label| label as usize);
                let wide = labels.filter(|&label| self.order.extents[label] > 1.0);
                let Some(label) = wide.max_by_key(|&label| merits[label]) else { break };
                self.narrow_label(label);
            }
        }
    }

    /// Narrows a label without adding to the ragged ones.
    fn narrow_label(&mut self, label: usize) {
        self.order.extents[label] = self.narrower(label, self.is_ragged(label));
    }

    /// The labels that can be cut: the price of each for what it gains, the label, and its new width.
    fn offers(&self) -> impl Iterator<Item = (f64, usize, f64)> {
        let order = &self.order;
        // The part of all work, and of the squared sizes of all results, that each label is in.
        let mut shares = vec![[0.0; 2]; self.whole.len()];
        let results = order.inputs()..order.legs.len();
        let largest = results.clone().map(|t| order.size(t)).fold(1.0, f64::max);
        let mut totals = [0.0; 2];
        for (&pair, result) in order.pairs.iter().zip(results) {
            let (cost, weight) = (order.step_cost(pair), (order.size(result) / largest).powi(2));
            order.union(pair).for_each(|(l, _)| shares[l as usize][0] += cost);
            order.legs[result].iter().for_each(|&l| shares[l as usize][1] += weight);
            totals = [totals[0] + cost, totals[1] + weight];
        }
        let spare = self.labels().filter(|&l| self.is_ragged(l)).count() < MOST_RAGGED;
        let candidates = shares.into_iter().enumerate();
        let candidates = candidates.filter(|&(l, share)| share[0] > 0.0 && order.extents[l] > 1.0);
        candidates.map(move |(label, share)| {
            let width = self.narrower(label, spare || self.is_ragged(label));
            let factor = order.extents[label] / width;
            let [work, bulk] = [0, 1].map(|kind| share[kind] / totals[kind]);
            let added = (factor - (factor - 1.0) * work).ln() + 0.02 * factor.ln();
            let gained = 1e-3 - (-bulk * (1.0 - factor.powi(-2))).ln_1p();
            (added / gained, label, width)
        })
    }
}
