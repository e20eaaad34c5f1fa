//! The Ising model on the square lattice: ln Z from corner matrices, and from Onsager's solution.

use std::f64::consts::{LN_2, PI};

use tensorops_ad::ndarray::{Array1, Ix0, Ix2, Ix4, array};
use tensorops_ad::prelude::*;

use super::corners::{boundary, grow};

type Number = Var<f64, Ix0>;

/// The tensor of one spin. The Boltzmann weight of a bond is w wᵀ.
pub fn site(beta: &Number) -> Var<f64, Ix4> {
    let (even, odd) = (beta.cosh().sqrt(), beta.sinh().sqrt());
    let w = Var::from_scalars((2, 2), &[&even, &odd, &even, &-&odd]);
    tensor!(#[sum(s)] [u,l,d,r] := w[s,u] * w[s,l] * w[s,d] * w[s,r])
}

/// ln Z per site. The lattice grows until its corners settle, or `steps` times.
pub fn ln_z(beta: &Number, chi: usize, steps: usize) -> Result<Number, Error> {
    let a = site(beta);
    // Spins point up at the boundary, which picks one of the two ordered states.
    let mut environment = boundary(array![1.0, 1.0]);
    let trace = |c: &Var<f64, Ix2>| tensor!(c[w,x] * c[x,y] * c[y,z] * c[z,w]);
    for _ in 0..steps {
        let before = trace(&environment.0).item();
        environment = grow(&environment, &a, Cut::rank(chi))?;
        if (trace(&environment.0).item() - before).abs() < 1e-12 {
            break;
        }
    }
    let (c, t) = &environment;
    tensor! {
        side[i,l,j] := c[i,x] * t[x,l,y] * c[y,j];
        with_site[] := side[i,l,j] * t[i,u,m] * a[u,l,d,r] * t[j,d,n] * side[m,r,n];
        with_edges[] := side[i,l,j] * side[i,l,j];
    }
    Ok((with_site * trace(c) / with_edges.powi(2)).ln())
}

/// Onsager's integral for ln Z per site, by the midpoint rule.
pub fn onsager(beta: &Number) -> Number {
    const POINTS: usize = 4000;
    let angles = Array1::from_shape_fn(POINTS, |n| (n as f64 + 0.5) * PI / (2 * POINTS) as f64);
    let (sinh, cosh) = ((beta * 2.0).sinh(), (beta * 2.0).cosh());
    let x = sinh * 2.0 / cosh.powi(2) * Var::constant(angles).sin();
    cosh.ln() + (((1.0 - x.powi(2)).sqrt() + 1.0).ln().mean() + LN_2) / 2.0
}

/// ln Z, the energy and the specific heat, by differentiating `ln_z` twice.
pub fn thermodynamics(
    beta: f64,
    ln_z: impl Fn(&Number) -> Result<Number, Error>,
) -> Result<[f64; 3], Error> {
    let b = Var::scalar(beta);
    let value = ln_z(&b)?;
    let slope = value.try_grad(&b)?;
    // Nothing differentiates the curvature, so its sweep need not be recorded.
    let curvature = slope.try_backward()?.wrt(&b)[()];
    Ok([value.item(), -slope.item(), beta * beta * curvature])
}
