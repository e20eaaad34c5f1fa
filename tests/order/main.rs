//! Plans, the order search, slices and clusters.

mod amplitude;
#[path = "../../examples/amplitude/circuit.rs"]
mod circuit;
mod cluster;
mod gradients;
mod loops;
mod memory;
mod plans;
mod process;
mod scaled;
mod search;
mod slices;
mod text;
