//! Stacks of views, against the same operations on plain copies.

use proptest::prelude::*;
use tensorops_ad::ndarray::{Array, ArrayD, Axis, Ix1, IxDyn, SliceInfo, SliceInfoElem, array, s};
use tensorops_ad::prelude::*;

use crate::rule::{Random, assert_close, assert_panics, check_rule};

/// A view, with a number that picks its details for whatever shape it meets.
#[derive(Clone, Copy, Debug)]
enum View {
    Adjoint,
    Rotate(usize),
    Reshape(usize),
    Slice(usize),
    Index(usize),
    Broadcast,
    Diagonal,
}

fn rotation(rank: usize, pick: usize) -> Vec<usize> {
    (0..rank).map(|axis| (axis + pick) % rank).collect()
}

fn factors(len: usize, pick: usize) -> Vec<usize> {
    let divisors: Vec<usize> = (1..=len.max(1)).filter(|&n| len.is_multiple_of(n)).collect();
    let first = divisors[pick % divisors.len()];
    if pick.is_multiple_of(2) && (len / first).is_multiple_of(2) {
        vec![first, 2, len / first / 2]
    } else {
        vec![first, len / first]
    }
}

fn cuts(shape: &[usize], pick: usize) -> SliceInfo<Vec<SliceInfoElem>, IxDyn, IxDyn> {
    let cut = |(axis, &extent): (usize, &usize)| {
        let pick = pick >> (2 * axis);
        let start = isize::from(extent > 2 && pick.is_multiple_of(3));
        SliceInfoElem::Slice { start, end: None, step: [1, -1, 2, -2][pick % 4] }
    };
    Vec::from_iter(shape.iter().enumerate().map(cut)).try_into().unwrap()
}

impl View {
    fn of_var(self, x: Var<Complex64, IxDyn>) -> Var<Complex64, IxDyn> {
        match self {
            Self::Adjoint => x.adjoint(),
            Self::Rotate(pick) => x.permuted_axes(rotation(x.ndim(), pick)),
            Self::Reshape(pick) => x.reshape(factors(x.len(), pick)),
            Self::Slice(pick) => x.slice(cuts(x.shape(), pick)),
            Self::Index(_) if x.ndim() == 0 => x,
            Self::Index(pick) => x.index_axis(0, pick % x.shape()[0]),
            Self::Broadcast => x.broadcast([&[2], x.shape()].concat()),
            Self::Diagonal => x.diag().into_dyn(),
        }
    }

    fn of_array(self, x: ArrayD<Complex64>) -> ArrayD<Complex64> {
        match self {
            Self::Adjoint => x.t().mapv(|z| z.conj()),
            Self::Rotate(pick) => x.view().permuted_axes(rotation(x.ndim(), pick)).to_owned(),
            Self::Reshape(pick) => x.to_shape(factors(x.len(), pick)).unwrap().to_owned(),
            Self::Slice(pick) => x.slice(cuts(x.shape(), pick)).to_owned(),
            Self::Index(_) if x.ndim() == 0 => x,
            Self::Index(pick) => x.index_axis(Axis(0), pick % x.shape()[0]).to_owned(),
            Self::Broadcast => x.broadcast([&[2], x.shape()].concat()).unwrap().to_owned(),
            Self::Diagonal => x.diag().to_owned().into_dyn(),
        }
    }
}

fn views() -> impl Strategy<Value = View> {
    prop_oneof![
        3 => Just(View::Adjoint),
        3 => (0..64_usize).prop_map(View::Rotate),
        4 => (0..64_usize).prop_map(View::Reshape),
        3 => (0..64_usize).prop_map(View::Slice),
        1 => (0..64_usize).prop_map(View::Index),
        1 => Just(View::Broadcast),
        1 => Just(View::Diagonal),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_stack_acts_as_a_plain_copy(stack in prop::collection::vec(views(), 1..6), seed: u64) {
        let viewed = |x: &Var<_, _>| stack.iter().fold(x.clone(), |x, view| view.of_var(x));
        let x = Random::new(seed).var::<Complex64, _>(IxDyn(&[4, 3, 2]));
        let expected = stack.iter().fold(x.value().to_owned(), |x, view| view.of_array(x));
        prop_assert_eq!(viewed(&x).to_string(), expected.to_string());
        prop_assert_eq!(viewed(&x).into_value(), expected);
        // The second use makes the cotangent add to one that is there already.
        gradcheck(|x| (viewed(x), viewed(x).sum() * x), &x).unwrap();
    }
}

#[test]
fn a_reshaped_adjoint_of_a_slice() {
    let stacked = |x: &Var<Complex64, _>| x.slice(s![1.., ..;-2]).adjoint().reshape((2, 6));
    let x = Random::new(0).var::<Complex64, _>((5, 6));
    let plain = x.value().slice(s![1.., ..;-2]).t().mapv(|z| z.conj());
    let plain = plain.to_shape((2, 6)).unwrap();
    let y = stacked(&x);
    assert_eq!(y.broadcast((3, 2, 6)).value(), plain.broadcast((3, 2, 6)).unwrap());
    assert_close(&tensor!([i,k] := y[i,j] * y[k,j]).value(), &plain.dot(&plain.t()));
    check_rule(|r| r.var((5, 6)), |x| tensor!([i,k] := stacked(x)[i,j] * x[k,j]));
}

#[test]
fn views_share_their_numbers() {
    let x = Var::new(Array::<Complex64, _>::zeros((4, 6)));
    let y = x.slice(s![..;2, ..]).adjoint().reshape((2, 3, 2)).broadcast((5, 2, 3, 2)).conj();
    assert_eq!(y.value().as_ptr(), x.value().as_ptr());
}

#[test]
fn arrays_go_in_and_out_without_a_copy() {
    let array = Array::<f64, _>::ones((30, 20)).reversed_axes();
    let start = array.as_ptr();
    let transposed = Var::new(array).t();
    let back = transposed.into_value();
    assert_eq!((back.as_ptr(), back.dim()), (start, (30, 20)));
}

#[test]
fn bad_shapes_are_named() {
    let x = Var::new(array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_panics("[2, 3] cannot be reshaped to [4]", || x.reshape(4));
    assert_panics("too many elements", || x.broadcast((usize::MAX, 2, 3)));
    assert_panics("[2, 3] does not broadcast to [3, 3]", || x.broadcast((3, 3)));
    assert_panics("[0, 0] is not a permutation", || x.permuted_axes([0, 0]));
    assert_panics("does not have rank 1", || x.clone().into_dimensionality::<Ix1>());
}
