//! ndarray's arrays as a storage: whole statements go to the CPU kernels as cached programs.

use ndarray::{ArcArray, Array, ArrayBase, ArrayRef, CowArray, Data, DataMut, Dimension};

use crate::context::Context;
use crate::cpu::{Buffer, Call, View, ViewMut};
use crate::error::{Error, refuse};
use crate::front::labelled_formula;
use crate::notation::{Axes, Formula};
use crate::plan;
use crate::scalar::Scalar;
use crate::statement::OwnsElements;
use crate::storage::{
    Input, Layout, Lifetime, Operand, Output, Scaling, Storage, Sum, Target, Weight,
    binary_exponent, scaled, scaled_in_turns, stepwise,
};

/// The storage of ndarray's arrays.
#[derive(Clone, Copy, Debug)]
pub struct Host;

/// A new row-major array of any rank: [`Host`]'s owned tensor.
#[derive(Debug)]
pub struct Dense<T: Scalar> {
    elements: Buffer<T>,
    shape: Axes,
}

impl<T: Scalar> Dense<T> {
    #[cfg(feature = "linalg")]
    pub(crate) fn from_parts(elements: Buffer<T>, shape: &[usize]) -> Self {
        let shape = shape.into();
        Self { elements, shape }
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn elements_mut(&mut self) -> &mut [T] {
        &mut self.elements
    }

    /// Its elements in row-major order, and its shape.
    #[doc(hidden)]
    pub fn into_parts(self) -> (Buffer<T>, Axes) {
        (self.elements, self.shape)
    }
}

/// Whether each term's scalars can ride on a kernel's alpha.
#[inline]
fn is_folded<T: Scalar>(sum: &Sum<'_, '_, Host, T>) -> bool {
    sum.weights.iter().all(|weight| weight.unfolded.is_empty())
}

/// For floats whose scalars do not fold.
static STEPWISE: stepwise::Compiled = stepwise::Compiled::new::<Host>();

fn primitive<T: Scalar>(
    c: Output<'_, ViewMut<'_, T>, T>,
    operands: &[View<'_, T>],
    labels: &[(&[usize], bool)],
    context: &mut Context,
) -> Result<(), Error> {
    labelled_formula(c.labels, labels, |formula| {
        let sum = Sum { formula, operands, weights: &[Weight::new(c.alpha)] };
        Host::assign(c.tensor, c.beta, &sum, context)
    })
}

impl Storage for Host {
    type Ref<'a, T: Scalar> = View<'a, T>;
    type Mut<'a, T: Scalar> = ViewMut<'a, T>;
    type Owned<T: Scalar> = Dense<T>;
    type Tensor<T: Scalar, D: Dimension> = Array<T, D>;
    type Number<T: Scalar> = T;
    type Coefficient<T: Scalar> = T;

    fn layout<'a, T: Scalar>(a: &'a View<'_, T>) -> Layout<'a> {
        a.layout()
    }

    fn target_layout<'a, T: Scalar>(c: &'a ViewMut<'_, T>) -> Layout<'a> {
        c.layout()
    }

    fn alloc<T: Scalar>(shape: &[usize], lifetime: Lifetime) -> Result<Dense<T>, Error> {
        Ok(Dense { elements: Buffer::for_shape(shape, lifetime)?, shape: shape.into() })
    }

    fn read<T: Scalar>(tensor: &Dense<T>) -> View<'_, T> {
        View::row_major(&tensor.elements, &tensor.shape)
    }

    fn write<T: Scalar>(tensor: &mut Dense<T>) -> ViewMut<'_, T> {
        ViewMut::row_major(&mut tensor.elements, &tensor.shape)
    }

    fn reshape<T: Scalar>(tensor: Dense<T>, shape: &[usize]) -> Dense<T> {
        Dense { shape: shape.into(), ..tensor }
    }

    fn finish<T: Scalar, D: Dimension>(tensor: Dense<T>) -> Array<T, D> {
        let mut dim = D::zeros(tensor.shape.len());
        dim.slice_mut().copy_from_slice(&tensor.shape);
        Array::from_shape_vec(dim, tensor.elements.into_vec()).expect("the shape fits the elements")
    }

    fn trace<T: Scalar>(
        c: Output<'_, ViewMut<'_, T>, T>,
        a: Input<'_, View<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        primitive(c, &[a.tensor], &[(a.labels, a.conj)], context)
    }

    fn contract<T: Scalar>(
        c: Output<'_, ViewMut<'_, T>, T>,
        a: Input<'_, View<'_, T>>,
        b: Input<'_, View<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        // The shorter of the two borrows serves both.
        let operands: [View<'_, T>; 2] = [a.tensor, b.tensor];
        primitive(c, &operands, &[(a.labels, a.conj), (b.labels, b.conj)], context)
    }

    fn scalar<T: Scalar>(a: View<'_, T>) -> Result<T, Error> {
        match a.rank_zero_value() {
            Some(value) => Ok(value),
            None => refuse!(Shape, "a scalar has rank 0, but the shape is {:?}", a.layout().shape),
        }
    }

    fn divide<T: Scalar>(tensor: &mut Dense<T>, divisor: &T) -> Result<(), Error> {
        if divisor.is_zero() {
            refuse!(Value, "a tensor of integers is divided by zero");
        }
        tensor.elements.iter_mut().for_each(|x| *x = *x / *divisor);
        Ok(())
    }

    /// The product is taken in `i128`, since it may overflow where the quotient does not.
    fn scale_integers<T: Scalar>(
        mut tensor: Dense<T>,
        scalars: &[Scaling<T>],
        context: &mut Context,
    ) -> Result<Dense<T>, Error> {
        let product = |divides: bool| {
            let mut chosen = scalars.iter().filter(|scalar| scalar.divides == divides);
            chosen
                .try_fold(1_i128, |product, next| product.checked_mul(T::to_integer(next.number)?))
        };
        let (Some(factor), Some(divisor)) = (product(false), product(true)) else {
            return scaled_in_turns::<Self, T>(tensor, scalars, context);
        };
        if factor == 1 || divisor == 0 {
            return scaled_in_turns::<Self, T>(tensor, scalars, context);
        }
        let exact =
            |x| T::from_integer(T::to_integer(x)?.checked_mul(factor)?.checked_div(divisor)?);
        // What is left overflows as it would in Rust.
        let as_written = |x: T| {
            scalars.iter().fold(x, |x, by| if by.divides { x / by.number } else { x * by.number })
        };
        tensor.elements.iter_mut().for_each(|x| *x = exact(*x).unwrap_or_else(|| as_written(*x)));
        Ok(tensor)
    }

    fn divide_elements<T: Scalar>(
        dividend: Option<&Dense<T>>,
        divisor: &mut Dense<T>,
    ) -> Result<(), Error> {
        let divisors = divisor.elements.iter_mut();
        match dividend {
            Some(dividend) => {
                divisors.zip(&*dividend.elements).for_each(|(y, x)| *y = x.quotient(*y))
            }
            None => divisors.for_each(|y| *y = T::one().quotient(*y)),
        }
        Ok(())
    }

    fn exponents<T: Scalar>(
        a: View<'_, T>,
        context: &mut Context,
    ) -> Result<Option<[i32; 2]>, Error> {
        let copy = scaled::<Self, T>(a, T::one(), context)?;
        let ranges = copy.elements.iter().filter_map(|&x| binary_exponent(x)).map(|n| [n, n]);
        Ok(ranges.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]))
    }

    fn run_sliced<T: Scalar>(
        runner: &mut crate::Runner<'_>,
        operands: &[View<'_, T>],
    ) -> Result<Dense<T>, Error> {
        runner.run_on_host(operands)
    }

    #[inline]
    fn assign<T: Scalar>(
        target: &mut ViewMut<'_, T>,
        beta: T,
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        if !is_folded(sum) {
            // A view of its own lets the usual path keep the caller's in registers.
            let target = &mut target.reborrow();
            return if T::INTEGER {
                stepwise::assign(target, beta, sum, context)
            } else {
                (STEPWISE.of::<Self, T>().assign)(target, beta, sum, context)
            };
        }
        let call = Call::new(sum.operands, &sum.weights, Some((target, &beta)), context.kernel());
        run(&sum.formula, &call, context)
    }

    #[inline]
    fn create<T: Scalar>(
        lifetime: Lifetime,
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<Dense<T>, Error> {
        if !is_folded(sum) {
            return if T::INTEGER {
                stepwise::create(lifetime, sum, context)
            } else {
                (STEPWISE.of::<Self, T>().create)(lifetime, sum, context)
            };
        }
        let call = Call::new(sum.operands, &sum.weights, None, context.kernel());
        plan::with_program(&sum.formula, &call, |program| {
            let elements = program.create(lifetime, &mut context.workspace)?;
            Ok(Dense { elements, shape: Axes::from_slice(program.shape()) })
        })
    }

    fn number<T: Scalar>(sum: &Sum<'_, '_, Self, T>, context: &mut Context) -> Result<T, Error> {
        let mut number = [T::zero()];
        Self::assign(&mut ViewMut::row_major(&mut number, &[]), T::zero(), sum, context)?;
        if sum.has_float_factors() && sum.may_have_left_range(number[0]) {
            let target = &mut ViewMut::row_major(&mut number, &[]);
            sum.unfolded(|sum| (STEPWISE.of::<Self, T>().assign)(target, T::zero(), sum, context))?;
        }
        Ok(number[0])
    }
}

/// Not generic, so that users' crates do not compile it again.
#[inline(never)]
fn run(formula: &Formula<'_>, call: &Call<'_>, context: &mut Context) -> Result<(), Error> {
    plan::with_program(formula, call, |program| program.assign(&mut context.workspace))
}

impl<A: Scalar, D: Dimension> Operand for ArrayRef<A, D> {
    type Storage = Host;
    type Elem = A;
    type Dim = D;

    fn as_operand<T: Scalar>(&self) -> View<'_, T> {
        View::of(self)
    }
}

impl<A: Scalar, D: Dimension> Target for ArrayRef<A, D> {
    fn as_target(&mut self) -> ViewMut<'_, A> {
        ViewMut::of(self)
    }
}

impl<A: Scalar, S: Data<Elem = A>, D: Dimension> Operand for ArrayBase<S, D, A> {
    type Storage = Host;
    type Elem = A;
    type Dim = D;

    fn as_operand<T: Scalar>(&self) -> View<'_, T> {
        View::of(self)
    }
}

impl<A: Scalar, S: DataMut<Elem = A>, D: Dimension> Target for ArrayBase<S, D, A> {
    fn as_target(&mut self) -> ViewMut<'_, A> {
        ViewMut::of(self)
    }
}

impl<A, D> OwnsElements for Array<A, D> {}
impl<A, D> OwnsElements for ArcArray<A, D> {}
impl<A, D> OwnsElements for CowArray<'_, A, D> {}
