//! Numbers as groups, complex numbers as pairs, and casts.

use bytemuck::{Pod, Zeroable};
use tensorops_ad::ndarray::{Array, Array2, Axis, arr0, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{Random, assert_panics, check_rule, real_and_complex};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Element)]
#[repr(C)]
struct Particle {
    position: [f64; 2],
    mass: f64,
}

#[test]
fn the_sum_of_the_sums_of_grouped_rows() {
    let x = Var::new(Array2::<f64>::zeros((10, 3)));
    let rows = x.group::<3>();
    assert_eq!(rows.value().as_ptr().cast(), x.value().as_ptr());
    let loss: Var<f64, _> = rows.axis_iter(0).map(|row| row.ungroup().sum()).sum();
    assert_eq!(loss.backward().wrt(&x), Array2::<f64>::ones((10, 3)));
}

#[test]
fn groups_have_indexing_views_and_sums() {
    real_and_complex! { T =>
        let input = |r: &mut Random| r.var::<T, _>((2, 4, 3));
        check_rule(input, |x| {
            let mut groups = x.conj().group::<3>().t().reshape(8);
            groups.set(2, groups.sum());
            let picked = groups.select(0, &[2, 7, 2]) + groups.slice(s![..;3]) - groups.get(1);
            Var::stack(1, &[&picked, &picked.gather(&[1, 1, 0])]).sum_axis(Axis(0)).ungroup().powi(2)
        });
        for seed in 0..8 {
            let x = input(&mut Random::new(seed));
            let expected = Array::from_shape_fn((4, 2), |(j, i)| [0, 1, 2].map(|k| x.value()[[i, j, k]]));
            assert_eq!(x.group::<3>().t().value(), expected);
            assert_eq!(x.group::<3>().t().into_value(), expected);
        }
    }
}

#[test]
fn structs_both_ways() {
    let particle = |x, y, mass| Particle { position: [x, y], mass };
    let particles = Var::new(array![particle(1.0, 2.0, 3.0), particle(4.0, 5.0, 6.0)]);
    assert_eq!((&particles + &particles).sum().item(), particle(10.0, 14.0, 18.0));
    let numbers = particles.ungroup();
    assert_eq!(numbers.group_as::<Particle>().value(), particles.value());
    let gradients = (numbers.get([1, 0]) * numbers.get([1, 2])).backward();
    assert_eq!(gradients.wrt(&particles), array![Particle::zeroed(), particle(6.0, 0.0, 4.0)]);
    let unused = Var::new(arr0([1.0; 40]));
    assert_eq!(gradients.wrt(&unused), arr0([0.0; 40]));
}

#[test]
fn complex_numbers_as_pairs() {
    check_rule(
        |r| r.var::<Complex64, _>((2, 3)),
        |z| z.adjoint().as_real().powi(2) + z.t().as_real(),
    );
    check_rule(|r| r.var::<f64, _>((3, 2)), |x| x.as_complex().powi(2));
    let x = Var::new(array![1.0, 2.0, 3.0, 4.0, 5.0]);
    for (cuts, copied) in [(s![..4], false), (s![1..], true)] {
        let pairs = x.slice(cuts).reshape((2, 2));
        let z = pairs.as_complex();
        assert_eq!(
            z.value(),
            pairs.value().map_axis(Axis(1), |pair| Complex64::new(pair[0], pair[1]))
        );
        assert_eq!(z.as_real().value(), pairs.value());
        assert_eq!(z.as_real().value().as_ptr() != pairs.value().as_ptr(), copied);
    }
}

#[test]
fn casts() {
    check_rule(|r| r.var::<f64, _>(3), |x| x.cast::<Complex64>() * Complex64::i());
    check_rule(|r| r.var::<f64, _>(3), |x| x.cast::<Complex32>().powi(2));
    let x = Var::new(array![0.1_f32]);
    assert_eq!(x.cast::<f64>().value(), array![f64::from(0.1_f32)]);
    assert_panics("call `re` first", || x.cis().cast::<f32>());
    assert_panics("does not end in an axis of extent 2", || x.group::<2>());
    assert_panics("does not end in an axis of extent 2", || x.as_complex());
}
