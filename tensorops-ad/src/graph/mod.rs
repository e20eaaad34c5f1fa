//! The graph of recorded operations, and the sweeps over it. It knows no operation's rule.

mod forward;
mod node;
mod reverse;
mod rule;
mod tape;

pub(crate) use forward::push_forward;
pub use node::Node;
pub(crate) use node::{Edge, WeakEdge};
pub(crate) use reverse::pull_back;
pub(crate) use rule::{Pull, Push, Rule};
pub(crate) use tape::Tape;
