//! Holds back a term that is zero but for rounding, where a rule would divide it by a small number.
//!
//! Its value is dropped. Its derivative is assumed to be zero too, and let through if that proves false.

use fastrand::Rng;
use tensorops::Error;

use super::matrices::table;
use crate::graph::{Assumption, Care, Channel, History, Node, Pull, Rule, Thresholds};
use crate::value::{Form, Value};

pub const DEPENDS_ON_BASIS: &str = "the result depends on the basis within a multiplet of equal values, which is \
    arbitrary and has no derivative: let the new bond enter only through its contraction";

pub const LOST_DIGITS: &str = "this derivative has lost its digits, since a decomposition has tiny values or gaps \
    that magnify rounding. Use `split`, keep a chain in canonical form, or drop tiny values with a `weight`";

/// The size to judge a sum by, given that of its terms, which are derivatives by a turn of unit vectors.
/// Terms far below the result may be nothing but its rounding.
pub fn size_of_terms(pull: &Pull<'_>, size: f64, thresholds: Thresholds) -> f64 {
    size.max(thresholds.significant * pull.terms())
}

/// Whether a result depends on an arbitrary basis, if a turn of it has a derivative of size `torque`, from terms
/// of this `size`. Where the graph has two copies of a decomposition, only the sum over both would tell.
pub fn depends_on_basis(pull: &Pull<'_>, torque: f64, size: f64, thresholds: Thresholds) -> bool {
    !pull.sweep.has_copies
        && torque > thresholds.significant * size_of_terms(pull, size, thresholds)
}

/// The sum of some terms, and the sum of their sizes.
pub fn sum_and_size(terms: &[Node]) -> (Node, f64) {
    let sum = terms[1..].iter().fold(terms[0].clone(), |sum, term| sum + term);
    (sum, terms.iter().map(Node::size).sum())
}

/// Zeros in place of the matrix `term`, or none if no later sweep can tell. `remedy` gives the care with
/// which an entry's derivative is let through.
///
/// `term` is what is left of terms of this `size`. `sources` are what those are made of, each with its size.
pub fn gated(
    pull: &Pull<'_>,
    term: Node,
    size: f64,
    sources: &[(&Node, f64)],
    remedy: impl Fn(usize, usize) -> Care,
) -> Option<Node> {
    let term = term.into_zero().filter(|_| pull.sweep.channel != Channel::Tolerance)?;
    let or_one = |size: f64| if size.is_normal() { size } else { 1.0 };
    let rng = &mut Rng::with_seed(0);
    let along_random = |&(x, size): &(&Node, f64)| {
        Node::from(Value::random(x.value.form(), rng)).scaled(or_one(size).recip()).inner(x)
    };
    let scale = sources
        .iter()
        .filter(|source| source.0.is_tracked())
        .map(along_random)
        .reduce(|a, b| a + &b)?;
    let columns = term.shape()[1];
    let remedies = (0..term.value.form().len).map(|n| remedy(n / columns, n % columns)).collect();
    let edges = [term.edge, scale.edge];
    Some(Node::record(term.value, edges, |_| Gate {
        remedies,
        size: or_one(size),
        scale: scale.value,
        is_copy: pull.is_in_rerun(),
    }))
}

struct Gate {
    remedies: Vec<Care>,
    size: f64,
    scale: Value,
    /// Whether its decomposition is a checkpoint's second run of one.
    is_copy: bool,
}

impl Rule for Gate {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let (g, care) = (pull.cotangent(), pull.sweep.care);
        let shape = [g.shape()[0], g.shape()[1]];
        let mask = |is_open: bool| {
            table(g.kind().real(), shape, |i, j| {
                f64::from((self.remedies[i * shape[1] + j] <= care) == is_open)
            })
        };
        if self.remedies.iter().any(|&remedy| remedy <= care) {
            pull.add(0, g.clone().only_where(&mask(true).value));
        }
        let closed = self.remedies.iter().filter(|&&remedy| remedy > care);
        if let Some(&remedy) = closed.min().filter(|_| pull.checks(0)) {
            let random = Value::random(&Form::row_major(g.kind(), &shape), pull.rng());
            let direction = (Node::from(random) * &mask(false)).scaled(self.size.recip());
            pull.doubt(&[Assumption { failure: DEPENDS_ON_BASIS, remedy }], 0, direction);
            pull.tolerate(1, &self.scale, 1.0);
        }
        Ok(())
    }

    fn history(&self) -> History {
        History { has_copies: self.is_copy, ..History::BRANCHES }
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
