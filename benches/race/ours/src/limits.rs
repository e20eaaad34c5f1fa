//! The machine's limits on all the worker's threads, as calls to time.

use rayon::prelude::*;
use tensorops::ndarray::{Array1, Ix1};
use tensorops_harness::{Call, Case, Width, fused_multiply_adds};

use crate::calls::{operand, target, writing};

/// Fewer elements than this are copied faster than another thread wakes.
const LEAST_CHUNK: usize = 1 << 17;

/// A plain copy of the case's one vector of `f64`.
pub fn copy(case: &Case) -> Box<dyn Call> {
    let source = operand::<f64, Ix1>("copy", case, 0).to_vec();
    let chunk = source.len().div_ceil(rayon::current_num_threads()).max(LEAST_CHUNK);
    writing(target::<f64, Ix1>(case), move |target| {
        let target = target.as_slice_mut().expect("results are row-major");
        let chunks = target.par_chunks_mut(chunk).zip(source.par_chunks(chunk));
        chunks.for_each(|(to, from)| to.copy_from_slice(from));
    })
}

/// The case's operations, shared evenly among the threads.
pub fn peak(mode: &str, case: &Case) -> Result<Box<dyn Call>, String> {
    let width = if mode == "peak-avx2" { Width::Avx2 } else { Width::Widest };
    if !fused_multiply_adds(0, width) {
        return Err("this machine has no vector FMA".into());
    }
    let flop = case.flop / rayon::current_num_threads() as u64;
    Ok(writing(Array1::<f64>::zeros(1), move |_| {
        rayon::broadcast(|_| fused_multiply_adds(flop, width));
    }))
}
