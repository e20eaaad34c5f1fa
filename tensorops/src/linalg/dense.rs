//! Decompositions of row-major numbers, which serve arrays and `Var`s alike.

use std::any::{Any, type_name};
use std::borrow::Cow;

use ndarray::{Array, Dimension};
use num_complex::{Complex32, Complex64};
use tensorops_matrix::{Elements, Failure, Numbers, Wanted};

use super::{Absorb, Closeness, Decompose, Factors, Method};
use crate::cpu::Buffer;
use crate::error::{Error, ErrorKind, refuse};
use crate::host::{Dense, Host};
use crate::scalar::Scalar;

/// One of the four floats. All are decomposed in double precision.
pub trait Precision: Scalar {
    /// The distance from 1 to the next number.
    const EPSILON: f64;
    /// Calls `then` on the numbers in double precision.
    fn widened<R>(numbers: &[Self], then: impl FnOnce(Elements<'_>) -> R) -> R;
    /// Rounds numbers that are real if `Self` is.
    fn narrowed(numbers: Numbers) -> Vec<Self>;
    /// The product with a real number.
    fn times(self, factor: f64) -> Self;
}

macro_rules! precisions {
    ($($type:ty: $real:ty, $kind:ident, $widen:expr, $narrow:expr;)*) => {$(
        impl Precision for $type {
            const EPSILON: f64 = <$real>::EPSILON as f64;

            fn widened<R>(numbers: &[Self], then: impl FnOnce(Elements<'_>) -> R) -> R {
                let wide: Cow<'_, [_]> = $widen(numbers);
                then(Elements::$kind(&wide))
            }

            fn narrowed(numbers: Numbers) -> Vec<Self> {
                let Numbers::$kind(wide) = numbers else {
                    unreachable!("factors are as real as their matrix")
                };
                $narrow(wide)
            }

            #[inline]
            fn times(self, factor: f64) -> Self {
                self * factor as $real
            }
        }
    )*};
}
precisions! {
    f64: f64, Real, Cow::Borrowed, Vec::from;
    Complex64: f64, Complex, Cow::Borrowed, Vec::from;
    f32: f32, Real, |x| converted(x, f64::from).into(), |x: Vec<_>| converted(&x, |x| x as f32);
    Complex32: f32, Complex,
        |x| converted(x, |z: Complex32| Complex64::new(z.re.into(), z.im.into())).into(),
        |x: Vec<_>| converted(&x, |z: Complex64| Complex32::new(z.re as f32, z.im as f32));
}

fn converted<A: Copy, B>(numbers: &[A], convert: impl Fn(A) -> B) -> Vec<B> {
    numbers.iter().map(|&number| convert(number)).collect()
}

fn explain(failure: Failure, name: &str) -> Error {
    match failure {
        Failure::NotFinite => Error::new(
            ErrorKind::Value,
            format_args!(
                "{name} cannot be decomposed: it holds NaN or infinity, or its norm overflows"
            ),
        ),
        Failure::NotHermitian(share) => Error::new(
            ErrorKind::Value,
            format_args!(
                "`eigh` needs a Hermitian matrix, but {share:.1e} of the norm of {name} is \
                 anti-Hermitian: check the order of its legs, or use `svd`"
            ),
        ),
        Failure::NoConvergence => Error::new(
            ErrorKind::Convergence,
            format_args!("the decomposition of {name} did not converge"),
        ),
    }
}

/// The values and vectors of a matrix, those that its cut keeps first.
pub struct Spectrum<F> {
    /// A column for each value.
    pub left: Vec<F>,
    /// The kept values, and then the others if they were asked for.
    pub values: Vec<f64>,
    /// A row for each value, unless the method is `eigh`.
    pub right: Option<Vec<F>>,
    /// For each kept column of `left`, the row that is real and positive.
    pub pivots: Vec<usize>,
    /// The share of the squared norm that the cut drops.
    pub discarded: f64,
    /// Which values are equal.
    pub closeness: Closeness,
}

impl<F: Precision> Spectrum<F> {
    /// For any method but QR. Only if `whole` are the vectors beyond the cut computed.
    pub fn new(
        a: &[F],
        shape: [usize; 2],
        method: Method,
        whole: bool,
        name: &str,
    ) -> Result<Self, Error> {
        let (Method::Svd(cut) | Method::Split(cut, _) | Method::Eigh(cut)) = method else {
            unreachable!("QR has no spectrum");
        };
        let is_eigh = matches!(method, Method::Eigh(_));
        let cut = cut.settled(is_eigh);
        cut.check()?;
        if cut.ascending && !is_eigh {
            refuse!(Value, "`Cut::lowest` is for `eigh`: singular values are cut by `Cut::rank`");
        }
        let close = |values: &[f64]| Closeness::new(values, shape, F::EPSILON);
        let (mut closeness, mut discarded) = (close(&[]), 0.0);
        let choose = &mut |values: &[f64]| {
            closeness = close(values);
            let mut order = cut.order(values, closeness);
            let gauged;
            (gauged, discarded) = cut.apply(&converted(&order, |place| values[place]), closeness);
            if !whole {
                order.truncate(gauged);
            }
            Wanted { order, gauged, noise: closeness.zero }
        };
        let found = F::widened(a, |a| match is_eigh {
            true => tensorops_matrix::eigh(a, shape[0], choose),
            false => tensorops_matrix::svd(a, shape, choose),
        });
        let found = found.map_err(|failure| explain(failure, name))?;
        if F::EPSILON > f64::EPSILON && closeness.largest > f32::MAX.into() {
            return Err(explain(Failure::NotFinite, name));
        }
        let (left, right) = (F::narrowed(found.left), found.right.map(F::narrowed));
        Ok(Self { left, values: found.values, right, pivots: found.pivots, discarded, closeness })
    }
}

/// The factors of a row-major matrix, each row-major.
pub fn dense_factors<F: Precision<Real: Precision>>(
    a: &[F],
    shape: [usize; 2],
    method: Method,
    name: &str,
) -> Result<Factors<Vec<F>, Vec<F::Real>>, Error> {
    if let Method::Qr = method {
        let found = F::widened(a, |a| tensorops_matrix::qr(a, shape));
        let [left, right] = found.map_err(|failure| explain(failure, name))?.map(F::narrowed);
        // Only an infinity times zero is not zero.
        if F::EPSILON > f64::EPSILON && right.iter().any(|x| x.times(0.0) != F::zero()) {
            return Err(explain(Failure::NotFinite, name));
        }
        return Ok(Factors {
            left,
            values: None,
            right: Some(right),
            bond: shape[0].min(shape[1]),
            discarded: 0.0,
        });
    }
    let Spectrum { mut left, values, mut right, discarded, .. } =
        Spectrum::new(a, shape, method, false, name)?;
    let bond = values.len();
    let Method::Split(_, absorb) = method else {
        let values = Some(F::Real::narrowed(Numbers::Real(values)));
        return Ok(Factors { left, values, right, bond, discarded });
    };
    let weights = if absorb == Absorb::Both { converted(&values, f64::sqrt) } else { values };
    if absorb != Absorb::Right {
        for row in left.chunks_exact_mut(bond.max(1)) {
            row.iter_mut().zip(&weights).for_each(|(x, &weight)| *x = x.times(weight));
        }
    }
    if let Some(right) = right.as_mut().filter(|_| absorb != Absorb::Left) {
        for (row, &weight) in right.chunks_exact_mut(shape[1].max(1)).zip(&weights) {
            row.iter_mut().for_each(|x| *x = x.times(weight));
        }
    }
    Ok(Factors { left, values: None, right, bond, discarded })
}

/// The inverse of a row-major, upper triangular `n` by `n` matrix.
pub fn invert_upper<F: Precision>(r: &[F], n: usize) -> Vec<F> {
    F::narrowed(F::widened(r, |r| tensorops_matrix::invert_upper(r, n)))
}

impl<M, V> Factors<M, V> {
    /// Gives each factor of a matrix of `shape` its own shape.
    pub fn shaped<A, B>(
        self,
        [rows, columns]: [usize; 2],
        matrix: impl Fn(M, &[usize]) -> A,
        vector: impl Fn(V, &[usize]) -> B,
    ) -> Factors<A, B> {
        let Self { bond, discarded, .. } = self;
        Factors {
            left: matrix(self.left, &[rows, bond]),
            values: self.values.map(|values| vector(values, &[bond])),
            right: self.right.map(|right| matrix(right, &[bond, columns])),
            bond,
            discarded,
        }
    }
}

/// The tensor of numbers whose type `F` is `T` by another name.
fn tensor_of<F: 'static, T: Scalar>(numbers: Vec<F>, shape: &[usize]) -> Dense<T> {
    let numbers: Box<dyn Any> = Box::new(numbers);
    let numbers: Vec<T> = *numbers.downcast().expect("both names stand for one type");
    Dense::from_parts(numbers.into(), shape)
}

impl Decompose for Host {
    fn reopen<T: Scalar, D: Dimension>(tensor: Array<T, D>) -> Dense<T> {
        let shape = tensor.raw_dim();
        Dense::from_parts(tensor.into_raw_vec_and_offset().0.into(), shape.slice())
    }

    fn factors<T: Scalar>(
        matrix: Dense<T>,
        method: Method,
        name: &str,
    ) -> Result<Factors<Dense<T>, Dense<T::Real>>, Error> {
        const { assert!(!T::INTEGER, "a tensor of integers cannot be decomposed: convert it to floats") };
        let (numbers, shape) = matrix.into_parts();
        let (numbers, shape): (&dyn Any, _) = (&numbers, [shape[0], shape[1]]);
        macro_rules! attempt {
            ($($float:ty),*) => {$(
                if let Some(numbers) = numbers.downcast_ref::<Buffer<$float>>() {
                    let found = dense_factors(numbers, shape, method, name)?;
                    return Ok(found.shaped(shape, tensor_of, tensor_of));
                }
            )*};
        }
        attempt!(f64, Complex64, f32, Complex32);
        refuse!(
            Unsupported,
            "only real and complex floats can be decomposed, not `{}`",
            type_name::<T>()
        )
    }
}
