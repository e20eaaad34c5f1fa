//! `Plan` on hand-written networks, and what it refuses.

use tensorops::ErrorKind;
use tensorops::ndarray::{Array, Array2, Array3, array, s};
use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::loops::{self, assert_close};

#[test]
fn random_plans_match_plain_loops() {
    for seed in 0..300 {
        let labels = loops::random_network(seed);
        let plan = labels.network().search().steps(seed * 10).seed(seed).plan().unwrap();
        let operands = loops::operands(&labels, loops::integer);
        assert_eq!(
            plan.run(&operands).unwrap(),
            loops::contract(&labels, &operands),
            "seed {seed}"
        );
        assert_eq!(plan.multiplications(), loops::cost(&labels, plan.pairs()).0, "seed {seed}");
        assert!(!format!("{plan} {plan:#}").contains("NaN"), "seed {seed}");
    }
}

#[test]
fn one_plan_serves_any_element_type_and_strides() {
    let plan = Plan::new("ab,bc,cd->ad", &[&[3, 4], &[4, 5], &[5, 2]]).unwrap();
    let [a, b, c] = [(3, 4), (5, 4), (10, 2)]
        .map(|shape| Array::from_shape_fn(shape, |(i, j)| (i * i + j) as f64));
    let (b, c) = (b.t(), c.slice(s![..;-2, ..]));
    let expected = a.dot(&b).dot(&c);
    assert_close(&plan.run((&a, b, c)).unwrap(), &expected.clone().into_dyn());

    let mut target = Array2::from_elem((2, 3), Complex64::from(f64::NAN)).reversed_axes();
    plan.run_into(&mut target, (a.mapv(|x| x * Complex64::I), b, c)).unwrap();
    assert_close(&target.into_dyn(), &expected.mapv(|x| x * Complex64::I).into_dyn());
}

#[test]
fn a_batch_label_does_not_mislead_the_order() {
    let plan =
        Plan::new("bgk,bkd,bk->bgd", &[&[64, 8, 4096], &[64, 4096, 128], &[64, 4096]]).unwrap();
    assert_eq!(plan.multiplications(), 270_532_608.0);
    assert_eq!(plan.pairs()[0], [0, 2]);
}

#[test]
fn an_outer_product_is_taken_where_it_is_cheapest() {
    let plan = Plan::new("i,j,ijk->k", &[&[3], &[4], &[3, 4, 100]]).unwrap();
    assert_eq!((plan.pairs()[0], plan.multiplications()), ([0, 1], 12.0 + 1200.0));
}

#[test]
fn other_shapes_are_refused_and_the_target_is_untouched() {
    let network = Network::from_einsum("ab,bc->ac", &[&[2, 3], &[3, 2]]).unwrap();
    let (a, b) = (Array2::<f64>::ones((2, 3)), Array2::<f64>::ones((3, 2)));
    for slices in [1, 3] {
        let plan = network.search().min_slices(slices).plan().unwrap();
        let mut target = array![[1.0, 2.0], [3.0, 4.0]];
        let errors = [
            (
                plan.run_into(&mut target, [&b, &a]),
                "label `a` has extent 3 in operand 0 (axis 0) but 2 in the plan",
            ),
            (plan.run_into(&mut target, [&a]), "2 operand(s), but 1"),
            (
                plan.run_into(&mut target, (&a, Array3::<f64>::ones((3, 2, 1)))),
                "operand 1 has shape [3, 2, 1]",
            ),
            (plan.run_into(&mut a.clone(), [&a, &b]), "the output"),
        ];
        for (result, text) in errors {
            let error = result.unwrap_err();
            assert!(
                error.kind() == ErrorKind::Shape && error.to_string().contains(text),
                "{error}"
            );
        }
        assert_eq!(target, array![[1.0, 2.0], [3.0, 4.0]]);
    }
}

#[test]
fn bad_networks_are_refused() {
    let errors = [
        (Network::new(&[], &[], &[]), "at least one tensor"),
        (Network::new(&[vec![0], vec![2]], &[], &[2, 2]), "label `2` of operand 1 has no extent"),
        (Network::new(&[vec![0]], &[usize::MAX], &[2]), "of the output has no extent"),
        (Network::new(&[vec![0]], &[1], &[2, 2]), "label `1` of the result is on no operand"),
        (Network::new(&[vec![0]], &[0, 0], &[2]), "more than once"),
        (Network::from_einsum("ab,bc", &[&[2, 3], &[4, 2]]), "label `b` has extent 3"),
    ];
    for (result, text) in errors {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
}

#[test]
fn orders_go_in_and_out_in_both_numberings() {
    let network = Labels::closed(vec![vec![0, 1], vec![1, 2], vec![2, 3], vec![3, 0]], 2).network();
    let (pairs, path) = ([[2, 3], [1, 0], [4, 5]], [[2, 3], [1, 0], [0, 1]]);
    assert_eq!(network.plan_from_pairs(&pairs).unwrap().path(), path);
    assert_eq!(network.plan_from_path(&path).unwrap().pairs(), pairs);

    let bad: [&[[usize; 2]]; 5] = [
        &[[0, 1]],
        &[[0, 0], [1, 2], [4, 5]],
        &[[0, 4], [1, 2], [3, 5]],
        &[[0, 1], [0, 3], [4, 5]],
        &[[0, 1], [2, 3], [4, usize::MAX]],
    ];
    for order in bad {
        assert_eq!(network.plan_from_pairs(order).unwrap_err().kind(), ErrorKind::Notation);
        assert_eq!(network.plan_from_path(order).unwrap_err().kind(), ErrorKind::Notation);
    }
}

#[test]
fn a_chain_of_200_matrices_is_their_product() {
    let mut labels = Labels::closed((0..200).map(|i| vec![i, i + 1]).collect(), 3);
    labels.output = vec![0, 200];
    let matrices = loops::operands(&labels, loops::real);
    let square = |m: &tensorops::ndarray::ArrayD<f64>| m.to_shape((3, 3)).unwrap().to_owned();
    let product = matrices.iter().fold(Array2::eye(3), |product, m| product.dot(&square(m)));
    let plan = labels.network().search().plan().unwrap();
    assert_eq!(plan.multiplications(), 199.0 * 27.0);
    let scale = product[[0, 0]];
    assert_close(&(plan.run(&matrices).unwrap() / scale), &(product / scale).into_dyn());
}

#[test]
fn a_step_of_a_path_may_name_any_number_of_tensors() {
    let inputs = vec![vec![0, 1], vec![1, 2], vec![2, 3], vec![3, 4]];
    let labels = Labels { inputs, output: vec![0, 4], extents: vec![9, 8, 2, 7, 6] };
    let (network, operands) = (labels.network(), loops::operands(&labels, loops::integer));
    let at_once = network.plan_from_path(&[[0, 1, 2, 3]]).unwrap();
    assert_eq!(at_once.multiplications(), (9 * 8 * 2 + 2 * 7 * 6 + 9 * 2 * 6) as f64);
    // A step of one tensor moves it to the end of the list.
    let moved = network.plan_from_path(&[vec![0], vec![0, 1], vec![2, 0], vec![0, 1]]).unwrap();
    assert_eq!(moved.pairs(), [[1, 2], [4, 3], [0, 5]]);
    let mixed = network.plan_from_path(&[vec![3, 1, 2], vec![1, 0], vec![0]]).unwrap();
    for plan in [at_once, moved, mixed] {
        let again = network.search().path(&plan.path()).plan().unwrap();
        assert_eq!(again.pairs(), plan.pairs());
        assert_eq!(plan.run(&operands).unwrap(), loops::contract(&labels, &operands));
    }
    let bad = [
        (vec![vec![], vec![0, 1, 2, 3]], "step 0 of the path, [], needs one or more"),
        (vec![vec![0, 1, 0]], "different positions below 4"),
        (vec![vec![0, 1, 2], vec![2]], "positions below 2"),
        (vec![vec![0, 1, 2]], "leaves 2 tensors"),
    ];
    for (path, text) in bad {
        let error = network.plan_from_path(&path).unwrap_err().to_string();
        assert!(error.contains(text), "{error}");
    }
}

#[test]
fn an_equation_with_an_invalid_order_is_refused() {
    use tensorops::internal::{Constraints, Equation, Formula, Indexed, Key, Name, Term};
    use tensorops::storage::{Host, Lifetime, Storage, Sum, View, Weight};

    let pairs = |pairs: &[_]| Constraints { pairs: Some(pairs.to_vec()), ..Constraints::default() };
    let groups = |groups: &[_]| Constraints { groups: groups.to_vec(), ..Constraints::default() };
    let cases = [
        (0..4, pairs(&[[0, 1], [4, 2], [4, 5]]), "tensor 4, which pair 1 has used up"),
        (0..4, pairs(&[[0, 1], [2, 5], [3, 4]]), "only 5 exist"),
        (0..4, pairs(&[[0, 1]]), "but 1 were given"),
        (0..4, groups(&[0..2, 1..3]), "the group 1..3"),
        (0..4, groups(&[0..2, 2..5]), "the group 2..5"),
        (0..4, Constraints { labels: vec![1], ..Constraints::default() }, "names label 1"),
        (0..5, Constraints::default(), "not 0..5"),
        (2..2, Constraints::default(), "not 2..2"),
    ];
    let vector = array![1.0, 2.0];
    let indexed = |name| Indexed { name, labels: [0][..].into(), conj: false };
    for (operands, order, text) in cases {
        let equation = Equation {
            labels: vec![Name::Letter('i')],
            operands: (0..4).map(Name::Operand).map(indexed).collect(),
            output: indexed(Name::Output),
            terms: vec![Term { operands, order }],
        };
        let key = Key { source: usize::MAX, text: text.as_bytes() };
        let formula = Formula { key, build: &|_| Ok(equation.clone()) };
        let operands = &[View::<f64>::of(&vector); 4];
        let sum = Sum::<Host, f64> { formula, operands, weights: &[Weight::one()] };
        let error = Host::create(Lifetime::Kept, &sum, &mut Context::new()).unwrap_err();
        assert!(error.kind() == ErrorKind::Notation && error.to_string().contains(text), "{error}");
    }
}
