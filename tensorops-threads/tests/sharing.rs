//! Work is done once, help comes, and panics reach the caller.

use std::panic::catch_unwind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tensorops_threads::{for_each, join, try_for_each};

const THREADS: usize = 7;

/// The global pool, for one test at a time.
fn pool() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let _ = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build_global();
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns once `count` threads have called it.
fn meet(arrived: &AtomicUsize, count: usize) {
    let start = Instant::now();
    arrived.fetch_add(1, SeqCst);
    while arrived.load(SeqCst) < count {
        assert!(start.elapsed() < Duration::from_secs(60), "no helper came");
        std::thread::sleep(Duration::from_micros(100));
    }
}

#[test]
fn nested_work_of_many_callers_is_done_once() {
    let _pool = pool();
    let count = || {
        let mut counts = [[0; 5]; 7];
        for _ in 0..200 {
            for_each(counts.iter_mut(), |row| for_each(row.iter_mut(), |count| *count += 1));
        }
        assert_eq!(counts, [[200; 5]; 7]);
    };
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(count);
        }
        rayon::join(count, count);
    });
}

#[test]
fn every_step_of_a_long_loop_gets_its_helpers() {
    let _pool = pool();
    for _ in 0..100 {
        let (flat, nested) = (AtomicUsize::new(0), AtomicUsize::new(0));
        for_each(0..THREADS, |_| meet(&flat, THREADS));
        for_each(0..2, |_| for_each(0..2, |_| meet(&nested, 4)));
    }
}

#[test]
fn a_panic_or_an_error_on_a_helper_reaches_the_caller() {
    let _pool = pool();
    let is_helper = |arrived: &AtomicUsize| {
        meet(arrived, 2);
        rayon::current_thread_index().is_some()
    };
    let [first, second] = &[0; 2].map(AtomicUsize::new);
    let panic = catch_unwind(|| for_each(0..2, |_| assert!(!is_helper(first), "on a helper")));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"on a helper"));
    assert_eq!(try_for_each(0..2, |_| if is_helper(second) { Err(7) } else { Ok(()) }), Err(7));
    assert_eq!(join(|| 1, || "two"), (1, "two"));
}
