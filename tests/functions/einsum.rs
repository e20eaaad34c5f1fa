use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use tensorops::ndarray::{Array2, ArrayD, arr0};
use tensorops::prelude::*;

use crate::{assert_refused, by_loops, complex_numbers, numbers};

#[test]
fn numpy_forms() {
    // The string, the shapes, and the same equation spelled out.
    let table: &[(&str, &[&[usize]], &str)] = &[
        ("ab,bc", &[&[2, 3], &[3, 4]], "ab,bc->ac"),
        ("ba", &[&[2, 3]], "ba->ab"),
        ("aB", &[&[2, 3]], "aB->Ba"),
        ("aa", &[&[3, 3]], "aa->"),
        ("aa->a", &[&[3, 3]], "aa->a"),
        (" a b ,\tb c -> c a\n", &[&[2, 3], &[3, 4]], "ab,bc->ca"),
        ("ab,cd->a", &[&[2, 3], &[4, 2]], "ab,cd->a"),
        ("...a,...a", &[&[2, 1, 3], &[4, 3]], "xya,ya->xy"),
        ("a...b->b...a", &[&[2, 3, 4, 5]], "axyb->bxya"),
        ("ab->...ba", &[&[2, 3]], "ab->ba"),
        ("ab,ab->ab", &[&[1, 3], &[2, 1]], "ab,ab->ab"),
        ("ab,bc", &[&[2, 1], &[3, 4]], "ab,bc->ac"),
        ("aa,a->a", &[&[1, 1], &[3]], "aa,a->a"),
        (",a", &[&[], &[3]], ",a->a"),
        ("αβ,β字->字α", &[&[2, 3], &[3, 4]], "ab,bc->ca"),
        ("ab,bc,cd", &[&[2, 0], &[0, 3], &[3, 2]], "ab,bc,cd->ad"),
        ("ab,bc", &[&[0, 2], &[2, 3]], "ab,bc->ac"),
    ];
    for (spec, shapes, explicit) in table {
        let arrays: Vec<_> = shapes.iter().map(|shape| numbers(shape)).collect();
        let (inputs, output) = explicit.split_once("->").unwrap();
        let labelled: Vec<_> = inputs.split(',').zip(&arrays).collect();
        assert_eq!(einsum(spec, &arrays).unwrap(), by_loops(&labelled, output), "{spec}");
    }
}

#[test]
fn refusals_name_the_cause() {
    let table: &[(&str, &[&[usize]], &str)] = &[
        ("ab,bc", &[&[2, 3]], "labels for 2 operand(s), but 1 were given"),
        ("", &[], "but 0 were given"),
        ("abc", &[&[2, 3]], "operand 0 has rank 2"),
        ("a", &[&[2, 3]], "operand 0 has rank 2"),
        (
            "ab,bc",
            &[&[2, 3], &[4, 2]],
            "label `b` has extent 3 in operand 0 (axis 1) but 4 in operand 1 (axis 0)",
        ),
        (
            "aa,a",
            &[&[1, 3], &[3]],
            "label `a` has extent 1 in operand 0 (axis 0) but 3 in operand 0 (axis 1)",
        ),
        ("...,...", &[&[2], &[3]], "label `...` has extent 2"),
        ("a>", &[&[2, 3]], "'>' in the labels of operand 0 cannot be a label"),
        ("ab->a,b", &[&[2, 3]], "',' in the labels of the output"),
        ("ab→ba", &[&[2, 3]], "`ab→ba` has 5 label(s)"),
        ("ab->b->a", &[&[2, 3]], "'-' in the labels of the output"),
        ("a..b", &[&[2, 3]], "'.'"),
        ("...a...", &[&[2, 3]], "more than one `...`"),
        ("ab->c", &[&[2, 3]], "label `c` of the output is on no operand"),
        ("ab->aa", &[&[2, 3]], "more than once"),
        ("...a->a", &[&[2, 3]], "needs `...`"),
    ];
    for (spec, shapes, text) in table {
        assert_refused(
            einsum(spec, shapes.iter().map(|shape| numbers(shape)).collect::<Vec<_>>()),
            text,
        );
    }
}

#[test]
fn random_networks_on_every_kernel() {
    for seed in 0..400 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let labels = ['a', 'b', 'c', 'd', 'e']
            .map(|label| (label, *[1, 2, 2, 3, 3, 4, 5].choose(rng).unwrap()));
        let mut operands: Vec<(String, ArrayD<Complex64>)> = Vec::new();
        for _ in 0..rng.random_range(2..=6) {
            let (names, mut shape): (String, Vec<usize>) =
                (0..rng.random_range(0..=4)).map(|_| *labels.choose(rng).unwrap()).unzip();
            let is_transposed = rng.random();
            if is_transposed {
                shape.reverse();
            }
            let array = complex_numbers(&shape);
            operands.push((names, if is_transposed { array.reversed_axes() } else { array }));
        }
        let inputs: Vec<&str> = operands.iter().map(|operand| &operand.0[..]).collect();
        let mut output: Vec<char> = labels
            .iter()
            .map(|label| label.0)
            .filter(|&label| inputs.concat().contains(label) && rng.random())
            .collect();
        output.shuffle(rng);
        let output = String::from_iter(output);
        let (spec, arrays) = (
            format!("{}->{output}", inputs.join(",")),
            Vec::from_iter(operands.iter().map(|operand| &operand.1)),
        );
        let expected =
            by_loops(&Vec::from_iter(inputs.iter().copied().zip(arrays.iter().copied())), &output);
        for kernel in Kernel::available() {
            assert_eq!(
                Context::new().with_kernel(kernel).einsum(&spec, &arrays).unwrap(),
                expected,
                "{spec} on {kernel:?}"
            );
        }
    }
}

#[test]
fn a_tuple_mixes_types() {
    let (x, y, z) = (numbers(&[5, 9]), numbers(&[9, 11]), complex_numbers(&[11, 3]));
    let [complex_x, complex_y] = [&x, &y].map(|real| real.mapv(Complex64::from));
    let expected = by_loops(&[("ab", &complex_x), ("bc", &complex_y), ("cd", &z)], "da");
    for kernel in Kernel::available() {
        let product = Context::new().with_kernel(kernel).einsum("ab,bc,cd->da", (&x, y.view(), &z));
        assert_eq!(product.unwrap(), expected);
    }
}

#[test]
fn any_character_but_syntax_and_white_space_is_a_label() {
    let (a, b) = (numbers(&[2, 3]), numbers(&[3, 4]));
    let expected = by_loops(&[("ab", &a), ("bc", &b)], "ac");
    for spec in ["01,12", "×÷,÷_->×_", "(*, *)\u{3000}->\u{a0}()"] {
        assert_eq!(einsum(spec, [&a, &b]).unwrap(), expected, "{spec}");
    }
}

#[test]
fn a_chain_of_matrices_with_the_labels_of_opt_einsum() {
    // Its `get_symbol`, which passes `×`, `÷` and the space U+1680.
    let letters: Vec<char> = ('a'..='z').chain('A'..='Z').chain('À'..).take(6001).collect();
    let spec: Vec<String> = letters.windows(2).map(String::from_iter).collect();
    let shear = tensorops::ndarray::array![[1.0, 1.0], [0.0, 1.0]];
    let power = einsum(&spec.join(","), vec![&shear; 6000]).unwrap();
    assert_eq!(power, tensorops::ndarray::array![[1.0, 6000.0], [0.0, 1.0]].into_dyn());
}

#[test]
fn rank_22_with_11_shared_labels() {
    let (a, identity) = (numbers(&[2; 22]), Array2::<f64>::eye(1 << 11));
    let identity = identity.into_shape_with_order(vec![2; 22]).unwrap();
    let product = einsum(
        "abcdefghijkABCDEFGHIJK,ABCDEFGHIJKlmnopqrstuv->abcdefghijklmnopqrstuv",
        &[&a, &identity],
    )
    .unwrap();
    assert_eq!(product.as_slice(), a.as_slice());
}

#[test]
fn sizes_beyond_memory_are_errors() {
    let one = arr0(1.0);
    let long = one.broadcast(1 << 29).unwrap();
    assert_refused(einsum("a,b", &[&long, &long]), "cannot allocate");
    assert_refused(einsum("a,b,c", &[&long, &long, &long]), "too many elements");
}
