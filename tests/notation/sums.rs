//! Sums, parentheses and the scopes of their labels.

use tensorops::ndarray::array;
use tensorops::prelude::*;

use crate::loops::{product, real, sum, table};

#[test]
fn a_sign_covers_its_parentheses() {
    let (m, n, v) = (real((2, 3), 1), real((2, 3), 2), real(3, 3));
    let expected = table(2, |i| -sum(3, |j| (m[[i, j]] + n[[i, j]]) * v[j]));
    assert_eq!(tensor!([i] := -(m[i,j] * v[j] + n[i,j] * v[j])), expected);
    assert_eq!(tensor!([i] := (-m[i,j] - (n[i,j])) * v[j]), expected);
}

#[test]
fn each_term_has_its_own_summed_labels() {
    let (a, b, c, d) = (real((2, 3), 1), real((3, 2), 2), real((2, 5), 3), real((5, 2), 4));
    let expected = product(&a, &b) + product(&c, &d);
    assert_eq!(tensor!([i,j] := a[i,k] * b[k,j] + c[i,k] * d[k,j]), expected);
    // The sum is one operand, with the labels `i` and `j`, so `k` is free again outside it.
    tensor!(outer[i,l] := (a[i,k] * b[k,j] + c[i,k] * d[k,j]) * a[j,k] * b[k,l]);
    assert_eq!(outer, product(&expected, &product(&a, &b)));
}

#[test]
fn sums_nest_and_multiply() {
    let (a, b) = (real((3, 3), 1), real((3, 3), 2));
    tensor!(c[i,j] := (a[i,k] - (b[l,i] + a[i,l]) * b[l,k]) * (a[k,j] + 2 * b[j,k]));
    let left = &a - product(&(&b.t() + &a), &b);
    assert_eq!(c, product(&left, &(&a + 2.0 * &b.t())));
    assert_eq!(tensor!((a[i,j] + b[j,i]) * 2 * (b[i,j])), 2.0 * ((&a + &b.t()) * &b).sum());
}

#[test]
fn kept_labels_pass_through_a_sum() {
    let (x, y, m) = (real(3, 1), real(3, 2), real((3, 3), 3));
    assert_eq!(tensor!([i] := (x[i] * y[i] + m[i,i]) * x[i]), (&x * &y + m.diag()) * &x);
    assert_eq!(
        tensor!(
            #[sum(k)]
            (x[k] * x[k] + y[k])
                * x[k]
                * y[k]
        ),
        ((&x * &x + &y) * &x * &y).sum()
    );
    // Only one term has `l`, so that term sums it.
    let inner = table(3, |i| sum(3, |l| m[[i, l]] * x[l]) + y[i]);
    assert_eq!(tensor!(#[sum(k)] [i] := (m[i,l] * x[l] + y[i]) * y[k]), inner * y.sum());
}

#[test]
#[rustfmt::skip]
fn a_declared_label_is_one_sum_in_its_term() {
    let (w, x, m) = (array![0.25, 0.75], array![1.0, 10.0], 7.75);
    assert_eq!(tensor!(#[sum(k)] w[k] * (x[k] - m) * (x[k] - m)), 15.1875);
    assert_eq!(tensor!(#[sum(k)] (m - x[k]) * (w[k] * conj(m - x[k]))), 15.1875);
    assert_eq!(tensor!(#[sum(k)] (x[k] - m) * (x[k] - m)), 6.75 * 6.75 + 2.25 * 2.25);
    assert_eq!(tensor!(#[sum(k)] w[k] * (2 * (x[k] - m) + 1)), 1.0);
    assert_eq!(tensor!(#[sum(k)] w[k] * (x[k] - w[l] * x[l])), 0.0);
    // Each term has the label, so a sum for each is the one sum.
    assert_eq!(tensor!(#[sum(k)] 2 * (x[k] + w[k] * w[k]) - m), 15.5);

    let (a, mean, c) = (real((3, 2), 1), real(3, 2), real((3, 3), 3));
    let covariance = table((3, 3), |(i, j)| {
        sum(2, |k| w[k] * (a[[i, k]] - mean[i]) * (a[[j, k]] - sum(3, |l| c[[j, l]] * mean[l])))
    });
    tensor!(#[sum(k)] got[i,j] := w[k] * (a[i,k] - mean[i]) * (a[j,k] - c[j,l] * mean[l]));
    assert_eq!(got, covariance);
    let crossed = sum(3, |i| sum(2, |k| a[[i, k]] * (mean[i] + x[k])));
    assert_eq!(tensor!(#[sum(i, k)] a[i,k] * (mean[i] + x[k])), crossed);
}
