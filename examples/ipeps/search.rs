//! Minimises the energy with L-BFGS.

use argmin::core::{CostFunction, Error, Executor, Gradient, State, TerminationReason};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use rand::prelude::*;
use tensorops_ad::ndarray::{Array, Ix5};
use tensorops_ad::prelude::{Cut, Tree, Until, Var, value_and_grad};

use super::energy::energy;

/// The energy as L-BFGS sees it: a function of a flat list of numbers.
pub struct Search<F> {
    pub bond: usize,
    pub chi: usize,
    /// Hears the energy and the norm of each gradient.
    pub report: F,
}

const UNTIL: Until = Until::tolerance(1e-8);

impl<F: Fn(f64, f64)> Search<F> {
    fn tensor(&self, numbers: &[f64]) -> Result<Var<f64, Ix5>, Error> {
        let d = self.bond;
        Ok(Var::constant(Array::from_shape_vec(
            (2, d, d, d, d),
            numbers.to_vec(),
        )?))
    }

    /// The least energy that it finds from a random start.
    pub fn run(self, iterations: u64, seed: u64) -> Result<f64, Error> {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut start: Vec<f64> = (0..2 * self.bond.pow(4))
            .map(|_| rng.random_range(0.0..0.2))
            .collect();
        // The Néel state, with some noise.
        start[0] = 1.0;
        let solver = LBFGS::new(MoreThuenteLineSearch::new(), 20).with_tolerance_grad(1e-5)?;
        let result = Executor::new(self, solver)
            .configure(|state| state.param(start).max_iters(iterations))
            .run()?;
        // An error within a line search ends the run, and comes back as its reason.
        if let Some(TerminationReason::SolverExit(reason)) = result.state().get_termination_reason()
        {
            println!("stopped early: {reason}");
        }
        Ok(result.state().get_best_cost())
    }
}

impl<F: Fn(f64, f64)> CostFunction for Search<F> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, numbers: &Vec<f64>) -> Result<f64, Error> {
        Ok(energy(&self.tensor(numbers)?, Cut::rank(self.chi), UNTIL)?.item())
    }
}

impl<F: Fn(f64, f64)> Gradient for Search<F> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, numbers: &Vec<f64>) -> Result<Vec<f64>, Error> {
        let (value, gradient) = value_and_grad(&self.tensor(numbers)?, |a| {
            energy(a, Cut::rank(self.chi), UNTIL)
        })?;
        (self.report)(value, gradient.norm().item());
        Ok(gradient.to_flat())
    }
}
