//! What a child of `fork` has lost: every thread but the one that forked.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static HAS_FORKED: AtomicBool = AtomicBool::new(false);
static USES_GLOBAL_POOL: AtomicBool = AtomicBool::new(false);
static HAS_LOST_GLOBAL_POOL: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_SURVIVOR: Cell<bool> = const { Cell::new(false) };
}

/// Whether this process was forked since the first call here. If so, a lock that was taken after
/// that call may belong to a thread that no longer exists.
#[inline]
pub fn has_forked() -> bool {
    watch();
    HAS_FORKED.load(Relaxed)
}

/// Whether the threads of the caller's pool stayed behind in the parent. A pool that the child
/// starts has its own.
pub(crate) fn has_lost_pool() -> bool {
    has_forked()
        && if crate::is_in_pool() { IS_SURVIVOR.get() } else { HAS_LOST_GLOBAL_POOL.load(Relaxed) }
}

pub(crate) fn note_global_pool() {
    // Only the first call writes, so that callers do not contend for the line.
    if !USES_GLOBAL_POOL.load(Relaxed) {
        USES_GLOBAL_POOL.store(true, Relaxed);
    }
}

/// Asks to be told of forks, since comparing process ids would cost each step a system call.
#[inline]
pub(crate) fn watch() {
    #[cfg(unix)]
    {
        use std::sync::atomic::Ordering::{Acquire, Release};

        extern "C" fn in_child() {
            HAS_FORKED.store(true, Relaxed);
            HAS_LOST_GLOBAL_POOL.store(USES_GLOBAL_POOL.load(Relaxed), Relaxed);
            IS_SURVIVOR.set(true);
            crate::caches::forget_holders();
        }

        // A `Once` could be left half done by a fork. Registering twice does no harm.
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHING.load(Acquire) {
            #[allow(unsafe_code)]
            // SAFETY: the handler only sets flags: it takes no lock and cannot unwind.
            let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_WATCHING.store(status == 0, Release);
        }
    }
}
