//! Lists of operands: slices, arrays and `Vec`s of one type, or tuples of several.

use smallvec::SmallVec;

use super::{Accept, Join, Operand, Storage};
use crate::scalar::{Promote, Scalar};

/// A list of operands, with the storage and element type of their product.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of tensors that can be multiplied",
    note = "pass a slice, array or `Vec` of one type, or a tuple of up to eight to mix types",
    note = "tensorops needs ndarray 0.17, which it exports as `tensorops::ndarray`"
)]
pub trait Operands {
    /// The storage of the product.
    type Storage: Storage;
    /// The element type of the product.
    type Elem: Scalar;
}

/// A list of operands that storage `K` accepts.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of tensors that storage `{K}` accepts",
    note = "tensorops needs ndarray 0.17, which it exports as `tensorops::ndarray`"
)]
pub trait OperandsOf<K: Storage>: Operands {
    /// Borrows each for an expression in `T`.
    fn as_operands<T: Scalar>(&self) -> SmallVec<[K::Ref<'_, T>; 8]>;
}

macro_rules! lists {
    ($([$($parameter:tt)*] $list:ty),*) => {$(
        impl<O: Operand, $($parameter)*> Operands for $list {
            type Storage = O::Storage;
            type Elem = O::Elem;
        }

        impl<K: Accept<O::Storage>, O: Operand, $($parameter)*> OperandsOf<K> for $list {
            fn as_operands<T: Scalar>(&self) -> SmallVec<[K::Ref<'_, T>; 8]> {
                self.iter().map(|operand| K::accept::<T>(operand.as_operand::<T>())).collect()
            }
        }
    )*};
}
lists!([] [O], [const N: usize] [O; N], [] Vec<O>);

impl<L: Operands + ?Sized> Operands for &L {
    type Storage = L::Storage;
    type Elem = L::Elem;
}

impl<K: Storage, L: OperandsOf<K> + ?Sized> OperandsOf<K> for &L {
    fn as_operands<T: Scalar>(&self) -> SmallVec<[K::Ref<'_, T>; 8]> {
        L::as_operands::<T>(self)
    }
}

impl<A: Operand> Operands for (A,) {
    type Storage = A::Storage;
    type Elem = A::Elem;
}

/// Each tuple joins its first member with the tuple of the others.
macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@join $first $($rest)*);
        tuples!($($rest)*);

        impl<K, $first: Operand, $($rest: Operand),*> OperandsOf<K> for ($first, $($rest),*)
        where
            Self: Operands,
            K: Accept<$first::Storage> $(+ Accept<$rest::Storage>)*,
        {
            #[expect(non_snake_case)]
            fn as_operands<T: Scalar>(&self) -> SmallVec<[K::Ref<'_, T>; 8]> {
                let ($first, $($rest),*) = self;
                SmallVec::from_slice(&[
                    <K as Accept<$first::Storage>>::accept::<T>($first.as_operand::<T>()),
                    $(<K as Accept<$rest::Storage>>::accept::<T>($rest.as_operand::<T>())),*
                ])
            }
        }
    };
    (@join $only:ident) => {};
    (@join $first:ident $($rest:ident)+) => {
        impl<$first: Operand, $($rest),+> Operands for ($first, $($rest),+)
        where
            ($($rest,)+): Operands,
            $first::Storage: Join<<($($rest,)+) as Operands>::Storage>,
            $first::Elem: Promote<<($($rest,)+) as Operands>::Elem>,
        {
            type Storage = <$first::Storage as Join<<($($rest,)+) as Operands>::Storage>>::Output;
            type Elem = <$first::Elem as Promote<<($($rest,)+) as Operands>::Elem>>::Output;
        }
    };
}
tuples!(A B C D E F G H);
