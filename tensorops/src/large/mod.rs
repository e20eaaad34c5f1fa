//! Contractions that are planned once and kept: networks, their search, and sliced runs.

mod cap;
mod cluster;
mod describe;
mod lanes;
mod measure;
mod memory;
mod network;
mod plan;
mod powers;
mod rescaling;
mod runner;
mod scaled;
mod search;
#[cfg(feature = "mpi")]
mod session;
mod split;
mod wide;
#[cfg(feature = "mpi")]
mod world;

pub use cluster::Cluster;
pub use network::Network;
pub use plan::Plan;
pub use runner::{RunProgress, Runner};
pub use scaled::Scaled;
pub use search::Search;
pub use split::{Split, Stage, Window};
