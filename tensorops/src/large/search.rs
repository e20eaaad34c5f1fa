//! The options of a search, and the plan that comes of them.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::cap::{Limit, bytes_of};
use super::{Cluster, Network, Plan};
use crate::cpu::Element;
use crate::error::{Error, refuse};
use crate::order::{Budget, Pair, Report, SearchObjective, SearchProgress, Searcher, Slices};
use crate::scalar::Scalar;

/// To leave room for several slices at once, slices are cut further for this much more work...
const CHEAP: f64 = 1.05;
/// ...while each keeps this many multiplications.
const AMPLE: f64 = (1 << 24) as f64;
/// Without a budget, an exact search gives up after about half a minute.
const MOST_EXACT_STEPS: u64 = 1 << 31;

enum Method {
    Anneal,
    Exact,
    Pairs(Vec<Pair>),
    Path(Vec<Pair>),
}

/// The options of a search for a [`Plan`], from [`Network::search`].
///
/// With neither [`time`](Self::time) nor [`steps`](Self::steps), the search takes steps in
/// proportion to the cost of the contraction, and a few seconds at most. It runs on the current
/// rayon pool, and ends early once it has proven an order the cheapest.
///
/// ```
/// use tensorops::prelude::*;
///
/// let chain: Vec<_> = (0..40).map(|i| vec![i, i + 1]).collect();
/// let net = Network::new(&chain, &[0, 40], &[64; 41])?;
/// let plan = net.search().steps(10_000).max_bytes::<f64>(1 << 20).seed(1).plan()?;
/// assert_eq!(plan.multiplications(), 39.0 * 64.0 * 64.0 * 64.0);
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a search does nothing until `plan` is called"]
pub struct Search<'a> {
    network: Network,
    method: Method,
    objective: SearchObjective,
    time: Option<Duration>,
    steps: Option<u64>,
    seed: u64,
    report: Option<Report<'a>>,
    limit: Option<Limit>,
    min_slices: usize,
    cluster: Option<Cluster>,
}

impl<'a> Search<'a> {
    pub(super) fn new(network: Network) -> Self {
        Self {
            network,
            method: Method::Anneal,
            objective: SearchObjective::default(),
            time: None,
            steps: None,
            seed: 0,
            report: None,
            limit: None,
            min_slices: 1,
            cluster: None,
        }
    }

    /// Searches for this long.
    pub fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Searches for this many steps, each about a tenth of a microsecond of one core. The same
    /// steps and seed give the same plan on any number of threads. Zero gives a greedy order.
    pub fn steps(self, steps: u64) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Seeds the search's random choices. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Chooses what to make small. The default is the multiplications.
    pub fn objective(self, objective: SearchObjective) -> Self {
        Self { objective, ..self }
    }

    /// Calls `report` on this thread about once a millisecond. `Break` ends the search with the
    /// best plan so far.
    pub fn progress(self, report: impl FnMut(SearchProgress) -> ControlFlow<()> + 'a) -> Self {
        Self { report: Some(Box::new(report)), ..self }
    }

    /// Insists on the fewest multiplications of any order. It is an error if the network is beyond
    /// reach, which starts at about 30 tensors, or if `time` or `steps` run out first.
    pub fn exact(self) -> Self {
        Self { method: Method::Exact, ..self }
    }

    /// Takes this order, in the numbering of [`Plan::pairs`], and chooses only the slices.
    pub fn pairs(self, pairs: &[[usize; 2]]) -> Self {
        Self { method: Method::Pairs(pairs.to_vec()), ..self }
    }

    /// Takes this order, in the numbering of [`Plan::path`], and chooses only the slices.
    pub fn path(self, path: &[[usize; 2]]) -> Self {
        Self { method: Method::Path(path.to_vec()), ..self }
    }

    /// Bounds all that a run on elements `T` allocates at once, its result included, by slicing
    /// labels where needed.
    pub fn max_bytes<T: Scalar>(self, bytes: usize) -> Self {
        let (bytes, element) = (bytes as f64, Element::of::<T>());
        Self { limit: Some(Limit { bytes, element }), ..self }
    }

    /// Makes at least this many slices, if the labels allow.
    pub fn min_slices(self, min_slices: usize) -> Self {
        Self { min_slices, ..self }
    }

    /// Searches on every process of the cluster, each from a seed of its own, and gives all of
    /// them the best plan. Its runs and their backward passes then share the slices.
    pub fn on(self, cluster: &Cluster) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }

    /// Runs the search.
    ///
    /// # Errors
    /// If a given order is not one, the cap cannot be met, an exact search cannot finish, or
    /// another process of the cluster fails or has another network.
    pub fn plan(mut self) -> Result<Plan, Error> {
        let cluster = self.cluster.take().filter(|cluster| cluster.size() > 1);
        let (network, limit) = (self.network.clone(), self.limit);
        let (rank, size) = cluster.as_ref().map_or((0, 1), |c| (c.rank(), c.size()));
        if let Some(cluster) = &cluster {
            let operands = network.equation.operands.iter().chain([&network.equation.output]);
            let labels: Vec<_> = operands.map(|tensor| &tensor.labels).collect();
            let cap = limit.map(|limit| (limit.bytes as u64, limit.element.size));
            cluster.agree("planning a network", &(labels, &network.extents, cap), Ok(()))?;
        }
        self.seed = self.seed.wrapping_add(0x9e37_79b9 * rank as u64);
        let slices = self.slices(size);
        let Some(cluster) = cluster else {
            return match slices? {
                whole if limit.is_none() && whole.count() == 1.0 => {
                    Ok(Plan::whole(network, whole.order.pairs))
                }
                slices => Plan::in_slices(network, slices, limit, None),
            };
        };
        let own = cluster.agree("searching", &(), slices)?;
        let widths = own.order.extents.iter().map(|width| width.to_bits());
        let words = widths.chain(own.order.pairs.iter().flatten().map(|&t| t as u64));
        let best = cluster.cheapest(own.multiplications(), words.collect())?;
        let (widths, pairs) = best.split_at(network.extents.len());
        let pairs: Vec<Pair> = pairs.chunks(2).map(|p| [p[0] as usize, p[1] as usize]).collect();
        let mut slices = Slices::new(network.graph().after(&pairs));
        slices.order.extents = widths.iter().copied().map(f64::from_bits).collect();
        cluster.agree(
            "settling a plan",
            &(),
            Plan::in_slices(network, slices, limit, Some(cluster.clone())),
        )
    }

    fn slices(self, processes: usize) -> Result<Slices, Error> {
        let budget = Budget {
            time: self.time.map(|time| (Instant::now(), time)),
            steps: self.steps,
            report: self.report,
            parallel: true,
            ..Budget::default()
        };
        let (network, graph) = (&self.network, self.network.graph());
        let given = match self.method {
            Method::Pairs(ref pairs) => Some(checked(pairs.clone(), network.inputs())?),
            Method::Path(ref path) => Some(pairs_of_path(path, network.inputs())?),
            _ => None,
        };
        let exact = matches!(self.method, Method::Exact);
        if exact && self.objective != SearchObjective::Multiplications {
            refuse!(
                Unsupported,
                "the exact search counts multiplications, not {:?}",
                self.objective
            );
        }
        let mut searcher = Searcher::new(&graph, self.objective, budget, self.seed);
        let proceed = |budget: &Budget, steps| match budget.is_proportionate() {
            true => steps < MOST_EXACT_STEPS,
            false => budget.used() < 1.0,
        };
        if exact && !searcher.prove(proceed) {
            let tensors = network.inputs();
            refuse!(
                TooLarge,
                "the exact search of these {tensors} tensors ran out of budget or memory: \
                 leave out `exact`"
            );
        }
        let fixed = exact || given.is_some();
        let mut slices = match given {
            Some(pairs) => Slices::new(graph.after(&pairs)),
            None if fixed || self.limit.is_some() => searcher.unsliced(),
            None => {
                searcher.improve(1.0);
                searcher.unsliced()
            }
        };
        let Some(limit) = self.limit else {
            divide(&mut slices, self.min_slices, processes);
            return Ok(slices);
        };
        let need = |slices: &Slices| bytes_of(network, slices, limit.setting());
        let (cap, least) = (limit.cap(&need), need(&slices.finest()));
        let least = if least > limit.bytes { least.min(need(&slices)) } else { least };
        let searched = || (!fixed).then(|| searcher.within(&cap)).flatten();
        let fitted = (least <= limit.bytes).then(searched);
        let Some(fitted) = fitted.and_then(|searched| searched.or_else(|| cap.fit(slices))) else {
            let bytes = limit.bytes;
            if least <= bytes {
                refuse!(TooLarge, "a cap of {bytes} bytes would take more than 1e308 slices");
            }
            refuse!(
                TooLarge,
                "a cap of {bytes} bytes cannot be met: \
                 this contraction needs at least {least:.0} bytes, its result included"
            );
        };
        let mut finer = roomier(fitted.clone());
        divide(&mut finer, self.min_slices, processes);
        Ok(if finer.count() > fitted.count() { cap.fit(finer).unwrap_or(fitted) } else { fitted })
    }
}

/// Cuts up to three more times while that costs next to nothing, so that slices fit side by side.
fn roomier(mut slices: Slices) -> Slices {
    let most = CHEAP * slices.multiplications();
    for _ in 0..3 {
        let mut finer = slices.clone();
        let worthwhile = slices.count() > 1.0 && slices.order.cost() > 2.0 * AMPLE;
        if worthwhile
            && finer.narrow(0.0, &mut fastrand::Rng::with_seed(0))
            && finer.multiplications() <= most
        {
            slices = finer;
        }
    }
    slices
}

/// Cuts until there are `fewest` slices, and the processes get nearly equal shares of them.
fn divide(slices: &mut Slices, fewest: usize, processes: usize) {
    let (fewest, processes) = (fewest as f64, processes as f64);
    let enough =
        |count: f64| count >= fewest && (count % processes == 0.0 || count > 8.0 * processes);
    while !enough(slices.count()) && slices.narrow(0.0, &mut fastrand::Rng::with_seed(0)) {}
}

fn check_count(steps: usize, inputs: usize) -> Result<(), Error> {
    if steps + 1 != inputs {
        refuse!(
            Notation,
            "an order for {inputs} tensor(s) has {} pair(s), but {steps} were given",
            inputs - 1
        );
    }
    Ok(())
}

fn checked(pairs: Vec<Pair>, inputs: usize) -> Result<Vec<Pair>, Error> {
    check_count(pairs.len(), inputs)?;
    let mut used_by = vec![None; 2 * inputs];
    for (step, pair) in pairs.iter().enumerate() {
        for &tensor in pair {
            if tensor >= inputs + step {
                refuse!(
                    Notation,
                    "pair {step}, {pair:?}, names tensor {tensor}, but only {} exist by then",
                    inputs + step
                );
            }
            if let Some(earlier) = used_by[tensor].replace(step) {
                refuse!(
                    Notation,
                    "pair {step}, {pair:?}, names tensor {tensor}, which pair {earlier} has used up; \
                 if these are positions in a shrinking list, give them as a path"
                );
            }
        }
    }
    Ok(pairs)
}

fn pairs_of_path(path: &[Pair], inputs: usize) -> Result<Vec<Pair>, Error> {
    check_count(path.len(), inputs)?;
    let mut list: Vec<usize> = (0..inputs).collect();
    let step = |(step, &[a, b]): (usize, &Pair)| {
        if a == b || a.max(b) >= list.len() {
            refuse!(
                Notation,
                "step {step} of the path, [{a}, {b}], needs two different positions below {}",
                list.len()
            );
        }
        let pair = [list[a], list[b]];
        list.remove(a.max(b));
        list.remove(a.min(b));
        list.push(inputs + step);
        Ok(pair)
    };
    path.iter().enumerate().map(step).collect()
}
