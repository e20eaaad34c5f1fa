//! Places the intermediates of a program in one block, when the program is compiled.

use std::ops::Range;

use smallvec::SmallVec;

use super::memory::ALIGNMENT;

/// Sizes saturate, so an impossible request ends as one that cannot be allocated.
#[derive(Default)]
pub(super) struct Arena {
    /// In ascending order.
    live: SmallVec<[Range<usize>; 8]>,
    pub peak: usize,
}

impl Arena {
    /// The offset of the first gap that holds `bytes`.
    pub fn take(&mut self, bytes: usize) -> usize {
        let bytes = bytes.max(1).checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
        let (mut start, mut place) = (0_usize, 0);
        while let Some(next) = self.live.get(place).filter(|next| next.start - start < bytes) {
            (start, place) = (next.end, place + 1);
        }
        let end = start.saturating_add(bytes);
        self.live.insert(place, start..end);
        self.peak = self.peak.max(end);
        start
    }

    pub fn give_back(&mut self, offset: usize) {
        self.live.retain(|range| range.start != offset);
    }
}
