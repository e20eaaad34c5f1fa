//! LAPACK's families of test matrices in all four types, held to its measure: errors in the 1-norm, in
//! units of n ε, where n is the longer side. `--nocapture` prints the worst of each test.

use std::collections::BTreeMap;

use rand::prelude::*;
use tensorops_ad::ndarray::{Array1, Array2, Axis, array, concatenate, s};
use tensorops_ad::prelude::*;

use crate::matrices::{adjoint, distance, isometry, scaled};
use crate::rule::{Number, Random, assert_fails, real_and_complex};

/// LAPACK's own tests allow from 30 to 50.
const THRESHOLD: f64 = 20.0;

/// A number type under test, and the type in double precision that checks it.
trait Tested: Sized {
    type Wide: Number;
    const EPSILON: f64;
    /// The least normal number and the greatest power of two.
    const RANGE: [f64; 2];

    fn rounded(x: Self::Wide) -> Self::Wide;
    fn svd(a: &Matrix<Self>, cut: Cut) -> (Matrix<Self>, Vec<f64>, Matrix<Self>);
    fn eigh(a: &Matrix<Self>, cut: Cut) -> (Vec<f64>, Matrix<Self>);
    fn qr(a: &Matrix<Self>) -> [Matrix<Self>; 2];
}

type Matrix<T> = Array2<<T as Tested>::Wide>;

macro_rules! tested {
    ($($module:ident: $T:ty, $Real:ty, $Wide:ty, $narrow:expr, $widen:expr;)*) => {$(
        impl Tested for $T {
            type Wide = $Wide;
            const EPSILON: f64 = <$Real>::EPSILON as f64;
            const RANGE: [f64; 2] = [<$Real>::MIN_POSITIVE as f64, 2.0 / <$Real>::MIN_POSITIVE as f64];

            fn rounded(x: $Wide) -> $Wide {
                $widen($narrow(x))
            }

            fn svd(a: &Matrix<Self>, cut: Cut) -> (Matrix<Self>, Vec<f64>, Matrix<Self>) {
                let a: Array2<$T> = a.mapv($narrow);
                tensor!(u[i,k], s[k], vh[k,j] := svd(a[i,j], cut));
                (u.mapv($widen), s.mapv(f64::from).to_vec(), vh.mapv($widen))
            }

            fn eigh(a: &Matrix<Self>, cut: Cut) -> (Vec<f64>, Matrix<Self>) {
                let a: Array2<$T> = a.mapv($narrow);
                tensor!(w[k], u[i,k] := eigh(a[i,j], cut));
                (w.mapv(f64::from).to_vec(), u.mapv($widen))
            }

            fn qr(a: &Matrix<Self>) -> [Matrix<Self>; 2] {
                let a: Array2<$T> = a.mapv($narrow);
                tensor!(q[i,k], r[k,j] := qr(a[i,j]));
                [q.mapv($widen), r.mapv($widen)]
            }
        }

        mod $module {
            use super::*;

            #[test]
            fn svd_and_qr_hold_on_every_family() {
                check_general::<$T>();
            }

            #[test]
            fn eigh_holds_on_every_family() {
                check_hermitian::<$T>();
            }
        }
    )*};
}
tested! {
    real32: f32, f32, f64, |x| x as f32, f64::from;
    real64: f64, f64, f64, f64::from, f64::from;
    complex32: Complex32, f32, Complex64,
        |z: Complex64| Complex32::new(z.re as f32, z.im as f32),
        |z: Complex32| Complex64::new(z.re.into(), z.im.into());
    complex64: Complex64, f64, Complex64, Complex64::from, Complex64::from;
}

/// Both sides of each switch: vectors and panels (8), whole bands (16), blocks of Gram-Schmidt (24), of
/// bisection (32) and of reflections (16, 32, 128).
const SIDES: [usize; 13] = [1, 2, 3, 8, 9, 12, 16, 17, 24, 25, 32, 33, 129];
/// Likewise for QR before the SVD (3 to 2, and 4,096 elements), padded strides (256) and long sums (512).
const OBLONG: [[usize; 2]; 11] = [
    [9, 1],
    [2, 11],
    [20, 17],
    [81, 54],
    [54, 82],
    [16, 256],
    [257, 16],
    [512, 2],
    [513, 9],
    [3000, 3],
    [2, 3000],
];

/// A matrix of about unit norm, to be decomposed at `scale` times that.
struct Case<W> {
    family: &'static str,
    matrix: Array2<W>,
    scale: f64,
    /// In descending order, where they are known.
    values: Option<Vec<f64>>,
}

impl<W: Number> Case<W> {
    fn new(family: &'static str, matrix: Array2<W>) -> Self {
        Self { family, matrix, scale: 1.0, values: None }
    }

    /// The input as `T` holds it, and that at unit scale.
    fn rounded<T: Tested<Wide = W>>(&self) -> [Array2<W>; 2] {
        let input = self.matrix.mapv(|x| T::rounded(x * real(self.scale)));
        [input.clone(), self.unscaled(&input)]
    }

    fn unscaled(&self, a: &Array2<W>) -> Array2<W> {
        a.mapv(|x| x * real(self.scale.recip()))
    }
}

fn real<W: Number>(x: f64) -> W {
    W::from_parts(x, 0.0)
}

fn size<W: Number>(x: W) -> f64 {
    Into::<Complex64>::into(x).norm()
}

/// From 1 down to `least`, in `n` equal ratios.
fn grades(n: usize, least: f64) -> Vec<f64> {
    (0..n).map(|i| least.powf(i as f64 / (n - 1).max(1) as f64)).collect()
}

fn spectra(n: usize, epsilon: f64) -> [(&'static str, Vec<f64>); 9] {
    let by = |value: &dyn Fn(f64) -> f64| (0..n).map(|i| value(i as f64)).collect();
    let last = (n - 1).max(1) as f64;
    [
        ("arithmetic", by(&|i| 1.0 - (1.0 - epsilon) * i / last)),
        ("geometric", grades(n, epsilon)),
        ("one large", by(&|i| if i == 0.0 { 1.0 } else { epsilon })),
        ("one small", by(&|i| if i < last { 1.0 } else { epsilon })),
        ("clustered within rounding", by(&|i| 1.0 - 3.0 * epsilon * i)),
        ("clustered beyond rounding", by(&|i| 1.0 - 40.0 * epsilon * i)),
        ("multiplets", by(&|i| 0.1_f64.powf((i / 5.0).floor()))),
        ("half rank", by(&|i| (1.0 - 2.0 * i / last).max(0.0))),
        ("nearly dependent", by(&|i| if i == 0.0 { 1.0 } else { 2e3 * epsilon / i })),
    ]
}

/// Matrices whose entries are given. All are symmetric if square.
fn patterns<W: Number>([rows, columns]: [usize; 2], least: f64) -> Vec<Case<W>> {
    let by = |family, entry: &dyn Fn(usize, usize) -> f64| {
        Case::new(family, Array2::from_shape_fn((rows, columns), |(i, j)| real(entry(i, j))))
    };
    let band = |family, diagonal: &dyn Fn(usize) -> f64, beside: &dyn Fn(usize) -> f64| {
        by(family, &|i, j| match i.abs_diff(j) {
            0 => diagonal(i),
            1 => beside(i.min(j)),
            _ => 0.0,
        })
    };
    let (n, grade) = (rows.min(columns), grades(rows.max(columns), least));
    let glue = |i| if i % 7 == 6 { 1e-14 } else { 1.0 };
    vec![
        by("zero", &|_, _| 0.0),
        by("identity", &|i, j| f64::from(i == j)),
        by("exchange", &|i, j| f64::from(i + j + 1 == n)),
        by("constant", &|_, _| 0.1),
        band("Wilkinson", &|i| i.abs_diff(n / 2) as f64, &|_| 1.0),
        band("glued Wilkinson", &|i| (i % 7).abs_diff(3) as f64, &glue),
        band("hopping", &|_| 0.0, &|_| 1.0),
        band("falling band", &|i| grade[i], &|i| grade[i]),
        band("rising band", &|i| grade[grade.len() - 1 - i], &|i| grade[grade.len() - 1 - i]),
        band("rising hopping", &|_| 0.0, &|i| grade[grade.len() - 2 - i]),
    ]
}

/// `a` graded in each direction by `apply`, and near both ends of the range.
fn extremes<T: Tested>(a: &Matrix<T>, apply: &dyn Fn(&[f64]) -> Matrix<T>) -> Vec<Case<T::Wide>> {
    let [least, greatest] = T::RANGE;
    let share = real(0.5 / norm(a).max(norm(&adjoint(a))));
    let at = |family, scale| Case { scale, ..Case::new(family, a.mapv(|x| x * share)) };
    let mut cases = vec![at("near overflow", greatest), at("near underflow", least / T::EPSILON)];
    for mut grade in [T::EPSILON, least].map(|least| grades(a.ncols(), least)) {
        cases.push(Case::new("falling grades", apply(&grade)));
        grade.reverse();
        cases.push(Case::new("rising grades", apply(&grade)));
    }
    cases
}

fn centred<W: Number>(random: &mut Random, shape: [usize; 2]) -> Array2<W> {
    random.array::<W, _>(shape).mapv(|x| x - real(1.0))
}

/// The greatest sum of magnitudes in a column, or NaN.
fn norm<W: Number>(a: &Array2<W>) -> f64 {
    let (mut sums, elements) = (vec![0.0; a.ncols()], a.as_standard_layout());
    for row in elements.as_slice().unwrap().chunks(a.ncols()) {
        for j in 0..row.len() {
            sums[j] += size(row[j]);
        }
    }
    sums.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap()
}

/// The worst error of each kind, and where it arose.
struct Worst {
    errors: BTreeMap<&'static str, (f64, String)>,
    /// n ε and the name of the current case.
    unit: f64,
    case: String,
}

impl Worst {
    fn of(test: impl FnOnce(&mut Self)) {
        let mut worst = Self { errors: BTreeMap::new(), unit: 0.0, case: String::new() };
        test(&mut worst);
        println!("{:.2?}", worst.errors);
        assert!(worst.errors.values().all(|error| error.0 < THRESHOLD));
    }

    fn begin<T: Tested>(&mut self, case: &Case<T::Wide>) -> [Matrix<T>; 2] {
        let (rows, columns) = case.matrix.dim();
        self.unit = rows.max(columns) as f64 * T::EPSILON;
        self.case = format!("{}, {rows} x {columns}", case.family);
        case.rounded::<T>()
    }

    fn note(&mut self, kind: &'static str, error: f64, reference: f64) {
        let ratio = if error == 0.0 { 0.0 } else { (error / reference / self.unit).abs() };
        let worst = self.errors.entry(kind).or_default();
        if ratio.total_cmp(&worst.0).is_gt() {
            *worst = (ratio, self.case.clone());
        }
    }

    fn note_isometry<W: Number>(&mut self, kind: &'static str, u: &Array2<W>) {
        self.note(kind, norm(&(adjoint(u).dot(u) - Array2::<W>::eye(u.ncols()))), 1.0);
    }

    fn note_values(&mut self, kind: &'static str, got: &[f64], expected: &[f64]) {
        got.iter().zip(expected).for_each(|(got, expected)| self.note(kind, got - expected, 1.0));
    }

    fn svd_and_qr<T: Tested>(&mut self, case: &Case<T::Wide>) {
        let [input, a] = &self.begin::<T>(case);
        let (u, mut values, vh) = T::svd(input, Cut::all());
        values.iter_mut().for_each(|value| *value /= case.scale);
        assert_eq!(values.len(), a.nrows().min(a.ncols()));
        assert!(values.is_sorted_by(|a, b| a >= b && *b >= 0.0), "{}", self.case);
        let reference = norm(a);
        self.note("svd residual", norm(&(scaled(&u, &values).dot(&vh) - a)), reference);
        self.note_isometry("svd orthogonality", &u);
        self.note_isometry("svd orthogonality", &adjoint(&vh));
        self.note_values("svd values", &values, case.values.as_deref().unwrap_or(&[]));

        let [q, r] = T::qr(input);
        self.note("qr residual", norm(&(q.dot(&case.unscaled(&r)) - a)), reference);
        self.note_isometry("qr orthogonality", &q);
        for (i, row) in r.rows().into_iter().enumerate() {
            assert!(row.iter().take(i).all(|&x| x == real(0.0)) && row[i] == real(size(row[i])));
        }
    }

    fn eigh<T: Tested>(&mut self, case: &Case<T::Wide>) {
        let [input, h] = &self.begin::<T>(case);
        // A part of the vectors, which may end inside a cluster, and all of them.
        for count in [h.nrows().div_ceil(3), h.nrows()] {
            let (mut values, u) = T::eigh(input, Cut::lowest(count));
            values.iter_mut().for_each(|value| *value /= case.scale);
            assert!(values.len() == count && values.is_sorted(), "{}", self.case);
            self.note("eigh residual", norm(&(h.dot(&u) - scaled(&u, &values))), norm(h));
            self.note_isometry("eigh orthogonality", &u);
            let expected: Vec<f64> = case.values.iter().flatten().rev().copied().collect();
            self.note_values("eigh values", &values, &expected);
        }
    }
}

fn check_general<T: Tested>() {
    let random = &mut Random::new(1);
    Worst::of(|worst| {
        for shape @ [rows, columns] in SIDES.map(|n| [n, n]).into_iter().chain(OBLONG) {
            let n = rows.min(columns);
            let [u, v] = shape.map(|side| isometry::<T::Wide>(random, side, n));
            let mut cases = patterns(shape, T::RANGE[0]);
            cases.extend(spectra(n, T::EPSILON).map(|(family, values)| {
                let matrix = scaled(&u, &values).dot(&adjoint(&v));
                Case { values: Some(values), ..Case::new(family, matrix) }
            }));
            let (a, b) = (centred(random, shape), centred(random, [columns, rows]));
            cases.extend(extremes::<T>(&a, &|grade| scaled(&a, grade)));
            let by_rows = extremes::<T>(&b, &|grade| scaled(&b, grade)).into_iter().skip(2);
            cases.extend(by_rows.map(|case| Case::new("graded rows", adjoint(&case.matrix))));
            cases.iter().for_each(|case| worst.svd_and_qr::<T>(case));
        }
    });
}

fn check_hermitian<T: Tested>() {
    let random = &mut Random::new(2);
    Worst::of(|worst| {
        for n in SIDES {
            let u = isometry::<T::Wide>(random, n, n);
            let mut cases = patterns([n, n], T::RANGE[0]);
            cases.extend(spectra(n, T::EPSILON).map(|(family, mut values)| {
                values.iter_mut().skip(1).step_by(3).for_each(|value| *value = -*value);
                values.sort_by(|a, b| b.total_cmp(a));
                let matrix = scaled(&u, &values).dot(&adjoint(&u));
                Case { values: Some(values), ..Case::new(family, matrix) }
            }));
            let h = hermitian(random, n);
            cases.extend(extremes::<T>(&h, &|grade| {
                Array2::from_shape_fn((n, n), |(i, j)| {
                    h[[i, j]] * real(grade[i].sqrt() * grade[j].sqrt())
                })
            }));
            cases.iter().for_each(|case| worst.eigh::<T>(case));
        }
    });
}

fn hermitian<W: Number>(random: &mut Random, n: usize) -> Array2<W> {
    let a = centred(random, [n, n]);
    adjoint(&a) + a
}

/// Entries that are zero, one or of any smaller size, in bands and in full matrices.
#[test]
fn entries_of_random_magnitude_hold() {
    let rng = &mut StdRng::seed_from_u64(6);
    Worst::of(|worst| {
        for _ in 0..1000 {
            let (n, width) = (rng.random_range(2..22), *[1, 1, 2, 22].choose(rng).unwrap());
            let least: f64 = *[-3.0, -18.0, -40.0, -170.0, -320.0].choose(rng).unwrap();
            let mut a = Array2::from_shape_fn((n, n), |(i, j)| {
                let sizes = [0.0, 1.0, 10.0_f64.powf(rng.random_range(least..0.0))];
                let sign = if rng.random() { 1.0 } else { -1.0 };
                sign * f64::from(i <= j && j <= i + width) * sizes[rng.random_range(0..8).min(2)]
            });
            a[[n / 2, n / 2]] = 1.0;
            worst.eigh::<f64>(&Case::new("random magnitudes", &a + &a.t()));
            worst.svd_and_qr::<f64>(&Case::new("random magnitudes", adjoint(&a)));
        }
    });
}

/// These sizes use threads, and blocks of reflections that are no power of two.
#[test]
fn large_matrices_hold() {
    let random = &mut Random::new(3);
    Worst::of(|worst| {
        worst.svd_and_qr::<f64>(&Case::new("random", centred(random, [530, 500])));
        worst.svd_and_qr::<Complex64>(&Case::new("random", centred(random, [53, 5000])));
        worst.eigh::<f64>(&Case::new("random", hermitian(random, 520)));
    });
}

#[test]
fn tall_and_wide_matrices_keep_their_small_values() {
    let (rows, gap) = (1 << 16, 2.0_f64.powi(-33));
    let sign = |i: usize| if i.is_multiple_of(2) { gap } else { -gap };
    let a = Array2::from_shape_fn((rows, 3), |(i, j)| 1.0 + [0.0, sign(i), sign(i / 2)][j]);
    let length = (rows as f64).sqrt();
    let is_near = |got: &[f64], expected: [f64; 3]| {
        (0..3).all(|i| (got[i] / length / expected[i] - 1.0).abs() < 1e-5)
    };
    for a in [a.clone(), adjoint(&a)] {
        let values = f64::svd(&a, Cut::all()).1;
        assert!(is_near(&values, [3.0_f64.sqrt(), gap, gap / 3.0_f64.sqrt()]), "{values:?}");
    }
    let [q, r] = f64::qr(&a);
    assert!(is_near(&r.diag().to_vec(), [1.0, gap, gap]), "{r}");
    assert!(distance(&q.dot(&r), &a) < 1e-12);
}

#[test]
fn a_tall_matrix_of_rank_one_gains_no_second_value() {
    let a = Array2::from_shape_fn((1_000_000, 2), |(_, j)| [0.1, 0.7][j]);
    let values = f64::svd(&a, Cut::all()).1;
    assert!(
        (values[0] / 5e5_f64.sqrt() - 1.0).abs() < 1e-13 && values[1] < 1e-13 * values[0],
        "{values:?}"
    );
}

#[test]
fn qr_holds_in_each_column_whatever_its_scale() {
    let scales = [1e-300, 1e300, 1.0, 1e-200, 1e150];
    real_and_complex!(T =>
        let a: Array2<T> = centred(&mut Random::new(4), [7, 5]);
        let ([q, r], [scaled_q, scaled_r]) = (T::qr(&a), T::qr(&scaled(&a, &scales)));
        assert!(distance(&q.dot(&r), &a) < 1e-14 && distance(&q, &scaled_q) < 1e-14);
        assert!(distance(&r, &scaled(&scaled_r, &scales.map(f64::recip))) < 1e-14);
    );
}

#[test]
fn qr_completes_an_isometry_that_is_padded_with_zeros() {
    for (n, rank) in [(2, 1), (9, 4), (40, 13), (140, 37)] {
        real_and_complex!(T =>
            let u: Array2<T> = isometry(&mut Random::new(5), n, rank);
            let [q, _] = T::qr(&concatenate![Axis(1), u, Array2::zeros((n, n - rank))]);
            assert!(distance(&q.slice(s![.., ..rank]), &u) < 1e-14);
            assert!(distance(&adjoint(&q).dot(&q), &Array2::eye(n)) < 1e-14);
        );
    }
}

#[test]
fn subnormal_matrices_decompose() {
    let unit = f64::MIN_POSITIVE / 2.0_f64.powi(40);
    let h = array![[3.0, 4.0], [4.0, -3.0]] * unit;
    assert_eq!(f64::svd(&h, Cut::all()).1, [5.0 * unit; 2]);
    assert_eq!(f64::eigh(&h, Cut::lowest(2)).0, [-5.0 * unit, 5.0 * unit]);
    assert_eq!(f64::qr(&h)[1], Array2::from_diag(&Array1::from_elem(2, 5.0 * unit)));
}

#[test]
fn a_factor_that_overflows_is_an_error() {
    macro_rules! check {
        ($($entry:expr),*) => {$(
            let a = Array2::from_elem((4, 4), $entry);
            assert_fails("overflows", qr(a.at("ij"), "ik", "kj"));
            assert_fails("overflows", qr(Var::new(a.clone()).at("ij"), "ik", "kj"));
            assert_fails("overflows", svd(a.at("ij"), "ik", "kj", Cut::all()));
            assert_fails("overflows", eigh(a.at("ij"), "ik", Cut::all()));
        )*};
    }
    check!(1e308_f64, 2e38_f32, Complex64::from(1e308), Complex32::from(2e38));
}
