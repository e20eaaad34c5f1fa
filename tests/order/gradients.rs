//! Derivatives of sliced plans.

use tensorops_ad::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::loops::{self, assert_close};

/// A product is linear in each operand: a unit tensor in its place gives one element's gradient.
#[test]
fn sliced_gradients_match_plain_loops() {
    for seed in 0..60 {
        let mut labels = loops::random_network(seed);
        labels.extents.iter_mut().for_each(|extent| *extent = 3.min(*extent));
        let plan = labels.network().search().min_slices(2 + seed as usize % 5).plan().unwrap();
        let arrays = loops::operands(&labels, loops::complex);
        let tracked = |place: usize| (place + seed as usize).is_multiple_of(4);
        let var = |(place, array)| {
            if tracked(place) { Var::new(array) } else { Var::constant(array) }
        };
        let vars: Vec<_> = arrays.iter().cloned().enumerate().map(var).collect();
        let (value, expected) = (plan.run(&vars).unwrap(), loops::contract(&labels, &arrays));
        assert_close(&value.value().to_owned(), &expected);

        let cotangent = expected.mapv(|z| z + Complex64::I);
        for place in (0..vars.len()).filter(|&place| tracked(place)) {
            let mut gradient = arrays[place].clone();
            for (index, element) in gradient.indexed_iter_mut() {
                let mut probe = arrays.clone();
                probe[place].fill(Complex64::ZERO);
                probe[place][index] = Complex64::ONE;
                *element = (loops::contract(&labels, &probe).mapv(|z| z.conj()) * &cotangent).sum();
            }
            assert_close(&value.pullback(&cotangent).wrt(&vars[place]).to_owned(), &gradient);
        }
    }
}

#[test]
fn mixed_repeated_and_conjugated_operands_match_finite_differences_to_second_order() {
    let labels = Labels {
        output: vec![3],
        ..Labels::closed(vec![vec![0, 1], vec![1, 2], vec![2, 0], vec![2, 3]], 3)
    };
    let plan = labels.network().search().min_slices(12).plan().unwrap();
    let (z, x) = (loops::operands(&labels, loops::complex), loops::operands(&labels, loops::real));
    let inputs = (Var::new(z[0].clone()), Var::new(x[1].clone()));
    let loss = |z: &Var<Complex64, _>, real: &Var<f64, _>| {
        plan.run((z, real, z.conj(), &x[3])).unwrap().norm()
    };
    gradcheck(|(z, x)| loss(z, x), &inputs).unwrap();
    gradcheck(|(z, x)| loss(z, x).grad(z).norm(), &(inputs.0.clone(), inputs.1.clone())).unwrap();
}
