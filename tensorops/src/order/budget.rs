//! How long a search may go on, and what it tells its caller on the way.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// With no limit given, a search takes one step for this many multiplications of its best order,
/// which is a tenth to a half of the time that the kernels need for them.
const MULTIPLICATIONS_PER_STEP: f64 = 16384.0;
/// However dear the contraction, such a search ends within seconds.
const MOST_STEPS: f64 = (1 << 23) as f64;
/// Cutting labels into slices is counted in legs visited, each about a tenth of a step. This many
/// are allowed even when the time is up, which is enough for all but large networks...
const LEAST_LEGS: u64 = 1 << 20;
/// ...and this many, about half a second, if there is no limit on the time.
const MOST_LEGS: u64 = 1 << 25;
const LEGS_PER_REPORT: u64 = 1 << 16;

/// Where a search stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SearchProgress {
    /// The part of the budget that is used, from 0 to 1.
    pub fraction: f64,
    /// The steps taken, as [`Search::steps`](crate::Search::steps) counts them.
    pub steps: u64,
    /// The multiplications of the best order so far, before slicing.
    pub multiplications: f64,
}

pub(crate) type Report<'a> = Box<dyn FnMut(SearchProgress) -> ControlFlow<()> + 'a>;

/// With neither limit, the steps allowed follow the cost of the best order so far.
#[derive(Default)]
pub(crate) struct Budget<'a> {
    pub time: Option<(Instant, Duration)>,
    pub steps: Option<u64>,
    pub report: Option<Report<'a>>,
    /// Whether the search may use the current rayon pool.
    pub parallel: bool,
    pub taken: u64,
    pub best: f64,
    pub stopped: bool,
}

impl Budget<'_> {
    pub fn is_proportionate(&self) -> bool {
        self.time.is_none() && self.steps.is_none()
    }

    /// The part that is used up. It reaches 1 when any limit does.
    pub fn used(&self) -> f64 {
        let share = |used: f64, limit: f64| if used < limit { used / limit } else { 1.0 };
        let taken = self.taken as f64;
        if self.stopped {
            1.0
        } else if self.is_proportionate() {
            share(taken, (self.best / MULTIPLICATIONS_PER_STEP).min(MOST_STEPS))
        } else {
            let seconds = |(start, limit): (Instant, Duration)| {
                share(start.elapsed().as_secs_f64(), limit.as_secs_f64())
            };
            let by_steps = self.steps.map_or(0.0, |limit| share(taken, limit as f64));
            by_steps.max(self.time.map_or(0.0, seconds))
        }
    }

    /// Adds `legs` to those `visited` in cutting one order, and says whether there is time to go on
    /// cutting with care. A search cannot end before it has slices, so then it must hurry.
    pub fn allows_care(&mut self, visited: &mut u64, legs: u64) -> bool {
        if *visited % LEGS_PER_REPORT + legs >= LEGS_PER_REPORT {
            self.spend(0);
        }
        *visited += legs;
        let has_time = match self.time {
            Some((start, limit)) => start.elapsed() < limit,
            None => *visited < MOST_LEGS.max(self.steps.unwrap_or(0)),
        };
        *visited < LEAST_LEGS || (has_time && !self.stopped)
    }

    /// Counts steps, and gives the caller a chance to stop the search.
    pub fn spend(&mut self, steps: u64) {
        self.taken += steps;
        if self.report.is_some() && !self.stopped {
            let progress = SearchProgress {
                fraction: self.used(),
                steps: self.taken,
                multiplications: self.best,
            };
            self.stopped = (self.report.as_mut()).is_some_and(|report| report(progress).is_break());
        }
    }
}
