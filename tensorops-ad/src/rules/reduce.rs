//! Sums, magnitudes and extremes.

use num_complex::{Complex32, Complex64};
use tensorops::storage::Input;
use tensorops::{Context, Error};

use super::Operator;
use crate::failure::{OrPanic, refuse};
use crate::graph::{Node, Pull, Push, Rule};
use crate::value::{Axes, Float, Form, Kind, Points, Source, Value, dispatch};

fn magnitudes(x: Value) -> Value {
    match x.kind() {
        Kind::F32 => x.map(f32::abs),
        Kind::F64 => x.map(f64::abs),
        Kind::C32 => x.map(Complex32::norm),
        Kind::C64 => x.map(Complex64::norm),
    }
}

fn sum_of_squares(x: &Value) -> f64 {
    let labels: &Axes = &(0..x.form().rank()).collect();
    let inputs = [true, false].map(|conj| Input { tensor: Source::Value(x), labels, conj });
    let mut sum = Value::unwritten(Form::row_major(x.kind(), &[]));
    sum.contract(&[], [Complex64::ONE, Complex64::ZERO], &inputs, &mut Context::pooled())
        .or_panic();
    sum.first().re
}

fn norm(x: &Value) -> f64 {
    let squares = sum_of_squares(x);
    let least =
        if x.kind().real() == Kind::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    if squares.is_finite() && squares > least / x.kind().epsilon() {
        return squares.sqrt();
    }
    // The squares left the range of the type, so they are taken relative to the largest.
    let sizes = magnitudes(x.clone());
    dispatch!(sizes.kind(), F => {
        let sizes = || sizes.dense::<F>().iter().map(|size| size.widen().re);
        match sizes().fold(0.0, f64::max) {
            0.0 | f64::INFINITY => sizes().fold(0.0, |sum, size| sum + size),
            largest => largest * sizes().map(|size| (size / largest).powi(2)).sum::<f64>().sqrt(),
        }
    })
}

impl Node {
    /// The sum over the axes along which `shape` broadcasts to this node's.
    pub(crate) fn sum_to(&self, shape: &[usize]) -> Self {
        Self::record(self.value.summed_to(shape), [self.edge()], |_| Total)
    }

    pub(crate) fn abs(&self) -> Self {
        self.with_magnitude(magnitudes(self.value.clone()))
    }

    pub(crate) fn norm(&self) -> Self {
        self.with_magnitude(Value::uniform(self.kind().real(), &[], norm(&self.value).into()))
    }

    fn with_magnitude(&self, size: Value) -> Self {
        Self::record(size, [self.edge()], |size| Magnitude {
            x: self.value.clone(),
            size: size.clone(),
        })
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

/// `abs` and `norm`, whose gradient is the direction of `x`, and 0 at 0.
struct Magnitude {
    x: Value,
    size: Value,
}

impl Rule for Magnitude {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let direction =
            pull.input(0, &self.x).combine(Operator::DivOrZero, &pull.output(0, &self.size));
        let part = direction * &pull.cotangent();
        pull.add(0, part);
        Ok(())
    }
}
