//! Scaled runs against exact results, and against sums of logarithms.

use std::f64::consts::{E, LN_2};
use std::ops::ControlFlow;

use rand::Rng;
use tensorops::ndarray::{Array1, ArrayD, array};
use tensorops::prelude::*;
use tensorops_workspace::networks::{Labels, lattice_edges};

use crate::loops::{self, LogSum};

fn bond(b: f64) -> ArrayD<f64> {
    ArrayD::from_shape_fn(vec![2, 2], |at| if at[0] == at[1] { b.exp() } else { (-b).exp() })
}

fn ising(side: usize) -> Labels {
    Labels::closed(lattice_edges(side).into_iter().map(Vec::from).collect(), 2)
}

fn ring(length: usize) -> Labels {
    Labels::closed((0..length).map(|i| vec![i, (i + 1) % length]).collect(), 2)
}

/// A ring of n spins has Z = (2 cosh b)^n + (2 sinh b)^n, and frozen spins have Z = 2 e^(b bonds).
#[test]
fn a_scaled_run_holds_partition_functions_that_overflow() {
    let (ring, lattice) = (ring(2000), ising(6));
    let cases = [
        (&ring, bond(1.0), 2000.0 * (2.0 * 1_f64.cosh()).ln()),
        (&ring, bond(1.0) * 1e-300, 2000.0 * (2e-300 * 1_f64.cosh()).ln()),
        (&lattice, bond(600.0), 2_f64.ln() + 600.0 * 60.0),
    ];
    for ((labels, bond, ln_z), slices) in cases.iter().flat_map(|case| [(case, 1), (case, 4)]) {
        let plan = labels.network().search().min_slices(slices).plan().unwrap();
        let z = plan.run_scaled(vec![bond; labels.inputs.len()]).unwrap();
        assert!((z.ln_abs()[[]] - ln_z).abs() < 1e-12 * ln_z.abs());
        assert!((1.0..2.0).contains(&z.mantissa[[]]));
    }

    let plan = Plan::new("i,i,i->", &[&[2], &[2], &[2]]).unwrap();
    let large = Array1::from_elem(2, 2_f32.powi(120));
    let cube = plan.run_scaled([&large; 3]).unwrap();
    assert_eq!((cube.mantissa[[]], cube.exponent), (1.0, 361));
    let zero = plan.run_scaled([&large, &Array1::zeros(2), &large]).unwrap();
    assert_eq!((zero.mantissa[[]], zero.exponent), (0.0, 0));
}

#[test]
fn small_entries_count_when_they_meet_large_ones() {
    let (large, small) = (2_f64.powi(900), 2_f64.powi(-900));
    let cases = [
        ([large, small, 0.0], [small, large, 0.0], 2.0),
        ([large, small, 2.0 * small], [0.0, large, -large], -1.0),
        ([large, -large, small], [large, large, large], 1.0),
        ([f64::MAX, 5e-324, 0.0], [0.0, large, 1.0], 2_f64.powi(-174)),
    ];
    let network = Network::from_einsum("i,i->", &[&[3], &[3]]).unwrap();
    for ((a, b, sum), slices) in cases.iter().flat_map(|case| [(case, 1), (case, 3)]) {
        let plan = network.search().min_slices(slices).plan().unwrap();
        let [a, b] = [a, b].map(|x| Array1::from(x.to_vec()));
        let real = plan.run_scaled([&a, &b]).unwrap();
        assert_eq!(real.mantissa[[]] * f64::exp2(real.exponent as f64), *sum, "{a} {b}");
        let turned = plan.run_scaled((&a, b.mapv(|x| x * Complex64::I))).unwrap();
        assert_eq!(turned.mantissa[[]], real.mantissa[[]] * Complex64::I);
        assert_eq!(turned.exponent, real.exponent);
    }
    let [a, b] = [[120, -120, 0], [-120, 120, 0]].map(|powers| powers.map(|k| 2_f32.powi(k)));
    let plan = network.search().plan().unwrap();
    let single = plan.run_scaled([a, b].map(|x| Array1::from(x.to_vec()))).unwrap();
    assert_eq!((single.mantissa[[]], single.exponent), (1.5, 1));
}

#[test]
fn a_ring_that_stretches_and_then_shrinks_is_the_trace_of_the_identity() {
    let [out, back] = [E, 1.0 / E].map(|x| array![[x, 0.0], [0.0, 1.0 / x]]);
    let operands = [vec![&out; 800], vec![&back; 800]].concat();
    for slices in [1, 2] {
        let plan = ring(1600).network().search().min_slices(slices).plan().unwrap();
        assert!((plan.run_scaled(&operands).unwrap().ln_abs()[[]] - LN_2).abs() < 1e-11);
    }
}

#[test]
fn random_networks_of_far_apart_numbers_match_sums_of_logarithms() {
    for seed in 0..200 {
        let labels = loops::random_network(seed);
        let plan = labels.network().search().min_slices(1 + seed as usize % 5).plan().unwrap();
        let reach = [3.0, 30.0, 80.0, 700.0][seed as usize / 2 % 4];
        let logs = loops::operands(&labels, |rng| match rng.random_bool(0.2) {
            true => LogSum(f64::NEG_INFINITY),
            false => LogSum(rng.random_range(-reach..reach)),
        });
        let expected = loops::contract(&labels, &logs).mapv(|x| x.0);
        let largest = expected.fold(f64::NEG_INFINITY, |most, &x| most.max(x));
        // A mantissa holds the elements that are within its range of the largest.
        let check = |got: ArrayD<f64>, range: f64, tolerance: f64| {
            for (&got, &expected) in got.iter().zip(&expected) {
                let is_close = got == expected || (got - expected).abs() < tolerance;
                assert!(
                    is_close || got.max(expected) < largest - range,
                    "{seed}: {got} {expected}"
                );
            }
        };
        let doubles: Vec<_> = logs.iter().map(|a| a.mapv(|x| x.0.exp())).collect();
        check(plan.run_scaled(&doubles).unwrap().ln_abs(), 700.0, 1e-9);
        if reach < 87.0 {
            let singles: Vec<_> = doubles.iter().map(|a| a.mapv(|x| x as f32)).collect();
            check(plan.run_scaled(&singles).unwrap().ln_abs(), 85.0, 1e-4);
        }
    }
}

#[test]
fn the_slices_run_again_only_as_often_as_they_must() {
    let labels = ising(6);
    let plan = labels.network().search().min_slices(4).plan().unwrap();
    let runs = |bonds: Vec<ArrayD<f64>>| {
        let mut runs = 0;
        let runner = plan.runner().progress(|now| {
            runs += usize::from(now.done == 0);
            ControlFlow::Continue(())
        });
        let ln_z = runner.run_scaled(bonds).unwrap().ln_abs()[[]];
        (runs, ln_z)
    };
    assert_eq!(runs(vec![bond(0.4); 60]).0, 1);
    assert_eq!(runs(vec![bond(600.0); 60]).0, 2);
    // One reversed bond in the bulk frustrates the lattice, and is itself the one to break.
    let mut frustrated = vec![bond(600.0); 60];
    frustrated[12] = bond(-600.0);
    let (runs, ln_z) = runs(frustrated);
    assert!(runs == 3 && (ln_z - LN_2 - 58.0 * 600.0).abs() < 1e-9, "{runs} {ln_z}");
}

#[test]
fn a_slice_that_is_not_finite_shows_in_the_sum() {
    let network = Network::from_einsum("i,i->", &[&[2], &[2]]).unwrap();
    let plan = network.search().min_slices(2).plan().unwrap();
    let sum = |x| plan.run_scaled([array![1e300, x], array![1e300, 1.0]]).unwrap().mantissa[[]];
    assert!(sum(f64::NAN).is_nan());
    assert_eq!(sum(f64::INFINITY), f64::INFINITY);
}
