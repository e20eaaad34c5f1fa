//! Seeded random patterns, from scalars to sizes that are blocked, threaded and streamed.
//!
//! `TENSOROPS_SEEDS=1000..5000` tries other seeds.

use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use tensorops::prelude::*;

use crate::case::Pattern;

struct Sizes {
    extents: &'static [usize],
    most_labels: usize,
    most_points: usize,
    most_elements: usize,
}

fn pattern(sizes: &Sizes, operands: usize, rng: &mut SmallRng) -> Pattern {
    // Which of the first input, the second and the output hold a label, and how often.
    let binary: &[[usize; 3]] = &[[1, 0, 1], [0, 1, 1], [1, 1, 0]];
    let rare: &[[usize; 3]] =
        &[[1, 1, 1], [1, 1, 1], [1, 1, 1], [1, 0, 0], [0, 2, 0], [2, 0, 1], [1, 2, 0], [0, 1, 2]];
    let unary: &[[usize; 3]] = &[[1, 0, 0], [2, 0, 0], [2, 0, 1], [1, 0, 2]];
    let rarity = *[0.0, 0.0, 0.3, 0.8].choose(rng).unwrap();
    let (mut extents, mut tensors) = (Vec::new(), [const { Vec::new() }; 3]);
    let (mut points, mut elements) = (1, [1; 3]);
    for _ in 0..rng.random_range(sizes.most_labels / 8..=sizes.most_labels) {
        let holders = match (operands, rng.random_bool(rarity)) {
            (1, false) => [1, 0, 1],
            (1, true) => *unary.choose(rng).unwrap(),
            (_, is_rare) => *if is_rare { rare } else { binary }.choose(rng).unwrap(),
        };
        let extent = *sizes.extents.choose(rng).unwrap();
        let grown: [usize; 3] = std::array::from_fn(|tensor| {
            elements[tensor] * extent.max(1).pow(holders[tensor] as u32)
        });
        if points * extent <= sizes.most_points
            && grown.iter().all(|&count| count <= sizes.most_elements)
        {
            (points, elements) = (points * extent.max(1), grown);
            for (labels, times) in tensors.iter_mut().zip(holders) {
                labels.extend(std::iter::repeat_n(extents.len(), times));
            }
            extents.push(extent);
        }
    }
    // Shuffling only some keeps runs of axes that fuse.
    for labels in &mut tensors {
        if rng.random_bool(0.7) {
            labels.shuffle(rng);
        }
    }
    Pattern { extents, inputs: tensors[..operands].to_vec(), output: tensors[2].clone() }
}

fn check_seeds(count: u64, sizes: &Sizes) {
    let chosen = std::env::var("TENSOROPS_SEEDS").ok();
    let seeds = chosen.as_ref().and_then(|text| text.split_once(".."));
    for seed in seeds.map_or(0..count, |(first, end)| first.parse().unwrap()..end.parse().unwrap())
    {
        println!("seed {seed}");
        let rng = &mut SmallRng::seed_from_u64(seed);
        let pattern = pattern(sizes, if seed % 3 == 0 { 1 } else { 2 }, rng);
        match seed % 4 {
            _ if seed % 13 == 0 && sizes.most_points < 100_000 => pattern.check::<i64>(rng),
            0 => pattern.check::<f32>(rng),
            1 => pattern.check::<f64>(rng),
            2 => pattern.check::<Complex32>(rng),
            _ => pattern.check::<Complex64>(rng),
        }
    }
}

#[test]
fn tiny_with_empty_and_unit_extents() {
    check_seeds(
        1500,
        &Sizes {
            extents: &[0, 1, 1, 2, 2, 3, 3, 4, 5, 7],
            most_labels: 6,
            most_points: 2000,
            most_elements: 1000,
        },
    );
}

#[test]
fn small_around_the_vector_widths() {
    let extents = &[2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 50, 65];
    check_seeds(1500, &Sizes { extents, most_labels: 7, most_points: 60_000, most_elements: 8000 });
}

#[test]
fn many_short_axes() {
    check_seeds(
        150,
        &Sizes {
            extents: &[2, 2, 2, 3],
            most_labels: 32,
            most_points: 1 << 22,
            most_elements: 1 << 16,
        },
    );
}

#[test]
fn blocked_and_threaded() {
    let extents = &[2, 3, 4, 7, 13, 16, 24, 37, 64, 100, 257, 601, 1024, 5003];
    check_seeds(
        120,
        &Sizes { extents, most_labels: 40, most_points: 40_000_000, most_elements: 300_000 },
    );
}

/// Extents just past a vector or a tile: the last column overlaps, or becomes a step of its own.
/// With this many rows, the first tiles also pack the other operand.
#[test]
fn products_with_ragged_ends() {
    let rng = &mut SmallRng::seed_from_u64(0);
    for columns in [17, 33, 49, 50, 65, 71, 97, 100, 129, 256] {
        for rows in [2, 17, 41, 67] {
            let product = Pattern {
                extents: vec![rows, 97, columns],
                inputs: vec![vec![0, 1], vec![1, 2]],
                output: vec![0, 2],
            };
            product.check::<f32>(rng);
            product.check::<f64>(rng);
            product.check::<Complex32>(rng);
            product.check::<Complex64>(rng);
        }
    }
}

/// Long rows that are read in place run shifted to the next vector's boundary.
#[test]
fn long_rows_at_every_alignment() {
    use tensorops::ndarray::{Array1, Array2, s};
    let (rows, depth, columns) = (5, 13, 1008);
    let a = Array2::from_shape_fn((rows, depth), |(i, k)| Complex32::new(i as f32, (k % 3) as f32));
    let reals = Array1::from_shape_fn(2 * depth * columns + 16, |n| (n % 7) as f32);
    for offset in 0..16 {
        let window = &reals.as_slice().unwrap()[offset..][..2 * depth * columns];
        let b = tensorops::ndarray::aview1(bytemuck::cast_slice::<f32, Complex32>(window));
        let b = b.into_shape_with_order((depth, columns)).unwrap();
        let sum = |(i, j): (usize, usize)| (0..depth).map(|k| a[[i, k]] * b[[k, j]]).sum();
        let expected: Array2<Complex32> = Array2::from_shape_fn((rows, columns), sum);
        for kernel in Kernel::available() {
            let mut context = Context::new().with_kernel(kernel);
            let mut padded = Array2::from_elem((rows, columns + 2), Complex32::I);
            let mut c = padded.slice_mut(s![.., 1..=columns]);
            tensor!(#[with(&mut context)] c[i,j] = a[i,k] * b[k,j]);
            tensor!(#[with(&mut context)] c[i,j] += a[i,k] * b[k,j]);
            assert_eq!(c, &expected + &expected, "{kernel:?} at offset {offset}");
            assert!(padded.slice(s![.., ..;columns + 1]).iter().all(|&x| x == Complex32::I));
        }
    }
}

#[test]
fn permutes_beyond_the_last_cache() {
    let rng = &mut SmallRng::seed_from_u64(0);
    let reversed = |extents: &[usize]| Pattern {
        extents: extents.to_vec(),
        inputs: vec![vec![0, 1, 2]],
        output: vec![2, 1, 0],
    };
    (0..2).for_each(|_| reversed(&[131, 67, 139]).check::<Complex64>(rng));
    (0..2).for_each(|_| reversed(&[48, 450, 80]).check::<f64>(rng));
}
