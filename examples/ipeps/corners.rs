//! The corner transfer matrix renormalisation group, for a tensor with the square's symmetries.

use tensorops_ad::ndarray::{Array1, Ix2, Ix3, Ix4, array};
use tensorops_ad::prelude::*;

/// A corner `c[a,b]` and an edge `t[a,u,b]`, whose leg `u` meets the lattice.
pub type Environment = (Var<f64, Ix2>, Var<f64, Ix3>);

/// The environment that closes each outer leg of the lattice with `vector`.
pub fn boundary(vector: Array1<f64>) -> Environment {
    let shape = (1, vector.len(), 1);
    (Var::constant(array![[1.0]]), Var::constant(vector).reshape(shape))
}

/// Adds a row and a column of `a[up,left,down,right]`, and cuts the bond back.
pub fn grow((c, t): &Environment, a: &Var<f64, Ix4>, cut: Cut) -> Result<Environment, Error> {
    tensor!(corner[i,d,j,r] := t[i,l,x] * c[x,y] * t[y,u,j] * a[u,l,d,r]);
    let (p,) = try_tensor!(_[k], [i,d,k] := eigh(corner[i,d,j,r], cut))?;
    tensor! {
        c[x,y] := p[i,d,x] * corner[i,d,j,r] * p[j,r,y];
        t[x,r,y] := p[i,u,x] * t[i,l,j] * a[u,l,d,r] * p[j,d,y];
        // Rounding must not build up into an asymmetry.
        c[x,y] := c[x,y] + c[y,x];
        t[x,r,y] := t[x,r,y] + t[y,r,x];
    }
    Ok((&c / c.norm(), &t / t.norm()))
}
