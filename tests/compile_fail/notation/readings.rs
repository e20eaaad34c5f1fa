use tensorops::prelude::*;

fn main() {
    tensor!(#[sum(k)] c[i] := (m[i,k] * x[k] + y[i]) * y[k]);
    tensor!(#[sum(k)] w[k] / (x[k] * x[k]));
    tensor!(#[sum(k)] 1 / x[k]);
    tensor!(#[sum(k)] c[i] := x[i] / x[k]);
    tensor!(#[sum(k)] 2 * (x[k] - m));
    tensor!(#[sum(k)] w[k] * x[k] / w[k]);
    tensor!(#[sum(k)] (w[k] * x[k]) / (2 * w[k]));
    tensor!(#[sum(k)] (w[k] * x[k] - m * w[k]) / w[k]);
    tensor!(#[sum(k)] w[k] / d[l,k]);
    tensor!(#[sum(k)] c[i] := w[i,k] / (x[i,k] * y[i]));
    tensor!(c[i] := x[i] / ((e[j] + f[j] * g[j]) * h[j]));
}
