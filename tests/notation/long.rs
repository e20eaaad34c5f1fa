//! Sums of many terms, which run in parts.

use tensorops_ad::ndarray::{Array2, array};
use tensorops_ad::prelude::*;

use crate::loops::{product, real};

/// A statement that ends with a parenthesised sum of 64 copies of a term.
macro_rules! long {
    ($macro:ident {$($start:tt)*} $($term:tt)+) => {
        long!(@double [* * * * * *] $macro {$($start)*} $($term)+)
    };
    (@double [* $($left:tt)*] $macro:ident $start:tt $($sum:tt)+) => {
        long!(@double [$($left)*] $macro $start $($sum)+ + $($sum)+)
    };
    (@double [] $macro:ident {$($start:tt)*} $($sum:tt)+) => { $macro!($($start)* ($($sum)+)) };
}

#[test]
fn each_kind_of_statement_may_be_long() {
    let (a, mut c) = (real((3, 3), 1), real((3, 3), 2));
    let (square, start) = (product(&a, &a), c.clone());
    long!(tensor {c[i,j] -= 0.5 *} a[i,k] * a[k,j] / 2);
    assert_eq!(c, &start - 16.0 * &square);
    c.assign(&start);
    long!(tensor {c[i,j] =} c[j,i]);
    assert_eq!(c, 64.0 * &start.t());
    assert_eq!(long!(tensor {} a[i,i]), 64.0 * a.diag().sum());

    let x = array![1.0, 2.0, 3.0];
    tensor! {
        c[i,i] = x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i]
            + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] - 2 * (x[i] + x[i]);
    }
    assert_eq!(c, Array2::from_diag(&(14.0 * &x)));
}

#[test]
fn a_mistake_in_a_late_term_writes_nothing() {
    let (x, short, mut y) = (real(3, 1), real(2, 2), real(3, 3));
    let result = try_tensor! {
        y[i] += x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + x[i]
            + x[i] + x[i] + x[i] + x[i] + x[i] + x[i] + short[i];
    };
    assert_eq!(
        result.unwrap_err().to_string(),
        "label `i` has extent 2 in `short` (axis 0) but 3 in `the terms before` (axis 0)"
    );
    assert_eq!(y, real(3, 3));
}

#[test]
fn gradients_flow_through_all_parts() {
    let (s, x) = (Var::scalar(0.5), Var::new(array![1.0, 2.0]));
    let gradients = long!(tensor {} s * x[i] * x[i]).backward();
    assert_eq!((gradients.wrt(&s)[()], gradients.wrt(&x)), (320.0, array![64.0, 128.0].view()));
}
