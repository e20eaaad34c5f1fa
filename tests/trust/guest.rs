//! The library leaves the process's threads to their owner. Each test has a process to itself.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;
use tensorops::ndarray::Array2;
use tensorops::prelude::*;
use tensorops::release_memory;

use crate::process::launched;

const THREADS: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs `test` alone in a process, which fails if it hangs.
fn alone(test: impl FnOnce()) {
    launched(&[vec![]], || {
        std::thread::spawn(|| {
            std::thread::sleep(2 * TIMEOUT);
            eprintln!("the test hangs");
            std::process::abort();
        });
        test();
    });
}

fn start_global_pool() {
    ThreadPoolBuilder::new().num_threads(THREADS).build_global().expect("it has not started");
}

fn product(n: usize) {
    let a = Array2::<f64>::ones((n, n));
    let square = tensor!([i,j] := a[i,k] * a[k,j]);
    assert_eq!([square[[0, 0]], square[[n - 1, n - 1]]], [n as f64; 2]);
}

/// Work of every kind that uses threads.
fn threaded_work() {
    product(300);
    let a = Array2::<f64>::ones((200, 200));
    let network = Network::from_einsum("ij,jk,ki", &[a.shape(); 3]).unwrap();
    let sliced = network.search().min_slices(4).plan().unwrap();
    assert_eq!(sliced.run([&a; 3]).unwrap()[[]], 8e6);
    #[cfg(feature = "linalg")]
    {
        let a = Array2::from_shape_fn((400, 400), |(i, j)| f64::from(i == j) * (400 - i) as f64);
        tensor!(_[i,k], s[k], _[k,j] := svd(a[i,j], Cut::all()));
        assert!(s.iter().zip(a.diag()).all(|(got, expected)| (got - expected).abs() < 1e-10));
    }
}

fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < TIMEOUT, "it waited in vain");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Runs `test` while two other threads repeat `work` without a pause.
fn beside(work: impl Fn() + Sync, test: impl FnOnce()) {
    let (is_over, rounds) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    work();
                    rounds.fetch_add(1, SeqCst);
                }
            });
        }
        wait_until(|| rounds.load(SeqCst) > 20);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
        is_over.store(true, SeqCst);
        assert!(outcome.is_ok());
    });
}

/// Runs `then` on every thread of the global pool, once they all have come.
fn on_all_threads(then: impl Fn() + Sync) {
    let arrived = AtomicUsize::new(0);
    (0..THREADS).into_par_iter().with_max_len(1).for_each(|_| {
        arrived.fetch_add(1, SeqCst);
        wait_until(|| arrived.load(SeqCst) == THREADS);
        then();
    });
}

#[test]
fn a_loop_of_calls_gives_every_thread_back() {
    alone(|| {
        start_global_pool();
        let a = Array2::<f64>::ones((200, 200));
        beside(
            || assert_eq!(tensor!([i,j] := a[i,k] * a[k,j])[[199, 199]], 200.0),
            || {
                for _ in 0..5 {
                    on_all_threads(|| product(8));
                    assert_eq!(rayon::broadcast(|thread| thread.index()).len(), THREADS);
                    release_memory();
                }
            },
        );
    });
}

#[test]
fn a_busy_pool_stalls_no_caller() {
    alone(|| {
        start_global_pool();
        let (busy, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                on_all_threads(|| {
                    product(8);
                    busy.fetch_add(1, SeqCst);
                    wait_until(|| is_over.load(SeqCst));
                });
            });
            wait_until(|| busy.load(SeqCst) == THREADS);
            threaded_work();
            release_memory();
            is_over.store(true, SeqCst);
        });
    });
}

#[test]
fn releasing_memory_starts_no_pool() {
    alone(|| {
        product(8);
        release_memory();
        start_global_pool();
    });
}

#[test]
fn a_thread_may_release_memory_as_it_ends() {
    static RELEASED: AtomicUsize = AtomicUsize::new(0);
    struct Tidy;
    impl Drop for Tidy {
        fn drop(&mut self) {
            release_memory();
            product(100);
            release_memory();
            RELEASED.fetch_add(1, SeqCst);
        }
    }
    thread_local! {
        static TIDY: Tidy = const { Tidy };
    }
    alone(|| {
        start_global_pool();
        // In both orders, so that the library's thread-locals are gone in one of them.
        let steps: [fn(); 2] = [|| TIDY.with(|_| ()), || product(100)];
        for [first, second] in [steps, [steps[1], steps[0]]] {
            on_all_threads(|| product(8));
            std::thread::spawn(move || (first(), second())).join().unwrap();
            ThreadPoolBuilder::new()
                .num_threads(1)
                .build()
                .unwrap()
                .install(|| (first(), second()));
        }
        wait_until(|| RELEASED.load(SeqCst) == 4);
    });
}

/// Runs `test` in a child of `fork`, which has only the calling thread.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn in_child(test: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the C library keeps its allocator usable in a child, which ends without returning.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(TIMEOUT.as_secs() as u32);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
            libc::_exit(outcome.is_err().into());
        }
        assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child);
    }
    assert_eq!(status, 0, "the child failed or hung");
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_works_without_the_pool() {
    alone(|| {
        start_global_pool();
        let work = || {
            threaded_work();
            release_memory();
        };
        // First the program alone has used the pool, and then the library too.
        on_all_threads(|| product(8));
        in_child(work);
        threaded_work();
        in_child(work);
        rayon::scope(|_| in_child(work));
        in_child(|| crate::loops::on_threads(2, work));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_waits_for_no_lock_of_the_parent() {
    alone(|| {
        start_global_pool();
        // Its intermediate comes from the shared pool, whose lock is held while that is freed.
        let x = tensorops::ndarray::Array1::<f64>::ones(400);
        let work = || {
            assert_eq!(tensor!(((x[a] * x[b]) * x[a]) * x[b]), 160_000.0);
            (0..1000).for_each(|_| release_memory());
        };
        beside(work, || (0..40).for_each(|_| in_child(work)));
    });
}
