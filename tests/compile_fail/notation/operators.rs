use tensorops::prelude::*;

fn main() {
    tensor!(c[i,j] := a[i,k] b[k,j]);
    tensor!(c[i,j] := a[i,k] @ b[k,j]);
    tensor!(c[i,j] := a[i,j] .* b[i,j]);
    tensor!(c[i,j] := a[i,j] ^ 2);
    tensor!(c[i,j] := a[i,j] ** 2);
    tensor!(c[i,j] := a[i,j] % 2);
    tensor!(c[i,j] := 2a[i,j]);
    tensor!(c[i,j] := 2(a[i,j] + b[i,j]));
    tensor!(c[i,j] := 2im * a[i,j]);
    tensor!(c[i,j] := 1e999 * a[i,j]);
    tensor!(c[i,j] := a[i,j] *);
    tensor!(c[i,j] := a[i,j] * / 2);
    tensor!(c[i,j] := a[i,j].conj());
    tensor!(c[i,j] := conj(a)[i,j]);
    tensor!(c[i,j] := conj() * a[i,j]);
    tensor!(sqrt(a[i,j] * a[i,j]));
    tensor!(a[i,k] * b[k,j] -> [i,j]);
    tensor!(c[i,j] := if up { 1 } else { 2 } * a[i,j]);
}
