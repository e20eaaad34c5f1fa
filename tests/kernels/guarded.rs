//! Memory that touches an unmapped page, so that a stray access faults.

use std::ops::{Deref, DerefMut};

/// A multiple of every page size in use.
const GUARD: usize = 64 << 10;

pub struct Guarded<T> {
    map: memmap2::MmapMut,
    bytes: std::ops::Range<usize>,
    element: std::marker::PhantomData<T>,
}

impl<T: bytemuck::Pod> Guarded<T> {
    /// Elements that end at a guard page if `at_end`, and otherwise start at one.
    pub fn new(len: usize, value: T, at_end: bool) -> Self {
        let size = len * size_of::<T>();
        let end = GUARD + size.next_multiple_of(GUARD);
        #[cfg_attr(not(unix), expect(unused_mut))]
        let mut map = memmap2::MmapMut::map_anon(end + GUARD).unwrap();
        #[cfg(unix)]
        for start in [0, end] {
            // SAFETY: the pages are this map's own, and `deref` never exposes them.
            let status = unsafe {
                libc::mprotect(map.as_mut_ptr().add(start).cast(), GUARD, libc::PROT_NONE)
            };
            assert_eq!(status, 0);
        }
        let bytes = if at_end { end - size..end } else { GUARD..GUARD + size };
        let mut guarded = Self { map, bytes, element: std::marker::PhantomData };
        guarded.fill(value);
        guarded
    }
}

impl<T: bytemuck::Pod> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.bytes.clone()])
    }
}

impl<T: bytemuck::Pod> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[self.bytes.clone()])
    }
}
