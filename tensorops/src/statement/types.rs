//! A statement's storage and element type, and the calls that run its sums.
//!
//! The calls that do work are not inlined, so that all call sites of one type share their code.

use std::marker::PhantomData;

use ndarray::Dimension;

use super::Description;
use super::checks::{Fit, Pair};
use crate::context::Context;
use crate::error::{Error, refuse};
use crate::notation::Axes;
use crate::scalar::Scalar;
use crate::storage::{
    Accept, Host, Input, Layout, Lifetime, Operand, Output, Storage, Sum, Target, View, Weight,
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

    /// Sets the types of one more input against those of the `_earlier` ones.
    ///
    /// The input is the receiver so that it is known first. Otherwise the compiler would guess it
    /// from the bounds, and report a plain mismatch in place of their messages.
    #[inline]
    pub fn after<J, U>(self, _earlier: Types<J, U>) -> Pair<J, U, K, T> {
        Pair::NEW
    }
}

/// Borrows an operand for a statement. It comes first for the reason in [`Types::after`].
#[inline]
pub fn operand<O: Operand + ?Sized, K: Accept<O::Storage>, T: Scalar>(
    operand: &O,
    _: Types<K, T>,
) -> K::Ref<'_, T> {
    K::accept::<T>(operand.as_operand::<T>())
}

type Weights<'a, K, T> = [Weight<'a, <K as Storage>::Coefficient<T>>];

/// Adds some terms of a long sum to the total of those before.
type Part<'a, K, T> = dyn Fn(&mut Temporary<K, T>, &mut Context) -> Result<(), Error> + 'a;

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

    /// The operand of a term that has only scalars.
    pub fn unit(self) -> Unit<K, T> {
        Unit([T::one()], PhantomData)
    }

    /// Sets `target` to `beta * target + sum`.
    #[inline(never)]
    pub fn assign<O: Target<Storage = K, Elem = T> + ?Sized>(
        self,
        target: &mut O,
        beta: K::Coefficient<T>,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        description.with_sum(operands, weights, |sum| {
            K::assign(&mut target.as_target(), beta, sum, context)
        })
    }

    /// The sum as a tensor for the user. If `legs` has entries, each axis fuses that many labels.
    #[inline(never)]
    pub fn tensor<D: Dimension>(
        self,
        legs: &[usize],
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<K::Tensor<T, D>, Error> {
        description.with_sum(operands, weights, |sum| {
            create::<K, T>(Lifetime::Kept, legs, sum, context).map(K::finish)
        })
    }

    /// The sum as an operand of a later sum, with `legs` as in [`Self::tensor`].
    #[inline(never)]
    pub fn temporary(
        self,
        legs: &[usize],
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<Temporary<K, T>, Error> {
        description.with_sum(operands, weights, |sum| {
            create::<K, T>(Lifetime::Temporary, legs, sum, context)
                .map(|tensor| Temporary(Some(tensor)))
        })
    }

    /// `dividend` over the sum, element by element. The sum broadcasts to the dividend's shape, or
    /// the dividend along the sum's last axes. With no dividend this gives the sum's reciprocals.
    #[inline(never)]
    pub fn divided(
        self,
        dividend: Option<Temporary<K, T>>,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<Temporary<K, T>, Error> {
        if T::INTEGER {
            refuse!(
                Unsupported,
                "integers cannot be divided element by element, since the rounding would depend on \
                 the order: compute the quotients first, as in `(&w / &x)[k]`"
            );
        }
        let dividend = dividend.as_ref().and_then(|dividend| dividend.0.as_ref());
        let rank = description.output.1.len();
        let short = dividend.filter(|tensor| K::layout(&K::read(tensor)).shape.len() < rank);
        let whole = dividend.filter(|_| short.is_none());
        let mut quotient = Temporary(whole.map(alloc_like::<K, T>).transpose()?);
        quotient.update(self.zero(), description, operands, weights, context)?;
        let divisor = quotient.0.as_mut().expect("it was just written");
        let spread = short.map(|short| self.broadcast(short, divisor, description, context));
        let spread = spread.transpose()?;
        K::divide_elements(spread.as_ref().map_or(whole, |spread| spread.0.as_ref()), divisor)?;
        Ok(quotient)
    }

    /// `dividend`, repeated along the last axes of the `divisor` that has this description.
    fn broadcast(
        self,
        dividend: &K::Owned<T>,
        divisor: &K::Owned<T>,
        Description { labels: names, output, .. }: &Description,
        context: &mut Context,
    ) -> Result<Temporary<K, T>, Error> {
        let (tensor, like) = (K::read(dividend), K::read(divisor));
        let (own, shape) = (K::layout(&tensor).shape, K::layout(&like).shape);
        if let Some(axis) = (0..own.len()).find(|&axis| own[axis] != shape[axis]) {
            refuse!(
                Shape,
                "label `{}` has extent {} in `{}` but {} in what it divides",
                names[output.1[axis]],
                shape[axis],
                output.0,
                own[axis]
            );
        }
        let (labels, mut spread) = (&Axes::from_iter(0..shape.len()), alloc_like::<K, T>(divisor)?);
        let input = Input { tensor, labels: &labels[..own.len()], conj: false };
        let (alpha, beta) = (self.one(), self.zero());
        K::trace(
            Output { tensor: &mut K::write(&mut spread), labels, alpha, beta },
            input,
            context,
        )?;
        Ok(Temporary(Some(spread)))
    }

    /// A long sum, as an operand of a later one. Each part is a function of its own, since the
    /// compiler takes more than linear time over one large function.
    #[inline(never)]
    pub fn long_sum(
        self,
        parts: &[&Part<'_, K, T>],
        context: &mut Context,
    ) -> Result<Temporary<K, T>, Error> {
        let mut total = Temporary(None);
        parts.iter().try_for_each(|part| part(&mut total, context))?;
        Ok(total)
    }

    /// The work of one part of [`Self::long_sum`].
    #[inline(never)]
    pub fn accumulate(
        self,
        total: &mut Temporary<K, T>,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        total.update(self.one(), description, operands, weights, context)
    }

    /// The value of a sum with no open label.
    #[inline(never)]
    pub fn number(
        self,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<K::Number<T>, Error> {
        description.with_sum(operands, weights, |sum| K::number(sum, context))
    }

    #[inline]
    pub fn coefficient(self, number: K::Number<T>) -> K::Coefficient<T> {
        number.into()
    }
}

#[inline]
fn create<K: Storage, T: Scalar>(
    lifetime: Lifetime,
    legs: &[usize],
    sum: &Sum<'_, '_, K, T>,
    context: &mut Context,
) -> Result<K::Owned<T>, Error> {
    // A tensor is too large to move for nothing on the usual path.
    if legs.is_empty() {
        return K::create(lifetime, sum, context);
    }
    K::create(lifetime, sum, context).map(|tensor| fused::<K, T>(tensor, legs))
}

fn alloc_like<K: Storage, T: Scalar>(tensor: &K::Owned<T>) -> Result<K::Owned<T>, Error> {
    K::alloc(K::layout(&K::read(tensor)).shape, Lifetime::Temporary)
}

fn fused<K: Storage, T: Scalar>(tensor: K::Owned<T>, legs: &[usize]) -> K::Owned<T> {
    let shape = fused_shape(K::layout(&K::read(&tensor)).shape, legs);
    K::reshape(tensor, &shape)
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
        K::read(self.0.as_ref().expect("it is written before it is read"))
    }

    /// Becomes `beta * self + sum`, or just the sum if it has no tensor yet.
    fn update(
        &mut self,
        beta: K::Coefficient<T>,
        description: &'static Description,
        operands: &[K::Ref<'_, T>],
        weights: &Weights<'_, K, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        description.with_sum(operands, weights, |sum| match &mut self.0 {
            Some(tensor) => K::assign(&mut K::write(tensor), beta, sum, context),
            none => K::create(Lifetime::Temporary, sum, context).map(|new| *none = Some(new)),
        })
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
        let layout = Layout { shape: &[], strides: &[] };
        K::accept::<T>(View::strided(&self.0, 0, layout))
    }
}
