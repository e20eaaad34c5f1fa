//! Holds back a term that is zero but for rounding, where a rule would divide it by a small number.
//!
//! Its value is dropped. Its derivative is assumed to be zero too, and let through if that proves false.

use fastrand::Rng;
use tensorops::Error;

use super::matrices::table;
use crate::graph::{Assumption, Care, Channel, History, Node, Pull, Rule, reference};
use crate::value::{Form, Value};

pub const DEPENDS_ON_BASIS: &str = "the result depends on the basis within a multiplet of equal values, which is \
    arbitrary and has no derivative: let the new bond enter only through its contraction";

/// The share of its terms up to which a sum is zero but for rounding. It gives up a sixth of the digits:
/// 400 ε in double precision, and 14 ε in single.
pub fn rounding(epsilon: f64) -> f64 {
    epsilon.powf(5.0 / 6.0)
}

/// The size to judge a sum by, given that of its terms, which are derivatives by a turn of unit vectors.
/// Terms far below the result may be nothing but its rounding.
pub fn size_of_terms(pull: &Pull<'_>, size: f64, epsilon: f64) -> f64 {
    size.max(epsilon.cbrt() * pull.sweep.result)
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
    }))
}

struct Gate {
    remedies: Vec<Care>,
    size: f64,
    scale: Value,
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
            pull.doubt(Assumption { failure: DEPENDS_ON_BASIS, remedy }, 0, direction);
            let tolerance = reference(&pull.input(1, &self.scale), 1.0, pull.rng());
            pull.add_aside(Channel::Tolerance, 1, tolerance);
        }
        Ok(())
    }

    fn history(&self) -> History {
        History { branches: true, ..History::default() }
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
