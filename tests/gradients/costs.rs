//! What a graph keeps and what a sweep allocates, counted in bytes on the test's own thread.

use allocation_counter::measure;
use tensorops_ad::ndarray::{Array1, Array2, Ix1, Ix2, s};
use tensorops_ad::prelude::*;

/// Small enough for the thread's own pool, which starts empty, and for one thread to compute.
const LEN: usize = 4096;
const BYTES: u64 = 8 * LEN as u64;

fn vector() -> Var<f64, Ix1> {
    Var::new(Array1::from_elem(LEN, 0.5))
}

/// The most memory that `work` holds at a time, in vectors. It runs on a thread with an empty pool.
fn peak<R>(work: impl FnOnce() -> R + Send) -> u64 {
    let counted = || measure(|| drop(work())).bytes_max / BYTES;
    std::thread::scope(|scope| scope.spawn(counted).join().unwrap())
}

#[test]
fn constants_keep_nothing() {
    let x = vector().detach();
    let chain = || (0..100).fold(x.clone(), |y, _| tensor!([i] := y.sin()[i] * x[i]));
    assert!(!chain().is_tracked());
    assert!(peak(chain) <= 5);
}

#[test]
fn constants_are_written_in_place() {
    let a = Var::constant(Array2::<f64>::eye(20));
    let mut c = Var::constant(Array2::<f64>::zeros((20, 20)));
    let mut add = || tensor!(c[i,l] += a[i,j] * a[j,k] * a[k,l]);
    add();
    assert_eq!(measure(add).count_total, 0);
    assert_eq!(c.value(), Array2::<f64>::eye(20) * 2.0);
}

#[test]
fn a_node_keeps_only_what_its_rule_reads() {
    let (x, weights) = (vector(), vector().detach());
    let linear = |y: Var<f64, Ix1>, _| tensor!([i] := (&y * 2.0 - &x)[i] * weights[i]);
    assert!(peak(|| (0..50).fold(x.clone(), linear).sum().backward()) <= 10);
}

#[test]
fn a_cotangent_is_freed_once_used() {
    let x = vector();
    let loss = (0..100).fold(x.clone(), |y, _| x.cos() * y.sin()).sum();
    assert!(peak(|| loss.backward()) <= 8);
}

#[test]
fn checkpoints_need_the_root_of_the_memory() {
    let x = vector();
    let run = |steps: usize| move |x: &Var<f64, Ix1>| (0..steps).fold(x.clone(), |y, _| y.sin());
    let in_checkpoints =
        |root| (0..root).fold(x.clone(), |y, _| checkpoint(&y, run(root)).unwrap());
    assert!(peak(|| run(100)(&x).sum().backward()) >= 100);
    for root in [10, 32] {
        assert!(peak(|| in_checkpoints(root).sum().backward()) <= 2 * root as u64 + 8);
    }
}

/// A sweep that spent a whole matrix on one entry, or copied its sum, would hold two at a time.
#[test]
fn an_element_costs_one_element_in_every_sweep() {
    let x: Var<f64, Ix2> = Var::new(Array2::ones((64, LEN / 64)));
    let square_some = |x: &Var<f64, Ix2>| {
        let mut y = x.clone();
        for n in 0..4 {
            let entry = y.t().index_axis(0, n).get(1);
            y.set([1, n], entry.powi(2));
        }
        y
    };
    assert_eq!(peak(|| square_some(&x)), 1);
    let loss = square_some(&x).sum();
    assert_eq!(peak(|| loss.backward()), 1);
    assert_eq!(peak(|| loss.grad(&x)), 1);
    let total = loss.grad(&x).sum();
    // One for the cotangent of the gradient, and one for that of `x`.
    assert!(peak(|| total.backward()) <= 2);
    assert_eq!(total.backward().wrt(&x).sum(), 8.0);
}

#[test]
fn filling_row_from_row_keeps_no_copies_of_the_whole() {
    let x = Var::new(Array2::<f64>::ones((16, LEN / 16)));
    let filled = || {
        let mut y = x.clone();
        for row in 1..16 {
            y.assign_slice(s![row, ..], y.index_axis(0, row - 1).sin());
        }
        y
    };
    assert!(peak(filled) <= 3);
    let last = (1..16).fold(1.0_f64, |y, _| y.sin());
    assert_eq!(filled().get([15, 0]).item(), last);
}

#[test]
fn slices_of_an_axis_share_one_gradient_buffer() {
    let x = Var::new(Array2::<f64>::ones((64, LEN / 64)));
    let loss: Var<f64, _> = x.axis_iter(1).step_by(4).map(|column| column.sum()).sum();
    assert_eq!(peak(|| loss.backward()), 1);
}

#[test]
fn a_recurrence_that_is_read_as_it_is_written_is_linear_in_every_sweep() {
    let recurrence = |x: &Var<f64, Ix1>| {
        let (mut y, mut loss) = (x.clone(), x.get(0));
        for i in 1..x.len() {
            y.set(i, y.get(i - 1).sin());
            loss += y.get(i).powi(2);
        }
        loss
    };
    type Sweep<'a> = &'a (dyn Fn(&Array1<f64>) + Sync);
    let sweeps: [Sweep; 3] = [
        &|x| drop(recurrence(&Var::new(x.view())).backward()),
        &|x| drop(jvp(recurrence, x, x)),
        &|x| drop(hvp(recurrence, x, x)),
    ];
    for sweep in sweeps {
        let [short, long] = [500, 4000].map(|n| peak(|| sweep(&Array1::ones(n))));
        assert!(long <= 10 * short, "{short} and {long}");
    }
    gradcheck(recurrence, &Var::new(Array1::ones(9))).unwrap();
}

#[test]
fn a_new_leaf_does_not_walk_an_old_history() {
    let old = (0..10_000).fold(Var::scalar(0.5_f64), |y, _| y.sin());
    let x = Var::scalar(2.0_f64);
    let bytes = measure(|| {
        assert_eq!((&x * &old).grad(&x).item(), old.item());
        assert_eq!(value_and_grad(&x.detach(), |x| x * &old).1.item(), old.item());
    });
    assert!(bytes.bytes_total < 20_000, "{bytes:?}");
}

#[test]
fn a_long_chain_through_closures_is_dropped() {
    let x = Var::scalar(1.0_f64);
    let mut y = x.clone();
    for _ in 0..30_000 {
        let kept = y.clone();
        y = custom(&x, Var::clone, move |_, _, g| g * kept.detach()).unwrap();
    }
    assert_eq!(y.grad(&x).item(), 1.0);
}
