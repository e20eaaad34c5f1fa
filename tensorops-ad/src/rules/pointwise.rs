//! Both modes of an elementwise, holomorphic operation, from its partial derivatives.

use tensorops::Error;

use crate::failure::OrPanic;
use crate::graph::{Channel, History, Node, Pull, Push, Rule};
use crate::value::Value;

pub(super) trait Partials: Send + Sync + 'static {
    const INPUTS: usize;

    /// Whether the derivatives read no value, and so are finite.
    fn is_linear(&self) -> bool;

    /// See [`History::is_near_pole`].
    fn is_near_pole(&self) -> bool {
        false
    }

    /// `factor` times the partial derivative by `input`, at `point`.
    fn times(&self, input: usize, factor: Node, point: Point<'_>) -> Node;
}

/// Gives the kept values to a derivative. In a reverse sweep they come conjugated, which conjugates
/// the derivative, since every function here is real on the real axis.
#[derive(Clone, Copy)]
pub(super) struct Point<'a>(Option<&'a Pull<'a>>);

impl Point<'_> {
    #[inline]
    pub fn input(self, input: usize, value: &Value) -> Node {
        self.0.map_or_else(|| value.clone().into(), |pull| pull.input(input, value).conj())
    }

    #[inline]
    pub fn output(self, value: &Value) -> Node {
        self.0.map_or_else(|| value.clone().into(), |pull| pull.output(0, value).conj())
    }
}

pub(super) struct Pointwise<P>(pub P);

impl<P: Partials> Rule for Pointwise<P> {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let mut g = Some(pull.cotangent());
        for input in 0..P::INPUTS {
            if pull.wants(input) {
                // The last reader takes the cotangent, and may then overwrite it.
                let read_again = (input + 1..P::INPUTS).any(|later| pull.wants(later));
                let g = if read_again { g.clone() } else { g.take() };
                let mut part = g.expect("only the last reader takes it");
                if pull.sweep.channel != Channel::Reads {
                    part = self.0.times(input, part, Point(Some(pull)));
                }
                pull.add(input, part.only_read(pull));
            }
        }
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        let parts = (0..P::INPUTS)
            .filter_map(|input| Some(self.0.times(input, push.tangent(input)?, Point(None))));
        let sum = parts.reduce(|sum, part| sum + &part)?;
        Some(sum.cast(push.form.kind).broadcast(&push.form.shape).or_panic())
    }

    #[inline]
    fn history(&self) -> History {
        let (may_be_singular, is_near_pole) = (!self.0.is_linear(), self.0.is_near_pole());
        History { may_be_singular, is_near_pole, ..History::default() }
    }
}
