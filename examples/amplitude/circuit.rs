//! A random circuit on a square of qubits, and its amplitudes as a tensor network.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_4, FRAC_PI_6};

use rand::{Rng, SeedableRng, rngs::StdRng};
use tensorops::ndarray::{ArrayD, array};
use tensorops::prelude::*;

/// A gate's axes are its qubits after it acts, then its qubits before.
pub struct Gate {
    pub qubits: Vec<usize>,
    pub tensor: ArrayD<Complex64>,
}

/// Each cycle turns every qubit about a random axis, then couples the qubits on one colour of a
/// chessboard to their neighbours below or on the right.
pub fn random_circuit(side: usize, cycles: usize, seed: u64) -> Vec<Gate> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut gates = Vec::new();
    for cycle in 0..cycles {
        for qubit in 0..side * side {
            let axis = FRAC_PI_4 * f64::from(rng.random_range(0..3));
            let (qubits, tensor) = (vec![qubit], quarter_turn(axis));
            gates.push(Gate { qubits, tensor });
        }
        let (downwards, colour) = (cycle % 2 == 0, [0, 1, 1, 0][cycle / 2 % 4]);
        for qubit in 0..side * side {
            let (row, column) = (qubit / side, qubit % side);
            let (place, step) = if downwards { (row, side) } else { (column, 1) };
            if (row + column) % 2 == colour && place + 1 < side {
                let (qubits, tensor) = (vec![qubit, qubit + step], coupler());
                gates.push(Gate { qubits, tensor });
            }
        }
    }
    gates
}

/// A rotation by 90 degrees about the axis in the xy plane at this angle.
fn quarter_turn(angle: f64) -> ArrayD<Complex64> {
    let (one, turned) = (Complex64::ONE, |angle| -Complex64::I * Complex64::cis(angle));
    (array![[one, turned(-angle)], [turned(angle), one]] * FRAC_1_SQRT_2).into_dyn()
}

/// Swaps |01> and |10> with a factor -i, and gives |11> a phase.
fn coupler() -> ArrayD<Complex64> {
    let mut gate = ArrayD::zeros(vec![2; 4]);
    gate[[0, 0, 0, 0]] = Complex64::ONE;
    gate[[0, 1, 1, 0]] = -Complex64::I;
    gate[[1, 0, 0, 1]] = -Complex64::I;
    gate[[1, 1, 1, 1]] = Complex64::cis(-FRAC_PI_6);
    gate
}

/// The tensors of `<bits| gates |00..0>`, and their labels. Every label has extent 2.
pub fn amplitude(gates: &[Gate], bits: &[bool]) -> (Vec<ArrayD<Complex64>>, Vec<Vec<usize>>) {
    let basis = |bit: bool| array![!bit, bit].mapv(|on| Complex64::from(f64::from(on))).into_dyn();
    // The label at which each qubit's wire ends so far.
    let mut wires: Vec<usize> = (0..bits.len()).collect();
    let mut fresh = bits.len()..;
    let mut nodes: Vec<_> = wires.iter().map(|&wire| (basis(false), vec![wire])).collect();
    for Gate { qubits, tensor } in gates {
        let mut labels: Vec<usize> = fresh.by_ref().take(qubits.len()).collect();
        for (axis, &qubit) in qubits.iter().enumerate() {
            labels.push(std::mem::replace(&mut wires[qubit], labels[axis]));
        }
        nodes.push((tensor.clone(), labels));
    }
    nodes.extend(bits.iter().zip(wires).map(|(&bit, wire)| (basis(bit), vec![wire])));
    nodes.into_iter().unzip()
}
