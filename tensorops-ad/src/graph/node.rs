//! A value together with its place in the graph.

use std::any::Any;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;
use tensorops::Error;

use super::{History, Pull, Push, Rule};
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
    /// The number of the newest leaf or argument that it depends on.
    pub newest: u64,
    pub history: History,
    pub rule: R,
}

impl<R: Rule> Vertex<R> {
    #[inline(always)]
    fn new(inputs: Inputs, outputs: SmallVec<[Arc<Form>; 1]>, rule: R) -> Self {
        let (mut depth, mut newest, mut history) = (0, 0, rule.history());
        for Edge { vertex, .. } in inputs.iter().flatten() {
            (depth, newest) = (depth.max(vertex.depth + 1), newest.max(vertex.newest));
            history = history.join(vertex.history);
        }
        Self { inputs, outputs, depth, newest, history, rule }
    }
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

#[inline]
fn cotangent_form(value: &Value) -> Arc<Form> {
    value.form().packed(value.kind())
}

/// The rule of a vertex that only gives its input, if it has one, a new identity.
#[derive(Clone, Copy, Default)]
struct Identity {
    /// Whether it passes for a leaf even if it has an input.
    is_stand_in: bool,
    history: History,
}

impl Rule for Identity {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let cotangent = pull.cotangent();
        pull.add(0, cotangent);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        push.tangent(0)
    }

    fn history(&self) -> History {
        self.history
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
            let inputs =
                Inputs::from_buf_and_len(std::array::from_fn(|n| inputs.get_mut(n)?.take()), N);
            let outputs = SmallVec::from_buf([cotangent_form(result)]);
            let vertex = Arc::new(Vertex::new(inputs, outputs, rule()));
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

    pub(super) fn has_no_inputs(&self) -> bool {
        self.vertex.inputs.is_empty()
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.has_no_inputs() || self.made_by::<Identity>().is_some_and(|made| made.0.is_stand_in)
    }

    /// Greater than that of any input.
    pub fn depth(&self) -> usize {
        self.vertex.depth
    }

    /// Whether all that it depends on was made before `other`.
    pub fn is_older_than(&self, other: &Self) -> bool {
        self.vertex.newest < other.vertex.newest
    }

    /// Tells its vertex from every other that is alive.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.vertex).addr()
    }

    pub fn is_made_by<R: Rule>(&self) -> bool {
        (&self.vertex.rule as &dyn Any).is::<R>()
    }

    /// The rule of its vertex and that vertex's first input, if the rule is an `R`.
    pub fn made_by<R: Rule>(&self) -> Option<(&R, &Self)> {
        let rule: &dyn Any = &self.vertex.rule;
        Some((rule.downcast_ref()?, self.vertex.inputs.first()?.as_ref()?))
    }
}

impl History {
    /// What lies behind any of `nodes`.
    pub(crate) fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let edges = nodes.into_iter().filter_map(|node| node.edge.as_ref());
        edges.fold(Self::default(), |all, edge| all.join(edge.vertex.history))
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, edge: None }
    }
}

impl Node {
    pub(crate) fn leaf(value: Value) -> Self {
        Self::leaf_with(value, History::default())
    }

    pub(crate) fn leaf_with(value: Value, history: History) -> Self {
        Self::from(value).renewed(0, Identity { is_stand_in: false, history })
    }

    fn renewed(self, depth: usize, rule: Identity) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(1);
        let outputs = SmallVec::from_buf([cotangent_form(&self.value)]);
        let mut vertex = Vertex::new(self.edge.into_iter().map(Some).collect(), outputs, rule);
        (vertex.depth, vertex.newest) = (depth, MADE.fetch_add(1, Ordering::Relaxed));
        Self { value: self.value, edge: Some(Edge { vertex: Arc::new(vertex), output: 0 }) }
    }

    fn renew_chosen(nodes: Vec<Self>, chosen: impl Fn(usize) -> bool, rule: Identity) -> Vec<Self> {
        let depths = nodes.iter().filter_map(|node| Some(node.edge.as_ref()?.vertex.depth + 1));
        let depth = depths.max().unwrap_or(0);
        let renew = |(place, node): (_, Self)| {
            if chosen(place) { node.renewed(depth, rule) } else { node }
        };
        nodes.into_iter().enumerate().map(renew).collect()
    }

    /// Gives each chosen node an identity of its own, as the argument of a function: a constant
    /// becomes a leaf. A sweep towards these stops at them, whatever lies behind.
    pub(crate) fn arguments(nodes: Vec<Self>, chosen: impl Fn(usize) -> bool) -> Vec<Self> {
        Self::renew_chosen(nodes, chosen, Identity::default())
    }

    /// [`Self::arguments`] for the tracked nodes, which pass for leaves. Their graph must not outlive the call.
    pub(crate) fn stand_ins(nodes: &[Self]) -> Vec<Self> {
        let rule = Identity { is_stand_in: true, ..Identity::default() };
        Self::renew_chosen(nodes.to_vec(), |place| nodes[place].is_tracked(), rule)
    }

    /// Zeros in its place in the graph, for a node that is zero but for rounding. A constant gives none.
    pub(crate) fn into_zero(self) -> Option<Self> {
        self.is_tracked().then(|| self.stored(|value| Value::zeros_like(value.form())))
    }

    /// The same node, tracked if `other` is, though its derivative by `other` is zero.
    pub(crate) fn tied_to(self, other: &Self) -> Self {
        Self::record(self.value, [self.edge, other.edge()], |_| Identity::default())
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
        let (inputs, forms) = (inputs.iter().map(Self::edge), values.iter().map(cotangent_form));
        let vertex: Arc<Vertex> =
            Arc::new(Vertex::new(inputs.collect(), forms.collect(), rule(&values)));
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
