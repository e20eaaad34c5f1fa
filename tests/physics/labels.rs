//! The legs of the factors, in statements and in functions.

use tensorops_ad::ndarray::{Array2, Array3, Array4, Ix2};
use tensorops_ad::prelude::*;

use crate::rule::{Random, assert_close, assert_fails};

#[test]
fn legs_may_come_in_any_order_or_fused() {
    let theta: Array4<Complex64> = Random::new(1).array((2, 3, 4, 5));
    tensor!(u[t,k,a], s[k], vh[b,s,k] := svd(conj(theta[a,s,t,b])));
    assert_close(&tensor!(#[sum(k)] [a,s,t,b] := conj(u[t,k,a] * s[k] * vh[b,s,k])), &theta);
    let by_function = svd(theta.at("astb").conj(), "tka", "bsk", Cut::default());
    assert_eq!(by_function.unwrap(), (u.into_dyn(), s, vh.into_dyn(), 0.0));

    tensor!(q[(a,s),k], r[(k,t),b] := qr(theta[a,s,t,b]));
    let (q3, r3) = qr(theta.at([1, 2, 3, 4]), [1, 2, 0], [0, 3, 4]).unwrap();
    assert_eq!((q.dim(), r.dim()), ((6, 6), (24, 5)));
    assert!(q.iter().eq(&q3) && r.iter().eq(&r3));
}

#[test]
fn eigh_pairs_rows_with_columns_in_the_order_of_the_tensor() {
    let x: Array3<f64> = Random::new(2).array((2, 3, 4));
    tensor!(h[a,b,c,d] := x[a,b,n] * x[c,d,n]);
    tensor!(u[b,k,a], w[k] := eigh(h[a,b,c,d], Cut::default()));
    assert_close(&tensor!(#[sum(k)] [a,b,c,d] := u[b,k,a] * w[k] * u[d,k,c]), &h);
    let (values, vectors, _) = eigh(h.at("abcd"), "bka", Cut::default()).unwrap();
    assert_eq!((values, vectors), (w, u.into_dyn()));
}

#[test]
fn statements_take_expressions_and_write_to_places() {
    fn halves<T: Scalar>(psi: &mut [Array2<T>]) -> Result<f64, Error> {
        let mut discarded = f64::NAN;
        try_tensor! {
            psi[0][a,k], psi[1][k,b], (discarded) :=
                split(psi[0][a,n] * psi[1][n,b], Cut::rank(2), Absorb::Left);
            q[a,k], r[k,n] := qr(psi[0][a,n]);
            psi[0][a,n] = q[a,k] * r[k,n];
        }?;
        Ok(discarded)
    }
    let random = &mut Random::new(3);
    let mut psi: [Array2<f64>; 2] = [random.array((4, 3)), random.array((3, 5))];
    let before = psi[0].dot(&psi[1]);
    let discarded = halves(&mut psi).unwrap();
    assert_eq!(psi[0].dim(), (4, 2));
    assert!(
        ((psi[0].dot(&psi[1]) - &before).powi(2).sum() / before.powi(2).sum() - discarded).abs()
            < 1e-15
    );
}

#[test]
fn vars_give_the_numbers_that_arrays_do() {
    let a: Array2<Complex64> = Random::new(4).array((30, 20));
    let (left, right, _) = split(a.at("ij"), "ik", "kj", Cut::rank(5), Absorb::Both).unwrap();
    for var in [Var::new(a.view()), Var::constant(a.view())] {
        let (l, r): (Var<_, Ix2>, _) =
            tensor!([i,k], [k,j] := split(var[i,j], Cut::rank(5), Absorb::Both));
        assert_eq!(l.is_tracked(), var.is_tracked());
        assert_close(&l.value().into_dyn(), &left);
        assert_close(&r.value().into_dyn(), &right);
    }
}

#[test]
fn bad_labels_are_named() {
    let a = Array3::<f64>::ones((2, 3, 4));
    let cases = [
        ("ab", "ak", "kb", "rank 3"),
        ("aab", "ak", "kb", "label `a` is on two axes"),
        ("abc", "ab", "kc", "left factor needs a label for the new bond"),
        ("abc", "abk", "kcx", "lacks both `k` and `x`"),
        ("abc", "abk", "lc", "`k` on the left factor but `l`"),
        ("abc", "ak", "kc", "label `b` must be on the factors once"),
        ("abc", "abk", "kbc", "label `b` must be on the factors once"),
    ];
    for (labels, left, right, text) in cases {
        assert_fails(text, qr(a.at(labels), left, right));
    }
    assert_fails("rows of extents [2, 3] and columns of [4]", eigh(a.at("abc"), "abk", Cut::all()));
}
