//! A sliced order as equations: some are evaluated once, and one for each slice.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxBuildHasher;

use super::Network;
use crate::error::{Error, refuse};
use crate::notation::{Axes, Equation, Formula, Indexed, Key, Name, Numbering};
use crate::order::{Graph, Pair, Slices};

/// What one step costs beyond its arithmetic, in multiplications.
const STEP_OVERHEAD: f64 = 2000.0;
/// The most that a float counts exactly.
pub(super) const MOST_SLICES: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A key that no other equation has had, so the plan cache need not look at labels.
#[derive(Debug)]
pub(super) struct Id([u8; 8]);

impl Id {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed).to_ne_bytes())
    }

    #[inline]
    pub fn key(&self) -> Key<'_> {
        Key { source: Key::PLAN, text: &self.0 }
    }
}

/// One product, with its order pinned.
#[derive(Debug)]
pub struct Stage {
    id: Id,
    equation: Equation,
    /// The network's label for each of the equation's.
    labels: Vec<usize>,
    /// Its operands. The network's inputs come first, then the results of [`Split::once`].
    pub inputs: Vec<usize>,
}

impl Stage {
    fn new(tensors: Vec<(usize, Axes)>, output: &[usize], pairs: Vec<Pair>) -> Self {
        let (mut numbering, mut labels) = (Numbering::default(), Vec::new());
        let mut indexed = |name, own: &[usize]| {
            let number = |&label: &usize| {
                let number = numbering.number(Name::Integer(label as i64));
                labels.resize(numbering.names.len(), label);
                number
            };
            Indexed::new(name, own.iter().map(number).collect())
        };
        let operands = tensors.iter().map(|(t, own)| indexed(Name::Operand(*t), own));
        let (operands, output) = (operands.collect(), indexed(Name::Output, output));
        let mut equation = Equation::product(numbering.names, operands, output);
        equation.terms[0].order.pairs = Some(pairs);
        Self {
            id: Id::new(),
            equation,
            labels,
            inputs: tensors.into_iter().map(|tensor| tensor.0).collect(),
        }
    }

    /// Lends its formula.
    pub fn with_formula<R>(&self, work: impl FnOnce(Formula<'_>) -> R) -> R {
        work(Formula { key: self.id.key(), build: &|_| Ok(self.equation.clone()) })
    }

    /// The network's labels on an operand, or on the result after the last operand.
    pub(super) fn labels(&self, place: usize) -> impl Iterator<Item = usize> {
        let tensor = self.equation.operands.get(place).unwrap_or(&self.equation.output);
        tensor.labels.iter().map(|&label| self.labels[label])
    }
}

/// A label that is cut into ranges of `width`.
#[derive(Debug, Hash)]
struct Cut {
    label: usize,
    width: usize,
    /// Slices this far apart take neighbouring ranges.
    period: u64,
}

/// A range of each axis of a tensor.
#[derive(Debug)]
pub struct Window {
    /// The first index of each range.
    pub starts: Axes,
    /// The length of each range.
    pub shape: Axes,
}

/// The work of a plan, split by whether it differs from slice to slice.
#[derive(Debug)]
pub struct Split {
    /// The parts that no cut label touches. They read only the network's inputs.
    pub once: Vec<Stage>,
    /// The rest.
    pub each: Stage,
    pub(super) slices: Slices,
    pub(super) network: Network,
    /// Ascending by label.
    cuts: Vec<Cut>,
    /// For each operand of `each`, whether it has a cut label.
    is_cut: Vec<bool>,
    /// Why these slices are not to be run.
    pub(super) refusal: Option<Error>,
}

impl Split {
    pub(super) fn new(network: &Network, mut slices: Slices) -> Self {
        // An empty sum is zero whatever the operands hold. In stages, a NaN would multiply that zero.
        if network.extents.contains(&0) {
            slices = Slices::new(Graph { extents: slices.whole, ..slices.order });
        }
        let (order, operands) = (&slices.order, &network.equation.operands);
        let (inputs, varying) = (order.inputs(), slices.varying());
        let legs = |tensor: usize| order.legs[tensor].iter().map(|&l| l as usize).collect::<Axes>();
        let input = |tensor: usize| (tensor, operands[tensor].labels.clone());
        let root = order.legs.len() - 1;
        let (leaves, pairs) = branch(order.pairs.as_slice(), inputs, root, |t| !varying[t]);
        let mut once = Vec::new();
        let tensors = leaves.into_iter().map(|leaf| {
            let kept = |&label: &usize| order.legs[leaf].contains(&(label as u32));
            if leaf < inputs && (varying[leaf] || operands[leaf].labels.iter().all(kept)) {
                return input(leaf);
            }
            let (leaves, pairs) = branch(&order.pairs, inputs, leaf, |_| false);
            once.push(Stage::new(leaves.into_iter().map(input).collect(), &legs(leaf), pairs));
            (inputs + once.len() - 1, legs(leaf))
        });
        let each = Stage::new(tensors.collect(), &network.equation.output.labels, pairs);
        let mut period = 1_u64;
        let cuts = slices.labels().map(|label| {
            let width = order.extents[label] as usize;
            let cut = Cut { label, width, period };
            period = period.saturating_mul(network.extents[label].div_ceil(width) as u64);
            cut
        });
        let is_cut = |place| each.labels(place).any(|label| slices.is_cut(label));
        Self {
            once,
            cuts: cuts.collect(),
            is_cut: (0..each.inputs.len()).map(is_cut).collect(),
            each,
            network: network.clone(),
            slices,
            refusal: None,
        }
    }

    /// The number of slices.
    ///
    /// # Errors
    /// If there are more than could ever be run.
    pub fn count(&self) -> Result<u64, Error> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let count = self.slices.count();
        if count > MOST_SLICES {
            refuse!(TooLarge, "this plan has {count:.1e} slices, too many to run");
        }
        Ok(count as u64)
    }

    /// The time of all slices, in multiplications.
    pub(super) fn effort(&self) -> f64 {
        let steps = self.slices.count() * self.each.inputs.len() as f64;
        self.slices.multiplications() + STEP_OVERHEAD * steps
    }

    /// Equal on processes that have the same order and ranges.
    pub fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one((&self.slices.order.pairs, &self.cuts, &self.network.extents))
    }

    fn range(&self, label: usize, slice: u64) -> Range<usize> {
        let extent = self.network.extents[label];
        let Ok(at) = self.cuts.binary_search_by_key(&label, |cut| cut.label) else {
            return 0..extent;
        };
        let Cut { width, period, .. } = self.cuts[at];
        let start = (slice / period % extent.div_ceil(width) as u64) as usize * width;
        start..extent.min(start + width)
    }

    fn window(&self, place: usize, slice: u64) -> Window {
        let ranges = self.each.labels(place).map(|label| self.range(label, slice));
        let (starts, shape) = ranges.map(|range| (range.start, range.len())).unzip();
        Window { starts, shape }
    }

    /// The part of an operand of `each` that a slice reads, unless it reads all.
    pub fn operand_window(&self, place: usize, slice: u64) -> Option<Window> {
        self.is_cut[place].then(|| self.window(place, slice))
    }

    /// The part of the result that a slice adds to.
    pub fn output_window(&self, slice: u64) -> Window {
        self.window(self.each.inputs.len(), slice)
    }

    /// The shape of a stage's whole result.
    pub(super) fn shape(&self, stage: &Stage) -> Axes {
        self.network.shape(&Axes::from_iter(stage.labels(stage.inputs.len())))
    }
}

/// The leaves and pairs of the subtree at `root`, cut short at the tensors that are `ends`.
fn branch(
    pairs: &[Pair],
    inputs: usize,
    root: usize,
    ends: impl Fn(usize) -> bool,
) -> (Vec<usize>, Vec<Pair>) {
    let (mut leaves, mut results, mut pending) = (Vec::new(), Vec::new(), vec![root]);
    while let Some(tensor) = pending.pop() {
        if tensor < inputs || ends(tensor) {
            leaves.push(tensor);
        } else {
            results.push(tensor);
            pending.extend(pairs[tensor - inputs]);
        }
    }
    leaves.sort_unstable();
    results.sort_unstable();
    let place = |t| leaves.len() + results.partition_point(|&other| other < t);
    let number = |tensor| leaves.binary_search(&tensor).unwrap_or_else(|_| place(tensor));
    let pairs = results.iter().map(|&t| pairs[t - inputs].map(number)).collect();
    (leaves, pairs)
}
