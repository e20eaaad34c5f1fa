//! The memory that values share.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use num_complex::{Complex32, Complex64};
use tensorops::internal::Buffer;
use tensorops::storage::Lifetime;
use tensorops::{Error, Scalar};

use super::kind::{Float, Kind, dispatch, renamed};

/// Without weak counts, it takes no atomic write to see whether the numbers may be changed.
pub type Shared = triomphe::Arc<Memory>;

pub struct Memory {
    elements: Elements,
    /// Whether the user has written into a part of it, and so is likely to do it again.
    pub patched: bool,
}

impl Deref for Memory {
    type Target = Elements;

    #[inline]
    fn deref(&self) -> &Elements {
        &self.elements
    }
}

impl DerefMut for Memory {
    #[inline]
    fn deref_mut(&mut self) -> &mut Elements {
        &mut self.elements
    }
}

const INLINE_WORDS: usize = 16;

/// Numbers of one precision, which a value may read as real or as complex.
pub enum Elements {
    /// A few numbers need no allocation of their own.
    Inline([f64; INLINE_WORDS]),
    F32(Buffer<f32>),
    F64(Buffer<f64>),
    C32(Buffer<Complex32>),
    C64(Buffer<Complex64>),
}

macro_rules! with_numbers {
    ($elements:expr, $numbers:ident => $body:expr) => {
        match $elements {
            Elements::Inline($numbers) => $body,
            Elements::F32($numbers) => $body,
            Elements::F64($numbers) => $body,
            Elements::C32($numbers) => $body,
            Elements::C64($numbers) => $body,
        }
    };
}

impl Elements {
    /// Room for `len` numbers of arbitrary value. The pool gets it back only when no value is left
    /// on it, so nothing that a backward pass reads is ever recycled.
    #[inline]
    pub fn allocate(kind: Kind, len: usize) -> Result<Shared, Error> {
        if len.saturating_mul(kind.size()) <= size_of::<[f64; INLINE_WORDS]>() {
            return Ok(Self::Inline([0.0; INLINE_WORDS]).shared());
        }
        Self::pooled(kind, len)
    }

    fn pooled(kind: Kind, len: usize) -> Result<Shared, Error> {
        dispatch!(kind, F => Ok(F::hold_all(Buffer::for_shape(&[len], Lifetime::Temporary)?).shared()))
    }

    #[inline]
    pub fn shared(self) -> Shared {
        Shared::new(Memory { elements: self, patched: false })
    }

    pub fn of<T: Scalar>(buffer: Buffer<T>) -> Self {
        dispatch!(Kind::of::<T>(), F => F::hold_all(renamed(buffer)))
    }

    /// Takes the numbers out, if they were allocated as `T`s.
    pub fn take_vec<T: Scalar>(&mut self) -> Option<Vec<T>> {
        let own: &mut dyn Any = with_numbers!(self, numbers => numbers);
        let buffer: &mut Buffer<T> = own.downcast_mut()?;
        Some(std::mem::replace(buffer, Vec::new().into()).into_vec())
    }

    #[inline]
    pub fn floats<F: Float>(&self) -> &[F] {
        let bytes: &[u8] = with_numbers!(self, numbers => cast_slice(&numbers[..]));
        cast_slice(&bytes[..bytes.len() - bytes.len() % size_of::<F>()])
    }

    #[inline]
    pub fn floats_mut<F: Float>(&mut self) -> &mut [F] {
        let bytes: &mut [u8] = with_numbers!(self, numbers => cast_slice_mut(&mut numbers[..]));
        let whole = bytes.len() - bytes.len() % size_of::<F>();
        cast_slice_mut(&mut bytes[..whole])
    }

    #[inline]
    pub fn numbers<T: Scalar>(&self) -> &[T] {
        type Reader<N> = fn(&Elements) -> &[N];
        dispatch!(Kind::of::<T>(), F => renamed::<Reader<F>, Reader<T>>(Self::floats)(self))
    }

    #[inline]
    pub fn numbers_mut<T: Scalar>(&mut self) -> &mut [T] {
        type Writer<N> = fn(&mut Elements) -> &mut [N];
        dispatch!(Kind::of::<T>(), F => renamed::<Writer<F>, Writer<T>>(Self::floats_mut)(self))
    }
}

/// A run of `len` zeros that lives for ever. Only a wide group allocates, once for each power of two.
pub fn zero_numbers<T: Scalar>(len: usize) -> &'static [T] {
    static FEW: Elements = Elements::Inline([0.0; INLINE_WORDS]);
    static MANY: [OnceLock<Elements>; usize::BITS as usize] = [const { OnceLock::new() }; _];
    FEW.numbers().get(..len).unwrap_or_else(|| {
        let room = len.next_power_of_two();
        let zeros = || Elements::C64(vec![Complex64::ZERO; room].into());
        &MANY[room.ilog2() as usize].get_or_init(zeros).numbers()[..len]
    })
}
