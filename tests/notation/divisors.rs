//! Divisors with open labels, which divide element by element. Powers of two keep quotients exact.

use tensorops::ErrorKind;
use tensorops::ndarray::{Array1, array};
use tensorops::prelude::*;

use crate::loops::{complex, product, real, sum, table};

#[test]
#[rustfmt::skip]
fn a_declared_label_reaches_into_divisors() {
    let (w, x) = (array![0.25, 0.75], array![1.0, 10.0]);
    assert_eq!(tensor!(#[sum(k)] w[k] / x[k]), 0.25 + 0.75 / 10.0);
    assert_eq!(tensor!(#[sum(k)] w[k] / (x[k] - 2)), -0.25 + 0.75 / 8.0);

    let (x, d) = (array![2.0, -4.0], array![[1.0, 2.0], [4.0, -8.0], [0.5, 16.0]]);
    let (a, b) = (real((3, 2), 1), real((2, 4), 2));
    assert_eq!(tensor!(#[sum(k)] 3 / x[k] * w[k] / x[k]), sum(2, |k| 3.0 * w[k] / x[k] / x[k]));
    assert_eq!(tensor!(#[sum(k)] w[k] * (1 / x[k] + 1)), sum(2, |k| w[k] * (1.0 / x[k] + 1.0)));
    assert_eq!(tensor!(#[sum(k)] w[k] / (1 / x[k])), sum(2, |k| w[k] * x[k]));
    assert_eq!(tensor!(#[sum(k)] [i,j] := a[i,k] * b[k,j] / x[k]), product(&(&a / &x), &b));
    assert_eq!(
        tensor!(#[sum(k)] [i] := a[i,k] / d[i,k]),
        table(3, |i| sum(2, |k| a[[i, k]] / d[[i, k]]))
    );
    assert_eq!(
        tensor!(#[sum(k)] [i] := w[k] / d[i,k]),
        table(3, |i| sum(2, |k| w[k] / d[[i, k]]))
    );
    assert_eq!(tensor!(#[sum(k)] w[k] * x[k] / tensor!(#[sum(k)] x[k])), 1.25);
}

#[test]
fn a_divisors_labels_do_not_count_again() {
    let (r, e, f) = (real((2, 2), 1), array![3.0, 4.0], array![2.0, 2.0]);
    let t = table((2, 2), |(i, a)| r[[i, a]] / (e[i] - f[a]));
    assert_eq!(tensor!([i,a] := r[i,a] / (e[i] - f[a])), t);
    assert_eq!(tensor!(r[i,a] * r[i,a] / (e[i] - f[a])), (&r * &t).sum());
    assert_eq!(tensor!(r[i,i] / (e[i] - 2)), r[[0, 0]] + r[[1, 1]] / 2.0);
    assert_eq!(tensor!([i,a] := r[i,a] / (f[j] * f[j] * f[a])), &r / 16.0);
}

#[test]
fn conj_reaches_dividends_and_divisors() {
    let (z, x) = (complex(2, 1), array![Complex64::new(0.0, 2.0), Complex64::new(4.0, 0.0)]);
    assert_eq!(tensor!([i] := conj(z[i]) / x[i]), table(2, |i| z[i].conj() / x[i]));
    assert_eq!(tensor!([i] := z[i] / conj(x[i])), table(2, |i| z[i] / x[i].conj()));
    let s = Complex64::new(1.0, 2.0);
    assert_eq!(tensor!([i] := s * z[i] / conj(x[i]) * s), table(2, |i| s * s * z[i] / x[i].conj()));
    assert_eq!(tensor!([i] := conj(z[i] / x[i])), table(2, |i| (z[i] / x[i]).conj()));
    assert_eq!(tensor!([i] := conj(1 / x[i]) * z[i]), table(2, |i| z[i] / x[i].conj()));
}

#[test]
fn a_quotient_in_range_does_not_overflow() {
    let x = array![1e-44_f32, 3e38];
    let w = x.clone();
    assert_eq!(tensor!([k] := w[k] / x[k]), array![1.0, 1.0]);
    let (huge, tiny) = (array![2.0_f32.powi(100)], 2.0_f32.powi(-100));
    assert_eq!(tensor!([k] := tiny * huge[k] / array![tiny][k] * 2), 2.0 * &huge);

    // The divisor has a label that the dividend lacks.
    let (w, y, x) = (array![0.0, 3e-310], array![1e-310, 1e-310], array![1.0, 2.0, 4.0]);
    let expected = table(3, |i| sum(2, |k| w[k] / (y[k] * x[i])));
    assert_eq!(tensor!(#[sum(k)] [i] := w[k] / (y[k] * x[i])), expected);
    assert_eq!(tensor!(#[sum(k)] [i] := w[k] / (x[i] * y[k]) / x[i]), &expected / &x);
    assert_eq!(tensor!([i,k] := x[i] * w[k] / (x[i] * y[k])).sum(), 3.0 * (w[1] / y[1]));
}

#[test]
fn integers_and_unequal_extents_are_errors() {
    let (w, x) = (array![1, 2], array![3, 4]);
    let error = try_tensor!([k] := w[k] / x[k]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    let (w, x) = (Array1::<f64>::ones(2), Array1::<f64>::ones(3));
    assert_eq!(
        try_tensor!([k] := w[k] / x[k]).unwrap_err().to_string(),
        "label `k` has extent 3 in `x` (axis 0) but 2 in `w` (axis 0)"
    );
    assert_eq!(
        try_tensor!(#[sum(k)] [i] := w[k] / (x[k] * w[i])).unwrap_err().to_string(),
        "label `k` has extent 3 in `(x[k] * w[i])` but 2 in what it divides"
    );
}
