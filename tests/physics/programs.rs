//! The examples at small sizes, against exact and published results.

use rand::prelude::*;
use tensorops_ad::ndarray::{Array1, Array4, Ix0, Ix4};
use tensorops_ad::prelude::*;

use crate::lattice::{ln_z, onsager, site, thermodynamics};
use crate::lost_rank::ABSORBS;
use crate::matrices::distance;
use crate::rule::Random;
use crate::{ansatz, chain, energy, search};

type Site = Var<f64, Ix4>;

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

/// ln Z is stationary in its corners, so their cotangents are rounding alone. The tail of the spectrum is too.
#[test]
fn corner_matrices_with_more_bond_than_they_need_differentiate_twice() {
    let (beta, exact) = ISING[2];
    assert_within(1e-11, thermodynamics(beta, |beta| ln_z(beta, 64, 200)).unwrap(), exact);
}

/// One step of Levin and Nave's renormalisation: a tensor for every two.
fn coarser(a: &Site, cut: Cut, absorb: Absorb) -> Result<Site, Error> {
    try_tensor! {
        p[u,l,k], q[k,d,r] := split(a[u,l,d,r], cut, absorb);
        s[u,r,k], t[k,d,l] := split(a[u,l,d,r], cut, absorb);
        [U,L,D,R] := q[U,w,x] * s[w,y,L] * p[z,y,D] * t[R,z,x];
    }
}

/// The sum over a torus of 2^`steps` sites, with nothing cut off.
fn torus(a: &Site, steps: usize, absorb: Absorb) -> Result<Var<f64, Ix0>, Error> {
    let a = (0..steps).try_fold(a.clone(), |a, _| coarser(&a, Cut::rank(64), absorb))?;
    Ok(tensor!(a[u,l,u,l]))
}

#[test]
fn a_renormalised_ising_model_has_the_derivatives_of_its_exact_sum() {
    // The sum of s s' over the bonds, for each state of 4 x 4 spins.
    let alignments = Array1::from_shape_fn(1 << 16, |state: usize| {
        let spin =
            |x: usize, y: usize| f64::from((state >> (x % 4 + y % 4 * 4)) as u8 & 1) * 2.0 - 1.0;
        let sites = (0..4).flat_map(|x| (0..4).map(move |y| (x, y)));
        sites.map(|(x, y)| spin(x, y) * (spin(x + 1, y) + spin(x, y + 1))).sum::<f64>()
    });
    for beta in [0.1, 0.44, 1.0] {
        let exact = thermodynamics(beta, |beta| Ok((beta * &alignments).exp().sum().ln())).unwrap();
        for absorb in ABSORBS {
            let got = thermodynamics(beta, |beta| Ok(torus(&site(beta), 4, absorb)?.ln()));
            assert_within(1e-9, got.unwrap(), exact);
        }
    }
}

#[test]
fn a_renormalisation_from_special_tensors_has_the_derivatives_of_its_exact_sum() {
    let of = |entry: fn([usize; 4]) -> bool| {
        Array4::from_shape_fn([2; 4], |index| f64::from(entry(index.into())))
    };
    let (product, frozen) = (of(|index| index == [0; 4]), of(|index| index == [index[0]; 4]));
    let (wires, ising) =
        (of(|[u, l, d, r]| u == d && l == r), site(&Var::scalar(0.4)).into_value());
    let random = &mut Random::new(1);
    for a in [random.array([2; 4]), product, frozen, wires, ising] {
        let v: Array4<f64> = random.array([2; 4]);
        let exact = hvp(|a| tensor!(a[p,w,q,x] * a[r,x,s,w] * a[q,y,p,z] * a[s,z,r,y]), &a, &v);
        for absorb in ABSORBS {
            let got = hvp(|a| torus(a, 2, absorb).unwrap(), &a, &v);
            assert!(distance(&got.0, &exact.0) < 1e-10, "{absorb:?} at {a}");
            assert!(distance(&got.1, &exact.1) < 1e-10, "{absorb:?} at {a}");
        }
    }
}

/// Its first matrix has rank 2 of 4, and later ones have multiplets.
fn renormalised_ln_z(beta: &Var<f64, Ix0>) -> Result<Var<f64, Ix0>, Error> {
    let (mut a, mut sum) = (site(beta), beta * 0.0);
    for step in 0..24 {
        let norm = a.norm();
        sum += norm.ln() * 0.5_f64.powi(step);
        a = coarser(&(a / norm), Cut::rank(8), Absorb::Both)?;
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
    for (bond, chis, published) in [(1, [1, 1], -0.5), (2, [4, 9], -0.660231)] {
        let energy = search::minimise(bond, chis, 100, 1, |_, _, _| ()).unwrap();
        assert!((energy - published).abs() < 1e-6, "{energy}");
    }
}

#[test]
#[ignore = "takes half a minute with --release"]
fn an_ipeps_of_bond_three_reaches_the_published_energy() {
    let energy = search::minimise(3, [16, 81], 800, 1, |_, _, _| ()).unwrap();
    assert!((energy + 0.668127).abs() < 2e-5, "{energy}");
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
