use tensorops::ndarray::{Array1, Array2, Ix0, Ix1};
use tensorops_ad::prelude::*;

fn ranks(a: &Array2<f64>, x: &mut Array1<f64>) {
    tensor!([i] := a[i]);
    tensor!(x[i,j] = a[j,i]);
}

fn elements(x: &mut Array1<f64>, y: &Array1<f64>, z: &Array1<Complex64>, single: &Array1<f32>) {
    tensor!(x[i] = z[i]);
    tensor!(x[i] += Complex64::i() * y[i]);
    tensor!(x[i] = z[j] * x[j] * z[i]);
    tensor!(x[i] = single[i]);
    tensor!(y[i] * single[i]);
    tensor!([i] := 2.0f32 * y[i]);
}

fn scalars(a: &Array2<f64>, x: &Array1<f64>, n: usize, whole: &Array1<i32>, half: f64) {
    tensor!([i] := x[i] / n);
    tensor!([i] := a * x[i]);
    tensor!([i] := half * whole[i]);
}

fn storages(x: &mut Array1<f64>, v: &Var<f64, Ix1>, s: &Var<f64, Ix0>) {
    tensor!(x[i] = v[i] + v[i]);
    tensor!(x[i] = s * x[i]);
}

fn operands(list: Vec<f64>, counts: &Array1<usize>, x: &Array1<f64>) {
    tensor!(list[i] * x[i]);
    tensor!([i] := counts[i]);
    tensor!([i] := missing[i]);
}

fn main() {}
