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

/// The many vectors of a sweep share no label, so no few cuts shrink them all.
#[test]
fn a_gradient_that_would_never_end_within_its_cap_names_a_cap_that_works() {
    let inputs = (0..=1000).map(|i| vec![i, i + 1, i + 2]).collect();
    let sweep: Vec<_> = (1..=1000).map(|k| [if k == 1 { 0 } else { 999 + k }, k]).collect();
    let labels = Labels::closed(inputs, 40);
    let array = tensorops::ndarray::Array3::from_elem((40, 40, 40), 0.025_f64);
    let (x, fixed) = (Var::new(array.clone()), Var::constant(array));
    let operands = [vec![&x], vec![&fixed; 1000]].concat();
    let gradient = |cap| {
        let plan = labels.network().search().pairs(&sweep).max_bytes::<f64>(cap).plan().unwrap();
        let value = plan.run(&operands).unwrap().sum();
        value.try_backward().map(|gradients| gradients.wrt(&x).sum())
    };
    let text = gradient(7 << 20).unwrap_err().to_string();
    let advice = text.split("a cap of ").nth(1).and_then(|rest| rest.split(' ').next());
    let expected = 40.0 * 40.0 * 40.0;
    assert!((gradient(advice.unwrap().parse().unwrap()).unwrap() / expected - 1.0).abs() < 1e-9);
}
