//! How `tensorops` shares its work with rayon's threads. This interface may change in any release.
//!
//! A caller inside a rayon pool uses that pool. A caller outside works beside the global pool's
//! threads, and never waits for one that has not arrived, so neither a busy pool nor one that was
//! lost in a `fork` can stall it. A panic in the work reaches the caller.

mod caches;
mod crew;
mod fork;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use caches::{note_cache, release_caches};
pub use crew::{extend_burst, is_in_burst};
pub use fork::has_forked;

/// How many threads can share the caller's work. Outside a pool, asking starts the global one.
pub fn available() -> usize {
    if fork::has_lost_pool() {
        return 1;
    }
    if !is_in_pool() {
        fork::note_global_pool();
    }
    rayon::current_num_threads()
}

fn is_in_pool() -> bool {
    rayon::current_thread_index().is_some()
}

/// Calls `work(0)`, and `work` of other numbers below `workers` at most once each, on the threads
/// that come. So each call must take tasks from a common supply until none is left.
pub fn share(workers: usize, work: &(dyn Fn(usize) + Sync)) {
    match if workers > 1 { workers.min(available()) } else { 1 } {
        1 => work(0),
        workers if is_in_pool() => join_all(0..workers, work),
        workers => crew::lead(workers, work),
    }
}

/// `join` keeps its jobs on the stack, so this allocates nothing.
fn join_all(workers: Range<usize>, work: &(dyn Fn(usize) + Sync)) {
    if workers.len() == 1 {
        return work(workers.start);
    }
    let middle = workers.start.midpoint(workers.end);
    rayon::join(|| join_all(workers.start..middle, work), || join_all(middle..workers.end, work));
}

/// Calls `work` on each item. Threads take one at a time, so each should be some microseconds of work.
pub fn for_each<I: ExactSizeIterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    let (count, items) = (items.len(), Mutex::new(items));
    share(count, &|_| std::iter::from_fn(|| lock(&items).next()).for_each(&work));
}

/// As [`for_each`], for work that can fail.
///
/// # Errors
/// That of one item which failed. Others may then have been skipped.
pub fn try_for_each<I: ExactSizeIterator + Send, E: Send>(
    items: I,
    work: impl Fn(I::Item) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let failure = Mutex::new(None);
    for_each(items, |item| {
        let has_failed = lock(&failure).is_some();
        if !has_failed && let Err(error) = work(item) {
            lock(&failure).get_or_insert(error);
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}

/// Runs both, side by side if a thread comes.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut a, mut b) = (None, None);
    let jobs: [Box<dyn FnOnce() + Send>; 2] =
        [Box::new(|| a = Some(first())), Box::new(|| b = Some(second()))];
    for_each(jobs.into_iter(), |job| job());
    a.zip(b).expect("both have run")
}

/// A panic that poisons one of these locks is already on its way to the caller.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
