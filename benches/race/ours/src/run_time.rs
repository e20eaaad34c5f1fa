//! Cases through the run-time front ends, which need no call site.

use std::time::Duration;

use tensorops::ndarray::ArrayD;
use tensorops::prelude::*;
use tensorops_harness::{Call, Case, Element, sample, timed};

use crate::calls::{operand, target, writing};

/// The case through a `Plan`, or in the mode `first` through `einsum`.
pub fn load(mode: &str, case: &Case) -> Result<Box<dyn Call>, String> {
    match &*case.dtype {
        "f32" => typed::<f32>(mode, case),
        "f64" => typed::<f64>(mode, case),
        "c32" => typed::<Complex32>(mode, case),
        _ => typed::<Complex64>(mode, case),
    }
}

fn typed<T: Scalar + Element>(mode: &str, case: &Case) -> Result<Box<dyn Call>, String> {
    let numbers = 0..case.inputs.len();
    let operands: Vec<ArrayD<T>> = numbers.map(|number| operand(mode, case, number)).collect();
    let result: ArrayD<T> = target(case);
    if mode == "first" {
        let spec = case.einsum.clone();
        return Ok(Box::new(FirstCall { spec, operands, result }));
    }
    let shapes: Vec<_> = operands.iter().map(ArrayD::shape).collect();
    let plan = Plan::new(&case.einsum, &shapes).map_err(|error| error.to_string())?;
    match mode {
        "fresh" => Ok(writing(result, move |result| {
            *result = plan.run(&operands).expect("the plan fits its operands");
        })),
        "assign" | "column-major" | "sliced" | "varying" => Ok(writing(result, move |result| {
            plan.run_into(result, &operands).expect("the plan fits its operands");
        })),
        _ => Err("this mode needs the macro".into()),
    }
}

/// Parses, orders and plans on every call, since the caches are emptied before it.
struct FirstCall<T> {
    spec: String,
    operands: Vec<ArrayD<T>>,
    result: ArrayD<T>,
}

impl<T: Scalar + Element> Call for FirstCall<T> {
    fn time(&mut self, calls: usize) -> Duration {
        let once = |_| {
            tensorops::release_memory();
            timed(1, || {
                self.result = einsum(&self.spec, &self.operands).expect("the case is valid");
            })
        };
        (0..calls).map(once).sum()
    }

    fn sample(&mut self) -> Vec<f64> {
        sample(self.result.as_slice().expect("results are row-major"))
    }
}
