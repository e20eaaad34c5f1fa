//! Real-time evolution of a chain against its state vector, where small steps leave tails of tiny values.

use std::f64::consts::FRAC_PI_4;

use tensorops_ad::ErrorKind;
use tensorops_ad::ndarray::{Array2, Ix0, Ix3, Ix4, array};
use tensorops_ad::prelude::*;

type Number = Var<f64, Ix0>;
type Site = Var<f64, Ix3>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    /// Each pair is split where it is, so the chain is in no canonical form.
    Local,
    Canonical,
    /// `Local` inside `checkpoint`.
    Saved,
    /// `Local` by `svd`.
    Apart,
}

/// Layers of exp(dt iY ⊗ X) on |0..0>, and then <XX> on the middle bond.
#[derive(Clone, Copy, Debug)]
struct Brickwork {
    qubits: usize,
    layers: usize,
    dt: f64,
}

fn x() -> Array2<f64> {
    array![[0.0, 1.0], [1.0, 0.0]]
}

fn gate(dt: &Number) -> Var<f64, Ix4> {
    let (one, y) = (Array2::<f64>::eye(2), array![[0.0, -1.0], [1.0, 0.0]]);
    tensor!([s,t,u,v] := dt.cos() * one[s,u] * one[t,v] + dt.sin() * y[s,u] * x()[t,v])
}

/// Moves the centre of a canonical chain to one of the sites of `bond`.
fn move_centre(sites: &mut [Site], from: usize, bond: usize, cut: Cut) {
    for n in from..bond {
        tensor!(sites[n][a,s,k], r[k,b] := split(sites[n][a,s,b], cut, Absorb::Right));
        tensor!(sites[n + 1][k,s,c] := r[k,b] * sites[n + 1][b,s,c]);
    }
    for n in (bond + 2..=from).rev() {
        tensor!(sites[n][k,s,b], r[a,k] := split(sites[n][a,s,b], cut, Absorb::Right));
        tensor!(sites[n - 1][c,s,k] := sites[n - 1][c,s,a] * r[a,k]);
    }
}

impl Brickwork {
    fn bonds(&self) -> Vec<usize> {
        let every_other = |first| (first..self.qubits - 1).step_by(2);
        Vec::from_iter(every_other(0).chain(every_other(1))).repeat(self.layers)
    }

    fn exact_slope(&self) -> f64 {
        let (dt, middle) = (Var::scalar(self.dt), self.qubits / 2);
        let mut state = Var::<f64, _>::zeros(vec![2; self.qubits]);
        state.set(vec![0; self.qubits], 1.0);
        for n in self.bonds() {
            state = state.apply(&gate(&dt), &[n, n + 1]).unwrap();
        }
        let xx = Var::constant(tensor!([s,t,u,v] := x()[s,u] * x()[t,v]));
        (state.apply(&xx, &[middle - 1, middle]).unwrap() * &state).sum().grad(&dt).item()
    }

    fn slope(&self, cut: Cut, method: Method) -> Result<f64, Error> {
        let (dt, mut centre) = (Var::scalar(self.dt), 0);
        let (gate, mut sites) =
            (gate(&dt), vec![Var::constant(array![[[1.0], [0.0]]]); self.qubits]);
        let parted = move |theta: &Var<f64, Ix4>| try_tensor!([a,s,k], [k,t,b] := split(theta[a,s,t,b], cut, Absorb::Right));
        for n in self.bonds() {
            if method == Method::Canonical {
                move_centre(&mut sites, std::mem::replace(&mut centre, n + 1), n, cut);
            }
            tensor!(theta[a,s,t,b] := gate[s,t,u,v] * sites[n][a,u,k] * sites[n + 1][k,v,b]);
            (sites[n], sites[n + 1]) = match method {
                Method::Saved => checkpoint(&theta, parted)?,
                Method::Apart => {
                    tensor!(u[a,s,k], w[k], vh[k,t,b] := svd(theta[a,s,t,b], cut));
                    (u, tensor!([k,t,b] := w[k] * vh[k,t,b]))
                }
                _ => parted(&theta)?,
            };
        }
        let (mut left, middle) = (Var::constant(array![[1.0]]), self.qubits / 2);
        for (n, site) in sites.iter().enumerate() {
            let operator = if n == middle || n + 1 == middle { x() } else { Array2::eye(2) };
            left = tensor!([b,d] := left[a,c] * site[a,s,b] * operator[s,t] * site[c,t,d]);
        }
        Ok(left.sum().try_backward()?.wrt(&dt)[()])
    }

    #[track_caller]
    fn assert_exact(&self, cut: Cut, method: Method) {
        let got = self.slope(cut, method).unwrap_or_else(|e| panic!("{self:?} {method:?}: {e}"));
        let exact = self.exact_slope();
        assert!((got - exact).abs() < 1e-5 * (1.0 + exact.abs()), "{self:?} {method:?}: {got}");
    }
}

#[test]
fn any_step_has_the_gradient_of_the_state_vector() {
    for dt in [0.0, 1e-10, 1e-7, 1e-5, 1e-3, 0.1, FRAC_PI_4, 2.0 * FRAC_PI_4] {
        for method in [Method::Local, Method::Canonical] {
            Brickwork { qubits: 6, layers: 4, dt }.assert_exact(Cut::rank(64), method);
        }
        Brickwork { qubits: 4, layers: 2, dt }
            .assert_exact(Cut::rank(64).keep_zeros(), Method::Saved);
    }
}

#[test]
fn a_long_chain_is_exact_in_canonical_form_and_never_wrong_outside_it() {
    for dt in [1e-6, 1e-5, 1e-3, 1e-2] {
        let brickwork = Brickwork { qubits: 12, layers: 10, dt };
        brickwork.assert_exact(Cut::rank(64), Method::Canonical);
        for method in [Method::Local, Method::Saved, Method::Apart] {
            match brickwork.slope(Cut::rank(64), method) {
                Ok(got) => {
                    assert!((got - brickwork.exact_slope()).abs() < 1e-3, "{dt} {method:?}: {got}")
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Gradient),
            }
        }
    }
}
