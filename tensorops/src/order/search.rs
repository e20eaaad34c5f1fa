//! The whole search: a quick order, rounds of annealing on the simplified network, and an exact
//! finish.

use fastrand::Rng;

use super::anneal::{HOT, Round, WARM};
use super::budget::Budget;
use super::subsets::{self, TIE_BREAK};
use super::tree::Tariff;
use super::{Graph, Pair, exact, greedy, resolve};

/// Up to this many tensors, a search with no budget tries for the exact optimum...
const HAND_WRITTEN: usize = 24;
/// ...with at least this many steps of the exact search, a few hundredths of a second.
const EXACT_WORK: u64 = 1 << 22;
/// The same for a search with a budget.
const WITHIN_REACH: usize = 32;
/// The steps of the exact search that take as long as one of annealing.
const EXACT_STEPS_PER_STEP: u64 = 16;
/// A round with this many steps for each tensor starts anew, not where the last one ended.
const FRESH_START: u64 = 2048;

/// What a search makes small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchObjective {
    /// The multiplications of all steps.
    #[default]
    Multiplications,
    /// The elements of the largest intermediate, and among equals the multiplications.
    LargestIntermediate,
    /// An estimate of the time on this library's kernels: the multiplications, plus 32 for every
    /// element of an intermediate, which has to be written and read again.
    Time,
}

impl SearchObjective {
    pub(super) fn tariff(self) -> Tariff {
        match self {
            Self::Multiplications => Tariff::FREE,
            Self::LargestIntermediate => Tariff::FREE.capped(1.0),
            Self::Time => Tariff { per_element: 32.0, ..Tariff::FREE },
        }
    }

    /// Lower is better.
    fn rank(self, order: &Graph) -> (f64, f64) {
        match self {
            Self::LargestIntermediate => (order.largest(), order.cost()),
            _ => (self.tariff().score(order), order.written()),
        }
    }
}

/// A network after the steps that are cheap and enlarge nothing, such as absorbing vectors and
/// matrices or joining two tensors along parallel labels. No wide cut of any order gets wider by
/// taking those first, and the annealer has far fewer tensors to move.
pub(super) struct Simplified {
    start: Graph,
    /// What is left, with the same labels.
    pub core: Graph,
}

impl Simplified {
    /// `cost` is that of some order for the whole network.
    pub fn new(network: &Graph, cost: f64) -> Self {
        let cheap = cost / 1024.0 / network.inputs() as f64;
        let mut start = network.clone();
        greedy::contract_by(&mut start, |graph, pair @ [a, b]| {
            let shrinks = graph.volume(graph.result(pair)) <= graph.size(a).max(graph.size(b));
            Some(graph.step_cost(pair)).filter(|&cost| shrinks && cost <= cheap)
        });
        let legs = start.remaining().into_iter().map(|t| start.legs[t].clone());
        let core = Graph::from_legs(legs.collect(), start.open.clone(), start.extents.clone());
        Self { start, core }
    }

    /// The whole network after an order for the core.
    pub fn expand(&self, pairs: &[Pair]) -> Graph {
        self.start.after(pairs)
    }
}

pub(crate) struct Searcher<'a> {
    pub(super) network: &'a Graph,
    pub(super) objective: SearchObjective,
    pub budget: Budget<'a>,
    pub(super) rng: Rng,
    /// The network, fully contracted in the best order so far.
    pub(super) best: Graph,
    pub(super) simplified: Simplified,
    /// The same for the simplified network's core.
    pub(super) best_core: Graph,
}

impl<'a> Searcher<'a> {
    /// Starts from quick orders, which take no part of the budget's steps.
    pub fn new(
        network: &'a Graph,
        objective: SearchObjective,
        budget: Budget<'a>,
        seed: u64,
    ) -> Self {
        let best = quick(network, objective);
        let simplified = Simplified::new(network, best.cost());
        let best_core = match simplified.core.inputs() == network.inputs() {
            true => best.clone(),
            false => quick(&simplified.core, objective),
        };
        let mut searcher = Self {
            network,
            objective,
            budget,
            rng: Rng::with_seed(seed),
            best,
            simplified,
            best_core,
        };
        searcher.offer(searcher.simplified.expand(&searcher.best_core.pairs));
        searcher
    }

    pub fn into_pairs(self) -> Vec<Pair> {
        self.best.pairs
    }

    fn offer(&mut self, order: Graph) {
        if self.objective.rank(&order) < self.objective.rank(&self.best) {
            self.best = order;
        }
        self.budget.best = self.best.cost();
    }

    /// Searches until the part `until` of the budget is used, or the best order is proven.
    pub fn improve(&mut self, until: f64) {
        let tariff = self.objective.tariff();
        if self.objective == SearchObjective::LargestIntermediate {
            self.lower(tariff, 0.6 * until);
            return self.lower(Tariff::FREE.capped(self.best.largest()), until);
        }
        let proportionate = self.budget.is_proportionate();
        let reach = if proportionate { HAND_WRITTEN } else { WITHIN_REACH };
        if tariff == Tariff::FREE && self.network.inputs() <= reach {
            let floor = if proportionate { EXACT_WORK } else { 0 };
            if self.prove(|budget, steps| steps < floor || budget.used() < 0.7 * until) {
                return;
            }
        }
        self.lower(tariff, until);
    }

    /// Finds the fewest multiplications, unless `proceed` refuses or the network is too large.
    /// `proceed` is told the exact search's steps so far.
    pub fn prove(&mut self, proceed: impl Fn(&Budget, u64) -> bool) -> bool {
        let network = self.network.part(&self.network.remaining());
        let tensors = network.inputs();
        if tensors > exact::MOST_TENSORS {
            return false;
        }
        // The tighter the bound, the fewer subsets there are. This round is not held to the budget.
        let round = Round {
            tariff: Tariff::FREE,
            temperature: HOT,
            population: 1,
            steps: (tensors.pow(2) << (tensors / 4).min(6)) as u64 / 4 + 1,
            until: 1.0,
        };
        let mut own = Budget { steps: Some(u64::MAX), ..Budget::default() };
        let pairs = round.run(&self.best, &mut own, &mut self.rng);
        self.offer(self.network.after(&pairs));

        let (budget, mut steps, mut counted) = (&mut self.budget, 0, 0);
        let pairs = exact::cheapest(&network, self.best.cost(), |more| {
            steps += more;
            if steps - counted < 1 << 14 {
                return true;
            }
            budget.spend((steps - counted) / EXACT_STEPS_PER_STEP);
            counted = steps;
            !budget.stopped && proceed(budget, steps)
        });
        pairs.is_some_and(|pairs| {
            self.best = self.network.after(&pairs);
            true
        })
    }

    fn lower(&mut self, tariff: Tariff, until: f64) {
        let tensors = self.network.inputs();
        if tensors <= subsets::MOST_TENSORS {
            let charge = |size| tariff.charge(size) + TIE_BREAK * size;
            let (pairs, _) = subsets::cheapest(tensors, self.network.bonds(), charge);
            return self.offer(self.network.after(&pairs));
        }
        let used = self.budget.used();
        let at = |part: f64| used + part * (until - used);
        self.anneal_core(tariff, at(0.95));
        // On the whole network, where the simplifying steps may move too.
        let round = Round {
            tariff,
            temperature: WARM,
            population: 1,
            steps: 2048 * tensors as u64,
            until: at(0.975),
        };
        if self.budget.used() < round.until {
            let pairs = round.run(&self.best, &mut self.budget, &mut self.rng);
            self.offer(self.network.after(&pairs));
        }
        if self.budget.used() < until {
            let pairs =
                resolve::improve(&self.best, tariff, &mut self.budget, until, &mut self.rng);
            self.offer(self.network.after(&pairs));
        }
    }

    /// Each round is longer than the one before: small networks gain from many starts, large
    /// ones from one slow cooling, and an early stop finds a finished order.
    fn anneal_core(&mut self, tariff: Tariff, until: f64) {
        let tensors = self.best_core.inputs() as u64;
        let (used, taken) = (self.budget.used(), self.budget.taken);
        if used >= until {
            return;
        }
        let (mut sweeps, mut order) = (8, greedy_order(&self.simplified.core, 1.0));
        while self.budget.used() < until && tensors > 2 {
            let now = self.budget.used();
            let rate = (self.budget.taken - taken) as f64 / (now - used);
            let last = 3.0 * (sweeps * tensors) as f64 > rate * (until - now);
            let mut population = (sweeps as f64 / 128.0).sqrt().clamp(1.0, 64.0) as usize;
            if self.budget.steps.is_none() && self.budget.time.is_some() && sweeps >= 64 {
                // The clock already makes the result vary, so the threads may shape it too.
                population = population.next_multiple_of(rayon::current_num_threads());
            }
            let round = Round {
                tariff,
                // No one temperature suits every network.
                temperature: if sweeps < 64 { WARM } else { HOT * (1.0 - 0.6 * self.rng.f64()) },
                population,
                steps: if last { 4 } else { 1 } * sweeps * tensors,
                until,
            };
            let core = &self.simplified.core;
            // The order as written can be good and yet a dead end, so the rounds go their own way,
            // and return to it only if they have not caught up by the last.
            if last && tariff.score(&self.best_core) < tariff.score(&order) / 4.0 {
                order = self.best_core.clone();
            } else if sweeps >= FRESH_START {
                order = greedy_order(core, 2.0 * self.rng.f64());
            }
            order = core.after(&round.run(&order, &mut self.budget, &mut self.rng));
            self.offer(self.simplified.expand(&order.pairs));
            if tariff.score(&order) < tariff.score(&self.best_core) {
                self.best_core = order.clone();
            }
            let growth = if sweeps < FRESH_START { sweeps } else { sweeps / 2 };
            sweeps = (sweeps + growth).min(1 << 24);
        }
    }
}

pub(super) fn greedy_order(network: &Graph, appetite: f64) -> Graph {
    let mut order = network.clone();
    greedy::finish(&mut order, appetite);
    order
}

/// The better of a greedy order and the order as written, which sweeps a lattice row by row.
fn quick(network: &Graph, objective: SearchObjective) -> Graph {
    let best = greedy_order(network, 1.0);
    let (bound, mut written, mut last) = (best.cost().min(f64::MAX), network.clone(), 0);
    for next in 1..network.inputs() {
        if written.step_cost([last, next]) > bound {
            return best;
        }
        last = written.contract([last, next]);
    }
    match objective.rank(&written) < objective.rank(&best) {
        true => written,
        false => best,
    }
}
