//! Reaches the thread-local caches of a pool's threads, if any of them holds one.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::time::Duration;

use crate::{fork, is_in_pool};

/// How long a caller outside waits for threads that are busy, perhaps with waiting for it.
const PATIENCE: Duration = Duration::from_secs(1);

/// The threads of all pools that hold a cache. Rayon does not tell which pool a thread is of.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);

/// Whether this thread is counted.
struct Holder(Cell<bool>);

thread_local! {
    static HOLDER: Holder = const { Holder(Cell::new(false)) };
}

impl Holder {
    fn leave(&self) {
        if self.0.replace(false) {
            // A fork may have cleared the count.
            let _ = HOLDERS.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(unix)]
pub(crate) fn forget_holders() {
    HOLDERS.store(0, SeqCst);
}

/// Says that the calling thread now holds something for [`release_caches`] to free.
#[cold]
pub fn note_cache() {
    if is_in_pool() && HOLDER.try_with(|holder| holder.0.replace(true)) == Ok(false) {
        fork::watch();
        HOLDERS.fetch_add(1, SeqCst);
    }
}

/// Calls `release` on this thread, and on those of its pool unless no pool's thread holds a cache.
pub fn release_caches(release: fn()) {
    let release = move || {
        let _ = HOLDER.try_with(Holder::leave);
        release();
    };
    release();
    if HOLDERS.load(SeqCst) == 0 || fork::has_lost_pool() {
        return;
    }
    if is_in_pool() {
        rayon::broadcast(|_| release());
        return;
    }
    fork::note_global_pool();
    // The channel closes when the last thread has run the job and drops it.
    let (open, closed) = mpsc::channel::<()>();
    rayon::spawn_broadcast(move |_| {
        let _open = &open;
        release();
    });
    let _ = closed.recv_timeout(PATIENCE);
}
