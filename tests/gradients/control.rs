//! `checkpoint`, `fixed_point`, `custom` and `gradcheck`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tensorops_ad::ndarray::{Array1, Ix0, Ix1, Ix2, arr0, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{
    Random, assert_close, assert_fails, assert_panics, check_rule, real_and_complex,
};

fn tight() -> Until {
    Until::tolerance(1e-14)
}

#[test]
fn checkpoints_nest_and_change_nothing() {
    real_and_complex! { T =>
        type Pair = (Var<T, Ix1>, Var<T, Ix2>);
        fn step((x, w): &Pair) -> Pair {
            (tensor!([i] := w[i,j] * conj(x[j]) / 3).sin(), w.clone())
        }
        let inputs = |r: &mut Random| (r.var::<T, _>(3), r.var::<T, _>((3, 3)));
        let twice = |pair: &Pair| checkpoint(&checkpoint(pair, step)?, step);
        check_rule(inputs, |pair| Ok(checkpoint(pair, twice)?.0));
        // One input depends on the other, and one is there twice.
        check_rule(inputs, |(x, _)| checkpoint(&(x, &x.exp(), x), |(a, b, c)| a * b * c));

        let pair = inputs(&mut Random::new(0));
        let [plain, saved] = [step(&step(&pair)), checkpoint(&pair, twice).unwrap()].map(|(y, _)| y.norm().backward());
        assert_close(&saved.wrt(&pair.1), &plain.wrt(&pair.1));
    }
}

#[test]
fn a_checkpoint_may_take_gradients_inside() {
    let force = |x: &Var<f64, Ix1>| x.powi(3).norm().grad(x);
    check_rule(|r| r.var::<f64, _>(3), |x| checkpoint(x, force));
}

#[test]
fn a_checkpoint_that_changes_is_an_error() {
    let (x, runs) = (Var::new(array![1.0, 2.0]), AtomicUsize::new(0));
    let y = checkpoint(&x, move |x| x.slice(s![runs.fetch_add(1, Relaxed)..])).unwrap();
    assert_fails("when it ran again", y.sum().try_backward());
}

#[test]
fn a_captured_var_is_never_a_silent_zero() {
    let (x, captured) = (Var::scalar(0.5), Var::scalar(0.25));
    let scale = || {
        let captured = captured.clone();
        move |x: &Var<f64, Ix0>| x * &captured
    };
    assert_fails("not among its arguments", checkpoint(&x, scale()));
    assert_fails("not among its arguments", custom(&x, scale(), |_, _, g| g.clone()));
    assert_fails("not among its arguments", fixed_point(&x, &x, |x, p| scale()(x) + p, tight()));
    assert_fails(
        "not among its arguments",
        fixed_point(&x, &(), |x, ()| scale()(x) + 1.0, tight()),
    );
    assert_eq!(checkpoint(&x.detach(), scale()).unwrap().grad(&captured).item(), 0.5);
    let (_, gradient) = value_and_grad(&x.detach(), scale());
    assert_fails("use `grad`", gradient.try_grad(&captured));
}

#[test]
fn fixed_points() {
    real_and_complex! { T =>
        let inputs = |r: &mut Random| (r.var::<T, _>((2, 2)), r.var::<T, _>(2));
        let start = (Var::constant(Array1::<T>::zeros(2)), Var::constant(arr0(0.0)));
        check_rule(inputs, |parameters| {
            let step = |(x, size): &(Var<T, Ix1>, Var<f64, Ix0>), (a, b): &(Var<T, Ix2>, Var<T, Ix1>)| {
                (tensor!([i] := a[i,j] * conj(x[j]) / 200 + b[i] / (size + 50)), (x + b).norm())
            };
            fixed_point(&start, parameters, step, tight()).map(|(x, size)| x * size)
        });
    }
}

#[test]
fn a_fixed_point_has_the_derivatives_of_its_closed_form() {
    let a = Var::scalar(0.5);
    let x = fixed_point(&Var::scalar(0.0), &a, |x, a| a * x + 1.0, tight()).unwrap();
    // x = 1 / (1 - a), so the n-th derivative is n! 2^(n + 1).
    let derivatives = std::iter::successors(Some(x), |x| Some(x.grad(&a))).take(4);
    assert_close(&Array1::from_iter(derivatives.map(|x| x.item())), &array![2.0, 4.0, 16.0, 96.0]);
    assert!(fixed_point(&a, &a, |x, a| x * a, tight()).unwrap().item() < 1e-20);
}

#[test]
fn a_state_may_grow_on_the_way() {
    let a = Var::scalar(0.5);
    let step = |x: &Var<f64, Ix1>, a: &Var<f64, Ix0>| {
        let longer = Var::concatenate(0, &[a.reshape(1), x * a]);
        longer.slice(s![..longer.len().min(3)])
    };
    let powers = fixed_point(&Var::constant(Array1::zeros(0)), &a, step, tight()).unwrap();
    assert_eq!(powers.value(), array![0.5, 0.25, 0.125]);
    assert_eq!(powers.sum().grad(&a).item(), 2.75);
}

#[test]
fn an_iteration_that_does_not_converge_is_an_error() {
    let (one, until) = (Var::scalar(1.0), tight().max_steps(50));
    assert_fails(
        "forward iteration of `fixed_point` did not converge in 50",
        fixed_point(&one, &one, |x, a| x + a, until),
    );
    assert_fails("not finite", fixed_point(&one, &one, |x, _| x / 0.0, until));
    assert_fails(
        "must be 0 or more",
        fixed_point(&one, &one, |x, _| x.clone(), Until::tolerance(f64::NAN)),
    );
    // It starts on a repelling fixed point, so only the backward iteration diverges.
    let repelling = fixed_point(&one, &one, |x, a| x * 2.0 - a, until).unwrap();
    assert_fails("backward iteration", repelling.try_backward());
}

#[test]
fn a_custom_rule_in_var_operations_serves_every_mode() {
    check_rule(
        |r| r.var::<Complex64, _>(3),
        |z| {
            let forward = |z: &Var<Complex64, Ix1>| {
                [Complex64::sin, Complex64::cos].map(|f| Var::constant(z.value().mapv(f)))
            };
            let [sin, _] =
                custom(z, forward, |_, [sin, cos], [a, b]| a * cos.conj() - b * sin.conj())?;
            Ok(sin)
        },
    );
}

#[test]
fn a_custom_rule_on_arrays_is_first_order_only() {
    let square = |x: &Var<f64, Ix1>| {
        custom(x, |x| x * x, |x, _, g| Var::constant(&x.value() * &g.value() * 2.0))
    };
    let x = Var::new(array![1.0, 2.0]);
    GradCheck::new().reverse_only().run(square, &x).unwrap();
    assert_fails("no higher order", square(&x).unwrap().sum().grad(&x).sum().try_backward());
    assert_panics("no forward mode", || jvp(square, &x.value(), &x.value()));
    let short = custom(&x, Var::clone, |_, _, g| g.slice(s![1..])).unwrap();
    assert_fails("returned shapes [[1]] for inputs of shapes [[2]]", short.sum().try_backward());
}

#[test]
fn a_cotangent_that_nobody_needs_is_never_computed() {
    let (x, y, calls) = (Var::scalar(2.0), Var::scalar(3.0), Arc::new(AtomicUsize::new(0)));
    let counter = Arc::clone(&calls);
    let watched = custom(&y, Var::clone, move |_, _, g| {
        counter.fetch_add(1, Relaxed);
        g.clone()
    });
    let loss = &x * watched.unwrap();
    assert_eq!((loss.grad(&x).item(), calls.load(Relaxed)), (3.0, 0));
    assert_eq!((loss.grad(&y).item(), calls.load(Relaxed)), (2.0, 1));
}

#[test]
fn gradcheck_finds_wrong_rules() {
    let z = Random::new(0).var::<Complex64, _>(3);
    let forgets_to_conjugate = |z: &Var<_, Ix1>| custom(z, Var::exp, |_, y, g| g * y);
    assert_fails("order 1 by input 0", gradcheck(forgets_to_conjugate, &z));
    let slightly_off =
        |z: &Var<Complex64, Ix1>| custom(z, Var::exp, |_, y, g| g * y.conj() * 1.001);
    assert_fails("finite differences give", gradcheck(slightly_off, &z));
    let detaches = |z: &Var<Complex64, Ix1>| custom(z, Var::exp, |_, y, g| g * y.conj().detach());
    assert_fails("order 2 by input 0", gradcheck(detaches, &z));
    assert_fails("is wrong", gradcheck(|z| z * f64::NAN, &z));
    assert_fails("nothing to check", gradcheck(|_| 1, &z));
}

#[test]
fn gradcheck_accepts_derivatives_that_vanish() {
    let x = Random::new(0).var::<f64, _>(3);
    gradcheck(|x| (x / x.norm()).norm(), &x).unwrap();
    gradcheck(|x| x.powi(3), &Var::scalar(0.0)).unwrap();
    let jump = |x: &Var<f64, Ix0>| Var::constant(x.value().mapv(f64::signum));
    assert_fails("is wrong", gradcheck(jump, &Var::scalar(0.0)));
}

#[test]
fn a_closure_may_make_leaves_of_its_own() {
    fn half_square(x: &Var<f64, Ix0>) -> Var<f64, Ix0> {
        Var::scalar(0.0) + x * x * Var::scalar(0.5)
    }
    let input = |r: &mut Random| r.var::<f64, _>(());
    check_rule(input, |x| checkpoint(x, half_square));
    check_rule(input, |x| custom(x, half_square, |x, _, g| x * g));
    check_rule(input, |p| fixed_point(p, p, |x, p| half_square(x) * 0.01 + p, 1e-14));

    // One that stays within reach would lose its gradient.
    let weight = OnceLock::new();
    let lazily = move |x: &Var<f64, Ix0>| x * weight.get_or_init(|| Var::scalar(2.0));
    assert_fails("not among its arguments", checkpoint(&Var::scalar(1.0), lazily));
    let result = Var::scalar(2.0).exp();
    let scaled = custom(&Var::scalar(1.0), |x| x * &result, |_, _, g| g.clone());
    assert_fails("not among its arguments", scaled);
}

#[test]
fn forward_mode_is_not_differentiated_to_a_silent_zero() {
    let [x, dx, w] = [2.0, 1.0, 3.0].map(Var::scalar);
    let (y, dy) = pushforward(|x| x * x * &w, &x, &dx).unwrap();
    assert_eq!((y.item(), dy.item()), (12.0, 12.0));
    for (result, by) in [(&y, &w), (&dy, &w), (&dy, &x), (&dy, &dx)] {
        assert_fails("`pushforward`", result.try_grad(by));
    }
    assert_eq!((dy.detach() * &w).grad(&w).item(), 12.0);
    let (y, _) = pushforward(|x| x * x, &x.detach(), &dx.detach()).unwrap();
    assert!(!y.is_tracked());
}
