//! Two-site DMRG for the spin-1/2 Heisenberg chain with open ends.

use tensorops::ndarray::{Array, Array2, Array3, Array4, array, s};
use tensorops::prelude::*;

/// The Lanczos vectors of one update. The sweeps converge, so each update need not.
const KRYLOV: usize = 6;

/// H = Σ Sᶻ Sᶻ + (S⁺ S⁻ + S⁻ S⁺) / 2 as a matrix product operator: left, right, spin out, spin in.
fn hamiltonian() -> Array4<f64> {
    let (one, z) = (Array2::eye(2), array![[0.5, 0.0], [0.0, -0.5]]);
    let (up, down) = (array![[0.0, 1.0], [0.0, 0.0]], array![[0.0, 0.0], [1.0, 0.0]]);
    let opening = [&one, &z, &(&up / 2.0), &(&down / 2.0)];
    let closing = [&z, &down, &up, &one];
    let mut w = Array::zeros((5, 5, 2, 2));
    for channel in 0..4 {
        w.slice_mut(s![0, channel, .., ..]).assign(opening[channel]);
        w.slice_mut(s![channel + 1, 4, .., ..]).assign(closing[channel]);
    }
    w
}

/// The lowest eigenpair of `h` within the Krylov space of `v`.
fn lanczos(h: impl Fn(&Array4<f64>) -> Array4<f64>, mut v: Array4<f64>) -> (f64, Array4<f64>) {
    let (mut basis, mut projected) = (Vec::new(), Array2::<f64>::zeros((KRYLOV, KRYLOV)));
    for j in 0..KRYLOV {
        let length = tensor!(v[a,s,t,b] * v[a,s,t,b]).sqrt();
        if length < 1e-12 {
            break;
        }
        basis.push(v * length.recip());
        v = h(&basis[j]);
        // Near convergence most of v cancels, and only a second pass makes the rest orthogonal.
        for _ in 0..2 {
            for (i, q) in basis.iter().enumerate() {
                let overlap = tensor!(q[a,s,t,b] * v[a,s,t,b]);
                projected[[j, i]] += overlap;
                projected[[i, j]] = projected[[j, i]];
                tensor!(v[a,s,t,b] -= overlap * q[a,s,t,b]);
            }
        }
    }
    let projected = projected.slice(s![..basis.len(), ..basis.len()]);
    tensor!(energy[k], y[i,k] := eigh(projected[i,j], Cut::lowest(1)));
    v.fill(0.0);
    for (weight, q) in y.iter().zip(&basis) {
        tensor!(v[a,s,t,b] += weight * q[a,s,t,b]);
    }
    (energy[0], v)
}

/// A matrix product state, and the Hamiltonian to the left and to the right of each site.
pub struct Chain {
    /// Left bond, spin, right bond.
    psi: Vec<Array3<f64>>,
    left: Vec<Array3<f64>>,
    right: Vec<Array3<f64>>,
    w: Array4<f64>,
}

impl Chain {
    /// A state of two or more sites with entries from `random`, brought to right-canonical form.
    pub fn new(sites: usize, bond: usize, mut random: impl FnMut() -> f64) -> Self {
        let extent = |cut: usize| bond.min(1 << cut.min(sites - cut).min(30));
        let site = |n| Array::from_shape_simple_fn((extent(n), 2, extent(n + 1)), &mut random);
        let end = |channel| Array::from_shape_fn((1, 5, 1), |(_, u, _)| f64::from(u == channel));
        let psi = (0..sites).map(site).collect();
        let mut chain =
            Self { psi, left: vec![end(0); sites], right: vec![end(4); sites], w: hamiltonian() };
        for n in (1..sites).rev() {
            let psi = &mut chain.psi;
            tensor!(psi[n][k,s,b], r[k,a] := qr(psi[n][a,s,b]));
            let norm = tensor!(r[k,a] * r[k,a]).sqrt();
            tensor!(psi[n - 1][a,s,k] := psi[n - 1][a,s,b] * r[k,b] / norm);
            chain.grow_right(n);
        }
        chain
    }

    fn grow_left(&mut self, n: usize) {
        let Self { psi, left, w, .. } = self;
        let (l, m) = (&left[n], &psi[n]);
        tensor!(left[n + 1][b,v,'b] := l[a,u,'a] * m[a,s,b] * w[u,v,s,'s] * m['a,'s,'b]);
    }

    fn grow_right(&mut self, n: usize) {
        let Self { psi, right, w, .. } = self;
        let (r, m) = (&right[n], &psi[n]);
        tensor!(right[n - 1][a,u,'a] := r[b,v,'b] * m[a,s,b] * w[u,v,s,'s] * m['a,'s,'b]);
    }

    /// Optimises sites `n` and `n + 1`. Returns the energy and the discarded weight.
    fn update(&mut self, n: usize, cut: Cut, absorb: Absorb) -> (f64, f64) {
        let Self { psi, left, right, w } = self;
        let (l, r) = (&left[n], &right[n + 1]);
        tensor!(ww[u,x,s,t,'s,'t] := w[u,v,s,'s] * w[v,x,t,'t]);
        let h = |theta: &Array4<f64>| {
            tensor! {
                [a,s,t,b] := l[a,u,'a] * theta['a,'s,'t,'b] * ww[u,x,s,t,'s,'t] * r[b,x,'b]
            }
        };
        let (energy, theta) = lanczos(h, tensor!([a,s,t,b] := psi[n][a,s,k] * psi[n + 1][k,t,b]));
        tensor!(psi[n][a,s,k], psi[n + 1][k,t,b], discarded := split(theta[a,s,t,b], cut, absorb));
        (energy, discarded)
    }

    /// Goes to the right end and back. Returns the energy and the greatest discarded weight.
    pub fn sweep(&mut self, cut: Cut) -> (f64, f64) {
        let (pairs, mut updates) = (self.psi.len() - 1, Vec::new());
        for n in 0..pairs - 1 {
            updates.push(self.update(n, cut, Absorb::Right));
            self.grow_left(n);
        }
        for n in (0..pairs).rev() {
            updates.push(self.update(n, cut, Absorb::Left));
            self.grow_right(n + 1);
        }
        updates
            .into_iter()
            .fold((0.0, 0.0), |(_, most), (energy, discarded)| (energy, discarded.max(most)))
    }
}
