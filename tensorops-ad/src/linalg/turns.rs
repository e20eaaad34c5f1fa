//! Whether a result changes when vectors of close values turn into one another.
//!
//! The torque `τ[i,j]` is its derivative by a turn of vectors i and j, and the gradient has the term
//! `τ[i,j] / (w[j] - w[i])`. If the result ignores the basis, τ is rounding, which a small gap would
//! magnify. Such values are treated as one multiplet, and the term is left out.

use super::matrices::numbers;
use super::spectrum::Spectrum;
use crate::graph::{Care, Node, Thresholds};

/// A wider gap, as a share of the greatest value, magnifies rounding too little to matter.
const CLOSE: f64 = 1.0 / 32.0;

/// The values of the vectors that may turn.
pub struct Gaps {
    pub values: Vec<f64>,
    pub unit: f64,
    /// Gaps up to this are rounding.
    zero: f64,
    pub thresholds: Thresholds,
}

/// The magnitudes of a torque, and for each vector the size of the terms that it is a sum of.
pub struct Torque {
    entries: Vec<f64>,
    pub scales: Vec<f64>,
    pub greatest_scale: f64,
    /// The size of the result's own terms.
    result: f64,
}

impl Torque {
    pub fn new(torque: &Node, scales: Vec<f64>, result: f64) -> Self {
        let greatest_scale = scales.iter().copied().fold(0.0, f64::max);
        Self { entries: numbers(&torque.detached().abs()), scales, greatest_scale, result }
    }

    pub fn at(&self, i: usize, j: usize) -> f64 {
        self.entries[i * self.scales.len() + j]
    }

    /// Whether the terms of two vectors are of one order of magnitude.
    pub fn are_alike(&self, i: usize, j: usize) -> bool {
        self.scale(i, j) <= 16.0 * self.scales[i].min(self.scales[j])
    }

    pub fn scale(&self, i: usize, j: usize) -> f64 {
        self.scales[i] + self.scales[j]
    }
}

/// For each column, the sum of its magnitudes in all of `matrices`.
pub fn column_sizes(matrices: &[Node]) -> Vec<f64> {
    let sizes = matrices.iter().map(|x| x.detached().abs().sum_to(&x.shape()[1..]));
    sizes.reduce(|a, b| a + &b).as_ref().map(numbers).unwrap_or_default()
}

impl Gaps {
    /// Between the first `count` values.
    pub fn new(spectrum: &Spectrum, count: usize) -> Self {
        let Spectrum { unit, zero, thresholds, .. } = *spectrum;
        let values = spectrum.values[..count].to_vec();
        Self { values, unit, zero, thresholds }
    }

    pub fn gap(&self, i: usize, j: usize) -> f64 {
        (self.values[i] - self.values[j]).abs()
    }

    pub fn are_equal(&self, i: usize, j: usize) -> bool {
        self.gap(i, j) <= self.zero
    }

    /// Whether dividing by the gap loses more than half the digits.
    pub fn is_tiny(&self, i: usize, j: usize) -> bool {
        self.gap(i, j) <= self.thresholds.half_digits * self.unit
    }

    /// The care with which a sweep divides by the gap after all.
    pub fn remedy(&self, i: usize, j: usize) -> Care {
        if self.is_tiny(i, j) { Care::TinyGaps } else { Care::SmallGaps }
    }

    /// Whether the torque of a pair is rounding, or at most the share `floor` of its terms.
    pub fn is_rounding(&self, torque: &Torque, [i, j]: [usize; 2], floor: f64) -> bool {
        let Thresholds { epsilon, noise, significant, .. } = self.thresholds;
        // Rounding changes the vectors' own derivative by ε / gap².
        let share = noise * (1.0 + epsilon / (self.gap(i, j) / self.unit).powi(2));
        // Later decompositions are accurate only beside their greatest value, however small these terms are.
        // And all the terms may be rounding of the result, which only a tiny gap makes matter.
        let least =
            noise * torque.greatest_scale.max(if self.is_tiny(i, j) { torque.result } else { 0.0 });
        torque.at(i, j) <= least.max(share.min(significant).max(floor) * torque.scale(i, j))
    }

    /// For each value, a number that it shares with its multiplet. Equal values are always joined, and close
    /// groups if `ignores` holds for each pair between them, the closest first.
    pub fn multiplets(&self, ignores: impl Fn(usize, usize) -> bool) -> Vec<usize> {
        let mut sorted = Vec::from_iter(0..self.values.len());
        sorted.sort_by(|&i, &j| self.values[i].total_cmp(&self.values[j]));
        let gap_below = |place: usize| self.gap(sorted[place - 1], sorted[place]);
        let mut borders = Vec::from_iter(
            (1..sorted.len()).filter(|&place| gap_below(place) <= CLOSE * self.unit),
        );
        borders.sort_by(|&a, &b| gap_below(a).total_cmp(&gap_below(b)));
        // Each group is a run of `sorted`, and its ends know each other.
        let mut other_end = Vec::from_iter(0..sorted.len());
        for border in borders {
            let (first, last) = (other_end[border - 1], other_end[border]);
            let (low, high) = (&sorted[first..border], &sorted[border..=last]);
            if gap_below(border) <= self.zero
                || low.iter().all(|&i| high.iter().all(|&j| ignores(i, j)))
            {
                (other_end[first], other_end[last]) = (last, first);
            }
        }
        let (mut leaders, mut first) = (vec![0; sorted.len()], 0);
        while let Some(&last) = other_end.get(first) {
            sorted[first..=last].iter().for_each(|&member| leaders[member] = first);
            first = last + 1;
        }
        leaders
    }
}
