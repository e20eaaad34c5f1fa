//! When an iteration has come close enough to its limit.

use std::collections::VecDeque;

use tensorops::Error;

use crate::failure::refuse;
use crate::graph::Node;

/// A step of this many roundings of the state says nothing about the rate.
const ROUNDINGS: f64 = 16.0;
/// Two steps whose angle has a smaller squared sine show no second mode above rounding.
const MIN_SQUARED_SINE: f64 = 1e-10;

/// When [`fixed_point`](crate::fixed_point) stops, forward and backward.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Until {
    pub(super) tolerance: f64,
    max_steps: usize,
}

impl Until {
    /// Until the state is within `tolerance` times its norm of the limit, as the last steps foretell it,
    /// in at most 1,000 steps. If the limit is 0, the state shrinks by the square of `tolerance`.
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
    pass: &'static str,
    /// The most times its last step that the state is taken to be from the limit.
    max_remaining: f64,
    steps: usize,
    /// The changes of the last three steps, the newest first.
    changes: VecDeque<Vec<Node>>,
}

impl Progress {
    pub fn forward(until: Until) -> Self {
        let changes = VecDeque::new();
        Self { until, pass: "forward", max_remaining: f64::INFINITY, steps: 0, changes }
    }

    /// Rounding leaves a trace of cotangent along the gauge directions of a state, which never decays
    /// and has no effect. So a slow mode counts for at most 10,000 steps.
    pub fn backward(until: Until) -> Self {
        Self { pass: "backward", max_remaining: 1e4, ..Self::forward(until) }
    }

    /// Whether the state is near its limit, beside `size`, after a step that made this `change`, or none if
    /// it changed the shapes. It fails if there is no hope left.
    pub fn has_converged(&mut self, change: Option<Vec<Node>>, size: f64) -> Result<bool, Error> {
        self.steps += 1;
        let (Until { tolerance, max_steps }, pass, steps) = (self.until, self.pass, self.steps);
        let length = change.as_ref().map(Node::joint_size);
        if !size.is_finite() || length.is_some_and(|length| !length.is_finite()) {
            refuse!(
                Convergence,
                "the {pass} iteration of `fixed_point` is not finite after {steps} steps"
            );
        }
        let Some((change, length)) = change.zip(length) else {
            self.changes.clear();
            if steps >= max_steps {
                refuse!(
                    Convergence,
                    "the shapes in `fixed_point` still change after {steps} steps"
                );
            }
            return Ok(false);
        };
        let epsilon = change.iter().map(|node| node.kind().epsilon()).fold(0.0, f64::max);
        self.changes.truncate(2);
        self.changes.push_front(change);
        let is_short = length <= tolerance * size;
        if is_short && length <= ROUNDINGS * epsilon * size || length == 0.0 {
            return Ok(true);
        }
        if !is_short && steps < max_steps {
            return Ok(false);
        }
        let distance = length * self.remaining().clamp(1.0, self.max_remaining);
        if distance > tolerance * size && steps >= max_steps {
            refuse!(
                Convergence,
                "the {pass} iteration of `fixed_point` did not converge in {steps} steps: the last relative \
                 change was {:.1e}, which leaves about {:.1e} to go, and the tolerance is {tolerance:.1e}",
                length / size,
                distance / size
            );
        }
        Ok(distance <= tolerance * size)
    }

    /// The sum of all changes to come, in lengths of the last.
    ///
    /// It is the greater of two extrapolations: `d2 = r d1`, and `d2 = a d1 + b d0`, which finds a slow
    /// mode while a fast one still outweighs it.
    fn remaining(&self) -> f64 {
        let Ok(changes) = <[&Vec<Node>; 3]>::try_from(Vec::from_iter(&self.changes)) else {
            return f64::INFINITY;
        };
        let unit = Node::joint_size(changes[0]).recip();
        let in_double = |node: &Node| node.clone().cast(node.kind().double()).scaled(unit);
        let [d2, d1, d0] = changes.map(|change| Vec::from_iter(change.iter().map(in_double)));
        let dot = |x: &[Node], y: &[Node]| {
            x.iter().zip(y).map(|(x, y)| x.inner(y).value.first().re).sum::<f64>()
        };
        let [g00, g01, g11, g02, g12] =
            [(&d0, &d0), (&d0, &d1), (&d1, &d1), (&d0, &d2), (&d1, &d2)].map(|(x, y)| dot(x, y));
        let rate = g12 / g11;
        let one_mode = if rate < 1.0 { rate.abs() / (1.0 - rate) } else { f64::INFINITY };
        let determinant = g00 * g11 - g01 * g01;
        if determinant <= MIN_SQUARED_SINE * g00 * g11 {
            return one_mode;
        }
        let (a, b) = ((g12 * g00 - g02 * g01) / determinant, (g02 * g11 - g12 * g01) / determinant);
        // The changes to come add up to ((a + b) d2 + b d1) / (1 - a - b), and d2 has length 1.
        let squared = (a + b).powi(2) + 2.0 * (a + b) * b * g12 + b * b * g11;
        one_mode.max(squared.max(0.0).sqrt() / (1.0 - a - b).abs())
    }
}
