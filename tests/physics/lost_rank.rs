//! Derivatives through decompositions at lost rank, in multiplets and at small gaps, against dense formulas.

use tensorops_ad::ndarray::{Array1, Array2, Ix0, Ix1, Ix2, arr0, array};
use tensorops_ad::prelude::*;

use crate::matrices::{adjoint, distance, with_eigenvalues, with_singular_values};
use crate::rule::{Number, Random, assert_fails, real_and_complex};

type Matrix<T> = Var<T, Ix2>;
type Loss = Var<f64, Ix0>;

pub const ABSORBS: [Absorb; 3] = [Absorb::Left, Absorb::Right, Absorb::Both];

/// Holds `f` against `dense`, a formula for the same function with no decomposition in it: the value, the
/// gradient in both modes, and the Hessian times a vector by all three routes.
#[track_caller]
fn assert_same<T: Number>(
    a: &Array2<T>,
    tolerance: f64,
    f: impl Fn(&Matrix<T>) -> Loss,
    dense: impl Fn(&Matrix<T>) -> Loss,
) {
    let v: Array2<T> = Random::new(7).array(a.dim());
    // `eigh` needs a Hermitian direction.
    let v = if a.is_square() && distance(a, &adjoint(a)) < 1e-12 { &v + &adjoint(&v) } else { v };
    let (gradient, product) = hvp(&dense, a, &v);
    let (x, (value, slope)) = (Var::new(a.view()), jvp(&dense, a, &v));
    let forward = jvp(&f, a, &v);
    let errors = [
        (forward.0[()] - value[()]).abs(),
        (forward.1[()] - slope[()]).abs(),
        distance(&f(&x).backward().wrt(&x), &gradient),
        distance(&hvp(&f, a, &v).1, &product),
        distance(&jvp(|x| f(x).grad(x), a, &v).1, &product),
        distance(&f(&x).grad(&x).pullback(&v).wrt(&x), &product),
    ];
    assert!(errors.iter().all(|&error| error <= tolerance), "{errors:?} at\n{a:?}");
}

/// A function of a matrix that is neither linear nor symmetric.
fn bent<T: Number>(a: &Matrix<T>) -> Loss {
    let g: Array2<T> = Random::new(3).array(a.dim());
    let overlap = tensor!(g[i,j] * a[i,j]).re();
    overlap.sin() + tensor!(conj(a[i,j]) * g[i,k] * conj(g[l,k]) * a[l,j]).re() * 0.1
}

fn rejoined<T: Number>(a: &Matrix<T>, cut: Cut, absorb: Absorb) -> Matrix<T> {
    tensor!(l[i,k], r[k,j] := split(a[i,j], cut, absorb));
    tensor!([i,j] := l[i,k] * r[k,j])
}

const SPECTRA: [[f64; 3]; 7] = [
    [0.0, 0.0, 0.0],
    [1.0, 0.0, 0.0],
    [1.0, 1.0, 0.0],
    [1.0, 1.0, 1.0],
    [1.0, 0.5, 0.0],
    [1.0, 1e-6, 1e-6],
    [1.0 + 1e-9, 1.0, 1e-3],
];

#[test]
fn a_rejoined_split_is_its_input_at_any_rank() {
    let random = &mut Random::new(1);
    for (values, shape) in
        SPECTRA.iter().flat_map(|values| [[3, 3], [5, 3], [3, 4]].map(|shape| (values, shape)))
    {
        for (absorb, cut) in ABSORBS
            .into_iter()
            .flat_map(|absorb| [Cut::rank(64), Cut::default()].map(|cut| (absorb, cut)))
        {
            real_and_complex!(T =>
                let a: Array2<T> = with_singular_values(random, shape, values);
                // A thin factor's inverse has the condition of the matrix.
                let tolerance = if values[1] == 1e-6 { 1e-7 } else { 1e-10 };
                assert_same(&a, tolerance, |a| bent(&rejoined(a, cut, absorb)), bent);
            );
        }
    }
}

#[test]
fn a_linear_function_of_a_nearly_singular_split_has_no_curvature() {
    let (d, g) = (1e-8, Random::new(2).array::<f64, _>((3, 3)));
    let a = array![[1.0, 1.0, 1.0], [1.0, 1.0 + d, 1.0], [1.0, 1.0, 1.0 + 3.0 * d]];
    for absorb in ABSORBS {
        let (gradient, product) =
            hvp(|a| (rejoined(a, Cut::rank(64), absorb) * &g).sum(), &a, &g.t());
        assert!(
            distance(&gradient, &g) < 1e-13 && distance(&product, &(&g * 0.0)) < 1e-12,
            "{product}"
        );
    }
}

#[test]
fn no_scale_changes_a_derivative() {
    let g: Array2<f64> = Random::new(2).array((3, 3));
    for (values, scale) in
        SPECTRA[1..].iter().flat_map(|values| [1e-150, 1e150].map(|scale| (values, scale)))
    {
        let a = Var::new(with_singular_values::<f64>(&mut Random::new(4), [3, 3], values) * scale);
        for absorb in ABSORBS {
            let loss = (rejoined(&a, Cut::rank(8), absorb) * &g).sum();
            assert!(
                distance(&loss.backward().wrt(&a), &g) < 1e-12,
                "{values:?} {scale:e} {absorb:?}"
            );
        }
        tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j]));
        let loss = tensor!(#[sum(k)] g[i,j] * u[i,k] * s[k] * vh[k,j]);
        assert!(distance(&loss.backward().wrt(&a), &g) < 1e-7, "{values:?} {scale:e}");
    }
}

#[test]
fn symmetric_functions_of_the_values_are_smooth() {
    let random = &mut Random::new(5);
    for values in SPECTRA {
        real_and_complex!(T =>
            let square = |a: &Matrix<T>| tensor!([i,j] := a[i,k] * conj(a[j,k]));
            for shape in [[3, 3], [4, 3]] {
                let purity = |a: &Matrix<T>, cut| {
                    let s = tensor!(_[i,k], [k], _[k,j] := svd(a[i,j], cut)).0;
                    s.powi(4).sum() + s.powi(2).sum().sin()
                };
                let dense = |a: &Matrix<T>| tensor!(square(a)[i,j] * square(a)[j,i]).re() + square(a).diag().sum().re().sin();
                let a = with_singular_values::<T>(random, shape, &values);
                assert_same(&a, 1e-7, |a| purity(a, Cut::rank(8).keep_zeros()), dense);

                // A cut that drops the zeros loses neither the gradient nor what `hvp` gives.
                let (x, v) = (Var::new(a.view()), random.array(shape));
                let (gradient, product) = hvp(dense, &a, &v);
                assert!(distance(&purity(&x, Cut::rank(8)).grad(&x).into_value(), &gradient) < 1e-7);
                assert!(distance(&hvp(|a| purity(a, Cut::rank(8)), &a, &v).1, &product) < 1e-7);
            }
            let hermitian = |h: &Matrix<T>| tensor!([i,j] := (h[i,j] + conj(h[j,i])) / 2);
            let cubes = |h: &Matrix<T>| {
                let w = tensor!([k], _[i,k] := eigh(h[i,j])).0;
                w.powi(3).sum() + w.sum()
            };
            let dense = |h: &Matrix<T>| {
                let h = hermitian(h);
                tensor!(h[i,j] * h[j,k] * h[k,i] + h[i,i]).re()
            };
            assert_same(&with_eigenvalues::<T>(random, &values), 1e-7, cubes, dense);
        );
    }
}

#[test]
fn the_entropy_of_a_mixed_state_has_its_curvature() {
    let entropy = |rho: &Matrix<f64>| {
        let w = tensor!([k], _[i,k] := eigh(rho[i,j])).0;
        -(&w * w.ln()).sum()
    };
    let (rho, v) =
        (Array2::eye(3) / 3.0, array![[1.0, 2.0, 0.0], [2.0, -1.0, 1.0], [0.0, 1.0, 0.5]]);
    // At a multiple of the identity, the Hessian is -1 / w on every direction.
    assert!(distance(&hvp(entropy, &rho, &v).1, &(&v * -3.0)) < 1e-12);
}

#[test]
fn values_and_vectors_apart_have_the_gradient_of_their_product() {
    let random = &mut Random::new(6);
    for (values, shape) in
        SPECTRA.iter().flat_map(|values| [[3, 3], [4, 3], [3, 5]].map(|shape| (values, shape)))
    {
        real_and_complex!(T =>
            let apart = |a: &Matrix<T>| {
                tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j]));
                tensor!(#[sum(k)] [i,j] := u[i,k] * s[k] * vh[k,j])
            };
            let (a, v): (Array2<T>, Array2<T>) = (with_singular_values(random, shape, values), random.array(shape));
            let x = Var::new(a.view());
            let expected = bent(&x).backward();
            assert!(distance(&bent(&apart(&x)).backward().wrt(&x), &expected.wrt(&x)) < 1e-7, "{values:?}");
            assert!(distance(&jvp(apart, &a, &v).1, &v) < 1e-7, "{values:?}");
            let saved = checkpoint(&x, |a| tensor!([i,k], [k], [k,j] := svd(a[i,j]))).unwrap();
            let product = tensor!(#[sum(k)] [i,j] := saved.0[i,k] * saved.1[k] * saved.2[k,j]);
            assert!(distance(&bent(&product).backward().wrt(&x), &expected.wrt(&x)) < 1e-7, "{values:?}");
        );
    }
}

#[test]
fn the_trace_counts_zero_eigenvalues() {
    for cut in [Cut::default(), Cut::rank(2).keep_zeros()] {
        let h = Var::new(array![[1.0, 0.0], [0.0, 0.0]]);
        let (w, ..) = eigh(h.at("ij"), "ik", cut).unwrap();
        assert_eq!(w.sum().backward().wrt(&h), Array2::eye(2));
    }
    let h = Var::new(array![[1.0, 0.0], [0.0, 0.0]]);
    assert_fails(
        "`keep_zeros`",
        eigh(h.at("ij"), "ik", Cut::rank(2)).unwrap().0.sum().try_backward(),
    );
}

#[test]
fn a_result_that_is_stationary_in_the_basis_has_its_curvature() {
    let quartic = |h: &Matrix<f64>| tensor!(_[k], [i,k] := eigh(h[i,j])).0.powi(4).sum();
    let mixing = array![[0.0, 1.0], [1.0, 0.0]];
    // The vectors turn by t / gap, and the sum is 2 - sin²(2 angle).
    for (shift, gap) in [(1.0, 9e-4), (0.0, 0.5), (1e3, 0.5), (1e9, 0.5)] {
        let product = hvp(quartic, &Array2::from_diag(&array![shift, shift + gap]), &mixing).1;
        assert!(((product * &mixing).sum() * gap * gap / 8.0 + 1.0).abs() < 1e-6, "{shift} {gap}");
    }
    let splitting = array![[0.5, 0.0], [0.0, -0.5]];
    let product = hvp(quartic, &array![[1.0, 1e-4], [1e-4, 1.0]], &splitting).1;
    assert!(((product * &splitting).sum() / 5e7 - 1.0).abs() < 1e-6);
    let one = Var::new(Array2::eye(2));
    assert_fails("basis within a multiplet", quartic(&one).grad(&one).try_pullback(&mixing));
}

#[test]
fn a_small_dependence_on_the_basis_survives_single_precision() {
    let h = Var::new(array![[1.0_f32, 0.0], [0.0, 1.0005]]);
    tensor!(_[k], u[i,k] := eigh(h[i,j]));
    let gradient = (u.powi(2).sum() + u.get([1, 0]) * 3e-5_f32).backward();
    assert!((gradient.wrt(&h)[[0, 1]] + 0.03).abs() < 1e-4);
}

#[test]
fn qr_passes_dependent_columns_if_the_result_ignores_the_basis() {
    let random = &mut Random::new(8);
    for (values, shape) in
        SPECTRA.iter().flat_map(|values| [[3, 3], [3, 5]].map(|shape| (values, shape)))
    {
        real_and_complex!(T =>
            let a: Array2<T> = with_singular_values(random, shape, values);
            let through = |a: &Matrix<T>| {
                tensor!(q[i,k], r[k,j] := qr(a[i,j]));
                bent(&tensor!([i,j] := q[i,k] * r[k,j])) + tensor!(conj(r[k,j]) * r[k,j]).re()
            };
            assert_same(&a, 1e-10, through, |a| bent(a) + tensor!(conj(a[k,j]) * a[k,j]).re());
        );
    }
    let tall = Var::new(array![[1.0, 2.0], [2.0, 4.0], [1.0, 2.0]]);
    let gradients = tensor!(_[i,k], [k,j] := qr(tall[i,j])).0.powi(2).sum().backward();
    assert!(distance(&gradients.wrt(&tall), &(&tall.value() * 2.0)) < 1e-13);
}

#[test]
fn zeros_that_no_leaf_moves_are_dropped_and_cost_no_derivative() {
    let outer = |x: &Matrix<f64>| tensor!([i,j] := x[i,k] * x[j,k]);
    let x = Random::new(9).array::<f64, _>((5, 2));
    for absorb in ABSORBS {
        for cut in [Cut::rank(3), Cut::rank(8)] {
            let (l, ..) =
                split(outer(&Var::new(x.view())).at("ij"), "ik", "kj", cut, absorb).unwrap();
            assert_eq!(l.shape(), [5, 2]);
            let f = |x: &Matrix<f64>| bent(&(rejoined(&outer(x), cut, absorb) * 0.1));
            assert_same(&x, 1e-10, f, |x| bent(&(outer(x) * 0.1)));
            let saved = move |x: &Matrix<f64>| {
                bent(&(checkpoint(&outer(x), move |a| rejoined(a, cut, absorb)).unwrap() * 0.1))
            };
            assert_same(&x, 1e-10, saved, |x| bent(&(outer(x) * 0.1)));
        }
    }
}

#[test]
fn a_lost_block_that_a_leaf_moves_is_an_error_whose_advice_works() {
    let a = Array2::from_diag(&array![1.0, 0.0, 0.0]);
    let (x, ones) = (Var::new(a.view()), Array2::ones((3, 3)));
    let total = |x: &Matrix<f64>, cut| rejoined(x, cut, Absorb::Right).sum();
    assert_fails("would make them grow", total(&x, Cut::rank(2)).try_backward());
    let saved = checkpoint(&x, move |x| total(x, Cut::rank(2))).unwrap();
    assert_fails("would make them grow", saved.try_backward());
    let limit = fixed_point(
        &Var::constant(a.view()),
        &x,
        |y, x| rejoined(&(y + x), Cut::rank(8), Absorb::Right) * 0.5,
        1e-10,
    );
    assert_fails("would make them grow", limit.unwrap().sum().try_backward());
    let cut = Cut::rank(8).keep_zeros();
    let limit = fixed_point(
        &Var::constant(a.view()),
        &x,
        |y, x| rejoined(&(y + x), cut, Absorb::Right) * 0.5,
        1e-10,
    );
    assert!(distance(&limit.unwrap().sum().backward().wrt(&x), &ones) < 1e-9);

    // Along the first row the rank stays, so there is a tangent.
    let along = Array2::from_shape_fn((3, 3), |(i, _)| f64::from(i == 0));
    assert!((jvp(|x| total(x, Cut::rank(2)), &a, &along).1[()] - 3.0).abs() < 1e-13);
    // Here the rank grows only in second order.
    let t = Var::scalar(0.0_f64);
    let slope = total(
        &(t.powi(2) * &Array2::from_diag(&Array1::from(vec![0.0, 1.0, 0.0])) + &a),
        Cut::rank(2),
    )
    .grad(&t);
    assert_fails("would make them grow", slope.try_backward());
}

#[test]
fn a_result_that_needs_the_isometry_loses_no_digits_to_small_gaps() {
    let random = &mut Random::new(1);
    for gap in [0.0, 1e-12, 1e-9, 1e-6, 1e-3] {
        let a: Array2<f64> = with_singular_values(
            random,
            [4, 4],
            &[1.0 + 3.0 * gap, 1.0 + 2.1 * gap, 1.0 + gap, 1.0],
        );
        let through = |a: &Matrix<f64>| {
            tensor!(l[i,k], r[k,j] := split(a[i,j], Cut::rank(4), Absorb::Left));
            tensor!([i,j] := l[i,k] * l[n,k] * a[n,j] + a[i,n] * r[k,n] * r[k,j]).sum()
        };
        assert_same(&a, 1e-10, through, |a| {
            tensor!([i,j] := a[i,j] + a[i,k] * a[n,k] * a[n,j]).sum()
        });
    }
}

/// cos t |00> + sin t |11>.
fn pair(t: &Loss) -> Matrix<f64> {
    t.cos() * &array![[1.0, 0.0], [0.0, 0.0]] + t.sin() * &array![[0.0, 0.0], [0.0, 1.0]]
}

fn entropy(t: &Loss) -> Loss {
    let p = tensor!(_[i,k], [k], _[k,j] := svd(pair(t)[i,j], Cut::rank(2))).0.powi(2);
    let p = &p / p.sum();
    -(&p * p.ln()).sum()
}

#[test]
fn an_entropy_is_stationary_at_a_product_state_and_at_a_bell_pair() {
    let (quarter, one) = (std::f64::consts::FRAC_PI_4, arr0(1.0));
    for (t, exact) in [(0.0, 0.0), (quarter, std::f64::consts::LN_2)] {
        let (value, slope) = jvp(entropy, &arr0(t), &one);
        assert!((value[()] - exact).abs() < 1e-14 && slope[()].abs() < 1e-14);
        let t = Var::scalar(t);
        assert!(entropy(&t).grad(&t).item().abs() < 1e-14);
    }
    assert!((hvp(entropy, &arr0(quarter), &one).1[()] + 4.0).abs() < 1e-12);
}

#[test]
fn tracking_a_matrix_brings_back_no_value_that_the_cut_drops() {
    let a = Var::new(with_singular_values::<f64>(&mut Random::new(1), [3, 3], &[1.0, 0.5, 0.0]));
    tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j], Cut::rank(3)));
    tensor!(#[sum(k)] inverse[j,i] := vh[k,j] * u[i,k] / s[k]);
    assert!((inverse.norm().item() - 5.0_f64.sqrt()).abs() < 1e-12);
}

#[test]
fn a_weak_parameter_beside_a_strong_one_has_its_gradient() {
    let x = Var::new(array![1.0_f32, 0.0]);
    let h = x.get(0) * &Array2::<f32>::eye(2) + x.get(1) * &array![[0.0_f32, 0.01], [0.01, 0.0]];
    tensor!(w[k], u[i,k] := eigh(h[i,j]));
    tensor!(#[sum(k)] exp[i,j] := u[i,k] * w.exp()[k] * u[j,k]);
    assert!((exp.get([0, 1]).backward().wrt(&x)[1] - 0.01 * std::f32::consts::E).abs() < 1e-6);

    let square = |x: &Var<f64, Ix1>| {
        let h = x.get(0) * &Array2::<f64>::eye(2) + x.get(1) * &array![[0.0, 1e-9], [1e-9, 0.0]];
        tensor!(w[k], u[i,k] := eigh(h[i,j]));
        tensor!(#[sum(k)] [i,j] := u[i,k] * w.powi(2)[k] * u[j,k]).get([0, 1])
    };
    assert!((jvp(square, &array![1.0, 0.0], &array![1.0, 1.0]).1[()] - 2e-9).abs() < 1e-14);

    let x = Var::new(array![1.0, 0.0]);
    let a =
        x.get(0) * &array![[1.0, 0.0], [0.0, 0.0]] + x.get(1) * &array![[0.0, 0.0], [0.0, 1e-9]];
    let gradient = rejoined(&a, Cut::rank(2), Absorb::Right).get([1, 1]).grad(&x);
    assert!((gradient.value()[1] - 1e-9).abs() < 1e-20);
}

#[test]
fn a_second_derivative_across_a_small_gap_is_right_or_an_error() {
    let random = &mut Random::new(4);
    let (g, v): (Array2<f64>, Array2<f64>) = (random.array((3, 3)), random.array((3, 3)));
    let hermitian = |h: &Matrix<f64>| (h + h.t()) * 0.5;
    let cube = |h: &Matrix<f64>| {
        tensor!(w[k], u[i,k] := eigh(hermitian(h)[i,j]));
        tensor!(#[sum(k)] g[i,j] * u[i,k] * w.powi(3)[k] * u[j,k])
    };
    let dense = |h: &Matrix<f64>| {
        let h = hermitian(h);
        tensor!(g[i,j] * h[i,k] * h[k,l] * h[l,j])
    };
    for gap in (2..16).map(|digits| 0.1_f64.powi(digits)) {
        let h = Var::new(with_eigenvalues::<f64>(random, &[0.5, 0.5 + gap, -1.0]));
        let (gradient, product) = hvp(dense, &h.value(), &v);
        assert!(distance(&cube(&h).grad(&h).into_value(), &gradient) < 1e-7, "{gap}");
        match cube(&h).grad(&h).try_pullback(&v) {
            Ok(got) => assert!(distance(&got.wrt(&h), &product) < 1e-3, "{gap}"),
            refused if gap < 1e-4 => assert_fails("`split`", refused),
            Err(error) => panic!("{gap}: {error}"),
        }
    }
}

#[test]
fn nearly_dependent_columns_cost_a_tall_factor_no_digits() {
    let random = &mut Random::new(2);
    let a: Array2<f64> = with_singular_values(random, [5, 3], &[1.0, 0.5, 1e-8]);
    let joined = |a: &Matrix<f64>| {
        tensor!(q[i,k], r[k,j] := qr(a[i,j]));
        bent(&tensor!([i,j] := q[i,k] * r[k,j]))
    };
    assert_same(&a, 1e-6, joined, bent);

    let a: Array2<f64> = with_singular_values(random, [5, 3], &[1.0, 1e-8, 0.0]);
    let gram = |r: &Matrix<f64>| bent(&tensor!([i,j] := r[k,i] * r[k,j]));
    let of_split = |a: &Matrix<f64>| {
        gram(&tensor!(_[i,k], [k,j] := split(a[i,j], Cut::rank(64), Absorb::Right)).0)
    };
    assert_same(&a, 1e-6, of_split, gram);
}

#[test]
fn a_checkpoint_around_a_split_keeps_its_curvature_at_equal_values() {
    let a: Array2<f64> = with_singular_values(&mut Random::new(1), [2, 2], &[1.0, 1.0]);
    let saved = |a: &Matrix<f64>| {
        let parted =
            |a: &Matrix<f64>| tensor!([i,k], [k,j] := split(a[i,j], Cut::rank(8), Absorb::Right));
        let (l, r) = checkpoint(a, parted).unwrap();
        bent(&tensor!([i,j] := l[i,k] * r[k,j]))
    };
    assert_same(&a, 1e-12, saved, bent);
}

#[test]
fn an_unread_infinity_hides_no_motion_of_zeros() {
    let x = Var::new(array![0.0, 4.0]);
    let state = rejoined(&pair(&(x.sqrt().get(1) - 2.0)), Cut::rank(2), Absorb::Right);
    assert_eq!(state.get([1, 1]).backward().wrt(&x), array![0.0, 0.25]);
}

#[test]
fn a_loose_fixed_point_still_sees_its_zeros_move() {
    let x = Var::new(array![[1.0, 0.0], [0.0, 0.0]]);
    let step =
        |y: &Matrix<f64>, x: &Matrix<f64>| rejoined(&(y + x), Cut::rank(8), Absorb::Right) * 0.5;
    let limit = fixed_point(&x.detach(), &x, step, 1e-2).unwrap();
    assert_fails("would make them grow", limit.sum().try_backward());
}
