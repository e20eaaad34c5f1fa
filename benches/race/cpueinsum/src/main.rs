//! The race's worker for cpueinsum. Plans and scratch memory are made outside the timing.
//!
//! Its N-ary front end only overwrites a target, from operands of one type. So the modes that ask
//! for more cost it a plain loop before or after, as they would cost its users.

use std::{cell::RefCell, hint::black_box, time::Duration};

use cpueinsum::strided_view::{StridedView, StridedViewMut};
use cpueinsum::{EinsumPlan, EinsumSpec, Exec, Pool, Scalar, Scratch};
use num_complex::{Complex32, Complex64, ComplexFloat};
use tensorops_harness::{Call, Case, Element, Layout, TARGET, sample, serve, timed, values};

fn main() {
    let threads = std::thread::available_parallelism().expect("a CPU count");
    let team = threadteam::Pool::builder().threads(threads.get()).build();
    let pool = Pool::owned(team.expect("a thread pool"));
    let exec = RefCell::new(Exec::new(&pool, threads.get()).expect("the pool has these threads"));
    serve(|mode, case| {
        match &*case.dtype {
            "f32" => load::<f32>(&exec, mode, case),
            "f64" => load::<f64>(&exec, mode, case),
            "c32" => load::<Complex32>(&exec, mode, case),
            _ => load::<Complex64>(&exec, mode, case),
        }
        .map_err(|error| error.to_string())
    });
}

#[derive(Clone)]
struct Tensor<T> {
    shape: Vec<usize>,
    strides: Vec<isize>,
    data: Vec<T>,
}

impl<T: Scalar + Element> Tensor<T> {
    fn new(number: usize, layout: Layout) -> Self {
        Self {
            data: values(number, layout.len),
            strides: layout.strides.iter().map(|&step| step as isize).collect(),
            shape: layout.shape,
        }
    }

    fn view(&self) -> StridedView<'_, T> {
        StridedView::new(&self.data, &self.shape, &self.strides, 0).expect("the layout fits")
    }

    fn view_mut(&mut self) -> StridedViewMut<'_, T> {
        StridedViewMut::new(&mut self.data, &self.shape, &self.strides, 0).expect("the layout fits")
    }

    fn layout(&self) -> Result<cpueinsum::Layout<'_>, cpueinsum::Error> {
        cpueinsum::Layout::new(&self.shape, &self.strides)
    }

    fn update(&mut self, other: &Self, combine: impl Fn(T, T) -> T) {
        for (own, &other) in self.data.iter_mut().zip(&other.data) {
            *own = combine(*own, other);
        }
    }
}

struct Contraction<'a, 'pool, T: Scalar> {
    exec: &'a RefCell<Exec<'pool>>,
    mode: String,
    plan: EinsumPlan<T>,
    scratch: Scratch<T>,
    inputs: Vec<Tensor<T>>,
    second_term: Vec<Tensor<T>>,
    /// A converted first operand, or a term that is still to be added.
    spare: Tensor<T>,
    target: Tensor<T>,
}

fn load<'a, T: Scalar + Element>(
    exec: &'a RefCell<Exec<'_>>,
    mode: &str,
    case: &Case,
) -> Result<Box<dyn Call + 'a>, cpueinsum::Error> {
    let operands = |first: usize| -> Vec<Tensor<T>> {
        let layouts = case.inputs.iter().map(|labels| Layout::of_operand(mode, case.shape(labels)));
        (first..).zip(layouts).map(|(number, layout)| Tensor::new(number, layout)).collect()
    };
    let inputs = operands(0);
    let target = Tensor::new(TARGET, Layout::row_major(case.shape(&case.output)));

    let numbered = |labels: &String| labels.bytes().map(i64::from).collect::<Vec<_>>();
    let labels: Vec<_> = case.inputs.iter().map(numbered).collect();
    let labels: Vec<_> = labels.iter().map(Vec::as_slice).collect();
    let spec = EinsumSpec::new(&labels, &numbered(&case.output), &case.order)?;
    let layouts: Vec<_> = inputs.iter().map(Tensor::layout).collect::<Result<_, _>>()?;
    Ok(Box::new(Contraction {
        exec,
        mode: mode.into(),
        plan: EinsumPlan::new(&spec, &layouts, target.layout()?)?,
        scratch: Scratch::new(),
        second_term: if mode == "sum" { operands(inputs.len()) } else { Vec::new() },
        spare: match mode {
            "conj" | "mixed" => inputs[0].clone(),
            "accumulate" | "sum" => target.clone(),
            _ => Tensor::new(0, Layout::row_major(Vec::new())),
        },
        inputs,
        target,
    }))
}

impl<T: Scalar + Element> Call for Contraction<'_, '_, T> {
    fn time(&mut self, calls: usize) -> Duration {
        let (spare, target) = (&mut self.spare, &mut self.target);
        let mut exec = self.exec.borrow_mut();
        let mut run = |inputs: &[StridedView<T>], result: &mut StridedViewMut<T>| {
            let done =
                self.plan.execute_into(&mut exec, black_box(inputs), result, &mut self.scratch);
            done.expect("the plan fits its operands");
        };
        let inputs: Vec<_> = self.inputs.iter().map(Tensor::view).collect();
        match &*self.mode {
            "fresh" => timed(calls, || {
                target.data = vec![T::with_parts(0.0, 0.0); target.data.len()];
                run(&inputs, &mut target.view_mut());
            }),
            "accumulate" => timed(calls, || {
                run(&inputs, &mut spare.view_mut());
                target.update(spare, |old, term| old + term);
            }),
            "sum" => {
                let second: Vec<_> = self.second_term.iter().map(Tensor::view).collect();
                timed(calls, || {
                    run(&inputs, &mut target.view_mut());
                    run(&second, &mut spare.view_mut());
                    target.update(spare, |first, second| first - T::with_parts(0.5, 0.0) * second);
                })
            }
            mode @ ("conj" | "mixed") => timed(calls, || {
                if mode == "conj" {
                    spare.update(&self.inputs[0], |_, x| ComplexFloat::conj(x));
                } else {
                    let half = T::with_parts(0.5, 0.0);
                    spare.update(&self.inputs[0], |_, x| half * (x + ComplexFloat::conj(x)));
                }
                let mut inputs = inputs.clone();
                inputs[0] = spare.view();
                run(&inputs, &mut target.view_mut());
            }),
            _ => {
                let mut result = target.view_mut();
                timed(calls, || run(&inputs, &mut result))
            }
        }
    }

    fn sample(&mut self) -> Vec<f64> {
        sample(&self.target.data)
    }
}
