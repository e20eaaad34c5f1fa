//! The ground state of the spin-1/2 Heisenberg chain, by gradient descent on a matrix product state.
//!
//! `cargo run --release --example heisenberg`

use std::time::Instant;

use argmin::core::observers::{Observe, ObserverMode};
use argmin::core::{CostFunction, Error, Executor, Gradient, KV, State};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use rand::prelude::*;
use tensorops_ad::ndarray::{Array, Array2, Ix0, Ix3, Ix4, array, s};
use tensorops_ad::prelude::*;

const SITES: u32 = 10;
const BOND: usize = 16;
const EXACT: f64 = -4.258035207283;

/// One tensor a site, with axes: left bond, spin, right bond.
type Mps = Vec<Var<f64, Ix3>>;

/// H = Σ Sᶻ Sᶻ + (S⁺ S⁻ + S⁻ S⁺) / 2 as a matrix product operator: left, right, spin out, spin in.
fn hamiltonian() -> Var<f64, Ix4> {
    let up = array![[0.0, 1.0], [0.0, 0.0]];
    let z = array![[0.5, 0.0], [0.0, -0.5]];
    let mut w = Array::zeros((5, 5, 2, 2));
    let mut put =
        |left, right, operator: &Array2<f64>| w.slice_mut(s![left, right, .., ..]).assign(operator);
    put(0, 0, &Array2::eye(2));
    put(4, 4, &Array2::eye(2));
    let down = up.t().to_owned();
    for (term, (first, second)) in
        [(&z, &z), (&up, &(&down / 2.0)), (&down, &(&up / 2.0))].into_iter().enumerate()
    {
        put(0, term + 1, first);
        put(term + 1, 4, second);
    }
    Var::constant(w)
}

/// ⟨ψ|H|ψ⟩ / ⟨ψ|ψ⟩, contracted from left to right.
fn energy(psi: &Mps, w: &Var<f64, Ix4>) -> Var<f64, Ix0> {
    let mut env = Var::constant(array![[[1.0], [0.0], [0.0], [0.0], [0.0]]]);
    for m in psi {
        env = tensor!([c,v,d] := env[a,u,b] * conj(m[a,s,c]) * w[u,v,s,t] * m[b,t,d]);
    }
    // Channel 4 has passed one term of H, and channel 0 identities alone.
    env.get([0, 4, 0]) / env.get([0, 0, 0])
}

fn random_state(rng: &mut impl Rng) -> Mps {
    let bond = |cut: u32| BOND.min(2_usize.pow(cut.min(SITES - cut)));
    let tensor = |site| {
        let shape = (bond(site), 2, bond(site + 1));
        Var::new(Array::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0)))
    };
    (0..SITES).map(tensor).collect()
}

/// The energy as L-BFGS sees it: a function of a flat list of numbers.
struct Problem {
    psi: Mps,
    w: Var<f64, Ix4>,
}

impl Problem {
    fn state(&self, numbers: &[f64]) -> Mps {
        let mut psi = self.psi.detach();
        psi.set_flat(numbers);
        psi
    }
}

impl CostFunction for Problem {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, numbers: &Vec<f64>) -> Result<f64, Error> {
        Ok(energy(&self.state(numbers), &self.w).item())
    }
}

impl Gradient for Problem {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, numbers: &Vec<f64>) -> Result<Vec<f64>, Error> {
        let (_, gradient) = value_and_grad(&self.state(numbers), |psi| energy(psi, &self.w));
        Ok(gradient.to_flat())
    }
}

struct Progress;

impl<S: State<Float = f64>> Observe<S> for Progress {
    fn observe_iter(&mut self, state: &S, _: &KV) -> Result<(), Error> {
        println!("{:>9}  {:.12}", state.get_iter(), state.get_cost());
        Ok(())
    }
}

fn ground_energy(iterations: u64) -> Result<f64, Error> {
    let psi = random_state(&mut StdRng::seed_from_u64(1));
    let start = psi.to_flat();
    println!("Heisenberg chain of {SITES} sites, {} parameters\n\niteration  energy", start.len());
    let solver = LBFGS::new(MoreThuenteLineSearch::new(), 20);
    let result = Executor::new(Problem { psi, w: hamiltonian() }, solver)
        .configure(|state| state.param(start).max_iters(iterations))
        .add_observer(Progress, ObserverMode::Every(250))
        .run()?;
    Ok(result.state.get_best_cost())
}

fn main() -> Result<(), Error> {
    let clock = Instant::now();
    let energy = ground_energy(3000)?;
    println!("\nenergy     {energy:.12}\nexact      {EXACT:.12}");
    println!("error      {:.1e}, after {:.1?}", energy - EXACT, clock.elapsed());
    Ok(())
}

#[test]
fn a_short_run_nears_the_exact_energy_from_above() {
    let error = ground_energy(300).unwrap() - EXACT;
    assert!((0.0..1e-3).contains(&error), "the error is {error}");
}
