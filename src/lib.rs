//! What the tests, benchmarks and examples share.

pub mod networks;
