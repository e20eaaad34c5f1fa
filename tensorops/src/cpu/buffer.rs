//! The elements of a new tensor, in a `Vec` or in a pooled block.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::element::Float;
use super::memory::{ALIGNMENT, Lease, ask_for_huge_pages, cannot_allocate};
use crate::error::{Error, refuse};
use crate::scalar::Scalar;
use crate::storage::Lifetime;

/// A run of elements. A temporary one is aligned, and its memory is reused once it is dropped.
pub struct Buffer<T>(Place<T>);

enum Place<T> {
    Kept(Vec<T>),
    /// Invariant: the block starts with this many valid, aligned elements.
    Pooled(Lease, usize, PhantomData<T>),
}

fn is_float<T: Scalar>() -> bool {
    Float::of(TypeId::of::<T>()).is_some()
}

impl<T: Scalar> Buffer<T> {
    /// Room for a tensor of this shape, holding arbitrary values.
    ///
    /// # Errors
    /// If the size overflows or the memory cannot be had.
    pub fn for_shape(shape: &[usize], lifetime: Lifetime) -> Result<Self, Error> {
        // ndarray wants the product in range even when another extent is 0.
        let product = shape
            .iter()
            .try_fold(1_isize, |n, &extent| n.checked_mul(extent.max(1).try_into().ok()?));
        let Some(product) = product else {
            refuse!(TooLarge, "a tensor of shape {shape:?} has too many elements");
        };
        let len = if shape.contains(&0) { 0 } else { product as usize };
        let zero_the_rest = |start: *mut T, valid: usize| {
            // SAFETY: `filled_by` gives room for `len` elements.
            (valid..len).for_each(|place| unsafe { start.add(place).write(T::zero()) });
            Ok(())
        };
        // SAFETY: the closure writes every element that is not valid yet.
        unsafe { Self::filled_by(len, lifetime, zero_the_rest) }
    }

    /// Gives `fill` room for `len` elements, and the number of leading ones that are valid already.
    ///
    /// # Safety
    /// If `fill` succeeds, all `len` elements must be valid.
    #[inline]
    pub(super) unsafe fn filled_by(
        len: usize,
        lifetime: Lifetime,
        fill: impl FnOnce(*mut T, usize) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        if lifetime == Lifetime::Kept || align_of::<T>() > ALIGNMENT {
            let mut elements = Vec::<T>::new();
            elements.try_reserve_exact(len).or_else(|_| cannot_allocate(bytes))?;
            ask_for_huge_pages(elements.as_mut_ptr().cast(), bytes);
            fill(elements.as_mut_ptr(), 0)?;
            // SAFETY: by this function's contract.
            unsafe { elements.set_len(len) };
            return Ok(elements.into());
        }
        let mut lease = Lease::new(bytes, bytes.saturating_add(bytes / 2))?;
        let block = lease.block_mut();
        // Any initialised bytes are a float. Other types may leave padding behind.
        let known = if is_float::<T>() { block.initialised } else { 0 };
        block.initialised = known;
        fill(block.start().cast(), len.min(known / size_of::<T>().max(1)))?;
        if is_float::<T>() {
            block.initialised = known.max(bytes);
        }
        Ok(Self(Place::Pooled(lease, len, PhantomData)))
    }

    /// The elements as a `Vec`. Those of a temporary are copied.
    #[inline]
    pub fn into_vec(self) -> Vec<T> {
        match self.0 {
            Place::Kept(elements) => elements,
            Place::Pooled(..) => self.to_vec(),
        }
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(elements: Vec<T>) -> Self {
        Self(Place::Kept(elements))
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Place::Kept(elements) => elements,
            // SAFETY: by the invariant.
            Place::Pooled(lease, len, _) => unsafe {
                std::slice::from_raw_parts(lease.block().start().cast(), *len)
            },
        }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Place::Kept(elements) => elements,
            // SAFETY: by the invariant, and the buffer is the block's only holder.
            Place::Pooled(lease, len, _) => unsafe {
                std::slice::from_raw_parts_mut(lease.block().start().cast(), *len)
            },
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}
