use tensorops::prelude::*;

fn main() {
    tensor!(c[i,j] := a[i j]);
    tensor!(c[i,j] := a[i,,j]);
    tensor!(c[i] := a[i,:]);
    tensor!(c[i] := a[.., i]);
    tensor!(c[i] := x[i + 1]);
    tensor!(c[i] := x[i - 1]);
    tensor!(c[i,j] := a["ij"]);
    tensor!(c[i,j] := a['i','j']);
    tensor!(c[i,j] := a[[i,j]]);
    tensor!(c[:] := a[-1,-2]);
    tensor!(c[i,j] := x[(i,j)]);
    tensor!(c[(),i] := x[i]);
    tensor!(c[i,j] := [i,j]);
}
