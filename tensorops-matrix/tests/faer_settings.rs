//! A program's own settings of faer do not reach the decompositions.

use tensorops_matrix::{Elements, Numbers, Wanted, eigh, qr, svd};

#[test]
fn global_parallelism_may_be_disabled() {
    faer::disable_global_parallelism();
    let all =
        &mut |values: &[f64]| Wanted { order: (0..values.len()).collect(), gauged: 0, noise: 0.0 };
    for n in [2, 40, 140] {
        // The identity plus a constant has the value n + 1, and otherwise ones.
        let entries: Vec<f64> = (0..n * n).map(|i| 1.0 + f64::from(i % (n + 1) == 0)).collect();
        let a = Elements::Real(&entries);
        for found in [svd(a, [n, n], all), eigh(a, n, all)] {
            let values = found.unwrap().values;
            assert!(
                (values[0] - (n + 1) as f64).abs() < 1e-11 && (values[n - 1] - 1.0).abs() < 1e-11
            );
        }
        let Ok([_, Numbers::Real(r)]) = qr(a, [n, n]) else { panic!("it has no real R") };
        assert!((r[0] * r[0] - (n + 3) as f64).abs() < 1e-11);
    }
}
