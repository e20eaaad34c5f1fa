//! When an iteration has come close enough to its limit.

use tensorops::Error;

use crate::failure::refuse;
use crate::graph::Node;

/// A step of this many roundings of the state says nothing about the rate.
const ROUNDINGS: f64 = 16.0;
/// The longest last step, as a share of the state, within a thousandth and a tenth of the tolerance.
const SHORT_STEP: f64 = 1e-9;
/// Steps that would take more than this many to die away are taken not to shrink.
const STEADY: f64 = 1e6;
/// A cotangent along a gauge direction never decays, and has no effect. So a slow mode of the backward
/// series counts for at most this many terms.
const MAX_TERMS: f64 = 1e4;

/// When [`fixed_point`](crate::fixed_point) stops, forward and backward.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Until {
    pub(super) tolerance: f64,
    pub(super) max_steps: usize,
}

impl Until {
    /// Until the state is within `tolerance` times its norm of the limit, in at most 1,000 steps.
    ///
    /// The distance is foretold by the rate at which the steps shrink. So that a slow mode shows, the
    /// last step must also be 10 times shorter than a tolerance of 1e-8 or less, and 1,000 times shorter
    /// than one of 1e-6 or more. A state whose limit is 0 takes all its steps, or underflows.
    pub const fn tolerance(tolerance: f64) -> Self {
        Self { tolerance, max_steps: 1000 }
    }

    /// Gives up, with an error, after this many steps.
    pub const fn max_steps(self, max_steps: usize) -> Self {
        Self { max_steps, ..self }
    }
}

/// A plain number is a [tolerance](Until::tolerance).
impl From<f64> for Until {
    fn from(tolerance: f64) -> Self {
        Self::tolerance(tolerance)
    }
}

/// Judges the steps of one iteration.
pub(super) struct Progress {
    until: Until,
    /// Whether the changes are differences of rounded states, and not the terms of a series.
    is_forward: bool,
    steps: usize,
    greatest_size: f64,
    trend: Trend,
    walk: Walk,
    /// How many steps were a few roundings long.
    crawled: usize,
}

impl Progress {
    pub fn forward(until: Until) -> Self {
        let (trend, walk) = (Trend::default(), Walk::default());
        Self { until, is_forward: true, steps: 0, greatest_size: 0.0, trend, walk, crawled: 0 }
    }

    pub fn backward(until: Until) -> Self {
        Self { is_forward: false, ..Self::forward(until) }
    }

    /// Whether the state is near its limit, beside `size`, after a step that made this `change`, or none if
    /// it changed the shapes. It fails if there is no hope left.
    pub fn has_converged(&mut self, change: Option<Vec<Node>>, size: f64) -> Result<bool, Error> {
        self.steps += 1;
        self.greatest_size = self.greatest_size.max(size);
        let (Until { tolerance, max_steps }, steps) = (self.until, self.steps);
        let pass = if self.is_forward { "forward" } else { "backward" };
        let length = change.as_ref().map(Node::joint_size);
        if !size.is_finite() || length.is_some_and(|length| !length.is_finite()) {
            refuse!(
                Convergence,
                "the {pass} iteration of `fixed_point` is not finite after {steps} steps"
            );
        }
        let Some((change, length)) = change.zip(length) else {
            (self.trend, self.walk) = Default::default();
            if steps >= max_steps {
                refuse!(
                    Convergence,
                    "the shapes in `fixed_point` still change after {steps} steps"
                );
            }
            return Ok(false);
        };
        let epsilon = change.iter().map(|node| node.kind().epsilon()).fold(0.0, f64::max);
        let distance = length * self.remaining(length, size, epsilon);
        // A slow mode hides behind fast ones until their steps are as short as its own.
        let short = SHORT_STEP.clamp(tolerance / 1e3, tolerance / 10.0).max(4.0 * epsilon) * size;
        let allowed = tolerance * size;
        if distance <= allowed && length <= short
            || self.walk.wanders(change, length, allowed, short)
        {
            return self.check_rounding(epsilon).map(|()| true);
        }
        if self.is_forward && self.ends_at_zero(size.max(length), distance, epsilon) {
            return Ok(true);
        }
        if steps >= max_steps {
            refuse!(
                Convergence,
                "the {pass} iteration of `fixed_point` did not converge in {steps} steps: the last relative \
                 change was {:.1e}, which leaves about {:.1e} to go, and a tolerance of {tolerance:.1e} needs \
                 a change under {:.1e}: raise `Until::max_steps`",
                length / size,
                distance / size,
                short.min(allowed) / size
            );
        }
        Ok(false)
    }

    /// The sum of all changes to come, in units of this last `length`, and at least one.
    fn remaining(&mut self, length: f64, size: f64, epsilon: f64) -> f64 {
        let is_rounded = self.is_forward && length >= epsilon * size / 4.0;
        self.crawled += usize::from(is_rounded && length <= ROUNDINGS * epsilon * size);
        let rounding = if is_rounded { epsilon * size / 2.0 } else { 0.0 };
        let [short_run, long_run] =
            self.trend.after(length, rounding).map(|rate| match rate < 1.0 {
                true => (rate / (1.0 - rate)).max(1.0),
                false => f64::INFINITY,
            });
        // Rounding leaves a steady trace along the gauge directions of a state. In a single-precision
        // state, a true slow mode can be as short.
        let trace = ROUNDINGS * size * if self.is_forward { f64::EPSILON } else { epsilon };
        if length <= trace {
            return if long_run > STEADY { 1.0 } else { long_run };
        }
        short_run.max(long_run).min(if self.is_forward { f64::INFINITY } else { MAX_TERMS })
    }

    /// Fails if the state has stopped only because its steps were rounded away. A mode that is n steps
    /// from its limit shrinks from 16 roundings to half of one in n ln 32 steps, and then stops.
    fn check_rounding(&self, epsilon: f64) -> Result<(), Error> {
        let distance = self.crawled as f64 / (2.0 * ROUNDINGS).ln() * epsilon / 2.0;
        if distance > self.until.tolerance.max(ROUNDINGS * epsilon) {
            refuse!(
                Convergence,
                "rounding stops the iteration of `fixed_point` about {distance:.1e} from its limit, and the \
                 tolerance is {:.1e}: raise that, take longer steps, or use a higher precision",
                self.until.tolerance
            );
        }
        Ok(())
    }

    /// A state on its way to 0 looks like one on its way to a tiny limit, so it gets every step there is.
    fn ends_at_zero(&self, size: f64, distance: f64, epsilon: f64) -> bool {
        let Until { tolerance, max_steps } = self.until;
        let least =
            if epsilon > f64::EPSILON { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let negligible = (tolerance * tolerance * self.greatest_size).min(tolerance);
        let is_rounding = size <= (ROUNDINGS * epsilon * self.greatest_size).min(tolerance);
        size < least && size <= negligible
            || self.steps >= max_steps && (size.max(distance) <= negligible || is_rounding)
    }
}

/// How fast the steps of an iteration shrink.
#[derive(Default)]
struct Trend {
    steps: usize,
    last: f64,
    /// The last two steps whose numbers are powers of two, the older first, and their lengths.
    marks: [(usize, f64); 2],
}

impl Trend {
    /// The factor by which a step shrinks: at this one, and over the later half of them or more. It is
    /// not below one at the first.
    fn after(&mut self, length: f64, rounding: f64) -> [f64; 2] {
        self.steps += 1;
        if self.steps.is_power_of_two() {
            self.marks = [self.marks[1], (self.steps, length)];
        }
        let (last, (step, marked)) = (std::mem::replace(&mut self.last, length), self.marks[0]);
        let length = length + rounding;
        [length / last, (length / marked).powf(((self.steps - step) as f64).recip())]
    }
}

/// The path of a state over some steps. Where those are noise, their lengths show no rate.
#[derive(Default)]
struct Walk {
    displacement: Vec<Node>,
    length: f64,
    steps: usize,
    /// Each walk has twice the steps of the one before.
    doublings: u32,
}

impl Walk {
    /// Whether the state stays within `allowed`, turns back on itself, and drifts by at most `short` a step.
    fn wanders(&mut self, change: Vec<Node>, length: f64, allowed: f64, short: f64) -> bool {
        if length > allowed {
            *self = Self::default();
            return false;
        }
        self.displacement = match self.steps {
            0 => change,
            _ => change.into_iter().zip(&self.displacement).map(|(new, sum)| new + sum).collect(),
        };
        (self.length, self.steps) = (self.length + length, self.steps + 1);
        let net = Node::joint_size(&self.displacement);
        if net > allowed {
            *self = Self::default();
        } else if self.steps == 4 << self.doublings {
            if net <= self.length / 2.0 && net <= short * self.steps as f64 {
                return true;
            }
            *self = Self { doublings: self.doublings + 1, ..Self::default() };
        }
        false
    }
}
