//! Functions of functions: they run a closure on a tree and give the result a rule of their own.

mod checkpoint;
mod convergence;
mod custom;
mod fixed_point;
mod gradcheck;
mod implicit;
mod transform;

use tensorops::Error;

pub use checkpoint::checkpoint;
pub use convergence::Until;
pub use custom::custom;
pub use fixed_point::fixed_point;
pub use gradcheck::{GradCheck, gradcheck};
pub use transform::{Objective, hvp, jvp, pushforward, value_and_grad};

use crate::Tree;
use crate::failure::refuse;
use crate::graph::{Edge, History, Node, Pull, Rule, Tape, WeakEdge};
use crate::tree::nodes_of;
use crate::value::Value;

/// What a closure may return: a [`Tree`], or a `Result` of one if it uses `?`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a tree of `Var`s nor a `Result` of one"
)]
pub trait Outcome {
    /// The tree.
    type Tree: Tree<Owned = Self::Tree>;

    #[doc(hidden)]
    fn into_result(self) -> Result<Self::Tree, Error>;
}

impl<T: Tree<Owned = T>> Outcome for T {
    type Tree = T;

    fn into_result(self) -> Result<T, Error> {
        Ok(self)
    }
}

impl<T: Tree<Owned = T>> Outcome for Result<T, Error> {
    type Tree = T;

    fn into_result(self) -> Self {
        self
    }
}

fn values_of(nodes: &[Node]) -> Vec<Value> {
    nodes.iter().map(|node| node.value.clone()).collect()
}

fn leaves_of(nodes: &[Node], history: History) -> Vec<Node> {
    nodes.iter().map(|node| Node::leaf_with(node.value.clone(), history)).collect()
}

/// For the leaves of a closure whose second derivatives are wanted.
fn twice() -> History {
    History { second_order: true, is_for_hessian: true, ..History::default() }
}

/// For what stands for a closure, or for the world outside one.
fn closure() -> History {
    History { has_closure: true, ..History::default() }
}

/// The leaves behind `results` other than `arguments`: those that a closure captured or made.
fn captured(results: &[Node], arguments: &[Node]) -> Vec<Edge> {
    other_targets(&Tape::to_leaves(results), arguments)
}

fn other_targets(tape: &Tape<'_>, arguments: &[Node]) -> Vec<Edge> {
    let own: rustc_hash::FxHashSet<usize> =
        arguments.iter().flat_map(|node| &node.edge).map(Edge::address).collect();
    tape.targets().filter(|edge| !own.contains(&edge.address())).cloned().collect()
}

/// A closure's result as constants, unless that would lose a gradient that someone can ask for.
///
/// A leaf that the closure made for itself, such as the start of a sum, goes with the result's graph.
/// One that outlives the graph was captured.
fn without_captures<T: Tree>(
    function: &str,
    result: T,
    arguments: &[Node],
) -> Result<T::Owned, Error> {
    let leaves = captured(&nodes_of(&result), arguments).into_iter();
    let leaves: Vec<_> = leaves.map(Edge::into_weak).collect();
    let constants = result.detach();
    drop(result);
    if let Some(leaf) = leaves.iter().find_map(WeakEdge::upgrade) {
        refuse!(
            Gradient,
            "the closure of `{function}` uses a tracked `Var` that is not among its arguments (it leads to a leaf of \
             shape {:?}), whose gradient would be lost: pass it in, or `detach` it",
            leaf.form().shape
        );
    }
    Ok(constants)
}

/// Whether two lists have the same number types and shapes.
fn alike(a: &[Node], b: &[Node]) -> bool {
    let same = |(a, b): (&Node, &Node)| a.kind() == b.kind() && a.shape() == b.shape();
    a.len() == b.len() && a.iter().zip(b).all(same)
}

fn shapes(nodes: &[Node]) -> Vec<&[usize]> {
    nodes.iter().map(Node::shape).collect()
}

/// The rule of a result whose derivative is not known, with the reason.
struct Refused(&'static str);

impl Rule for Refused {
    fn pull(&self, _: &mut Pull<'_>) -> Result<(), Error> {
        refuse!(Gradient, "{}", self.0)
    }
}
