//! What may stand before the labels.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;

use tensorops::ndarray::{Array1, Array2, ArrayRef2, ArrayViewMut2, CowArray, array, s};
use tensorops::prelude::*;

use crate::loops::{product, real};

#[test]
fn every_ndarray_type_and_pointer_to_one() {
    let a = real((3, 3), 1);
    let (shared, cow, dynamic) = (a.to_shared(), CowArray::from(a.view()), a.clone().into_dyn());
    let (reference, counted): (&&ArrayRef2<f64>, _) = (&&*a, Rc::new(a.clone()));
    tensor!(c[i,j] := shared[i,k] * cow[k,j] + dynamic[i,k] * reference[k,j] + counted[i,k] * &a[k,j]);
    assert_eq!(c, 3.0 * product(&a, &a));
}

#[test]
fn every_kind_of_target() {
    fn through(a: &Array2<f64>, c: &mut ArrayRef2<f64>, mut view: ArrayViewMut2<f64>) {
        tensor! { c[i,j] = a[j,i]; view[i,j] = c[i,j] }
    }
    let a = real((3, 3), 1);
    let (original, mut owned, locked) =
        (a.to_shared(), a.clone(), Mutex::new(a.clone().into_dyn()));
    let mut shared = original.clone();
    through(&a, &mut shared, owned.view_mut());
    tensor!(locked.lock().unwrap()[i,j] = owned[i,j]);
    assert_eq!(locked.into_inner().unwrap(), a.t().into_dyn());
    let mut other = original.clone();
    tensor!(other[i,j] += a[i,j]);
    assert_eq!((original, other), (a.to_shared(), (2.0 * a).to_shared()));
}

#[test]
fn any_expression_is_an_operand() -> Result<(), Box<dyn std::error::Error>> {
    let (m, pair) = (array![[1, 2], [3, 4]], (Some(array![1, 1]), 0));
    assert_eq!(tensor!(m.t()[i,j] * m.slice(s![.., 0])[i] * array![1, 0][j]), 7);
    assert_eq!(
        tensor!((&m + &m)[i,i] * { let one = Array1::ones(1); one * 1_i32 }[k] * Array1::<i32>::ones(1)[k]),
        10
    );
    assert_eq!(
        tensor!(<Array2<i32>>::eye(2)[i,j] * m.view().into_dyn().into_dimensionality::<tensorops::ndarray::Ix2>()?[i,j]),
        5
    );
    assert_eq!(
        try_tensor!(pair.0.as_ref().ok_or("none")?[i] * m[i,j] * tensor!([k] := m[k,k])[j])?,
        28
    );
    Ok(())
}

#[test]
fn expressions_are_evaluated_once_from_left_to_right() {
    let (log, x) = (RefCell::new(String::new()), array![1.0, 2.0]);
    let number = |name| {
        log.borrow_mut().push(name);
        1.0_f64
    };
    let vector = |name| -> Array1<f64> { number(name) * &x };
    tensor!(y[i] := number('a') * (vector('b')[i] + vector('c')[i] / number('d')) / (vector('e')[k] * vector('f')[k]) * number('g') * 5);
    assert_eq!((&**log.borrow(), y), ("abcdefg", 2.0 * &x));
}

#[test]
fn a_field_that_a_temporary_only_borrows_is_a_target() {
    use std::cell::RefCell;
    use tensorops::ndarray::{Array1, ArrayViewMut1, array};

    struct Site {
        a: Array1<f64>,
    }
    struct Borrowed<'a> {
        sites: &'a mut [Site],
        view: ArrayViewMut1<'a, f64>,
    }
    fn borrow<'a>(sites: &'a mut [Site], b: &'a mut Array1<f64>) -> Borrowed<'a> {
        Borrowed { sites, view: b.view_mut() }
    }
    let (x, mut b) = (array![1.0, 2.0], Array1::zeros(2));
    let cell = RefCell::new(Site { a: Array1::zeros(2) });
    tensor!(cell.borrow_mut().a[j] := x[j]);
    tensor!(cell.borrow_mut().a[j] += x[j]);
    let mut sites = [cell.into_inner()];
    tensor!(sites.first_mut().unwrap().a[j] += x[j]);
    tensor!(borrow(&mut sites, &mut b).sites[0].a[j] += x[j]);
    tensor!(borrow(&mut sites, &mut b).view[j] += x[j]);
    assert_eq!((&sites[0].a, &b), (&(4.0 * &x), &x));
}
