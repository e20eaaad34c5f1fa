//! The kernels to choose from, and what this machine offers them.

use super::element::{Element, Float};
use super::tuned::Simd;
use crate::error::{Error, refuse};

/// A family of CPU kernels. Element types other than the four floats always run on [`Kernel::Loops`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernel {
    /// The first of the others that this machine has.
    #[default]
    Auto,
    /// The tuned kernels on AVX-512.
    Avx512,
    /// The tuned kernels on AVX2 and FMA.
    Avx2,
    /// The tuned kernels on NEON.
    Neon,
    /// Permutes the operands to matrices, and multiplies those with the `matrixmultiply` crate.
    MatrixMultiply,
    /// Plain loops.
    Loops,
}

impl Kernel {
    /// The kernels that run on this machine, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [Self::Avx512, Self::Avx2, Self::Neon, Self::MatrixMultiply, Self::Loops];
        all.into_iter().filter(|kernel| kernel.is_available())
    }

    fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => is_x86_feature_detected!("avx512f") && Self::Avx2.is_available(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => cfg!(all(target_feature = "neon", target_endian = "little")),
            Self::Auto | Self::MatrixMultiply | Self::Loops => true,
            _ => false,
        }
    }
}

/// A kernel that runs here, for one element type.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub(super) kernel: Kernel,
    pub(super) float: Option<Float>,
    /// The instruction set of the tuned kernels, which also permute for `matrixmultiply`.
    pub(super) simd: Option<&'static Simd>,
}

impl Machine {
    pub fn new(element: &Element, kernel: Kernel) -> Result<Self, Error> {
        super::caches::check_variable()?;
        let Some(kernel) =
            Kernel::available().find(|&other| kernel == Kernel::Auto || kernel == other)
        else {
            refuse!(Unsupported, "this machine cannot run the {kernel:?} kernels");
        };
        let tuned = if kernel == Kernel::MatrixMultiply {
            Kernel::available().next()
        } else {
            Some(kernel)
        };
        Ok(Self { kernel, float: Float::of(element.id), simd: tuned.and_then(Simd::for_kernel) })
    }

    /// Whether contractions run on the tuned kernels, which care about layouts and keep a product
    /// of real tensors real within a complex statement.
    pub fn is_tuned(&self) -> bool {
        self.float.is_some() && self.simd.is_some() && self.kernel != Kernel::MatrixMultiply
    }

    /// How many elements a vector of the tuned kernels holds, if contractions run on those.
    pub fn vector_width(&self) -> Option<usize> {
        let (float, simd) = self.float.zip(self.simd).filter(|_| self.is_tuned())?;
        Some(simd.bytes >> (2 + usize::from(float.double) + usize::from(float.complex)))
    }
}
