//! The numbers that every side of the race starts from, their layout, and the sample that is
//! compared afterwards. `benches/race/inputs.py` is the same for the Python peers.

use num_complex::{Complex32, Complex64, ComplexFloat};

/// A prime, so that no two rows of a tensor are likely to repeat.
const PERIOD: usize = 8191;
const SAMPLES: u64 = 256;

/// The operand number of the old values in a target, and of a cotangent.
pub const TARGET: usize = 40;

/// One of the four float types.
pub trait Element: ComplexFloat<Real: Into<f64>> + Send + Sync + 'static {
    /// The number with these parts. A real type drops the second.
    fn with_parts(re: f32, im: f32) -> Self;
}

impl Element for f32 {
    fn with_parts(re: f32, _: f32) -> Self {
        re
    }
}

impl Element for f64 {
    fn with_parts(re: f32, _: f32) -> Self {
        re.into()
    }
}

impl Element for Complex32 {
    fn with_parts(re: f32, im: f32) -> Self {
        Self::new(re, im)
    }
}

impl Element for Complex64 {
    fn with_parts(re: f32, im: f32) -> Self {
        Self::new(re.into(), im.into())
    }
}

/// The memory of operand `number`: a scrambled period, repeated, which is as cheap as a copy.
pub fn values<T: Element>(number: usize, len: usize) -> Vec<T> {
    let part = |seed: usize, i: usize| {
        ((31 * i * i + (101 * i + 977) * (seed + 1)) % PERIOD) as f32 / 8192.0 - 0.375
    };
    let period: Vec<T> = (0..PERIOD.min(len))
        .map(|i| T::with_parts(part(2 * number, i), part(2 * number + 1, i)))
        .collect();
    let mut all = Vec::with_capacity(len);
    while all.len() < len {
        all.extend_from_slice(&period[..PERIOD.min(len - all.len())]);
    }
    all
}

/// The real and imaginary parts at scattered positions of a row-major result, its last included.
pub fn sample<T: Element>(result: &[T]) -> Vec<f64> {
    let len = result.len() as u64;
    (0..SAMPLES)
        .map(|k| result[((k * 2_654_435_761 + len - 1) % len) as usize])
        .flat_map(|value| [value.re().into(), value.im().into()])
        .collect()
}

/// Where a tensor's elements lie in its memory.
pub struct Layout {
    /// The extents.
    pub shape: Vec<usize>,
    /// The strides, in elements.
    pub strides: Vec<usize>,
    /// The number of elements in the memory.
    pub len: usize,
}

impl Layout {
    /// The standard layout.
    pub fn row_major(shape: Vec<usize>) -> Self {
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product());
        Self { strides: strides.collect(), len: shape.iter().product(), shape }
    }

    /// The layout of an operand in a mode of the race.
    pub fn of_operand(mode: &str, shape: Vec<usize>) -> Self {
        let mut parent = shape.clone();
        let mut layout;
        if mode == "column-major" {
            parent.reverse();
            layout = Self::row_major(parent);
            layout.strides.reverse();
        } else if mode == "sliced" && !shape.is_empty() {
            parent[0] *= 2;
            parent[shape.len() - 1] += 1;
            layout = Self::row_major(parent);
            layout.strides[0] *= 2;
        } else {
            layout = Self::row_major(parent);
        }
        Self { shape, ..layout }
    }
}
