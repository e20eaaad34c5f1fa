//! What capped runs really allocate. Each test has a process to itself, to be counted alone.

use std::sync::Mutex;

use peak_alloc::PeakAlloc;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tensorops::ndarray::{Array1, Array2, ArrayD, Ix0, arr0};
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

/// Tensors of up to four axes, with odd extents and open labels.
fn awkward_network(rng: &mut StdRng) -> Labels {
    let extents: Vec<usize> =
        (0..7).map(|_| [2, 7, 7, 16, 23, 37, 50][rng.random_range(0..7)]).collect();
    let tensor =
        |rng: &mut StdRng| (0..rng.random_range(2..=4)).map(|_| rng.random_range(0..7)).collect();
    let inputs: Vec<Vec<usize>> = (0..rng.random_range(2..=9)).map(|_| tensor(rng)).collect();
    let mut output: Vec<usize> = (0..7).filter(|l| inputs.concat().contains(l)).collect();
    output.shuffle(rng);
    output.truncate(rng.random_range(0..=4));
    Labels { inputs, output, extents }
}

/// An einsum string with the labels `a` to `g`.
fn lettered(spec: &str, extents: [usize; 7]) -> Labels {
    let labels = |own: &str| own.bytes().map(|c| usize::from(c - b'a')).collect();
    let (inputs, output) = spec.split_once("->").unwrap();
    let inputs = inputs.split(',').map(labels).collect();
    Labels { inputs, output: labels(output), extents: extents.to_vec() }
}

/// Runs a plan in several ways, and returns how many of them it took on. A plan of more than
/// `most_work` multiplications is left out.
fn runs_within(labels: &Labels, cap: usize, threads: usize, most_work: f64) -> usize {
    let plan = labels.network().search().steps(3000).max_bytes::<f64>(cap).plan();
    let is_quick = |plan: &Plan| plan.multiplications() + 2e5 * plan.slices() < most_work;
    let Some(plan) = plan.ok().filter(is_quick) else { return 0 };
    let filled = |own: &Vec<usize>| ArrayD::from_elem(loops::shape(labels, own), 0.5);
    let operands: Vec<_> = labels.inputs.iter().map(filled).collect();
    let reversed = |own: &Vec<usize>| filled(&own.iter().rev().copied().collect()).reversed_axes();
    let transposed: Vec<_> = labels.inputs.iter().map(reversed).collect();
    let target = Mutex::new(reversed(&labels.output));
    let singles: Vec<_> = operands.iter().map(|a| a.mapv(|x| x as f32)).collect();
    let complex = Mutex::new(filled(&labels.output).mapv(Complex64::from));
    let ways: [&(dyn Fn() -> Result<(), Error> + Sync); 6] = [
        &|| plan.run(&operands).map(drop),
        &|| plan.run_into(&mut *target.lock().unwrap(), &transposed),
        &|| plan.run_scaled(&operands).map(drop),
        &|| plan.run_scaled(&transposed).map(drop),
        &|| plan.run(&singles).map(drop),
        &|| plan.run_into(&mut *complex.lock().unwrap(), &operands),
    ];
    let within = |(way, run): &(usize, _)| {
        let (outcome, bytes): (Result<(), Error>, _) = peak(threads, run);
        let Labels { inputs, output, extents } = labels;
        assert!(bytes <= cap, "way {way}: {bytes} of {cap}, {inputs:?} {output:?} {extents:?}");
        outcome.is_ok()
    };
    ways.into_iter().enumerate().filter(within).count()
}

#[test]
fn random_plans_keep_within_small_caps() {
    launched(&[vec![]], || {
        let labels = lettered("ed,cfbe,gg,bbf,ce,ed,ef,abed,bae->cgad", [37, 23, 7, 7, 50, 23, 37]);
        assert!(runs_within(&labels, 1_585_224, 1, f64::INFINITY) > 0);

        let trial = |seed| {
            let rng = &mut StdRng::seed_from_u64(seed);
            let labels = awkward_network(rng);
            let result = 8 * loops::shape(&labels, &labels.output).iter().product::<usize>();
            let cap = result + f64::exp2(rng.random_range(16.0..20.5)) as usize;
            if result > 1 << 21 { 0 } else { runs_within(&labels, cap, 1 + seed as usize % 3, 1e8) }
        };
        assert!((0..150).map(trial).sum::<usize>() > 200);
    });
}

/// On transposed operands these plans' own steps have tables that are larger than the cap.
#[test]
fn measuring_a_run_keeps_within_the_cap() {
    launched(&[vec![]], || {
        for (spec, extents, cap) in [
            ("cdc,gdec,aae->d", [7, 16, 7, 23, 7, 16, 23], 136_160),
            ("bacf,dda->cdaf", [7, 16, 23, 2, 16, 16, 37], 154_926),
            ("abc,db,gd->c", [23, 50, 50, 7, 37, 16, 50], 269_354),
            ("cdg,agdc,fe->", [23, 2, 23, 7, 37, 23, 7], 116_348),
        ] {
            let labels = lettered(spec, extents);
            assert!(runs_within(&labels, cap, 1, f64::INFINITY) > 0);
        }
    });
}

#[test]
fn a_loop_of_runs_that_cut_finer_keeps_within_the_cap() {
    launched(&[vec![]], || {
        let (labels, cap) =
            (Labels::closed(vec![vec![0, 1], vec![1, 2], vec![2, 0]], 100), 1 << 18);
        let plan = capped(&labels, cap).unwrap();
        let operands = loops::operands(&labels, loops::complex);
        let expected = loops::contract(&labels, &operands);
        let run = |_| assert_close(&plan.run(&operands).unwrap(), &expected);
        let ((), bytes) = peak(1, || (0..200).for_each(run));
        assert!(bytes <= cap, "{bytes} bytes");
    });
}

/// Some run is the one that finds the cache's tables full.
#[test]
fn the_cap_holds_however_many_plans_the_thread_has_cached() {
    launched(&[vec![]], || {
        let (x, cap) = (Array1::from_elem(3, 2.0), 48 << 10);
        let network = Network::from_einsum("i,i->", &[x.shape(); 2]).unwrap();
        for _ in 0..8000 {
            let plan = network.search().steps(0).max_bytes::<f64>(cap).plan().unwrap();
            ALLOCATOR.reset_peak_usage();
            let before = ALLOCATOR.current_usage();
            assert_eq!(plan.run([&x; 2]).unwrap()[[]], 12.0);
            let bytes = ALLOCATOR.peak_usage() - before;
            assert!(bytes <= cap, "{bytes} bytes");
        }
    });
}

#[test]
fn the_cap_holds_when_every_number_needs_an_exponent() {
    launched(&[vec![]], || {
        let (labels, cap) =
            (Labels::closed(vec![vec![0, 1], vec![1, 2], vec![2, 0]], 100), 1 << 20);
        let diagonal = |first: f64| {
            let entry = |i: usize| if i == 0 { first } else { 1.0 / first };
            Array2::from_diag(&Array1::from_shape_fn(100, entry))
        };
        let operands = [2_f64.powi(900), 2_f64.powi(-900), 1.0].map(diagonal);
        let plan = capped(&labels, cap).unwrap();
        assert_within(cap, &arr0(100.0).into_dyn(), || {
            let scaled = plan.run_scaled(&operands).unwrap();
            scaled.mantissa * f64::exp2(scaled.exponent as f64)
        });
        let error = capped(&labels, cap / 2).unwrap().run_scaled(&operands).unwrap_err();
        assert!(error.to_string().contains("search again with a larger cap"), "{error}");
    });
}

/// Sliced labels stay among a tensor's axes, so small tensors can have long lists.
#[test]
fn the_cap_holds_for_intermediates_of_many_axes() {
    launched(&[vec![]], || {
        let mut labels = Labels::lattice(12, 1);
        labels.extents.iter_mut().step_by(8).for_each(|extent| *extent = 2);
        for labels in [labels, Labels { extents: vec![1; 225], ..Labels::regular(150, 0) }] {
            let caps = std::iter::successors(Some(1 << 18), |cap| Some(cap + cap / 16));
            assert!(caps.take(40).map(|cap| runs_within(&labels, cap, 1, 1e8)).sum::<usize>() > 0);
        }
    });
}
