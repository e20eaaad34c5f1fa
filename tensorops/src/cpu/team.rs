//! Shares a step's tasks among the threads of the caller's rayon pool.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The workers of one call. Invariant: `scratch` has `scratch_bytes` for each.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub workers: usize,
    pub scratch: *mut u8,
    pub scratch_bytes: usize,
}

impl Team {
    /// The calling thread, with no scratch.
    pub const ALONE: Self = Self { workers: 1, scratch: std::ptr::null_mut(), scratch_bytes: 0 };

    /// Calls `work` on ranges that cover `0..tasks`, each with a scratch buffer of its own.
    /// Ranges have at least `grain` tasks, unless that would leave a worker idle.
    ///
    /// Results must not depend on how the tasks are grouped: that is what keeps the bits the same
    /// on any number of threads.
    ///
    /// # Safety
    /// `work` must be safe to run on disjoint ranges at once, on any threads.
    #[inline]
    pub unsafe fn share(&self, tasks: usize, grain: usize, work: impl Fn(Range<usize>, *mut u8)) {
        if self.workers.min(tasks) <= 1 {
            work(0..tasks, self.scratch);
        } else {
            // SAFETY: by the contract.
            unsafe { self.fork(tasks, grain, &work) };
        }
    }

    /// # Safety
    /// As for [`Self::share`].
    unsafe fn fork(&self, tasks: usize, grain: usize, work: &dyn Fn(Range<usize>, *mut u8)) {
        struct Shared<'a>(&'a Team, &'a dyn Fn(Range<usize>, *mut u8));
        // SAFETY: by the contract, since each range is claimed once and each worker has its own scratch.
        unsafe impl Sync for Shared<'_> {}

        let workers = self.workers.min(tasks);
        let next = AtomicUsize::new(0);
        // Where a range costs something to start, all are equal and their count suits the workers.
        // Otherwise they shrink, so that the workers end together.
        let equal = tasks.div_ceil(workers * (tasks / grain / workers).clamp(1, 8));
        let length = |start: usize| match tasks - start {
            left if grain > 1 => equal.min(left),
            left => left.div_ceil(2 * workers),
        };
        let claim = || {
            let advance = |start| (start < tasks).then(|| start + length(start));
            next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()
        };
        let shared = &Shared(self, work);
        tensorops_threads::share(workers, &move |worker| {
            let (team, work) = (shared.0, shared.1);
            while let Some(start) = claim() {
                work(
                    start..start + length(start),
                    team.scratch.wrapping_add(worker * team.scratch_bytes),
                );
            }
        });
    }
}
