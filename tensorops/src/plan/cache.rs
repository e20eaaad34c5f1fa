//! A bounded cache of plans for one thread, so that a hit takes no lock.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::thread::LocalKey;

use rustc_hash::FxBuildHasher;

use crate::error::Error;
use crate::notation::Key;

/// A generation ends when its plans hold this many bytes. Two generations are kept.
const GENERATION_BYTES: usize = 4 << 20;
const RECENT_SLOTS: usize = 128;
/// A map grows by doubling. One for a whole generation would take over 100 KiB in the call that
/// happens to fill it, and that call may be a run under a cap.
const MAPS: usize = 32;

pub(super) struct Entry<P> {
    source: usize,
    text: Box<[u8]>,
    bytes: usize,
    pub plan: P,
}

impl<P> Entry<P> {
    #[inline]
    fn has(&self, key: Key<'_>) -> bool {
        let same_text = || key.text.is_empty() || *self.text == *key.text;
        self.source == key.source && self.text.len() == key.text.len() && same_text()
    }
}

pub(super) struct Cache<P>(RefCell<Shelves<P>>);

struct Shelves<P> {
    /// The last plan of each key, found without hashing any layout.
    recent: [Option<Rc<Entry<P>>>; RECENT_SLOTS],
    young: Generation<P>,
    old: Generation<P>,
    young_bytes: usize,
}

type Generation<P> = [HashMap<u64, Rc<Entry<P>>, FxBuildHasher>; MAPS];

fn map_of(hash: u64) -> usize {
    hash as usize % MAPS
}

impl<P> Cache<P> {
    pub const fn new() -> Self {
        Self(RefCell::new(Shelves {
            recent: [const { None }; RECENT_SLOTS],
            young: [const { HashMap::with_hasher(FxBuildHasher) }; MAPS],
            old: [const { HashMap::with_hasher(FxBuildHasher) }; MAPS],
            young_bytes: 0,
        }))
    }

    pub fn clear(&self) {
        self.0.swap(&Self::new().0);
    }
}

impl<P> Shelves<P> {
    fn keep(&mut self, hash: u64, entry: &Rc<Entry<P>>) {
        if self.young_bytes > GENERATION_BYTES {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.iter_mut().for_each(HashMap::clear);
            self.young_bytes = 0;
            self.recent.fill(None);
        }
        tensorops_threads::note_cache();
        self.young_bytes += entry.bytes;
        self.young[map_of(hash)].insert(hash, Rc::clone(entry));
    }
}

pub(super) fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    FxBuildHasher.hash_one(value)
}

#[inline(always)]
fn hash_of(key: Key<'_>) -> u64 {
    if key.text.is_empty() { hash(&key.source) } else { hash(&(key.source, key.text)) }
}

/// The plan that was last found under `key`, whatever its layouts.
#[inline(always)]
pub(super) fn recent<P>(cache: &'static LocalKey<Cache<P>>, key: Key<'_>) -> Option<Rc<Entry<P>>> {
    let slot = hash_of(key) as usize % RECENT_SLOTS;
    cache
        .try_with(|cache| cache.0.borrow().recent[slot].clone())
        .ok()?
        .filter(|entry| entry.has(key))
}

/// The plan under `key` that `fits`, made by `plan` (with its size in bytes) if there is none.
/// `fingerprint` is a hash of all that `fits` looks at.
pub(super) fn find<P>(
    cache: &'static LocalKey<Cache<P>>,
    key: Key<'_>,
    fingerprint: u64,
    fits: impl Fn(&P) -> bool,
    plan: impl FnOnce() -> Result<(P, usize), Error>,
) -> Result<Rc<Entry<P>>, Error> {
    let key_hash = hash_of(key);
    let (slot, hash) = (key_hash as usize % RECENT_SLOTS, hash(&(key_hash, fingerprint)));
    let matches = |entry: &&Rc<Entry<P>>| entry.has(key) && fits(&entry.plan);
    // A thread that is ending has lost its cache, and plans each call anew.
    let known = cache.try_with(|cache| {
        let shelves = cache.0.borrow();
        let young = shelves.young[map_of(hash)]
            .get(&hash)
            .filter(&matches)
            .map(|entry| (Rc::clone(entry), true));
        young.or_else(|| {
            shelves.old[map_of(hash)]
                .get(&hash)
                .filter(&matches)
                .map(|entry| (Rc::clone(entry), false))
        })
    });
    // No borrow is held while planning, which may run other calls on this thread through rayon.
    let (entry, is_young) = match known {
        Ok(Some(found)) => found,
        _ => {
            let (plan, bytes) = plan()?;
            let bytes = bytes + key.text.len() + size_of::<Entry<P>>();
            (Rc::new(Entry { source: key.source, text: key.text.into(), bytes, plan }), false)
        }
    };
    let _ = cache.try_with(|cache| {
        let mut shelves = cache.0.borrow_mut();
        if !is_young {
            shelves.keep(hash, &entry);
        }
        shelves.recent[slot] = Some(Rc::clone(&entry));
    });
    Ok(entry)
}
