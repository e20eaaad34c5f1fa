//! Minimises the energy with BFGS, in ever larger environments.

use rand::prelude::*;
use tensorops_ad::ndarray::{Array1, Array2};
use tensorops_ad::prelude::*;

use super::energy::energy;

/// How far a step may raise the energy. The energy jumps where two values cross at the cut, and a
/// search that must always descend gets stuck there.
const JUMP: f64 = 1e-4;
/// The longest step, beside the norm of the tensor.
const STRIDE: f64 = 0.1;

/// The energy that it reaches from a random start, with an environment whose bond grows from
/// `first_chi` to `last_chi`. The first takes up to `iterations` steps, and the larger ones fewer.
/// `report` hears that bond, the energy and the norm of the gradient at each point on the way.
pub fn minimise(
    bond: usize,
    [first_chi, last_chi]: [usize; 2],
    iterations: usize,
    seed: u64,
    report: impl Fn(usize, f64, f64),
) -> Result<f64, Error> {
    // The Néel state, with some noise.
    let mut rng = StdRng::seed_from_u64(seed);
    let mut point = Array1::from_shape_simple_fn(2 * bond.pow(4), || rng.random_range(-0.1..0.1));
    point[0] = 1.0;
    let mut search = Bfgs { inverse_hessian: Array2::eye(point.len()), point };

    // Steps in the first environment are cheap, so it converges furthest. The search then goes on
    // from a true minimum, whatever the start was, and with the curvature that it has learnt.
    let (mut chi, mut flat, mut steps) = (first_chi.min(last_chi), 1e-7, iterations);
    loop {
        let evaluate = |point: &Array1<f64>| {
            let a = Var::constant(point.clone()).reshape((2, bond, bond, bond, bond));
            let until = Until::tolerance(1e-8).max_steps(300);
            let (value, gradient) = value_and_grad(&a, |a| energy(a, Cut::rank(chi), until))?;
            Ok((value, Array1::from(gradient.to_flat())))
        };
        let value = search.run(evaluate, flat, steps, |value, slope| report(chi, value, slope))?;
        if chi == last_chi {
            return Ok(value);
        }
        // A minimum can have a symmetry that is almost exact. It leaves the corner with pairs of values
        // so close that rounding turns their vectors, and then a large environment never settles.
        search.point.mapv_inplace(|entry| entry + rng.random_range(-1e-4..1e-4));
        (chi, flat, steps) = (last_chi.min(chi * 9 / 4), 1e-5, steps.div_ceil(4));
    }
}

/// A quasi-Newton search, which can go on with a slightly different function.
struct Bfgs {
    point: Array1<f64>,
    inverse_hessian: Array2<f64>,
}

impl Bfgs {
    /// Takes up to `steps` steps, until the norm of the gradient is below `flat`, and returns the value.
    fn run(
        &mut self,
        evaluate: impl Fn(&Array1<f64>) -> Result<(f64, Array1<f64>), Error>,
        flat: f64,
        steps: usize,
        report: impl Fn(f64, f64),
    ) -> Result<f64, Error> {
        let (mut value, mut gradient) = evaluate(&self.point)?;
        report(value, norm(&gradient));
        for _ in 0..steps {
            if norm(&gradient) < flat {
                break;
            }
            let mut step = -self.inverse_hessian.dot(&gradient);
            step *= (STRIDE * norm(&self.point) / norm(&step)).min(1.0);
            // A step is too long if the energy rises, or if the environment does not converge there.
            let mut retries = 0..8;
            let (next_value, next_gradient) = loop {
                match (evaluate(&(&self.point + &step)), retries.next()) {
                    (Ok(next), _) if next.0 < value + JUMP => break next,
                    (_, Some(_)) => step *= 0.3,
                    (last, None) => return last.map(|_| value),
                }
            };
            self.learn(&step, &gradient, &next_gradient);
            self.point += &step;
            (value, gradient) = (next_value, next_gradient);
            report(value, norm(&gradient));
        }
        Ok(value)
    }

    /// Updates the inverse Hessian from the gradients before and after the step `s`.
    fn learn(&mut self, s: &Array1<f64>, before: &Array1<f64>, after: &Array1<f64>) {
        let (h, y) = (&mut self.inverse_hessian, after - before);
        let (hy, sy) = (h.dot(&y), s.dot(&y));
        if sy > 0.0 {
            let v = (s * (1.0 + y.dot(&hy) / sy) / 2.0 - hy) / sy;
            tensor!(h[i,j] += s[i] * v[j] + v[i] * s[j]);
        } else {
            // The slope got steeper, so the next step this way is to be twice as long.
            let v = s / -s.dot(before);
            tensor!(h[i,j] += s[i] * v[j]);
        }
    }
}

fn norm(vector: &Array1<f64>) -> f64 {
    vector.dot(vector).sqrt()
}
