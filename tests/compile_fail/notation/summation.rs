use tensorops::prelude::*;

fn main() {
    tensor!(c[i,j] := a[i,k] * b[k,l]);
    tensor!(c[i] := a[i,k]);
    tensor!(a[i,k] * b[k,j]);
    tensor!(c[i,j] := a[i,j] + x[i]);
    tensor!(c[i,j] := a[i,j] + 1);
    tensor!(x[k] * x[k] * x[k]);
    tensor!((x[k] * x[k]) * (y[k] * y[k]));
    tensor!(c[i] := (a[i,j] + a[i,k]) * x[j]);
    tensor!(c[i] := x[i] / y[j]);
    tensor!(c[i] := w[0] * x[i]);
    tensor!(c[ij] := a[ik] * b[kj]);
    tensor!(c[i] := x[i].conj());
    tensor!(c[i,j] := a(i,k) * b[k,j]);
    tensor!(c[i,j] = 0);
    tensor!(c[..] := a[-1,1] * b[1,-3]);
    tensor!(#[sum(i)] c[i] := x[i]);
    tensor!(#[sum(k)] c[i] := x[i]);
    tensor!(#[order(i)] c[i] := a[i,k] * x[k]);
}
