//! The options of a search, and the plan that comes of them.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::cap::{Limit, bytes_of};
use super::{Cluster, Network, Plan};
use crate::cpu::Element;
use crate::error::{Error, refuse};
use crate::order::{self, Budget, Pair, Report, SearchObjective, SearchProgress, Searcher, Slices};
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
    Path(Vec<Vec<usize>>),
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
    ///
    /// A step may name any number of tensors, as in NumPy and opt_einsum. Three or more are
    /// contracted in the order that [`einsum`](crate::einsum) would take.
    pub fn path(self, path: &[impl AsRef<[usize]>]) -> Self {
        let path = path.iter().map(|step| step.as_ref().to_vec()).collect();
        Self { method: Method::Path(path), ..self }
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
            Method::Pairs(ref pairs) => {
                order::check_pairs(pairs, network.inputs())?;
                Some(graph.after(pairs))
            }
            Method::Path(ref path) => Some(order::follow_path(graph.clone(), path)?),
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
            Some(order) => Slices::new(order),
            None if fixed || self.limit.is_some() => searcher.unsliced(),
            None => {
                searcher.improve(1.0);
                searcher.unsliced()
            }
        };
        let Some(limit) = self.limit else {
            divide(&mut slices, self.min_slices, processes, &mut searcher.budget);
            return Ok(slices);
        };
        let need = |slices: &Slices| bytes_of(network, slices, limit.setting());
        let (cap, least) = (limit.cap(&need), need(&slices.finest()));
        let least = if least > limit.bytes { least.min(need(&slices)) } else { least };
        searcher.budget.spend(0);
        let searched = (least <= limit.bytes && !fixed).then(|| searcher.within(&cap)).flatten();
        let budget = &mut searcher.budget;
        let Some(fitted) =
            searched.or_else(|| (least <= limit.bytes).then(|| cap.fit(slices, budget))?)
        else {
            let bytes = limit.bytes;
            if least <= bytes {
                refuse!(
                    TooLarge,
                    "a cap of {bytes} bytes would take more than 1e308 slices of the best order found: \
                     raise the cap, or search for longer"
                );
            }
            refuse!(
                TooLarge,
                "a cap of {bytes} bytes cannot be met: \
                 this contraction needs at least {least:.0} bytes, its result included"
            );
        };
        let mut finer = roomier(fitted.clone(), budget);
        divide(&mut finer, self.min_slices, processes, budget);
        Ok(if finer.count() > fitted.count() {
            cap.fit(finer, budget).unwrap_or(fitted)
        } else {
            fitted
        })
    }
}

/// Cuts up to three more times while that costs next to nothing, so that slices fit side by side.
fn roomier(mut slices: Slices, budget: &mut Budget) -> Slices {
    let (most, mut visited) = (CHEAP * slices.multiplications(), 0);
    for _ in 0..3 {
        let mut finer = slices.clone();
        let worthwhile = slices.count() > 1.0
            && slices.order.cost() > 2.0 * AMPLE
            && budget.allows_care(&mut visited, slices.order.leg_count())
            && finer.narrow(0.0, &mut fastrand::Rng::with_seed(0))
            && finer.multiplications() <= most;
        if !worthwhile {
            break;
        }
        slices = finer;
    }
    slices
}

/// Cuts until there are `fewest` slices, and the processes get nearly equal shares of them.
fn divide(slices: &mut Slices, fewest: usize, processes: usize, budget: &mut Budget) {
    let (fewest, processes, mut visited) = (fewest as f64, processes as f64, 0);
    let enough =
        |count: f64| count >= fewest && (count % processes == 0.0 || count > 8.0 * processes);
    while !enough(slices.count()) {
        if !budget.allows_care(&mut visited, slices.order.leg_count()) {
            return slices.narrow_until(enough);
        }
        if !slices.narrow(0.0, &mut fastrand::Rng::with_seed(0)) {
            return;
        }
    }
}
