//! What capped runs really allocate. Each test has a process to itself, to be counted alone.

use peak_alloc::PeakAlloc;
use tensorops::ndarray::{ArrayD, Ix0};
use tensorops::{ErrorKind, release_memory};
use tensorops_ad::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::circuit;
use crate::loops::{self, assert_close, on_threads};
use crate::process::launched;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// The most bytes that `work` holds at once, with nothing cached or pooled beforehand.
fn peak<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> (R, usize) {
    on_threads(threads, || {
        release_memory();
        ALLOCATOR.reset_peak_usage();
        let before = ALLOCATOR.current_usage();
        (work(), ALLOCATOR.peak_usage() - before)
    })
}

fn capped(labels: &Labels, cap: usize) -> Result<Plan, Error> {
    labels.network().search().steps(300_000).max_bytes::<f64>(cap).plan()
}

#[track_caller]
fn assert_within<T: Scalar + Into<Complex64>>(
    cap: usize,
    expected: &ArrayD<T>,
    run: impl Fn() -> ArrayD<T> + Sync,
) {
    for threads in [1, 5] {
        let (value, bytes) = peak(threads, &run);
        println!("{bytes} of {cap} bytes on {threads} thread(s)");
        assert!(bytes <= cap);
        assert_close(&value, expected);
    }
}

#[test]
fn a_cap_bounds_the_peak() {
    launched(&[vec![]], || {
        let gates = circuit::random_circuit(5, 18, 0);
        let circuit = Labels::closed(circuit::amplitude(&gates, &[false; 25]).1, 2);
        let triangle = Labels {
            inputs: vec![vec![0, 1, 2], vec![2, 3, 4], vec![4, 5, 0], vec![1, 3, 6]],
            output: vec![6, 5],
            extents: vec![31, 29, 17, 37, 23, 41, 13],
        };
        let cases = [(Labels::lattice(6, 7), 1 << 21), (circuit, 6 << 20), (triangle, 1 << 19)];
        for (labels, cap) in cases {
            let operands = loops::operands(&labels, loops::real);
            let whole = labels.network().search().steps(300_000).plan().unwrap();
            let (expected, uncapped) = peak(1, || whole.run(&operands).unwrap());
            let plan = capped(&labels, cap).unwrap();
            println!("{uncapped} bytes uncapped, {} slices", plan.slices());
            assert!(uncapped > cap && plan.slices() > 1.0);
            assert_within(cap, &expected, || plan.run(&operands).unwrap());
        }
    });
}

#[test]
fn the_cap_holds_for_runs_that_the_search_did_not_foresee() {
    launched(&[vec![]], || {
        let (labels, cap) = (Labels::lattice(6, 7), 6 << 20);
        let plan = capped(&labels, cap).unwrap();
        let mut operands = loops::operands(&labels, loops::complex);
        operands.iter_mut().for_each(|a| a.swap_axes(0, 1));
        let expected = labels.network().search().plan().unwrap().run(&operands).unwrap();
        assert_within(cap, &expected, || plan.run(&operands).unwrap());
        assert_within(cap, &expected, || {
            let scaled = plan.run_scaled(&operands).unwrap();
            scaled.mantissa * f64::exp2(scaled.exponent as f64)
        });
        // This kernel packs into megabytes of its own.
        let context = || Context::new().with_kernel(Kernel::MatrixMultiply);
        let error = capped(&labels, cap / 4)
            .unwrap()
            .runner()
            .context(&mut context())
            .run(&operands)
            .unwrap_err();
        assert!(error.to_string().contains("past its cap of 1572864"), "{error}");
        let (cap, plan) = (2 * cap, capped(&labels, 2 * cap).unwrap());
        assert_within(cap, &expected, || {
            plan.runner().context(&mut context()).run(&operands).unwrap()
        });
    });
}

#[test]
fn a_cap_that_cannot_be_met_names_one_that_can() {
    launched(&[vec![]], || {
        for seed in 0..40 {
            let labels = loops::random_network(seed);
            let error = capped(&labels, 100).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::TooLarge);
            let text = error.to_string();
            let least = text.split("at least ").nth(1).and_then(|rest| rest.split(' ').next());
            let least: usize = least.unwrap().parse().unwrap();
            let (plan, operands) =
                (capped(&labels, least).unwrap(), loops::operands(&labels, loops::real));
            assert_within(least, &loops::contract(&labels, &operands), || {
                plan.run(&operands).unwrap()
            });
        }
        let outer = Network::from_einsum("a,b->ab", &[&[1 << 20], &[1 << 20]]).unwrap();
        let error = outer.search().max_bytes::<f32>(1 << 30).plan().unwrap_err();
        assert!(error.to_string().contains("at least 43980465"), "{error}");
    });
}

#[test]
fn caps_near_the_least_hold_for_hundreds_of_tensors() {
    launched(&[vec![]], || {
        let chain = Labels::closed((0..500).map(|i| vec![i, (i + 1) % 500]).collect(), 3);
        for labels in [chain, Labels::lattice(12, 2), Labels::independent_sets(100, 0)] {
            let operands = loops::operands(&labels, |rng| 0.25 + loops::real(rng) / 4.0);
            let expected = labels.network().search().plan().unwrap().run(&operands).unwrap();
            let caps = std::iter::successors(Some(1 << 18), |cap| Some(cap + cap / 8));
            let quick = |cap| labels.network().search().steps(30_000).max_bytes::<f64>(cap).plan();
            let mut plans = caps.filter_map(|cap| Some((cap, quick(cap).ok()?)));
            let (cap, plan) = plans.find(|(_, plan)| plan.slices() <= 64.0).unwrap();
            assert_within(cap, &expected, || plan.run(&operands).unwrap());
        }
    });
}

#[test]
fn a_backward_pass_stays_within_four_times_the_cap() {
    launched(&[vec![]], || {
        let (labels, cap) = (Labels::lattice(6, 9), 8 << 20);
        let operands: Vec<_> =
            loops::operands(&labels, loops::real).into_iter().map(Var::new).collect();
        let gradient = |plan: &Plan| {
            let value = plan.run(&operands).unwrap().into_dimensionality::<Ix0>();
            value.backward().wrt(&operands[14]).to_owned()
        };
        let (expected, uncapped) = peak(1, || gradient(&labels.network().search().plan().unwrap()));
        assert!(uncapped > 6 * cap);
        let plan = capped(&labels, cap).unwrap();
        assert_within(4 * cap, &expected, || gradient(&plan));
    });
}
