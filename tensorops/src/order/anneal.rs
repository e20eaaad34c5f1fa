//! One round of annealing: a population of trees cools together, and now and then the worst are
//! replaced by copies of the best.

use fastrand::Rng;

use super::budget::Budget;
use super::graph::Legs;
use super::legs::{Bits, LegSet};
use super::moves::walk;
use super::tree::{Tariff, Tree};
use super::{Graph, Pair};

/// A temperature at which a tree forgets its shape, and one at which only details change.
pub(super) const HOT: f64 = 1.2;
pub(super) const WARM: f64 = 0.3;
const COLD: f64 = 0.06;
/// The last part of a round takes improvements only.
const QUENCH: f64 = 0.96;
const SELECTIONS: f64 = 12.0;
/// The most steps of one tree between two looks at the clock: under a millisecond.
const BATCH: u64 = 4096;

#[derive(Clone, Copy)]
pub(super) struct Round {
    pub tariff: Tariff,
    pub temperature: f64,
    pub population: usize,
    /// It ends after this many steps of all trees together...
    pub steps: u64,
    /// ...or when this part of the budget is used, cooling faster if it must.
    pub until: f64,
}

impl Round {
    /// An order that scores no worse than `start`, a fully contracted graph.
    pub fn run(self, start: &Graph, budget: &mut Budget, rng: &mut Rng) -> Vec<Pair> {
        match Powers::of(start) {
            _ if start.inputs() < 3 => start.pairs.clone(),
            Some(powers) if powers.bits() <= 256 => self.on_bits::<4>(start, &powers, budget, rng),
            Some(powers) if powers.bits() <= 512 => self.on_bits::<8>(start, &powers, budget, rng),
            Some(powers) if powers.bits() <= 1024 => {
                self.on_bits::<16>(start, &powers, budget, rng)
            }
            Some(powers) if powers.bits() <= 4096 => {
                self.on_bits::<64>(start, &powers, budget, rng)
            }
            _ => self.cool(Tree::<Legs>::of_lists(start, self.tariff), budget, rng),
        }
    }

    fn on_bits<const WORDS: usize>(
        self,
        start: &Graph,
        powers: &Powers,
        budget: &mut Budget,
        rng: &mut Rng,
    ) -> Vec<Pair> {
        let table = std::iter::successors(Some(1.0), |power| Some(power * powers.base));
        let table: Vec<f64> = table.take(powers.bits() as usize + 1).collect();
        let bits = |&label: &u32| powers.starts[label as usize]..powers.starts[label as usize + 1];
        let legs = |labels: &[u32]| labels.iter().flat_map(bits).collect::<Bits<WORDS>>();
        self.cool(Tree::new(start, legs, &table, self.tariff), budget, rng)
    }

    fn cool<L: LegSet>(self, start: Tree<L>, budget: &mut Budget, rng: &mut Rng) -> Vec<Pair> {
        let mut best = (start.score(), start);
        let member = |_| (best.clone(), rng.fork());
        let mut members: Vec<_> = (0..self.population).map(member).collect();
        let batch = (self.steps / self.population as u64 / 32).clamp(1, BATCH);
        let (taken, used) = (budget.taken, budget.used());
        let mut selections = 0.0;
        loop {
            let by_steps = (budget.taken - taken) as f64 / self.steps as f64;
            let by_budget = match budget.used() {
                now if now < self.until => (now - used) / (self.until - used),
                _ => 1.0,
            };
            let done = by_steps.max(by_budget);
            if done >= 1.0 || done * SELECTIONS >= selections + 1.0 {
                selections += 1.0;
                members.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
                if members[0].0.0 < best.0 {
                    best = members[0].0.clone();
                }
                for rank in 0..self.population / 4 {
                    members[self.population - 1 - rank].0 = members[rank].0.clone();
                }
            }
            if done >= 1.0 {
                return best.1.pairs();
            }
            let cooled = self.temperature * (COLD / self.temperature).powf(done / QUENCH);
            let temperature = if done < QUENCH { cooled } else { 1e-6 };
            let advance = |((score, tree), rng): &mut ((f64, Tree<L>), Rng)| {
                *score = walk(tree, batch, temperature, rng);
            };
            if budget.parallel && self.population > 1 {
                tensorops_threads::for_each(members.iter_mut(), advance);
            } else {
                members.iter_mut().for_each(advance);
            }
            budget.spend(batch * self.population as u64);
        }
    }
}

/// The extents as powers of the least of them: label `l` takes the bits `starts[l]..starts[l + 1]`.
struct Powers {
    base: f64,
    starts: Vec<u32>,
}

impl Powers {
    fn of(graph: &Graph) -> Option<Self> {
        let mut extents = vec![1.0; graph.extents.len()];
        for &label in graph.legs[..graph.inputs()].iter().flatten() {
            extents[label as usize] = graph.extents[label as usize];
        }
        let wide = extents.iter().copied().filter(|&extent| extent > 1.0);
        let base = wide.reduce(f64::min).unwrap_or(2.0);
        let (mut starts, mut bits) = (vec![0], 0);
        for extent in extents {
            let mut power = 1.0;
            while power < extent {
                (power, bits) = (power * base, bits + 1);
            }
            starts.push((power == extent).then_some(bits)?);
        }
        Some(Self { base, starts })
    }

    fn bits(&self) -> u32 {
        self.starts[self.starts.len() - 1]
    }
}
