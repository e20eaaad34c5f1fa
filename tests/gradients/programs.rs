//! Random programs that mix views, writes and contractions, beside the same steps on plain arrays.

use rand::prelude::*;
use tensorops_ad::ndarray::{self, ArrayD, Axis, Ix0, IxDyn, Slice, SliceInfo, SliceInfoElem};
use tensorops_ad::prelude::*;

use crate::rule::{Random, assert_close};

/// A `Var`, and the array that it should equal.
type Twin = (Var<Complex64, IxDyn>, ArrayD<Complex64>);

fn reshaped(array: &ArrayD<Complex64>, shape: &[usize]) -> ArrayD<Complex64> {
    array.to_shape(shape).unwrap().into_owned()
}

fn cuts(rng: &mut StdRng, shape: &[usize]) -> SliceInfo<Vec<SliceInfoElem>, IxDyn, IxDyn> {
    let cut = |&extent: &usize| match rng.random_range(0..4) {
        0 if extent > 0 => SliceInfoElem::from(rng.random_range(0..extent)),
        1 => Slice::from(rng.random_range(0..=extent / 2)..).into(),
        _ => Slice::new(0, None, *[1, -1, 2, -2].choose(rng).unwrap()).into(),
    };
    Vec::from_iter(shape.iter().map(cut)).try_into().unwrap()
}

/// A tensor of `shape`, from elements of `source`.
fn drawn_from(rng: &mut StdRng, (var, array): &Twin, shape: &[usize]) -> Twin {
    if array.is_empty() {
        return (Var::zeros(shape), ArrayD::zeros(shape));
    }
    let places = (0..shape.iter().product()).map(|_| rng.random_range(0..array.len()));
    let places: Vec<usize> = places.collect();
    let picked = array.flatten().select(Axis(0), &places).into_dyn();
    (var.flatten().select(0, &places).reshape(shape), reshaped(&picked, shape))
}

fn step(rng: &mut StdRng, (mut var, mut array): Twin, other: &Twin) -> Twin {
    let (shape, rank) = (array.shape().to_vec(), array.ndim());
    let mut order: Vec<usize> = (0..rank).collect();
    order.shuffle(rng);
    let shuffled: Vec<usize> = order.iter().map(|&axis| shape[axis]).collect();
    let (axis, cuts) = (rng.random_range(0..rank.max(1)), cuts(rng, &shape));
    match rng.random_range(0..12) {
        0 => (var.adjoint(), array.t().mapv(|z| z.conj())),
        1 => (var.permuted_axes(&order), array.permuted_axes(order)),
        2 => (var.slice(&cuts), array.slice(&cuts).to_owned()),
        3 => (var.reshape(&shuffled), reshaped(&array, &shuffled)),
        4 if rank < 4 => {
            let wider = [&[2], &shape[..]].concat();
            (var.broadcast(&wider), array.broadcast(wider).unwrap().to_owned())
        }
        5 => (var.diag().into_dyn(), array.diag().to_owned().into_dyn()),
        6 => {
            let part = drawn_from(rng, other, array.slice(&cuts).shape());
            var.assign_slice(&cuts, part.0.im());
            array.slice_mut(&cuts).assign(&part.1.mapv(|z| z.im.into()));
            (var, array)
        }
        7 if rank > 0 => {
            let views = [array.view(), array.view()];
            (
                Var::concatenate(axis, [&var, &var]),
                ndarray::concatenate(Axis(axis), &views).unwrap(),
            )
        }
        8 if rank > 0 => (var.sum_axis(axis), array.sum_axis(Axis(axis))),
        9 => {
            let (a, beta) = (drawn_from(rng, other, &shuffled), drawn_from(rng, other, &[]));
            let factor = beta.0.into_dimensionality::<Ix0>();
            tensoradd(var.at_mut(0..rank), a.0.at(&order).conj(), 0.5, factor).unwrap();
            array *= beta.1[[]];
            array.view_mut().permuted_axes(order).zip_mut_with(&a.1, |c, a| *c += 0.5 * a.conj());
            (var, array)
        }
        10 => {
            let scaled = checkpoint(&(var, &other.0), |(x, y)| x.conj() * y.sum().sin().re().cos());
            (scaled.unwrap(), array.mapv(|z| z.conj() * other.1.sum().sin().re.cos()))
        }
        _ => {
            let factor = drawn_from(rng, other, &shape);
            var *= factor.0;
            (var, array * factor.1)
        }
    }
}

/// Each step may write into a clone of an earlier result, or into its only owner.
fn run(seed: u64, inputs: &[Var<Complex64, IxDyn>]) -> Var<f64, Ix0> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let twin = |input: &Var<_, _>| (input * 0.25, &input.value() * 0.25);
    let mut pool: Vec<Twin> = inputs.iter().map(twin).collect();
    for _ in 0..8 {
        let place = rng.random_range(0..pool.len());
        let own =
            if pool.len() > 2 && rng.random() { pool.remove(place) } else { pool[place].clone() };
        let other = pool.choose(rng).unwrap();
        pool.push(step(rng, own, other));
    }
    let weights = &mut Random::new(seed);
    let term = |(var, array): &Twin| {
        assert_close(&var.value(), array);
        (var * weights.array::<Complex64, _>(array.shape())).re().sin().sum()
    };
    pool.iter().map(term).sum()
}

#[test]
fn random_programs_have_the_right_values_and_derivatives() {
    for seed in 0..60 {
        let (rng, random) = (&mut StdRng::seed_from_u64(!seed), &mut Random::new(seed));
        let inputs = [(); 2].map(|()| {
            let shape =
                (0..rng.random_range(0..4)).map(|_| *[0, 1, 2, 2, 2, 3, 3].choose(rng).unwrap());
            random.var::<Complex64, _>(Vec::from_iter(shape))
        });
        gradcheck(|inputs| run(seed, inputs), &inputs)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}
