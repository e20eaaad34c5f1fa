//! Special points at which a rule's formula is 0 / 0 or 0 × ∞, though the derivative exists.

use tensorops_ad::ndarray::{Array1, Ix1, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{Number, Random, assert_close, assert_fails, real_and_complex};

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
    assert_fails("beyond the third", x.abs().powi(4).grad(&x).grad(&x).grad(&x).try_grad(&x));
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
