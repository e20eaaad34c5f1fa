//! Arithmetic, elementwise functions and reductions.

use tensorops_ad::ndarray::{Array1, Array2, Axis, Ix0, Ix2, arr0, array};
use tensorops_ad::prelude::*;

use crate::rule::{Number, Random, assert_close, assert_panics, check_rule, real_and_complex};

#[test]
fn operators_broadcast_and_promote() {
    real_and_complex! { A => real_and_complex! { B =>
        let shapes: [[&[usize]; 2]; 5] = [[&[2, 3], &[2, 3]], [&[2, 1, 3], &[4, 1]], [&[], &[3]], [&[2, 3], &[]], [&[0, 2], &[2]]];
        for [left, right] in shapes {
            let inputs = |r: &mut Random| (r.var::<A, _>(left), r.var::<B, _>(right));
            macro_rules! check {
                ($operator:tt) => {
                    check_rule(inputs, |(a, b)| a $operator b);
                    for seed in 0..8 {
                        let (a, b) = inputs(&mut Random::new(seed));
                        let (x, y) = (a.value().mapv(Complex64::from), b.value().mapv(|y| Complex64::from(y).conj()));
                        assert_close(&(a $operator b.conj()).cast().value(), &(&x $operator &y));
                    }
                };
            }
            check!(+);
            check!(-);
            check!(*);
            check!(/);
        }
    }}
}

#[test]
fn numbers_and_assignment() {
    real_and_complex! { T =>
        let inputs = |r: &mut Random| (r.var::<T, _>((2, 3)), r.var::<f64, _>(3));
        check_rule(inputs, |(a, _)| 2.0 / a - (a + 1.0) * Complex64::i() + (3.0 - a) / 4.0);
        check_rule(inputs, |(a, b)| {
            let mut c = -a;
            c *= a;
            c += b;
            c /= b;
            c -= 1.0;
            c
        });
    }
    let x = Var::scalar(2.0_f32);
    let (sum, product): (Var<f32, Ix0>, Var<f32, Ix0>) =
        ([&x; 3].into_iter().sum(), [&x; 3].into_iter().product());
    assert_eq!((sum.grad(&x).item(), product.grad(&x).item()), (3.0, 12.0));
}

#[test]
fn plain_arrays_on_either_side() {
    let (x, row) = (Var::new(array![[1.0, 2.0], [3.0, 4.0]]), array![2.0, 4.0]);
    let mut y = &row / &x - &x * row.view();
    y += &row;
    assert_eq!(y.value(), &row / &x.value() - &x.value() * &row + &row);
    assert_close(
        &y.sum().backward().wrt(&x),
        &x.value().mapv(|x: f64| -1.0 / (x * x) - 1.0).dot(&Array2::from_diag(&row)),
    );
    assert_panics("shapes [3] and [2, 2] do not broadcast", || array![1.0, 2.0, 3.0] + &x);
}

#[test]
fn a_long_sum_keeps_its_precision() {
    let tenths = Var::constant(Array1::from_elem(1 << 20, 0.1_f32));
    assert!((tenths.mean().item() - 0.1).abs() < 1e-6);
}

#[test]
fn elementwise_functions() {
    macro_rules! check {
        ($($name:ident($($argument:expr)?)),*) => {$(real_and_complex! { T =>
            check_rule(|r| r.var::<T, _>((2, 3)), |x| x.conj().$name($($argument)?));
            let x = Random::new(1).var::<T, _>((2, 3));
            assert_close(&x.$name($($argument)?).value(), &x.value().mapv(|x| x.$name($($argument)?)));
        })*};
    }
    check!(sqrt(), exp(), ln(), sin(), cos(), sinh(), cosh(), tanh());
    check!(powi(0), powi(1), powi(2), powi(-3), powf(0.0), powf(1.7));
}

#[test]
fn parts_and_reductions() {
    fn check<T: Number>() {
        let input = |r: &mut Random| r.var::<T, _>((2, 3));
        check_rule(input, |x| x.conj().re() * x.conj().im() + (-x).abs());
        check_rule(input, Var::cis);
        check_rule(input, |x| x.sum() * x.mean());
        check_rule(input, |x| x.sum_axis(Axis(0)) * x.t().sum_axis(1));
        check_rule(input, |x| x.adjoint().norm());
        check_rule(input, |x| x.re().max() * x.re().min());

        let x: Var<T, Ix2> = input(&mut Random::new(2));
        let z: Array2<Complex64> = x.value().mapv(Into::into);
        assert_close(&x.conj().im().value(), &z.mapv(|z| -z.im));
        assert_close(&x.re().value(), &z.mapv(|z| z.re));
        assert_close(&x.abs().value(), &z.mapv(Complex64::norm));
        assert_close(&x.cis().value(), &z.mapv(|z| (Complex64::i() * z).exp()));
        assert_close(&x.sum_axis(1).cast().value(), &z.sum_axis(Axis(1)));
        assert_close(&x.mean().cast().value(), &arr0(z.sum() / 6.0));
        assert_close(&x.norm().value(), &arr0(z.mapv(|z| z.norm_sqr()).sum().sqrt()));
    }
    real_and_complex! { T => check::<T>() }
}

#[test]
fn the_complex_convention() {
    let z = Var::scalar(Complex64::new(3.0, 4.0));
    for loss in [z.abs().powi(2), (&z * z.conj()).re()] {
        assert_close(&loss.backward().wrt(&z), &arr0(Complex64::new(6.0, 8.0)));
    }
}

#[test]
fn zero_has_finite_gradients() {
    real_and_complex! { T =>
        let zeros = Array1::<T>::zeros(2);
        let x = Var::new(zeros.view());
        for loss in [x.abs().sum(), x.norm(), x.powi(0).re().sum(), x.powf(0.0).re().sum(), x.powi(2).re().sum()] {
            assert_eq!(loss.backward().wrt(&x), zeros);
        }
    }
}

#[test]
fn extreme_magnitudes_stay_in_range() {
    for scale in [1e-200_f64, 1e200] {
        let x = Var::new(array![3.0 * scale, 4.0 * scale]);
        assert_close(&(x.norm() / scale).value(), &arr0(5.0));
        assert_close(&x.norm().backward().wrt(&x), &array![0.6, 0.8]);
        let z = &x * Complex64::new(1.0, 2.0);
        assert_close(&(&z / &z).value(), &Array1::ones(2));
    }
    assert_eq!(Var::scalar(Complex64::new(-800.0, 1.0)).tanh().item(), -Complex64::ONE);
    assert!(Var::new(array![f64::NAN, 0.0]).norm().item().is_nan());
}

#[test]
fn ties_share_the_gradient_of_an_extreme() {
    let x = Var::new(array![0.1, -2.0, 0.1]);
    assert_eq!((x.max().item(), x.min().item()), (0.1, -2.0));
    assert_eq!(x.max().backward().wrt(&x), array![0.5, 0.0, 0.5]);
    assert!(Var::constant(array![1.0, f64::NAN, 2.0]).max().item().is_nan());
}

#[test]
fn bad_shapes_are_named() {
    let (a, b) = (Var::new(Array2::<f64>::zeros((2, 3))), Var::new(Array1::<f64>::zeros(2)));
    assert_panics("shapes [2, 3] and [2] do not broadcast", || &a + &b);
    assert_panics("shape [2, 2] does not broadcast to [2]", || {
        let mut b = b.clone();
        b += b.broadcast((2, 2));
    });
    assert_panics("no axis 2", || a.sum_axis(2));
    assert_panics("no greatest", || Var::new(Array1::<f64>::zeros(0)).max());
    assert_panics("`item` needs rank 0", || a.item());
}
