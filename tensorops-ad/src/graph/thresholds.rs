//! Every threshold by which a rule tells rounding from a real number.

use crate::value::Kind;

/// Shares of the terms that a number is a sum of, from the least. Each is a power of ε, so that it serves
/// both precisions.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub epsilon: f64,
    /// ε^(5/6), or 400 ε in double precision and 14 ε in single: what one cancellation leaves.
    pub noise: f64,
    /// ε^(3/4): what a long computation leaves of a zero.
    pub residue: f64,
    /// ε^(2/3): too little to tip a comparison at `half_digits`.
    pub faint: f64,
    /// √ε. Dividing by less loses half the digits.
    pub half_digits: f64,
    /// ε^(1/3): more than rounding, with a wide margin. No derivative is refused for less.
    pub significant: f64,
}

impl Thresholds {
    pub fn of(kind: Kind) -> Self {
        let epsilon = kind.epsilon();
        let power = |twelfths: f64| epsilon.powf(twelfths / 12.0);
        Self {
            epsilon,
            noise: power(10.0),
            residue: power(9.0),
            faint: power(8.0),
            half_digits: power(6.0),
            significant: power(4.0),
        }
    }

    /// The factor on a doubt that is to count from `significant` up, and not from `half_digits`.
    ///
    /// It is for a block that a rule has dropped as zero. A value t² falls below rounding where its slope is
    /// still about √ε, so that much motion is no sign of a special point.
    pub fn leniency(self) -> f64 {
        self.half_digits / self.significant
    }
}
