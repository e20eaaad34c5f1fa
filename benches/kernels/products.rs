//! Square matrix products.

use std::hint::black_box;

use tensorops::ndarray::{Array2, linalg::general_mat_mul};
use tensorops::prelude::*;
use tensorops_harness::{Element, Width, fused_multiply_adds};

use crate::matrix;
use crate::stopwatch::{Stopwatch, duration, ratio};

const LARGE: usize = 1024;
const PEAK_FLOP: u64 = 1 << 28;

pub fn against_alternatives(stopwatch: &mut Stopwatch) {
    let columns = ["tensor!", "loops", "dot", "matrixmultiply"];
    stopwatch.section("Products: time over tensor!'s", &columns);
    let mut permuting = Context::new().with_kernel(Kernel::MatrixMultiply);
    for n in [3, 4, 8, 16, 32, 64, 128, 256, 512, LARGE] {
        let (group, mut c) = (format!("product {n}"), matrix::<f64>(2, n));
        let (a, b) = (&matrix::<f64>(0, n), &matrix::<f64>(1, n));
        let ours = stopwatch.time(&group, "tensor!", || multiply(black_box(a), b, &mut c));
        let loops = stopwatch.time(&group, "loops", || plain_loops(black_box(a), b, &mut c));
        // This is `dot` without the allocation of its result.
        let dot =
            stopwatch.time(&group, "dot", || general_mat_mul(1.0, black_box(a), b, 0.0, &mut c));
        let permuted = stopwatch.time(&group, "matrixmultiply", || {
            tensor!(#[with(&mut permuting)] c[i,j] = black_box(a)[i,k] * b[k,j]);
        });
        let cells = [duration(ours), ratio(loops, ours), ratio(dot, ours), ratio(permuted, ours)];
        stopwatch.row(&format!("{n} x {n}"), &cells);
    }
}

pub fn against_peak(stopwatch: &mut Stopwatch) {
    if fused_multiply_adds(0, Width::Widest) {
        stopwatch.section(&format!("{LARGE} cubed: GFLOP/s"), &["tensor!", "FMA peak", "share"]);
        share_of_peak::<f32>(stopwatch, "f32");
        share_of_peak::<f64>(stopwatch, "f64");
        share_of_peak::<Complex32>(stopwatch, "Complex32");
        share_of_peak::<Complex64>(stopwatch, "Complex64");
    }
}

fn share_of_peak<T: Scalar + Element>(stopwatch: &mut Stopwatch, name: &str) {
    let part_bytes = size_of::<<T as Scalar>::Real>();
    let flop = 2 * (size_of::<T>() / part_bytes).pow(2) * LARGE.pow(3);
    let peak_flop = PEAK_FLOP as usize * size_of::<f64>() / part_bytes;
    let (a, b, mut c) = (matrix::<T>(0, LARGE), matrix(1, LARGE), matrix(2, LARGE));

    let group = format!("peak {name}");
    let peak = stopwatch.time(&group, "FMA", || {
        fused_multiply_adds(PEAK_FLOP, Width::Widest);
    });
    let ours = stopwatch.time(&group, "tensor!", || multiply(black_box(&a), &b, &mut c));
    let peak = peak.map(|seconds| peak_flop as f64 / seconds / 1e9);
    let ours = ours.map(|seconds| flop as f64 / seconds / 1e9);
    let share = ours.zip(peak).map(|(ours, peak)| format!("{:.0}%", 100.0 * ours / peak));
    let [ours, peak] = [ours, peak].map(|rate| rate.map(|rate| format!("{rate:.1}")));
    stopwatch.row(name, &[ours, peak, share]);
}

pub fn multiply<T: Scalar>(a: &Array2<T>, b: &Array2<T>, c: &mut Array2<T>) {
    tensor!(c[i,j] = a[i,k] * b[k,j]);
}

/// The three loops in their best order, which the compiler can vectorise.
fn plain_loops(a: &Array2<f64>, b: &Array2<f64>, c: &mut Array2<f64>) {
    let n = a.nrows();
    let [a, b] = [a, b].map(|matrix| matrix.as_slice().expect("row-major"));
    let c = c.as_slice_mut().expect("row-major");
    c.fill(0.0);
    for (c_row, a_row) in c.chunks_exact_mut(n).zip(a.chunks_exact(n)) {
        for (a_ik, b_row) in a_row.iter().zip(b.chunks_exact(n)) {
            for (c_ij, b_kj) in c_row.iter_mut().zip(b_row) {
                *c_ij += a_ik * b_kj;
            }
        }
    }
}
