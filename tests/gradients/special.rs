//! Special points at which a rule's formula is 0 / 0 or 0 × ∞, though the derivative exists.

use tensorops_ad::ndarray::{Array1, Array2, Ix0, Ix1, arr0, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{Number, Random, assert_close, assert_fails, assert_panics, real_and_complex};

#[test]
fn squares_of_magnitudes_have_their_curvature_at_zero() {
    real_and_complex! { T =>
        let (v, zeros): (Array1<T>, _) = (Random::new(1).array(3), Array1::<T>::zeros(3));
        let basis_state = array![0.0, 1.0, 0.0].mapv(|x| T::from_parts(x, 0.0));
        let twice = &v + &v;
        assert_close(&hvp(|x| x.norm().powi(2), &zeros, &v).1, &twice);
        assert_close(&hvp(|x| x.norm().cos(), &zeros, &v).1, &-&v);
        assert_close(&jvp(|x| x.norm().powi(2).grad(x), &zeros, &v).1, &twice);
        for point in [&zeros, &basis_state] {
            assert_close(&hvp(|x| x.abs().powi(2).sum(), point, &v).1, &twice);
            assert_close(&hvp(|x| tensor!(x.abs()[i] * x.abs()[i]), point, &v).1, &twice);
            let saved = |x: &Var<T, Ix1>| checkpoint(x, Var::abs).map(|sizes| sizes.powi(2).sum());
            assert_close(&hvp(saved, point, &v).1, &twice);
            GradCheck::new().order(3).run(|x| x.abs().powi(2).sum().exp(), &Var::new(point.view())).unwrap();
        }
    }
    let x = Var::scalar(0.0_f64);
    assert_eq!(x.abs().powi(4).grad(&x).grad(&x).grad(&x).grad(&x).item(), 24.0);
    assert_fails("every order", x.abs().cos().grad(&x).grad(&x).try_grad(&x));

    // The magnitude is still a variable of its own.
    let x = Var::new(array![0.0_f64, -3.0]);
    let size = x.abs();
    let loss = size.powi(2).sum();
    assert_eq!(loss.grad(&(&x, &size)).to_flat(), [0.0, -6.0, 0.0, 6.0]);
    assert_eq!(loss.grad(&size).sum().grad(&size).value(), array![2.0, 2.0]);
}

type Vector<T> = Var<T, Ix1>;
type Loss = Var<f64, Ix0>;

/// Holds the Hessian of `f` at `point` to be `curvature` times the identity, in every mode.
#[track_caller]
fn assert_curvature<T: Number>(point: &Array1<T>, curvature: f64, f: impl Fn(&Vector<T>) -> Loss) {
    let basis = Array1::from_shape_fn(point.len(), |i| T::from_parts(f64::from(i == 0), 0.0));
    for v in [Random::new(1).array::<T, _>(point.len()) - &basis - &basis, basis] {
        let (x, expected) = (Var::new(point.view()), v.mapv(|v| v * T::from_parts(curvature, 0.0)));
        assert_close(&hvp(&f, point, &v).1, &expected);
        assert_close(&jvp(|x| f(x).grad(x), point, &v).1, &expected);
        let slope = tensor!(conj(v[i]) * f(&x).grad(&x)[i]).re();
        assert_close(&slope.grad(&x).value(), &expected);
    }
}

#[test]
fn what_is_smooth_in_magnitudes_has_its_curvature_at_zero() {
    real_and_complex! { T =>
        let zeros = &Array1::<T>::zeros(3);
        let b = &array![0.0, 1.0, 0.0].mapv(|x| T::from_parts(x, 0.0));
        assert_curvature(b, 2.0, |x| (x - b).norm() * (x - b).norm());
        assert_curvature(b, 6.0, |x| (x - b).norm() * ((x - b) * -3.0).norm());
        assert_curvature(b, 2.0, |x| (0..3).map(|i| x.get(i).abs() * (-x).get(i).abs()).sum());
        assert_curvature(zeros, 2.0, |x| x.abs().abs().norm() * x.norm());
        assert_curvature(zeros, 1.0, |x| (x.abs() + ((x.abs() * -2.0).exp() + 1.0).ln()).sum());
        // The slope cancels only to rounding.
        assert_curvature(b, 6.0, |x| ((x.abs() + 0.1).powi(2) * 3.0 - x.abs() * 0.6).sum());
        let saved = |x: &Vector<T>| checkpoint(x, |x| checkpoint(x, Var::norm)).unwrap();
        assert_curvature(zeros, 2.0, |x| saved(x) * saved(&-x));
        assert_curvature(zeros, -1.0, |x| checkpoint(&saved(x), Var::cos).unwrap());
        // A bare kink has no slope and no curvature.
        assert_curvature(zeros, 0.0, |x| x.norm() + x.abs().sum());
        assert_close(&hvp(|x| x.norm() + x.abs().sum(), zeros, b).0, zeros);
    }
    assert_curvature(&array![0.0, 0.0], 0.0, |x| (x * x.abs()).sum());
}

#[test]
fn a_magnitude_in_a_fixed_point_has_its_curvature_at_zero() {
    let (start, point) = (Var::constant(array![0.0, 0.0]), array![0.0, 1.0]);
    let size = |x: &Vector<f64>| fixed_point(&start, x, |y, x| (y + x.abs()) * 0.5, 1e-13).unwrap();
    assert_curvature(&point, 2.0, |x| size(x).powi(2).sum());
    // The kink is in the state: y = x, and z = |y|.
    type State = (Vector<f64>, Vector<f64>);
    let step = |(y, z): &State, x: &Vector<f64>| (y * -0.5 + x * 1.5, (z + y.abs()) * 0.5);
    let size = |x: &Vector<f64>| fixed_point(&(&start, &start), x, step, 1e-13).unwrap().1;
    assert_curvature(&point, 2.0, |x| (size(x) * x.abs()).sum());

    let zero = Var::constant(arr0(0.0));
    let f =
        |x: &Vector<f64>| fixed_point(&zero, x, |y, x| (y + x.norm()) * 0.5, 1e-13).unwrap().cos();
    let (zeros, v) = (array![0.0, 0.0], array![3.0, -4.0]);
    assert_close(&hvp(f, &zeros, &v).1, &-&v);
    assert_panics("every order", || jvp(|x| f(x).grad(x), &zeros, &v));
}

#[test]
fn an_unknown_curvature_at_zero_is_an_error() {
    let x = Var::new(array![0.0_f64, 0.0]);
    assert_fails("keeps its sign", (&x * &x).abs().sum().grad(&x).sum().try_grad(&x));
    let mixed = Var::from_scalars(2, [x.get(0).powi(2), x.get(1)]).abs().sum();
    assert_fails("keeps its sign", mixed.grad(&x).get(0).try_grad(&x));
    let limit = fixed_point(&x, &x, |y, x| y * 0.5 + (x * x).abs(), 1e-10).unwrap();
    assert_fails("keeps its sign", limit.sum().grad(&x).sum().try_grad(&x));
    let loss = x.norm().cos();
    assert_fails("single `grad`", (loss.grad(&x).get(0) + loss.grad(&x).get(1)).try_grad(&x));
    // A zero that nothing moves is no obstacle, at any order.
    let x = Var::new(array![1.0_f64, 2.0]);
    GradCheck::new().order(3).run(|x| (x * &array![0.0, 1.0]).abs().sum().exp(), &x).unwrap();
}

#[test]
fn many_kinks_take_linear_time() {
    let (zeros, ones) = (Array1::<f64>::zeros(4000), Array1::ones(4000));
    let f = |x: &Vector<f64>| {
        ((0..x.len()).map(|i| x.get(i).abs().powi(2) + x.get(i).abs().cos() - 1.0).sum::<Loss>()
            + 1.0)
            .ln()
    };
    let time = |point| {
        let clock = std::time::Instant::now();
        (hvp(f, point, &ones).1, clock.elapsed())
    };
    let ((_, regular), (curvature, at_zero)) = (time(&ones), time(&zeros));
    assert_close(&curvature, &ones);
    assert!(at_zero < 100 * regular, "{at_zero:?} against {regular:?}");
}

#[test]
fn an_entry_that_is_not_read_stays_out_of_every_rule() {
    // Each loss reads only entry 1, which is 4, and has this slope and curvature there.
    #[track_caller]
    fn check(unread: f64, [slope, curvature]: [f64; 2], f: impl Fn(&Vector<f64>) -> Loss) {
        let (point, ones) = (array![unread, 4.0], array![1.0, 1.0]);
        let x = Var::new(point.view());
        assert_close(&f(&x).backward().wrt(&x), &array![0.0, slope]);
        assert_close(&hvp(&f, &point, &ones).1, &array![0.0, curvature]);
        assert_close(&jvp(|x| f(x).grad(x), &point, &ones).1, &array![0.0, curvature]);
    }
    let (root, entropy) = ([0.25, -1.0 / 32.0], [4.0_f64.ln() + 1.0, 0.25]);
    check(0.0, entropy, |x| tensor!([i] := x[i] * x.ln()[i]).get(1));
    check(0.0, entropy, |x| tensor!([i,j] := x.ln()[i] * x[j]).get([1, 1]));
    check(1.0, [2.0, 0.0], |x| tensor!([i] := x[i] * array![f64::INFINITY, 2.0][i]).get(1));
    check(-1.0, root, |x| x.sqrt().abs().get(1));
    check(-1.0, root, |x| Var::from_scalars(2, [x.sqrt().norm(), x.get(1).sqrt()]).get(1));
    check(0.0, [3.0, 0.375], |x| x.powf(1.5).get(1));
    let (one, ones) = (Var::scalar(1.0), Var::constant(array![0.0, 1.0]));
    check(0.0, root, |x| fixed_point(&one, x, |y, x| (y + x.sqrt().get(1)) * 0.5, 1e-13).unwrap());
    check(0.0, root, |x| fixed_point(&ones, x, |y, x| (y + x.sqrt()) * 0.5, 1e-13).unwrap().get(1));
    check(0.0, root, |x| {
        fixed_point(&ones, &x.sqrt(), |y, x| (y + x) * 0.5, 1e-13).unwrap().get(1)
    });
    check(0.0, [1.0, 0.0], |x| fixed_point(&ones, x, |y, x| (y * x).sqrt(), 1e-13).unwrap().get(1));

    let m = Var::new(array![[0.0_f64, 1.0], [2.0, 4.0]]);
    let product = tensor!([i,j] := m.ln()[i,k] * m[k,j]);
    let (a, b) = (2.0_f64.ln(), 4.0_f64.ln());
    assert_close(&product.row(1).sum().backward().wrt(&m), &array![[a, a], [b + 0.5, b + 1.5]]);
    assert!(!product.row(0).sum().backward().wrt(&m)[[0, 1]].is_finite());
}

#[test]
fn an_entry_that_is_not_read_gets_no_gradient() {
    let point = array![0.0_f64, 4.0];
    let x = Var::new(point.view());
    let gradient = |loss: Var<f64, _>| loss.backward().wrt(&x).to_owned();
    assert_eq!(gradient(x.sqrt().get(1)), array![0.0, 0.25]);
    assert_eq!(gradient(x.ln().slice(s![1..]).sum()), array![0.0, 0.25]);
    assert_eq!(gradient((1.0 / &x).mask(&array![false, true]).sum()), array![0.0, -0.0625]);
    assert_eq!(gradient((x.powf(-0.5) * x.sum()).select(0, &[1]).sum()), array![0.5, 0.25]);
    assert_eq!(gradient(checkpoint(&x, Var::sqrt).unwrap().get(1)), array![0.0, 0.25]);
    assert_eq!(x.sqrt().pullback(&array![0.0, 1.0]).wrt(&x), array![0.0, 0.25]);
    let mut replaced = x.ln();
    replaced.set(0, 1.0);
    assert_eq!(gradient(replaced.sum()), array![0.0, 0.25]);
    let second = |x: &Var<f64, Ix1>| x.sqrt().get(1);
    assert_eq!(hvp(second, &point, &array![1.0, 32.0]).1, array![0.0, -1.0]);
    assert_eq!(jvp(|x| second(x).grad(x), &point, &array![1.0, 32.0]).1, array![0.0, -1.0]);
    // An entry that is read keeps its NaN: here a 0 would be wrong.
    assert!(gradient(x.sqrt().powi(2).sum())[0].is_nan());
}

#[test]
fn negative_powers_of_complex_numbers_stay_in_range() {
    let large = Var::scalar(Complex32::new(1e20, 0.0)).powi(-1).item();
    assert!((large * 1e20 - 1.0).norm() < 1e-6);
    let small = Var::scalar(Complex64::new(1e-200, 1e-200)).powi(-1).item();
    assert!((small * 2e-200 - Complex64::new(1.0, -1.0)).norm() < 1e-15);
    let square = Var::scalar(Complex64::new(0.0, 1e-100)).powi(-2).item();
    assert!((square * 1e-200 + 1.0).norm() < 1e-15);
}

#[test]
fn a_repeated_index_adds_up_in_double_precision() {
    let (x, count) = (Var::new(array![1.0_f32, 1.0]), 1 << 20);
    let gradients = (x.select(0, &vec![1; count]).sum() * 0.1_f32).backward();
    assert_eq!(gradients.wrt(&x), array![0.0, 0.1 * count as f32]);
}

#[test]
fn a_fixed_point_is_near_its_limit_or_an_error() {
    let (one, a) = (Var::scalar(1.0_f64), Var::scalar(2.0_f64));
    let slow = |until: Until| fixed_point(&one, &a, |x, a| x * 0.999 + a * 0.001, until);
    assert_fails("did not converge", slow(Until::tolerance(1e-3)));
    let limit = slow(Until::tolerance(1e-3).max_steps(20_000)).unwrap();
    assert!((limit.item() - 2.0).abs() < 3e-3 && (limit.grad(&a).item() - 1.0).abs() < 2e-3);

    // A fast mode hides the slow one until the steps are short.
    let rates = array![0.5, 0.9999];
    let step = |x: &Var<f64, Ix1>, a: &Var<f64, _>| (x - a) * &rates + a;
    assert_fails("did not converge", fixed_point(&Var::constant(array![9.0, 1.0]), &a, step, 1e-3));

    let huge = Var::scalar(1e30_f64);
    let root = fixed_point(&one, &huge, |x, a| (x + a / x) / 2.0, 1e-6).unwrap();
    assert!((root.item() / 1e15 - 1.0).abs() < 1e-6);
    let tiny = fixed_point(&one, &Var::scalar(1e-30_f64), |x, a| x / 2.0 + a, 1e-6).unwrap();
    assert!((tiny.item() / 2e-30 - 1.0).abs() < 2e-6);
}

#[test]
fn a_slow_mode_shows_among_many_fast_ones() {
    let a = Var::scalar(2.0_f64);
    let relax = |start: Array1<f64>, rates: Array1<f64>, until: Until| {
        fixed_point(&Var::constant(start), &a, |x, a| (x - a) * &rates + a, until)
    };
    let three = |until| relax(array![9.0, 5.0, 1.0], array![-0.8, 0.8, 0.9999], until);
    assert_fails("did not converge", three(Until::tolerance(1e-3)));
    let limit = three(Until::tolerance(1e-3).max_steps(100_000)).unwrap();
    assert!((limit.value()[2] - 2.0).abs() < 4e-3);
    for (gap, tolerance) in [(1e-5, 1e-3), (1e-7, 1e-6), (1e-8, 1e-8)] {
        let rates = Array1::from_shape_fn(10, |i| if i == 9 { 1.0 - gap } else { 0.1 * i as f64 });
        assert_fails("did not converge", relax(Array1::ones(10), rates, tolerance.into()));
    }
    // The state starts on its limit, so only the backward series can see the slow mode.
    let limit = relax(array![2.0, 2.0, 2.0], array![-0.8, 0.8, 0.9999], 1e-3.into()).unwrap();
    assert_fails("backward iteration", limit.sum().try_backward());

    let power = |second: f64| {
        let m = Var::new(Array2::from_diag(&array![1.0, second, 0.8, 0.6, 0.3, -0.7]));
        let step = |v: &Vector<f64>, m: &Var<f64, _>| {
            let next = tensor!([i] := m[i,j] * v[j]);
            &next / next.norm()
        };
        fixed_point(&Var::constant(Array1::ones(6)), &m, step, 1e-4)
    };
    assert_fails("did not converge", power(0.99999));
    assert!(power(0.9).unwrap().value()[1] < 1e-4);
}

#[test]
fn short_steps_in_single_precision_are_not_taken_for_rounding() {
    let relax = |factor: f32, tolerance| {
        let until = Until::tolerance(tolerance).max_steps(20_000);
        fixed_point(
            &Var::scalar(1.0_f32),
            &Var::scalar(2.0_f32),
            |x, a| x + (a - x) * factor,
            until,
        )
    };
    assert_fails("did not converge", relax(1e-6, 1e-3));
    assert_fails("rounding stops", relax(1e-3, 1e-5));
    for (factor, tolerance) in [(1e-3, 1e-3), (1e-2, 1e-5), (0.5, 1e-6)] {
        assert!(f64::from(relax(factor, tolerance).unwrap().item() / 2.0 - 1.0).abs() < tolerance);
    }
}

#[test]
fn an_iteration_ends_in_its_own_noise() {
    let mut count = 0_u32;
    let step = |x: &Loss, a: &Loss| {
        count += 1;
        (x + a) * 0.5 + 1e-11 * f64::from(count * count).sin()
    };
    let limit = fixed_point(&Var::scalar(1.0), &Var::scalar(2.0), step, 1e-10).unwrap();
    assert!((limit.item() - 2.0).abs() < 2e-10 && count < 50);
}

#[test]
fn a_state_that_shrinks_is_not_taken_for_zero() {
    // It has a limit at 0 too, and every state that it is given is the one that it last returned.
    let mut last = 1e9;
    let step = |x: &Loss, a: &Loss| {
        assert_eq!(x.item(), last);
        let next = (x + a * x.powi(2) / (x.powi(2) + 1.0)) * 0.5;
        last = next.item();
        next
    };
    let limit = fixed_point(&Var::scalar(1e9), &Var::scalar(3.0), step, 1e-4).unwrap();
    assert!((limit.item() - (3.0 + 5.0_f64.sqrt()) / 2.0).abs() < 3e-4);

    let field = Var::scalar(0.0_f64);
    let zero = fixed_point(&Var::scalar(1.0), &field, |x, h| ((x + h) * 0.9).tanh(), 1e-8).unwrap();
    assert!(zero.item() < 1e-16 && (zero.grad(&field).item() - 9.0).abs() < 1e-7);
}

#[test]
fn an_iteration_that_passes_through_zero_goes_on() {
    let limit = fixed_point(&Var::scalar(2.0), &Var::scalar(1.0), |x, a| a - x * 0.5, 1e-12);
    assert!((limit.unwrap().item() - 2.0_f64 / 3.0).abs() < 1e-11);
}
