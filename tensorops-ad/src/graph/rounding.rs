//! What rules can know of the rounding in a sweep.

use super::Pull;

impl Pull<'_> {
    /// The size of the terms that the result is a sum of, as far as the sweep has seen them.
    pub fn terms(&self) -> f64 {
        self.sweep.result.max(self.side.noted_terms)
    }

    /// Tells earlier rules of terms of this size.
    pub fn note_terms(&mut self, size: f64) {
        self.side.noted_terms = self.side.noted_terms.max(size);
    }

    /// How many times `size`, that of a derivative by unit vectors, exceeds the result and the first such.
    pub fn growth(&mut self, size: f64) -> f64 {
        if self.side.first_size == 0.0 {
            self.side.first_size = size;
        }
        size / self.side.first_size.max(self.sweep.result)
    }

    /// Has the sweep repeated with other rounding errors. If the results differ, it fails with this message.
    pub fn fear_rounding(&mut self, failure: &'static str) {
        self.side.feared = Some(failure);
    }
}
