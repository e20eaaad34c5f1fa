//! The graph of recorded operations, and the sweeps over it. It knows no operation's rule.

mod assumption;
mod branch;
mod checked;
mod deferred;
mod forward;
mod history;
mod limit;
mod node;
mod reverse;
mod rounding;
mod rule;
mod sweep;
mod tape;
mod thresholds;

pub(crate) use assumption::{Assumption, Checked, Motion};
pub(crate) use branch::Branch;
pub(crate) use checked::{pull_back, pull_back_to_leaves};
pub(crate) use deferred::Deferred;
pub(crate) use forward::push_forward;
pub(crate) use history::History;
pub use node::Node;
pub(crate) use node::{Edge, WeakEdge};
pub(crate) use reverse::Cotangents;
pub(crate) use rule::{Pull, Push, Rule};
pub(crate) use sweep::{Care, Channel, Rerun, Sweep};
pub(crate) use tape::Tape;
pub(crate) use thresholds::Thresholds;
