//! Minimises the energy with L-BFGS.

use std::cell::RefCell;

use argmin::core::{CostFunction, Error, Executor, Gradient, State, TerminationReason};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use rand::prelude::*;
use tensorops_ad::ndarray::Array;
use tensorops_ad::prelude::{Cut, Tree, Until, Var, value_and_grad};

use super::energy::energy;

/// The least energy that it finds from a random start. `report` hears the energy and the norm of the
/// gradient at each point on the way.
pub fn minimise(
    bond: usize,
    chi: usize,
    iterations: u64,
    seed: u64,
    report: impl Fn(f64, f64),
) -> Result<f64, Error> {
    let evaluate = |numbers: &[f64]| {
        let a =
            Var::constant(Array::from_shape_vec((2, bond, bond, bond, bond), numbers.to_vec())?);
        let (value, gradient) =
            value_and_grad(&a, |a| energy(a, Cut::rank(chi), Until::tolerance(1e-8)))?;
        report(value, gradient.norm().item());
        Ok((value, gradient.to_flat()))
    };
    // The Néel state, with some noise.
    let mut rng = StdRng::seed_from_u64(seed);
    let mut start: Vec<f64> = (0..2 * bond.pow(4)).map(|_| rng.random_range(0.0..0.2)).collect();
    start[0] = 1.0;

    let line_search = MoreThuenteLineSearch::new().with_width_tolerance(0.5)?;
    let solver = LBFGS::new(line_search, 50).with_tolerance_grad(1e-5)?;
    let problem = Problem { evaluate: &evaluate, last: RefCell::default() };
    let result = Executor::new(problem, solver)
        .configure(|state| state.param(start).max_iters(iterations))
        .run()?;
    // An error within a line search ends the run, and comes back as its reason.
    if let Some(TerminationReason::SolverExit(reason)) = result.state().get_termination_reason() {
        println!("stopped early: {reason}");
    }
    Ok(result.state().get_best_cost())
}

/// A value and its gradient.
type Evaluation = (f64, Vec<f64>);

/// argmin asks for a value and its gradient apart, so the last point's are remembered.
struct Problem<'a> {
    evaluate: &'a dyn Fn(&[f64]) -> Result<Evaluation, Error>,
    last: RefCell<(Vec<f64>, Evaluation)>,
}

impl Problem<'_> {
    fn at(&self, numbers: &[f64]) -> Result<Evaluation, Error> {
        let mut last = self.last.borrow_mut();
        if last.0 != numbers {
            *last = (numbers.to_vec(), (self.evaluate)(numbers)?);
        }
        Ok(last.1.clone())
    }
}

impl CostFunction for Problem<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, numbers: &Vec<f64>) -> Result<f64, Error> {
        Ok(self.at(numbers)?.0)
    }
}

impl Gradient for Problem<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, numbers: &Vec<f64>) -> Result<Vec<f64>, Error> {
        Ok(self.at(numbers)?.1)
    }
}
