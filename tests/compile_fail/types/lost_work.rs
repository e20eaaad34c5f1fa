#![deny(unused_variables, unused_must_use)]

use tensorops::ndarray::Array2;
use tensorops::prelude::*;

fn lost_update(a: Array2<f64>) {
    for _ in 0..2 {
        tensor!(a[i,j] := a[j,i]);
    }
}

fn lost_error(a: &Array2<f64>, c: &mut Array2<f64>) {
    try_tensor!(c[i,j] = a[j,i]);
}

fn main() {}
