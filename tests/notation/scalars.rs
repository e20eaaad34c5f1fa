//! Scalar factors and divisors.

use tensorops::ndarray::{arr0, array};
use tensorops::prelude::*;

use crate::loops::{complex, product, real, sum};

#[test]
fn every_factor_counts_once() {
    let (m, a) = (real((2, 3), 1), 2.0);
    assert_eq!(tensor!([i,j] := a * a * m[i,j]), 4.0 * &m);
    assert_eq!(tensor!([i,j] := a * m[i,j] * a), 4.0 * &m);
    assert_eq!(tensor!([i,j] := m[i,j] / a / a), &m / 4.0);
    assert_eq!(tensor!([i,j] := 1 / a * m[i,j] * -3 / -(a / 8)), 6.0 * &m);
    assert_eq!(tensor!([i,j] := - -m[i,j] - -a * m[i,j]), 3.0 * &m);
}

#[test]
fn plain_rust_is_a_scalar() {
    let (x, n, w, negative) = (array![1.0, 2.0], 4_usize, [3.0, 9.0_f64], -2.0_f64);
    let (reference, zero_rank) = (&w[0], arr0(2.0));
    assert_eq!(tensor!([i] := x[i] / (n as f64).sqrt() / n as f64), &x / 8.0);
    assert_eq!(tensor!([i] := { w[0] } * w[1].sqrt() * negative.abs() * x[i]), 18.0 * &x);
    assert_eq!(tensor!([i] := reference * *reference * zero_rank * &zero_rank * x[i]), 36.0 * &x);
    assert_eq!(tensor!([i] := std::f64::consts::PI * x[i]), std::f64::consts::PI * &x);
    assert_eq!(tensor!([i] := (if n > 2 { -1.0 } else { 1.0 }) * (7.0 % 4.0) * x[i]), -3.0 * &x);
    assert_eq!(tensor!([i] := x[i] * tensor!(x[i] * x[i]).powi(2)), 25.0 * &x);
}

#[test]
fn literals_adapt_inside_parentheses_too() {
    let (x, t) = (array![Complex32::new(1.0, 2.0)], 0.25_f32);
    assert_eq!(tensor!([i] := (1 - t) * (1 / 2) * 0x10 * 1e1 * x[i]), &x * 60.0);
}

#[test]
fn conj_reaches_scalars_and_divisors() {
    let (z, i) = (complex(3, 1), Complex64::i());
    let conjugate = z.mapv(|z| z.conj());
    assert_eq!(tensor!([k] := conj(i * z[k])), &conjugate * -i);
    assert_eq!(tensor!([k] := conj(z[k] / i)), &conjugate * i);
    assert_eq!(tensor!([k] := conj(1 + i) * conj(conj(i) * conj(z[k]))), &z * (1.0 + i));
    assert_eq!(tensor!([k] := conj(i * z[k] + conj(z[k]))), &conjugate * -i + &z);
}

#[test]
fn a_complex_divisor_may_be_tiny_or_huge() {
    for size in [2.0_f32.powi(-100), 2.0_f32.powi(100)] {
        let (x, turned) = (array![Complex32::from(size)], Complex32::new(0.0, size));
        assert_eq!(tensor!([i] := x[i] / size), array![Complex32::ONE]);
        assert_eq!(tensor!([i] := x[i] / turned), array![-Complex32::I]);
    }
}

#[test]
fn integer_division_applies_to_the_finished_term() {
    let (m, x) = (array![[1, 2], [3, -9]], array![1, 1]);
    assert_eq!(tensor!([i] := m[i,k] / 2 * x[k] * 3), array![4, -9]);
    assert_eq!(
        tensor!([i] := 7 * x[i] / 2 / 2 - x[i] / 2 + 9 * x[i] / (x[k] * x[k])),
        array![5, 5]
    );
    assert_eq!(tensor!([i] := (7 / 2) * 2 * x[i]), array![6, 6]);
}

#[test]
fn a_closed_network_is_a_scalar() {
    let (a, b, c, d) = (real((2, 3), 1), real((3, 2), 2), real((4, 2), 3), real((2, 5), 4));
    let trace = sum(2, |x| product(&a, &b)[[x, x]]);
    assert_eq!(tensor!([a,b] := a[x,y] * b[y,x] * c[a,c] * d[c,b]), trace * product(&c, &d));
}

#[test]
fn each_divisor_has_its_own_labels() {
    let (x, y, two) = (array![1.0, 1.0], array![2.0, 0.0, 0.0], arr0(2.0));
    assert_eq!(tensor!([i] := x[i] / (x[i] * x[i]) / (y[i] * y[i]) / two[]), &x / 16.0);
    assert_eq!(tensor!(x[i] * x[i] / (4 + y[i] * y[i])), 0.25);
}
