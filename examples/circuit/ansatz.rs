//! A variational circuit for the transverse-field Ising chain, H = -Σ Z Z - Σ X.

use std::f64::consts::FRAC_PI_2;

use tensorops_ad::ndarray::{Array, Array1, Array2, Ix0, Ix1, IxDyn, array, s};
use tensorops_ad::prelude::*;

type State = Var<Complex64, IxDyn>;

/// A product of Pauli matrices, and the qubits that it acts on.
#[derive(Clone)]
struct Pauli(Array2<f64>, Vec<usize>);

impl Pauli {
    /// exp(-i angle P / 2) applied to `psi`.
    fn rotate(&self, psi: &State, angle: &Var<f64, Ix0>) -> Result<State, Error> {
        let (Self(p, qubits), half) = (self, angle / 2.0);
        let one = Array2::<f64>::eye(p.nrows());
        tensor!(gate[a,b] := half.cos() * one[a,b] - Complex64::I * half.sin() * p[a,b]);
        psi.apply(&gate, qubits)
    }
}

/// Layers of one rotation for each term of H.
pub struct Circuit {
    qubits: usize,
    terms: Vec<Pauli>,
    gates: Vec<Pauli>,
}

impl Circuit {
    pub fn new(qubits: usize, layers: usize) -> Self {
        let zz = (1..qubits)
            .map(|q| Pauli(Array2::from_diag(&array![1.0, -1.0, -1.0, 1.0]), vec![q - 1, q]));
        let x = (0..qubits).map(|q| Pauli(array![[0.0, 1.0], [1.0, 0.0]], vec![q]));
        let terms: Vec<Pauli> = zz.chain(x).collect();
        Self { qubits, gates: vec![&terms[..]; layers].concat(), terms }
    }

    pub fn angles(&self) -> usize {
        self.gates.len()
    }

    /// ⟨ψ|H|ψ⟩. A gradient keeps one state for each run of gates, and recomputes those within.
    pub fn energy(&self, angles: &Var<f64, Ix1>) -> Result<Var<f64, Ix0>, Error> {
        let amplitude = Complex64::from(0.5_f64.sqrt().powi(self.qubits as i32));
        let mut psi = Var::constant(Array::from_elem(vec![2; self.qubits], amplitude));
        let run = self.gates.len().isqrt();
        for (gates, first) in self.gates.chunks(run).zip((0..).step_by(run)) {
            let (gates, angles) = (gates.to_vec(), angles.slice(s![first..first + gates.len()]));
            psi = checkpoint(&(psi, angles), move |(psi, angles)| {
                let mut steps = gates.iter().zip(angles.axis_iter(0));
                steps.try_fold(psi.clone(), |psi, (gate, angle)| gate.rotate(&psi, &angle))
            })?;
        }
        let mut h_psi = &psi * 0.0;
        for Pauli(p, qubits) in &self.terms {
            h_psi -= psi.apply(p, qubits)?;
        }
        let [psi, h_psi] = [psi, h_psi].map(|state| state.reshape(state.len()));
        Ok(tensor!(conj(psi[n]) * h_psi[n]).re())
    }

    /// One entry of the gradient as a quantum computer would get it, from two more runs.
    pub fn parameter_shift(&self, angles: &Array1<f64>, place: usize) -> Result<f64, Error> {
        let shifted = |shift: f64| {
            let mut angles = angles.clone();
            angles[place] += shift;
            self.energy(&Var::constant(angles)).map(|energy| energy.item())
        };
        Ok((shifted(FRAC_PI_2)? - shifted(-FRAC_PI_2)?) / 2.0)
    }
}
