//! Mutable views. The same writes on ndarray's give the expected values.

use tensorops_ad::ndarray::{Array1, Array2, Array3, Axis, arr2, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{
    Random, assert_close, assert_fails, assert_panics, check_rule, real_and_complex,
};

/// Writes in every way into the 3 x 3 `$y`, from the vector `$p` and the matrix `$m`.
macro_rules! writes {
    ($y:ident, $p:ident, $m:ident) => {{
        tensor!($y.slice_mut(s![0, ..;-1])[j] += $p[j]);
        tensor!($y.column_mut(1)[i] = $m[i,k] * $y.row(2)[k]);
        tensor!($y.diag_mut()[i] -= 2 * conj($p[i]));
        tensor!($y.slice_mut(s![1.., 1..])[i,i] += $p.slice(s![1..])[i]);
        let mut rows = $y.slice_mut(s![1.., ..]);
        tensor!(rows[i,j] += rows[i,k] * $m[k,j]);
        let mut row = rows.index_axis_mut(Axis(0), 1);
        row *= $p;
        row += $p;
        tensoradd(row.at_mut("i"), $p.at("i"), 2.0, 0.5).unwrap();
        rows.column_mut(0).assign(&$p.slice(s![..2]));
        let mut corner = $y.slice_mut(s![..1, ..2]);
        corner -= &$p.slice(s![..2]);
        corner /= &$p.slice(s![1..]);
    }};
}

#[test]
fn writes_match_ndarray() {
    for seed in 0..8 {
        let mut random = Random::new(seed);
        let mut expected: Array2<Complex64> = random.array((3, 3));
        let (p, m) = (&random.array::<Complex64, _>(3), &random.array::<Complex64, _>((3, 3)));
        // The first write gives this view another layout.
        let leaf = Var::new(expected.mapv(|z| z.conj()).reversed_axes());
        let (mut tracked, mut constant) = (leaf.adjoint(), Var::constant(expected.clone()));
        writes!(tracked, p, m);
        writes!(constant, p, m);
        writes!(expected, p, m);
        assert_close(&tracked.value(), &expected);
        assert_close(&constant.value(), &expected);
    }
}

#[test]
fn gradients_flow_through_writes() {
    real_and_complex! { T =>
        let inputs = |r: &mut Random| (r.var::<T, _>((3, 3)), r.var::<T, _>(3), r.var::<T, _>((3, 3)));
        check_rule(inputs, |(y, p, m)| {
            let mut y = y.t();
            writes!(y, p, m);
            y.row_mut(0).set(1, p.get(2) * m.get([0, 1]));
            y.column_mut(2).slice_mut(s![1..]).fill(p.get(0));
            y
        });
    }
}

#[test]
fn a_view_reads_what_it_has_written() {
    let mut y = Var::<f64, _>::zeros((2, 3));
    let before = y.clone();
    let mut row = y.row_mut(1);
    assert_eq!((row.shape(), row.sum().item()), (&[3][..], 0.0));
    row.fill(3.0);
    row -= 2.0;
    row.set(1, row.get(0) + 8.0);
    assert_eq!(row.value(), array![1.0, 9.0, 1.0]);
    row.assign_slice(s![2..], array![4.0]);
    assert_eq!(tensor!(row[i] * row[i]).item(), 98.0);
    assert_eq!(y.value(), array![[0.0, 0.0, 0.0], [1.0, 9.0, 4.0]]);
    assert_eq!(before.value(), Array2::<f64>::zeros((2, 3)));

    let mut groups = Var::constant(Array3::<f64>::zeros((2, 2, 2))).group::<2>();
    groups.diag_mut().fill([1.0, 2.0]);
    groups.row_mut(0).set(1, [3.0, 4.0]);
    assert_eq!(groups.value(), arr2(&[[[1.0, 2.0], [3.0, 4.0]], [[0.0, 0.0], [1.0, 2.0]]]));
}

#[test]
fn a_plan_runs_into_a_view() {
    let (a, x) = (array![[1.0, 2.0], [3.0, 4.0]], Var::new(array![1.0, -1.0]));
    let plan = Plan::new("ij,j->i", &[a.shape(), x.shape()]).unwrap();
    let mut y = Var::<f64, _>::zeros((2, 2));
    plan.run_into(&mut y.column_mut(1), (&a, &x)).unwrap();
    assert_eq!(y.value(), array![[0.0, -1.0], [0.0, -1.0]]);
    assert_eq!(y.sum().backward().wrt(&x), array![4.0, 6.0]);
}

#[test]
fn a_write_costs_its_own_elements() {
    let (p, mut y) = (Var::new(Array1::<f64>::ones(4)), Var::<f64, _>::zeros((100_000, 4)));
    let counted = allocation_counter::measure(|| {
        for n in 0..10 {
            let mut row = y.row_mut(n);
            tensor!(row[i] += row[i] * p[i] + p[i]);
            row *= &p;
        }
    });
    assert!(counted.bytes_total < 8 * y.len() as u64, "{counted:?}");
    assert_eq!(y.sum().item(), 40.0);
}

#[test]
fn mistakes_are_named_and_write_nothing() {
    let (mut y, p) = (Var::constant(array![[1.0, 2.0]]), array![1.0, 2.0, 3.0]);
    assert_fails("label `j` has extent 3", try_tensor!(y.row_mut(0)[j] = p[j]));
    assert_panics("index 1 is out of range for axis 0", || y.row_mut(1).fill(0.0));
    assert_panics("`..3` is out of range", || y.slice_mut(s![.., 0..3]).fill(0.0));
    assert_panics("index [2] is out of range", || y.row_mut(0).set(2, 0.0));
    assert_panics("does not broadcast to [2]", || y.row_mut(0).assign(&p));
    assert_panics("`fill` takes one element", || y.fill(&p));
    assert_eq!(y.value(), array![[1.0, 2.0]]);
}
