//! How generated code reaches the user's tensors, checks their types and reports a failure.
//!
//! Two checks choose by method lookup: the strict form applies where the types allow it, and `Deref`
//! leads to the lenient one.

use std::marker::PhantomData;
use std::ops::Deref;

use ndarray::Dim;

use crate::error::Error;
use crate::scalar::Holds;
use crate::storage::{Operand, Target};

/// Borrows an operand by a method call, which sees through references, boxes and guards.
pub trait Readable {
    #[inline]
    fn as_tensor_operand(&self) -> &Self {
        self
    }
}

impl<O: Operand + ?Sized> Readable for O {}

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
