//! `cargo bench`: `tensor!` on one thread against plain loops, `dot`, permute-and-multiply and the
//! FMA peak, and the cost of a call through each front end.

mod networks;
mod overhead;
mod products;
mod stopwatch;

use stopwatch::Stopwatch;
use tensorops::ndarray::{Array2, ArrayD};
use tensorops_harness::{Case, Element, values};

fn main() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.build_global().expect("nothing has used the pool yet");
    let mut stopwatch = Stopwatch::from_args();
    products::against_alternatives(&mut stopwatch);
    products::against_peak(&mut stopwatch);
    networks::against_matrixmultiply(&mut stopwatch);
    overhead::cached_calls(&mut stopwatch);
    overhead::first_calls(&mut stopwatch);
    stopwatch.print_ratios();
}

fn matrix<T: Element>(number: usize, n: usize) -> Array2<T> {
    Array2::from_shape_vec((n, n), values(number, n * n)).expect("there are n * n values")
}

fn operands(case: &Case) -> Vec<ArrayD<f64>> {
    let operand = |(number, labels): (usize, &String)| {
        let shape = case.shape(labels);
        let data = values(number, shape.iter().product());
        ArrayD::from_shape_vec(shape, data).expect("the values fill the shape")
    };
    case.inputs.iter().enumerate().map(operand).collect()
}
