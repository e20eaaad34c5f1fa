//! Random networks and operands, and their values and costs by plain loops.

use std::collections::BTreeSet;
use std::ops::{Add, Mul};

use rand::{Rng, SeedableRng, rngs::StdRng};
use tensorops::ndarray::{ArrayD, Dimension, indices};
use tensorops::num_traits::{One, Zero};
use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

/// Up to 7 labels on 1 to 14 tensors: hyperedges, diagonals, lone labels and loose parts all occur.
pub fn random_network(seed: u64) -> Labels {
    let mut rng = StdRng::seed_from_u64(seed);
    let labels = rng.random_range(1..=7);
    let tensor = |rng: &mut StdRng| {
        (0..rng.random_range(0..=3)).map(|_| rng.random_range(0..labels)).collect()
    };
    let inputs: Vec<Vec<usize>> = (0..rng.random_range(1..=14)).map(|_| tensor(&mut rng)).collect();
    let held: BTreeSet<usize> = inputs.iter().flatten().copied().collect();
    let output = held.into_iter().rev().filter(|_| rng.random_bool(0.3)).collect();
    let lowest = usize::from(!seed.is_multiple_of(16));
    let extents =
        (0..labels).map(|_| [0, 1, 2, 2, 3, 4, 5, 7][rng.random_range(lowest..8)]).collect();
    Labels { inputs, output, extents }
}

pub fn shape(labels: &Labels, own: &[usize]) -> Vec<usize> {
    own.iter().map(|&label| labels.extents[label]).collect()
}

pub fn operands<T>(labels: &Labels, mut element: impl FnMut(&mut StdRng) -> T) -> Vec<ArrayD<T>> {
    let rng = &mut StdRng::seed_from_u64(7);
    let array =
        |own: &Vec<usize>| ArrayD::from_shape_simple_fn(shape(labels, own), || element(rng));
    labels.inputs.iter().map(array).collect()
}

pub fn real(rng: &mut StdRng) -> f64 {
    rng.random_range(-0.5..1.0)
}

pub fn complex(rng: &mut StdRng) -> Complex64 {
    Complex64::new(real(rng), real(rng))
}

pub fn integer(rng: &mut StdRng) -> i64 {
    rng.random_range(-2..=3)
}

/// A number that is not negative, as its logarithm.
#[derive(Clone, Copy)]
pub struct LogSum(pub f64);

impl Add for LogSum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (high, low) = (self.0.max(other.0), self.0.min(other.0));
        Self(if low.is_finite() { high + (low - high).exp().ln_1p() } else { high })
    }
}

impl Mul for LogSum {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl)]
    fn mul(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Zero for LogSum {
    fn zero() -> Self {
        Self(f64::NEG_INFINITY)
    }

    fn is_zero(&self) -> bool {
        self.0 == f64::NEG_INFINITY
    }
}

impl One for LogSum {
    fn one() -> Self {
        Self(0.0)
    }
}

pub fn contract<T: Copy + Zero + One>(labels: &Labels, operands: &[ArrayD<T>]) -> ArrayD<T> {
    let held = |label| labels.inputs.iter().any(|own| own.contains(&label));
    let ranges = (0..labels.extents.len()).map(|l| if held(l) { labels.extents[l] } else { 1 });
    let mut result = ArrayD::zeros(shape(labels, &labels.output));
    for values in indices(Vec::from_iter(ranges)) {
        let at = |own: &[usize]| Vec::from_iter(own.iter().map(|&label| values.slice()[label]));
        let factors = labels.inputs.iter().zip(operands).map(|(own, a)| a[&at(own)[..]]);
        let sum = &mut result[&at(&labels.output)[..]];
        *sum = *sum + factors.fold(T::one(), |product, x| product * x);
    }
    result
}

/// The multiplications of an order, and the elements of its largest result.
pub fn cost(labels: &Labels, pairs: &[[usize; 2]]) -> (f64, f64) {
    let mut live: Vec<BTreeSet<usize>> =
        labels.inputs.iter().map(|own| own.iter().copied().collect()).collect();
    let volume =
        |set: &BTreeSet<usize>| set.iter().map(|&l| labels.extents[l] as f64).product::<f64>();
    let (mut multiplications, mut largest) = (0.0, 0.0_f64);
    for &pair in pairs {
        let [a, b] = pair.map(|tensor| std::mem::take(&mut live[tensor]));
        let needed =
            |l: &usize| labels.output.contains(l) || live.iter().any(|set| set.contains(l));
        let result: BTreeSet<usize> = a.union(&b).copied().filter(needed).collect();
        multiplications += volume(&(&result | &(&a & &b)));
        largest = largest.max(volume(&result));
        live.push(result);
    }
    (multiplications, largest)
}

#[track_caller]
pub fn assert_close<T: Copy + Into<Complex64>>(got: &ArrayD<T>, expected: &ArrayD<T>) {
    assert_eq!(got.shape(), expected.shape());
    let scale = expected.iter().map(|&x| x.into().norm()).fold(0.0, f64::max);
    for (&got, &expected) in got.iter().zip(expected) {
        let (got, expected): (Complex64, Complex64) = (got.into(), expected.into());
        assert!((got - expected).norm() <= 1e-10 * scale, "{got} is not {expected}");
    }
}

pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.unwrap().install(work)
}
