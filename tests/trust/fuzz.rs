//! Seeded nonsense for the parsers and the planner. Nothing panics, and what runs is right.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use tensorops::ErrorKind;
use tensorops::ndarray::ArrayD;
use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::{loops, scaled};

/// Runs `case` on each seed, and checks that it returns true for some and false for others.
fn for_seeds(count: u64, case: impl Fn(&mut StdRng) -> bool + std::panic::RefUnwindSafe) {
    let count = scaled(count);
    let accepted = |&seed: &u64| {
        std::panic::catch_unwind(|| case(&mut StdRng::seed_from_u64(seed)))
            .unwrap_or_else(|_| panic!("seed {seed} failed"))
    };
    let accepted = (0..count).filter(accepted).count() as u64;
    assert!(
        (count / 20..count - count / 20).contains(&accepted),
        "{accepted} of {count} were accepted"
    );
}

fn some<T>(rng: &mut StdRng, most: usize, mut item: impl FnMut(&mut StdRng) -> T) -> Vec<T> {
    (0..rng.random_range(0..=most)).map(|_| item(rng)).collect()
}

fn array(shape: Vec<usize>, rng: &mut StdRng) -> ArrayD<i64> {
    ArrayD::from_shape_simple_fn(shape, || loops::integer(rng))
}

/// Now and then drops, repeats or replaces an item.
fn damage<T: Clone>(list: &mut Vec<T>, strangers: &[T], rng: &mut StdRng) {
    while rng.random_bool(0.15) {
        let place = rng.random_range(0..=list.len());
        match (rng.random_range(0..3), list.choose(rng).cloned()) {
            (0, _) if place < list.len() => drop(list.remove(place)),
            (1, Some(item)) => list.insert(place, item),
            _ => list.insert(place, strangers.choose(rng).unwrap().clone()),
        }
    }
}

#[test]
fn einsum_strings() {
    let common = ["a", "a", "b", "c", "Z", "é", "字", "𝑥", ",", ",", "...", "->", " "];
    let odd =
        [".", "..", "-", ">", "\0", "\u{301}", "\u{feff}", "\u{a0}", "→", "…", "1", "'", "\n"];
    for_seeds(10_000, |rng| {
        let mut pieces = some(rng, 10, |rng| *common.choose(rng).unwrap());
        damage(&mut pieces, &odd, rng);
        let spec = pieces.concat();
        let shape = |text: &str| {
            let count = text.chars().filter(|c| c.is_alphabetic()).count();
            let hidden = if text.contains("...") { rng.random_range(0..3) } else { 0 };
            let extent = |_| *[0, 1, 1, 2, 2, 2, 2, 2, 2, 3].choose(rng).unwrap();
            (0..count + hidden).map(extent).collect()
        };
        let mut shapes: Vec<Vec<usize>> =
            spec.split("->").next().unwrap().split(',').map(shape).collect();
        damage(&mut shapes, &[vec![], vec![2, 2]], rng);
        let operands = Vec::from_iter(shapes.into_iter().map(|shape| array(shape, rng)));
        let plan = Plan::new(&spec, &Vec::from_iter(operands.iter().map(ArrayD::shape)));
        // The tuned kernels on floats hold the general kernel on integers to account.
        let floats = Vec::from_iter(operands.iter().map(|a| a.mapv(|x| x as f64)));
        let value = einsum(&spec, &operands).map(|a| a.mapv(|x| x as f64));
        assert_eq!(value, plan.and_then(|plan| plan.run(&floats)), "{spec:?}");
        value.is_ok()
    });
}

#[test]
fn ncon_labels_and_options() {
    for_seeds(5000, |rng| {
        let (open, summed) = (rng.random_range(0..3), rng.random_range(0..5));
        let mut network = Labels {
            inputs: vec![Vec::new(); rng.random_range(1..5)],
            output: (0..open).collect(),
            extents: (0..open + summed)
                .map(|_| rng.random_range(0..12_usize).div_ceil(4))
                .collect(),
        };
        for label in (0..open + summed).chain(open..open + summed) {
            let tensor = rng.random_range(0..network.inputs.len());
            network.inputs[tensor].push(label);
        }
        network.inputs.iter_mut().for_each(|own| own.shuffle(rng));
        network.output.shuffle(rng);
        let mut order = Vec::from_iter(open..open + summed);
        order.shuffle(rng);
        let number = |&label: &usize| (label as i64 + 1) * if label < open { -3 } else { 2 };
        let lists = network.inputs.iter().chain([&network.output, &order]);
        let sound: Vec<Vec<i64>> = lists.map(|own| own.iter().map(number).collect()).collect();
        let mut lists = sound.clone();
        for list in &mut lists {
            damage(list, &[0, 1, -1, i64::MAX, i64::MIN, i64::MIN + 97], rng);
        }
        let [inputs @ .., output, order] = &lists[..] else { unreachable!() };
        let operands = loops::operands(&network, loops::integer);
        let result = Ncon::new(inputs).output(output).order(order).run(&operands);
        if lists == sound {
            assert_eq!(result.as_ref(), Ok(&loops::contract(&network, &operands)));
        }
        result.is_ok()
    });
}

#[test]
fn the_planner_on_extreme_extents() {
    let extents =
        [0, 1, 1, 2, 2, 3, 7, 64, 1000, 1 << 20, 1 << 31, (1 << 32) + 1, 1 << 62, usize::MAX];
    let objectives = [
        SearchObjective::Multiplications,
        SearchObjective::LargestIntermediate,
        SearchObjective::Time,
    ];
    for_seeds(600, |rng| {
        let (labels, reach) = (rng.random_range(1..40), rng.random_range(4..=extents.len()));
        let extent = |_| {
            let reach = if rng.random_bool(0.3) { reach } else { reach.min(8) };
            *extents[..reach].choose(rng).unwrap()
        };
        let extents = Vec::from_iter((0..labels).map(extent));
        let most = *[3, 8, 16, 40].choose(rng).unwrap();
        let inputs = some(rng, most, |rng| some(rng, 5, |rng| rng.random_range(0..labels)));
        let mut output = inputs.concat();
        output.sort_unstable();
        output.dedup();
        output.retain(|_| rng.random_bool(0.1));
        damage(&mut output, &[labels, usize::MAX], rng);
        let Ok(network) = Network::new(&inputs, &output, &extents) else {
            return false;
        };
        let search = network.search().seed(rng.random()).steps(rng.random_range(0..3000));
        let search = search.objective(*objectives.choose(rng).unwrap());
        let search = match rng.random_range(0..5) {
            0 => search.max_bytes::<f64>(usize::MAX >> rng.random_range(0..64)),
            1 => search.min_slices(usize::MAX >> rng.random_range(0..64)),
            2 => search.exact(),
            3 => {
                let mut path = vec![[1, 0]; inputs.len() - 1];
                damage(&mut path, &[[0, 0], [1, usize::MAX]], rng);
                if rng.random() { search.path(&path) } else { search.pairs(&path) }
            }
            _ => search,
        };
        let plan = match search.plan() {
            Ok(plan) => plan,
            Err(error) => {
                assert_ne!(error.kind(), ErrorKind::Shape, "{error}");
                return false;
            }
        };
        assert_eq!(network.plan_from_path(&plan.path()).unwrap().pairs(), plan.pairs());
        assert!(plan.multiplications() >= 0.0 && plan.slices() >= 1.0, "{plan}");
        assert!(!plan.to_string().contains("NaN"), "{plan}");
        true
    });
}
