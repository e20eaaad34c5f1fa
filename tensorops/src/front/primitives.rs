//! The four primitives, in place.

use super::labelled::{Labelled, LabelledMut, Rule, with_formula};
use crate::context::Context;
use crate::error::{Error, refuse};
use crate::scalar::Holds;
use crate::storage::{Accept, IntoCoefficient, Operand, Storage, Sum, Target, Weight};

/// Defines a primitive as a function, and as a method of [`Context`].
macro_rules! primitive {
    ($(#[$doc:meta])* $name:ident($($input:ident: $Input:ident),+) follows $rule:ident) => {
        $(#[$doc])*
        ///
        /// With `beta` the number zero, the old `C` is never read.
        ///
        /// # Errors
        /// If labels, ranks or extents do not fit. `C` is then unchanged.
        pub fn $name<C, $($Input),+>(
            c: LabelledMut<'_, C>,
            $($input: Labelled<'_, $Input>,)+
            alpha: impl IntoCoefficient<C::Storage, C::Elem>,
            beta: impl IntoCoefficient<C::Storage, C::Elem>,
        ) -> Result<(), Error>
        where
            C: Target + ?Sized,
            $($Input: Operand + ?Sized, C::Storage: Accept<$Input::Storage>, C::Elem: Holds<$Input::Elem>,)+
        {
            Context::pooled().$name::<C, $($Input),+>(c, $($input,)+ alpha, beta)
        }

        impl Context {
            #[doc = concat!("[`", stringify!($name), "`] with this kernel and workspace.")]
            pub fn $name<C, $($Input),+>(
                &mut self,
                c: LabelledMut<'_, C>,
                $($input: Labelled<'_, $Input>,)+
                alpha: impl IntoCoefficient<C::Storage, C::Elem>,
                beta: impl IntoCoefficient<C::Storage, C::Elem>,
            ) -> Result<(), Error>
            where
                C: Target + ?Sized,
                $($Input: Operand + ?Sized, C::Storage: Accept<$Input::Storage>, C::Elem: Holds<$Input::Elem>,)+
            {
                let operands = &[$(
                    <C::Storage as Accept<$Input::Storage>>::accept::<C::Elem>($input.tensor.as_operand::<C::Elem>())
                ),+];
                let weights = &[Weight::new(alpha.into_coefficient())];
                with_formula(Rule::$rule, &c.labels, &[$($input.part()),+], |formula| {
                    let sum = Sum { formula, operands, weights };
                    C::Storage::assign::<C::Elem>(&mut c.tensor.as_target(), beta.into_coefficient(), &sum, self)
                })
            }
        }
    };
}

primitive! {
    /// `C <- beta * C + alpha * A`, with the axes matched by label.
    ///
    /// ```
    /// use tensorops::{ndarray::array, prelude::*};
    ///
    /// let (a, mut c) = (array![[1.0, 2.0]], array![[10.0], [20.0]]);
    /// tensoradd(c.at_mut("ab"), a.at("ba"), 2.0, 1.0)?;
    /// assert_eq!(c, array![[12.0], [24.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    tensoradd(a: A) follows Permute
}

primitive! {
    /// `C <- beta * C + alpha * A`, summed over the labels that occur twice in `A` and not in `C`.
    ///
    /// ```
    /// use tensorops::{ndarray::{arr0, array}, prelude::*};
    ///
    /// let mut c = arr0(0.0);
    /// tensortrace(c.at_mut(""), array![[1.0, 2.0], [3.0, 4.0]].at("aa"), 1.0, 0.0)?;
    /// assert_eq!(tensorscalar(&c)?, 5.0);
    /// # Ok::<(), Error>(())
    /// ```
    tensortrace(a: A) follows Einstein
}

primitive! {
    /// `C <- beta * C + alpha * A * B`, summed over the labels that occur twice and not in `C`.
    ///
    /// ```
    /// use tensorops::{ndarray::{Array2, array}, prelude::*};
    ///
    /// let (a, mut c) = (array![[1.0, 2.0], [3.0, 4.0]], Array2::<f64>::zeros((2, 2)));
    /// tensorcontract(c.at_mut("ab"), a.at("ac"), a.at("cb"), 1.0, 0.0)?;
    /// assert_eq!(c, a.dot(&a));
    /// # Ok::<(), Error>(())
    /// ```
    tensorcontract(a: A, b: B) follows Einstein
}

/// The one element of a rank-0 tensor: a number from an array, a `Var<T, Ix0>` from a `Var`.
///
/// # Errors
/// If the rank is not 0.
pub fn tensorscalar<A: Operand + ?Sized>(
    a: &A,
) -> Result<<A::Storage as Storage>::Number<A::Elem>, Error> {
    let operand = a.as_operand::<A::Elem>();
    let shape = A::Storage::layout(&operand).shape;
    if !shape.is_empty() {
        refuse!(Shape, "`tensorscalar` needs rank 0, but the shape is {shape:?}");
    }
    A::Storage::scalar(operand)
}
