//! Reading, writing and joining parts.

use rayon::prelude::*;
use tensorops_ad::ndarray::{self, Array1, Array2, Axis, Ix2, NewAxis, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{Random, assert_panics, check_rule, real_and_complex};

#[test]
fn reads() {
    real_and_complex! { T =>
        let input = |r: &mut Random| r.var::<T, _>((3, 4));
        let keep = Array2::from_shape_fn((3, 4), |(i, j)| (i + j) % 3 == 0);
        check_rule(input, |x| x.get([1, 2]) * x.adjoint().get([2, 1]) * x.get((0, 0)));
        check_rule(input, |x| x.slice(s![1..;-1, ..;2]) * x.slice(s![-1, NewAxis, 1..3]));
        check_rule(input, |x| x.conj().select(Axis(1), &[3, 0, 3]).powi(2));
        check_rule(input, |x| x.select(0, &[1, 1]) * x.select(0, &[]).sum().exp());
        check_rule(input, |x| x.gather(&[[0, 1], [2, 3], [0, 1]]).exp());
        check_rule(input, |x| x.mask(&keep).exp());
        check_rule(input, |x| x.columns().step_by(2).chain(x.rows().rev().take(1)).map(|column| column.norm()).sum::<Var<f64, _>>());
    }
}

#[test]
fn reads_match_ndarray() {
    for seed in 0..16 {
        let plain = Random::new(seed).array::<Complex64, _>((3, 4, 2));
        let x = Var::new(plain.mapv(|z| z.conj())).conj();
        assert_eq!(x.get([2, 1, 0]).item(), plain[[2, 1, 0]]);
        for cuts in [s![1..;-2, -3..-1, ..], s![..0, 4.., ..], s![..;5, ..=2;-1, 1..1;-1]] {
            assert_eq!(x.slice(cuts).value(), plain.slice(cuts));
        }
        for axis in (0..3).map(Axis) {
            assert_eq!(x.select(axis, &[1, 0, 1]).value(), plain.select(axis, &[1, 0, 1]));
            assert!(x.axis_iter(axis).map(Var::into_value).eq(plain.axis_iter(axis)));
            let (parts, views) = ([&x, &x.conj()], [plain.clone(), plain.mapv(|z| z.conj())]);
            let views = [views[0].view(), views[1].view()];
            assert_eq!(Var::stack(axis, &parts).value(), ndarray::stack(axis, &views).unwrap());
            assert_eq!(
                Var::concatenate(axis, &parts).value(),
                ndarray::concatenate(axis, &views).unwrap()
            );
        }
        let large = Array1::from_iter(plain.iter().copied().filter(|z| z.re > 1.0));
        assert_eq!(x.mask(&plain.mapv(|z| z.re > 1.0)).value(), large);
    }
}

#[test]
fn writes_and_joins() {
    real_and_complex! { T =>
        let inputs = |r: &mut Random| (r.var::<T, _>((3, 4)), r.var::<f64, _>(2));
        check_rule(inputs, |(x, row)| {
            let mut y = x.adjoint().exp();
            y.set([1, 1], y.get([0, 2]) * row.get(0));
            y.assign_slice(s![..;2, 1..], row);
            y.assign_slice(s![1, ..], y.slice(s![.., 1]).slice(s![..3]));
            y.set([3, 0], 7.0);
            &y * &y
        });
        check_rule(inputs, |(x, _)| Var::stack(Axis(1), &[x, &x.conj(), &x.detach().powi(0)]).exp());
        check_rule(inputs, |(x, _)| Var::concatenate(0, &[x.clone(), x.slice(s![..0, ..]), x.slice(s![1.., ..]).sin()]).exp());
        check_rule(inputs, |(x, _)| Var::from_scalars((2, 2), &[x.sum(), x.get([0, 0]), x.mean(), x.sum()]).exp());
    }
}

#[test]
fn a_write_reaches_only_its_own_var() {
    let x = Var::new(array![1.0, 2.0, 3.0]);
    let (mut y, view) = (x.clone(), x.slice(s![1..]));
    y.set(1, Var::scalar(9.0));
    y.assign_slice(s![2..], &array![8.0]);
    assert_eq!((y.value(), view.value()), (array![1.0, 9.0, 8.0].view(), array![2.0, 3.0].view()));
    assert_eq!(y.sum().backward().wrt(&x), array![1.0, 0.0, 0.0]);
}

#[test]
fn repeated_indices_add_up_under_threads() {
    let x = Var::new(Array1::<f64>::zeros(3));
    let parts: Vec<_> = (0..64).into_par_iter().map(|_| x.select(0, &[2, 0, 2]).sum()).collect();
    let loss: Var<f64, _> = parts.iter().sum();
    (0..8)
        .into_par_iter()
        .for_each(|_| assert_eq!(loss.backward().wrt(&x), array![64.0, 0.0, 128.0]));
}

#[test]
fn bad_indices_are_named() {
    let x: Var<f64, Ix2> = Var::new(Array2::zeros((2, 3)));
    assert_panics("index [2, 0] is out of range for shape [2, 3]", || x.get([2, 0]));
    assert_panics("index [1] is out of range", || x.clone().set([1], 0.0));
    assert_panics("index [0, 3] is out of range", || x.gather(&[[0, 3]]));
    assert_panics("index 3 is out of range for axis 1", || x.select(1, &[0, 3]));
    assert_panics("index 2 is out of range for axis 0", || x.index_axis(0, 2));
    assert_panics("`1..4` is out of range for axis 1, of extent 3", || x.slice(s![.., 1..4]));
    assert_panics("`-3` is out of range for axis 0", || x.slice(s![-3, ..]));
    assert_panics("a slice of 1 axes", || x.clone().into_dyn().slice(s![..]));
    assert_panics("a mask of shape [2]", || x.mask(&array![true, false]));
    assert_panics("does not broadcast to [3]", || x.clone().assign_slice(s![0, ..], &x));
    assert_panics("part 1 has shape [3, 2]", || Var::concatenate(0, &[&x, &x.t()]));
    assert_panics("no axis 3", || Var::stack(3, &[&x]));
    assert_panics("no parts", || Var::<f64, Ix2>::stack(0, &[&x; 0]));
    assert_panics("1 scalars do not fill shape [2]", || Var::from_scalars(2, &[x.sum()]));
}
