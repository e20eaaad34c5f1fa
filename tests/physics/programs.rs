//! The examples at small sizes, against exact and published results.

use rand::prelude::*;
use tensorops_ad::ndarray::{Array1, Ix0};
use tensorops_ad::prelude::*;

use crate::lattice::{ln_z, onsager, thermodynamics};
use crate::rule::Random;
use crate::{ansatz, chain, energy, search};

#[test]
fn dmrg_finds_the_ground_state() {
    for (sites, exact) in [(2, -0.75), (3, -1.0), (10, -4.258035207283)] {
        let mut rng = StdRng::seed_from_u64(1);
        let mut chain = chain::Chain::new(sites, 4, || rng.random_range(-1.0..1.0));
        let energies = [(); 3].map(|()| chain.sweep(Cut::rank(32)).0);
        assert!((energies[2] - exact).abs() < 1e-10, "{energies:?}");
    }
}

/// Beta, and then ln Z, the energy and the specific heat from Onsager's solution.
const ISING: [(f64, [f64; 3]); 3] = [
    (0.3, [0.790559070951263, -0.704499070832445, 0.286290202872046]),
    (0.4, [0.879363820774948, -1.10607920374579, 0.861698356830764]),
    (0.5, [1.02579281269492, -1.74556457531255, 0.724871448601574]),
];

#[track_caller]
fn assert_within(tolerance: f64, got: [f64; 3], exact: [f64; 3]) {
    assert!((0..3).all(|n| (got[n] - exact[n]).abs() < tolerance), "{got:?} is not {exact:?}");
}

#[test]
fn corner_matrices_give_the_ising_specific_heat() {
    for (beta, exact) in ISING {
        assert_within(1e-11, thermodynamics(beta, |beta| Ok(onsager(beta))).unwrap(), exact);
        assert_within(1e-5, thermodynamics(beta, |beta| ln_z(beta, 12, 200)).unwrap(), exact);
    }
}

/// Levin and Nave's renormalisation. Its first matrix has rank 2 of 4, and later ones have multiplets.
fn renormalised_ln_z(beta: &Var<f64, Ix0>) -> Result<Var<f64, Ix0>, Error> {
    let (mut a, mut sum) = (crate::lattice::site(beta), beta * 0.0);
    for step in 0..24 {
        let norm = a.norm();
        sum += norm.ln() * 0.5_f64.powi(step);
        a = try_tensor! {
            p[u,l,k], q[k,d,r] := split(a[u,l,d,r] / norm, Cut::rank(8), Absorb::Both);
            s[u,r,k], t[k,d,l] := split(a[u,l,d,r] / norm, Cut::rank(8), Absorb::Both);
            [U,L,D,R] := q[U,w,x] * s[w,y,L] * p[z,y,D] * t[R,z,x];
        }?;
    }
    Ok(sum)
}

#[test]
fn tensor_renormalisation_differentiates_twice() {
    let (beta, exact) = ISING[0];
    let got = thermodynamics(beta, renormalised_ln_z).unwrap();
    assert_within(5e-3, got, exact);
    let energy = |beta| thermodynamics(beta, renormalised_ln_z).unwrap()[1];
    let heat = -beta * beta * (energy(beta + 1e-5) - energy(beta - 1e-5)) / 2e-5;
    assert!((got[2] - heat).abs() < 1e-6, "{got:?} against {heat}");
}

#[test]
fn the_fixed_point_gradient_of_an_ipeps_is_exact() {
    let a = Var::new(Random::new(1).array::<f64, _>((2, 2, 2, 2, 2)) - 0.9);
    let f = |a: &_| energy::energy(a, Cut::rank(4), Until::tolerance(1e-13));
    GradCheck::new().reverse_only().run(f, &a).unwrap();
}

#[test]
fn an_ipeps_reaches_the_published_energy() {
    for (bond, chi, published, tolerance) in [(1, 1, -0.5, 1e-9), (2, 8, -0.660231, 1e-4)] {
        let energy = search::minimise(bond, chi, 25, 1, |_, _| ()).unwrap();
        assert!((energy - published).abs() < tolerance, "{energy}");
    }
}

#[test]
fn a_circuit_gradient_is_that_of_the_parameter_shift_rule() {
    let circuit = ansatz::Circuit::new(4, 2);
    let angles: Array1<f64> = Random::new(1).array(circuit.angles());
    let (_, gradient) =
        value_and_grad(&Var::constant(angles.view()), |angles| circuit.energy(angles)).unwrap();
    for (place, slope) in gradient.value().iter().enumerate() {
        assert!((slope - circuit.parameter_shift(&angles, place).unwrap()).abs() < 1e-13);
    }
    assert!(gradient.norm().item() > 0.1);
    // With no rotation, each spin points along x.
    assert!((circuit.energy(&Var::constant(angles * 0.0)).unwrap().item() + 4.0).abs() < 1e-13);
}
