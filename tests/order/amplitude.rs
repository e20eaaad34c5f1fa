//! The `amplitude` example's network against a state vector.

use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::circuit::{Gate, amplitude, random_circuit};

/// Qubit `q` is bit `q` of an index.
fn apply(Gate { qubits, tensor }: &Gate, state: &[Complex64]) -> Vec<Complex64> {
    let mut next = vec![Complex64::ZERO; state.len()];
    for (to, sum) in next.iter_mut().enumerate() {
        for old in 0..1 << qubits.len() {
            let mut index: Vec<usize> = qubits.iter().map(|qubit| to >> qubit & 1).collect();
            let mut from = to;
            for (axis, qubit) in qubits.iter().enumerate() {
                index.push(old >> axis & 1);
                from = from & !(1 << qubit) | (old >> axis & 1) << qubit;
            }
            *sum += tensor[&index[..]] * state[from];
        }
    }
    next
}

#[test]
fn amplitudes_of_nine_qubits_match_the_state_vector() {
    let gates = random_circuit(3, 10, 1);
    let zeros: Vec<_> = (0..512).map(|index| Complex64::from(f64::from(index == 0))).collect();
    let state = gates.iter().fold(zeros, |state, gate| apply(gate, &state));
    assert!((state.iter().map(|z| z.norm_sqr()).sum::<f64>() - 1.0).abs() < 1e-12);
    for index in [0, 0b1_0110_0101, 511] {
        let bits: Vec<bool> = (0..9).map(|qubit| index >> qubit & 1 == 1).collect();
        let (tensors, labels) = amplitude(&gates, &bits);
        let search = Labels::closed(labels, 2).network().search();
        let plan = search.max_bytes::<Complex64>(4 << 20).min_slices(8).plan().unwrap();
        assert!((plan.run(&tensors).unwrap()[[]] - state[index]).norm() < 1e-13);
    }
}
