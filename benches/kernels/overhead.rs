//! What a call costs beside its arithmetic.

use std::hint::black_box;

use tensorops::prelude::*;
use tensorops_harness::{Case, timed};

use crate::products::multiply;
use crate::stopwatch::{Stopwatch, duration};
use crate::{matrix, operands};

pub fn cached_calls(stopwatch: &mut Stopwatch) {
    stopwatch.section("A cached 4 x 4 product", &["time", "over tensor!"]);
    let (a, b, mut c) = (&matrix::<f64>(0, 4), &matrix::<f64>(1, 4), matrix(2, 4));
    let plan = Plan::new("ik,kj->ij", &[a.shape(), b.shape()]).expect("the shapes fit");

    // Each front end is compared with the macro's statement that allocates as it does.
    macro_rules! row {
        ($name:literal, $baseline:expr, $call:expr) => {{
            let time = stopwatch.time("cached", $name, || {
                let _ = black_box($call);
            });
            let extra = time.zip($baseline).map(|(time, baseline): (f64, f64)| time - baseline);
            let extra = extra.map(|seconds| format!("{:+.0}ns", 1e9 * seconds));
            stopwatch.row($name, &[duration(time), extra]);
            time
        }};
    }
    let pair = || black_box([a, b]);
    let in_place = row!("tensor! with =", None, {
        multiply(black_box(a), b, &mut c);
        &c
    });
    row!("Plan::run_into", in_place, plan.run_into(&mut c, pair()).expect("it fits"));
    let fresh = row!("tensor! with :=", None, tensor!([i,j] := black_box(a)[i,k] * b[k,j]));
    row!("Plan::run", fresh, plan.run(pair()).expect("it fits"));
    row!("einsum", fresh, einsum("ik,kj->ij", pair()).expect("it fits"));
    row!("ncon", fresh, ncon(pair(), &[[-1, 1], [1, -2]]).expect("it fits"));
}

/// The race's `planning` table has NumPy's times for the same cases.
pub fn first_calls(stopwatch: &mut Stopwatch) {
    stopwatch.section("A first einsum, with planning", &["time"]);
    for case in Case::table(include_str!("../cases/planning.tsv")) {
        let tensors = operands(&case);
        let once = |_| {
            tensorops::release_memory();
            timed(1, || drop(black_box(einsum(&case.einsum, &tensors).expect("the case is valid"))))
        };
        let time =
            stopwatch.time_batches("first call", &case.name, |calls| (0..calls).map(once).sum());
        stopwatch.row(&case.name, &[duration(time)]);
    }
}
