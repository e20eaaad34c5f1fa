//! The one test that every rule goes through, and the random inputs for it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::prelude::*;
use tensorops_ad::Outcome;
use tensorops_ad::ndarray::{Array, ArrayRef, Axis, Dimension, IntoDimension, ShapeBuilder};
use tensorops_ad::prelude::*;

/// A double-precision number type.
pub trait Number: Scalar<Real = f64> + Into<Complex64> {
    fn from_parts(re: f64, im: f64) -> Self;
}

impl Number for f64 {
    fn from_parts(re: f64, _: f64) -> Self {
        re
    }
}

impl Number for Complex64 {
    fn from_parts(re: f64, im: f64) -> Self {
        Self::new(re, im)
    }
}

/// Makes random inputs, in another memory layout each time.
pub struct Random(StdRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    /// Real parts from 0.5 to 1.5, which keeps clear of poles and branch cuts.
    pub fn array<T: Number, S: IntoDimension>(&mut self, shape: S) -> Array<T, S::Dim> {
        let Self(rng) = self;
        let shape = shape.into_dimension().set_f(rng.random());
        let entry = || T::from_parts(rng.random_range(0.5..1.5), rng.random_range(-1.0..1.0));
        let mut array = Array::from_shape_simple_fn(shape, entry);
        for axis in (0..array.ndim()).filter(|_| rng.random_ratio(1, 4)) {
            array.invert_axis(Axis(axis));
        }
        array
    }

    pub fn var<T: Number, S: IntoDimension>(&mut self, shape: S) -> Var<T, S::Dim> {
        Var::new(self.array(shape))
    }
}

/// Holds `f` against finite differences, and forward against reverse mode, to second order, on
/// several random inputs. It does so with general cotangents, and with the constant, broadcast
/// ones that a sum hands back.
#[track_caller]
pub fn check_rule<I: Tree, T: Element, D: Dimension, O: Outcome<Tree = Var<T, D>>>(
    inputs: impl Fn(&mut Random) -> I,
    f: impl Fn(&I::Owned) -> O,
) {
    for seed in 0..4 {
        let (inputs, check) = (inputs(&mut Random::new(seed)), GradCheck::new().seed(seed));
        check.run(&f, &inputs).unwrap();
        check.run(|x| Ok(f(x).into_result()?.sum()), &inputs).unwrap();
    }
}

/// Runs the statements with `$T` as `f64`, and again as `Complex64`.
macro_rules! real_and_complex {
    ($T:ident => $($body:tt)*) => {{
        { type $T = f64; $($body)* }
        { type $T = Complex64; $($body)* }
    }};
}
pub(crate) use real_and_complex;

#[track_caller]
pub fn assert_close<T: Number, D: Dimension>(got: &ArrayRef<T, D>, expected: &ArrayRef<T, D>) {
    assert_eq!(got.shape(), expected.shape());
    for (&got, &expected) in got.iter().zip(expected) {
        let (got, expected): (Complex64, Complex64) = (got.into(), expected.into());
        assert!(
            (got - expected).norm() <= 1e-11 * (1.0 + expected.norm()),
            "got {got}, expected {expected}"
        );
    }
}

#[track_caller]
pub fn assert_panics<R>(text: &str, f: impl FnOnce() -> R) {
    let panic = catch_unwind(AssertUnwindSafe(f)).err().expect("it should panic");
    let literal = panic.downcast_ref::<&str>().map(ToString::to_string);
    let message = literal.or_else(|| panic.downcast_ref().cloned()).unwrap();
    assert!(message.contains(text), "`{message}` lacks `{text}`");
}

#[track_caller]
pub fn assert_fails<R>(text: &str, result: Result<R, Error>) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(text), "`{message}` lacks `{text}`");
}
