use tensorops::ndarray::Array2;
use tensorops::prelude::*;

fn other_alias(mut c: Array2<f64>) {
    let view = c.t();
    tensor!(c[i,j] = view[i,j]);
}

fn immutable_target(a: &Array2<f64>, c: Array2<f64>) {
    tensor!(c[i,j] = a[i,j]);
}

fn main() {}
