//! Shapes, strides and values that have tripped other libraries.

use tensorops::ndarray::{Array2, ArrayView2, IxDyn, arr0, array, s};
use tensorops::prelude::*;

use crate::loops::{product, real, sum, table};

#[test]
fn one_call_site_serves_new_extents_and_new_strides() {
    let multiply = |a: ArrayView2<f64>, b: ArrayView2<f64>| tensor!([i,j] := a[i,k] * b[k,j]);
    let (small, large) = (real((2, 2), 1), real((5, 5), 2));
    let pairs = [
        (small.view(), small.view()),
        (large.view(), large.view()),
        (large.t(), large.view()),
        (large.slice(s![..2, ..2]), small.view()),
        (small.view(), small.view()),
    ];
    // All results are kept before any is looked at.
    let results = pairs.map(|(a, b)| multiply(a, b));
    assert_eq!(results, pairs.map(|(a, b)| product(&a, &b)));
}

#[test]
fn a_summed_extent_of_zero_leaves_beta_times_the_target() {
    let (a, b, before) = (real((2, 0), 1), real((0, 3), 2), real((2, 3), 3));
    let (mut c, zeros) = (before.clone(), Array2::<f64>::zeros((2, 3)));
    tensor!(c[i,j] += a[i,k] * b[k,j]);
    assert_eq!(c, before);
    tensor!(c[i,j] = a[i,k] * b[k,j]);
    assert_eq!(c, zeros);
    assert_eq!(tensor!([i,j] := (a[i,k] + a[i,k]) * b[k,j]), zeros);
    assert_eq!(tensor!(a[i,k] * a[i,k]), 0.0);
}

#[test]
fn an_open_extent_of_zero_gives_an_empty_array() {
    let (a, b) = (real((0, 2), 1), real((2, 2), 2));
    assert_eq!(tensor!([i,j] := a[i,k] * b[k,l] * b[l,j]).dim(), (0, 2));
    assert_eq!(tensor!([(i,j)] := a[i,k] * b[k,j]).dim(), 0);
}

#[test]
fn overwriting_never_reads_the_target() {
    let a = real((3, 3), 1);
    let nan = || Array2::from_elem((3, 3), f64::NAN);
    let (mut c, mut d, mut e) = (nan(), nan(), nan());
    tensor! { c[i,j] = a[i,k] * a[k,j] + a[i,j]; d[i,j] = a[j,i]; e[i,i] = a[i,i] }
    assert_eq!(c, product(&a, &a) + &a);
    assert_eq!(d, a.t());
    assert_eq!(e, Array2::from_diag(&a.diag()));
}

#[test]
fn infinity_and_nan_spread_as_in_plain_loops() {
    let (mut a, mut b) = (real((5, 3), 1), Array2::zeros((3, 7)));
    (a[[1, 2]], a[[3, 0]], b[[2, 4]]) = (f64::INFINITY, f64::NAN, 1.0);
    let comparable = |m: Array2<f64>| m.mapv(|x| (!x.is_nan()).then_some(x));
    assert_eq!(comparable(tensor!([i,j] := a[i,k] * b[k,j])), comparable(product(&a, &b)));
}

#[test]
fn extent_one_and_rank_zero() {
    let (a, b, two) = (real((1, 3, 1), 1), real((1, 1), 2), arr0(2.0));
    tensor!(c[l,j] := two[] * a[i,j,k] * b[k,m] * b[m,i] * b[l,l] * two[]);
    assert_eq!(c, table((1, 3), |(_, j)| 4.0 * a[[0, j, 0]] * b[[0, 0]].powi(3)));
    let mut total = arr0(1.0);
    tensor!(total[] += two[] * two[] * two[]);
    assert_eq!(total, arr0(9.0));
}

#[test]
fn reversed_stepped_and_broadcast_views() {
    let (big, row, before) = (real((6, 8), 1), array![1.0, -2.0, 3.0], real((7, 6), 2));
    let (a, b) = (big.slice(s![..;-2, 1..;2]), row.broadcast((4, 3)).unwrap());
    let (mut c, mut expected) = (before.clone(), before);
    tensor!(c.slice_mut(s![1..;2, ..;-2])[i,j] = a[i,k] * b[k,j]);
    expected.slice_mut(s![1..;2, ..;-2]).assign(&product(&a, &b));
    assert_eq!(c, expected);
    assert!(tensor!([i,j] := a.t()[i,j]).is_standard_layout());
}

#[test]
fn many_labels() {
    let (a, b) = (real(IxDyn(&[2; 10]), 1), real(IxDyn(&[2; 10]), 2));
    tensor!(c[(a,b,c,d,e),(k,l,m,n,o)] := a[a,b,c,d,e,f,g,h,i,j] * b[f,g,h,i,j,k,l,m,n,o]);
    let (a, b) = (a.as_slice().unwrap(), b.as_slice().unwrap());
    assert_eq!(c, table((32, 32), |(i, j)| sum(32, |k| a[32 * i + k] * b[32 * k + j])));
}
