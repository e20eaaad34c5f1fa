//! `abs` and `norm`.

use num_complex::{Complex32, Complex64};
use tensorops::storage::Input;
use tensorops::{Context, Error};

use super::Operator;
use crate::failure::{OrPanic, refuse};
use crate::graph::{Assumption, Branch, Care, Channel, Checked, History, Node, Pull, Push, Rule};
use crate::value::{Axes, Float, Form, Kind, Source, Value, dispatch};

const STAYS_AT_ZERO: Assumption = Assumption {
    failure: "this derivative cannot pass through `abs` or `norm` at 0, where only the first, and the second by way \
              of a single `grad`, are known: write it in terms of `x.abs().powi(2)` or `x.norm().powi(2)`, \
              which have every order",
    remedy: Care::Never,
};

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
    pub(crate) fn abs(&self) -> Self {
        self.with_magnitude(magnitudes(self.value.clone()))
    }

    pub(crate) fn norm(&self) -> Self {
        self.with_magnitude(Value::uniform(self.kind().real(), &[], self.size().into()))
    }

    /// The norm as a plain number.
    pub(crate) fn size(&self) -> f64 {
        norm(&self.value)
    }

    /// The norm of several nodes together.
    pub(crate) fn joint_size<'a>(nodes: impl IntoIterator<Item = &'a Self>) -> f64 {
        nodes.into_iter().map(Self::size).fold(0.0, f64::hypot)
    }

    fn with_magnitude(&self, size: Value) -> Self {
        Self::record(size, [self.edge()], |size| Magnitude {
            x: self.value.clone(),
            size: size.clone(),
            has_zero: match size.kind() {
                Kind::F32 => size.any(|size: f32| size < f32::MIN_POSITIVE),
                _ => size.any(|size: f64| size < f64::MIN_POSITIVE),
            },
        })
    }

    /// If this is a magnitude that has a zero: its square, as a polynomial in its argument.
    pub(super) fn smooth_square(&self) -> Option<Self> {
        let (rule, edge) =
            self.edge.as_ref()?.made_by::<Magnitude>().filter(|made| made.0.has_zero)?;
        let x = Self { value: rule.x.clone(), edge: Some(edge.clone()) };
        Some(dot(&x, &x, &rule.size))
    }

    /// This even power of a magnitude, with the derivatives of `polynomial`, which has the same value.
    pub(super) fn or_smoothly(self, polynomial: Self) -> Self {
        Self::record(self.value, [self.edge, polynomial.edge], |_| EvenPower)
    }
}

/// The real inner product over the entries that each of `sizes` stands for.
fn dot(a: &Node, b: &Node, sizes: &Value) -> Node {
    match sizes.shape() {
        [] => a.inner(b),
        _ => (a.clone().conj() * b).cast(sizes.kind()),
    }
}

/// Its inputs are the same power, by way of the magnitude and as a polynomial.
struct EvenPower;

impl Rule for EvenPower {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        // The magnitude must not be passed by if it may be a target itself.
        let (g, is_free) = (pull.cotangent(), pull.wants(1) && !pull.sweep.has_nested_targets);
        pull.add(usize::from(is_free), g);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        push.tangent(1).or_else(|| push.tangent(0))
    }
}

/// The gradient is `x g / size`, and 0 at 0.
struct Magnitude {
    x: Value,
    size: Value,
    /// Or a subnormal number, whose reciprocal overflows.
    has_zero: bool,
}

impl Magnitude {
    /// What the gradient has at the zeros, on the branch of a sweep through an earlier gradient.
    fn on_branch(&self, pull: &Pull<'_>, g: &Node) -> Result<Option<Node>, Error> {
        let (Some(branch), edge) = (pull.sweep.branch, &pull.own_edge()) else {
            return Ok(None);
        };
        let zeros = || Node::from(self.size.clone()).where_zero().value;
        if branch.has_two_directions(edge) && g.detached().only_where(&zeros()).size() > 0.0 {
            refuse!(Gradient, "{}", STAYS_AT_ZERO.failure);
        }
        Ok(branch.direction(edge).map(|direction| direction * g))
    }
}

impl Rule for Magnitude {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        if pull.sweep.channel == Channel::Reads {
            pull.add(0, g.broadcast(self.x.shape())?);
            return Ok(());
        }
        let (x, size) = (pull.input(0, &self.x), pull.output(0, &self.size));
        let mut part = x.combined(Operator::DivOrZero, &size) * &g;
        if self.has_zero {
            part = self.on_branch(pull, &g)?.into_iter().fold(part, |part, more| part + &more);
            if pull.can_take_limits() {
                let (zeros, slope) = (size.where_zero().value, g.value.clone());
                let rule = KinkedGradient { x: self.x.clone(), zeros, slope };
                let value = vec![part.value.clone()];
                part = Node::record_many(value, &[part, g, size, x], |_| rule).remove(0);
            }
        }
        pull.add(0, part.only_read(pull));
        Ok(())
    }

    fn history(&self) -> History {
        History { may_be_singular: true, has_kink: self.has_zero, ..History::default() }
    }
}

/// Passes on the gradient of a magnitude. At the zeros, its derivative is that of `direction * slope`.
struct KinkedGradient {
    x: Value,
    zeros: Value,
    slope: Value,
}

impl KinkedGradient {
    // Its inputs, after the gradient.
    const SLOPE: usize = 1;
    const SIZE: usize = 2;
    const X: usize = 3;

    /// How fast the zero magnitudes grow on the branch, as x moves at `velocity`.
    fn growth(&self, pull: &Pull<'_>, branch: &Branch, velocity: &Node) -> Node {
        let kink = pull.tracked_input(Self::SIZE, &self.zeros).edge.expect("it was recorded");
        // Within the series of a fixed point, the velocity comes in parts.
        if !pull.sweep.checks {
            let at_rest = || Value::zeros_like(velocity.value.form()).into();
            return dot(&branch.direction(&kink).unwrap_or_else(at_rest), velocity, &self.zeros);
        }
        let speed = if self.zeros.shape().is_empty() { velocity.norm() } else { velocity.abs() };
        let growth = speed.scaled(branch.side);
        if growth.size() > 0.0 {
            let direction = velocity.combined(Operator::DivOrZero, &growth);
            branch.set_direction(&kink, &pull.own_edge(), direction);
        }
        let resting = growth.where_zero().only_where(&self.zeros).only_where(&self.slope);
        if pull.wants(Self::X) && resting.size() > 0.0 {
            branch.note_resting(pull.tracked_input(Self::X, &self.x).only_where(&resting.value));
        }
        growth
    }
}

impl Rule for KinkedGradient {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        if let Some(branch) = pull.sweep.branch {
            let velocity = g.clone().only_where(&self.zeros).only_read(pull);
            let mut growth = self.growth(pull, branch, &velocity);
            if pull.is_recording() && pull.wants(Self::SLOPE) {
                // The branch suits one direction only. A fixed point holds it even as the seeds change,
                // which is harmless where it is no more than a sign.
                let mut zero = pull.input(Self::X, &self.x).only_where(&self.zeros);
                let is_sign = !self.x.kind().is_complex() && self.x.shape() == self.zeros.shape();
                if !pull.sweep.checks && !is_sign {
                    zero = zero + &velocity;
                }
                growth =
                    Node::assuming(&[growth], &[STAYS_AT_ZERO], [&zero; 2], 1.0, Checked::Always)
                        .remove(0);
            }
            pull.add(Self::SLOPE, growth);
        }
        pull.add(0, g);
        Ok(())
    }

    fn history(&self) -> History {
        History { branches: true, has_kinked_gradient: true, ..History::default() }
    }
}
