//! Uses the caller's rayon pool, where the work outweighs waking it.

/// About 100 µs of the loops here.
const WORTH_A_THREAD: usize = 1 << 18;

/// Runs both, side by side if each takes enough `steps`.
pub fn both<A: Send, B: Send>(
    steps: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if steps >= WORTH_A_THREAD {
        tensorops_threads::join(first, second)
    } else {
        (first(), second())
    }
}

/// Calls `work` on runs that cover `items`.
pub fn share<T: Send>(items: &mut [T], steps_each: usize, work: &(dyn Fn(&mut [T]) + Sync)) {
    let runs = items.len().saturating_mul(steps_each) / WORTH_A_THREAD;
    if runs < 2 || tensorops_threads::available() == 1 {
        return work(items);
    }
    tensorops_threads::for_each(items.chunks_mut(items.len().div_ceil(runs)), work);
}
