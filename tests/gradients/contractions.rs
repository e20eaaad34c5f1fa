//! The rule of add, trace and contract, through every front end.

use proptest::prelude::*;
use tensorops_ad::ndarray::{Array, Array1, Array2, Ix0, Ix2, IxDyn, array};
use tensorops_ad::prelude::*;

use crate::rule::{Number, Random, assert_close, assert_fails, check_rule, real_and_complex};

#[test]
fn notation() {
    real_and_complex! { T =>
        let inputs = |r: &mut Random| (r.var::<T, _>((2, 3)), r.var::<T, _>((3, 3)), r.var::<T, _>(()));
        check_rule(inputs, |(a, b, _)| tensor!([i,k] := a[i,j] * conj(b[k,j])));
        check_rule(inputs, |(a, b, _)| tensor!(conj(a[i,j]) * b[j,k] * a[i,k]));
        check_rule(inputs, |(a, b, s)| tensor!([j,i] := s * a[i,j] - 2 * a[i,k] * b[k,j] / conj(s)));
        check_rule(inputs, |(a, b, s)| tensor!([i,j] := (1 - s) * b[k,k] * a[i,j]));
        check_rule(inputs, |(a, b, _)| tensor!([i,j] := a[i,j] * b[j,j]));
        check_rule(inputs, |(a, b, _)| tensor!(#[sum(j)] [i,i] := a[i,j] * b[j,k] * b[k,j]));
        check_rule(inputs, |(a, b, s)| {
            let mut c = b.clone();
            tensor!(c[j,k] += s * a[i,j] * a[i,k]);
            tensor!(c[j,k] = c[k,j] - c[j,l] * b[l,k]);
            c
        });
    }
}

#[test]
fn real_inputs_of_a_complex_expression() {
    let inputs = |r: &mut Random| {
        (r.var::<f64, _>((2, 3)), r.var::<Complex64, _>((3, 2)), r.var::<f64, _>(()))
    };
    check_rule(inputs, |(a, z, s)| tensor!([i,k] := s * a[i,j] * conj(z[j,k])));
    check_rule(
        inputs,
        |(a, _, s)| tensor!([i,k] := { Complex64::new(1.0, 2.0) } * a[i,j] * a[k,j] * s),
    );
    check_rule(inputs, |(a, z, _)| tensor!([i,j] := a[i,j] + z[j,i] * z[k,l] * a[l,k]));
}

fn subscripts(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::char::range('a', 'd'), 0..=most).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    /// Diagonals, traces, lone sums, batch labels, and extents of 0 and 1.
    #[test]
    fn random_einsums(
        operands in prop::collection::vec(subscripts(3), 1..=3),
        output in Just(vec!['a', 'b', 'c', 'd']).prop_shuffle(),
        kept in 0..4_usize,
        extents in prop::array::uniform4(prop::sample::select(vec![0, 1, 2, 2, 2, 3, 3, 3])),
    ) {
        let output = output.into_iter().take(kept).filter(|&label| operands.concat().contains(label));
        let spec = format!("{}->{}", operands.join(","), String::from_iter(output));
        let shape = |labels: &String| Vec::from_iter(labels.bytes().map(|label| extents[usize::from(label - b'a')]));
        let inputs = |r: &mut Random| Vec::from_iter(operands.iter().map(|labels| r.var::<Complex64, _>(shape(labels))));
        check_rule(inputs, |operands| einsum(&spec, operands));
    }
}

#[test]
fn functions() {
    real_and_complex! { T =>
        let inputs = |r: &mut Random| (r.var::<T, _>((2, 3, 2)), r.var::<T, _>((4, 4)));
        check_rule(inputs, |(psi, gate)| psi.apply(gate, &[2, 0]));
        check_rule(inputs, |(psi, _)| tensordot(psi, psi, &[0, 1], &[2, 1]));
        check_rule(inputs, |(psi, gate)| tensorproduct("cb", psi.at("aba").conj(), gate.at("cc")));
        check_rule(inputs, |(_, gate)| tensorscalar(&tensorcopy("", gate.at("aa"))?));
    }
}

#[test]
fn factors_of_zero_get_gradients() {
    let random = &mut Random::new(0);
    // Whichever of the three tensors is the smallest carries alpha.
    for (rows, inner, columns) in [(1, 2, 5), (5, 2, 1), (2, 5, 2)] {
        let (a, b) = (
            random.var::<Complex64, _>((rows, inner)),
            random.var::<Complex64, _>((inner, columns)),
        );
        let (old, g) =
            (random.array::<Complex64, _>((rows, columns)), random.array((rows, columns)));
        let (alpha, beta) = (Var::scalar(Complex64::ZERO), Var::scalar(Complex64::ZERO));
        let mut c = Var::constant(old.view());
        tensorcontract(c.at_mut("ik"), a.at("ij"), b.at("jk"), &alpha, &beta).unwrap();
        let gradients = c.pullback(&g);
        let inner_product =
            |x: &Array2<Complex64>| Array::from_elem((), (x.mapv(|z| z.conj()) * &g).sum());
        assert_close(&gradients.wrt(&alpha), &inner_product(&a.value().dot(&b.value())));
        assert_close(&gradients.wrt(&beta), &inner_product(&old));
    }
}

#[test]
fn a_beta_of_zero_never_reads_the_target() {
    let (a, old) = (Var::new(array![1.0, 2.0]), Var::new(array![f64::NAN, f64::NAN]));
    let mut c = old.clone();
    tensor!(c[i] = 3 * a[i]);
    assert_eq!(c.value(), array![3.0, 6.0]);
    assert_eq!(
        c.sum().backward().wrt(&(&a, &old)),
        (array![3.0, 3.0].view(), array![0.0, 0.0].view())
    );
}

#[test]
fn a_trace_hands_back_diagonals() {
    let a = Random::new(0).var::<f64, _>((2, 3, 4, 2, 4));
    let g = array![5.0, 6.0, 7.0];
    let expected = Array::from_shape_fn(
        a.dim(),
        |(a, b, c, a2, c2)| if (a, c) == (a2, c2) { g[b] } else { 0.0 },
    );
    assert_eq!(tensor!([b] := a[a,b,c,a,c]).pullback(&g).wrt(&a), expected);
}

#[test]
fn a_complex_product_hands_back_the_adjoint() {
    let random = &mut Random::new(0);
    let (a, b) = (random.var::<Complex64, _>((2, 3)), random.array::<Complex64, _>((3, 4)));
    let g = random.array((2, 4));
    let da = tensor!([a,c] := a[a,b] * b[b,c]).pullback(&g);
    assert_close(&da.wrt(&a), &g.dot(&b.t().mapv(|z| z.conj())));
}

#[test]
fn a_doubled_network_to_third_order() {
    let random = &mut Random::new(0);
    let inputs = (random.var::<Complex64, _>((2, 3, 2)), random.var::<Complex64, _>((2, 2, 3)));
    let network = |(x, y): &(Var<Complex64, _>, Var<Complex64, _>)| tensor!(x[a,b,i] * conj(x[a,b,j]) * y[i,c,d] * conj(y[j,c,d]));
    GradCheck::new().order(3).run(network, &inputs).unwrap();
}

/// The gradient of the sum of the entries of a·a·a.
fn gradient_of_cube(a: &Array2<f64>) -> Array2<f64> {
    let (ones, t) = (Array2::<f64>::ones(a.dim()), a.t());
    ones.dot(&t).dot(&t) + t.dot(&ones).dot(&t) + t.dot(&t).dot(&ones)
}

#[test]
fn no_intermediate_is_recycled_before_the_backward_pass() {
    let random = &mut Random::new(0);
    let (a, other) = (random.var::<f64, _>((20, 20)), random.array::<f64, _>((20, 20)));
    for kernel in [Kernel::Auto, Kernel::MatrixMultiply] {
        let context = &mut Context::new().with_kernel(kernel);
        let loss = tensor!(#[with(context)] [i,l] := a[i,j] * a[j,k] * a[k,l]).sum();
        let _ = tensor!(#[with(context)] [i,l] := other[i,j] * other[j,k] * other[k,l]);
        let _ = tensor!([i,l] := other[i,j] * other[j,k] * other[k,l]);
        assert_close(&loss.backward().wrt(&a), &gradient_of_cube(&a.value().to_owned()));
    }
}

#[test]
fn the_backward_pass_uses_the_forward_kernel() {
    let random = &mut Random::new(0);
    let (a, b) = (
        Var::new(Array2::<f64>::ones((3, 700))),
        random.array::<f64, _>((700, 700)).as_standard_layout().into_owned(),
    );
    let g = random.array::<f64, _>((3, 700));
    for kernel in [Kernel::Auto, Kernel::MatrixMultiply] {
        let context = &mut Context::new().with_kernel(kernel);
        let mut expected = a.value().to_owned();
        tensor!(#[with(context)] expected[i,j] = g[i,k] * b[j,k]);
        // The kernels sum in different orders, so only the same one gives the same bits.
        assert_eq!(
            tensor!(#[with(context)] [i,k] := a[i,j] * b[j,k]).pullback(&g).wrt(&a),
            expected
        );
    }
}

#[test]
fn every_order_gives_one_gradient() {
    let a = Random::new(0).var::<f64, _>((3, 3));
    let expected = gradient_of_cube(&a.value().to_owned());
    for order in [[1, 2], [2, 1]] {
        let cube = Ncon::new(&[[-1, 1], [1, 2], [2, -2]]).order(order).run([&a; 3]).unwrap();
        assert_close(&cube.sum().backward().wrt(&a), &expected);
    }
}

#[test]
fn writing_leaves_clones_and_earlier_results_alone() {
    let x = Var::new(array![1.0, 2.0]);
    let mut y = &x * 2.0;
    let (clone, square) = (y.clone(), tensor!(y[i] * y[i]));
    tensor!(y[i] += x[i]);
    assert_eq!((clone.value(), y.value()), (array![2.0, 4.0].view(), array![3.0, 6.0].view()));
    assert_eq!(square.backward().wrt(&x), array![8.0, 16.0]);
    assert_eq!(y.sum().backward().wrt(&x), array![3.0, 3.0]);
}

#[test]
fn a_plain_operand_may_change_before_the_backward_pass() {
    let (x, mut w) = (Var::new(array![1.0, 2.0]), array![3.0, 4.0]);
    let loss = tensor!(w[i] * x[i]);
    w.fill(0.0);
    assert_eq!(loss.backward().wrt(&x), array![3.0, 4.0]);
}

#[test]
fn a_refused_statement_changes_nothing() {
    let (x, long) = (Var::new(array![1.0, 2.0]), Array1::<f64>::ones(3));
    let mut y = x.clone();
    assert_fails("label `i` has extent", try_tensor!(y[i] += x[i] + long[i]));
    assert_eq!(y.norm().backward().wrt(&y), x.norm().backward().wrt(&x));
}

#[test]
fn generic_code_and_single_precision() {
    fn purity<T: Scalar>(a: &Var<T, Ix2>) -> Var<T::Real, Ix0> {
        tensor!(0.5 * conj(a[i,j]) * a[i,j]).re()
    }
    fn gradient_is_the_matrix<T: Number>(a: Var<T, Ix2>) {
        assert_close(&purity(&a).backward().wrt(&a), &a.value());
    }
    real_and_complex! { T => gradient_is_the_matrix(Random::new(0).var::<T, _>((2, 3))) }
    let single = Var::new(array![[Complex32::new(3.0, 4.0)]]);
    assert_eq!(purity(&single).backward().wrt(&single), single.value());
    let matrix = Random::new(0).var::<f64, _>(IxDyn(&[3, 3])).cast::<f32>();
    gradcheck(|a| einsum("ij,jk,kl", [a; 3]), &matrix).unwrap();
}
