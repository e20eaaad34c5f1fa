//! The numbers of a tracked matrix's whole decomposition, and which of its values are equal or zero.

use tensorops::Error;
use tensorops::internal::linalg::{self, Method};

use super::matrices::matrix_of;
use crate::failure::refuse;
use crate::graph::{History, Node, Thresholds};
use crate::value::dispatch;

pub struct Spectrum {
    /// All vectors of each side, as constant columns. `eigh` has one side.
    pub bases: Vec<Node>,
    /// Those that the cut keeps come first.
    pub values: Vec<f64>,
    pub kept: usize,
    /// How many of the kept values come before their zeros, if the order is by magnitude.
    pub nonzero: usize,
    /// For each kept left vector, the row that is real and positive.
    pub pivots: Vec<usize>,
    /// The greatest magnitude, or 1 for a matrix of zeros.
    pub unit: f64,
    /// Values and gaps up to this are rounding.
    pub zero: f64,
    pub thresholds: Thresholds,
    pub discarded: f64,
}

impl Spectrum {
    /// Decomposes a row-major matrix that is not empty.
    pub fn of(a: &Node, method: Method, name: &str) -> Result<Self, Error> {
        let shape = [a.shape()[0], a.shape()[1]];
        let (bases, values, pivots, closeness, discarded) = dispatch!(a.kind(), F => {
            let found = linalg::Spectrum::new(a.value.dense::<F>(), shape, method, true, name)?;
            let count = found.values.len();
            let left = matrix_of(found.left, &[shape[0], count]);
            let right = found.right.map(|right| matrix_of(right, &[count, shape[1]]).adjoint());
            let bases: Vec<Node> = [left].into_iter().chain(right).collect();
            (bases, found.values, found.pivots, found.closeness, found.discarded)
        });
        let (kept, zero) = (pivots.len(), closeness.zero);
        let mut nonzero = values[..kept].iter().take_while(|value| value.abs() > zero).count();
        // A value within rounding of a zero is one too.
        while 0 < nonzero
            && nonzero < kept
            && values[nonzero - 1].abs() - values[nonzero].abs() <= zero
        {
            nonzero -= 1;
        }
        let unit = if closeness.largest > 0.0 { closeness.largest } else { 1.0 };
        let thresholds = Thresholds::of(a.kind());
        let spectrum =
            Self { bases, values, kept, nonzero, pivots, unit, zero, thresholds, discarded };
        if spectrum.is_svd() && History::of([a]).is_padded && !spectrum.is_negligible_from(kept) {
            refuse!(
                Gradient,
                "{name} cannot be truncated here: it comes from a decomposition at lost rank, whose bond was \
                 padded to carry the derivative, and the cut cannot tell that padding from the state. Raise \
                 its rank and leave out its weight, or start slightly away from this point"
            );
        }
        Ok(spectrum)
    }

    pub fn is_svd(&self) -> bool {
        self.bases.len() == 2
    }

    /// How many of the first `count` values have vectors with derivatives of their own. A singular value
    /// of zero has none.
    pub fn regular(&self, count: usize) -> usize {
        if self.is_svd() { self.nonzero } else { count }
    }

    /// Whether the values from `first` on are no more than the rounding that a long computation leaves.
    pub fn is_negligible_from(&self, first: usize) -> bool {
        let negligible = (self.thresholds.residue * self.unit).max(4.0 * self.zero);
        self.values[first..].iter().all(|value| value.abs() <= negligible)
    }

    /// Whether one of the first `count` values equals a later one.
    pub fn splits_multiplet(&self, count: usize) -> bool {
        let (inside, outside) = self.values.split_at(count);
        outside.iter().any(|a| inside.iter().any(|b| (a - b).abs() <= self.zero))
    }
}
