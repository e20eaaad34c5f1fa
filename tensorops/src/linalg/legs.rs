//! From a tensor to a matrix, and from its factors back to tensors.

use ndarray::{Dimension, Ix1};

use super::{Absorb, Cut, Decompose, Factors, Method};
use crate::context::Context;
use crate::error::{Error, refuse};
use crate::front::labelled_formula;
use crate::notation::Axes;
use crate::scalar::Scalar;
use crate::storage::{Lifetime, Operand, Storage, Sum, Weight};

/// The legs of a factor: those that it takes from the tensor, in order, and the new bond.
#[derive(Clone, Copy, Debug)]
pub struct Legs<'a> {
    /// The position of the bond among the legs.
    pub bond: usize,
    /// How many legs each axis fuses.
    pub axes: &'a [usize],
}

/// A tensor whose first axes are the rows of a matrix, and whose others are the columns.
pub struct Matrix<'a, K: Storage, T: Scalar> {
    tensor: K::Owned<T>,
    name: &'a str,
    extents: Axes,
    /// Of the left factor and of the right one.
    legs: [Legs<'a>; 2],
}

type Values<K, T> = <K as Storage>::Tensor<<T as Scalar>::Real, Ix1>;
type Outcome<V> = Result<V, Error>;

#[allow(clippy::type_complexity, missing_docs)]
impl<'a, K: Decompose, T: Scalar> Matrix<'a, K, T> {
    /// From a new tensor, which errors call `name`.
    pub fn new<O>(tensor: O, name: &'a str, legs: [Legs<'a>; 2]) -> Self
    where
        O: Operand<Storage = K, Elem = T>,
        K: Storage<Tensor<T, O::Dim> = O>,
    {
        Self::of(K::reopen::<T, O::Dim>(tensor), name, legs)
    }

    pub(super) fn of(tensor: K::Owned<T>, name: &'a str, legs: [Legs<'a>; 2]) -> Self {
        let extents = K::layout(&K::read(&tensor)).shape.into();
        Self { tensor, name, extents, legs }
    }

    fn factors(self, method: Method) -> Outcome<Factors<K::Owned<T>, K::Owned<T::Real>>> {
        let (name, [left, right]) = (self.name, self.legs);
        let (rows, columns) = self.extents.split_at(left.axes.iter().sum::<usize>() - 1);
        let shape: [usize; 2] = [rows, columns].map(|extents| extents.iter().product());
        if matches!(method, Method::Eigh(_)) && shape[0] != shape[1] {
            refuse!(
                Shape,
                "`eigh` needs a square matrix, but {name} has rows of extents {rows:?} and \
                 columns of {columns:?}"
            );
        }
        let found = K::factors(K::reshape(self.tensor, &shape), method, name)?;
        let bond = found.bond;
        Ok(Factors {
            left: with_legs::<K, T>(found.left, rows, [bond, rows.len()], left)?,
            right: found
                .right
                .map(|matrix| with_legs::<K, T>(matrix, columns, [bond, 0], right))
                .transpose()?,
            values: found.values.map(|values| K::reshape(values, &[bond])),
            ..found
        })
    }

    pub fn svd<L: Dimension, R: Dimension>(
        self,
        cut: Cut,
    ) -> Outcome<(K::Tensor<T, L>, Values<K, T>, K::Tensor<T, R>, f64)> {
        let found = self.factors(Method::Svd(cut))?;
        let (values, right) = found.values.zip(found.right).expect("an SVD has three factors");
        Ok((K::finish(found.left), K::finish(values), K::finish(right), found.discarded))
    }

    pub fn eigh<L: Dimension>(self, cut: Cut) -> Outcome<(Values<K, T>, K::Tensor<T, L>, f64)> {
        let found = self.factors(Method::Eigh(cut))?;
        Ok((
            K::finish(found.values.expect("`eigh` has values")),
            K::finish(found.left),
            found.discarded,
        ))
    }

    pub fn split<L: Dimension, R: Dimension>(
        self,
        cut: Cut,
        absorb: Absorb,
    ) -> Outcome<(K::Tensor<T, L>, K::Tensor<T, R>, f64)> {
        self.pair::<L, R>(Method::Split(cut, absorb))
    }

    pub fn qr<L: Dimension, R: Dimension>(self) -> Outcome<(K::Tensor<T, L>, K::Tensor<T, R>)> {
        self.pair::<L, R>(Method::Qr).map(|(q, r, _)| (q, r))
    }

    fn pair<L: Dimension, R: Dimension>(
        self,
        method: Method,
    ) -> Outcome<(K::Tensor<T, L>, K::Tensor<T, R>, f64)> {
        let found = self.factors(method)?;
        Ok((
            K::finish(found.left),
            K::finish(found.right.expect("there are two factors")),
            found.discarded,
        ))
    }
}

/// A copy of `tensor`, whose axis `n` is the old axis `order[n]`.
pub(super) fn permuted<K: Storage, T: Scalar>(
    tensor: K::Ref<'_, T>,
    conj: bool,
    order: &[usize],
    lifetime: Lifetime,
) -> Outcome<K::Owned<T>> {
    let axes: Axes = (0..order.len()).collect();
    labelled_formula(order, &[(&axes, conj)], |formula| {
        let sum = Sum { formula, operands: &[tensor], weights: &[Weight::one::<T>()] };
        K::create::<T>(lifetime, &sum, &mut Context::pooled())
    })
}

/// Gives `legs` to a factor that has `extents`, and its bond at position `now`.
fn with_legs<K: Storage, T: Scalar>(
    mut factor: K::Owned<T>,
    extents: &[usize],
    [bond, now]: [usize; 2],
    legs: Legs<'_>,
) -> Outcome<K::Owned<T>> {
    let with_bond = |place: usize| -> Axes {
        [&extents[..place], &[bond], &extents[place..]].into_iter().flatten().copied().collect()
    };
    if legs.bond != now {
        let mut order: Axes = (0..=extents.len()).filter(|&axis| axis != now).collect();
        order.insert(legs.bond, now);
        let old = K::reshape(factor, &with_bond(now));
        factor = permuted::<K, T>(K::read(&old), false, &order, Lifetime::Kept)?;
    }
    let mut extents = with_bond(legs.bond).into_iter();
    let shape: Axes =
        legs.axes.iter().map(|&count| extents.by_ref().take(count).product()).collect();
    Ok(K::reshape(factor, &shape))
}
