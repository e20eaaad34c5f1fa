//! Work on constant `Var`s beside the same work on plain arrays.

use std::hint::black_box;

use tensorops_ad::ndarray::{Array, Array2};
use tensorops_ad::prelude::*;

use crate::{in_turns, seconds};

const EXTENTS: [usize; 4] = [16, 32, 128, 512];

/// Prints a row of ratios for an expression in the matrices `a`, `b` and `c`, and the vector `v`.
macro_rules! row {
    ($name:literal, |$a:ident, $b:ident, $c:ident, $v:ident| $work:expr) => {
        let ratios = EXTENTS.map(|n| {
            let matrix = || Array2::from_shape_fn((n, n), |(i, j)| 1.0 / (1 + i + 2 * j) as f64);
            let vector = || Array::from_elem(n, 0.5);
            let mut plain = (matrix(), matrix(), matrix(), vector());
            let mut vars = (Var::constant(matrix()), Var::constant(matrix()), Var::constant(matrix()), Var::constant(vector()));
            let [vars, plain] = in_turns(
                || seconds(|| row!(@run vars, $a, $b, $c, $v, $work)),
                || seconds(|| row!(@run plain, $a, $b, $c, $v, $work)),
            );
            format!("{:.2}", vars / plain)
        });
        println!("| {} | {} |", $name, ratios.join(" | "));
    };
    (@run $tensors:ident, $a:ident, $b:ident, $c:ident, $v:ident, $work:expr) => {{
        let tensors = black_box(&mut $tensors);
        let ($a, $b, $c, $v) = (&tensors.0, &tensors.1, &mut tensors.2, &tensors.3);
        black_box(&$work);
    }};
}

pub fn table() {
    println!("\nTime on constant `Var`s over time on plain arrays, n x n f64\n");
    println!("| Work | {} |", EXTENTS.map(|n| format!("n = {n}")).join(" | "));
    println!("{}|", "|---".repeat(EXTENTS.len() + 1));
    row!("Product, `:=`", |a, b, _c, _v| tensor!([i,k] := a[i,j] * b[j,k]));
    row!("Chain of three, `=`", |a, b, c, _v| try_tensor!(c[i,l] = a[i,j] * b[j,k] * a[k,l]));
    row!("`a * b + a`", |a, b, _c, _v| a * b + a);
    row!("`a + row`", |a, _b, _c, v| a + v);
    row!("`exp`", |a, _b, _c, _v| a.exp());
    row!("`sum`", |a, _b, _c, _v| a.sum());
}
