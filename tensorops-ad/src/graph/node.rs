//! A value together with its place in the graph.

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;
use tensorops::Error;

use super::{Pull, Push, Rule};
use crate::value::{Form, Kind, Value};

/// A `Var` without its static types. It is a constant unless it has an edge.
#[derive(Clone)]
pub struct Node {
    pub(crate) value: Value,
    pub(crate) edge: Option<Edge>,
}

// A vertex never changes, so a panic cannot leave one half updated.
impl UnwindSafe for Node {}
impl RefUnwindSafe for Node {}

/// One output of a vertex. It holds no value, so values that no rule reads are freed.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(super) vertex: Arc<Vertex>,
    pub(super) output: usize,
}

/// An edge that does not keep its vertex alive.
pub(crate) struct WeakEdge {
    vertex: Weak<Vertex>,
    output: usize,
}

impl WeakEdge {
    pub fn upgrade(&self) -> Option<Edge> {
        let (vertex, output) = (self.vertex.upgrade()?, self.output);
        Some(Edge { vertex, output })
    }
}

type Inputs = SmallVec<[Option<Edge>; 3]>;

/// One recorded operation. A leaf is one with no inputs.
pub(super) struct Vertex<R: ?Sized = dyn Rule> {
    /// `None` stands for a constant.
    pub inputs: Inputs,
    /// The dense form of each output's cotangent: the memory order of its value.
    pub outputs: SmallVec<[Arc<Form>; 1]>,
    /// Greater than that of any input.
    pub depth: usize,
    pub rule: R,
}

impl<R: ?Sized> Drop for Vertex<R> {
    /// Unlinks in a loop: recursion would overflow the stack on a long chain.
    fn drop(&mut self) {
        let mut orphans = Vec::new();
        let mut next = release(&mut self.inputs, &mut orphans);
        while let Some(mut edge) = next.take().or_else(|| orphans.pop()) {
            if let Some(vertex) = Arc::get_mut(&mut edge.vertex) {
                next = release(&mut vertex.inputs, &mut orphans);
            }
        }
    }
}

/// Lets go of the inputs that something else holds, and hands over the others: the first as the
/// result, so that a plain chain needs no list.
#[inline]
fn release(inputs: &mut [Option<Edge>], orphans: &mut Vec<Edge>) -> Option<Edge> {
    let mut first = None;
    for edge in inputs.iter_mut().filter_map(Option::take) {
        if Arc::strong_count(&edge.vertex) == 1 {
            orphans.extend(first.replace(edge));
        }
    }
    first
}

fn depth_above<'a>(edges: impl Iterator<Item = &'a Edge>) -> usize {
    edges.map(|edge| edge.vertex.depth + 1).max().unwrap_or(0)
}

#[inline]
fn cotangent_form(value: &Value) -> Arc<Form> {
    value.form().packed(value.kind())
}

/// The rule of a vertex that only gives its input, if it has one, a new identity.
struct Identity;

impl Rule for Identity {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let cotangent = pull.cotangent();
        pull.add(0, cotangent);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        push.tangent(0)
    }
}

impl Edge {
    /// The edge of an operation's result, if one of its inputs, three at most, is tracked.
    #[inline]
    pub fn record<R: Rule, const N: usize>(
        result: &Value,
        mut inputs: [Option<Self>; N],
        rule: impl FnOnce() -> R,
    ) -> Option<Self> {
        inputs.iter().any(Option::is_some).then(|| {
            let vertex = Arc::new(Vertex {
                depth: depth_above(inputs.iter().flatten()),
                inputs: Inputs::from_buf_and_len(
                    std::array::from_fn(|n| inputs.get_mut(n)?.take()),
                    N,
                ),
                outputs: SmallVec::from_buf([cotangent_form(result)]),
                rule: rule(),
            });
            Self { vertex, output: 0 }
        })
    }

    pub fn into_weak(self) -> WeakEdge {
        let (vertex, output) = (Arc::downgrade(&self.vertex), self.output);
        WeakEdge { vertex, output }
    }

    pub fn form(&self) -> &Arc<Form> {
        &self.vertex.outputs[self.output]
    }

    pub fn is_leaf(&self) -> bool {
        self.vertex.inputs.is_empty()
    }

    /// Tells its vertex from every other that is alive.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.vertex).addr()
    }

    /// The rule of its vertex and that vertex's first input, if the rule is an `R`.
    pub fn made_by<R: Rule>(&self) -> Option<(&R, &Self)> {
        let rule: &dyn Any = &self.vertex.rule;
        Some((rule.downcast_ref()?, self.vertex.inputs.first()?.as_ref()?))
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, edge: None }
    }
}

impl Node {
    pub(crate) fn leaf(value: Value) -> Self {
        Self::from(value).renewed(0)
    }

    fn renewed(self, depth: usize) -> Self {
        let vertex = Arc::new(Vertex {
            inputs: self.edge.into_iter().map(Some).collect(),
            outputs: SmallVec::from_buf([cotangent_form(&self.value)]),
            depth,
            rule: Identity,
        });
        Self { value: self.value, edge: Some(Edge { vertex, output: 0 }) }
    }

    /// Gives each chosen node an identity of its own, as the argument of a function: a constant
    /// becomes a leaf. A sweep towards these stops at them, whatever lies behind.
    pub(crate) fn arguments(nodes: Vec<Self>, chosen: impl Fn(usize) -> bool) -> Vec<Self> {
        let depth = depth_above(nodes.iter().filter_map(|node| node.edge.as_ref()));
        let renew = |(place, node): (_, Self)| {
            if chosen(place) { node.renewed(depth) } else { node }
        };
        nodes.into_iter().enumerate().map(renew).collect()
    }

    /// The same node, tracked if `other` is, though its derivative by `other` is zero.
    pub(crate) fn tied_to(self, other: &Self) -> Self {
        Self::record(self.value, [self.edge, other.edge()], |_| Identity)
    }

    /// The result of an operation. Only if an input is tracked is `rule` made and recorded.
    #[inline]
    pub(crate) fn record<R: Rule, const N: usize>(
        value: Value,
        inputs: [Option<Edge>; N],
        rule: impl FnOnce(&Value) -> R,
    ) -> Self {
        let edge = Edge::record(&value, inputs, || rule(&value));
        Self { value, edge }
    }

    /// The results of an operation with any number of inputs and outputs.
    pub(crate) fn record_many<R: Rule>(
        values: Vec<Value>,
        inputs: &[Self],
        rule: impl FnOnce(&[Value]) -> R,
    ) -> Vec<Self> {
        if !inputs.iter().any(Self::is_tracked) {
            return values.into_iter().map(Self::from).collect();
        }
        let vertex: Arc<Vertex> = Arc::new(Vertex {
            depth: depth_above(inputs.iter().filter_map(|input| input.edge.as_ref())),
            inputs: inputs.iter().map(Self::edge).collect(),
            outputs: values.iter().map(cotangent_form).collect(),
            rule: rule(&values),
        });
        let node = |(output, value)| Self {
            value,
            edge: Some(Edge { vertex: Arc::clone(&vertex), output }),
        };
        values.into_iter().enumerate().map(node).collect()
    }

    #[inline]
    pub(crate) fn edge(&self) -> Option<Edge> {
        self.edge.clone()
    }

    #[inline]
    pub(crate) fn is_tracked(&self) -> bool {
        self.edge.is_some()
    }

    pub(crate) fn detached(&self) -> Self {
        self.value.clone().into()
    }

    /// The same place in the graph, with the same numbers in other memory.
    pub(crate) fn stored(self, store: impl FnOnce(Value) -> Value) -> Self {
        Self { value: store(self.value), edge: self.edge }
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        self.value.kind()
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.value.shape()
    }
}
