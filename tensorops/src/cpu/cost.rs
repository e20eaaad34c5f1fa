//! The constants of the cost model, in cycles of one core unless their names say otherwise.
//!
//! Each says where its value came from:
//!
//! - *Ports*: the execution units that Zen 3 and Skylake have in common. Other cores differ by a factor,
//!   which changes few choices. `benches/tuning/loops.py` prices the kernels on several.
//! - *Timed*: a kernel alone, or whole steps with several values, on a Zen 5.
//! - *Estimated*: set by judgement, and checked only through the times of whole tables on a Zen 5.
//! - *Fitted*: least squares on the logarithms of times on a Zen 5, and then rounded. The plans were
//!   random changes to the blocks, lanes and packing of 100 contractions with AVX-512, and 50 with AVX2.
//! - *Margin*: a choice that costs the Zen 5 little, for the sake of cores with less cache or foresight.

// A tile, at each point of its sum.

/// Ports: two multiply-adds a cycle.
pub(crate) const FMA: f64 = 0.5;
/// Ports: a sum waits four cycles for its last multiply-add. The half is a margin for scheduling.
pub(super) const FMA_LATENCY: f64 = 4.5;
/// Ports: two vector loads a cycle, and a tenth more, since the tables' loads share the ports.
pub(crate) const LOAD: f64 = 0.55;
/// Estimated: what a load costs even where the multiply-adds hide it.
pub(super) const HIDDEN_LOAD: f64 = 0.02;
/// Counted: the share of a user's lines that some vector straddles, which takes a second load. Allocators
/// align to 16 bytes, so three arrays in four start inside a line.
pub(super) const STRADDLING: f64 = 0.75;
/// Timed: a line of vectors that is not in L1: from a packed buffer, and from where it lies.
pub(super) const PACKED_LINE: f64 = 0.06;
pub(super) const STRIDED_LINE: f64 = 0.35;
/// Timed: the same where its stride sends the whole sum to a few sets of L1.
pub(super) const CONFLICTING_LINE: f64 = 1.2;
/// Estimated: a sum conflicts if its strides are multiples of this many bytes, and it has more points
/// than an x86 core's L1 has ways.
pub(super) const CONFLICTING_STRIDE: usize = 1024;
pub(super) const L1_WAYS: usize = 8;
/// Estimated: an element of A that has a line to itself.
pub(super) const SCATTERED_ELEMENT: f64 = 2.0;

// A tile, once.

/// Fitted: finding its addresses, and leaving its loop.
pub(super) const TILE: f64 = 12.0;
/// Estimated: clearing and storing one sum, beyond what the next tile hides.
pub(super) const SUM: f64 = 0.5;
/// The same with its share of a tile of 12.
pub(crate) const STORED_SUM: f64 = SUM + TILE / 12.0;
/// Ports: adding up a vector's lanes takes two shuffles and an addition, and a shuffle to store the total.
pub(crate) const LANE_SUM: f64 = 2.0;

// A move within L1, for each vector.

/// Estimated: the call, and the buffer that it needs.
pub(crate) const MOVE: f64 = 60.0;
/// Timed: a load and a store. Most of it is for straddling lines, so it is for 64 bytes.
pub(super) const COPIED_LINE: f64 = 1.6;
/// Estimated: the offsets and the loop of any move.
pub(super) const MOVED_VECTOR: f64 = 0.4;
/// Ports: each of a transposition's log2(side) stages of shuffles.
pub(super) const TRANSPOSE_STAGE: f64 = 0.4;
/// Estimated: the tables and the tests of one transposed square.
pub(super) const TRANSPOSED_SQUARE: f64 = 3.0;
/// Fitted: each window that a gathered vector is merged from: a load, a permute and a blend.
pub(crate) const WINDOW: f64 = 1.5;
/// Estimated: the factor on windows that are a page or more apart, which also miss the first TLB.
pub(super) const FAR_WINDOWS: f64 = 1.25;
/// Estimated: a line of B that the first tile packs as it reads it.
pub(super) const LINE_PACKED_BY_TILE: f64 = 0.5;
/// Margin: a buffer shares L1 with its tensor and the other operands, so it starts to spill at this
/// share of L1, and spills whole at twice that.
pub(super) const BUFFER_L1_SHARE: f64 = 1.0 / 3.0;
/// Fitted: more for each line of a buffer that does not stay in L1.
pub(super) const SPILLED_LINE: f64 = 1.3;
/// A typical vector between two layouts: a square of 8, with half of it spilled.
pub(crate) const TYPICAL_MOVE: f64 = COPIED_LINE
    + MOVED_VECTOR
    + 3.0 * TRANSPOSE_STAGE
    + TRANSPOSED_SQUARE / 8.0
    + SPILLED_LINE / 2.0;
/// Margin: the factor on that for a move whose lanes are not chosen yet, and may need a gather.
pub(crate) const UNKNOWN_MOVE_FACTOR: f64 = 1.2;

// When an operand that could be read in place repays its packing or its aligning.

/// Estimated: the rows of A that multiply B, and the same where B's strides conflict in L1.
pub(super) const ROWS_TO_PACK_B: f64 = 40.0;
pub(super) const ROWS_TO_PACK_CONFLICTING_B: f64 = 16.0;
/// Estimated: the vectors of B that multiply an A whose sum is not contiguous, if A's strides conflict or
/// it is so many times the size of L1.
pub(super) const VECTORS_TO_PACK_A: f64 = 16.0;
pub(super) const FAR_A_IN_L1S: f64 = 4.0;
/// Estimated: where vectors multiply vectors, the uses of each. A tile of dot products shares its loads.
pub(super) const USES_TO_PACK: f64 = 6.0;
pub(super) const SHARED_USES_TO_PACK: f64 = 48.0;
/// Margin: with this many vectors in the lanes, the extra one that aligning them takes costs 4%.
pub(super) const VECTORS_TO_SHIFT: usize = 24;
/// Estimated: a thread takes at least this many rows at once, since it packs B for them by itself.
pub(super) const ROWS_PER_TASK_RANGE: usize = 256;

// A block, and bringing it into L2.

/// Fitted: finding a block, and calling its kernels.
pub(super) const BLOCK: f64 = 100.0;

/// What a tensor's block costs for each line, each contiguous run and each page that it touches.
#[derive(Clone, Copy)]
pub(super) struct Fetch {
    pub line: f64,
    pub run: f64,
    pub page: f64,
}

/// Fitted: a tensor that is in L2 already.
pub(super) const FROM_L2: Fetch = Fetch { line: 0.25, run: 0.25, page: 0.0 };
/// Fitted, and the runs and pages doubled as a margin: with the processor's own prefetching.
pub(super) const FROM_L3: Fetch = Fetch { line: 0.6, run: 2.0, page: 2.0 };
/// Fitted, and the lines raised so that long runs are prefetched too: the same from main memory.
pub(super) const FROM_MEMORY: Fetch = Fetch { line: 4.0, run: 12.0, page: 12.0 };
/// Fitted: with our prefetching, which costs its instructions and hides the rest.
pub(super) const PREFETCHED_FROM_L3: Fetch = Fetch { line: 1.3, run: 2.0, page: 0.0 };
pub(super) const PREFETCHED_FROM_MEMORY: Fetch = Fetch { line: 2.7, run: 3.0, page: 0.5 };
/// Timed: the least between two bursts of prefetches. Each burst interrupts a tile's loop.
pub(super) const BETWEEN_PREFETCHES: f64 = 140.0;
/// Estimated: the arithmetic that hides the prefetch of a line, and the factor on those prices without it.
pub(super) const HIDING_A_LINE: f64 = 8.0;
pub(super) const UNHIDDEN_PREFETCH_FACTOR: f64 = 1.35;
/// Margin: a share of a step that is not worth gaining, nor saving by not prefetching.
pub(super) const NEGLIGIBLE_SHARE: f64 = 0.02;

/// Margin: the share of L2 that a contraction's blocks may fill. The rest is for the next panel, and
/// for pages that crowd one set. `benches/tuning/caches.py` counts the misses that result.
pub(super) const L2_SHARE: f64 = 0.7;
/// Margin: the share of L2 within which a step or a permute's block stays there, and of L1 within
/// which an operand stays there beside the other two.
pub(super) const UNBLOCKED_SHARE: f64 = 0.5;
/// Margin: other cores share L3, so a step is taken to start missing it at the first share of its
/// size, and to miss it always at the second.
pub(super) const L3_SHARES: [f64; 2] = [0.15, 0.75];
/// Margin: between two uses of a tensor's line, at most this many times its size passes through.
pub(super) const REUSE_DISTANCE: f64 = 4.0;

// A permute, whose lines no arithmetic hides.

/// Estimated: the shares of L2 and of L3 within which a permute finds its lines there.
pub(super) const PERMUTED_SHARES: [f64; 2] = [0.25, 0.5];
/// Estimated: the share of L2 that a block's elements may take, and the same where they are streamed.
pub(super) const PERMUTED_BLOCK_SHARE: f64 = 1.0 / 5.0;
pub(super) const STREAMED_BLOCK_SHARE: f64 = 1.0 / 7.0;
/// Estimated: a line from L2, from L3 and from main memory.
pub(super) const PERMUTED_LINE: [f64; 3] = [0.5, 2.0, 5.0];
/// Timed: the share of a permute's shuffles that its waits for memory do not hide.
pub(super) const UNHIDDEN_SHARE: f64 = 0.5;
/// Estimated: the share of L3 beyond which streaming the target past the caches is faster.
pub(super) const STREAMED_L3_SHARE: f64 = 0.7;
/// Estimated, in lines: a jump to a new run on a new page, and the same for streamed stores.
pub(super) const JUMP_LINES: f64 = 3.0;
pub(super) const STREAMED_JUMP_LINES: f64 = 1.0;
/// Estimated, in lines: the partial line that ends a streamed run, which must be read first.
pub(super) const PARTIAL_STREAMED_LINES: f64 = 12.0;

// A step.

/// Estimated: one more step in a statement, with the cold start of its kernels.
pub(super) const STEP: f64 = 200.0;

// Other routines, priced only to share them among threads.

/// Estimated: a point of plain loops, and of `matrixmultiply`.
pub(super) const PLAIN_POINT: f64 = 4.0;
pub(super) const MATRIXMULTIPLY_POINT: f64 = 0.125;

// Threads.

/// Estimated: a thread is worth a share of a step for this much work.
pub(super) const PER_WORKER: f64 = 16_000.0;
/// Timed: less work in a statement does not repay moving the data to another thread's cache.
pub(super) const MIN_THREADED: f64 = 64_000.0;
/// Estimated: less does not repay waking that thread too, which takes about 10 µs. Such a statement
/// uses threads only in a burst of them.
pub(super) const MIN_WAKING: f64 = 200_000.0;
/// Margin: the share that a step gives up for each doubling of its tasks, so that many cores have some.
pub(super) const SHARE_FOR_TASKS: f64 = 0.005;
/// Margin: the share that a step within L2 gives up to be cut at all, and to have twice the blocks.
pub(super) const SHARE_FOR_CUTTING: f64 = 0.05;
pub(super) const SHARE_FOR_BLOCKS: f64 = 0.04;
/// Estimated, in bytes: two threads that meet in a line of C lose about the time of this much of C.
pub(super) const FALSE_SHARING_BYTES: f64 = 16.0;
/// Counted: about how many borders lie between the ranges of tasks that two threads claim.
pub(super) const THREAD_BORDERS: f64 = 8.0;

// Planning itself.

/// Estimated: one search for a block.
pub(super) const BLOCK_SEARCH: f64 = 150_000.0;
/// Margin: a longer step gets a search even if it fits L2, as one with a broadcast operand may.
pub(super) const MAX_UNSEARCHED: f64 = 500_000.0;
/// Margin: the share of one run of a step that may go to searches after the first.
pub(super) const SHARE_FOR_SEARCHES: f64 = 0.5;
/// Margin: a search stops where doubling a block gains less than this share, and charges the second
/// share for each ragged axis, which doubles the shapes to plan.
pub(super) const MIN_GAIN_OF_GROWTH: f64 = 0.002;
pub(super) const SHARE_FOR_RAGGED_AXIS: f64 = 0.001;
/// Margin: a step beyond L2 may be fastest in a way that takes this many times the best one's cycles
/// within it.
pub(super) const SHORTLIST_FACTOR: f64 = 1.4;
/// Margin: no other way can gain much on one without buffers that takes this many times the cycles of
/// its multiply-adds.
pub(super) const GOOD_ENOUGH_FACTOR: f64 = 1.15;
