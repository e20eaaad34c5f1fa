//! What the tests, benchmarks and examples share.

pub mod arguments;
pub mod networks;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

#[cfg(doctest)]
#[doc = include_str!("../docs/notation.md")]
mod notation {}

#[cfg(doctest)]
#[doc = include_str!("../docs/gradients.md")]
mod gradients {}

#[cfg(doctest)]
#[doc = include_str!("../docs/large-networks.md")]
mod large_networks {}

#[cfg(doctest)]
#[doc = include_str!("../docs/coming-from.md")]
mod coming_from {}

#[cfg(doctest)]
#[doc = include_str!("../docs/limits.md")]
mod limits {}

#[cfg(all(doctest, feature = "linalg"))]
#[doc = include_str!("../docs/decompositions.md")]
mod decompositions {}
