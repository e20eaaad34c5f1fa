//! What the non-generic back end knows of an element type.

use std::any::{Any, TypeId};

use num_complex::{Complex32, Complex64};

use super::general;
use super::memory::ALIGNMENT;
use crate::scalar::Scalar;

/// The types with tuned kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Float {
    pub double: bool,
    pub complex: bool,
}

impl Float {
    pub fn of(id: TypeId) -> Option<Self> {
        let ids = [
            TypeId::of::<f32>(),
            TypeId::of::<f64>(),
            TypeId::of::<Complex32>(),
            TypeId::of::<Complex64>(),
        ];
        let place = ids.iter().position(|&known| known == id)?;
        Some(Self { double: place % 2 == 1, complex: place >= 2 })
    }
}

/// A float as real and imaginary part. Other types give zeros.
#[inline]
pub(super) fn parts<T: Scalar>(value: &T) -> [f64; 2] {
    let value: &dyn Any = value;
    let real =
        value.downcast_ref::<f64>().copied().or(value.downcast_ref::<f32>().map(|&x| x.into()));
    let double = value.downcast_ref::<Complex64>().map(|z| [z.re, z.im]);
    let single = value.downcast_ref::<Complex32>().map(|z| [z.re.into(), z.im.into()]);
    real.map(|x| [x, 0.0]).or(double).or(single).unwrap_or_default()
}

pub(crate) struct Element {
    pub id: TypeId,
    pub size: usize,
    pub real_size: usize,
    pub(super) general: general::Loops,
}

impl Element {
    #[inline]
    pub fn of<T: Scalar>() -> &'static Self {
        const { assert!(align_of::<T>() <= ALIGNMENT, "a `Scalar` may be aligned to at most 64 bytes") };
        const {
            &Self {
                id: TypeId::of::<T>(),
                size: size_of::<T>(),
                real_size: size_of::<T::Real>(),
                general: general::loops::<T>,
            }
        }
    }
}
