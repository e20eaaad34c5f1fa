//! Uses the caller's rayon pool, where the work outweighs waking it.

/// About 100 µs of the loops here.
const WORTH_A_THREAD: usize = 1 << 18;

/// Runs both, side by side if each takes enough `steps`.
pub fn both<A: Send, B: Send>(
    steps: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if steps >= WORTH_A_THREAD && rayon::current_num_threads() > 1 {
        rayon::join(first, second)
    } else {
        (first(), second())
    }
}

/// Calls `work` on runs that cover `items`, with the position of each run's first item.
pub fn share<T: Send>(items: &mut [T], steps_each: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    let half = items.len() / 2;
    if half * steps_each < WORTH_A_THREAD || rayon::current_num_threads() == 1 {
        return work(0, items);
    }
    let (low, high) = items.split_at_mut(half);
    rayon::join(
        || share(low, steps_each, work),
        || share(high, steps_each, &|first, run| work(half + first, run)),
    );
}
