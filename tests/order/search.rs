//! The quality, budget and repeatability of the search.

use std::ops::ControlFlow;
use std::time::Duration;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tensorops::ErrorKind;
use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::loops::{cost, on_threads};

/// The ascending superoperator of the ternary MERA: an operator between two layers, each of a
/// disentangler and two isometries.
fn ternary_mera() -> Labels {
    let (top, bottom) = ([0, 1], [2, 3]);
    let (outer, [middle, middle_below], middle_right) = ([4, 5], [6, 7], 8);
    let (inner, inner_below, [site, site_below], next_site) = ([9, 10], [11, 12], [13, 14], 15);
    let inputs = vec![
        vec![top[0], outer[0], middle, inner[0]],
        vec![top[1], inner[1], middle_right, outer[1]],
        vec![inner[0], inner[1], site, next_site],
        vec![middle, site, middle_below, site_below],
        vec![inner_below[0], inner_below[1], site_below, next_site],
        vec![bottom[0], outer[0], middle_below, inner_below[0]],
        vec![bottom[1], inner_below[1], middle_right, outer[1]],
    ];
    Labels { output: [top, bottom].concat(), ..Labels::closed(inputs, 10) }
}

/// The optimum is from Pfeifer, Haegeman and Verstraete, arXiv:1304.6112.
#[test]
fn the_exact_search_finds_the_optimum_of_the_ternary_mera() {
    let plan = ternary_mera().network().search().exact().plan().unwrap();
    assert_eq!(plan.polynomial(&[("χ", 10)]), "2 χ^8 + 2 χ^7 + 2 χ^6");
}

#[test]
fn an_exact_search_beyond_reach_is_an_error() {
    let (large, hard) = (Labels::regular(200, 0).network(), Labels::regular(40, 0).network());
    for search in [large.search(), hard.search().steps(1000)] {
        assert_eq!(search.exact().plan().unwrap_err().kind(), ErrorKind::TooLarge);
    }
}

/// The textbook recurrence for a chain of matrices gives the optimum.
#[test]
fn annealing_solves_a_shuffled_matrix_chain() {
    let (n, mut rng) = (60, StdRng::seed_from_u64(1));
    let extents: Vec<usize> = (0..=n).map(|_| rng.random_range(5..200)).collect();
    let mut least = vec![vec![0; n + 1]; n + 1];
    for (i, j) in (2..=n).flat_map(|length| (0..=n - length).map(move |i| (i, i + length))) {
        let split = |k: usize| least[i][k] + least[k][j] + extents[i] * extents[k] * extents[j];
        least[i][j] = (i + 1..j).map(split).min().unwrap();
    }
    let mut inputs: Vec<_> = (0..n).map(|i| vec![i, i + 1]).collect();
    inputs.shuffle(&mut rng);
    let network = Network::new(&inputs, &[0, n], &extents).unwrap();
    let plan = network.search().steps(1_000_000).plan().unwrap();
    assert_eq!(plan.multiplications(), least[0][n] as f64);
}

#[test]
fn annealing_beats_a_sweep_of_a_shuffled_lattice() {
    let mut labels = Labels::lattice(12, 2);
    let row_by_row: Vec<_> = (1..144).map(|k| [if k == 1 { 0 } else { 142 + k }, k]).collect();
    let sweep = cost(&labels, &row_by_row).0;
    labels.inputs.shuffle(&mut StdRng::seed_from_u64(1));
    let plan = labels.network().search().steps(1_000_000).plan().unwrap();
    assert!(cost(&labels, plan.pairs()).0 < sweep);
}

#[test]
fn steps_and_a_seed_give_one_plan_on_any_threads() {
    let network = Labels::independent_sets(100, 1).network();
    let plan = |seed| {
        network.search().steps(2_000_000).max_bytes::<f64>(1 << 22).seed(seed).plan().unwrap()
    };
    let [one, three, other] =
        [(1, 5), (3, 5), (1, 6)].map(|(threads, seed)| on_threads(threads, || plan(seed)));
    assert_eq!((one.pairs(), one.sliced_labels()), (three.pairs(), three.sliced_labels()));
    assert_ne!(one.pairs(), other.pairs());
}

#[test]
fn without_a_budget_the_steps_follow_the_cost() {
    let steps = |extent| {
        let mut steps = 0;
        let search = Labels::lattice(7, extent).network().search().progress(|now| {
            steps = now.steps;
            ControlFlow::Continue(())
        });
        let multiplications = search.plan().unwrap().multiplications();
        (steps as f64, multiplications)
    };
    let ((few, _), (many, multiplications)) = (steps(2), steps(8));
    assert!(
        few < 100.0 && many > multiplications / 1e5 && many < multiplications / 1e3,
        "{few} {many}"
    );
}

#[test]
fn the_callback_stops_a_search_with_its_best_plan() {
    let labels = Labels::regular(120, 2);
    for cap in [None, Some(1 << 20)] {
        let mut seen = Vec::new();
        let search = labels.network().search().time(Duration::MAX).progress(|now| {
            seen.push(now.multiplications);
            if seen.len() < 200 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let plan = cap
            .into_iter()
            .fold(search, |search, cap| search.max_bytes::<f64>(cap))
            .plan()
            .unwrap();
        assert!(seen.len() == 200 && seen.is_sorted_by(|a, b| a >= b));
        assert!(cost(&labels, plan.pairs()).0 <= seen[199]);
    }
}

#[test]
fn each_objective_wins_on_its_own_measure() {
    // The cheapest order builds a 40x40 matrix, which the other avoids.
    let network =
        Network::from_einsum("ab,bc,cd,acd->", &[&[40, 2], &[2, 40], &[40, 3], &[40, 40, 3]])
            .unwrap();
    let plan = |objective| network.search().objective(objective).plan().unwrap();
    let [cheap, small, quick] = [
        SearchObjective::Multiplications,
        SearchObjective::LargestIntermediate,
        SearchObjective::Time,
    ]
    .map(plan);
    assert!(cheap.multiplications() < small.multiplications());
    assert!(small.largest_intermediate() < cheap.largest_intermediate());
    assert!(quick.largest_intermediate() < cheap.largest_intermediate());

    // No order of a lattice has a smaller widest tensor than one with a leg for each column.
    let mut lattice = Labels::lattice(8, 3);
    lattice.inputs.shuffle(&mut StdRng::seed_from_u64(1));
    let search = lattice.network().search().objective(SearchObjective::LargestIntermediate);
    assert!(cost(&lattice, search.steps(300_000).plan().unwrap().pairs()).1 <= 3_f64.powi(9));
}

#[test]
fn thousands_of_tensors_and_astronomical_costs_get_a_valid_order() {
    let mut batched = Labels::closed((0..5000).map(|i| vec![0, i + 1, i + 2]).collect(), 2);
    batched.output = vec![0];
    let loose = Labels::closed((0..5000).map(|i| vec![i / 2]).collect(), 3);
    let networks = [
        batched,
        loose,
        Labels::regular(5000, 0),
        Labels::lattice(70, 2),
        Labels::lattice(80, 1 << 14),
    ];
    for labels in networks {
        let plan = labels.network().search().steps(20_000).plan().unwrap();
        let mut used = plan.pairs().concat();
        used.sort_unstable();
        assert_eq!(used, Vec::from_iter(0..2 * labels.inputs.len() - 2));
        assert!(plan.multiplications() >= 5000.0 && !plan.to_string().contains("NaN"));
    }
}

#[test]
fn a_search_that_is_out_of_time_still_meets_its_cap_and_count() {
    let network = Labels::lattice(40, 2).network();
    let search = || network.search().time(Duration::ZERO);
    let capped = search().max_bytes::<f64>(1 << 28).plan().unwrap();
    assert!(8.0 * capped.largest_intermediate() < f64::from(1 << 28));
    let slices = search().min_slices(1 << 30).plan().unwrap().slices();
    assert_eq!(slices, f64::from(1 << 30));
}

#[test]
fn the_callback_is_heard_while_a_given_order_is_cut() {
    let network = Labels::lattice(30, 2).network();
    let order = network.search().steps(0).plan().unwrap();
    let cut = |stops: bool| {
        let mut calls = 0;
        let search = network.search().pairs(order.pairs()).progress(|_| {
            calls += 1;
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let plan = search.max_bytes::<f64>(1 << 24).plan().unwrap();
        assert!(8.0 * plan.largest_intermediate() < f64::from(1 << 24));
        calls
    };
    assert!(cut(false) > 10);
    assert_eq!(cut(true), 1);
}
