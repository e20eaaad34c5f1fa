//! An order, and perhaps slices, that are chosen once and run many times.

use std::sync::{Arc, Mutex, OnceLock};

use super::cap::Limit;
use super::memory::Need;
use super::split::{Id, MOST_SLICES};
use super::{Cluster, Network, Runner, Scaled, Split};
use crate::error::{Error, ErrorKind};
use crate::front::Product;
use crate::notation::{Equation, Formula};
use crate::order::{self, Constraints, Pair, Slices};
use crate::scalar::Holds;
use crate::storage::{Host, Operands, OperandsOf, Target};

/// The steps of a backward pass may hold this many times the cap in one slice's intermediates.
const GRADIENT_ROOM: f64 = 1.5;
/// A backward pass is refused if fitting it makes the effort this many times the forward pass's...
const MOST_GRADIENT_SLOWDOWN: f64 = 1024.0;
/// ...and more than this, which takes minutes.
const BEARABLE_EFFORT: f64 = 1e12;

/// A contraction whose order is settled, for operands of fixed shapes.
///
/// A plan is not generic: it runs on any element type, strides and storage. Clones are cheap, and
/// it prints as a table of its steps.
///
/// ```
/// use tensorops::{ndarray::Array2, prelude::*};
///
/// let [a, b, c] = [(50, 2), (2, 60), (60, 3)].map(Array2::<f64>::ones);
/// let plan = Plan::new("ab,bc,cd->ad", &[a.shape(), b.shape(), c.shape()])?;
/// assert_eq!(plan.pairs(), [[1, 2], [0, 3]]);
///
/// let mut d = plan.run(&[&a, &b, &c])?;
/// plan.run_into(&mut d, &[&a, &b, &c])?;
/// assert_eq!(d[[0, 0]], 120.0);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Plan(pub(super) Arc<Settled>);

pub(super) struct Settled {
    id: Id,
    pub network: Network,
    pairs: Vec<Pair>,
    /// Present if a cap, slices or a cluster shape the run.
    pub sliced: Option<Sliced>,
}

pub(super) struct Sliced {
    pub split: Arc<Split>,
    /// The cap in bytes, the element type that it was given for, and what a run on that needs.
    pub cap: Option<(Limit, Need)>,
    pub cluster: Option<Cluster>,
    /// For the backward pass, by element size: 4, 8 or 16 bytes.
    finer: [OnceLock<Arc<Split>>; 3],
    /// What runs have cut finer to keep within the cap.
    refitted: Mutex<Vec<Arc<Split>>>,
}

impl Sliced {
    /// An earlier run's split with the same ranges, or else this one. The plan cache knows a split
    /// by its identity, so a loop of runs would otherwise fill the cache with copies of its steps.
    pub fn reused(&self, split: Split) -> Arc<Split> {
        // Waiting could last forever in a child of `fork`.
        let Ok(mut known) = self.refitted.try_lock() else { return Arc::new(split) };
        let extents = &split.slices.order.extents;
        let place = known.iter().position(|other| other.slices.order.extents == *extents);
        let place = place.unwrap_or_else(|| {
            known.push(Arc::new(split));
            known.len() - 1
        });
        Arc::clone(&known[place])
    }
}

impl Plan {
    /// Plans an [`einsum`](crate::einsum) string for operands of these shapes, in the order that
    /// `einsum` would take. [`Network::search`] gives more control.
    ///
    /// # Errors
    /// If the string is malformed, or does not fit the shapes.
    pub fn new(spec: &str, shapes: &[&[usize]]) -> Result<Self, Error> {
        let network = Network::from_einsum(spec, shapes)?;
        let Equation { operands, output, .. } = &*network.equation;
        let inputs: Vec<&[usize]> = operands.iter().map(|t| &t.labels[..]).collect();
        let pairs =
            order::choose(&inputs, &output.labels, &network.extents, &Constraints::default());
        Ok(Self::whole(network, pairs))
    }

    pub(super) fn whole(network: Network, pairs: Vec<Pair>) -> Self {
        Self(Arc::new(Settled { id: Id::new(), network, pairs, sliced: None }))
    }

    pub(super) fn in_slices(
        network: Network,
        slices: Slices,
        limit: Option<Limit>,
        cluster: Option<Cluster>,
    ) -> Result<Self, Error> {
        let pairs = slices.order.pairs.clone();
        let split = Arc::new(Split::new(&network, slices));
        let cap = limit.map(|limit| Need::of(&split, limit.setting()).map(|need| (limit, need)));
        let sliced = Sliced {
            cap: cap.transpose()?,
            split,
            cluster,
            finer: Default::default(),
            refitted: Mutex::default(),
        };
        Ok(Self(Arc::new(Settled { id: Id::new(), network, pairs, sliced: Some(sliced) })))
    }

    /// Contracts the operands into a new tensor.
    ///
    /// # Errors
    /// If their shapes are not the planned ones, or the memory cannot be had.
    pub fn run<L>(&self, operands: L) -> Result<Product<L>, Error>
    where
        L: OperandsOf<<L as Operands>::Storage>,
    {
        self.runner().run(operands)
    }

    /// Contracts the operands and overwrites `target`, which an error leaves as it was.
    ///
    /// # Errors
    /// As for [`Self::run`], and if the target's shape is not the result's.
    pub fn run_into<C, L>(&self, target: &mut C, operands: L) -> Result<(), Error>
    where
        C: Target + ?Sized,
        C::Elem: Holds<L::Elem>,
        L: OperandsOf<C::Storage>,
    {
        self.runner().run_into(target, operands)
    }

    /// Contracts arrays of floats into a mantissa and a power of two. Nothing overflows on the way,
    /// and nothing underflows that would change the result.
    ///
    /// If the numbers within one tensor are too far apart for a float, the slices run a second
    /// time to see whether the smallest matter. If they do, a third run gives every number an
    /// exponent of its own, on plain loops.
    ///
    /// # Errors
    /// As for [`Self::run`].
    pub fn run_scaled<L>(&self, operands: L) -> Result<Scaled<L::Elem>, Error>
    where
        L: OperandsOf<Host>,
        L::Elem: num_complex::ComplexFloat,
    {
        self.runner().run_scaled(operands)
    }

    /// Sets up a run with a progress report or a [`Context`](crate::Context).
    #[inline]
    pub fn runner(&self) -> Runner<'_> {
        Runner::new(self)
    }

    /// The order, as the two tensors of each step. Inputs count from 0, and the result of step `k`
    /// has the number of inputs plus `k`. opt_einsum and cotengra call this an SSA path.
    pub fn pairs(&self) -> &[[usize; 2]] {
        &self.0.pairs
    }

    /// The order as the `path` of opt_einsum, cotengra and NumPy: positions in a list from which
    /// each step removes its two tensors, and to which it appends its result.
    pub fn path(&self) -> Vec<[usize; 2]> {
        let inputs = self.0.network.inputs();
        let mut list: Vec<usize> = (0..inputs).collect();
        let step = |(step, pair): (usize, &Pair)| {
            let positions = pair.map(|tensor| list.partition_point(|&other| other < tensor));
            list.remove(positions[0].max(positions[1]));
            list.remove(positions[0].min(positions[1]));
            list.push(inputs + step);
            positions
        };
        self.pairs().iter().enumerate().map(step).collect()
    }

    /// The order and ranges, with extents of zero as they are.
    pub(super) fn costing(&self) -> Slices {
        let network = &self.0.network;
        let mut slices = match &self.0.sliced {
            Some(sliced) => sliced.split.slices.clone(),
            None => Slices::new(network.graph().after(self.pairs())),
        };
        for label in (0..network.extents.len()).filter(|&l| network.extents[l] == 0) {
            (slices.whole[label], slices.order.extents[label]) = (0.0, 0.0);
        }
        slices
    }

    /// The product of the extents of each pair's labels, summed over all steps and slices. A step
    /// that no sliced label touches is done, and counted, once.
    pub fn multiplications(&self) -> f64 {
        self.costing().multiplications()
    }

    /// The elements of the largest tensor that a step of one slice makes.
    pub fn largest_intermediate(&self) -> f64 {
        let order = self.costing().order;
        let first = order.inputs().min(order.legs.len() - 1);
        (first..order.legs.len()).map(|t| order.size(t)).fold(0.0, f64::max)
    }

    /// The number of slices: 1 if no label is sliced.
    pub fn slices(&self) -> f64 {
        self.0.sliced.as_ref().map_or(1.0, |sliced| sliced.split.slices.count())
    }

    /// Each sliced label, with the number of its values that one slice takes. The labels of an
    /// einsum string count from 0 in order of appearance.
    pub fn sliced_labels(&self) -> Vec<(usize, usize)> {
        let slices = self.costing();
        slices.labels().map(|l| (l, slices.order.extents[l] as usize)).collect()
    }

    pub(super) fn is_capped(&self) -> bool {
        self.0.sliced.as_ref().is_some_and(|sliced| sliced.cap.is_some())
    }

    /// The cluster that shares the slices.
    #[doc(hidden)]
    pub fn cluster(&self) -> Option<&Cluster> {
        self.0.sliced.as_ref()?.cluster.as_ref()
    }

    /// Slices so small that a backward pass can keep every intermediate of one.
    #[doc(hidden)]
    pub fn split_for_gradient(&self, element_bytes: usize) -> Arc<Split> {
        let sliced = self.0.sliced.as_ref().expect("only sliced plans reach the hook");
        let Some((limit, _)) = sliced.cap else {
            return Arc::clone(&sliced.split);
        };
        let finer = || {
            let (mut slices, rng) = (sliced.split.slices.clone(), &mut fastrand::Rng::with_seed(0));
            // Cotangents of each size come on top, and stay in the pool between slices.
            let held = |s: &Slices| s.order.written() + 4.0 * s.order.largest();
            let room = GRADIENT_ROOM * limit.bytes / element_bytes as f64;
            let ample = held(&slices) / room * limit.bytes;
            while held(&slices) > room && slices.count() <= MOST_SLICES && slices.narrow(0.0, rng) {
            }
            let mut split = Split::new(&self.0.network, slices);
            if split.effort() > BEARABLE_EFFORT.max(MOST_GRADIENT_SLOWDOWN * sliced.split.effort())
            {
                let advice = format_args!(
                    "within the plan's cap, its gradient would take more than {MOST_GRADIENT_SLOWDOWN} \
                     times the work of its value: search again with a cap of {:.0} bytes or more",
                    ample.ceil()
                );
                split.refusal = Some(Error::new(ErrorKind::TooLarge, advice));
            }
            Arc::new(split)
        };
        Arc::clone(sliced.finer[(element_bytes / 8).min(2)].get_or_init(finer))
    }

    /// Lends the formula of the whole contraction. Shapes are checked only when the cache misses.
    #[inline]
    pub(super) fn with_formula<R>(&self, work: impl FnOnce(Formula<'_>) -> R) -> R {
        let Settled { id, network, pairs, .. } = &*self.0;
        let build = |shapes: &[&[usize]]| {
            network.check(shapes)?;
            let mut equation = Equation::clone(&network.equation);
            equation.terms[0].order.pairs = Some(pairs.clone());
            Ok(equation)
        };
        work(Formula { key: id.key(), build: &build })
    }
}
