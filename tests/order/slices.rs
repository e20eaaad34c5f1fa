//! Sliced runs against plain loops.

use std::ops::ControlFlow;

use tensorops::ErrorKind;
use tensorops::ndarray::{Axis, arr0};
use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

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

#[test]
fn an_empty_sum_is_zero_whatever_the_other_operands_hold() {
    let network = Network::from_einsum("a,a,sb,s->b", &[&[0], &[0], &[4, 2], &[4]]).unwrap();
    let shapes: [&[usize]; 4] = [&[0], &[0], &[4, 2], &[4]];
    let operands = shapes.map(|shape| tensorops::ndarray::ArrayD::from_elem(shape, f64::NAN));
    for slices in [1, 4] {
        let plan = network.search().min_slices(slices).plan().unwrap();
        assert_eq!(Vec::from_iter(plan.run(&operands).unwrap()), [0.0; 2]);
        assert_eq!(Vec::from_iter(plan.run_scaled(&operands).unwrap().mantissa), [0.0; 2]);
    }
}
