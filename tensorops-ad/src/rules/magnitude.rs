//! `abs` and `norm`.

use num_complex::{Complex32, Complex64};
use tensorops::num_traits::Zero;
use tensorops::storage::Input;
use tensorops::{Context, Error};

use super::Operator;
use crate::failure::OrPanic;
use crate::graph::{Assumption, Care, Checked, Node, Pull, Rule};
use crate::value::{Axes, Float, Form, Kind, Source, Value, dispatch};

const STAYS_AT_ZERO: Assumption = Assumption {
    failure: "derivatives beyond the third cannot pass through `abs` or `norm` at 0: for a square, write \
              `(z * z.conj()).re()`",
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
        })
    }
}

/// The gradient is `x g / size`, and 0 at 0.
struct Magnitude {
    x: Value,
    size: Value,
}

impl Magnitude {
    /// What the gradient lacks where `size` and `g` are both 0, as in a square. It is `x dg/dsize` there,
    /// which is 0 too, but has a derivative.
    fn limit(&self, pull: &Pull<'_>, g: &Node) -> Result<Option<Node>, Error> {
        let (size, cotangent) = (self.size.clone(), &g.value);
        let zeros = dispatch!(g.kind(), F => {
            let both = |size: F, g: F| F::narrow(f64::from(size.is_zero() && g.is_zero()).into());
            Node::from(Value::zip(std::borrow::Cow::Owned(size), cotangent, both))
        });
        if zeros.size() == 0.0 {
            return Ok(None);
        }
        // A smooth result is even in each size, so no slope has a term from another zero.
        let is_twin =
            |other: &Self| other.x.is_same(&self.x) && other.size.shape() == self.size.shape();
        let sizes = pull.twins(g, &self.size, is_twin);
        let slopes = pull.slopes(std::slice::from_ref(g), &sizes, zeros.clone())?;
        let x = pull.input(0, &self.x).only_where(&zeros.value);
        Ok(slopes.into_iter().flatten().next().map(|slope| {
            let slope = slope.only_where(&zeros.value);
            x.clone() * &Node::record(slope.value, [slope.edge, x.edge()], |_| Slope(x.value))
        }))
    }
}

impl Rule for Magnitude {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        if pull.can_take_limits()
            && g.is_tracked()
            && let Some(limit) = self.limit(pull, &g)?
        {
            pull.add(0, limit);
        }
        let direction =
            pull.input(0, &self.x).combine(Operator::DivOrZero, &pull.output(0, &self.size));
        pull.add(0, direction * &g);
        Ok(())
    }
}

/// `dg/dsize` in place of `g / size`. The two differ in second order of x, the second input.
struct Slope(Value);

impl Rule for Slope {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let mut g = pull.cotangent();
        // This is the third sweep if the cotangent has a value, and it is recorded for a fourth.
        if pull.is_recording() && g.size() > 0.0 {
            let x = pull.input(1, &self.0);
            g = Node::assuming(&[g], &[STAYS_AT_ZERO], [&x, &x], 1.0, Checked::Always).remove(0);
        }
        pull.add(0, g);
        Ok(())
    }
}
