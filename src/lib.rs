//! What the tests, benchmarks and examples share.
