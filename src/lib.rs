//! What the tests, benchmarks and examples share.

pub mod networks;

#[cfg(doctest)]
#[doc = include_str!("../docs/notation.md")]
mod notation {}
