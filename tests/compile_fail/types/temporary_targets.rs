use tensorops::ndarray::{Array2, Ix1, Ix2, s};
use tensorops_ad::prelude::*;

fn values(v: &mut Var<f64, Ix2>, p: &Var<f64, Ix1>, a: &Array2<f64>) {
    tensor!(v.slice(s![0, ..])[j] += p[j]);
    tensor!((&mut v.t())[i,j] = v[i,j]);
    tensor!(a.clone()[i,j] -= a[i,j]);
}

struct Model {
    a: Array2<f64>,
    layers: Vec<Array2<f64>>,
}

fn fields(make: fn() -> Model, a: &Array2<f64>) {
    tensor!(make().a[i,j] = a[i,j]);
    tensor!(make().a[i,j] := a[i,j]);
    tensor!(make().layers[0][i,j] += a[i,j]);
}

fn main() {}
