//! Structures of `Var`s.

use std::collections::HashMap;

use tensorops_ad::ndarray::{Ix0, Ix1, Ix2, arr0, array};
use tensorops_ad::prelude::*;

use crate::rule::{assert_fails, assert_panics};

#[derive(Clone, Debug, PartialEq)]
struct Foreign;

#[derive(Tree)]
enum Bias {
    None,
    Some(Var<f64, Ix0>),
}

#[derive(Tree)]
struct Model<T: Scalar> {
    layers: Vec<Var<T, Ix1>>,
    biases: [Bias; 2],
    name: &'static str,
    #[tree(skip)]
    foreign: Foreign,
}

fn model() -> Model<f64> {
    Model {
        layers: vec![Var::new(array![1.0, 2.0]), Var::new(array![3.0])],
        biases: [Bias::None, Bias::Some(Var::scalar(4.0))],
        name: "model",
        foreign: Foreign,
    }
}

fn loss(model: &Model<f64>) -> Var<f64, Ix0> {
    let Bias::Some(bias) = &model.biases[1] else { panic!("the structure was lost") };
    (&model.layers[0] * &model.layers[0]).sum() * bias
}

#[test]
fn gradients_have_the_structure_of_a_derived_tree() {
    let model = model();
    let all = [
        loss(&model).backward().wrt(&model),
        loss(&model).grad(&model),
        value_and_grad(&model, loss).1,
    ];
    for gradient in all {
        assert_eq!(gradient.to_flat(), [8.0, 16.0, 0.0, 5.0]);
        assert_eq!((gradient.name, gradient.foreign), ("model", Foreign));
    }
    gradcheck(loss, &model).unwrap();
}

#[test]
fn picking_one_member_or_the_same_one_twice() {
    let (x, y) = (Var::scalar(3.0), Var::scalar(5.0));
    let tree =
        (x.clone(), [Some(y.clone()), None], 7_u8, HashMap::from([("again", Box::new(x.clone()))]));
    let gradients = (&tree.0 * &*tree.3["again"]).backward();
    let (first, [second, none], count, map) = gradients.wrt(&tree);
    assert_eq!((first, second, none, count), (arr0(6.0).view(), Some(arr0(0.0).view()), None, 7));
    assert_eq!(*map["again"], arr0(6.0));
    assert_eq!(gradients.wrt(&[&x, &x][..]), vec![arr0(6.0); 2]);
    // As arguments of a function, the two places are two parameters.
    assert_eq!(value_and_grad(&(&x, &x), |(a, b)| a * a * b).1.to_flat(), [18.0, 9.0]);
}

#[test]
fn a_differentiated_function_may_return_other_things() {
    let x = Var::scalar(3.0);
    let ((loss, (count, double)), gradient) =
        value_and_grad(&(&x, 2), |(x, n)| (x.powi(*n), (n + 1, x * 2.0)));
    assert_eq!((loss, count, double.item(), double.is_tracked()), (9.0, 3, 6.0, false));
    assert_eq!((gradient.0.item(), gradient.1), (6.0, 2));
    let ((_, name), (dy, _)) = pushforward(|x| (x * x, "square"), &x, &Var::scalar(1.0)).unwrap();
    assert_eq!((name, dy.item()), ("square", 6.0));
    assert_fails("rank", value_and_grad(&x, |x| einsum("i->", [x])));
}

#[test]
fn detach_stops_every_derivative() {
    let x = Var::scalar(3.0);
    let f = |x: &Var<f64, Ix0>| x * x * &(vec![x.powi(2)], 1).detach().0[0];
    assert_eq!(f(&x).grad(&x).item(), 54.0);
    assert_eq!(f(&x).grad(&x).grad(&x).item(), 18.0);
    assert_eq!(jvp(f, &arr0(3.0), &arr0(1.0)).1, arr0(54.0));
    assert_eq!(jvp(Var::detach, &arr0(3.0), &arr0(1.0)).1, arr0(0.0));
    assert!(!loss(&model().detach()).is_tracked());
}

#[test]
fn flat_parameters() {
    let matrix: Var<f32, Ix2> = Var::new(array![[1.0, 2.0], [3.0, 4.0]].reversed_axes());
    let mut tree = (matrix, Var::constant(array![Complex64::new(5.0, 6.0)]).conj());
    assert_eq!(tree.to_flat(), [1.0, 3.0, 2.0, 4.0, 5.0, -6.0]);
    tree.set_flat(&[6.0, 5.0, 4.0, 3.0, 2.0, 1.0]);
    assert_eq!(tree.0.value(), array![[6.0, 5.0], [4.0, 3.0]]);
    assert_eq!((tree.1.get(0).item(), tree.1.is_tracked()), (Complex64::new(2.0, 1.0), false));
    assert_eq!(tree.0.sum().backward().to_vars(&tree.0).unwrap().to_flat(), [1.0; 4]);
    assert_panics("holds 6 real numbers, but 1 were given", || tree.set_flat(&[0.0]));
}
