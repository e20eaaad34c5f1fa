//! Writes a staged block to a target too large for the cache, without reading the target first.
//!
//! Only whole lines can bypass the cache. A run's last, partial line therefore waits in the buffer
//! when the next block continues the run.

use std::ops::Range;

use smallvec::SmallVec;

use super::prefetch::Prefetcher;
use super::{chain, offsets};
use crate::cpu::memory::ALIGNMENT as LINE;
use crate::cpu::nest::{Axis, B, C, Loops};
use crate::cpu::simd::{Isa, Job, leading, prefetch};

/// How many lines are streamed between two bursts of prefetches.
pub(super) const STRETCH: usize = 32;

/// The contiguous runs of a block of the target.
#[derive(Debug)]
pub(super) struct Runs {
    /// Of each run, in the buffer and in the target. In the buffer, a spare line precedes each.
    pub offsets: Vec<[isize; 2]>,
    pub bytes: usize,
}

impl Runs {
    /// The room before the first run.
    pub const MARGIN: usize = LINE;

    /// The positions of the axes that the runs lie along, and the bytes of a run.
    pub fn along(block: &[Axis], size: usize) -> (SmallVec<[usize; 8]>, usize) {
        let places: SmallVec<[usize; 8]> = chain(block, C, size).collect();
        let bytes = places.iter().fold(size, |bytes, &place| bytes * block[place].extent);
        (places, bytes)
    }

    /// For a `block` that is at most `whole`: its axes with the buffer as their target, the runs that
    /// lead on from there, and the buffer's bytes.
    pub fn stage(block: &[Axis], whole: &[Axis], size: usize) -> (Loops, Self, usize) {
        let (_, longest) = Self::along(whole, size);
        let (along, bytes) = Self::along(block, size);
        // An odd number of lines between runs spreads them over the cache's sets.
        let mut pitch = ((longest.div_ceil(LINE) + 1) | 1) * LINE;
        let (mut staged, mut between) = (Loops::from_slice(block), Loops::new());
        for (_, axis) in staged.iter_mut().enumerate().filter(|(place, _)| !along.contains(place)) {
            between.push(Axis { strides: [0, pitch as isize, axis.strides[C]], ..*axis });
            axis.strides[C] = pitch as isize;
            pitch *= axis.extent;
        }
        (staged, Self { offsets: offsets(&between, [B, C]), bytes }, pitch)
    }

    /// Whether `next`, placed `distance` bytes on, continues each of these runs.
    pub fn lead_into(&self, next: &Self, distance: isize) -> bool {
        distance == self.bytes as isize
            && self.bytes >= LINE
            && (std::ptr::eq(self, next) || self.offsets == next.offsets)
    }

    /// A flush's steps for the prefetcher: its lines.
    pub fn steps(&self) -> usize {
        self.offsets.len() * (self.bytes / LINE)
    }

    /// Asks for the lines that `flush` will write only in part.
    pub fn fetch_ends(&self, flush: &Flush) {
        for (edge, _) in [(0, flush.is_continued), (self.bytes, flush.continues)]
            .into_iter()
            .filter(|end| !end.1)
        {
            let ends = self
                .offsets
                .iter()
                .map(|run| flush.target.wrapping_offset(run[1]).wrapping_add(edge));
            ends.filter(|end| end.addr() % LINE != 0).for_each(|end| prefetch(end));
        }
    }
}

pub(super) struct Flush {
    pub buffer: *mut u8,
    pub target: *mut u8,
    /// Whether the previous block left its last line in the spare lines.
    pub is_continued: bool,
    /// Whether this one is to do so.
    pub continues: bool,
    pub prefetcher: Prefetcher,
}

/// Safety: the buffer and the target must be valid for the runs, and the flags must match those of
/// the neighbouring flushes on this buffer.
pub(super) struct Stream;

#[inline(always)]
unsafe fn through_cache<S: Isa>(from: *const u8, to: *mut u8, bytes: Range<usize>) {
    for start in bytes.clone().step_by(S::BYTES) {
        let mask = leading(S::BYTES.min(bytes.end - start));
        // SAFETY: the caller's range is valid on both sides.
        unsafe { S::load_part(from.add(start), mask).store_part(to.add(start), mask) };
    }
}

impl Job for Stream {
    type Plan = Runs;
    type State = Flush;

    #[inline(always)]
    unsafe fn run<S: Isa>(runs: &Runs, flush: &mut Flush) {
        for &[in_buffer, in_target] in &runs.offsets {
            // SAFETY: see `Stream`. The streamed vectors start at whole lines.
            unsafe {
                let (run, to) = (flush.buffer.offset(in_buffer), flush.target.offset(in_target));
                let waiting = if flush.is_continued { to.addr() % LINE } else { 0 };
                let (from, to, bytes) = (run.sub(waiting), to.sub(waiting), runs.bytes + waiting);
                let head = (to.addr().wrapping_neg() % LINE).min(bytes);
                let tail = bytes - (bytes - head) % LINE;
                through_cache::<S>(from, to, 0..head);
                for stretch in (head..tail).step_by(STRETCH * LINE) {
                    flush.prefetcher.advance(STRETCH.min((tail - stretch) / LINE));
                    for start in (stretch..tail.min(stretch + STRETCH * LINE)).step_by(S::BYTES) {
                        S::load(from.add(start)).stream(to.add(start));
                    }
                }
                if flush.continues {
                    through_cache::<S>(run.add(runs.bytes - LINE), run.sub(LINE), 0..LINE);
                } else {
                    through_cache::<S>(from, to, tail..bytes);
                }
            }
        }
    }
}
