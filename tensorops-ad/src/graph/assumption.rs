//! Rules that hold only while some quantity stays zero, and the check that it does.
//!
//! At a special point, a rule may lack part of its cotangent, such as the block between the null
//! spaces of a matrix. That is harmless if no target can move the matrix that way. So the rule sends a
//! random cotangent of that block back in [`Channel::Doubt`], and a small one of the whole matrix in
//! [`Channel::Tolerance`]. If the doubt is the larger at the targets, the sweep runs again with more
//! [`Care`], or fails.

use fastrand::Rng;
use tensorops::Error;

use super::rule::accumulate;
use super::{Care, Channel, Cotangents, Edge, History, Node, Pull, Rule};
use crate::rules::Function;
use crate::value::Value;

/// What a rule takes for granted.
#[derive(Clone, Copy)]
pub(crate) struct Assumption {
    /// The error if it is false, with its advice.
    pub failure: &'static str,
    /// The care with which the rule does without it.
    pub remedy: Care,
}

/// A cotangent for `x` in [`Channel::Tolerance`], beside a doubt whose entries are about `1 / size`.
///
/// It is the gradient of `√ε exp <r, x / size>` for a random r, which has derivatives of every order
/// wherever `x` has a first one.
pub(crate) fn reference(x: &Node, size: f64, rng: &mut Rng) -> Node {
    let random = Node::from(Value::random(x.value.form(), rng)).scaled(size.recip());
    let tolerance = x.kind().epsilon().sqrt();
    match x.is_tracked().then(|| random.inner(x).into_zero()).flatten() {
        Some(exponent) => random * &exponent.map(Function::Exp).scaled(tolerance),
        None => random.scaled(tolerance),
    }
}

impl Pull<'_> {
    /// Whether to call [`Self::doubt`] for what is assumed about an input.
    pub fn checks(&self, input: usize) -> bool {
        self.sweep.checks && self.wants(input)
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.side.rng
    }

    /// Adds to an input's cotangent in [`Channel::Doubt`] or [`Channel::Tolerance`].
    pub fn add_aside(&mut self, channel: Channel, input: usize, part: Node) {
        if let Some((slot, edge)) = self.places[input].zip(self.vertex.inputs[input].as_ref()) {
            // Both channels get their slots together.
            self.side.slot(Channel::Doubt, slot);
            self.side.slot(Channel::Tolerance, slot);
            accumulate(self.side.slot(channel, slot), part.cast(edge.form().kind));
        }
    }

    /// Assumes that no target moves an input along `direction`.
    pub fn doubt(&mut self, assumption: Assumption, input: usize, direction: Node) {
        self.side.note((assumption.failure, assumption.remedy));
        self.add_aside(Channel::Doubt, input, direction);
    }

    /// Takes over what a nested sweep assumed. Its doubts are for the caller to hand on.
    pub fn adopt_assumptions(&mut self, nested: &Cotangents<'_>) {
        nested.side.assumed.iter().for_each(|&assumed| self.side.note(assumed));
    }
}

/// Passes its first inputs on. The last but one must stay zero, beside changes of the last.
struct Assumed {
    assumptions: Vec<Assumption>,
    scale: Value,
    size: f64,
    /// Whether the first derivative is known to be zero.
    holds_at_first: bool,
}

impl Node {
    /// The same nodes, whose derivatives hold only while `zero` stays zero. Changes of `scale`, which
    /// has this `size`, show how much of a change is rounding.
    pub(crate) fn assuming(
        nodes: &[Self],
        assumptions: &[Assumption],
        [zero, scale]: [&Self; 2],
        size: f64,
        holds_at_first: bool,
    ) -> Vec<Self> {
        let inputs = [nodes, &[zero.clone(), scale.clone()]].concat();
        let values = nodes.iter().map(|node| node.value.clone()).collect();
        Self::record_many(values, &inputs, |_| Assumed {
            assumptions: assumptions.to_vec(),
            scale: scale.value.clone(),
            size: if size.is_normal() { size } else { 1.0 },
            holds_at_first,
        })
    }

    /// Whether `zero` moves, to this order, with the leaves; and whether it does with the edges for
    /// which `is_end` holds, behind which nothing is looked at.
    pub(crate) fn motion(
        [zero, scale]: [&Self; 2],
        size: f64,
        order: usize,
        is_end: &dyn Fn(&Edge) -> bool,
    ) -> Result<[bool; 2], Error> {
        let assumption = Assumption { failure: "", remedy: Care::Never };
        let carrier = Self::from(Value::zeros_like(zero.value.form()));
        let root = Self::assuming(&[carrier], &[assumption], [zero, scale], size, false);
        super::checked::doubts_at_ends(root, order, is_end)
    }
}

impl Rule for Assumed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let cotangents = pull.cotangents();
        let (zero, scale) = (cotangents.len(), cotangents.len() + 1);
        pull.add_each(cotangents);
        if pull.checks(zero) && (pull.is_recording() || !self.holds_at_first) {
            let form = pull.sum(zero).1.clone();
            let direction = Node::from(Value::random(&form, pull.rng())).scaled(self.size.recip());
            pull.add_aside(Channel::Doubt, zero, direction);
            self.assumptions.iter().for_each(|a| pull.side.note((a.failure, a.remedy)));
            let tolerance = reference(&pull.input(scale, &self.scale), self.size, pull.rng());
            pull.add_aside(Channel::Tolerance, scale, tolerance);
        }
        Ok(())
    }

    fn history(&self) -> History {
        History { branches: true, ..History::default() }
    }
}
