//! The four number types of a value, named at run time.

use std::any::{Any, TypeId, type_name};

use bytemuck::Pod;
use num_complex::{Complex32, Complex64};
use tensorops::Scalar;
use tensorops::internal::Buffer;

use super::elements::Elements;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F64,
    C64,
    F32,
    C32,
}

/// Evaluates `$body` with `$F` as the type that `$kind` names.
macro_rules! dispatch {
    ($kind:expr, $F:ident => $body:expr) => {
        $crate::value::dispatch!(@arms $kind, $F, $body,
            F32 f32, F64 f64, C32 num_complex::Complex32, C64 num_complex::Complex64)
    };
    (@arms $kind:expr, $F:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $kind {
            $($crate::value::Kind::$name => {
                type $F = $type;
                $body
            })*
        }
    };
}
pub(crate) use dispatch;

impl Kind {
    /// In the order of their discriminants.
    pub const ALL: [Self; 4] = [Self::F64, Self::C64, Self::F32, Self::C32];

    #[inline]
    #[track_caller]
    pub fn of<T: Scalar>() -> Self {
        let is = |kind: &Self| dispatch!(kind, F => TypeId::of::<F>() == TypeId::of::<T>());
        let Some(kind) = Self::ALL.into_iter().find(is) else {
            panic!("a `Var` holds real or complex floats, not `{}`", type_name::<T>());
        };
        kind
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    pub fn real(self) -> Self {
        match self {
            Self::F32 | Self::C32 => Self::F32,
            Self::F64 | Self::C64 => Self::F64,
        }
    }

    pub fn complex(self) -> Self {
        match self {
            Self::F32 | Self::C32 => Self::C32,
            Self::F64 | Self::C64 => Self::C64,
        }
    }

    pub fn double(self) -> Self {
        if self.is_complex() { Self::C64 } else { Self::F64 }
    }

    /// The kind that holds both, which have one precision.
    pub fn join(self, other: Self) -> Self {
        if other.is_complex() { other } else { self }
    }

    pub fn size(self) -> usize {
        dispatch!(self, F => size_of::<F>())
    }

    /// The distance from 1 to the next number.
    pub fn epsilon(self) -> f64 {
        match self.real() {
            Self::F32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        }
    }
}

/// The type that a [`Kind`] names.
pub trait Float: Scalar + Pod {
    const KIND: Kind;
    /// The nearest number. A real type takes the real part.
    fn narrow(z: Complex64) -> Self;
    fn widen(self) -> Complex64;
    fn hold_all(buffer: Buffer<Self>) -> Elements;
}

macro_rules! floats {
    ($($name:ident $type:ty: |$z:ident| $narrow:expr, |$x:ident| $widen:expr;)*) => {$(
        impl Float for $type {
            const KIND: Kind = Kind::$name;

            #[inline]
            fn narrow($z: Complex64) -> Self {
                $narrow
            }

            #[inline]
            fn widen(self) -> Complex64 {
                let $x = self;
                $widen
            }

            fn hold_all(buffer: Buffer<Self>) -> Elements {
                Elements::$name(buffer)
            }
        }
    )*};
}
floats! {
    F32 f32: |z| z.re as f32, |x| f64::from(x).into();
    F64 f64: |z| z.re, |x| x.into();
    C32 Complex32: |z| Self::new(z.re as f32, z.im as f32), |x| Complex64::new(x.re.into(), x.im.into());
    C64 Complex64: |z| z, |x| x;
}

/// `value` under another name for its type: the bridge from a user's `T: Scalar` to a [`Float`].
#[inline]
pub fn renamed<A: 'static, B: 'static>(value: A) -> B {
    let slot: &mut dyn Any = &mut Some(value);
    let value = slot.downcast_mut().and_then(Option::take);
    value.expect("both names stand for one type")
}

#[inline]
pub fn widen<T: Scalar>(x: T) -> Complex64 {
    dispatch!(Kind::of::<T>(), F => renamed::<T, F>(x).widen())
}

#[inline]
pub fn narrow<T: Scalar>(z: Complex64) -> T {
    dispatch!(Kind::of::<T>(), F => renamed(F::narrow(z)))
}
