//! A statement's storage and element type, and the calls that run its sums.
//!
//! The calls that do work are not inlined, so that all call sites of one type share their code.

use std::marker::PhantomData;

use ndarray::Dimension;

use super::Description;
use super::checks::Fit;
use crate::context::Context;
use crate::error::Error;
use crate::notation::Axes;
use crate::scalar::{Promote, Scalar};
use crate::storage::{
    Accept, Host, Join, Layout, Lifetime, Operand, Storage, Sum, Target, View, Weight,
};

/// Carries storage `K` and element type `T` through generated code, which cannot name them.
pub struct Types<K, T>(PhantomData<(K, T)>);

impl<K, T> Clone for Types<K, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, T> Copy for Types<K, T> {}

impl<K, T> Types<K, T> {
    /// Types that later calls decide.
    pub const INFERRED: Self = Self(PhantomData);

    /// The types of a statement that had those of `_earlier`, and gains an input of these.
    ///
    /// The input is the receiver so that it is known first. Otherwise the compiler would guess it
    /// from the bounds, and report a plain mismatch in place of their messages.
    #[inline]
    pub fn joining<J: Join<K>, U: Promote<T>>(
        self,
        _earlier: Types<J, U>,
    ) -> Types<J::Output, U::Output> {
        Types::INFERRED
    }
}

/// Borrows an operand for a statement. It comes first for the reason in [`Types::joining`].
#[inline]
pub fn operand<O: Operand + ?Sized, K: Accept<O::Storage>, T: Scalar>(
    operand: &O,
    _: Types<K, T>,
) -> K::Ref<'_, T> {
    K::accept::<T>(operand.as_operand::<T>())
}

type Weights<K, T> = [Weight<<K as Storage>::Coefficient<T>>];

impl<K: Storage, T: Scalar> Types<K, T> {
    /// The types of one operand.
    #[inline]
    pub fn of<O: Operand<Storage = K, Elem = T> + ?Sized>(_: &O) -> Self {
        Self::INFERRED
    }

    /// Makes these the target's types, and sets them against those of the right side.
    #[inline]
    pub fn of_target<O, J, Value>(self, _: &O, _: Types<J, Value>) -> Fit<T, Value>
    where
        O: Operand<Storage = K, Elem = T> + ?Sized,
    {
        Fit::NEW
    }

    #[inline]
    pub fn target<O: Target<Storage = K, Elem = T> + ?Sized>(
        self,
        target: &mut O,
    ) -> K::Mut<'_, T> {
        target.as_target()
    }

    /// The operand of a term that has only scalars.
    pub fn unit(self) -> Unit<K, T> {
        Unit([T::one()], PhantomData)
    }

    /// Sets `target` to `beta * target + sum`.
    #[inline(never)]
    pub fn assign(
        self,
        target: &mut K::Mut<'_, T>,
        beta: K::Coefficient<T>,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<K, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        description.with_formula(|formula| {
            let sum = Sum {
                formula,
                operands,
                weights,
            };
            K::assign(target, beta, &sum, context)
        })
    }

    #[inline]
    fn create(
        lifetime: Lifetime,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<K, T>,
        context: &mut Context,
    ) -> Result<K::Owned<T>, Error> {
        description.with_formula(|formula| {
            let sum = Sum {
                formula,
                operands,
                weights,
            };
            K::create(lifetime, &sum, context)
        })
    }

    /// The sum as a tensor for the user. If `legs` has entries, each axis fuses that many labels.
    #[inline(never)]
    pub fn tensor<D: Dimension>(
        self,
        legs: &[usize],
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<K, T>,
        context: &mut Context,
    ) -> Result<K::Tensor<T, D>, Error> {
        let tensor = Self::create(Lifetime::Kept, description, operands, weights, context)?;
        Ok(K::finish(Self::fused(tensor, legs)))
    }

    /// The sum as an operand of a later sum, with `legs` as in [`Self::tensor`].
    #[inline(never)]
    pub fn temporary(
        self,
        legs: &[usize],
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<K, T>,
        context: &mut Context,
    ) -> Result<Temporary<K, T>, Error> {
        let tensor = Self::create(Lifetime::Temporary, description, operands, weights, context)?;
        Ok(Temporary(Some(Self::fused(tensor, legs))))
    }

    /// The value of a sum with no open label.
    #[inline(never)]
    pub fn number(
        self,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<K, T>,
        context: &mut Context,
    ) -> Result<K::Number<T>, Error> {
        let tensor = Self::create(Lifetime::Temporary, description, operands, weights, context)?;
        let number = K::scalar(K::read(&tensor));
        K::free(tensor);
        number
    }

    #[inline]
    pub fn coefficient(self, number: K::Number<T>) -> K::Coefficient<T> {
        number.into()
    }

    #[inline]
    fn fused(tensor: K::Owned<T>, legs: &[usize]) -> K::Owned<T> {
        if legs.is_empty() {
            return tensor;
        }
        let shape = fused_shape(K::layout(&K::read(&tensor)).shape, legs);
        K::reshape(tensor, &shape)
    }
}

fn fused_shape(mut extents: &[usize], legs: &[usize]) -> Axes {
    let extent = |&labels: &usize| {
        let leg = extents.split_off(..labels).expect("each label has an axis");
        leg.iter().product::<usize>()
    };
    legs.iter().map(extent).collect()
}

/// An intermediate, which goes back to its storage when dropped, on an error too.
pub struct Temporary<K: Storage, T: Scalar>(Option<K::Owned<T>>);

impl<K: Storage, T: Scalar> Temporary<K, T> {
    #[inline]
    pub fn read(&self) -> K::Ref<'_, T> {
        K::read(self.0.as_ref().expect("only `drop` takes the tensor"))
    }
}

impl<K: Storage, T: Scalar> Drop for Temporary<K, T> {
    fn drop(&mut self) {
        if let Some(tensor) = self.0.take() {
            K::free(tensor);
        }
    }
}

/// The number one, as a tensor of rank 0.
pub struct Unit<K, T>([T; 1], PhantomData<K>);

impl<K: Storage, T: Scalar> Unit<K, T> {
    pub fn read(&self) -> K::Ref<'_, T>
    where
        K: Accept<Host>,
    {
        let layout = Layout {
            shape: &[],
            strides: &[],
        };
        K::accept::<T>(View::strided(&self.0, 0, layout))
    }
}
