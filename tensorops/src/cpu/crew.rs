//! Lets a thread outside the pool work beside the global pool's threads.
//!
//! `rayon::join` puts such a caller to sleep, and the wake-ups on the way in and out cost about
//! 100 µs. Here the caller starts at once, and helpers join if they arrive in time. It never waits
//! for a helper that has not arrived, so a busy pool cannot stall it. Helpers linger a little for the
//! next step, so a loop of calls neither wakes threads nor allocates jobs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::{Duration, Instant};

const LINGER: Duration = Duration::from_micros(300);

type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// Invariant: `work` is valid from the moment a seat is taken until `finished` counts that seat.
struct Crew {
    has_leader: AtomicBool,
    work: AtomicPtr<Work<'static>>,
    /// The worker numbers that are still free, from 1 up to this.
    seats: AtomicUsize,
    finished: AtomicUsize,
    /// Helpers that are queued or running, and how many the last step could use.
    present: AtomicUsize,
    wanted: AtomicUsize,
}

static CREW: Crew = Crew {
    has_leader: AtomicBool::new(false),
    work: AtomicPtr::new(std::ptr::null_mut()),
    seats: AtomicUsize::new(0),
    finished: AtomicUsize::new(0),
    present: AtomicUsize::new(0),
    wanted: AtomicUsize::new(0),
};

/// Closes the seats and waits for those who took one, on unwinding too.
struct Leader {
    helpers: usize,
}

impl Drop for Leader {
    fn drop(&mut self) {
        let taken = self.helpers - CREW.seats.swap(0, SeqCst);
        while CREW.finished.load(Acquire) != taken {
            pause(|| CREW.finished.load(Relaxed) == taken);
        }
        CREW.has_leader.store(false, Release);
    }
}

/// Spins briefly until `is_over`, and failing that offers the core to other threads.
fn pause(is_over: impl Fn() -> bool) {
    for _ in 0..256 {
        if is_over() {
            return;
        }
        std::hint::spin_loop();
    }
    std::thread::yield_now();
}

/// Runs `work(0)` here, and `work` of other numbers below `workers` on whoever comes. `work` must not
/// panic. Returns false, having done nothing, on a pool's thread or while another thread leads.
pub(super) fn lead(workers: usize, work: Work<'_>) -> bool {
    if rayon::current_thread_index().is_some() || CREW.has_leader.swap(true, Acquire) {
        return false;
    }
    let leader = Leader { helpers: workers - 1 };
    CREW.work.store((&raw const work).cast_mut().cast(), Relaxed);
    CREW.finished.store(0, Relaxed);
    CREW.wanted.store(leader.helpers, Relaxed);
    CREW.seats.store(leader.helpers, SeqCst);
    recruit();
    work(0);
    true
}

/// Counts one more helper if one is wanted.
fn enlist() -> bool {
    let one_more = |present| (present < CREW.wanted.load(Relaxed)).then_some(present + 1);
    CREW.seats.load(SeqCst) > 0 && CREW.present.fetch_update(SeqCst, SeqCst, one_more).is_ok()
}

/// Each recruit calls two more, so a large pool wakes in logarithmic time.
fn recruit() {
    for _ in 0..2 {
        if enlist() {
            rayon::spawn(help);
        }
    }
}

fn help() {
    let mut idle_since = Instant::now();
    loop {
        if let Ok(seat) = CREW.seats.fetch_update(Acquire, Relaxed, |seats| seats.checked_sub(1)) {
            recruit();
            // SAFETY: by the invariant, since this seat is not finished.
            unsafe { (*CREW.work.load(Relaxed))(seat) };
            CREW.finished.fetch_add(1, Release);
            idle_since = Instant::now();
        } else if CREW.has_leader.load(Relaxed)
            && CREW.present.load(Relaxed) <= CREW.wanted.load(Relaxed)
        {
            // Others are still finishing the step, so the wait for the next has not begun.
            pause(|| CREW.seats.load(Relaxed) > 0);
            idle_since = Instant::now();
        } else if idle_since.elapsed() < LINGER {
            pause(|| CREW.seats.load(Relaxed) > 0);
        } else {
            // A leader that saw this helper present has recruited no other, so look once more.
            CREW.present.fetch_sub(1, SeqCst);
            if !enlist() {
                return;
            }
        }
    }
}
