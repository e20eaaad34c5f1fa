//! How generated code reaches the user's tensors, checks their types and reports a failure.
//!
//! Several checks choose by method lookup: the strict form applies where the types allow it, and `Deref`
//! leads to the lenient one.

use std::marker::PhantomData;
use std::ops::Deref;

use ndarray::Dim;

use super::Types;
use crate::error::Error;
use crate::scalar::{Holds, Promote};
use crate::storage::{Join, Operand, Target};

/// Borrows an operand by a method call, which sees through references, boxes and guards.
pub trait Readable {
    #[inline]
    fn as_tensor_operand(&self) -> &Self {
        self
    }
}

impl<O: Operand + ?Sized> Readable for O {}

/// Gives [`Operand`]'s message for a reference to an array that is none, such as one of an older
/// ndarray. The compiler leaves it out where no method is found.
///
/// With `&mut self`, lookup tries this after [`Readable`]. Arrays are `LowerExp`, and boxes and
/// guards are not, so lookup still passes through those.
pub trait Unreadable {
    fn as_tensor_operand<O>(&mut self) -> &O
    where
        Self: Operand,
    {
        unreachable!("`Readable` takes every operand first")
    }
}

impl<O: std::fmt::LowerExp + ?Sized> Unreadable for &O {}

/// Borrows a target by a method call, so that a `&mut` binding need not be `mut` itself.
pub trait Writable {
    #[inline]
    fn as_tensor_target(&mut self) -> &mut Self {
        self
    }
}

impl<O: Target + ?Sized> Writable for O {}

/// The rank of a tensor whose dimension type is `D`.
pub struct Rank<D>(PhantomData<D>);

/// A dynamic or generic rank, which is checked at run time.
pub struct AnyRank;

#[inline]
pub fn rank_of<O: Operand + ?Sized>(_: &O) -> Rank<O::Dim> {
    Rank(PhantomData)
}

#[diagnostic::on_unimplemented(
    message = "this tensor has rank {RANK}, but {LABELS} label(s)",
    label = "write one label for each axis, with commas between them"
)]
pub trait OneLabelAnAxis<const RANK: usize, const LABELS: usize> {}

#[diagnostic::do_not_recommend]
impl<const N: usize> OneLabelAnAxis<N, N> for () {}

impl<const RANK: usize> Rank<Dim<[usize; RANK]>> {
    #[inline]
    pub fn has_labels<const LABELS: usize>(&self)
    where
        (): OneLabelAnAxis<RANK, LABELS>,
    {
    }
}

impl AnyRank {
    #[inline]
    pub fn has_labels<const LABELS: usize>(&self) {}
}

impl<D> Deref for Rank<D> {
    type Target = AnyRank;

    fn deref(&self) -> &AnyRank {
        &AnyRank
    }
}

/// A target of `T` and a right side of `Value`. Trying one type for both first lets the right side
/// decide the elements of a target that was made by `zeros`.
pub struct Fit<T, Value>(Widening<T, Value>);

/// A target whose elements differ from the right side's.
pub struct Widening<T, Value>(PhantomData<(T, Value)>);

impl<T, Value> Fit<T, Value> {
    pub(super) const NEW: Self = Self(Widening(PhantomData));
}

impl<T> Fit<T, T> {
    #[inline]
    pub fn holds_result(&self) {}
}

impl<T, Value> Widening<T, Value> {
    #[inline]
    pub fn holds_result(&self)
    where
        T: Holds<Value>,
    {
    }
}

impl<T, Value> Deref for Fit<T, Value> {
    type Target = Widening<T, Value>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The types of the inputs so far, `J` and `U`, and those of the next one, `K` and `T`.
pub struct Pair<J, U, K, T>(Reversed<J, U, K, T>);

/// A pair that promotes only the other way. With `T: Scalar<Real = f64>`, the compiler knows that
/// `T` promotes with `f64`, but not that `f64` promotes with `T`.
pub struct Reversed<J, U, K, T>(Unmixed<U, T>, PhantomData<(J, K)>);

/// Elements that promote neither way.
pub struct Unmixed<U, T>(PhantomData<(U, T)>);

impl<J, U, K, T> Pair<J, U, K, T> {
    pub(super) const NEW: Self = Self(Reversed(Unmixed(PhantomData), PhantomData));
}

// The storage is a parameter, since a projection that fails would hide the method and its message.
impl<J, U: Promote<T>, K, T> Pair<J, U, K, T> {
    #[inline]
    pub fn joined<L>(&self) -> Types<L, U::Output>
    where
        J: Join<K, Output = L>,
    {
        Types::INFERRED
    }
}

impl<J, U, K, T: Promote<U>> Reversed<J, U, K, T> {
    #[inline]
    pub fn joined<L>(&self) -> Types<L, T::Output>
    where
        J: Join<K, Output = L>,
    {
        Types::INFERRED
    }
}

impl<U, T> Unmixed<U, T> {
    pub fn joined<L, V>(&self) -> Types<L, V>
    where
        U: Promote<T, Output = V>,
    {
        Types::INFERRED
    }
}

impl<J, U, K, T> Deref for Pair<J, U, K, T> {
    type Target = Reversed<J, U, K, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<J, U, K, T> Deref for Reversed<J, U, K, T> {
    type Target = Unmixed<U, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A tensor type whose writes reach no other tensor.
pub trait OwnsElements {}

impl<O: OwnsElements + ?Sized> OwnsElements for Box<O> {}

#[diagnostic::on_unimplemented(
    message = "this target is a temporary `{Self}`, so what is written into it would be lost",
    label = "write into a mutable view, such as `slice_mut(..)`, `row_mut(..)` or `view_mut()`, or into a variable"
)]
pub trait WritesThrough {}

/// A target of type `O` that ends with its statement.
pub struct TemporaryTarget<O: ?Sized>(PhantomData<O>);

/// A view, a reference, a guard, or a type that may be one.
pub struct BorrowedTarget;

#[inline]
pub fn temporary_target<O>(_: &O) -> TemporaryTarget<O> {
    TemporaryTarget(PhantomData)
}

impl<O: OwnsElements> TemporaryTarget<O> {
    pub fn writes_through(&self)
    where
        O: WritesThrough,
    {
    }
}

impl BorrowedTarget {
    #[inline]
    pub fn writes_through(&self) {}
}

impl<O: ?Sized> Deref for TemporaryTarget<O> {
    type Target = BorrowedTarget;

    fn deref(&self) -> &BorrowedTarget {
        &BorrowedTarget
    }
}

/// The way from a temporary to a field or an element of it, while no step has led to other memory.
pub struct Owned;

impl Owned {
    pub fn target<O: ?Sized>(self, _: &O) -> TemporaryTarget<O> {
        TemporaryTarget(PhantomData)
    }
}

impl BorrowedTarget {
    pub fn target<O: ?Sized>(self, _: &O) -> Self {
        self
    }
}

/// An `O` whose field or element is one step on that way.
pub struct Holder<O: ?Sized>(PhantomData<O>);

/// A holder that is no pointer, and no list that is known to own its elements.
pub struct PlainHolder;

pub fn holder<O: ?Sized>(_: &O) -> Holder<O> {
    Holder(PhantomData)
}

/// A list whose elements end with it.
pub trait OwningList {}

impl<T> OwningList for Vec<T> {}

impl<T, const N: usize> OwningList for [T; N] {}

impl<O: Deref + ?Sized> Holder<O> {
    pub fn field<W>(&self, _way: W) -> BorrowedTarget {
        BorrowedTarget
    }
}

impl<O: OwningList> Holder<O> {
    pub fn element<W>(&self, way: W) -> W {
        way
    }
}

impl PlainHolder {
    pub fn field<W>(&self, way: W) -> W {
        way
    }

    pub fn element<W>(&self, _way: W) -> BorrowedTarget {
        BorrowedTarget
    }
}

impl<O: ?Sized> Deref for Holder<O> {
    type Target = PlainHolder;

    fn deref(&self) -> &PlainHolder {
        &PlainHolder
    }
}

/// The result of a statement in `tensor!`.
pub struct Outcome<V>(pub Result<V, Error>);

impl<V> Outcome<V> {
    #[inline]
    #[track_caller]
    pub fn or_panic(self) -> V {
        match self.0 {
            Ok(value) => value,
            Err(error) => fail(error),
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn fail(error: Error) -> ! {
    panic!("{error}")
}
