//! Minimises the energy with L-BFGS.

use std::cell::RefCell;

use argmin::core::{CostFunction, Error, Executor, Gradient, State, TerminationReason};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use argmin_math::ArgminL2Norm;
use rand::prelude::*;
use tensorops_ad::ndarray::Array;
use tensorops_ad::prelude::{Cut, Tree, Until, Var, value_and_grad};

use super::energy::energy;

/// The norm of the gradient at which the search ends.
const FLAT: f64 = 1e-5;

/// The least energy that it finds from a random start. `report` hears the bond of the environment, the
/// energy and the norm of the gradient at each point on the way.
pub fn minimise(
    bond: usize,
    first_chi: usize,
    mut iterations: u64,
    seed: u64,
    report: impl Fn(usize, f64, f64),
) -> Result<f64, Error> {
    // The Néel state, with some noise.
    let mut rng = StdRng::seed_from_u64(seed);
    let mut best: Vec<f64> = (0..2 * bond.pow(4)).map(|_| rng.random_range(0.0..0.2)).collect();
    best[0] = 1.0;

    // The energy jumps a little where two values cross at the cut, and a line search can get stuck
    // there. A larger environment has its jumps elsewhere, and they are smaller.
    let mut least = f64::INFINITY;
    for chi in (first_chi..=2 * first_chi).step_by(bond) {
        let evaluate = |numbers: &[f64]| {
            let a = Array::from_shape_vec((2, bond, bond, bond, bond), numbers.to_vec())?;
            let (value, gradient) = value_and_grad(&Var::constant(a), |a| {
                energy(a, Cut::rank(chi), Until::tolerance(1e-8))
            })?;
            report(chi, value, gradient.norm().item());
            Ok((value, gradient.to_flat()))
        };
        let line_search = MoreThuenteLineSearch::new().with_width_tolerance(0.5)?;
        let solver = LBFGS::new(line_search, 100).with_tolerance_grad(FLAT)?;
        let problem = Problem { evaluate: &evaluate, last: RefCell::default() };
        let mut state = Executor::new(problem, solver)
            .configure(|state| state.param(best.clone()).max_iters(iterations))
            .run()?
            .state;
        // An error within a line search ends the run, and comes back as its reason.
        if let Some(TerminationReason::SolverExit(reason)) = state.get_termination_reason() {
            println!("stopped early: {reason}");
        }
        (least, iterations) = (state.get_best_cost(), iterations - state.get_iter());
        best = state.take_best_param().unwrap_or(best);
        if iterations == 0 || state.get_gradient().is_some_and(|g| g.l2_norm() < FLAT) {
            break;
        }
    }
    Ok(least)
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
