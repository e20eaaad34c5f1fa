//! Householder reductions to a triangle or a band, which leave their reflections as faer's do.
//!
//! A reduction to a band is bound by memory. So each step reads the matrix once: it applies the update of
//! the step before while it forms its own products. Steps go through the columns in alternate
//! directions, and start with those that are still in the cache.
//!
//! Loops run over whole vectors and whole groups of columns. Zeros in the short vectors keep them
//! off the rows and columns that are done.

use pulp::Simd;

use crate::columns::Columns;
use crate::field::Field;
use crate::lanes::{PADDING, add_scaled, dot, vectorised};

/// Columns that share the loads of the short vectors.
const GROUP: usize = 4;

/// `I - u u^H / tau`, which takes x to `-shift` times a unit vector. u is `(x + shift e) * scale`.
struct Reflection<T> {
    tau: f64,
    shift: T,
    scale: T,
}

/// Turns `x`, which is zero above `head`, into the u of its reflection, which is one at `head`.
#[inline(always)]
fn reflection<T: Field, S: Simd>(simd: S, x: &mut [T], head: usize) -> Reflection<T> {
    let (first, top) = (std::mem::replace(&mut x[head], 0.0.into()), head / PADDING * PADDING);
    let tail = dot(simd, &x[top..], &x[top..]).parts()[0];
    // An infinite tau stands for no reflection. The matrix is scaled to one, so such a tail is nothing.
    let (mut shift, mut scale, mut tau) = (first * -1.0, T::from(0.0), f64::INFINITY);
    if tail > 1e-200 {
        let length = (first.squared() + tail).sqrt();
        shift = first.phase() * length;
        scale = first.phase().conjugate() * (first.size() + length).recip();
        tau = length / (first.size() + length);
    }
    x[top..].iter_mut().for_each(|x| *x *= scale);
    x[head] = 1.0.into();
    Reflection { tau, shift, scale }
}

vectorised! {
    pub fn triangularise<T>(a: &'a mut Columns<T>, first: usize, taus: &'a mut [f64]) -> ()
        = triangularise_on
}

/// Makes a few columns from `first` on upper triangular, and fills in the tau of each one's reflection.
#[inline(always)]
fn triangularise_on<T: Field, S: Simd>(
    simd: S,
    a: &mut Columns<T>,
    first: usize,
    taus: &mut [f64],
) {
    let (stride, height, end, zero) = (a.stride, a.height(), first + taus.len(), T::from(0.0));
    for (k, tau) in (first..).zip(taus) {
        let (top, head) = (k / PADDING * PADDING, k % PADDING);
        let (column, later) = a.flat_mut()[k * stride..end * stride].split_at_mut(stride);
        // The entries of R that share a vector with u stand aside while it is applied.
        let (u, mut above) = (&mut column[top..height], [zero; PADDING]);
        above[..head].swap_with_slice(&mut u[..head]);
        let found = reflection(simd, u, head);
        for x in later.chunks_exact_mut(stride) {
            let overlap = dot(simd, u, &x[top..height]);
            add_scaled(simd, &mut x[top..height], overlap * -found.tau.recip(), u);
        }
        u[..head].copy_from_slice(&above[..head]);
        (u[head], *tau) = (zero - found.shift, found.tau);
    }
}

/// The first column of each group that reaches past column `k`.
#[inline(always)]
fn groups(k: usize, columns: usize) -> impl Iterator<Item = usize> {
    let (first, end) = ((k + 1) / GROUP, columns.div_ceil(GROUP));
    (first..end)
        .map(move |group| GROUP * if k.is_multiple_of(2) { group } else { first + end - 1 - group })
}

#[inline(always)]
fn splats<T: Field, S: Simd>(
    simd: S,
    numbers: &[T],
    map: impl Fn(T) -> T,
) -> [T::Vector<S>; GROUP] {
    let mut vectors = [T::splat(simd, 0.0.into()); GROUP];
    for (vector, &number) in vectors.iter_mut().zip(&numbers[..GROUP]) {
        *vector = T::splat(simd, map(number));
    }
    vectors
}

#[inline(always)]
fn as_vectors<T: Field, S: Simd>(
    [a, b, c, d]: [&mut [T]; GROUP],
    count: usize,
) -> [&mut [T::Vector<S>]; GROUP] {
    [
        &mut T::vectors_mut::<S>(a)[..count],
        &mut T::vectors_mut::<S>(b)[..count],
        &mut T::vectors_mut::<S>(c)[..count],
        &mut T::vectors_mut::<S>(d)[..count],
    ]
}

vectorised! {
    pub fn tridiagonalise<T>(a: &'a mut Columns<T>) -> Vec<f64> = tridiagonalise_on
}

/// Makes a Hermitian matrix tridiagonal, and returns the tau of each reflection. It reads the
/// lower triangle, and the whole squares of side `PADDING` along the diagonal.
#[inline(always)]
fn tridiagonalise_on<T: Field, S: Simd>(simd: S, a: &mut Columns<T>) -> Vec<f64> {
    let (n, zero, mut taus) = (a.rows, T::from(0.0), Vec::new());
    // The update that is due is `-(p q^H + q p^H)`. The next one forms in u and y.
    let mut short = Columns::<T>::zeros(n, 4);
    let [mut p, mut q, mut u, mut y] = short.group_mut(0, 0);
    for k in 0..n {
        let (top, column) = (k / PADDING * PADDING, a.column_mut(k));
        add_scaled(simd, &mut column[top..], zero - q[k].conjugate(), &p[top..]);
        add_scaled(simd, &mut column[top..], zero - p[k].conjugate(), &q[top..]);
        if k + 1 == n {
            break;
        }
        (p[k], q[k]) = (zero, zero);
        u[top..=k].fill(zero);
        u[k + 1..].copy_from_slice(&column[k + 1..]);
        let Reflection { tau, shift, .. } = reflection(simd, u, k + 1);
        column[k + 1..].copy_from_slice(&u[k + 1..]);
        column[k + 1] = zero - shift;
        taus.push(tau);

        y[top..].fill(zero);
        for first in groups(k, n) {
            let top = first / PADDING * PADDING;
            let minus_conjugate = |x: T| zero - x.conjugate();
            let (by_p, by_q) = (
                splats(simd, &q[first..], minus_conjugate),
                splats(simd, &p[first..], minus_conjugate),
            );
            let (weights, mut dots) =
                (splats(simd, &u[first..], |x| x), [T::splat(simd, zero); GROUP]);
            let ys = T::vectors_mut::<S>(&mut y[top..]);
            let (count, on_diagonal) = (ys.len(), T::vectors::<S>(&p[..PADDING]).len());
            let (ps, qs) =
                (&T::vectors::<S>(&p[top..])[..count], &T::vectors::<S>(&q[top..])[..count]);
            let (us, columns) = (
                &T::vectors::<S>(&u[top..])[..count],
                as_vectors::<T, S>(a.group_mut(first, top), count),
            );
            for i in 0..count {
                let (p, q, u, mut sum) = (ps[i], qs[i], us[i], ys[i]);
                for j in 0..GROUP {
                    let x =
                        T::mul_add(simd, q, by_q[j], T::mul_add(simd, p, by_p[j], columns[j][i]));
                    columns[j][i] = x;
                    dots[j] = T::conj_mul_add(simd, x, u, dots[j]);
                    sum = T::mul_add(simd, x, weights[j], sum);
                }
                // A square on the diagonal holds its own mirror image.
                if i >= on_diagonal {
                    ys[i] = sum;
                }
            }
            for j in 0..GROUP {
                y[first + j] += T::total(simd, dots[j]);
            }
        }
        y[top..=k].fill(zero);
        let overlap = dot(simd, &u[top..], &y[top..]).parts()[0];
        add_scaled(simd, &mut y[top..], (-0.5 * overlap / tau).into(), &u[top..]);
        let reciprocal = tau.recip();
        y[top..].iter_mut().for_each(|y| *y = *y * reciprocal);
        (p, q, u, y) = (u, y, p, q);
    }
    taus
}

vectorised! {
    pub fn bidiagonalise<T>(a: &'a mut Columns<T>) -> [Vec<f64>; 2] = bidiagonalise_on
}

/// Makes a matrix that is not wide upper bidiagonal. Returns the taus of the reflections on the
/// right, and of those on the left.
#[inline(always)]
fn bidiagonalise_on<T: Field, S: Simd>(simd: S, a: &mut Columns<T>) -> [Vec<f64>; 2] {
    let (n, zero, mut taus) = (a.count, T::from(0.0), [Vec::new(), Vec::new()]);
    // The update that is due is `-(p y^T + z v^H)`. The next p forms in u, and the next z in `sum`.
    let (mut tall, mut flat) = (Columns::<T>::zeros(a.rows, 4), Columns::<T>::zeros(n, 2));
    let ([mut p, mut z, mut u, mut sum], [y, v]) = (tall.group_mut(0, 0), flat.group_mut(0, 0));
    for k in 0..n {
        let (top, column) = (k / PADDING * PADDING, a.column_mut(k));
        add_scaled(simd, &mut column[top..], zero - y[k], &p[top..]);
        add_scaled(simd, &mut column[top..], zero - v[k].conjugate(), &z[top..]);
        (y[k], v[k]) = (zero, zero);
        u[top..k].fill(zero);
        u[k..].copy_from_slice(&column[k..]);
        let left = reflection(simd, u, k);
        column[k..].copy_from_slice(&u[k..]);
        column[k] = zero - left.shift;
        taus[1].push(left.tau);
        if k + 1 == n {
            break;
        }

        // v takes the conjugate of the reflected row k, and `sum` the matrix times that.
        sum[top..].fill(zero);
        let reciprocal = left.tau.recip();
        for first in groups(k, n) {
            let by_p = splats(simd, &y[first..], |y| zero - y);
            let by_z = splats(simd, &v[first..], |v| zero - v.conjugate());
            let (sums, mut dots) =
                (T::vectors_mut::<S>(&mut sum[top..]), [T::splat(simd, zero); GROUP]);
            let count = sums.len();
            let (ps, zs) =
                (&T::vectors::<S>(&p[top..])[..count], &T::vectors::<S>(&z[top..])[..count]);
            let (us, columns) = (
                &T::vectors::<S>(&u[top..])[..count],
                as_vectors::<T, S>(a.group_mut(first, top), count),
            );
            for i in 0..count {
                let (p, z, u) = (ps[i], zs[i], us[i]);
                for j in 0..GROUP {
                    let x =
                        T::mul_add(simd, z, by_z[j], T::mul_add(simd, p, by_p[j], columns[j][i]));
                    columns[j][i] = x;
                    dots[j] = T::conj_mul_add(simd, u, x, dots[j]);
                }
            }
            for j in (0..GROUP).filter(|j| first + j > k) {
                y[first + j] = T::total(simd, dots[j]) * reciprocal;
                v[first + j] = (a[(k, first + j)] - y[first + j]).conjugate();
            }
            let (weights, columns) = (
                splats(simd, &v[first..], |v| v),
                as_vectors::<T, S>(a.group_mut(first, top), count),
            );
            for i in 0..count {
                for j in 0..GROUP {
                    sums[i] = T::mul_add(simd, columns[j][i], weights[j], sums[i]);
                }
            }
        }
        let right = reflection(simd, v, k + 1);
        taus[0].push(right.tau);
        // The next z is (A - u y^T) v / tau.
        let (reciprocal, mut along) = (right.tau.recip(), zero);
        for j in k + 1..n {
            along += y[j] * v[j];
            a[(k, j)] = v[j].conjugate();
        }
        a[(k, k + 1)] = zero - right.shift.conjugate();
        let next = right.shift * right.scale;
        for ((sum, &x), &u) in sum[top..].iter_mut().zip(&a.column(k + 1)[top..]).zip(&u[top..]) {
            *sum = (*sum * right.scale + x * next - u * along) * reciprocal;
        }
        sum[top..=k].fill(zero);
        u[k] = zero;
        (p, z, u, sum) = (u, sum, p, z);
    }
    taus
}
