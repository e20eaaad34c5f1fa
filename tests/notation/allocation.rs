//! Once planned, a statement that writes in place allocates nothing.

use tensorops::ndarray::{Array2, IxDyn};
use tensorops::prelude::*;

use crate::loops::{complex, real};

/// The counter sees this thread alone, so the arrays are too small for threads.
#[track_caller]
fn assert_repeats_without_allocating(mut statement: impl FnMut()) {
    (0..3).for_each(|_| statement());
    let counted = allocation_counter::measure(|| (0..10).for_each(|_| statement()));
    assert_eq!(counted.count_total, 0);
}

#[test]
fn the_counter_sees_a_new_array() {
    let a = real((4, 4), 1);
    let counted = allocation_counter::measure(|| drop(tensor!([i,j] := a[j,i])));
    assert!(counted.count_total > 0);
}

#[test]
fn products_and_sums() {
    let (a, z, mut c) = (real((6, 6), 1), complex((6, 6), 2), complex((6, 6), 3));
    assert_repeats_without_allocating(|| tensor!(c[i,j] = a[i,k] * z[k,j]));
    assert_repeats_without_allocating(|| {
        tensor!(c[i,j] += 0.5 * a[i,k] * conj(z[k,l]) * a[l,m] * z[m,j] - z[j,i]);
    });
}

#[test]
fn a_target_on_the_right() {
    let (a, mut c) = (real((6, 6), 1), real((6, 6), 2));
    assert_repeats_without_allocating(|| tensor!(c[i,j] = a[i,k] * c[k,j] + 0.5 * c[i,j]));
}

#[test]
fn nested_sums_divisors_and_numbers() {
    let (a, mut c, mut total) = (real((6, 6), 1), real((6, 6), 2), 0.0);
    assert_repeats_without_allocating(|| {
        tensor!(c[i,j] = (a[i,k] + (a[k,l] - c[l,k]) * a[l,i]) * (a[k,j] - c[j,k]) / (1 + a[m,n] * a[m,n]));
        total += tensor!(a[i,j] * c[j,i]);
    });
}

#[test]
fn fused_legs_high_ranks_and_a_context() {
    let (a, mut c) = (real(IxDyn(&[2; 6]), 1), Array2::zeros((8, 8)));
    let (mut b, mut context) = (a.clone(), Context::new());
    assert_repeats_without_allocating(|| {
        tensor!(c[(i,j,k),(l,m,n)] += a[n,m,l,k,j,i]);
        tensor!(#[with(&mut context)] b[i,j,k,l,m,n] = a[i,j,k,p,q,r] * b[p,q,r,l,m,n]);
    });
}

#[test]
fn integer_division() {
    let (a, mut c) = (Array2::from_elem((3, 3), 7), Array2::zeros((3, 3)));
    assert_repeats_without_allocating(|| tensor!(c[i,j] += a[i,k] * a[k,j] / 2 + a[j,i]));
}
