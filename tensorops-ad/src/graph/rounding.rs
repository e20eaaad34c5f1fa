//! What rules can know of the rounding in a sweep.

use super::{Pull, Sweep};

impl Pull<'_> {
    /// The size of the terms that the result is a sum of, as far as the sweep has seen them.
    pub fn terms(&self) -> f64 {
        self.side.terms
    }

    /// Tells the rules still to come of terms of this size.
    pub fn note_terms(&mut self, size: f64) {
        self.side.terms = self.side.terms.max(size);
    }

    /// The factor by which derivatives by unit vectors have grown on their way back, if they now have this
    /// `size`. The first call of a sweep sets the size that later ones are compared with.
    pub fn growth(&mut self, size: f64) -> f64 {
        if self.side.first_size == 0.0 {
            self.side.first_size = size.max(self.side.terms);
        }
        size / self.side.first_size
    }

    /// Has the sweep repeated with other rounding errors. If the results differ, it fails with this message.
    pub fn fear_rounding(&mut self, failure: &'static str) {
        self.side.feared = Some(failure);
    }

    /// `sweep`, for a graph inside this vertex, with the sizes that are known by now.
    pub fn nested<'s>(&self, sweep: Sweep<'s>) -> Sweep<'s> {
        Sweep { terms: self.side.terms, first_size: self.side.first_size, ..sweep }
    }
}
