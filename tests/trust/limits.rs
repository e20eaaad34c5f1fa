//! Absurd sizes get an error or the right answer, within a cap on memory and on processor time.

use tensorops::ErrorKind;
use tensorops::ndarray::{Array2, ArrayD, ArrayViewD, IxDyn, ShapeBuilder, arr0, array};
use tensorops_ad::prelude::*;
use tensorops_workspace::networks::Labels;

use crate::process::launched;
use crate::scaled;

const MOST_AXES: usize = 1024;
const MOST_OPERANDS: usize = 1 << 16;

/// Runs `test` in a process that is killed after 60 s of work, and that has 2 GiB of addresses.
fn capped(test: impl FnOnce()) {
    let script = "ulimit -v 2097152 -t 60 && RAYON_NUM_THREADS=2 exec \"$@\"";
    launched(&[vec!["bash", "-c", script, "bash"]], test);
}

/// Ones of any shape, in the memory of a single number.
fn ones(shape: &[usize]) -> ArrayViewD<'static, f64> {
    let strides = IxDyn(&vec![0; shape.len()]);
    ArrayViewD::from_shape(IxDyn(shape).strides(strides), &[1.0]).unwrap()
}

fn letters(count: usize) -> Vec<char> {
    ('a'..).filter(|c| c.is_alphabetic()).take(count).collect()
}

#[track_caller]
fn assert_too_large<T>(result: Result<T, Error>, text: &str) {
    let Err(error) = result else { panic!("it was accepted") };
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains(text), "{error}");
}

#[test]
fn results_that_overflow_or_do_not_fit() {
    capped(|| {
        for (extent, text) in [
            (1 << 15, "cannot allocate"),
            (1 << 29, "cannot allocate"),
            (1 << 30, "too many elements"),
            (1 << 32, "too many elements"),
            (1 << 58, "too many elements"),
        ] {
            let long = ones(&[extent]);
            assert_too_large(einsum("a,b", [&long, &long]), text);
            assert_too_large(ncon([&long, &long], &[[-1], [-2]]), text);
            assert_too_large(try_tensor!([a,b] := long[a] * long[b]), text);
            assert_too_large(try_tensor!([a,a] := long[a]), text);
            assert_too_large(tensordot(&long, &long, &[], &[]), text);
            let plan = Plan::new("a,b", &[&[extent], &[extent]]).unwrap();
            assert_too_large(plan.run([&long, &long]), text);
            assert_too_large(plan.run_scaled([&long, &long]), "");
            let sliced = Network::from_einsum("a,b", &[&[extent], &[extent]])
                .unwrap()
                .search()
                .min_slices(4)
                .plan();
            assert_too_large(sliced.and_then(|plan| plan.run([&long, &long])), "");
        }
        // ndarray refuses such a shape although it is empty.
        let empty = ones(&[0, 1 << 40]);
        assert_too_large(einsum("ab,cd", [&empty, &empty]), "too many elements");
        assert_eq!(einsum("ab,cb->ac", [&empty, &empty]).unwrap().shape(), [0, 0]);
    });
}

#[test]
fn an_intermediate_that_does_not_fit_leaves_the_target() {
    capped(|| {
        for extent in [1 << 15, 1 << 29, 1 << 30, 1 << 40, 1 << 62] {
            let (x, mut target) = (ones(&[extent]), array![7.0]);
            let one = array![1.0];
            assert_too_large(
                try_tensor!(target[c] += one[c] + ((x[a] * x[b]) * x[a]) * x[b] * one[c]),
                "",
            );
            assert_eq!(target, array![7.0]);
        }
        let mut target = Var::new(array![7.0]);
        let (x, one) = (Var::new(ones(&[1 << 15]).to_owned()), array![1.0]);
        assert_too_large(
            try_tensor!(target[c] += one[c] + ((x[a] * x[b]) * x[a]) * x[b] * one[c]),
            "",
        );
        assert_eq!(target.value(), array![7.0]);

        // One that fits takes the same way round.
        let x = Var::new(ones(&[1100]).to_owned());
        tensor!(target[c] += one[c] + ((x[a] * x[b]) * x[a]) * x[b] * one[c]);
        assert_eq!(target.value(), array![8.0 + 1100.0 * 1100.0]);
        assert_eq!(target.sum().backward().wrt(&x), 4400.0 * &ones(&[1100]));
    });
}

#[test]
fn tracked_results_and_copies_that_do_not_fit() {
    capped(|| {
        let x = Var::new(ones(&[1 << 15]).to_owned());
        assert_too_large(einsum("a,b", [&x, &x]), "cannot allocate");
        assert_too_large(einsum("a,b,c,d,e", [&x; 5]), "too many elements");
        // The backward pass would need a copy of the array.
        assert_too_large(einsum("a,ab->b", (&x, ones(&[1 << 15, 1 << 15]))), "cannot allocate");
        let wide = x.broadcast(IxDyn(&[1 << 14, 1 << 15]));
        assert_too_large(
            einsum("aa->", [&wide.slice(tensorops::ndarray::s![.., ..1 << 14])])
                .and_then(|trace| tensorscalar(&trace)?.try_backward()),
            "cannot allocate",
        );
    });
}

#[test]
fn absurd_ranks_are_refused() {
    capped(|| {
        for rank in [MOST_AXES + 1, 100_000] {
            let (a, text) = (ones(&vec![1; rank]), "more than the 1024 axes");
            let (axes, mut c) = (Vec::from_iter(0..rank), a.to_owned());
            let open = Vec::from_iter((1..=rank as i64).map(|label| -label));
            assert_too_large(einsum("...", [&a]), text);
            assert_too_large(einsum("...", [&Var::new(c.clone())]), text);
            assert_too_large(einsum(&String::from_iter(letters(rank)), [&a]), text);
            assert_too_large(ncon([&a], &[&open]), text);
            assert_too_large(try_tensor!([i] := a[i]), text);
            assert_too_large(tensorcopy(&axes, a.at(&axes)), text);
            assert_too_large(tensoradd(c.at_mut(&axes), a.at(&axes), 1.0, 0.0), text);
            assert_too_large(tensordot(&a, &a, &axes, &axes), text);
            assert_too_large(a.apply(&array![[1.0]], &axes), text);
            assert_too_large(Plan::new("...", &[a.shape()]), text);
            assert_too_large(Network::new(&[axes], &[], a.shape()), text);
        }
        let vectors = vec![ones(&[1]); 50_000];
        let open = Vec::from_iter((1..=50_000).map(|label| [-label]));
        assert_too_large(ncon(&vectors, &open), "the output has more than");
    });
}

#[test]
fn the_highest_rank_gives_the_right_answer() {
    capped(|| {
        let mut shape = vec![1; MOST_AXES];
        (shape[3], shape[900]) = (2, 3);
        let a = ArrayD::from_shape_vec(shape, vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
        assert_eq!(einsum("...,...,...", [&a; 3]).unwrap(), &a * &a * &a);
        let axes = Vec::from_iter(0..MOST_AXES);
        let reversed = Vec::from_iter(axes.iter().rev().copied());
        assert_eq!(tensorcopy(reversed, a.at(&axes)).unwrap(), a.t());
        let x = Var::new(a.clone());
        let square = tensorscalar(&tensordot(&x, &x, &axes, &axes).unwrap()).unwrap();
        assert_eq!(square.item(), 91.0);
        assert_eq!(square.backward().wrt(&x), 2.0 * &a);
    });
}

#[test]
fn many_steps_of_a_high_rank_are_refused() {
    capped(|| {
        let operands = vec![ones(&[1; MOST_AXES]); 100];
        assert_too_large(einsum(&vec!["..."; 100].join(","), operands), "more than 64 axes");
    });
}

#[test]
fn absurd_strings_get_a_short_message() {
    capped(|| {
        let a = ones(&[2]);
        for piece in ["a", ",", "...", "->", "\u{10FFFF}", "a,"] {
            let error = einsum(&piece.repeat(10_000_000), [&a]).unwrap_err();
            assert!(error.to_string().len() < 1000);
        }
        assert_eq!(einsum(&(" ".repeat(10_000_000) + "a"), [&a]).unwrap(), a);
    });
}

#[test]
fn absurd_operand_counts_are_refused() {
    capped(|| {
        let one = arr0(1.0);
        for count in [MOST_OPERANDS + 1, 300_000] {
            let (operands, text) = (vec![&one; count], "at most 65536");
            assert_too_large(einsum(&",".repeat(count - 1), &operands), text);
            assert_too_large(ncon(&operands, &vec![[0; 0]; count]), text);
            assert_too_large(Network::new(&vec![vec![]; count], &[], &[]), text);
        }
    });
}

#[test]
fn the_most_operands_in_a_chain() {
    capped(|| {
        let shear = array![[1.0, 1.0], [0.0, 1.0]];
        let operands = vec![&shear; MOST_OPERANDS];
        let power = array![[1.0, MOST_OPERANDS as f64], [0.0, 1.0]].into_dyn();
        let links = Vec::from_iter(letters(MOST_OPERANDS + 1).windows(2).map(String::from_iter));
        assert_eq!(einsum(&links.join(","), &operands).unwrap(), power);
        let mut labels = Vec::from_iter((0..MOST_OPERANDS as i64).map(|n| [n, n + 1]));
        (labels[0][0], labels[MOST_OPERANDS - 1][1]) = (-1, -2);
        assert_eq!(ncon(&operands, &labels).unwrap(), power);
    });
}

#[test]
fn many_operands_on_one_label_or_on_none() {
    capped(|| {
        let count = MOST_OPERANDS.min(scaled(8192) as usize);
        let signs = array![1.0, -1.0];
        let spec = vec!["a"; count - 1].join(",") + "->a";
        assert_eq!(einsum(&spec, vec![&signs; count - 1]).unwrap(), signs.into_dyn());
        let product = einsum(&",".repeat(count - 1), vec![arr0(-1.0); count]);
        assert_eq!(product.unwrap(), arr0(1.0).into_dyn());
    });
}

fn tangle() -> Labels {
    Labels::regular(scaled(2000).min(30_000) as usize, 0)
}

/// Contracts a closed network of ones as `einsum`, `ncon` and a plan do.
fn by_each_front_end(network: &Labels) -> [Result<ArrayD<f64>, Error>; 3] {
    let operands =
        Vec::from_iter(network.inputs.iter().map(|own| ones(&crate::loops::shape(network, own))));
    let letters = letters(network.extents.len());
    let word = |own: &Vec<usize>| String::from_iter(own.iter().map(|&label| letters[label]));
    let spec = Vec::from_iter(network.inputs.iter().map(word)).join(",");
    let from_one = |own: &Vec<usize>| Vec::from_iter(own.iter().map(|label| label + 1));
    [
        einsum(&spec, &operands),
        ncon(&operands, &Vec::from_iter(network.inputs.iter().map(from_one))),
        network.network().search().plan().and_then(|plan| plan.run(&operands)),
    ]
}

#[test]
fn a_tangle_of_trivial_bonds_is_contracted() {
    capped(|| {
        for (extent, value) in [(1, 1.0), (0, 0.0)] {
            let mut network = tangle();
            network.extents.fill(extent);
            for result in by_each_front_end(&network) {
                assert_eq!(result.unwrap(), arr0(value).into_dyn());
            }
        }
    });
}

#[test]
fn trivial_bonds_beside_real_ones_keep_values_and_gradients() {
    // A chain of shears, each also tied to its neighbours by a bond of extent 1.
    let count = 400;
    let shear = Array2::from(vec![[1.0, 1.0], [0.0, 1.0]]).into_shape_with_order((2, 1, 2, 1));
    let shear = Var::new(shear.unwrap());
    let mut labels = Vec::from_iter((0..count).map(|n| [2 * n, 2 * n + 1, 2 * n + 2, 2 * n + 3]));
    (labels[0][0], labels[count as usize - 1][2], labels[count as usize - 1][3]) = (-1, -2, 1);
    let power = ncon(vec![&shear; count as usize], &labels).unwrap();
    assert_eq!(power.value(), array![[1.0, 400.0], [0.0, 1.0]].into_dyn());
    // The derivative of tr(S^n) is n times the transpose of S^(n-1).
    let gradient = power.pullback(&Array2::eye(2)).wrt(&shear).to_owned();
    assert_eq!(Vec::from_iter(gradient), [400.0, 0.0, 400.0 * 399.0, 400.0]);
}

#[test]
fn a_hopeless_tangle_is_refused() {
    capped(|| {
        for result in by_each_front_end(&tangle()) {
            assert_too_large(result, "");
        }
    });
}
