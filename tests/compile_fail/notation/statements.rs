use tensorops::prelude::*;

fn main() {
    tensor!();
    tensor!("ik,kj->ij", a, b);
    tensor!(s = x[i] * y[i]);
    tensor!(c := a[i,k] * b[k,j]);
    tensor!(let c[i,j] = a[j,i]);
    tensor!([i,j] = a[j,i]);
    tensor!(c[i,j] *= 2);
    tensor!(c[i,j] .= a[j,i]);
    tensor!(c[i,j] :=);
    tensor!(2 * c[i,j] = a[j,i]);
    tensor!(c.view_mut()[i,j] := a[j,i]);
    tensor! { c[i,j] := a[j,i] d[i,j] := c[j,i] }
    tensor! { c[i,j] := a[j,i], d[i,j] := c[j,i] }
    tensor! { [i,j] := a[j,i]; d[i,j] := c[j,i] }
    try_tensor!(c[i,j] := a[j,i]);
    tensor!(order = (k) c[i] := a[i,k] * x[k]);
    tensor!(#[optimize(k)] c[i] := a[i,k] * x[k]);
    tensor!(#[order(k, k)] c[i] := a[i,k] * x[k]);
    tensor!(#[with(p)] #[with(q)] c[i] := x[i]);
    tensor!(c[i] := ((((((((((((((((((((((((((((((((x[i])))))))))))))))))))))))))))))))));
}
