//! Infinities and NaNs land where plain loops put them, and offsets pass 32 bits.

use tensorops::ndarray::{Array1, Array2, ArrayD, arr0};
use tensorops::prelude::*;

fn contexts() -> impl Iterator<Item = Context> {
    Kernel::available().map(|kernel| Context::new().with_kernel(kernel))
}

#[test]
fn non_finite_elements_reach_only_their_own_results() {
    for (m, k, n) in [(1, 3, 1), (3, 5, 7), (9, 17, 33), (2, 40, 1)] {
        let mut a = Array2::from_shape_fn((m, k), |(i, l)| ((i + l) % 3) as f64);
        let mut b = Array2::from_shape_fn((n, k), |(j, l)| ((j * l) % 2) as f64);
        (a[[m - 1, k - 1]], b[[n / 2, 0]]) = (f64::INFINITY, if n > 1 { f64::NAN } else { 1.0 });
        let expected = Array2::from_shape_fn((m, n), |(i, j)| {
            (0..k).map(|l| a[[i, l]] * b[[j, l]]).sum::<f64>()
        });
        for mut context in contexts() {
            let product = context.einsum("il,jl->ij", &[&a, &b]).unwrap();
            let same = |(x, y): (&f64, &f64)| x == y || (x.is_nan() && y.is_nan());
            assert!(
                product.iter().zip(&expected).all(same),
                "{context:?}: {product} is not {expected}"
            );
        }
    }
}

#[test]
fn an_infinite_real_part_leaves_the_imaginary_part() {
    let z = Array2::from_elem((5, 5), Complex64::new(f64::INFINITY, 1.0));
    for mut context in contexts() {
        assert_eq!(context.einsum("ab->ba", &[&z]).unwrap(), z.clone().into_dyn());
        assert_eq!(
            context.einsum("ab->a", &[&z]).unwrap(),
            ArrayD::from_elem(vec![5], Complex64::new(f64::INFINITY, 5.0))
        );
    }
}

#[test]
fn a_long_single_precision_sum_stays_accurate() {
    let tenths = Array1::from_elem(3_000_001, 0.1_f32);
    let sum = einsum("a->", &[&tenths]).unwrap().sum();
    assert!((sum / 300_000.1 - 1.0).abs() < 1e-4, "{sum}");
}

#[test]
fn an_operand_of_more_than_2_to_the_32_elements() {
    let row = Array1::from_shape_fn(1 << 12, |j| (j % 5) as f64);
    let rows = (1 << 20) + 3;
    let wide = row.broadcast((rows, row.len())).unwrap();
    assert_eq!(einsum("ij->j", &[&wide]).unwrap(), (&row * rows as f64).into_dyn());
    let ones = arr0(1.0);
    let long = ones.broadcast((1 << 32) + 5).unwrap();
    assert_eq!(einsum("i->", &[&long]).unwrap().sum(), long.len() as f64);
}
