//! The forms in which users type shapes, indices, lists and numbers.

use tensorops_ad::ndarray::{Array, Axis, Ix1, Ix2, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{assert_panics, check_rule, real_and_complex};

#[test]
fn shapes_and_indices_may_be_borrowed_or_long() {
    let plain = Array::range(0.0, 256.0, 1.0);
    let psi = Var::new(plain.clone()).reshape([2; 8]);
    let mut turned = psi.permuted_axes([7, 6, 5, 4, 3, 2, 1, 0]);
    assert_eq!(turned.get([1, 1, 0, 0, 0, 0, 0, 0]).item(), 3.0);
    let (index, shape) = (vec![0; 8], vec![16, 16]);
    turned.set(&index, 9.0);
    assert_eq!(turned.gather(&[&index]).value(), array![9.0]);
    assert_eq!(psi.reshape(&shape).get(&[1, 2]).item(), 18.0);
    assert_eq!(psi.flatten().value(), plain);
}

#[test]
fn parts_come_from_any_list() {
    let plain = array![[1.0, 2.0], [3.0, 4.0]];
    let x = Var::new(plain.clone());
    assert_eq!(Var::stack(1, x.columns()).value(), plain);
    let rows: Vec<_> = x.rows().collect();
    let borrowed: &[Var<f64, Ix1>] = &rows;
    assert_eq!(Var::stack(0, &borrowed).value(), plain);
    assert_eq!(Var::concatenate(0, rows).value(), plain.flatten());
    let diagonal = Var::from_scalars(2, (0..2).map(|i| x.get([i, i])));
    assert_eq!(diagonal.value(), plain.diag());
}

#[test]
fn numbers_and_arrays_may_be_owned_or_borrowed() {
    let (mut x, row) = (Var::<f64, Ix2>::zeros((2, 2)), array![1.0, 2.0]);
    x.assign_slice(s![0, ..], row.view());
    x.assign_slice(s![1, ..], &row * 2.0);
    assert!(!x.is_tracked());
    for weight in &row {
        x = weight * &x / weight + weight;
    }
    assert_eq!(x.value(), array![[4.0, 5.0], [5.0, 7.0]]);
    assert_eq!(format!("{:.1e}", x.sum()), "2.1e1");
}

#[test]
fn shorthands_agree_with_ndarray() {
    let plain = array![[1.0, 2.0, 3.0], [5.0, 8.0, 13.0]];
    let x = Var::new(plain.clone());
    assert_eq!((x.nrows(), x.ncols(), x.len_of(Axis(1))), (2, 3, 3));
    assert_eq!(x.row(1).value(), plain.row(1));
    assert_eq!(x.column(2).value(), plain.column(2));
    assert_eq!(x.mean_axis(0).value(), plain.mean_axis(Axis(0)).unwrap());
    assert_eq!(x.t().insert_axis(1).value(), plain.t().insert_axis(Axis(1)));
    assert_panics("no axis 3", || x.insert_axis(3));
    real_and_complex! { T =>
        check_rule(|r| r.var::<T, _>((2, 3)), |x| (x * x.mean_axis(1).insert_axis(1)).flatten());
    }
}
