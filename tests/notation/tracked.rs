//! Each way of lowering a statement carries gradients.

use tensorops_ad::ndarray::array;
use tensorops_ad::prelude::*;

#[test]
fn a_var_scalar_makes_the_statement_a_var() {
    let (t, x) = (Var::scalar(3.0), array![1.0, 2.0]);
    let list = [t.clone()];
    // f = 5 (1 - t) t^2 / 2, so df = 5 (2 t - 3 t^2) / 2.
    let f = tensor!((1 - t) * &t * { list[0] } * x[i] * x[i] / 2);
    assert_eq!((f.item(), f.backward().wrt(&t)[()]), (-45.0, -52.5));
}

#[test]
fn inner_sums_divisors_fused_legs_and_a_target_on_the_right() {
    let (x, m) = (Var::new(array![1.0, 0.0]), array![[1.0, 2.0], [3.0, 4.0]]);
    tensor! {
        y[i] := (m[i,k] * x[k] + x[i]) / (1 + x[k] * x[k]);
        y[i] = m[k,i] * y[k];
        fused[(i,j)] := y[i] * m[j,j];
    }
    // The total is 5 w.(m + 1)x / (1 + x.x), where w = (3, 7) has the row sums of m.
    let total = tensor!(
        #[sum(n)]
        fused[n]
    );
    assert_eq!(total.item(), 67.5);
    assert_eq!(total.backward().wrt(&x), array![0.0, 102.5]);
}

#[test]
#[rustfmt::skip]
fn declared_labels_in_sums_and_divisors() {
    let (w, x, m) = (Var::new(array![0.25, 0.75]), Var::new(array![1.0, 8.0]), Var::scalar(4.0));
    let spread = tensor!(#[sum(k)] w[k] * (x[k] - m) * (x[k] - m));
    let gradients = spread.backward();
    assert_eq!((spread.item(), gradients.wrt(&m)[()]), (14.25, -4.5));
    assert_eq!(gradients.wrt(&x), array![-1.5, 6.0]);

    for ratio in [tensor!(#[sum(k)] w[k] / x[k]), tensor!(#[sum(k)] 1 / x[k] * w[k])] {
        assert_eq!(ratio.item(), 0.25 + 0.75 / 8.0);
        assert_eq!(ratio.backward().wrt(&w), array![1.0, 0.125]);
        assert_eq!(ratio.backward().wrt(&x), array![-0.25, -0.75 / 64.0]);
    }
}
