//! The stepwise executor, compiled once for each float type.

use std::any::Any;

use num_complex::{Complex32, Complex64};

use super::stepwise::{assign, create};
use super::{Lifetime, Storage, Sum};
use crate::context::Context;
use crate::error::Error;
use crate::scalar::Scalar;

/// [`assign`] and [`create`] for the four float types. The crate of a storage keeps one in a
/// `static`, so that users' crates do not compile them again.
pub struct Compiled([&'static (dyn Any + Sync); 4]);

type Assign<K, T> = fn(
    &mut <K as Storage>::Mut<'_, T>,
    <K as Storage>::Coefficient<T>,
    &Sum<'_, '_, K, T>,
    &mut Context,
) -> Result<(), Error>;

type Create<K, T> =
    fn(Lifetime, &Sum<'_, '_, K, T>, &mut Context) -> Result<<K as Storage>::Owned<T>, Error>;

/// The entry of [`Compiled`] for one type.
pub struct Functions<K: Storage, T: Scalar> {
    pub assign: Assign<K, T>,
    pub create: Create<K, T>,
}

impl<K: Storage, T: Scalar> Functions<K, T> {
    const NEW: Self = Self {
        assign: |target, beta, sum, context| assign(target, beta, sum, context),
        create: |lifetime, sum, context| create(lifetime, sum, context),
    };
}

impl Compiled {
    /// The functions of storage `K`.
    pub const fn new<K: Storage>() -> Self {
        Self([
            &Functions::<K, f64>::NEW,
            &Functions::<K, Complex64>::NEW,
            &Functions::<K, f32>::NEW,
            &Functions::<K, Complex32>::NEW,
        ])
    }

    /// The functions for elements `T`.
    ///
    /// # Panics
    /// Unless `K` is its storage, and `T` a float type.
    #[inline(never)]
    pub fn of<K: Storage, T: Scalar>(&self) -> &Functions<K, T> {
        let found = self.0.iter().find_map(|&entry| (entry as &dyn Any).downcast_ref());
        found.expect("the elements are floats")
    }
}
