//! The scalars of a statement, and the arithmetic that folds them into each term's weight.

use ndarray::Ix0;

use super::{Types, operand};
use crate::error::{Error, ErrorKind, refuse};
use crate::scalar::{Holds, Scalar};
use crate::storage::{Accept, Coefficient, Join, Operand, Scaling, Storage, Weight};

/// What may stand without labels in a statement.
///
/// `Kind` only keeps the implementations apart. It is inferred, even for an untyped `0.5`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no labels here, and is not a number that can scale a tensor",
    label = "a tensor needs labels, as in `a[i,j]`; a count needs a cast, as in `n as f64`"
)]
pub trait Factor<Kind> {
    type Scale<'a>
    where
        Self: 'a;

    fn to_scale(&self) -> Self::Scale<'_>;
}

/// Evaluates a scalar: a number is copied, and a rank-0 tensor is borrowed.
#[inline]
pub fn scale<F: Factor<Kind> + ?Sized, Kind>(factor: &F) -> F::Scale<'_> {
    factor.to_scale()
}

pub struct Number<S>(S);

pub struct RankZero<'a, O: ?Sized>(&'a O);

macro_rules! numbers {
    ($($kind:literal: $number:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Scalar> Factor<[(); $kind]> for $number {
            type Scale<'a> = Number<S> where Self: 'a;

            #[inline]
            fn to_scale(&self) -> Number<S> {
                let number: &S = self;
                Number(*number)
            }
        }
    )*};
}
numbers!(0: S, 1: &S, 2: &mut S, 3: &&S);

#[diagnostic::do_not_recommend]
impl<O: Operand<Dim = Ix0> + ?Sized> Factor<Ix0> for O {
    type Scale<'a>
        = RankZero<'a, O>
    where
        Self: 'a;

    #[inline]
    fn to_scale(&self) -> RankZero<'_, O> {
        RankZero(self)
    }
}

/// Stands for the storage of a plain number, which mixes with any.
pub struct Anywhere;

impl<K: Storage> Join<Anywhere> for K {
    type Output = K;
}

impl<S: Scalar> Number<S> {
    #[inline]
    pub fn types(&self) -> Types<Anywhere, S> {
        Types::INFERRED
    }

    #[inline]
    pub fn coefficient<K: Storage, T: Scalar + Holds<S>>(
        &self,
        _: Types<K, T>,
    ) -> Result<Alpha<K, T>, Error> {
        Ok(Coefficient::constant(<T as Holds<S>>::hold(self.0)))
    }
}

impl<O: Operand + ?Sized> RankZero<'_, O> {
    #[inline]
    pub fn types(&self) -> Types<O::Storage, O::Elem> {
        Types::INFERRED
    }

    pub fn coefficient<K: Accept<O::Storage>, T: Scalar>(
        &self,
        types: Types<K, T>,
    ) -> Result<Alpha<K, T>, Error> {
        K::scalar::<T>(operand(self.0, types)).map(Into::into)
    }
}

#[cold]
fn unfit_literal(text: &str, element: &str) -> Error {
    let message =
        format_args!("the literal `{text}` is not a value of the element type `{element}`");
    Error::new(ErrorKind::Value, message)
}

type Alpha<K, T> = <K as Storage>::Coefficient<T>;

impl<K: Storage, T: Scalar> Types<K, T> {
    #[inline]
    pub fn integer(self, value: i128, text: &str) -> Result<Alpha<K, T>, Error> {
        Self::literal(T::from_integer(value), text)
    }

    #[inline]
    pub fn float(self, value: f64, text: &str) -> Result<Alpha<K, T>, Error> {
        Self::literal(T::from_float(value), text)
    }

    #[inline]
    fn literal(value: Option<T>, text: &str) -> Result<Alpha<K, T>, Error> {
        match value {
            Some(value) => Ok(Coefficient::constant(value)),
            None => Err(unfit_literal(text, std::any::type_name::<T>())),
        }
    }

    #[inline]
    pub fn zero(self) -> Alpha<K, T> {
        Coefficient::constant(T::zero())
    }

    #[inline]
    pub fn one(self) -> Alpha<K, T> {
        Coefficient::constant(T::one())
    }

    #[inline]
    pub fn minus_one(self) -> Alpha<K, T> {
        Coefficient::constant(-T::one())
    }

    #[inline]
    pub fn sum(self, a: Alpha<K, T>, b: Alpha<K, T>) -> Alpha<K, T> {
        Coefficient::<T>::sum(a, b)
    }

    #[inline]
    pub fn product(self, a: Alpha<K, T>, b: Alpha<K, T>) -> Alpha<K, T> {
        Coefficient::<T>::product(a, b)
    }

    #[inline]
    pub fn quotient(self, a: Alpha<K, T>, b: Alpha<K, T>) -> Result<Alpha<K, T>, Error> {
        if T::INTEGER && Coefficient::<T>::vanishes(&b) {
            refuse!(Value, "an integer is divided by zero");
        }
        Ok(Coefficient::<T>::quotient(a, b))
    }

    #[inline]
    pub fn conjugate(self, a: Alpha<K, T>) -> Alpha<K, T> {
        Coefficient::<T>::conjugate(a)
    }

    /// The weight of a term with no scalars.
    #[inline]
    pub fn weight<'a>(self, sign: Alpha<K, T>) -> Weight<'a, Alpha<K, T>> {
        Weight::new(sign)
    }

    #[inline]
    pub fn folded<const N: usize>(
        self,
        negated: bool,
        scalars: &[Scaling<Alpha<K, T>>; N],
    ) -> Weight<'_, Alpha<K, T>> {
        // Plain numbers fold in line, and literals at compile time. Other coefficients would only
        // make each statement slower to compile.
        match const { std::mem::needs_drop::<Alpha<K, T>>() } {
            true => Self::folded_apart(negated, scalars),
            false => Weight::folded::<T>(negated, scalars),
        }
    }

    #[inline(never)]
    fn folded_apart(negated: bool, scalars: &[Scaling<Alpha<K, T>>]) -> Weight<'_, Alpha<K, T>> {
        Weight::folded::<T>(negated, scalars)
    }
}
