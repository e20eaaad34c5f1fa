//! The sets of labels that the annealer works on: bits where all extents are powers of one
//! number, sorted lists elsewhere.

use fastrand::Rng;

use super::graph::{Legs, union};

/// A step of the search is this much effort, about a tenth of a microsecond.
pub(super) const EFFORT_PER_STEP: u64 = 64;

/// The labels on one edge of a contraction tree.
pub(super) trait LegSet: Clone + Send + Sync {
    /// The product of the extents, from a table that suits the kind of set.
    fn volume(&self, table: &[f64]) -> f64;
    /// The same for the labels of either set.
    fn joint_volume(&self, other: &Self, table: &[f64]) -> f64;
    /// The labels that one of `near` shares with one of `far`.
    fn between(near: [&Self; 2], far: [&Self; 2]) -> Self;
    /// The time that working on this set takes, in units of [`EFFORT_PER_STEP`].
    fn effort(&self) -> u64;
    fn has(&self, label: u32) -> bool;
    fn pick(&self, rng: &mut Rng) -> Option<u32>;
}

/// The table holds each label's extent.
impl LegSet for Legs {
    #[inline(always)]
    fn volume(&self, table: &[f64]) -> f64 {
        self.iter().map(|&label| table[label as usize]).product()
    }

    #[inline(always)]
    fn joint_volume(&self, other: &Self, table: &[f64]) -> f64 {
        union(self, other).map(|(l, _)| table[l as usize]).product()
    }

    fn between([a, b]: [&Self; 2], [c, d]: [&Self; 2]) -> Self {
        // A label of an edge always continues on another, so only shared ones can end here.
        let kept = |&(label, both): &(u32, bool)| !both || c.has(label) || d.has(label);
        union(a, b).filter(kept).map(|(label, _)| label).collect()
    }

    #[inline(always)]
    fn effort(&self) -> u64 {
        4 + 4 * self.len() as u64
    }

    #[inline(always)]
    fn has(&self, label: u32) -> bool {
        self.binary_search(&label).is_ok()
    }

    #[inline(always)]
    fn pick(&self, rng: &mut Rng) -> Option<u32> {
        rng.choice(self.iter().copied())
    }
}

/// A label of extent `base^k` takes `k` bits, and the table holds the powers of the base.
#[derive(Clone, Copy)]
pub(super) struct Bits<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> FromIterator<u32> for Bits<WORDS> {
    fn from_iter<I: IntoIterator<Item = u32>>(bits: I) -> Self {
        let mut words = [0; WORDS];
        for bit in bits {
            words[bit as usize / 64] |= 1 << (bit % 64);
        }
        Self(words)
    }
}

impl<const WORDS: usize> Bits<WORDS> {
    #[inline(always)]
    fn count(&self) -> usize {
        let mut count = 0;
        for word in self.0 {
            count += word.count_ones() as usize;
        }
        count
    }
}

impl<const WORDS: usize> LegSet for Bits<WORDS> {
    #[inline(always)]
    fn volume(&self, table: &[f64]) -> f64 {
        table[self.count()]
    }

    #[inline(always)]
    fn joint_volume(&self, other: &Self, table: &[f64]) -> f64 {
        let mut either = *self;
        for w in 0..WORDS {
            either.0[w] |= other.0[w];
        }
        either.volume(table)
    }

    #[inline(always)]
    fn between([a, b]: [&Self; 2], [c, d]: [&Self; 2]) -> Self {
        let mut words = [0; WORDS];
        for (w, word) in words.iter_mut().enumerate() {
            *word = (a.0[w] | b.0[w]) & (c.0[w] | d.0[w]);
        }
        Self(words)
    }

    #[inline(always)]
    fn effort(&self) -> u64 {
        8 + WORDS as u64 / 2
    }

    #[inline(always)]
    fn has(&self, label: u32) -> bool {
        self.0[label as usize / 64 % WORDS] >> (label % 64) & 1 != 0
    }

    /// The first label after a random place in a random word: uneven, but free of branches.
    #[inline(always)]
    fn pick(&self, rng: &mut Rng) -> Option<u32> {
        let random = rng.u32(..);
        let next = |set: u64, from: u32| (set.rotate_right(from).trailing_zeros() + from) % 64;
        let mut used = 0;
        for w in 0..WORDS {
            used |= u64::from(self.0[w] != 0) << w;
        }
        let word = next(used, random % WORDS as u32);
        (used != 0).then(|| 64 * word + next(self.0[word as usize % WORDS], random >> 26))
    }
}
