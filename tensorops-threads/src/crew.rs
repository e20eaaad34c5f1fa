//! Lets a thread outside the pool work beside the global pool's threads.
//!
//! `rayon::join` puts such a caller to sleep, and the wake-ups on the way in and out cost about
//! 100 µs. Here the caller leads: it starts at once, and helpers take a seat if they arrive in time.
//! They linger a little for the next step, so a loop of calls wakes no threads. After a short tenure
//! they go back to rayon, and the leader's call for more queues behind other people's jobs.

#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::{Duration, Instant};

use crate::lock;

const LINGER: Duration = Duration::from_micros(300);
/// A helper this old leaves when its seat is finished.
const TENURE: Duration = Duration::from_millis(2);
/// A leader that has waited for a tenure sleeps this long between looks.
const NAP: Duration = Duration::from_micros(100);

/// One for each caller that leads at once, nested or on another thread. Any more work alone.
static CREWS: [Crew; 8] = [const { Crew::new() }; 8];

thread_local! {
    static IS_SEATED: Cell<bool> = const { Cell::new(false) };
    static END_OF_LAST_STEP: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Whether this thread called [`extend_burst`] so recently that helpers are still awake, or will
/// be kept busy once woken.
pub fn is_in_burst() -> bool {
    END_OF_LAST_STEP.get().is_some_and(|end| end.elapsed() < LINGER)
}

/// Says that this thread has just ended work that threads could share.
pub fn extend_burst() {
    END_OF_LAST_STEP.set(Some(Instant::now()));
}

struct Step<'a> {
    work: &'a (dyn Fn(usize) + Sync),
    /// That of a helper, for the leader to resume.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Invariant: `step` is valid from the moment a seat is taken until `finished` counts that seat.
#[repr(align(128))]
struct Crew {
    has_leader: AtomicBool,
    step: AtomicPtr<Step<'static>>,
    /// The worker numbers that are still free, from 1 up to this.
    seats: AtomicUsize,
    finished: AtomicUsize,
    /// Helpers that are queued or running, and how many the last step could use.
    present: AtomicUsize,
    wanted: AtomicUsize,
}

/// Closes the seats and waits for those who took one, on unwinding too.
struct Leader {
    crew: &'static Crew,
    helpers: usize,
}

impl Drop for Leader {
    fn drop(&mut self) {
        let Self { crew, helpers } = *self;
        let (taken, mut start) = (helpers - crew.seats.swap(0, SeqCst), None);
        while !pause(|| crew.finished.load(Acquire) == taken) {
            if start.get_or_insert_with(Instant::now).elapsed() > TENURE {
                std::thread::sleep(NAP);
            }
        }
        crew.has_leader.store(false, Release);
    }
}

/// Spins briefly until `is_over`. Failing that, it offers the core to other threads and returns false.
fn pause(is_over: impl Fn() -> bool) -> bool {
    for _ in 0..256 {
        if is_over() {
            return true;
        }
        std::hint::spin_loop();
    }
    std::thread::yield_now();
    false
}

/// Runs `work(0)` here, and `work` of other numbers below `workers` on whoever comes.
pub(crate) fn lead(workers: usize, work: &(dyn Fn(usize) + Sync)) {
    let is_won =
        |crew: &&Crew| crew.has_leader.compare_exchange(false, true, Acquire, Relaxed).is_ok();
    let Some(crew) = CREWS.iter().find(is_won) else { return work(0) };
    // The step is declared first, so it outlives the leader's wait.
    let step = Step { work, panic: Mutex::new(None) };
    let leader = Leader { crew, helpers: workers - 1 };
    crew.step.store((&raw const step).cast_mut().cast(), Relaxed);
    crew.finished.store(0, Relaxed);
    crew.wanted.store(leader.helpers, Relaxed);
    crew.seats.store(leader.helpers, SeqCst);
    crew.recruit(workers.ilog2());
    work(0);
    drop(leader);
    if let Some(panic) = lock(&step.panic).take() {
        resume_unwind(panic);
    }
}

impl Crew {
    const fn new() -> Self {
        Self {
            has_leader: AtomicBool::new(false),
            step: AtomicPtr::new(std::ptr::null_mut()),
            seats: AtomicUsize::new(0),
            finished: AtomicUsize::new(0),
            present: AtomicUsize::new(0),
            wanted: AtomicUsize::new(0),
        }
    }

    /// Counts one more helper if one is wanted.
    fn enlist(&self) -> bool {
        let one_more = |present| (present < self.wanted.load(Relaxed)).then_some(present + 1);
        self.seats.load(SeqCst) > 0 && self.present.fetch_update(SeqCst, SeqCst, one_more).is_ok()
    }

    /// Calls two helpers, who each call two more, so a large pool wakes in logarithmic time. The tree
    /// ends after `levels`, because rayon runs what its own threads spawn ahead of all other jobs.
    fn recruit(&'static self, levels: u32) {
        for _ in 0..2 {
            if levels > 0 && self.enlist() {
                rayon::spawn(move || self.help(levels - 1));
            }
        }
    }

    fn help(&'static self, mut levels: u32) {
        // Rayon may run this while a seat lower on the stack waits in a `join`. Lingering would delay that.
        let is_nested = IS_SEATED.get();
        let mut idle_since = Instant::now();
        let end = if is_nested { idle_since } else { idle_since + TENURE };
        loop {
            if let Ok(seat) =
                self.seats.fetch_update(Acquire, Relaxed, |seats| seats.checked_sub(1))
            {
                self.recruit(std::mem::take(&mut levels));
                // SAFETY: by the invariant, since this seat is not finished.
                unsafe { &*self.step.load(Relaxed) }.run(seat);
                idle_since = Instant::now();
                let leaves = idle_since >= end;
                if leaves {
                    // Before the seat is finished, so that the leader's next step sees the vacancy.
                    self.present.fetch_sub(1, SeqCst);
                }
                self.finished.fetch_add(1, Release);
                if leaves {
                    return;
                }
                continue;
            }
            let now = Instant::now();
            if self.has_leader.load(Relaxed)
                && self.present.load(Relaxed) <= self.wanted.load(Relaxed)
            {
                // Others are still finishing the step, so the wait for the next has not begun.
                idle_since = now;
            }
            if now < end.min(idle_since + LINGER) {
                pause(|| self.seats.load(Relaxed) > 0);
            } else {
                // A leader that saw this helper present has recruited no other, so look once more.
                self.present.fetch_sub(1, SeqCst);
                if !self.enlist() {
                    return;
                }
            }
        }
    }
}

impl Step<'_> {
    fn run(&self, seat: usize) {
        let was_seated = IS_SEATED.replace(true);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.work)(seat))) {
            lock(&self.panic).get_or_insert(panic);
        }
        IS_SEATED.set(was_seated);
    }
}
