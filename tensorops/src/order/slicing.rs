//! Chooses slices together with the order: cut a label, let the tree adapt, and try other cuts.

use fastrand::Rng;

use super::anneal::{HOT, Round, WARM};
use super::search::greedy_order;
use super::{Budget, Graph, Searcher, Slices};

/// The steps for each tensor that let a tree adapt to one more cut.
const SWEEPS: u64 = 24;
const LONGEST_SERIES: u64 = 64;
/// The rest of the budget is for settling the plan.
const UNTIL: f64 = 0.97;
/// Compiling a step takes about as long as visiting this many legs.
const LEGS_PER_COMPILED_STEP: u64 = 512;

/// A bound on memory.
pub(crate) struct Cap<'a> {
    pub bytes: f64,
    pub element_bytes: f64,
    /// The bytes that a run really takes.
    pub need: &'a dyn Fn(&Slices) -> f64,
}

impl Cap<'_> {
    /// Cuts labels until a run fits, leaving the order as it is.
    pub fn fit(&self, mut slices: Slices, budget: &mut Budget) -> Option<Slices> {
        let rng = &mut Rng::with_seed(0);
        // Asking is dear, so it waits until the intermediates alone fit, and then grows rarer.
        let (mut asked, mut skip) = (0, 0);
        let (legs, mut visited) = (slices.order.leg_count(), 0);
        while budget.allows_care(&mut visited, legs) {
            if self.may_fit(&slices) && skip == 0 {
                if self.fits(&slices) {
                    return Some(slices);
                }
                asked += 1;
                skip = 1 << (asked / 4);
                visited += LEGS_PER_COMPILED_STEP * slices.order.pairs.len() as u64;
            }
            if !slices.narrow(0.0, rng) || slices.count().is_infinite() {
                return self.fits(&slices).then_some(slices);
            }
            skip -= u64::from(skip > 0);
        }
        self.fit_in_haste(slices, budget)
    }

    /// Cuts many labels at a time, and so perhaps more than it must.
    fn fit_in_haste(&self, mut slices: Slices, budget: &mut Budget) -> Option<Slices> {
        let (mut room, mut divisor) = (self.bytes / self.element_bytes, 2.0);
        while room >= 1.0 {
            slices.squeeze(room);
            budget.spend(0);
            if slices.count().is_infinite() {
                return None;
            }
            if self.may_fit(&slices) && self.fits(&slices) {
                return Some(slices);
            }
            room = room.min(slices.order.largest()) / divisor;
            divisor *= 2.0;
        }
        Some(slices.finest()).filter(|finest| self.fits(finest))
    }

    fn may_fit(&self, slices: &Slices) -> bool {
        slices.peak() * self.element_bytes <= self.bytes
    }

    fn fits(&self, slices: &Slices) -> bool {
        (self.need)(slices) <= self.bytes
    }
}

impl Searcher<'_> {
    /// The best order so far, in the sequence that needs the least memory.
    pub fn unsliced(&self) -> Slices {
        self.sequence(&Slices::new(self.best.clone()))
    }

    fn sequence(&self, slices: &Slices) -> Slices {
        slices.with_order(self.network.after(&slices.sequenced()))
    }

    /// Spends the whole budget on an order and slices that fit `cap`.
    pub fn within(&mut self, cap: &Cap) -> Option<Slices> {
        self.improve(0.25);
        let mut best = cap.fit(self.unsliced(), &mut self.budget)?;
        if self.budget.used() >= 1.0 {
            return Some(best);
        }
        if best.count() == 1.0 {
            self.improve(0.99);
            let better = cap.fit(self.unsliced(), &mut self.budget);
            let better = better.filter(|new| self.price(new) < self.price(&best));
            return Some(better.unwrap_or(best));
        }
        // Here the simplifying steps matter only if they leave too little to rearrange.
        let whole = self.best_core.inputs() < 16;
        let (network, start) = match whole {
            true => (self.network.clone(), self.best.clone()),
            false => (self.simplified.core.clone(), self.best_core.clone()),
        };
        let overhead = (cap.need)(&best) - best.peak() * cap.element_bytes;
        let mut room = ((cap.bytes - overhead) / cap.element_bytes).max(best.peak());
        // Orders of equal cost can slice very differently, so series of trials from new orders
        // take turns with series from the best trial so far.
        let mut leader = (f64::INFINITY, Slices::new(start));
        for series in 0_u64.. {
            let mut current = leader.clone();
            if series % 3 != 0 {
                current = (f64::INFINITY, self.new_start(&network, series));
            }
            for _ in 0..(2 + series / 3).min(LONGEST_SERIES) {
                if self.budget.used() >= UNTIL {
                    return Some(best);
                }
                let Some(trial) = self.vary(&current.1, &network, room) else {
                    continue;
                };
                let price = self.price(&trial);
                if price < self.price(&best) * 0.999 {
                    let pairs = &trial.order.pairs;
                    let order =
                        if whole { network.after(pairs) } else { self.simplified.expand(pairs) };
                    let fitted = cap.fit(self.sequence(&trial.with_order(order)), &mut self.budget);
                    self.budget.spend(256 * self.network.inputs() as u64);
                    let Some(better) = fitted.filter(|new| self.price(new) < self.price(&best))
                    else {
                        // The estimate was too hopeful.
                        room = (0.97 * room).max(best.peak());
                        continue;
                    };
                    best = better;
                }
                if price < leader.0 {
                    leader = (price, trial.clone());
                }
                if price < 1.05 * current.0 {
                    current = (price, trial);
                }
            }
        }
        Some(best)
    }

    /// A whole order that is annealed anew, now and then for narrow tensors and not for cost.
    fn new_start(&mut self, network: &Graph, series: u64) -> Slices {
        let tariff = self.objective.tariff();
        let round = Round {
            tariff: if self.rng.u8(..3) == 0 { tariff.capped(1.0) } else { tariff },
            temperature: HOT,
            population: 1,
            steps: SWEEPS * (8 + 2 * series) * network.inputs() as u64,
            until: UNTIL,
        };
        let start = greedy_order(network, 2.0 * self.rng.f64());
        Slices::new(network.after(&round.run(&start, &mut self.budget, &mut self.rng)))
    }

    fn price(&self, slices: &Slices) -> f64 {
        let per_element = self.objective.tariff().per_element;
        slices.multiplications() + per_element * slices.count() * slices.order.written()
    }

    /// Undoes a few cuts, then anneals and cuts in turn until the intermediates fit in `room`.
    fn vary(&mut self, slices: &Slices, network: &Graph, room: f64) -> Option<Slices> {
        let (mut slices, cut) = (slices.clone(), Vec::from_iter(slices.labels()));
        for _ in 0..self.rng.usize(1..=3).min(cut.len()) {
            let label = cut[self.rng.usize(..cut.len())];
            slices.order.extents[label] = slices.whole[label];
        }
        let steps = SWEEPS * network.inputs() as u64;
        let (noise, squeeze) = (self.rng.f64(), self.rng.bool());
        let mut network = network.clone();
        while self.budget.used() < UNTIL {
            let widest = slices.order.largest() * if squeeze { 0.5 } else { 1.0 };
            let round = Round {
                tariff: self.objective.tariff().capped(widest.max(room / 3.0)),
                temperature: WARM * (0.5 + self.rng.f64()),
                population: 1,
                steps,
                until: UNTIL,
            };
            network.extents.clone_from(&slices.order.extents);
            slices.order =
                network.after(&round.run(&slices.order, &mut self.budget, &mut self.rng));
            self.budget.spend(steps / 2);
            if slices.peak() <= room {
                return Some(slices);
            }
            if !slices.narrow(noise, &mut self.rng) {
                return None;
            }
        }
        None
    }
}
