//! A network part of the way through its contraction, and the pairs that led there.

use smallvec::SmallVec;

use super::Pair;
use super::subsets::Bond;

/// The labels of one tensor: ascending, each once.
pub(crate) type Legs = SmallVec<[u32; 8]>;

/// Every label of two ascending lists, ascending, with whether both hold it.
#[inline(always)]
pub(super) fn union<'a>(mut a: &'a [u32], mut b: &'a [u32]) -> impl Iterator<Item = (u32, bool)> {
    std::iter::from_fn(move || {
        let x = a.first().copied().unwrap_or(u32::MAX);
        let y = b.first().copied().unwrap_or(u32::MAX);
        if x.min(y) == u32::MAX {
            return None;
        }
        (a, b) = (&a[usize::from(x <= y)..], &b[usize::from(y <= x)..]);
        Some((x.min(y), x == y))
    })
}

/// Tensors joined by labels. A tensor's legs are the labels that it shares with another live
/// tensor or with the output; the others are summed before it meets anything.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    /// The legs of every input and of every result so far.
    pub legs: Vec<Legs>,
    /// The live tensors that hold each label, ascending.
    pub holders: Vec<SmallVec<[u32; 4]>>,
    /// Whether the output holds each label.
    pub open: Vec<bool>,
    /// The extent of each label. Zero counts as one, so that empty networks get a sane order too.
    pub extents: Vec<f64>,
    /// Whether each tensor is still to be contracted.
    pub live: Vec<bool>,
    /// The contractions so far.
    pub pairs: Vec<Pair>,
}

impl Graph {
    pub fn new(inputs: &[impl AsRef<[usize]>], output: &[usize], extents: &[usize]) -> Self {
        let mut open = vec![false; extents.len()];
        output.iter().for_each(|&label| open[label] = true);
        let legs = inputs.iter().map(|labels| labels.as_ref().iter().map(|&l| l as u32).collect());
        let extents = extents.iter().map(|&e| e.max(1) as f64).collect();
        Self::from_legs(legs.collect(), open, extents)
    }

    pub fn from_legs(mut legs: Vec<Legs>, open: Vec<bool>, extents: Vec<f64>) -> Self {
        let mut holders = vec![SmallVec::new(); extents.len()];
        for (tensor, labels) in legs.iter_mut().enumerate() {
            labels.sort_unstable();
            labels.dedup();
            for &label in labels.iter() {
                holders[label as usize].push(tensor as u32);
            }
        }
        for (label, held) in holders.iter_mut().enumerate() {
            if held.len() == 1 && !open[label] {
                legs[held[0] as usize].retain(|l| *l as usize != label);
                held.clear();
            }
        }
        Self {
            live: vec![true; legs.len()],
            pairs: Vec::with_capacity(legs.len()),
            legs,
            holders,
            open,
            extents,
        }
    }

    /// The number of tensors before any contraction.
    pub fn inputs(&self) -> usize {
        self.legs.len() - self.pairs.len()
    }

    /// The legs of all inputs and results, which measure the time of a pass over them.
    pub fn leg_count(&self) -> u64 {
        self.legs.iter().map(|legs| 1 + legs.len() as u64).sum()
    }

    /// The tensors that are still to be contracted.
    pub fn remaining(&self) -> Vec<usize> {
        (0..self.legs.len()).filter(|&t| self.live[t]).collect()
    }

    /// The product of the labels' extents.
    pub fn volume(&self, labels: impl IntoIterator<Item = u32>) -> f64 {
        let extent = |label| self.extents[label as usize];
        labels.into_iter().map(extent).product()
    }

    /// The number of elements of a tensor.
    pub fn size(&self, tensor: usize) -> f64 {
        self.volume(self.legs[tensor].iter().copied())
    }

    /// Every label of two tensors, ascending, with whether both hold it.
    pub fn union(&self, [a, b]: Pair) -> impl Iterator<Item = (u32, bool)> {
        union(&self.legs[a], &self.legs[b])
    }

    /// The multiplications of one step.
    pub fn step_cost(&self, pair: Pair) -> f64 {
        self.volume(self.union(pair).map(|(label, _)| label))
    }

    /// The multiplications of the steps so far.
    pub fn cost(&self) -> f64 {
        self.pairs.iter().map(|&pair| self.step_cost(pair)).sum()
    }

    /// The size of every result but the last.
    pub fn intermediates(&self) -> impl Iterator<Item = f64> {
        (self.inputs()..self.legs.len() - 1).map(|tensor| self.size(tensor))
    }

    pub fn largest(&self) -> f64 {
        self.intermediates().fold(1.0, f64::max)
    }

    pub fn written(&self) -> f64 {
        self.intermediates().sum()
    }

    /// The legs that contracting two live tensors would leave.
    pub fn result(&self, pair: Pair) -> impl Iterator<Item = u32> {
        let kept = |label: usize| self.open[label] || self.holders[label].len() > 2;
        self.union(pair)
            .filter_map(move |(label, both)| (!both || kept(label as usize)).then_some(label))
    }

    /// Contracts two live tensors, and returns the number of the result.
    pub fn contract(&mut self, pair: Pair) -> usize {
        let legs: Legs = self.result(pair).collect();
        for tensor in pair {
            self.live[tensor] = false;
            for &label in &self.legs[tensor] {
                let held = &mut self.holders[label as usize];
                if let Ok(at) = held.binary_search(&(tensor as u32)) {
                    held.remove(at);
                }
            }
        }
        let result = self.legs.len();
        for &label in &legs {
            self.holders[label as usize].push(result as u32);
        }
        self.legs.push(legs);
        self.live.push(true);
        self.pairs.push(pair);
        result
    }

    /// Follows an order for `members`, numbered as if they were the only inputs, and returns the
    /// last result.
    pub fn follow(&mut self, members: &[usize], pairs: &[Pair]) -> usize {
        let first = self.legs.len();
        let number = |t: usize| *members.get(t).unwrap_or(&(first + t - members.len().min(t)));
        let contract = |_, pair: &Pair| self.contract(pair.map(number));
        pairs.iter().fold(members[0], contract)
    }

    /// This network after a whole order for its remaining tensors.
    pub fn after(&self, pairs: &[Pair]) -> Self {
        let mut graph = self.clone();
        graph.follow(&self.remaining(), pairs);
        graph
    }

    /// The labels of a network of at most 64 tensors.
    pub(super) fn bonds(&self) -> impl Iterator<Item = Bond> {
        (0..self.extents.len()).map(|label| Bond {
            holders: self.holders[label].iter().fold(0, |set, t| set | 1 << t),
            open: self.open[label],
            extent: self.extents[label],
        })
    }

    /// Some live tensors as a network of their own, without the labels of extent one.
    pub fn part(&self, members: &[usize]) -> Self {
        let mut held: Vec<(u32, usize)> = Vec::new();
        for (at, &tensor) in members.iter().enumerate() {
            held.extend(self.legs[tensor].iter().map(|&label| (label, at)));
        }
        held.retain(|&(label, _)| self.extents[label as usize] > 1.0);
        held.sort_unstable();
        let mut legs = vec![Legs::new(); members.len()];
        let (mut open, mut extents) = (Vec::new(), Vec::new());
        for inside in held.chunk_by(|a, b| a.0 == b.0) {
            let label = inside[0].0 as usize;
            for &(_, at) in inside {
                legs[at].push(extents.len() as u32);
            }
            open.push(self.open[label] || self.holders[label].len() > inside.len());
            extents.push(self.extents[label]);
        }
        Self::from_legs(legs, open, extents)
    }
}
