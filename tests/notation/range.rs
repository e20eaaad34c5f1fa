//! Scalars of extreme size. A term stays in range wherever its written order does.

use tensorops_ad::ndarray::{Array1, Array2, array};
use tensorops_ad::prelude::*;

#[track_caller]
fn assert_near<'a>(got: impl IntoIterator<Item = &'a f32>, expected: &[f64]) {
    let got: Vec<f64> = got.into_iter().map(|&x| x.into()).collect();
    let near = |(got, expected): (&f64, &f64)| (got - expected).abs() <= 2e-6 * expected.abs();
    let all_near = got.len() == expected.len() && got.iter().zip(expected).all(near);
    assert!(all_near, "got {got:?}, expected {expected:?}");
}

#[test]
fn a_product_of_scalars_may_leave_the_range() {
    let v = array![3e-20_f32, 4e-20];
    assert_near([&tensor!(v[i] * v[i] / (v[k] * v[k]))], &[1.0]);
    assert_near(&tensor!([i] := v[i] * v[i] / (v[k] * v[k])), &[0.36, 0.64]);

    let (huge, tiny, s) = (array![1e30_f32, -2e30], array![1e-30_f32, 0.0], 1e25_f32);
    assert_near(&tensor!([i] := huge[i] / s / s), &[1e-20, -2e-20]);
    assert_near(&tensor!([i] := tiny[i] * s * s), &[1e20, 0.0]);
    assert_near(&tensor!([i] := 0 * huge[i] * s * s), &[0.0, 0.0]);
    assert_near(&tensor!([i] := tiny[i] * 1e9 * 1e9 * 1e9 * 1e9 * 1e9), &[1e15, 0.0]);
    assert_near(&tensor!([i] := (s / s * s) * tiny[i]), &[1e-5, 0.0]);

    let mut y = array![f32::NAN, f32::NAN];
    tensor!(y[i] = huge[i] / s / s);
    tensor!(y[i] -= 3 * huge[i] / s / s + 1e10 * tiny[i]);
    assert_near(&y, &[-3e-20, 4e-20]);

    let mut diagonal = Array2::from_elem((2, 2), f32::NAN);
    tensor!(diagonal[i,i] = huge[i] / s / s);
    assert_near(&diagonal, &[1e-20, 0.0, 0.0, -2e-20]);
}

#[test]
fn a_scalar_keeps_a_product_of_tensors_in_range() {
    let (huge, tiny) = (array![1e30_f32, 2e30], array![1e-30_f32, 2e-30]);
    let (large, small) = (1e30_f32, 1e-30_f32);
    assert_near([&tensor!(small * huge[i] * huge[i])], &[5e30]);
    assert_near([&tensor!(tiny[i] * large * tiny[i])], &[5e-30]);
    assert_near([&tensor!(huge[i] * (huge[i] / large))], &[5e30]);
    assert_near(&tensor!([i] := huge[i] / large * huge[i] / large * huge[i] / large), &[1.0, 8.0]);
    let (a, b) = (array![1e-10_f32], array![1e22_f32]);
    assert_near(&tensor!([i] := a[i] * 1e-27 * b[i] * 1e15 * a[i]), &[1e-10]);
    // Here the written order leaves the range, and the result does not.
    assert_near([&tensor!(small * tiny[i] * huge[i])], &[5e-30]);
    assert_near([&tensor!(large * huge[i] * tiny[i])], &[5e30]);

    let (wide, opposite) = (array![1e30_f32, 1e-20], array![1e-30_f32, 1e20]);
    assert_near(&tensor!([i] := wide[i] * opposite[i] / large), &[1e-30, 1e-30]);
    assert_near(&tensor!([i] := small * wide[i] * array![1e30, 0.0][i]), &[1e30, 0.0]);
}

#[test]
fn doubles_and_complex_numbers_too() {
    let (s, least) = (2.0_f64.powi(600), f64::from_bits(1));
    let (x, z) = (array![3.0 * s], Complex64::new(0.0, s));
    assert_eq!(tensor!([i] := x[i] / s / s), array![3.0 / s]);
    assert_eq!(tensor!([i] := x[i] / z / conj(z) / z * s), array![Complex64::new(0.0, -3.0 / s)]);
    assert_eq!(tensor!(1 / z * x[i] * x[i]), Complex64::new(0.0, -9.0 * s));
    assert_eq!(tensor!([i] := array![3.0 * least][i] / least), array![3.0]);
}

#[test]
fn integer_divisors_take_turns() {
    let v = array![i32::MAX, -5, i32::MIN];
    assert_eq!(tensor!([i] := v[i] / 65536 / 65536), array![0, 0, 0]);
    assert_eq!(tensor!([i] := v[i] / 65536 / 32768), array![0, 0, -1]);
    assert_eq!(tensor!([i] := (7 / 2 * 2) * array![1][i]), array![6]);
}

#[test]
fn integer_factors_overflow_only_if_the_result_does() {
    let n = array![1 << 20, 0, -7];
    assert_eq!(tensor!([i] := n[i] / 65536 * 65536), n);
    let exact = n.mapv(|n| (i64::from(n) * 65536 / 65537) as i32);
    assert_eq!(tensor!([i] := n[i] / 65537 * 65536), exact);
    assert_eq!(tensor!([i] := -n[i] * 65536 / 65536 * 65536 / 65536 + n[i]), array![0, 0, 0]);
    assert_eq!(tensor!([i] := array![0][i] * 65536 * 65536), array![0]);
    assert_eq!(tensor!([i] := array![-1][i] * 65536 * 32768), array![i32::MIN]);
    assert_eq!(
        tensor!([i] := array![1_i64 << 40][i] / (1 + 4294967295) * 4294967296),
        array![1 << 40]
    );
}

#[test]
fn a_moderate_scalar_keeps_a_number_in_range() {
    let (a, b) = (array![1e-23_f32], array![1e20_f32]);
    assert_near([&tensor!(1e9 * a[i] * a[i]), &tensor!(1e-9 * b[i] * b[i])], &[1e-37, 1e31]);
    assert_near([&tensor!(1e-9 * b[i] * b[i] - 5e-10 * b[i] * b[i] + a[i] * b[i])], &[5e30]);
    let (a, b) = (Var::new(a), Var::new(b));
    let (small, large) = (tensor!(1e8 * a[i] * a[i] * 5), tensor!(1e-9 * b[i] * b[i]));
    assert_near([&small.item(), &large.item()], &[5e-38, 1e31]);
    assert_near(large.backward().wrt(&b), &[2e11]);
}

#[test]
fn tracked_scalars_keep_their_gradients() {
    let (v, s) = (Var::new(array![1e30_f32]), Var::scalar(1e20_f32));
    let y = tensor!([i] := v[i] / s / s).sum();
    assert_near([&y.item()], &[1e-10]);
    assert_near(y.backward().wrt(&s), &[-2e-30]);

    let (a, s) = (Var::new(array![1e18_f32, 2e18]), Var::scalar(1e-25_f32));
    let y = tensor!(a[i] * a[i] * s * s);
    assert_near([&y.item()], &[5e-14]);
    assert_near(y.backward().wrt(&a), &[2e-32, 4e-32]);
    assert_near(y.backward().wrt(&s), &[1e12]);

    let constant = Var::constant(array![1e30_f32]);
    assert_near(tensor!([i] := constant[i] / 1e25 / 1e25).value(), &[1e-20]);
}

#[test]
fn a_term_with_an_extent_of_zero_adds_nothing() {
    let (nan, x, empty) =
        (array![f64::NAN, f64::INFINITY], array![1.0, 2.0], Array2::<f64>::zeros((0, 0)));
    let zeros = Array1::<f64>::zeros(2);
    assert_eq!(tensor!([i] := nan[i] * empty[k,k] + x[i]), x);
    assert_eq!(tensor!([i] := x[i] * empty[k,k] * 1e300 * f64::NAN), zeros);

    let (nan, s, tracked) = (Var::new(nan), Var::scalar(f64::NAN), Var::new(x.clone()));
    let y = tensor!([i] := s * nan[i] * tracked[i] * empty[k,k]);
    assert_eq!(y.value(), zeros);
    let gradients = y.sum().backward();
    assert_eq!((gradients.wrt(&tracked), gradients.wrt(&s)[()]), (zeros.view(), 0.0));

    let mut sum = tracked.clone();
    tensor!(sum[i] += nan[i] * empty[k,k] + x[i]);
    assert_eq!(sum.value(), 2.0 * &x);
    assert_eq!(tensor!(nan[i] * nan[i] * Var::new(empty)[k,k]).item(), 0.0);
}
