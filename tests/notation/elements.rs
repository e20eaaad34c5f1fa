//! Element types: promotion, inference, generic code and a user's own number.

use std::ops::{Add, Div, Mul, Neg, Sub};

use tensorops::ndarray::{Array, Array1, Array2, Dimension, array};
use tensorops::num_traits::{One, Zero};
use tensorops::prelude::*;

use crate::loops::{complex, product, real};

#[test]
fn real_with_complex_is_complex() {
    let (a, z) = (real((3, 3), 1), complex((3, 3), 2));
    let wide = a.mapv(Complex64::from);
    assert_eq!(tensor!([i,j] := a[i,k] * z[k,j]), product(&wide, &z));
    assert_eq!(tensor!([i,j] := z[i,k] * a[k,j] + a[i,j]), product(&z, &wide) + &a);
    assert_eq!(tensor!([i,j] := Complex64::i() * a[i,j]), &wide * Complex64::i());
    assert_eq!(tensor!([i,j] := 2.0f64 * z[i,j]), &z * 2.0);
}

#[test]
fn an_untyped_scalar_follows_the_arrays() {
    let (p, q, r, s) = (0.5, 0.5, 0.5, 0.5);
    let (single, double) = (array![3.0_f32, -4.0], array![3.0_f64, -4.0]);
    let (narrow, wide) = (single.mapv(Complex32::from), double.mapv(Complex64::from));
    assert_eq!(tensor!(p * single[i] * single[i]).to_bits(), 12.5_f32.to_bits());
    assert_eq!(tensor!(q * double[i] * double[i]).to_bits(), 12.5_f64.to_bits());
    assert_eq!(tensor!(r * narrow[i] * single[i]).norm(), 12.5_f32);
    assert_eq!(tensor!(&s * wide[i] * wide[i]).norm(), 12.5_f64);
    let (n, whole) = (2, array![3_i16, -4]);
    assert_eq!(tensor!(n * whole[i] * whole[i]).pow(2), 2500);
}

#[test]
fn the_right_side_decides_the_elements_of_an_untyped_target() {
    let (x, z) = (real((2, 2), 1), complex((2, 2), 2));
    let (mut c, mut d) = (Array2::zeros((2, 2)), Array2::zeros((2, 2)));
    tensor!(c[a,b] = x[a,k] * x[k,b]);
    tensor!(d[a,b] += x[a,k] * z[k,b]);
    assert_eq!(c[[0, 1]].abs(), product(&x, &x)[[0, 1]].abs());
    assert_eq!(d[[0, 1]].im, product(&x, &z.mapv(|z| z.im))[[0, 1]]);
}

/// `c + (1 - t) (w a)^H a / 2`, where the weights `w` are real.
fn update<T: Scalar>(c: &mut Array2<T>, a: &Array2<T>, w: &Array1<T::Real>, t: T::Real) -> T {
    tensor! {
        scaled[i,j] := w[i] * a[i,j];
        #[sum(k)] c[i,j] += (1 - t) * conj(scaled[k,i]) * a[k,j] / 2;
        c[i,j] = t * c[i,j] - (t - 1.0) * c[i,j];
    }
    let _: T::Real = tensor!(t * w[i] * w[i]);
    tensor!(c[i,i])
}

#[test]
fn generic_code_needs_only_the_scalar_bound() {
    let (z, w, mut c) = (complex((3, 2), 1), real(3, 2), complex((2, 2), 3));
    let scaled = Array2::from_diag(&w.mapv(Complex64::from));
    let expected = &c - product(&product(&z.t().mapv(|z| z.conj()), &scaled), &z);
    assert_eq!(update(&mut c, &z, &w, 3.0), expected[[0, 0]] + expected[[1, 1]]);
    assert_eq!(c, expected);
    assert_eq!(update(&mut array![[1]], &array![[3]], &array![2], 3), -17);
}

#[test]
fn a_generic_rank_is_checked_at_run_time() {
    fn trace<D: Dimension>(a: &Array<f64, D>) -> Result<f64, Error> {
        try_tensor!(a[i,i])
    }
    assert_eq!(trace(&array![[1.0, 2.0], [3.0, 4.0]]), Ok(5.0));
    assert!(trace(&array![1.0]).is_err());
}

/// A value and its derivative.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Dual(f64, f64);

macro_rules! operators {
    ($($name:ident $method:ident($a:ident, $b:ident) $value:expr;)*) => {$(
        impl $name for Dual {
            type Output = Self;

            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $value
            }
        }
    )*};
}
operators! {
    Add add(a, b) Dual(a.0 + b.0, a.1 + b.1);
    Sub sub(a, b) a + -b;
    Mul mul(a, b) Dual(a.0 * b.0, a.0 * b.1 + a.1 * b.0);
    Div div(a, b) a * Dual(1.0 / b.0, -b.1 / (b.0 * b.0));
}

impl Neg for Dual {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Zero for Dual {
    fn zero() -> Self {
        Self(0.0, 0.0)
    }

    fn is_zero(&self) -> bool {
        *self == Self::zero()
    }
}

impl One for Dual {
    fn one() -> Self {
        Self(1.0, 0.0)
    }
}

impl Scalar for Dual {
    type Real = Self;
}

#[test]
fn a_users_own_scalar() {
    let (x, t) = (array![Dual(1.0, 1.0), Dual(2.0, 0.0)], Dual(2.0, 1.0));
    // f = 3 t (x0^2 + x1^2) / 2, so df = 3 (5 + 2 * 2) / 2.
    assert_eq!(tensor!(3 * t * x[i] * x[i] / 2), Dual(15.0, 13.5));
    assert!(try_tensor!(0.5 * x[i] * x[i]).is_err());
}

#[test]
fn a_known_real_type_mixes_in_either_order() {
    fn scaled<T: Scalar<Real = f64>>(s: &Array1<f64>, a: &Array2<T>, t: T) -> [Array2<T>; 2] {
        [tensor!([i,j] := s[i] * a[i,j]), tensor!([i,j] := t * s[i] * s[j])]
    }
    let (s, i) = (array![1.0, 2.0], Complex64::I);
    assert_eq!(
        scaled(&s, &array![[i], [i]], i),
        [array![[i], [2.0 * i]], array![[i, 2.0 * i], [2.0 * i, 4.0 * i]]]
    );
}
