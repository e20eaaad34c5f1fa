//! The end of a tile of dot products: each vector's lanes are added up to one element of C.

use super::state::Scaling;
use crate::cpu::simd::{Isa, MAX_WORDS, Real};

/// Sets each element of `c` to `beta * c + alpha * total`, with the total of that vector of `sums`.
/// An element is `PARTS` reals.
///
/// The vectors are merged in pairs, level by level, so that `n` of them take about `n` additions.
/// One at a time, they would take that many for each level.
///
/// # Safety
/// As for [`Isa`], and each of `c` must be valid for one element.
#[inline(always)]
pub(super) unsafe fn store<S: Isa, R: Real, const PARTS: usize>(
    sums: &mut [S],
    c: &[*mut u8],
    scaling: &Scaling,
) {
    let width = S::BYTES / size_of::<[R; PARTS]>();
    let mut count = sums.len();
    // SAFETY: by the contract. A vector has room for `width` elements.
    unsafe {
        macro_rules! merge {
            ($($level:literal)*) => {$(if width > 1 << $level {
                for n in 0..count.div_ceil(2) {
                    let [first, second] = [sums[2 * n], sums[(2 * n + 1).min(count - 1)]];
                    let [even, odd] = first.butterfly(second, (PARTS * R::WORDS) << $level);
                    sums[n] = even.add::<R>(odd);
                }
                count = count.div_ceil(2);
            })*};
        }
        merge!(0 1 2 3);
        // Lane `i` of vector `n` is now the total of sum `n * width + i`.
        for (n, c) in c.chunks(width).enumerate() {
            let mut totals = sums[n];
            let mut words = [0_u32; MAX_WORDS];
            let elements = words.as_mut_ptr().cast::<[R; PARTS]>();
            if scaling.scales {
                // Hidden, or the compiler would prepare alpha's vectors at the start of every call.
                let scaling = std::hint::black_box(scaling);
                totals = scaling.times_alpha::<S, R>(totals, scaling.crosses());
            }
            if scaling.beta != 0.0 {
                for (i, old) in c.iter().enumerate() {
                    elements.add(i).write_unaligned(old.cast::<[R; PARTS]>().read());
                }
                totals = scaling.plus_old::<S, R>(totals, S::load(elements.cast()));
            }
            totals.store(elements.cast());
            for (i, new) in c.iter().enumerate() {
                new.cast::<[R; PARTS]>().write(elements.add(i).read_unaligned());
            }
        }
    }
}
