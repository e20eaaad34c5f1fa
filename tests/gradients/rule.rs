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
pub struct Random(StdRng, Option<Special>);

/// A point at which physics starts, in place of random entries.
#[derive(Clone, Copy, Debug)]
enum Special {
    Zeros,
    /// Ones where all indices are equal.
    Identity,
    BasisState,
    /// A product state, and so of rank one.
    Product,
    Equal,
    /// Random entries times this.
    Scaled(f64),
}

const SPECIAL: [Special; 7] = [
    Special::Zeros,
    Special::Identity,
    Special::BasisState,
    Special::Product,
    Special::Equal,
    Special::Scaled(1e-150),
    Special::Scaled(1e150),
];

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed), None)
    }

    /// Real parts from 0.5 to 1.5, which keeps clear of poles and branch cuts.
    pub fn array<T: Number, S: IntoDimension>(&mut self, shape: S) -> Array<T, S::Dim> {
        let Self(rng, special) = self;
        let shape = shape.into_dimension().set_f(rng.random());
        let entry = || T::from_parts(rng.random_range(0.5..1.5), rng.random_range(-1.0..1.0));
        let mut array = Array::from_shape_simple_fn(shape, entry);
        for axis in (0..array.ndim()).filter(|_| rng.random_ratio(1, 4)) {
            array.invert_axis(Axis(axis));
        }
        for (index, x) in array.view_mut().into_dyn().indexed_iter_mut() {
            let (index, real) = (index.slice(), |x: f64| T::from_parts(x, 0.0));
            *x = match *special {
                None => *x,
                Some(Special::Zeros) => real(0.0),
                Some(Special::Identity) => real(index.iter().all(|&i| i == index[0]).into()),
                Some(Special::BasisState) => real(index.iter().all(|&i| i == 0).into()),
                Some(Special::Product) => {
                    real(index.iter().map(|&i| 1.0 / (1.0 + i as f64)).product())
                }
                Some(Special::Equal) => real(1.0),
                Some(Special::Scaled(factor)) => *x * real(factor),
            };
        }
        array
    }

    /// Random entries, even where the others are special.
    #[allow(dead_code)]
    pub fn generic<T: Number, S: IntoDimension>(&mut self, shape: S) -> Array<T, S::Dim> {
        let special = self.1.take();
        let array = self.array(shape);
        self.1 = special;
        array
    }

    pub fn var<T: Number, S: IntoDimension>(&mut self, shape: S) -> Var<T, S::Dim> {
        Var::new(self.array(shape))
    }
}

/// Holds `f` against finite differences, and forward against reverse mode, to second order, on
/// several random inputs. It does so with general cotangents, and with the constant, broadcast
/// ones that a sum hands back. It does the same at each special point at which `f` is smooth.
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
    for special in SPECIAL {
        let inputs = inputs(&mut Random(StdRng::seed_from_u64(4), Some(special)));
        if is_smooth(&f, &inputs.detach()) {
            GradCheck::new()
                .run(&f, &inputs)
                .unwrap_or_else(|error| panic!("{special:?}: {error}"));
        }
    }
}

/// Whether finite differences can serve as a reference, judging by the values of `f` alone: it is a cubic
/// along short lines through `point` and beside it. That rules out poles, kinks and changes of shape.
fn is_smooth<I: Tree<Owned = I>, O: Outcome>(f: impl Fn(&I) -> O, point: &I) -> bool {
    let (flat, rng) = (point.to_flat(), &mut StdRng::seed_from_u64(5));
    let size =
        flat.iter().map(|x| x.abs()).reduce(f64::max).filter(|&size| size > 0.0).unwrap_or(1.0);
    let [step, aside] =
        [(); 2].map(|()| Vec::from_iter(flat.iter().map(|_| rng.random_range(-1e-4..1e-4) * size)));
    let is_cubic = |offset: f64| {
        let value_at = |t: f64| {
            let mut near = point.to_leaves();
            near.set_flat(&Vec::from_iter(
                (0..flat.len()).map(|n| flat[n] + t * step[n] + offset * aside[n]),
            ));
            f(&near).into_result().ok().map(|y| y.to_flat())
        };
        let values =
            [-2.0, -1.0, 0.0, 1.0, 2.0].into_iter().map(value_at).collect::<Option<Vec<_>>>()?;
        let len = Some(values[0].len()).filter(|&len| values.iter().all(|y| y.len() == len))?;
        let combined = |weights: [f64; 5], n: usize| {
            weights.iter().zip(&values).map(|(c, y)| c * y[n]).sum::<f64>().abs()
        };
        let greatest = values.iter().flatten().fold(0.0, |most: f64, y| most.max(y.abs()));
        // At an extreme scale, the second derivative must be in range, and a step must not be lost in rounding.
        let is_resolved = (1e-9..1e9).contains(&size)
            || [greatest, greatest / size / size].iter().all(|x| (1e-305..1e305).contains(x))
                && (0..len)
                    .all(|n| combined([-1.0, 0.0, 0.0, 0.0, 1.0], n) > 1e-8 * values[2][n].abs());
        Some(
            is_resolved
                && (0..len).all(|n| combined([1.0, -4.0, 6.0, -4.0, 1.0], n) <= 1e-11 * greatest),
        )
    };
    is_cubic(0.0) == Some(true) && is_cubic(0.5) == Some(true)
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
