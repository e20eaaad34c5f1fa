//! Sums and extremes.

use tensorops::Error;

use crate::failure::refuse;
use crate::graph::{Node, Pull, Push, Rule};
use crate::value::{Float, Points, Value, dispatch};

impl Node {
    /// The sum over the axes along which `shape` broadcasts to this node's.
    pub(crate) fn sum_to(&self, shape: &[usize]) -> Self {
        Self::record(self.value.summed_to(shape), [self.edge()], |_| Total)
    }

    /// The real inner product of two nodes of one shape.
    pub(crate) fn inner(&self, other: &Self) -> Self {
        let products = self.clone().conj() * other;
        products.sum_to(&[]).cast(products.kind().real())
    }

    /// The real element that is greatest after multiplying by `sign`, or NaN if there is one. Ties
    /// share the gradient evenly.
    pub(crate) fn extreme(&self, sign: f64) -> Result<Self, Error> {
        let len = self.value.form().len;
        if len == 0 {
            refuse!(Shape, "a `Var` of shape {:?} has no greatest or least element", self.shape());
        }
        let flat = self.clone().stored(Value::into_row_major).reshape(&[len]);
        let (best, indices) = dispatch!(self.kind(), F => {
            let numbers = || flat.value.dense::<F>().iter().map(|x| sign * x.widen().re);
            let best = numbers().fold(f64::NEG_INFINITY, |best, x| if x > best || x.is_nan() { x } else { best });
            let ties = numbers().enumerate().filter(|&(_, x)| x == best || x.is_nan()).map(|tie| tie.0);
            (best, if self.is_tracked() { ties.collect() } else { Vec::new() })
        });
        let count = indices.len();
        let mean =
            flat.take(Points { axes: 0..1, count, indices }).sum_to(&[]).scaled(1.0 / count as f64);
        Ok(mean.stored(|_| Value::uniform(self.kind(), &[], (sign * best).into())))
    }
}

struct Total;

impl Rule for Total {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        let spread = g.broadcast(&pull.sum(0).1.shape)?;
        pull.add(0, spread);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        Some(push.tangent(0)?.sum_to(&push.form.shape))
    }
}
