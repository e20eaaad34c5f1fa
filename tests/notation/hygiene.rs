//! Generated code raises no warning, needs no import, and works inside other macros.
#![deny(warnings, unused, unused_qualifications, unused_results, clippy::pedantic, clippy::nursery)]
#![forbid(unsafe_code)]

use tensorops::ndarray::{Array1, Array2, array};

macro_rules! every_form_with_only {
    ($name:ident, $($import:tt)+) => {
        #[no_implicit_prelude]
        mod $name {
            use ::$($import)+::{tensor, try_tensor};

            #[::core::prelude::v1::test]
            fn every_form() {
                let a = ::tensorops::ndarray::arr2(&[[1, 2], [3, 4]]);
                tensor!(C[i,j] := a[i,k] * a[k,j]);
                tensor!(C[i,j] -= (a[i,k] - conj(C[i,k])) * a[k,j] / (a[m,m] - 4));
                let last = try_tensor! { T[(i,j)] := C[i,j]; T[i] += T[i]; #[sum(i)] T[i] };
                ::core::assert_eq!(last.unwrap(), 2 * (54 + 236));
            }
        }
    };
}
every_form_with_only!(from_tensorops, tensorops);
every_form_with_only!(from_tensorops_ad, tensorops_ad);

#[test]
fn plain_use_raises_no_lint() -> Result<(), tensorops::Error> {
    use tensorops::{Context, tensor, try_tensor};
    let (matrix, weights, count) = (array![[1.0, 2.0], [3.0, 4.0]], [2.0], 1_u8);
    let mut list = [Array2::zeros((2, 2))];
    tensor!(Copy[i,j] := { weights[0] } * (matrix.t())[j,i] / (f64::from(count)));
    tensor!(#[with(&mut Context::new())] list[0][i,j] = -(Copy[i,j]));
    tensor!(list[0][i,j] := list[0][j,i]);
    try_tensor! { list[0][i,j] := list[0][j,i]; list[0][i,j] += 3 * matrix[i,j] }?;
    match count {
        0 => tensor!(list[0][i,j] = Copy[i,j]),
        _ => tensor!(list[0][i,j] += 0.0 * Copy[i,j]),
    }
    assert_eq!(list[0], matrix);
    Ok(())
}

#[test]
#[expect(dead_code)]
fn the_users_names_do_not_clash() {
    struct Result;
    struct Ok;
    struct Err;
    struct Context;
    struct Types;
    mod core {}
    const DESCRIPTION: i32 = 2;
    let (context, types, joined) = (array![1, 2], array![3, 4], 3);
    let __tensor_0 = 1;
    let mut target = Array1::zeros(2);
    let result = tensorops::try_tensor! {
        value[i] := DESCRIPTION * context[i] + joined * types[i];
        target[i] = __tensor_0 * value[i] + target[i];
    };
    assert!(result.is_ok());
    assert_eq!(target, array![11, 16]);
}

#[test]
fn fragments_of_other_macros_keep_their_meaning() {
    use tensorops::tensor;
    macro_rules! scaled {
        ($out:expr, $scale:expr, $a:expr, $i:ident, $j:expr, $k:lifetime, $two:literal) => {
            tensor!($out[$i,$j] = $scale * $a[$i,$k] * $a[$k,$j] / $two)
        };
    }
    macro_rules! bind {
        ($name:expr, $($rest:tt)*) => { tensor!($name $($rest)*); };
    }
    let (a, mut c, weights) = (array![[1.0, 2.0], [3.0, 4.0]], Array2::zeros((2, 2)), [4.0]);
    scaled!(c, 1 + 3, &a, p, -1, 'q, -2);
    assert_eq!(c, array![[-14.0, -20.0], [-30.0, -44.0]]);
    scaled!(&mut c, weights[0], &a + &a, p, q, 'q, 8.0);
    assert_eq!(c, array![[14.0, 20.0], [30.0, 44.0]]);
    scaled!(c, 1, c.t(), p, q, 'q, 4);
    assert_eq!(c, array![[199.0, 435.0], [290.0, 634.0]]);
    bind!(copy, [i,j] := 2 * a[i,j]);
    assert_eq!(copy, 2.0 * &a);
}

#[test]
fn fragments_stay_whole_within_plain_rust() {
    use tensorops::tensor;
    let (p, q, x) = (9.0_f64, 16.0_f64, array![1.0]);
    macro_rules! scalars {
        ($s:expr, $minus:literal, $t:ty) => {
            [
                tensor!([i] := $s.sqrt() * x[i]),
                tensor!([i] := { 2.0 * $s } * x[i]),
                tensor!([i] := f64::max(0.0, 1.0 - -$s) * x[i]),
                tensor!([i] := array![$s * 3.0][i]),
                tensor!([i] := $minus.abs() * <$t>::from(1_u8) * x[i]),
                tensor!([i] := tensor!($s.sqrt() * x[k] * x[k] / $s) * x[i]),
            ]
        };
    }
    let expected = [5.0, 50.0, 26.0, 75.0, 2.0, 0.2].map(|y| array![y]);
    assert_eq!(scalars!(p + q, -2.0_f64, f64), expected);

    macro_rules! transposed {
        ($rows:expr, $n:expr, $a:expr) => { tensor!($rows[2 * $n][i,j] = $a.t()[i,j]) };
    }
    let (a, mut list) = (array![[1, 2], [3, 4]], vec![Array2::zeros((2, 2)); 5]);
    transposed!(*list, 1 + 1, &a + &a);
    assert_eq!(list[4], array![[2, 6], [4, 8]]);
}
