use tensorops::ndarray::array;
use tensorops::prelude::*;

use crate::{assert_refused, by_loops, complex_numbers, numbers};

#[test]
fn open_labels_count_down() {
    let (a, b, c) = (numbers(&[2, 3, 4]), numbers(&[4, 5]), numbers(&[5, 3, 6]));
    let product = ncon(&[&a, &b, &c], &[vec![-2, 3, 1], vec![1, 2], vec![2, 3, -1]]).unwrap();
    assert_eq!(product, by_loops(&[("xca", &a), ("ab", &b), ("bcy", &c)], "yx"));
}

#[test]
fn one_tensor_with_a_traced_pair() {
    let a = numbers(&[3, 2, 3]);
    assert_eq!(ncon(&[&a], &[[1, -1, 1]]).unwrap(), by_loops(&[("aba", &a)], "b"));
}

#[test]
fn options_are_part_of_the_cached_plan() {
    let (a, labels) = (complex_numbers(&[3, 3]), [[-1, 1], [1, -2]]);
    let conjugate = a.mapv(|z| z.conj());
    let run = |network: Ncon| network.run(&[&a, &a]).unwrap();
    assert_eq!(run(Ncon::new(&labels)), by_loops(&[("ab", &a), ("bc", &a)], "ac"));
    assert_eq!(run(Ncon::new(&labels).output([-2, -1])), by_loops(&[("ab", &a), ("bc", &a)], "ca"));
    assert_eq!(
        run(Ncon::new(&labels).conj(&[false, true])),
        by_loops(&[("ab", &a), ("bc", &conjugate)], "ac")
    );
}

#[test]
fn labels_set_the_order() {
    // Only the order that starts on the right avoids an overflow.
    let (large, small) = (array![[1e200]], array![[1e-200]]);
    let value = |network: Ncon| network.run(&[&large, &large, &small]).unwrap()[[0, 0]];
    assert_eq!(value(Ncon::new(&[[-1, 1], [1, 2], [2, -2]])), f64::INFINITY);
    assert_eq!(value(Ncon::new(&[[-1, 2], [2, 1], [1, -2]])), 1e200 * (1e200 * 1e-200));
    assert_eq!(
        value(Ncon::new(&[[-1, 1], [1, 2], [2, -2]]).order([2, 1])),
        1e200 * (1e200 * 1e-200)
    );
}

#[test]
fn refusals_name_the_cause() {
    let a = numbers(&[2, 3]);
    let pair = [&a, &a];
    assert_refused(
        ncon(&pair, &[[-1, 1], [1, -2]]),
        "label `1` has extent 3 in operand 0 (axis 1) but 2",
    );
    assert_refused(ncon(&pair, &[[-1, 1], [-2, 2]]), "label `1` occurs 1 time(s)");
    assert_refused(ncon(&pair, &[[-1, 1], [-1, 1]]), "label `-1` occurs 2 times");
    assert_refused(ncon(&pair, &[[-1, 0], [-2, 0]]), "`0` is no NCON label");
    assert_refused(ncon(&pair, &[[-1, -2]]), "labels for 1 operands, but 2 were given");
    assert_refused(ncon(&pair, &[vec![-1], vec![-2, -3]]), "operand 0 has rank 2");
    let network = Ncon::new(&[[-1, 1], [-2, 1]]);
    assert_refused(network.clone().conj(&[true]).run(&pair), "1 conjugation flags for 2");
    assert_refused(network.clone().order([2]).run(&pair), "each positive label once");
    assert_refused(network.output([-1, -1]).run(&pair), "each negative label once");
}
