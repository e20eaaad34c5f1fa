//! Each form of statement.

use tensorops::ndarray::{Array0, Array2, Array3, Array6, ArrayD, array, s};
use tensorops::prelude::*;

use crate::loops::{complex, product, real, sum, table};

#[test]
fn overwrites_adds_and_subtracts() {
    let (a, b) = (real((2, 3), 1), real((3, 4), 2));
    let (z, mut c) = (complex((4, 2), 3), complex((2, 4), 4));
    tensor!(c[i,j] = a[i,k] * b[k,j]);
    tensor!(c[i,j] += 2.0 * conj(z[j,i]));
    tensor!(c[i,j] -= z[j,i] - 3 * a[i,k] * b[k,j]);
    let ab = product(&a, &b);
    let expected = table((2, 4), |(i, j)| 4.0 * ab[[i, j]] + 2.0 * z[[j, i]].conj() - z[[j, i]]);
    assert_eq!(c, expected);
}

#[test]
fn binds_a_new_mutable_array() {
    let (a, b, x) = (real((2, 3, 2, 4, 2, 3), 1), real((3, 5, 3), 2), real((4, 2, 5), 3));
    let alpha = 0.5;
    tensor!(D[a,b,c] := a[a,e,f,c,f,g] * b[g,b,e] + alpha * x[c,a,b]);
    D *= 2.0;
    let expected = table((2, 5, 4), |(i, j, k)| {
        let term = |e, f, g| a[[i, e, f, k, f, g]] * b[[g, j, e]];
        2.0 * sum(3, |e| sum(2, |f| sum(3, |g| term(e, f, g)))) + x[[k, i, j]]
    });
    assert_eq!(D, expected);
    assert!(D.is_standard_layout());
}

#[test]
fn assigns_a_new_array_to_any_other_place() {
    let (a, n) = (real((2, 3, 4), 1), 0);
    let mut env = Vec::from([real((2, 2), 2), Array2::zeros((0, 0))]);
    tensor!(env[n + 1][c,d] := env[n][a,b] * a[a,s,c] * a[b,s,d]);
    let expected = table((4, 4), |(c, d)| {
        sum(2, |i| sum(2, |j| sum(3, |s| env[0][[i, j]] * a[[i, s, c]] * a[[j, s, d]])))
    });
    assert_eq!(env[1], expected);

    let mut power = expected.clone();
    for _ in 0..2 {
        tensor!((power)[i,j] := power[i,k] * expected[k,j]);
    }
    assert_eq!(power, product(&product(&expected, &expected), &expected));
    let out = &mut power;
    tensor!(*out[i,j] := expected[j,i]);
    assert_eq!(power, expected.t());
}

#[test]
fn the_label_count_decides_the_result_type() {
    let v = array![1.0, 2.0];
    let number: f64 = tensor!(v[i] * v[i]);
    let zero: Array0<f64> = tensor!([] := v[i] * v[i]);
    let six: Array6<f64> = tensor!([a,b,c,d,e,f] := v[a] * v[b] * v[c] * v[d] * v[e] * v[f]);
    let seven: ArrayD<f64> = tensor!([a,b,c,d,e,f,g] := six[a,b,c,d,e,f] * v[g]);
    assert_eq!((number, zero[()], seven[[1; 7]], seven.sum()), (5.0, 5.0, 128.0, 2187.0));
}

#[test]
fn a_closed_expression_is_a_number() {
    let (x, h) = (complex(3, 1), real((3, 3), 2));
    let expected = sum(3, |i| sum(3, |j| x[i].conj() * h[[i, j]] * x[j]));
    assert_eq!(tensor!(conj(x[i]) * h[i,j] * x[j]), expected);
    assert_eq!(tensor!(1 - h[i,i]).abs(), (1.0 - sum(3, |i| h[[i, i]])).abs());
}

#[test]
fn labels_are_names_integers_or_primed() {
    let (a, b) = (real((2, 3), 1), real((3, 4), 2));
    let expected = product(&a, &b);
    assert_eq!(tensor!([..] := a[-1,1] * b[1,-2]), expected);
    assert_eq!(tensor!([..] := a[-2,k] * b[k,-1]), expected.t());
    assert_eq!(tensor!([1,2] := a[1,0] * b[0,2]), expected);
    assert_eq!(tensor!([a;'a] := a[a;in] * b[in,'a,]), expected);
    assert_eq!(tensor!([λ,left;] := a[;λ,χ] * b[χ,left]), expected);
}

#[test]
fn batch_labels_and_diagonals() {
    let (a, b) = (real((2, 3, 4), 1), real((2, 4, 3), 2));
    tensor!(c[n,i,j] := a[n,i,k] * b[n,k,j]);
    let expected = table((2, 3, 3), |(n, i, j)| sum(4, |k| a[[n, i, k]] * b[[n, k, j]]));
    assert_eq!(c, expected);

    let mut m = real((3, 3), 3);
    tensor!(d[i] := m[i,i]);
    assert_eq!(d, m.diag());
    assert_eq!(tensor!([i,i] := d[i]), Array2::from_diag(&d));
    let before = m.clone();
    tensor!(m[i,i] += d[i]);
    assert_eq!(m, before + Array2::from_diag(&d));
    tensor!(m[i,i] = d[i]);
    assert_eq!(m, Array2::from_diag(&d));
}

#[test]
fn declared_labels_are_summed_however_often_they_occur() {
    let (u, v, w) = (real((2, 5), 1), real((3, 5), 2), real((4, 5), 3));
    tensor!(#[sum(k)] t[a,b,c] := u[a,k] * v[b,k] * w[c,k]);
    let expected = table((2, 3, 4), |(a, b, c)| sum(5, |k| u[[a, k]] * v[[b, k]] * w[[c, k]]));
    assert_eq!(t, expected);
    assert_eq!(tensor!(#[sum(k)] [a] := u[a,k]), table(2, |a| sum(5, |k| u[[a, k]])));
    assert_eq!(tensor!(#[sum(a, k)] u[a,k] + v[a,k]), u.sum() + v.sum());
}

#[test]
fn a_context_is_borrowed() {
    let (a, mut c) = (real((3, 3), 1), real((3, 3), 2));
    let mut context = Context::new().with_kernel(Kernel::MatrixMultiply);
    tensor!(#[with(&mut context)] c[i,j] = a[i,k] * a[k,j]);
    let context = &mut context;
    tensor!(#[with(context)] c[i,j] += (a[i,k] + a[i,k]) * a[k,j]);
    tensor!(#[with(context)] #[order(k)] c[i,j] += a[i,k] * a[k,j]);
    assert_eq!(c, 4.0 * product(&a, &a));
}

#[test]
fn statements_run_in_turn_and_their_names_stay() -> Result<(), Error> {
    let (a, b, mut c) = (real((2, 3), 1), real((3, 3), 2), real((2, 3), 3));
    tensor! { t[a,c] := a[a,b] * b[b,c]; c[a,d] = t[a,c] * b[c,d]; }
    assert_eq!(t, product(&a, &b));
    assert_eq!(c, product(&t, &b));
    assert_eq!(tensor! { u[i,j] := a[i,k] * b[k,j]; [i,j] := u[i,k] * b[k,j] }, c);
    assert_eq!(try_tensor! { u[i,j] := a[i,k] * b[k,j]; u[i,j] -= t[i,j]; u[i,j] * u[i,j] }?, 0.0);
    try_tensor!((c)[i,j] := t[j,i])?;
    try_tensor!(c[i,j] += t[j,i])?;
    assert_eq!(c, 2.0 * &t.t());
    Ok(())
}

#[test]
fn fused_legs_run_in_row_major_order() {
    let a = complex((2, 3, 4), 1);
    let expected = table((9, 16), |(row, column)| {
        sum(2, |s| a[[s, row / 3, column / 4]] * a[[s, row % 3, column % 4]].conj())
    });
    tensor!(aa[(u,U),(l,L)] := a[s,u,l] * conj(a[s,U,L]));
    assert_eq!(aa, expected);
    let mut wide = Array2::zeros((16, 18));
    tensor!(wide.slice_mut(s![.., ..;2])[(l,L),(u,U)] = a[s,u,l] * conj(a[s,U,L]));
    assert_eq!(wide.slice(s![.., ..;2]), expected.t());
    tensor!(aa[(u,U),(l,L)] += a[s,u,l] * conj(a[s,U,L]));
    assert_eq!(aa, &expected + &expected);

    let m = array![[1, 2], [3, 4]];
    let mut diagonal = Array2::ones((4, 4));
    tensor!(diagonal[(i,j),(i,j)] = m[i,j]);
    assert_eq!(diagonal, Array2::from_diag(&array![1, 2, 3, 4]));
    let partly: Array3<i32> = tensor!([k,(j,i),l] := m[i,j] * m[k,l]);
    assert_eq!(partly, table((2, 4, 2), |(k, f, l)| m[[f % 2, f / 2]] * m[[k, l]]));
}
