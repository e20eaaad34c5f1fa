//! The time to record a small operation and pull it back, in a chain that spreads the fixed cost of
//! a backward pass.

use std::hint::black_box;

use tensorops_ad::ndarray::{Array2, Ix2};
use tensorops_ad::prelude::*;

use crate::peer::Peer;
use crate::{in_turns, seconds};

type Matrix = Var<f64, Ix2>;
type Step = fn(&Matrix, &Matrix) -> Matrix;

/// As in `pytorch.py`: each with its name and the number of operations in it.
const STEPS: [(&str, usize, Step); 7] = [
    ("add", 1, |y, w| y + w),
    ("multiply", 1, |y, w| y * w),
    ("sine", 1, |y, _| y.sin()),
    ("transpose", 1, |y, _| y.t()),
    ("element", 2, |y, w| y + w.get([1, 2])),
    ("matmul", 1, |y, w| tensor!([i,k] := y[i,j] * w[j,k])),
    ("einsum", 1, |y, w| tensor!([k,i] := y[j,i] * w[j,k])),
];

pub fn table() {
    let mut peer = Peer::start();
    let [x, w] = [0.5, 0.25].map(|entry| Var::new(Array2::from_elem((4, 4), entry)));
    println!("\nRecording and pulling back one operation on 4 x 4 f64\n");
    println!("| Operation | Chain | tensorops, ns | PyTorch, ns | Ratio |\n|---|---|---|---|---|");
    for (name, operations, step) in STEPS {
        for length in [1, 100] {
            let chain = || {
                drop(black_box((0..length).fold(x.clone(), |y, _| step(&y, &w)).sum().backward()))
            };
            let times = in_turns(|| seconds(chain), || peer.ask(&format!("small {name} {length}")));
            let [ours, theirs] = times.map(|time| time * 1e9 / (length * operations) as f64);
            println!("| {name} | {length} | {ours:.0} | {theirs:.0} | {:.3} |", ours / theirs);
        }
    }
}
