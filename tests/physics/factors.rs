//! The factors of arrays: accuracy, gauge, cuts and bad input.

use tensorops_ad::ndarray::{Array1, Array2, ArrayRef2, array, s};
use tensorops_ad::prelude::*;

use crate::matrices::{adjoint, distance, scaled, with_eigenvalues, with_singular_values};
use crate::rule::{Number, Random, assert_fails, real_and_complex};

const ROUNDING: f64 = 1e-13;

/// Descending spectra that are hard for inverse iteration: graded, in multiplets, flat, of low rank,
/// and a few roundings apart.
fn spectra(n: usize) -> [Vec<f64>; 7] {
    let by = |value: &dyn Fn(f64) -> f64| (0..n).map(|i| value(i as f64)).collect();
    let n = n as f64;
    [
        by(&|i| 1.0 - i / n),
        by(&|i| (-50.0 * i / n).exp()),
        by(&|i| (-(i / 3.0).floor()).exp()),
        by(&|_| 1.0),
        by(&|i| f64::from(i < 2.0)),
        by(&|i| 1.0 - i * 2e-15),
        by(&|_| 0.0),
    ]
}

#[track_caller]
fn assert_equal<T: Number>(a: &ArrayRef2<T>, b: &ArrayRef2<T>) {
    let distance = distance(a, b);
    assert!(distance < ROUNDING, "matrices of shape {:?} are {distance:e} apart", a.dim());
}

#[track_caller]
fn assert_isometry<T: Number>(u: &ArrayRef2<T>) {
    assert_equal(&adjoint(u).dot(u), &Array2::eye(u.ncols()));
}

#[track_caller]
fn assert_values(got: &Array1<f64>, expected: &[f64]) {
    assert_eq!(got.len(), expected.len());
    assert!(
        got.iter().zip(expected).all(|(a, b)| (a - b).abs() < ROUNDING),
        "{got} is not {expected:?}"
    );
}

fn check_svd<T: Number>(a: &Array2<T>, values: &[f64]) {
    for rank in [values.len(), values.len().div_ceil(2)] {
        let cut = Cut::rank(rank).keep_zeros().split_multiplets();
        tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j], cut));
        assert_values(&s, &values[..rank]);
        assert_isometry(&u);
        assert_isometry(&adjoint(&vh));
        assert_equal(&a.dot(&adjoint(&vh)), &scaled(&u, values));
        assert_equal(&adjoint(a).dot(&u), &scaled(&adjoint(&vh), values));
    }
}

#[test]
fn svd_and_qr_hold_on_hard_spectra_of_any_shape() {
    let random = &mut Random::new(1);
    for shape in
        [[1, 1], [1, 6], [6, 1], [5, 5], [9, 4], [4, 9], [17, 17], [33, 40], [41, 32], [150, 30]]
    {
        for values in spectra(shape[0].min(shape[1])) {
            real_and_complex!(T =>
                let a: Array2<T> = with_singular_values(random, shape, &values);
                check_svd(&a, &values);
                tensor!(q[i,k], r[k,j] := qr(a[i,j]));
                assert_isometry(&q);
                assert!(distance(&q.dot(&r), &a) < 1e-12);
                for ((i, j), &x) in r.indexed_iter().filter(|((i, j), _)| i >= j) {
                    let x = Complex64::from(x);
                    assert!(x.im == 0.0 && if i == j { x.re >= 0.0 } else { x.re == 0.0 });
                }
            );
        }
    }
}

#[test]
fn eigh_holds_on_hard_spectra_of_both_signs() {
    let random = &mut Random::new(2);
    for n in [1, 2, 7, 17, 32, 45] {
        for mut values in spectra(n) {
            values.iter_mut().step_by(2).for_each(|value| *value = -*value);
            values.sort_by(f64::total_cmp);
            real_and_complex!(T =>
                let h: Array2<T> = with_eigenvalues(random, &values);
                for count in [n, n.div_ceil(3)] {
                    tensor!(w[k], u[i,k] := eigh(h[i,j], Cut::lowest(count)));
                    assert_values(&w, &values[..count]);
                    assert_isometry(&u);
                    assert_equal(&h.dot(&u), &scaled(&u, &values));
                }
            );
        }
    }
}

#[test]
fn matrices_that_are_already_a_band_decompose() {
    let values: Vec<f64> = (0..40).map(|i| f64::from(5 - i / 8) / 5.0).collect();
    check_svd(
        &Array2::from_diag(&Array1::from(values.clone())).slice(s![..;-1, ..]).to_owned(),
        &values,
    );
    // Wilkinson's matrix has pairs that agree to rounding.
    let w = Array2::from_shape_fn((41, 41), |(i, j)| {
        [i.abs_diff(20) as f64, 1.0, 0.0][i.abs_diff(j).min(2)] / 20.0
    });
    tensor!(values[k], u[i,k] := eigh(w[i,j]));
    assert_isometry(&u);
    assert_equal(&w.dot(&u), &scaled(&u, &values.to_vec()));
}

#[test]
fn threads_do_not_change_the_factors() {
    let a: Array2<f64> = Random::new(3).array((300, 290));
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| tensor!([i,k], [k], [k,j] := svd(a[i,j])))
    };
    let (u, s, vh) = on(3);
    assert!(distance(&scaled(&u, &s.to_vec()).dot(&vh), &a) < 1e-11);
    assert!((u, s, vh) == on(1));
}

#[test]
fn single_precision_and_extreme_scales_work() {
    let a: Array2<Complex64> = with_singular_values(&mut Random::new(4), [20, 18], &[3.0, 2.0]);
    for scale in [1e-300, 1e300] {
        tensor!(_[i,k], s[k], _[k,j] := svd(scale * a[i,j], Cut::rank(9)));
        assert_values(&(s / scale), &[3.0, 2.0]);
    }
    let single = a.mapv(|z| Complex32::new(z.re as f32, z.im as f32));
    tensor!(_[i,k], s[k], _[k,j] := svd(single[i,j], Cut::rank(9)));
    assert!(s.len() == 2 && (s[0] - 3.0_f32).abs() < 1e-6 && (s[1] - 2.0).abs() < 1e-6);
    let real = array![[0.0_f32, 2.0], [2.0, 0.0]];
    assert_eq!(tensor!([k], _[i,k] := eigh(real[i,j])).0, array![-2.0, 2.0]);
}

#[test]
fn rounding_does_not_move_the_gauge() {
    let random = &mut Random::new(5);
    for n in [6, 24] {
        let mut values = vec![0.0; n];
        values[..6].copy_from_slice(&[3.0, 2.0, 2.0, 2.0, -2.0, 1.0]);
        real_and_complex!(T =>
            let h: Array2<T> = with_eigenvalues(random, &values);
            tensor!(again[i,j] := h[i,j] / 3 + h[i,j] / 1.5);
            let vectors = |h: &Array2<T>| tensor!([k], [i,k] := eigh(h[i,j], Cut::rank(n)));
            assert_values(&vectors(&h).0, &values[..6]);
            assert!(distance(&vectors(&h).1, &vectors(&again).1) < 1e-12);
            let left = |h: &Array2<T>| tensor!([i,k], _[k], _[k,j] := svd(h[i,j], Cut::rank(n))).0;
            assert!(distance(&left(&h), &left(&again)) < 1e-12);
        );
    }
}

#[test]
fn cuts_keep_what_they_say() {
    let values = [4.0, 2.0, 2.0, 1.0, 1e-9, 0.0];
    let a: Array2<f64> = with_singular_values(&mut Random::new(6), [7, 6], &values);
    let cases = [
        (Cut::default(), 6),
        (Cut::default().weight(0.0), 5),
        (Cut::all(), 6),
        (Cut::rank(99), 5),
        (Cut::rank(3), 3),
        (Cut::rank(2), 1),
        (Cut::rank(2).split_multiplets(), 2),
        (Cut::rank(1).multiplets(0.6), 1),
        (Cut::default().weight(0.25).multiplets(0.6), 4),
        (Cut::default().weight(1e-10), 4),
        (Cut::default().weight(0.05), 3),
        (Cut::default().weight(0.25), 3),
        (Cut::rank(2).weight(0.25), 1),
        (Cut::default().weight(1.0), 1),
    ];
    for (cut, kept) in cases {
        for absorb in [Absorb::Left, Absorb::Right, Absorb::Both] {
            tensor!(l[i,k], r[k,j], discarded := split(a[i,j], cut, absorb));
            assert_eq!(l.ncols(), kept, "{cut:?}");
            let expected = values[kept..].iter().map(|s| s * s).sum::<f64>() / 25.0;
            assert!((discarded - expected).abs() <= 1e-5 * expected + 1e-30);
            assert!(((l.dot(&r) - &a).powi(2).sum() / 25.0 - expected).abs() < ROUNDING);
            let power = [(Absorb::Left, 2), (Absorb::Right, 0), (Absorb::Both, 1)]
                .iter()
                .find(|p| p.0 == absorb)
                .unwrap()
                .1;
            assert!((l.column(0).powi(2).sum() - 4.0_f64.powi(power)).abs() < 1e-13);
        }
    }
}

#[test]
fn a_multiplet_is_cut_if_it_holds_much_of_the_weight() {
    let values = Array1::from_shape_fn(101, |n| if n == 0 { 1.0 } else { 0.9 });
    let a = Array2::from_diag(&values);
    assert_eq!(tensor!(_[i,k], [k], _[k,j] := svd(a[i,j], Cut::rank(64))).0.len(), 64);
}

#[test]
fn a_very_tall_matrix_in_single_precision_keeps_its_small_values() {
    let a =
        Array2::from_shape_fn(
            (1 << 18, 2),
            |(i, j)| if j == 0 { 1.0 } else { [1e-4_f32, -1e-4][i % 2] },
        );
    let s = tensor!(_[i,k], [k], _[k,j] := svd(a[i,j], Cut::rank(2))).0;
    assert!(s.len() == 2 && (s[1] / s[0] / 1e-4 - 1.0).abs() < 1e-5);
}

#[test]
fn no_cut_is_the_whole_decomposition() {
    let p = array![[1.0, 0.0], [0.0, 0.0]];
    tensor!(u[i,k], _[k], vh[k,j] := svd(p[i,j]));
    assert_isometry(&u.dot(&vh));
    assert_eq!(tensor!([k], _[i,k] := eigh(p[i,j])).0, array![0.0, 1.0]);
    assert_eq!(eigh(p.at("ij"), "ik", Cut::default()).unwrap().0, array![0.0, 1.0]);
}

#[test]
fn empty_tensors_have_an_empty_bond() {
    let a = Array2::<f64>::zeros((0, 3));
    tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j]));
    assert_eq!((u.dim(), s.len(), vh.dim()), ((0, 0), 0, (0, 3)));
    let a = Var::new(a);
    tensor!(q[j,k], r[k,i] := qr(a[i,j]));
    assert_eq!((q.dim(), r.dim()), ((3, 0), (0, 0)));
    assert!(tensor!([k], [i,k] := eigh(r[i,j])).0.is_empty());
}

#[test]
fn bad_numbers_are_errors() {
    for bad in [f64::NAN, f64::NEG_INFINITY] {
        let theta = array![[1.0, 0.0], [0.0, bad]];
        assert_fails(
            "`theta[i,j]` cannot be decomposed",
            try_tensor!([i,k], [k], [k,j] := svd(theta[i,j])),
        );
        assert_fails("NaN or infinity", qr(theta.at("ij"), "ik", "kj"));
        assert_fails("NaN or infinity", eigh(Var::new(theta).at("ij"), "ik", Cut::all()));
    }
    let a = array![[1.0, 2.0], [0.0, 1.0]];
    assert_fails("anti-Hermitian", eigh(a.at("ij"), "ik", Cut::all()));
    assert_fails("overflows", svd((&a * 8e307).at("ij"), "ik", "kj", Cut::all()));
    let cuts = [
        ("rank is 0", Cut::rank(0)),
        ("weight", Cut::all().weight(f64::NAN)),
        ("is for `eigh`", Cut::lowest(1)),
    ];
    for (text, cut) in cuts {
        assert_fails(text, svd(a.at("ij"), "ik", "kj", cut));
    }
}
