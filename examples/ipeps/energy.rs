//! The energy of a one-tensor iPEPS for the Heisenberg model on the square lattice.

use tensorops_ad::ndarray::{Array1, Ix0, Ix4, Ix5, array};
use tensorops_ad::prelude::*;

use super::corners::{boundary, grow};

/// S·S with every second spin turned by π about y, so that one tensor can hold the Néel order.
fn bond_hamiltonian() -> Var<f64, Ix4> {
    let h = array![
        [-1.0, 0.0, 0.0, -2.0],
        [0.0, 1.0, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0],
        [-2.0, 0.0, 0.0, -1.0]
    ];
    Var::constant(h / 4.0).reshape((2, 2, 2, 2))
}

/// The part of `a[spin,up,left,down,right]` that has the square's symmetries, with norm one.
fn symmetrised(a: &Var<f64, Ix5>) -> Var<f64, Ix5> {
    tensor! {
        a[s,u,l,d,r] := a[s,u,l,d,r] + a[s,u,r,d,l];
        a[s,u,l,d,r] := a[s,u,l,d,r] + a[s,d,l,u,r];
        a[s,u,l,d,r] := a[s,u,l,d,r] + a[s,l,u,r,d];
    }
    &a / a.norm()
}

/// The energy per site.
pub fn energy(a: &Var<f64, Ix5>, cut: Cut, until: Until) -> Result<Var<f64, Ix0>, Error> {
    let (a, bond) = (symmetrised(a), a.shape()[1]);
    tensor! {
        open[s,S,(u,U),(l,L),(d,D),(r,R)] := a[s,u,l,d,r] * a[S,U,L,D,R];
        closed[u,l,d,r] := open[s,s,u,l,d,r];
    }
    let start = boundary(Array1::from_shape_fn(bond * bond, |n| f64::from(n / bond == n % bond)));
    let (c, t) = fixed_point(&start, &closed, |environment, a| grow(environment, a, cut), until)?;
    tensor! {
        half[s,S,i,r,j] := c[w,x] * t[x,l,y] * c[y,z] * t[w,u,i] * t[z,d,j] * open[s,S,u,l,d,r];
        rho[s,t,S,T] := half[s,S,i,r,j] * half[t,T,i,r,j];
    }
    Ok(tensor!(2 * rho[s,t,S,T] * bond_hamiltonian()[S,T,s,t] / rho[p,q,p,q]))
}
