//! Fetches the cache lines of later blocks while the kernels work on this one.
//!
//! The kernels' own loads queue behind a burst of prefetches, which takes two cycles a line or more.
//! So the lines are spread evenly over the block's time, in bursts that are as short as can be.

use super::tile::UNROLL;
use crate::cpu::cost;
use crate::cpu::simd::prefetch;

/// Offsets count in this many bytes, so that 32 bits span 16 GiB each way. Beyond that they wrap,
/// which only makes a prefetch useless.
const UNIT: isize = 8;

/// A burst has at most one [`Lines`] more than this, unless the kernel cannot stop so often. A core
/// drops the prefetches that it has no room for.
const MAX_BURST: f32 = 2.0;

/// The offsets of four lines. Fetching them together spares three turns of a loop.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lines([i32; 4]);

impl Lines {
    /// Groups the lines at these offsets in bytes.
    pub fn group(offsets: &[isize]) -> Vec<Self> {
        let four = |some: &[isize]| [0, 1, 2, 3].map(|n| (some[n % some.len()] / UNIT) as i32);
        offsets.chunks(4).map(four).map(Self).collect()
    }
}

/// Lines of one tensor, and the address that their offsets count from.
pub(super) type Queue<'a> = (&'a [Lines], *const u8);

/// One run of a kernel, or several runs of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Phase {
    /// By the cost model.
    pub cycles: f32,
    /// Its steps: the points of the sum that its tiles take, or the vectors that it moves.
    pub steps: usize,
    /// The fewest steps between two bursts, at least 1.
    pub min_period: usize,
}

pub(super) struct Prefetcher {
    /// The first is served, and the others move up when it is done.
    queues: [Queue<'static>; 3],
    /// What is left of the block's time.
    cycles: f32,
    /// The steps until the next burst, and from one to the next, which is 0 if none is to come.
    wait: usize,
    period: usize,
    /// How many [`Lines`] a burst takes.
    burst: usize,
}

impl Prefetcher {
    pub const NOTHING: Queue<'static> = (&[], std::ptr::null());
    pub const IDLE: Self =
        Self { queues: [Self::NOTHING; 3], cycles: 0.0, wait: usize::MAX, period: 0, burst: 0 };

    /// Spreads the queues over a block of so many `cycles`.
    ///
    /// # Safety
    /// The lines must outlive the prefetcher.
    pub unsafe fn new(mut queues: [Queue<'_>; 3], cycles: f32) -> Self {
        queues.sort_unstable_by_key(|queue| queue.0.is_empty());
        // SAFETY: by the contract.
        let queues = queues.map(|(lines, start)| (unsafe { &*std::ptr::from_ref(lines) }, start));
        Self { queues, cycles, ..Self::IDLE }
    }

    /// Sets the pace at which the phase that starts now gets through its share of the lines.
    #[inline]
    pub fn begin(&mut self, phase: Phase) {
        let left: usize = self.queues.iter().map(|queue| queue.0.len()).sum();
        if left > 0 {
            let share = left as f32 * phase.cycles / self.cycles.max(phase.cycles);
            self.cycles -= phase.cycles;
            let each_step = share / phase.steps as f32;
            let spaced = share / phase.cycles * cost::BETWEEN_PREFETCHES as f32;
            let burst = spaced.min(MAX_BURST).max(each_step * phase.min_period as f32);
            self.burst = (burst as usize).saturating_add(1);
            let period = ((self.burst as f32 / each_step) as usize).min(phase.steps);
            let period = if period > 2 * UNROLL { period / UNROLL * UNROLL } else { period };
            (self.wait, self.period) = (0, period.max(phase.min_period));
        }
    }

    /// Takes the steps that a kernel may do before the next burst, after any burst that is due.
    #[inline(always)]
    pub fn take<'a, T>(&mut self, steps: &mut &'a [T]) -> &'a [T] {
        if self.is_idle() {
            return std::mem::take(steps);
        }
        if self.wait == 0 {
            self.fetch();
        }
        let (now, later) = steps.split_at(self.wait.min(steps.len()));
        (*steps, self.wait) = (later, self.wait - now.len());
        now
    }

    /// For a kernel that does so many steps at once.
    #[inline(always)]
    pub fn advance(&mut self, steps: usize) {
        if self.is_idle() {
            return;
        }
        if self.wait < steps {
            self.fetch();
        }
        self.wait = self.wait.saturating_sub(steps);
    }

    /// An idle one is not written to. A kernel that waits for its stores has no room to queue more.
    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.period == 0
    }

    #[inline(always)]
    fn fetch(&mut self) {
        // Hidden, so that the compiler keeps none of these fields in a kernel's scarce registers.
        let this = std::hint::black_box(self);
        let (lines, start) = this.queues[0];
        let (now, later) = lines.split_at(this.burst.min(lines.len()));
        for Lines(offsets) in now {
            for &offset in offsets {
                prefetch(start.wrapping_offset(offset as isize * UNIT));
            }
        }
        (this.queues[0].0, this.wait) = (later, this.wait + this.period);
        if later.is_empty() {
            this.queues = [this.queues[1], this.queues[2], Self::NOTHING];
            if this.queues[0].0.is_empty() {
                (this.wait, this.period) = (usize::MAX, 0);
            }
        }
    }
}
