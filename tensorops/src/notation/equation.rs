//! The form that every front end reduces to.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{check_operands, check_rank};
use crate::error::{Error, refuse};
use crate::order::Constraints;

/// A label number for each axis of a tensor.
pub(crate) type Axes = SmallVec<[usize; 8]>;

/// A network with more summed labels of extent 1 or 0 than this has them cut.
const MOST_TRIVIAL_BONDS: usize = 256;

/// `output = term + term + ...`, where a term is a product of operands.
///
/// A label that the output lacks is summed within its term, so terms share output labels only.
/// A label may repeat in a tensor, which selects a diagonal. An output label that a term lacks
/// broadcasts it.
#[derive(Clone, Debug)]
pub struct Equation {
    /// The user's name for each label number.
    pub labels: Vec<Name>,
    /// The operands of all terms, in the order that they are passed.
    pub operands: Vec<Indexed>,
    /// The left side. Its `conj` is ignored.
    pub output: Indexed,
    /// At least one term, each with at least one operand.
    pub terms: Vec<Term>,
}

/// A tensor with its labels.
#[derive(Clone, Debug)]
pub struct Indexed {
    /// What errors call the tensor.
    pub name: Name,
    /// A label number for each axis.
    pub labels: Axes,
    /// Whether it enters conjugated.
    pub conj: bool,
}

/// One product of an [`Equation`].
#[derive(Clone, Debug)]
pub struct Term {
    /// Its part of [`Equation::operands`].
    pub operands: Range<usize>,
    /// What is fixed about its order. Inputs count from the term's first operand.
    pub order: Constraints,
}

/// What the user calls a label or a tensor. It displays ready for a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// Source text.
    Text(&'static str),
    /// A character of a label string.
    Letter(char),
    /// An integer label.
    Integer(i64),
    /// An axis under `...`, counted from the last.
    Ellipsis(usize),
    /// A position in a list of operands.
    Operand(usize),
    /// What a function calls one of its tensors.
    Role(&'static str),
    /// The result of a function.
    Output,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "`{text}`"),
            Self::Letter(letter) => write!(f, "`{letter}`"),
            Self::Integer(number) => write!(f, "`{number}`"),
            Self::Ellipsis(_) => write!(f, "`...`"),
            Self::Operand(position) => write!(f, "operand {position}"),
            Self::Role(role) => f.write_str(role),
            Self::Output => write!(f, "the output"),
        }
    }
}

impl Indexed {
    pub(crate) fn new(name: Name, labels: Axes) -> Self {
        Self { name, labels, conj: false }
    }
}

impl Equation {
    /// One product of all the operands.
    pub(crate) fn product(labels: Vec<Name>, operands: Vec<Indexed>, output: Indexed) -> Self {
        let terms = vec![Term { operands: 0..operands.len(), order: Constraints::default() }];
        Self { labels, operands, output, terms }
    }

    /// The extent of each label, once the operands' shapes and the target's are seen to agree.
    pub(crate) fn extents(
        &self,
        shapes: &[&[usize]],
        target: Option<&[usize]>,
    ) -> Result<Vec<usize>, Error> {
        let (wanted, given) = (self.operands.len(), shapes.len());
        if wanted != given {
            refuse!(Shape, "there are labels for {wanted} operands, but {given} were given");
        }
        check_operands(given)?;
        check_rank(self.output.name, self.output.labels.len())?;
        let mut first_seen: Vec<Option<(usize, &Name, usize)>> = vec![None; self.labels.len()];
        let operands = self.operands.iter().zip(shapes.iter().copied());
        for (tensor, shape) in operands.chain(target.map(|shape| (&self.output, shape))) {
            let (name, rank, count) = (&tensor.name, shape.len(), tensor.labels.len());
            check_rank(*name, rank.max(count))?;
            if rank != count {
                refuse!(Shape, "{name} has rank {rank} (shape {shape:?}) but {count} label(s)");
            }
            for (axis, (&label, &extent)) in tensor.labels.iter().zip(shape).enumerate() {
                let (known, holder, place) = *first_seen[label].get_or_insert((extent, name, axis));
                if known != extent {
                    refuse!(
                        Shape,
                        "label {} has extent {known} in {holder} (axis {place}) \
                         but {extent} in {name} (axis {axis})",
                        self.labels[label]
                    );
                }
            }
        }
        if let Some(&label) = self.output.labels.iter().find(|&&l| first_seen[l].is_none()) {
            refuse!(Notation, "label {} of the result is on no operand", self.labels[label]);
        }
        Ok(first_seen.iter().map(|seen| seen.map_or(1, |seen| seen.0)).collect())
    }

    /// If very many summed labels have extent 1 or 0, gives each use of one a label of its own,
    /// which leaves the value as it is. Such bonds cost nothing, so no search would otherwise keep
    /// them from piling up in the intermediates.
    pub(crate) fn cut_trivial_bonds(&mut self, extents: &mut Vec<usize>) {
        let is_trivial = |extent: &&usize| **extent <= 1;
        if extents.iter().filter(is_trivial).count()
            <= MOST_TRIVIAL_BONDS + self.output.labels.len()
        {
            return;
        }
        let mut is_cut: Vec<bool> = extents.iter().map(|extent| is_trivial(&extent)).collect();
        self.output.labels.iter().for_each(|&label| is_cut[label] = false);
        let uses = self.operands.iter_mut().flat_map(|operand| &mut operand.labels);
        for label in uses.filter(|label| is_cut[**label]) {
            self.labels.push(self.labels[*label]);
            extents.push(extents[*label]);
            *label = extents.len() - 1;
        }
    }
}

/// Gives label names consecutive numbers.
#[derive(Default)]
pub(crate) struct Numbering {
    pub names: Vec<Name>,
    numbers: FxHashMap<Name, usize>,
}

impl Numbering {
    pub fn number(&mut self, name: Name) -> usize {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }

    pub fn find(&self, name: Name) -> Option<usize> {
        self.numbers.get(&name).copied()
    }

    /// A number that no other use of `name` shares.
    pub fn private(&mut self, name: Name) -> usize {
        self.names.push(name);
        self.names.len() - 1
    }
}

/// Identifies an equation without building it: equal keys and shapes give equal equations.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// The address of a call site's `static`, or a front end's small constant.
    pub source: usize,
    /// Whatever else the equation depends on.
    pub text: &'a [u8],
}

impl Key<'_> {
    pub(crate) const EINSUM: usize = 1;
    pub(crate) const NCON: usize = 2;
    pub(crate) const PRIMITIVE: usize = 3;
    pub(crate) const PLAN: usize = 4;
}

type Build<'a> = dyn Fn(&[&[usize]]) -> Result<Equation, Error> + 'a;

/// An equation that is built, from the operands' shapes, only when no plan for it is cached.
#[derive(Clone, Copy)]
pub struct Formula<'a> {
    /// Finds the cached plan.
    pub key: Key<'a>,
    /// Parses and checks the notation.
    pub build: &'a Build<'a>,
}
