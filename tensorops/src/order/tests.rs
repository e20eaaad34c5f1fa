//! The front ends' order against a search of every order, and against the user's constraints.

use std::collections::BTreeSet;

use super::*;

type Labels = BTreeSet<usize>;

struct Case {
    inputs: Vec<Vec<usize>>,
    output: Vec<usize>,
    extents: Vec<usize>,
}

impl Case {
    /// Each label gets up to `most_holders` places, among the inputs and the output.
    fn random(seed: u64, tensors: usize, most_holders: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let labels = rng.usize(tensors..2 * tensors);
        let mut places = vec![Vec::new(); tensors + 1];
        for label in 0..labels {
            places[label % tensors].push(label);
            for _ in 1..rng.usize(2..=most_holders) {
                places[rng.usize(..=tensors)].push(label);
            }
        }
        Self {
            output: places.pop().unwrap(),
            inputs: places,
            extents: (0..labels).map(|_| [1, 2, 2, 3, 7, 30][rng.usize(..6)]).collect(),
        }
    }

    fn choose(&self, constraints: &Constraints) -> Vec<Pair> {
        let inputs: Vec<_> = self.inputs.iter().map(Vec::as_slice).collect();
        choose(&inputs, &self.output, &self.extents, constraints)
    }

    /// The labels that a set of inputs shares with the other inputs and the output.
    fn legs(&self, set: usize) -> Labels {
        let side = |inside| {
            let tensors = (0..self.inputs.len()).filter(move |t| (set >> t & 1 == 1) == inside);
            tensors.flat_map(|t| self.inputs[t].iter().copied())
        };
        let outside: Labels = side(false).chain(self.output.iter().copied()).collect();
        side(true).filter(|label| outside.contains(label)).collect()
    }

    fn step(&self, a: &Labels, b: &Labels) -> u128 {
        a.union(b).map(|&l| self.extents[l] as u128).product()
    }

    fn cost(&self, pairs: &[Pair]) -> u128 {
        let mut sets: Vec<usize> = (0..self.inputs.len()).map(|t| 1 << t).collect();
        let mut cost = 0;
        for &[a, b] in pairs {
            assert_eq!(sets[a] & sets[b], 0);
            cost += self.step(&self.legs(sets[a]), &self.legs(sets[b]));
            sets.push(sets[a] | sets[b]);
        }
        assert_eq!(sets.last(), Some(&((1 << self.inputs.len()) - 1)));
        cost
    }

    fn least_cost(&self) -> u128 {
        let legs: Vec<_> = (0..1 << self.inputs.len()).map(|s| self.legs(s)).collect();
        let mut least = vec![0; legs.len()];
        for set in 1..legs.len() {
            let parts = (1..set).filter(|&part| part & !set == 0 && part < set ^ part);
            let cost = |a: usize| least[a] + least[set ^ a] + self.step(&legs[a], &legs[set ^ a]);
            least[set] = parts.map(cost).min().unwrap_or(0);
        }
        least[legs.len() - 1]
    }
}

#[test]
fn both_exact_searches_match_plain_enumeration() {
    for seed in 0..1500 {
        let case = Case::random(seed, 3 + seed as usize % 7, 2 + seed as usize % 2);
        let least = case.least_cost();
        let chosen = case.cost(&case.choose(&Constraints::default()));
        assert!(chosen - least <= least >> 28, "seed {seed}");
        let graph = Graph::new(&case.inputs, &case.output, &case.extents);
        let graph = graph.part(&graph.remaining());
        let pruned = exact::cheapest(&graph, least as f64, |_| true);
        assert_eq!(pruned.map(|p| case.cost(&p)), Some(least), "seed {seed}");
    }
}

#[test]
fn thirteen_tensors_get_the_cheapest_order() {
    for seed in 0..8 {
        let case = Case::random(seed, 13, 2 + seed as usize % 2);
        let pairs = case.choose(&Constraints::default());
        assert_eq!(case.cost(&pairs), case.least_cost(), "seed {seed}");
    }
}

#[test]
fn parentheses_hold_and_listed_labels_decide_the_rest() {
    let chain = Case {
        inputs: (0..5).map(|t| vec![t, t + 1]).collect(),
        output: vec![0, 5],
        extents: vec![1, 9, 9, 9, 9, 9],
    };
    let order = |groups: &[(usize, usize)], labels: &[usize]| {
        chain.choose(&Constraints {
            groups: groups.iter().map(|&(start, end)| start..end).collect(),
            labels: labels.to_vec(),
            pairs: None,
        })
    };
    assert_eq!(order(&[], &[]), [[0, 1], [5, 2], [6, 3], [7, 4]]);
    assert_eq!(order(&[], &[4, 3]), [[3, 4], [2, 5], [0, 1], [7, 6]]);
    assert_eq!(order(&[(1, 4)], &[1, 4, 3, 2]), [[2, 3], [1, 5], [0, 6], [7, 4]]);
    assert_eq!(order(&[(1, 5), (2, 4)], &[2]), [[2, 3], [1, 5], [6, 4], [0, 7]]);
}

#[test]
fn equal_costs_go_to_the_smaller_intermediate() {
    for (extents, first) in [([2, 3, 6, 3], [1, 2]), ([3, 6, 3, 2], [0, 1])] {
        let case = Case {
            inputs: vec![vec![0, 1], vec![1, 2], vec![2, 3]],
            output: vec![0, 3],
            extents: extents.to_vec(),
        };
        assert_eq!(case.cost(&[[0, 1], [3, 2]]), case.cost(&[[1, 2], [0, 3]]));
        assert_eq!(case.choose(&Constraints::default())[0], first);
    }
}
