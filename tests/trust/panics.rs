//! A panic in a user's arithmetic or rule reaches the caller, and leaves everything usable.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tensorops::ndarray::{Array2, array};
use tensorops::num_traits::{One, Zero};
use tensorops_ad::prelude::*;

use crate::loops::on_threads;

/// An integer whose arithmetic panics on overflow, in every profile.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Checked(i32);

macro_rules! operators {
    ($($Operator:ident $method:ident $checked:ident),*) => {$(
        impl $Operator for Checked {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(self.0.$checked(other.0).unwrap_or_else(|| panic!("the user's panic")))
            }
        }
    )*};
}
operators!(Add add checked_add, Sub sub checked_sub, Mul mul checked_mul, Div div checked_div);

impl Neg for Checked {
    type Output = Self;
    fn neg(self) -> Self {
        Self(0) - self
    }
}

impl Zero for Checked {
    fn zero() -> Self {
        Self(0)
    }
    fn is_zero(&self) -> bool {
        self.0 == 0
    }
}

impl One for Checked {
    fn one() -> Self {
        Self(1)
    }
}

impl Scalar for Checked {
    type Real = Self;
}

#[track_caller]
fn assert_panics<R>(work: impl FnOnce() -> R) {
    let Err(payload) = catch_unwind(AssertUnwindSafe(work)) else { panic!("nothing panicked") };
    assert_eq!(payload.downcast_ref::<&str>(), Some(&"the user's panic"));
}

#[test]
fn a_panic_in_a_scalar() {
    let test = || {
        for (n, mut context) in
            [(3, Context::pooled()), (90, Context::pooled()), (90, Context::new())]
        {
            let (good, floats) =
                (Array2::from_elem((n, n), Checked(1)), Array2::<f64>::ones((n, n)));
            for place in [0, n - 1] {
                let mut bad = good.clone();
                bad[[place, place]] = Checked(i32::MAX);
                let mut cube = |a: &Array2<Checked>| tensor!(#[with(&mut context)] [i,l] := a[i,j] * a[j,k] * a[k,l]);
                assert_panics(|| cube(&bad));
                assert_eq!(cube(&good), Array2::from_elem((n, n), Checked((n * n) as i32)));
                let cube = context.einsum("ij,jk,kl", [&floats; 3]).unwrap();
                assert!(cube.iter().all(|&x| x == (n * n) as f64));

                let network = Network::from_einsum("ij,jk,ki", &[good.shape(); 3]).unwrap();
                let sliced = network.search().min_slices(3).plan().unwrap();
                assert_panics(|| sliced.run([&bad; 3]));
                assert_eq!(sliced.run([&good; 3]).unwrap()[[]], Checked((n * n * n) as i32));
            }
        }
    };
    test();
    on_threads(3, test);
}

#[test]
fn a_panic_in_a_rule() {
    let x = Var::new(array![1.0, 2.0]);
    let fail =
        |_: &Var<f64, _>| -> Var<f64, tensorops::ndarray::Ix1> { panic!("the user's panic") };
    assert_panics(|| custom(&x, fail, |_, _, g| g.clone()));

    let broken = Arc::new(AtomicBool::new(true));
    let [in_rule, in_checkpoint] = [(); 2].map(|()| Arc::clone(&broken));
    let backward = move |_: &Var<f64, _>, _: &Var<f64, _>, g: &Var<f64, _>| {
        assert!(!in_rule.load(Relaxed), "the user's panic");
        g * 3.0
    };
    let y = custom(&x, |x| x * 3.0, backward).unwrap();
    let loss = tensor!(y[i] * y[i]);
    assert_panics(|| loss.backward());
    assert_panics(|| loss.grad(&x));
    broken.store(false, Relaxed);
    assert_eq!(loss.backward().wrt(&x), array![18.0, 36.0]);

    let square = move |x: &Var<f64, _>| {
        assert!(!in_checkpoint.load(Relaxed), "the user's panic");
        x * x
    };
    let loss = checkpoint(&x, square).unwrap().sum();
    broken.store(true, Relaxed);
    assert_panics(|| loss.backward());
    broken.store(false, Relaxed);
    assert_eq!(loss.grad(&x).sum().backward().wrt(&x), array![2.0, 2.0]);
}
