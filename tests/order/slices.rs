//! Sliced and scaled runs against plain loops and exact results.

use std::ops::ControlFlow;

use tensorops::ErrorKind;
use tensorops::ndarray::{Array1, ArrayD, Axis, arr0};
use tensorops::prelude::*;
use tensorops_workspace::networks::{Labels, lattice_edges};

use crate::loops::{self, assert_close, on_threads};

#[test]
fn random_sliced_plans_match_plain_loops() {
    let mut ragged = 0;
    for seed in 0..300 {
        let labels = loops::random_network(seed);
        let plan = labels.network().search().min_slices(2 + seed as usize % 20).plan().unwrap();
        ragged += plan
            .sliced_labels()
            .iter()
            .filter(|cut| !labels.extents[cut.0].is_multiple_of(cut.1))
            .count();
        let integers = loops::operands(&labels, loops::integer);
        assert_eq!(
            plan.run(&integers).unwrap(),
            loops::contract(&labels, &integers),
            "seed {seed}"
        );

        let mut operands = loops::operands(&labels, loops::complex);
        operands.iter_mut().filter(|a| a.ndim() > 0).for_each(|a| a.invert_axis(Axis(0)));
        let expected = loops::contract(&labels, &operands);
        let mut target = expected.mapv(|_| Complex64::from(f64::NAN));
        plan.run_into(&mut target, &operands).unwrap();
        assert_close(&target, &expected);
        let scaled = plan.run_scaled(&operands).unwrap();
        assert_close(&(scaled.mantissa * f64::exp2(scaled.exponent as f64)), &expected);
    }
    assert!(ragged > 20);
}

#[test]
fn work_that_no_sliced_label_touches_is_counted_once() {
    let network = Network::from_einsum("a,a,s,s->", &[&[15], &[15], &[64], &[64]]).unwrap();
    let plan = network.search().min_slices(2).plan().unwrap();
    assert_eq!((plan.slices(), plan.sliced_labels()), (2.0, vec![(1, 32)]));
    assert_eq!(plan.multiplications(), (15 + 2 * (32 + 1)) as f64);
}

#[test]
fn threads_do_not_change_the_bits() {
    let labels = Labels::lattice(6, 6);
    let operands = loops::operands(&labels, loops::real);
    let plan = labels.network().search().min_slices(11).plan().unwrap();
    let [one, three] = [1, 3].map(|threads| on_threads(threads, || plan.run(&operands).unwrap()));
    assert_eq!(one, three);
}

#[test]
fn progress_counts_the_slices_and_can_stop_the_run() {
    let labels = Labels::lattice(3, 2);
    let operands = loops::operands(&labels, loops::real);
    let plan = labels.network().search().min_slices(8).plan().unwrap();
    let (mut seen, mut target) = (Vec::new(), arr0(7.0));
    let runner = plan.runner().progress(|now| {
        seen.push((now.done, now.total));
        if now.done < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!(runner.run_into(&mut target, &operands).unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!((seen, target), (vec![(0, 8), (1, 8), (2, 8), (3, 8)], arr0(7.0)));
}

/// A ring of n spins has Z = (2 cosh b)^n + (2 sinh b)^n, and frozen spins have Z = 2 e^(b bonds).
#[test]
fn a_scaled_run_holds_partition_functions_that_overflow() {
    let bond = |b: f64| {
        ArrayD::from_shape_fn(vec![2, 2], |at| if at[0] == at[1] { b.exp() } else { (-b).exp() })
    };
    let ring = Labels::closed((0..2000).map(|i| vec![i, (i + 1) % 2000]).collect(), 2);
    let lattice = Labels::closed(lattice_edges(6).into_iter().map(Vec::from).collect(), 2);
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
