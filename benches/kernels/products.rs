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
    let tuned = |kernel: &Kernel| matches!(kernel, Kernel::Avx512 | Kernel::Avx2 | Kernel::Neon);
    for kernel in Kernel::available().filter(tuned) {
        let columns = ["peak in GFLOP/s", "f32", "f64", "Complex32", "Complex64"];
        stopwatch.section(&format!("{kernel:?}: share of the peak"), &columns);
        let width = if kernel == Kernel::Avx2 { Width::Avx2 } else { Width::Widest };
        for n in [48, 64, 100, 128, 256, 500, LARGE] {
            // Measured for each row, since a processor's clock drifts.
            let group = format!("peak {kernel:?} {n}");
            let seconds = stopwatch.time(&group, "FMA", || {
                fused_multiply_adds(PEAK_FLOP, width);
            });
            let peak = seconds.map(|seconds| PEAK_FLOP as f64 / seconds);
            let rates = [
                rate::<f32>(stopwatch, &group, "f32", kernel, n),
                rate::<f64>(stopwatch, &group, "f64", kernel, n),
                rate::<Complex32>(stopwatch, &group, "Complex32", kernel, n),
                rate::<Complex64>(stopwatch, &group, "Complex64", kernel, n),
            ];
            let mut cells = vec![peak.map(|peak| format!("{:.1}", peak / 1e9))];
            cells.extend(rates.map(|rate| Some(format!("{:.0}%", 100.0 * rate? / peak?))));
            stopwatch.row(&format!("{n} x {n}"), &cells);
        }
    }
}

/// The operations a second of a product, with those in single precision counted half.
fn rate<T: Scalar + Element>(
    stopwatch: &mut Stopwatch,
    group: &str,
    name: &str,
    kernel: Kernel,
    n: usize,
) -> Option<f64> {
    let part_bytes = size_of::<<T as Scalar>::Real>();
    let flop = 2 * (size_of::<T>() / part_bytes).pow(2) * n.pow(3) * part_bytes / size_of::<f64>();
    let (a, b, mut c) = (&matrix::<T>(0, n), matrix::<T>(1, n), matrix::<T>(2, n));
    let mut context = Context::pooled().with_kernel(kernel);
    let seconds = stopwatch.time(group, name, || {
        tensor!(#[with(&mut context)] c[i,j] = black_box(a)[i,k] * b[k,j]);
    });
    Some(flop as f64 / seconds?)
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
