use tensorops::ndarray::{arr0, array};
use tensorops::prelude::*;

use crate::{assert_refused, by_loops, complex_numbers, numbers};

#[test]
fn each_scales_and_accumulates() {
    let (a, b, old) =
        (complex_numbers(&[2, 3, 4, 3]), complex_numbers(&[4, 2]), complex_numbers(&[2, 4]));
    let (alpha, conjugate) = (Complex64::new(2.0, -1.0), b.mapv(|z| z.conj()));
    let mut c = old.clone();
    tensoradd(c.at_mut("ab"), b.at("ba").conj(), alpha, 3.0).unwrap();
    assert_eq!(c, &old * 3.0 + by_loops(&[("ba", &conjugate)], "ab") * alpha);
    c.assign(&old);
    tensortrace(c.at_mut([7, 8]), a.at(&[7, 0, 8, 0][..]), 2.0, alpha).unwrap();
    assert_eq!(c, &old * alpha + by_loops(&[("acbc", &a)], "ab") * 2.0);
    c.assign(&old);
    tensorcontract(c.at_mut("a, b"), a.at("acbc"), b.at("b a").conj(), alpha, 1.0).unwrap();
    assert_eq!(c, &old + by_loops(&[("acbc", &a), ("ba", &conjugate)], "ab") * alpha);
    assert_eq!(tensorscalar(&arr0(4)).unwrap(), 4);
}

#[test]
fn a_refusal_leaves_the_target() {
    let (a, old) = (numbers(&[2, 3]), numbers(&[2, 2]));
    let mut c = old.clone();
    let mut contract = |output: &str, left: &str, right: &str| {
        tensorcontract(c.at_mut(output), a.at(left), a.at(right), 1.0, 0.0)
    };
    assert_refused(
        contract("ab", "ac", "cb"),
        "label `c` has extent 3 in `A` (axis 1) but 2 in `B` (axis 0)",
    );
    assert_refused(contract("ab", "ac", "bd"), "label `c` is not in `C` and occurs 1 time(s)");
    assert_refused(contract("az", "ac", "ac"), "label `z` of `C` is on no operand");
    assert_refused(contract("a", "ac", "ac"), "`C` has rank 2");
    assert_refused(contract("ac", "ac", "ac"), "but 2 in `C` (axis 1)");
    assert_refused(tensoradd(c.at_mut("aa"), old.at("aa"), 1.0, 0.0), "use `tensortrace`");
    assert_refused(tensorscalar(&a), "rank 0");
    assert_eq!(c, old);
}

#[test]
fn companions_return_new_arrays() {
    let (a, b) = (numbers(&[2, 3, 4]), numbers(&[4, 5, 2]));
    assert_eq!(tensorcopy("cab", a.at("abc")).unwrap(), by_loops(&[("abc", &a)], "cab"));
    let expected = by_loops(&[("abc", &a), ("cda", &b)], "bd");
    assert_eq!(tensorproduct("bd", a.at("abc"), b.at("cda")).unwrap(), expected);
    assert_eq!(tensordot(&a, &b, &[2, 0], &[0, 2]).unwrap(), expected);
    assert_refused(tensordot(&a, &b, &[3], &[0]), "no axis 3 in `A`");
    assert_refused(tensordot(&a, &b, &[0, 2], &[2, 2]), "axis 2 of `B` is listed twice");
    assert_refused(tensordot(&a, &b, &[0], &[]), "cannot be paired");
    assert_refused(tensordot(&a, &b, &[0], &[0]), "extent 2 in `A` (axis 0) but 4 in `B` (axis 0)");
}

#[test]
fn a_gate_leaves_its_axes_in_place() {
    let (psi, gate) = (complex_numbers(&[2, 3, 5, 4]), numbers(&[4, 3, 4, 3]));
    let expected = by_loops(&[("DBdb", &gate.mapv(Complex64::from)), ("abcd", &psi)], "aBcD");
    assert_eq!(psi.apply(&gate, &[3, 1]).unwrap(), expected);
    assert_eq!(psi.apply(&gate.to_shape((12, 12)).unwrap(), &[3, 1]).unwrap(), expected);
    assert_refused(psi.apply(&gate, &[1, 3]), "does not fit axes [1, 3]");
    assert_refused(psi.apply(&array![[1.0]], &[4]), "no axis 4");
}

#[test]
fn labels_may_be_ranges_or_characters() {
    let a = array![[1, 2], [3, 4]];
    let turned = a.t().into_dyn();
    assert_eq!(tensorcopy([1, 0], a.at(0..a.ndim())).unwrap(), turned);
    assert_eq!(tensorcopy(1..=2, a.at([2, 1])).unwrap(), turned);
    assert_eq!(tensorcopy(['b', 'a'], a.at("ab")).unwrap(), turned);
    assert!(tensorcopy(0..usize::MAX, a.at(0..2)).is_err());
}
