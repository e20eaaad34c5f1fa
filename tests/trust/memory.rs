//! Caches and pools stay bounded, and can be emptied. Each test has a process to itself.

use std::sync::Barrier;

use peak_alloc::PeakAlloc;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tensorops::ndarray::{Array1, Array2, s};
use tensorops::release_memory;
use tensorops_ad::prelude::*;

use crate::process::launched;
use crate::scaled;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const MIB: usize = 1 << 20;
/// What docs/limits.md allows the shared pool, and each thread.
const SHARED: usize = 512 * MIB;
const EACH_THREAD: usize = 32 * MIB;
const THREADS: usize = 4;

/// Runs `test` alone in a process, and checks that `release_memory` gives back what it leaves.
fn alone(test: impl FnOnce()) {
    launched(&[vec![]], || {
        rayon::ThreadPoolBuilder::new().num_threads(THREADS).build_global().unwrap();
        let before = ALLOCATOR.current_usage();
        test();
        release_memory();
        let left = ALLOCATOR.current_usage().saturating_sub(before);
        assert!(left < MIB / 8, "{left} bytes are left");
    });
}

/// One call, on shapes and strides that seldom recur. `counts[[i, j]]` is `j`.
fn call(seed: u64, counts: &Array2<f64>) {
    let rng = &mut SmallRng::seed_from_u64(seed);
    let [l, m, n, o] = [(); 4].map(|()| rng.random_range(1..24));
    let [a, b, c] = [(l, m), (m, n), (n, o)].map(|(rows, columns)| {
        let step = rng.random_range(1..4);
        counts.slice(s![..rows * step; step, ..columns])
    });
    let sum_below = |end: usize| (end * (end - 1) / 2) as f64;
    let product = match seed % 5 {
        0 => tensor!([i,l] := a[i,j] * b[j,k] * c[k,l]).into_dyn(),
        1 => einsum("ij,jk,kl", [a, b, c]).unwrap(),
        2 => {
            let own = seed as i64 + 2;
            ncon([a, b, c], &[[-1, 1], [1, own], [own, -2]]).unwrap()
        }
        3 => Plan::new("ij,jk,kl", &[a.shape(), b.shape(), c.shape()])
            .unwrap()
            .run([a, b, c])
            .unwrap(),
        _ => {
            let x = Var::new(c.to_owned());
            let y = tensor!([i,l] := a[i,j] * b[j,k] * x[k,l]);
            let gradient = y.sum().backward().wrt(&x)[[n - 1, 0]];
            assert_eq!(gradient, (l * (n - 1)) as f64 * sum_below(m));
            y.into_value().into_dyn()
        }
    };
    let row = Array1::from_shape_fn(o, |l| sum_below(m) * sum_below(n) * l as f64);
    assert_eq!(product, row.broadcast((l, o)).unwrap().into_dyn(), "seed {seed}");
}

#[test]
fn calls_with_changing_shapes_hold_steady_memory() {
    alone(|| {
        let counts = &Array2::from_shape_fn((72, 24), |(_, j)| j as f64);
        let each = scaled(20_000) / (2 * THREADS as u64);
        let share = |number: u64| number * each..(number + 1) * each;
        std::thread::scope(|scope| {
            let spawn =
                |thread| scope.spawn(move || share(thread).for_each(|seed| call(seed, counts)));
            let callers: Vec<_> = (0..THREADS as u64).map(spawn).collect();
            let rest = share(THREADS as u64).start..share(2 * THREADS as u64).start;
            rest.into_par_iter().for_each(|seed| call(seed, counts));
            // Only `join` waits for a thread to free its own caches: the end of a scope does not.
            callers.into_iter().for_each(|caller| caller.join().unwrap());
        });
        let peak = ALLOCATOR.peak_usage();
        println!("at most {} MiB", peak / MIB);
        assert!(peak < 2 * THREADS * EACH_THREAD);
    });
}

#[test]
fn one_threads_caches_fill_up_and_stop_growing() {
    alone(|| {
        let counts = &Array2::from_shape_fn((72, 24), |(_, j)| j as f64);
        (0..scaled(30_000)).for_each(|seed| call(seed, counts));
        let peak = ALLOCATOR.peak_usage();
        println!("at most {} MiB", peak / MIB);
        assert!(peak < EACH_THREAD);
    });
}

#[test]
fn idle_threads_retain_a_bounded_amount() {
    alone(|| {
        let callers = 12;
        let (idle, measured) = (&Barrier::new(callers + 1), &Barrier::new(callers + 1));
        let retained = std::thread::scope(|scope| {
            let spawn = |caller: usize| {
                scope.spawn(move || {
                    // Intermediates of 64 MiB and more, which together exceed the pool.
                    let x = Array1::<f64>::ones(2900 + 20 * caller);
                    let value = try_tensor!(((x[a] * x[b]) * x[a]) * x[b]);
                    idle.wait();
                    measured.wait();
                    assert_eq!(value, Ok(x.len().pow(2) as f64));
                })
            };
            let threads: Vec<_> = (0..callers).map(spawn).collect();
            idle.wait();
            let retained = ALLOCATOR.current_usage();
            release_memory();
            let released = ALLOCATOR.current_usage();
            measured.wait();
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            [retained, released]
        });
        println!("retained and left: {retained:?}");
        assert!(retained[0] < SHARED + callers * MIB && retained[1] < callers * MIB);
    });
}

#[test]
fn a_context_frees_its_workspace_when_dropped() {
    alone(|| {
        let (x, mut context) = (Array1::<f64>::ones(1024), Context::new());
        assert_eq!(
            tensor!(
                #[with(&mut context)]
                ((x[a] * x[b]) * x[a])
                    * x[b]
            ),
            1024.0 * 1024.0
        );
        drop(context);
        assert!(ALLOCATOR.current_usage() < MIB);
    });
}
