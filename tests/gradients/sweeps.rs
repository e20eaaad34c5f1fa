//! What can be asked of a graph, in both modes.

use tensorops_ad::ndarray::{Array2, ShapeBuilder, arr0, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{Random, assert_close, assert_fails, assert_panics};

#[test]
fn a_gradient_that_was_not_kept_is_an_error() {
    let (x, constant) = (Var::new(array![1.0, 2.0]), Var::constant(array![3.0, 4.0]));
    let (product, view) = (&x * &constant, x.slice(s![1..]));
    let loss = product.sum() + view.get(0);
    let gradients = loss.backward();
    assert_fails("is a constant", gradients.try_wrt(&(&x, &constant)));
    assert_fails("is a constant", loss.try_grad(&constant));
    assert_fails("it is a view", loss.try_grad(&view));
    assert_panics("intermediate result", || gradients.wrt(&product));
    assert_fails("the shape is [2]", product.try_backward());
    assert_fails("a cotangent of shape [1]", product.try_pullback(&array![1.0]));
}

#[test]
fn a_leaf_with_no_effect_gets_zeros() {
    let (x, unused) = (Var::scalar(2.0), Var::new(Array2::<Complex32>::ones((2, 3))));
    for loss in [x.exp(), x.detach()] {
        assert_eq!(loss.backward().wrt(&unused), Array2::zeros((2, 3)));
        assert_eq!(loss.grad(&unused).value(), Array2::zeros((2, 3)));
    }
}

#[test]
fn backward_may_be_called_again() {
    let x = Var::new(array![1.0, 2.0]);
    let loss = ((&x * 2.0).powi(2) + &x).sum();
    let (first, second) = (loss.backward(), loss.backward());
    assert_eq!([first.wrt(&x), second.wrt(&x)], [array![9.0, 17.0].view(); 2]);
}

#[test]
fn a_cotangent_may_be_a_var_and_is_left_as_it_was() {
    let (x, cotangent) = (Var::new(array![1.0, 2.0]), Var::constant(array![3.0, 4.0]));
    assert_eq!((&x * 2.0).pullback(&cotangent).wrt(&x), array![6.0, 8.0]);
    assert_eq!(cotangent.value(), array![3.0, 4.0]);
}

#[test]
fn grad_by_an_intermediate_and_what_it_came_from() {
    let x = Var::scalar(2.0);
    let y = &x * &x;
    assert_eq!((&y * &y * &x).grad(&[&x, &y]).to_flat(), [80.0, 16.0]);
}

#[test]
fn a_gradient_has_the_memory_order_of_its_leaf() {
    let x = Var::new(Array2::<f64>::ones((5, 7).f()));
    for loss in [x.sum(), tensor!(x[i,j] * x[i,j]), x.t().reshape(35).get(0)] {
        assert_eq!(loss.backward().wrt(&x).strides(), [1, 5]);
    }
}

#[test]
fn derivatives_of_any_order() {
    let x = Var::scalar(0.3_f64);
    let fifth = (0..5).fold((&x * 2.0).sin(), |y, _| y.grad(&x));
    assert_close(&fifth.value(), &arr0(32.0 * 0.6_f64.cos()));
}

#[test]
fn hessian_vector_products() {
    let random = &mut Random::new(0);
    let (a, x, v) = (random.array::<f64, _>((4, 4)), random.array(4), random.array::<f64, _>(4));
    let hessian = &a + &a.t();
    let (gradient, product) = hvp(|x| tensor!(x[i] * a[i,j] * x[j]), &x, &v);
    assert_close(&gradient, &hessian.dot(&x));
    assert_close(&product, &hessian.dot(&v));
    assert_panics("a direction of shapes [[1]]", || jvp(Var::exp, &x, &array![1.0]));
}

#[test]
fn nested_forward_sweeps_keep_their_tangents_apart() {
    let one = arr0(1.0_f64);
    let (_, slope) = jvp(|x| x * jvp(|y| x + y, &one, &one).1[()], &one, &one);
    assert_eq!(slope, one);
}

#[test]
fn a_million_nodes_run_backward_and_drop_on_a_small_stack() {
    let chain = || {
        let x = Var::scalar(1.0);
        let sum = (1..1_000_000).fold(x.clone(), |sum, _| sum + &x);
        assert_eq!(sum.backward().wrt(&x), arr0(1e6));
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(chain).unwrap().join().unwrap();
}
