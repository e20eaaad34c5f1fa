//! The SIMD kernels for the four float types.
//!
//! A step is cut into blocks that fit the cache (`blocking`). Within a block, two kernels do all the
//! work: a shuffle moves elements between any two layouts, and a tile multiplies in registers. A
//! permute is a shuffle for each block. A contraction is tiles, with shuffles before and after for
//! the tensors whose layout does not suit them (`choice`). Strides here count bytes.

mod block_cost;
mod block_plan;
mod block_search;
mod block_walk;
mod blocking;
mod choice;
mod contraction;
mod lane_sums;
mod permute;
mod prefetch;
mod roles;
mod shuffle;
mod shuffle_kernel;
mod shuffle_tables;
mod state;
mod stream;
mod tile;
mod tile_kernel;
mod tile_variants;
mod traffic;

pub(super) use choice::Choice;
pub(super) use contraction::Contraction;
pub(super) use permute::Permute;

use super::caches::caches;
use super::cost;
use super::element::Float;
use super::machine::Kernel;
use super::nest::{A, Axis, B, C, Loops, Nest};
use super::simd::{self, Isa};

/// An instruction set, as the planner sees it.
#[derive(Debug)]
pub(super) struct Simd {
    pub bytes: usize,
    registers: usize,
    tile: fn(tile::Kind, [usize; 2]) -> tile::Kernel,
    shuffle: fn(shuffle::Method, Option<bool>) -> shuffle::Kernel,
    stream: unsafe fn(&stream::Runs, &mut stream::Flush),
}

impl Simd {
    const fn of<S: Isa>() -> Self {
        Self {
            bytes: S::BYTES,
            registers: S::REGISTERS,
            tile: tile_kernel::select::<S>,
            shuffle: shuffle_kernel::select::<S>,
            stream: S::enter::<stream::Stream>,
        }
    }

    /// The set of a kernel that is available, if it is a tuned one.
    pub fn for_kernel(kernel: Kernel) -> Option<&'static Self> {
        match kernel {
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512 => Some(const { &Self::of::<simd::avx512::Avx512>() }),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => Some(const { &Self::of::<simd::avx2::Avx2>() }),
            #[cfg(target_arch = "aarch64")]
            Kernel::Neon => Some(const { &Self::of::<simd::neon::Neon>() }),
            _ => None,
        }
    }
}

/// A nest with its strides in bytes.
#[derive(Clone, Debug)]
pub(super) struct Problem {
    simd: &'static Simd,
    axes: Loops,
    /// The bytes of an element of A, B and C. Vectors hold elements of C's size.
    sizes: [usize; 3],
    conj: [bool; 2],
    double: bool,
}

impl Problem {
    pub fn new(nest: &Nest, float: Float, simd: &'static Simd) -> Self {
        let real_size = if float.double { 8 } else { 4 };
        let complex = nest.real.map(|real| float.complex && !real);
        let sizes = complex.map(|complex| real_size << usize::from(complex));
        let in_bytes = |axis: &Axis| Axis {
            strides: [A, B, C].map(|t| axis.strides[t] * sizes[t] as isize),
            ..*axis
        };
        let conj = [A, B].map(|side| nest.conj[side] && complex[side]);
        Self {
            simd,
            axes: nest.axes.iter().map(in_bytes).collect(),
            sizes,
            conj,
            double: float.double,
        }
    }

    fn is_complex(&self, tensor: usize) -> bool {
        self.sizes[tensor] == if self.double { 16 } else { 8 }
    }

    /// The bytes of the distinct elements of A, B and C.
    fn bytes(&self) -> [f64; 3] {
        [A, B, C].map(|tensor| traffic::bytes(&self.axes, tensor, self.sizes[tensor]))
    }

    /// Whether the step needs no blocks to stay in L2.
    pub fn fits_l2(&self) -> bool {
        self.bytes().iter().sum::<f64>() <= cost::UNBLOCKED_SHARE * caches().l2 as f64
    }

    /// How many elements a vector holds.
    fn width(&self) -> usize {
        self.simd.bytes >> self.sizes[C].trailing_zeros()
    }
}

/// Repeats `table` along `axes`, the fastest first.
fn expand<E: Copy>(
    table: &mut Vec<E>,
    axes: &[Axis],
    moved: impl Fn(E, super::nest::Offsets) -> E,
) {
    table.reserve_exact(table.len() * (super::nest::count(axes) - 1));
    for axis in axes {
        let len = table.len();
        let mut step = [0; 3];
        for _ in 1..axis.extent {
            step = super::nest::plus(step, axis.strides);
            (0..len).for_each(|place| table.push(moved(table[place], step)));
        }
    }
}

/// The offsets of every point of `axes` in two of the tensors.
fn offsets(axes: &[Axis], [first, second]: [usize; 2]) -> Vec<[isize; 2]> {
    let mut table = Vec::with_capacity(super::nest::count(axes));
    table.push([0; 2]);
    expand(&mut table, axes, |[x, y], step| [x + step[first], y + step[second]]);
    table
}

/// The positions of the axes that walk `tensor` without a gap, from a stride of `unit` up.
fn chain(axes: &[Axis], tensor: usize, unit: usize) -> impl Iterator<Item = usize> {
    let mut stride = unit as isize;
    std::iter::from_fn(move || {
        let place =
            axes.iter().position(|axis| axis.extent > 1 && axis.strides[tensor] == stride)?;
        stride *= axes[place].extent as isize;
        Some(place)
    })
}
