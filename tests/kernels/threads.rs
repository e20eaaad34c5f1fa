//! Threads change neither the bits nor the allocations.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use tensorops::ndarray::{Array2, ArrayD};
use tensorops::prelude::*;

/// Steps that are shared by rows, by columns, by batches, by parts of a sum and by blocks of a permute.
const CASES: &[(&str, &[&[usize]])] = &[
    ("ik,kj->ij", &[&[610, 530], &[530, 170]]),
    ("ik,jk->ij", &[&[96, 64], &[80, 64]]),
    ("ki,kj->ij", &[&[20011, 12], &[20011, 9]]),
    ("bik,bkj->jbi", &[&[300, 9, 11], &[300, 11, 13]]),
    ("abc,cab->", &[&[61, 67, 71], &[71, 61, 67]]),
    ("abc->cba", &[&[61, 67, 71]]),
    ("ab,bsc,csd->ad", &[&[90, 80], &[80, 2, 100], &[100, 2, 70]]),
];

fn operands(shapes: &[&[usize]]) -> Vec<ArrayD<f64>> {
    let rng = &mut SmallRng::seed_from_u64(1);
    shapes
        .iter()
        .map(|&shape| ArrayD::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0)))
        .collect()
}

#[test]
fn the_same_bits_on_any_number_of_threads() {
    let pools =
        [1, 2, 5].map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    for (spec, shapes) in CASES {
        let operands = operands(shapes);
        for kernel in Kernel::available().filter(|&kernel| kernel != Kernel::Loops) {
            let run = || Context::new().with_kernel(kernel).einsum(spec, &operands).unwrap();
            let outside = run();
            for pool in &pools {
                assert!(
                    pool.install(run).as_slice() == outside.as_slice(),
                    "{spec} on {kernel:?} and {pool:?}"
                );
            }
        }
    }
}

/// The first of these short statements runs alone, and those that follow it closely on threads.
#[test]
fn a_burst_has_the_bits_of_one_thread() {
    let alone = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for n in (56..=144).step_by(8) {
        let operands = operands(&[&[n, n], &[n, n]]);
        let run = || einsum("ik,kj->ij", &operands).unwrap();
        let (expected, burst) = (alone.install(run), [(); 50].map(|()| run()));
        assert!(burst.iter().all(|product| product.as_slice() == expected.as_slice()), "{n}");
    }
}

#[test]
fn many_callers_at_once() {
    let inputs: Vec<_> = CASES.iter().map(|case| operands(case.1)).collect();
    let run = |case: usize| einsum(CASES[case].0, &inputs[case]).unwrap();
    let alone: Vec<_> = (0..CASES.len()).map(run).collect();
    let check = |turn: usize| {
        assert!(run(turn % CASES.len()).as_slice() == alone[turn % CASES.len()].as_slice())
    };
    std::thread::scope(|scope| {
        // More than can have helpers at once.
        for first in 0..10 {
            scope.spawn(move || (first..first + 12).for_each(check));
        }
        (0..60).into_par_iter().for_each(check);
    });
}

#[test]
fn a_repeated_call_in_place_allocates_nothing() {
    let pool = ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    for n in [3, 40, 450] {
        let (a, mut c) = (Array2::<f64>::ones((n, n)), Array2::<f64>::zeros((n, n)));
        let mut context = Context::new();
        let mut call = || {
            tensor!(#[with(&mut context)] c[i,l] = a[i,j] * a[k,j] * a[l,k]);
            tensorcontract(c.at_mut("ij"), a.at("ki"), a.at("jk"), 1.0, 1.0).unwrap();
        };
        let allocations = pool.install(|| {
            call();
            allocation_counter::measure(|| (0..3).for_each(|_| call())).count_total
        });
        assert_eq!(allocations, 0);
        assert_eq!(c[[n - 1, 0]], (n * n + n) as f64);
    }
}
