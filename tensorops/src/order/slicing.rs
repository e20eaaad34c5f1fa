//! Chooses slices together with the order: cut a label, let the tree adapt, and try other cuts.

use fastrand::Rng;

use super::anneal::{Round, WARM};
use super::{Graph, Searcher, Slices};

/// The steps for each tensor that let a tree adapt to one more cut.
const SWEEPS: u64 = 24;

/// A bound on memory.
pub(crate) struct Cap<'a> {
    pub bytes: f64,
    pub element_bytes: f64,
    /// The bytes that a run really takes.
    pub need: &'a dyn Fn(&Slices) -> f64,
}

impl Cap<'_> {
    /// Cuts labels until a run fits, leaving the order as it is.
    pub fn fit(&self, mut slices: Slices) -> Option<Slices> {
        let rng = &mut Rng::with_seed(0);
        // Asking is dear, so it waits until the intermediates alone fit, and then grows rarer.
        let (mut asked, mut skip) = (0, 0);
        loop {
            let may_fit = slices.peak() * self.element_bytes <= self.bytes;
            if may_fit && skip == 0 {
                if (self.need)(&slices) <= self.bytes {
                    return Some(slices);
                }
                asked += 1;
                skip = 1 << (asked / 4);
            }
            if !slices.narrow(0.0, rng) || slices.count().is_infinite() {
                return ((self.need)(&slices) <= self.bytes).then_some(slices);
            }
            skip -= u64::from(skip > 0);
        }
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
        self.improve(0.4);
        let mut best = cap.fit(self.unsliced())?;
        if best.count() == 1.0 {
            self.improve(0.99);
            let better = cap
                .fit(self.unsliced())
                .filter(|new| self.price(new) < self.price(&best));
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
        let mut current = best.with_order(start.clone());
        let (mut current_price, mut attempts) = (f64::INFINITY, 0);
        while self.budget.used() < 0.97 {
            let mut trial = current.clone();
            let cut: Vec<usize> = trial.labels().collect();
            if attempts % 64 == 0 {
                (trial, current_price) = (Slices::new(start.clone()), f64::INFINITY);
            } else {
                for _ in 0..self.rng.usize(1..=3).min(cut.len()) {
                    let label = cut[self.rng.usize(..cut.len())];
                    trial.order.extents[label] = trial.whole[label];
                }
            }
            attempts += 1;
            if !self.descend(&mut trial, &network, room) {
                continue;
            }
            let price = self.price(&trial);
            if price < self.price(&best) * 0.999 {
                let pairs = &trial.order.pairs;
                let order = if whole {
                    network.after(pairs)
                } else {
                    self.simplified.expand(pairs)
                };
                let full = self.sequence(&trial.with_order(order));
                let fitted = cap.fit(full.clone());
                self.budget.spend(256 * self.network.inputs() as u64);
                match fitted.filter(|new| self.price(new) < self.price(&best)) {
                    Some(better) => best = better,
                    // The estimate was too hopeful.
                    None => {
                        room = (0.97 * room).max(best.peak());
                        continue;
                    }
                }
            }
            if price < 1.05 * current_price {
                (current, current_price) = (trial, price);
            }
        }
        Some(best)
    }

    fn price(&self, slices: &Slices) -> f64 {
        let per_element = self.objective.tariff().per_element;
        slices.multiplications() + per_element * slices.count() * slices.order.written()
    }

    /// Anneals and cuts in turn until the intermediates fit in `room` elements.
    fn descend(&mut self, slices: &mut Slices, network: &Graph, room: f64) -> bool {
        let steps = SWEEPS * network.inputs() as u64;
        let (noise, squeeze) = (self.rng.f64(), self.rng.bool());
        let mut network = network.clone();
        while self.budget.used() < 0.97 {
            let widest = slices.order.largest() * if squeeze { 0.5 } else { 1.0 };
            let round = Round {
                tariff: self.objective.tariff().capped(widest.max(room / 3.0)),
                temperature: WARM * (0.5 + self.rng.f64()),
                population: 1,
                steps,
                until: 0.97,
            };
            network.extents.clone_from(&slices.order.extents);
            slices.order =
                network.after(&round.run(&slices.order, &mut self.budget, &mut self.rng));
            self.budget.spend(steps / 2);
            if slices.peak() <= room {
                return true;
            }
            if !slices.narrow(noise, &mut self.rng) {
                return false;
            }
        }
        false
    }
}
