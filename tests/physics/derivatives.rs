//! The rules of the decompositions, at generic and at degenerate points.

use tensorops_ad::ndarray::{Array2, Ix0, Ix2, array};
use tensorops_ad::prelude::*;

use crate::lost_rank::ABSORBS;
use crate::matrices::{distance, with_eigenvalues, with_singular_values};
use crate::rule::{Number, Random, assert_fails, check_rule, real_and_complex};

type Matrix<T> = Var<T, Ix2>;

const SHAPES: [[usize; 2]; 3] = [[4, 4], [6, 4], [4, 6]];

/// All the elements of two factors, so that a check sees their gauge too.
fn joined<T: Number>(left: &Matrix<T>, right: &Matrix<T>) -> Matrix<T> {
    Var::concatenate(0, &[left, &right.t()])
}

fn generic_points<T: Number>() {
    for shape in SHAPES {
        let input = |random: &mut Random| {
            Var::new(with_singular_values::<T>(random, shape, &[3.0, 2.0, 1.2, 0.7]))
        };
        for cut in [Cut::default(), Cut::rank(2)] {
            check_rule(input, |a| {
                tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j], cut));
                joined(&u, &tensor!([k,j] := vh[k,j] * s.sin()[k]))
            });
            for absorb in ABSORBS {
                check_rule(input, |a| {
                    tensor!(l[i,k], r[k,j] := split(a[i,j], cut, absorb));
                    joined(&l, &r)
                });
            }
        }
        check_rule(input, |a| {
            tensor!(q[i,k], r[k,j] := qr(a[i,j]));
            joined(&q, &r)
        });
    }
    for cut in [Cut::all(), Cut::rank(2), Cut::lowest(1)] {
        let input =
            |random: &mut Random| Var::new(with_eigenvalues::<T>(random, &[3.0, -2.0, 1.0, 0.0]));
        check_rule(input, |h| {
            tensor!(w[k], u[i,k] := eigh(h[i,j], cut));
            tensor!([i,k] := u[i,k] * w.exp()[k])
        });
    }
}

#[test]
fn every_factor_has_its_derivatives_truncated_or_not() {
    generic_points::<f64>();
    generic_points::<Complex64>();
}

#[test]
fn what_ignores_the_basis_passes_the_rule_test_at_special_points() {
    real_and_complex!(T =>
        for shape in [[3, 3], [4, 2], [2, 4], [1, 3], [0, 2]] {
            let input = |random: &mut Random| random.var::<T, _>(shape);
            for absorb in ABSORBS {
                check_rule(input, |a| {
                    tensor!(l[i,k], r[k,j] := split(a[i,j], Cut::rank(16), absorb));
                    tensor!([i,j] := l[i,k] * r[k,j])
                });
            }
            check_rule(input, |a| tensor!(_[i,k], [k], _[k,j] := svd(a[i,j])).0.powi(2).sum());
            check_rule(input, |a| {
                tensor!(h[i,j] := a[i,k] * conj(a[j,k]));
                tensor!([k], _[i,k] := eigh(h[i,j])).0.cos().sum()
            });
        }
    );
}

/// A function of both factors that no turn of the bond changes.
fn without_gauge<T: Number>(a: &Matrix<T>, cut: Cut, absorb: Absorb) -> Result<Matrix<T>, Error> {
    let (l, r) = try_tensor!([i,k], [k,j] := split(a[i,j], cut, absorb))?;
    try_tensor!([i,j] := l[i,k] * r[k,j] + l[i,k] * conj(l[n,k]) * a[n,j]
        + a[i,n] * conj(r[k,n]) * r[k,j])
}

fn degenerate_points<T: Number>() {
    // Multiplets among the kept values, and among the discarded ones, which are zero too.
    for (values, rank) in [
        ([1.0; 4], 4),
        ([2.0, 2.0, 1.0, 1.0], 2),
        ([2.0, 2.0, 1.0, 0.0], 3),
        ([2.0, 1.0, 0.0, 0.0], 2),
    ] {
        for (shape, absorb) in SHAPES.into_iter().zip(ABSORBS).chain([([4, 4], Absorb::Both)]) {
            let input =
                |random: &mut Random| Var::new(with_singular_values::<T>(random, shape, &values));
            let f = |a: &Matrix<T>| without_gauge(a, Cut::rank(rank), absorb);
            check_rule(input, f);
            GradCheck::new()
                .order(3)
                .step(1e-4)
                .tolerance(1e-5)
                .run(f, &input(&mut Random::new(9)))
                .unwrap();
        }
        check_rule(
            |random| Var::new(with_eigenvalues::<T>(random, &values)),
            |h| {
                tensor!(_[k], u[i,k] := eigh(h[i,j], Cut::rank(rank)));
                tensor!([i,j] := u[i,k] * conj(u[j,k]))
            },
        );
    }
}

#[test]
fn split_and_projectors_have_derivatives_where_values_are_equal() {
    degenerate_points::<f64>();
    degenerate_points::<Complex64>();
}

fn gradient(
    a: &Array2<f64>,
    loss: impl Fn(&Matrix<f64>) -> Var<f64, Ix0>,
) -> Result<Array2<f64>, Error> {
    let a = Var::new(a.view());
    Ok(loss(&a).try_grad(&a)?.into_value())
}

#[test]
fn the_identity_gives_the_right_gradient_or_an_error() {
    let one = Array2::eye(3);
    let nuclear_norm = |a: &Matrix<f64>| tensor!(_[i,k], [k], _[k,j] := svd(a[i,j])).0.sum();
    assert!(distance(&gradient(&one, nuclear_norm).unwrap(), &one) < 1e-15);
    GradCheck::new().order(1).run(nuclear_norm, &Var::new(one.view())).unwrap();
    let v: Array2<f64> = Random::new(5).array((3, 3));
    assert!(distance(&hvp(nuclear_norm, &one, &v).1, &((&v - &v.t()) / 2.0)) < 1e-14);

    let hollow = array![[0.0, 1.0, 2.0], [1.0, 0.0, 3.0], [2.0, 3.0, 0.0]];
    for g in [Random::new(1).array((3, 3)), hollow] {
        for absorb in ABSORBS {
            let fused = gradient(&one, |a| {
                tensor!(l[i,k], r[k,j] := split(a[i,j], Cut::default(), absorb));
                tensor!(g[i,j] * l[i,k] * r[k,j])
            });
            assert!(distance(&fused.unwrap(), &g) < 1e-14);
        }
        let apart = |a: &Matrix<f64>| {
            tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j]));
            tensor!(#[sum(k)] g[i,j] * u[i,k] * s[k] * vh[k,j])
        };
        assert!(distance(&gradient(&one, apart).unwrap(), &g) < 1e-14);
        let x = Var::new(one.view());
        assert_fails("use `split`", apart(&x).powi(2).grad(&x).try_pullback(&g));
    }
}

#[test]
fn split_loses_no_digits_to_a_small_gap() {
    let random = &mut Random::new(6);
    for gap in [1e-4, 1e-7, 2e-8, 1e-10] {
        let (a, g): (_, Array2<f64>) =
            (with_singular_values(random, [3, 3], &[1.0 + gap, 1.0, 0.5]), random.array((3, 3)));
        for absorb in ABSORBS {
            let loss = |a: &Matrix<f64>| {
                tensor!(l[i,k], r[k,j] := split(a[i,j], Cut::default(), absorb));
                tensor!(g[i,j] * l[i,k] * r[k,j])
            };
            assert!(distance(&gradient(&a, loss).unwrap(), &g) < 1e-13);
            // The loss is linear.
            let x = Var::new(a.view());
            assert!(
                (loss(&x).grad(&x) * Var::constant(g.t())).sum().grad(&x).norm().item() < 1e-12
            );
        }
    }
}

#[test]
fn derivatives_that_do_not_exist_are_errors() {
    let g: Array2<f64> = Random::new(2).array((3, 3));
    let of_vectors = |values: [f64; 3], cut| {
        gradient(&with_singular_values(&mut Random::new(3), [3, 3], &values), |a| {
            tensor!(u[i,k], _[k], _[k,j] := svd(a[i,j], cut));
            tensor!(#[sum(k)] g.row(0)[i] * u[i,k])
        })
    };
    assert_fails("basis within a multiplet", of_vectors([2.0, 2.0, 1.0], Cut::all()));
    assert_fails(
        "cut goes through a multiplet",
        of_vectors([2.0, 1.0, 1.0], Cut::rank(2).split_multiplets()),
    );
    assert_fails("singular value is zero", of_vectors([2.0, 0.0, 0.0], Cut::all()));
    let dependent = array![[1.0, 2.0], [1.0, 2.0], [1.0, 2.0]];
    assert_fails(
        "column 1",
        gradient(&dependent, |a| tensor!([i,k], _[k,j] := qr(a[i,j])).0.sum()),
    );
}

#[test]
fn single_precision_and_large_matrices_have_gradients() {
    let a = with_singular_values::<f64>(&mut Random::new(4), [24, 20], &[3.0, 2.0, 1.0, 0.5, 0.4]);
    gradcheck(|a| without_gauge(a, Cut::rank(3), Absorb::Both), &Var::new(a.view())).unwrap();
    let truncated = |a: &Matrix<f32>| {
        tensor!(l[i,k], r[k,j] := split(a[i,j], Cut::rank(3), Absorb::Both));
        tensor!([i,j] := l[i,k] * r[k,j])
    };
    gradcheck(truncated, &Var::new(a.mapv(|x| x as f32))).unwrap();
}
