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
use super::{Care, Channel, Cotangents, Edge, History, Node, Pull, Rule, Thresholds};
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

/// Which sweeps check an assumption.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checked {
    Always,
    /// Those that will be differentiated again, since it is known to hold to first order.
    IfRecorded,
    /// All, and again without the others, whose tolerances small gaps may have magnified.
    Alone,
}

/// What moves a quantity.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Motion {
    pub with_leaves: bool,
    /// With the edges at which the search ended.
    pub with_ends: bool,
}

/// A cotangent for `x` in [`Channel::Tolerance`], beside a doubt whose entries are about `1 / size`.
///
/// It is the gradient of `√ε exp <r, x / size>` for a random r, which has derivatives of every order
/// wherever `x` has a first one.
fn reference(x: &Node, size: f64, rng: &mut Rng) -> Node {
    let random = Node::from(Value::random(x.value.form(), rng)).scaled(size.recip());
    let tolerance = Thresholds::of(x.kind()).half_digits;
    match x.is_tracked().then(|| random.inner(x).into_zero()).flatten() {
        Some(exponent) => random * &exponent.map(Function::Exp).scaled(tolerance),
        None => random.scaled(tolerance),
    }
}

impl Pull<'_> {
    /// Whether to call [`Self::doubt`] for what is assumed about an input.
    pub fn checks(&self, input: usize) -> bool {
        self.sweep.checks && !self.sweep.checks_alone && self.wants(input)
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
    pub fn doubt(&mut self, assumptions: &[Assumption], input: usize, direction: Node) {
        assumptions.iter().for_each(|a| self.side.note((a.failure, a.remedy)));
        self.add_aside(Channel::Doubt, input, direction);
    }

    /// Goes with each [`Self::doubt`]: the changes of this input, of this `size`, show how much is rounding.
    pub fn tolerate(&mut self, input: usize, value: &Value, size: f64) {
        let tolerance = reference(&self.input(input, value), size, self.rng());
        self.add_aside(Channel::Tolerance, input, tolerance);
    }

    /// Takes over what a nested sweep assumed. Its doubts are for the caller to hand on.
    pub fn adopt_assumptions(&mut self, nested: &Cotangents<'_>) {
        self.side.first_size = nested.side.first_size;
        self.side.wants_check_alone |= nested.side.wants_check_alone;
        self.side.feared = self.side.feared.or(nested.side.feared);
        nested.side.assumed.iter().for_each(|&assumed| self.side.note(assumed));
    }
}

/// Passes its first inputs on. The last but one must stay zero, beside changes of the last.
struct Assumed {
    assumptions: Vec<Assumption>,
    scale: Value,
    size: f64,
    checked: Checked,
}

impl Node {
    /// The same nodes, whose derivatives hold only while `zero` stays zero. Changes of `scale`, which
    /// has this `size`, show how much of a change is rounding.
    pub(crate) fn assuming(
        nodes: &[Self],
        assumptions: &[Assumption],
        [zero, scale]: [&Self; 2],
        size: f64,
        checked: Checked,
    ) -> Vec<Self> {
        let inputs = [nodes, &[zero.clone(), scale.clone()]].concat();
        let values = nodes.iter().map(|node| node.value.clone()).collect();
        Self::record_many(values, &inputs, |_| Assumed {
            assumptions: assumptions.to_vec(),
            scale: scale.value.clone(),
            size: if size.is_normal() { size } else { 1.0 },
            checked,
        })
    }

    /// What moves `zero`, to this order. Nothing is looked at behind the edges for which `is_end` holds.
    pub(crate) fn motion(
        [zero, scale]: [&Self; 2],
        size: f64,
        order: usize,
        is_end: &dyn Fn(&Edge) -> bool,
    ) -> Result<Motion, Error> {
        let assumption = Assumption { failure: "", remedy: Care::Never };
        let carrier = Self::from(Value::zeros_like(zero.value.form()));
        let root = Self::assuming(&[carrier], &[assumption], [zero, scale], size, Checked::Always);
        super::checked::doubts_at_ends(root, order, is_end)
    }
}

impl Rule for Assumed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let cotangents = pull.cotangents();
        let (zero, scale) = (cotangents.len(), cotangents.len() + 1);
        pull.add_each(cotangents);
        let is_due = match self.checked {
            Checked::Always => pull.checks(zero),
            Checked::IfRecorded => pull.checks(zero) && pull.is_recording(),
            Checked::Alone => pull.sweep.checks && pull.wants(zero),
        };
        if is_due {
            pull.side.wants_check_alone |= self.checked == Checked::Alone;
            let form = pull.sum(zero).1.clone();
            let direction = Node::from(Value::random(&form, pull.rng())).scaled(self.size.recip());
            pull.doubt(&self.assumptions, zero, direction);
            pull.tolerate(scale, &self.scale, self.size);
        }
        Ok(())
    }

    fn history(&self) -> History {
        History::BRANCHES
    }
}
