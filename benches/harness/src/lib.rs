//! What the benchmarks and the race's Rust workers share: case tables, inputs, the workers'
//! protocol and the probe of the FMA peak.

mod case;
mod inputs;
mod peak;
mod worker;

pub use case::Case;
pub use inputs::{Element, Layout, TARGET, sample, values};
pub use peak::{Width, fused_multiply_adds};
pub use worker::{Call, serve, timed};
