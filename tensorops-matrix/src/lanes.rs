//! Vector arithmetic on real and complex numbers alike, over pulp's instruction sets.

use std::ops::AddAssign;

use num_complex::Complex64;
use pulp::Simd;

/// Columns are padded to a multiple of this many numbers, which fill whole vectors of any set.
pub const PADDING: usize = 8;

pub trait Lanes: Sized {
    type Vector<S: Simd>: Copy;

    /// The numbers must fill whole vectors.
    fn vectors<S: Simd>(numbers: &[Self]) -> &[Self::Vector<S>];
    fn vectors_mut<S: Simd>(numbers: &mut [Self]) -> &mut [Self::Vector<S>];
    fn splat<S: Simd>(simd: S, number: Self) -> Self::Vector<S>;
    fn total<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self;
    /// `a * b + c`.
    fn mul_add<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
    /// `conj(a) * b + c`.
    fn conj_mul_add<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
}

macro_rules! lanes {
    (
        $number:ty: $vector:ident, $view:ident, $view_mut:ident, $splat:ident, $total:ident,
        $mul_add:ident, $conj_mul_add:ident
    ) => {
        impl Lanes for $number {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn vectors<S: Simd>(numbers: &[Self]) -> &[S::$vector] {
                S::$view(numbers).0
            }

            #[inline(always)]
            fn vectors_mut<S: Simd>(numbers: &mut [Self]) -> &mut [S::$vector] {
                S::$view_mut(numbers).0
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, number: Self) -> S::$vector {
                simd.$splat(number)
            }

            #[inline(always)]
            fn total<S: Simd>(simd: S, vector: S::$vector) -> Self {
                simd.$total(vector)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(
                simd: S,
                a: S::$vector,
                b: S::$vector,
                c: S::$vector,
            ) -> S::$vector {
                simd.$mul_add(a, b, c)
            }

            #[inline(always)]
            fn conj_mul_add<S: Simd>(
                simd: S,
                a: S::$vector,
                b: S::$vector,
                c: S::$vector,
            ) -> S::$vector {
                simd.$conj_mul_add(a, b, c)
            }
        }
    };
}
lanes!(f64: f64s, as_simd_f64s, as_mut_simd_f64s, splat_f64s, reduce_sum_f64s,
    mul_add_e_f64s, mul_add_e_f64s);
lanes!(Complex64: c64s, as_simd_c64s, as_mut_simd_c64s, splat_c64s, reduce_sum_c64s,
    mul_add_e_c64s, conj_mul_add_e_c64s);

/// A long sum is added up in runs of this many numbers. In a single run, the rounding of equal terms
/// would grow with the length, and give a tall matrix of low rank values that it does not have.
const RUN: usize = 64 * PADDING;

/// `conj(x) · y` for padded columns.
#[inline(always)]
pub fn dot<T: Lanes + From<f64> + AddAssign, S: Simd>(simd: S, x: &[T], y: &[T]) -> T {
    let mut total = T::from(0.0);
    for (x, y) in x.chunks(RUN).zip(y.chunks(RUN)) {
        let mut sum = T::splat(simd, 0.0.into());
        for (&x, &y) in T::vectors::<S>(x).iter().zip(T::vectors::<S>(y)) {
            sum = T::conj_mul_add(simd, x, y, sum);
        }
        total += T::total(simd, sum);
    }
    total
}

/// `y += alpha x` for padded columns.
#[inline(always)]
pub fn add_scaled<T: Lanes, S: Simd>(simd: S, y: &mut [T], alpha: T, x: &[T]) {
    let alpha = T::splat(simd, alpha);
    for (y, &x) in T::vectors_mut::<S>(y).iter_mut().zip(T::vectors::<S>(x)) {
        *y = T::mul_add(simd, alpha, x, *y);
    }
}

/// Defines a function that runs an inlined kernel on the best instruction set of the machine.
macro_rules! vectorised {
    (
        $vis:vis fn $name:ident $(<$T:ident>)? ($($argument:ident: $Argument:ty),*) -> $Output:ty
            = $kernel:ident
    ) => {
        $vis fn $name<'a $(, $T: $crate::field::Field)?>($($argument: $Argument),*) -> $Output {
            struct Call<'a $(, $T)?>($($Argument),*);
            impl<'a $(, $T: $crate::field::Field)?> pulp::WithSimd for Call<'a $(, $T)?> {
                type Output = $Output;

                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, simd: S) -> $Output {
                    let Self($($argument),*) = self;
                    $kernel(simd, $($argument),*)
                }
            }
            pulp::Arch::new().dispatch(Call($($argument),*))
        }
    };
}
pub(crate) use vectorised;
