//! Aligned blocks of memory, and the bounded pools that keep them for reuse.

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use crate::error::{Error, refuse};

/// A cache line, and the widest vector.
pub(super) const ALIGNMENT: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Blocks up to this size are kept by their thread, which takes no lock.
const LARGEST_LOCAL: usize = 1 << 20;
const MOST_LOCAL_BYTES: usize = 4 << 20;
/// A full thread hands on blocks from this size up: freed, they would come back as page faults.
const LEAST_SPILLED: usize = 64 << 10;
const MOST_SPILLED_BYTES: usize = 128 << 20;
const MOST_SHARED_BYTES: usize = 384 << 20;
const CLASSES: usize = class_of(LARGEST_LOCAL).0 + 1;

/// Invariant: owns `bytes` bytes at `start`, from the global allocator with `Block::layout(bytes)`.
#[derive(Debug)]
pub(crate) struct Block {
    start: NonNull<u8>,
    bytes: usize,
    /// How many leading bytes are known to be initialised, and so valid as floats.
    pub(super) initialised: usize,
}

// SAFETY: a block owns plain bytes, and lends them only through raw pointers.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

impl Block {
    fn layout(bytes: usize) -> Option<Layout> {
        Layout::from_size_align(bytes, if bytes >= HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT }).ok()
    }

    fn new(bytes: usize) -> Result<Self, Error> {
        let bytes = bytes.max(ALIGNMENT);
        // SAFETY: the size is not zero.
        let start =
            Self::layout(bytes).and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }));
        let Some(start) = start else {
            return cannot_allocate(bytes);
        };
        ask_for_huge_pages(start.as_ptr(), bytes);
        Ok(Self { start, bytes, initialised: 0 })
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let layout = Self::layout(self.bytes).expect("it was allocated");
        // SAFETY: by the invariant.
        unsafe { alloc::dealloc(self.start(), layout) }
    }
}

pub(super) fn cannot_allocate<T>(bytes: usize) -> Result<T, Error> {
    refuse!(TooLarge, "cannot allocate {bytes} bytes for a result or for intermediates")
}

/// Page faults otherwise cost more than filling a fresh buffer does.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(super) fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    if let Some(rest) =
        bytes.checked_sub(start.align_offset(HUGE_PAGE)).filter(|&rest| rest >= HUGE_PAGE)
    {
        // SAFETY: the advice changes no contents, and failure is harmless.
        unsafe {
            libc::madvise(start.wrapping_add(bytes - rest).cast(), rest, libc::MADV_HUGEPAGE)
        };
    }
}

/// The size class that holds `bytes`, and its size. There are four classes to a doubling.
const fn class_of(bytes: usize) -> (usize, usize) {
    let last_line = bytes.saturating_sub(1) / ALIGNMENT;
    let shift = (last_line | 4).ilog2() as usize - 2;
    let step = last_line >> shift;
    (4 * shift + step, ((step + 1) << shift) * ALIGNMENT)
}

struct SmallBlocks {
    classes: [Vec<Block>; CLASSES],
    bytes: usize,
}

impl SmallBlocks {
    const EMPTY: Self = Self { classes: [const { Vec::new() }; CLASSES], bytes: 0 };

    #[inline]
    fn pop(&mut self, class: usize) -> Option<Block> {
        self.classes[class].pop().inspect(|block| self.bytes -= block.bytes)
    }

    /// Keeps `block`. If that would pass `most` bytes, it first hands all others to `evict`.
    #[inline]
    fn push(&mut self, block: Block, most: usize, evict: fn(Block)) {
        if self.bytes + block.bytes > most {
            self.bytes = 0;
            self.classes.iter_mut().flat_map(|class| class.drain(..)).for_each(evict);
        }
        self.bytes += block.bytes;
        let class = &mut self.classes[class_of(block.bytes).0];
        if class.capacity() == 0 {
            tensorops_threads::note_cache();
        }
        class.push(block);
    }
}

/// A child of `fork` does without a pool that is locked, since the holder may not exist there.
fn lock<T>(pool: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    if !tensorops_threads::has_forked() {
        return Some(pool.lock().unwrap_or_else(PoisonError::into_inner));
    }
    match pool.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(error)) => Some(error.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// What threads had no room for, such as the many values of a gradient's graph.
fn spilled() -> Option<MutexGuard<'static, SmallBlocks>> {
    static SPILLED: Mutex<SmallBlocks> = Mutex::new(SmallBlocks::EMPTY);
    lock(&SPILLED)
}

fn spill(block: Block) {
    if block.bytes >= LEAST_SPILLED
        && let Some(mut pool) = spilled()
    {
        pool.push(block, MOST_SPILLED_BYTES, drop);
    }
}

thread_local! {
    static LOCAL: RefCell<SmallBlocks> = const { RefCell::new(SmallBlocks::EMPTY) };
}

/// The large blocks, oldest first.
fn shared() -> Option<MutexGuard<'static, Vec<Block>>> {
    static SHARED: Mutex<Vec<Block>> = Mutex::new(Vec::new());
    lock(&SHARED)
}

/// Frees the shared pool and the calling thread's.
pub(crate) fn release_pool() {
    // A thread that is ending may have lost its own already.
    let _ = LOCAL.try_with(|pool| pool.replace(SmallBlocks::EMPTY));
    if let Some(mut pool) = spilled() {
        *pool = SmallBlocks::EMPTY;
    }
    release_large_blocks();
}

fn release_large_blocks() {
    if let Some(mut pool) = shared() {
        *pool = Vec::new();
    }
}

/// A block that goes back to the pool when dropped.
#[derive(Debug)]
pub(super) struct Lease(Option<Block>);

impl Lease {
    /// A block of at least `bytes`. A large one has at most `most`, so that little lies idle in it.
    pub fn new(bytes: usize, most: usize) -> Result<Self, Error> {
        if bytes <= LARGEST_LOCAL {
            let (class, size) = class_of(bytes);
            let local = LOCAL.try_with(|pool| pool.borrow_mut().pop(class));
            let spare = || (size >= LEAST_SPILLED).then(|| spilled()?.pop(class))?;
            let kept = local.ok().flatten().or_else(spare);
            return Ok(Self(Some(kept.map_or_else(|| Block::new(size), Ok)?)));
        }
        let Some(mut pool) = shared() else { return Ok(Self(Some(Block::new(bytes)?))) };
        let sizes = || pool.iter().map(|block| block.bytes).enumerate().rev();
        let best =
            sizes().filter(|block| (bytes..=most).contains(&block.1)).min_by_key(|block| block.1);
        if let Some((place, _)) = best {
            return Ok(Self(Some(pool.remove(place))));
        }
        // The new block will serve what a slightly smaller one did.
        let outgrown = sizes()
            .filter(|block| block.1 < bytes && most == usize::MAX)
            .max_by_key(|block| block.1);
        let outgrown = outgrown.map(|(place, _)| pool.remove(place));
        drop((pool, outgrown));
        let block = Block::new(bytes).or_else(|_| {
            release_large_blocks();
            Block::new(bytes)
        });
        Ok(Self(Some(block?)))
    }

    pub fn block(&self) -> &Block {
        self.0.as_ref().expect("a lease holds its block until dropped")
    }

    pub fn block_mut(&mut self) -> &mut Block {
        self.0.as_mut().expect("a lease holds its block until dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(block) = self.0.take() else { return };
        if block.bytes <= LARGEST_LOCAL {
            let _ = LOCAL.try_with(|pool| pool.borrow_mut().push(block, MOST_LOCAL_BYTES, spill));
        } else if block.bytes <= MOST_SHARED_BYTES
            && let Some(mut pool) = shared()
        {
            pool.push(block);
            let mut total: usize = pool.iter().map(|block| block.bytes).sum();
            while total > MOST_SHARED_BYTES {
                total -= pool.remove(0).bytes;
            }
        }
    }
}

/// Where a call keeps its intermediates and packing buffers.
#[derive(Debug)]
pub(crate) enum Workspace {
    Pooled,
    /// With the most threads that may work in it, since each needs packing buffers.
    Own(Option<Block>, usize),
}

impl Workspace {
    /// The threads of the current pool that may work in it.
    pub(super) fn threads(&self) -> usize {
        match *self {
            Self::Pooled => tensorops_threads::available(),
            Self::Own(_, most) => tensorops_threads::available().min(most),
        }
    }

    /// Lends a block of at least `bytes`.
    pub(super) fn with<R>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut Block) -> R,
    ) -> Result<R, Error> {
        let mut lease;
        let block = match self {
            Self::Pooled => {
                lease = Lease::new(bytes, usize::MAX)?;
                lease.block_mut()
            }
            Self::Own(slot, _) => {
                let kept = slot.take().filter(|block| block.bytes >= bytes);
                slot.insert(kept.map_or_else(|| Block::new(bytes), Ok)?)
            }
        };
        Ok(work(block))
    }
}
