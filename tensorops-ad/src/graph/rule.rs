//! What an operation tells the graph, and what a sweep hands to it.

use std::any::Any;
use std::sync::Arc;

use tensorops::Error;

use super::node::{Edge, Node, Vertex};
use crate::value::{Form, Value};

/// The derivative of an operation.
///
/// A rule holds the [`Value`]s that it reads and never a tracked [`Node`]. It is written in
/// operations on nodes, which record themselves when a higher order is wanted.
pub(crate) trait Rule: Any + Send + Sync {
    /// Adds to the cotangent of each wanted input. It must be linear in the outputs' cotangents
    /// and must not branch on their numbers, because forward mode may transpose it at zero.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error>;

    /// A short cut to the tangent of the only output. Without one, `pull` is transposed.
    fn push(&self, _push: &mut Push<'_>) -> Option<Node> {
        None
    }
}

/// One vertex's turn in a reverse sweep.
pub(crate) struct Pull<'a> {
    pub(super) vertex: &'a Arc<Vertex>,
    pub(super) recording: bool,
    pub(super) cotangents: &'a mut [Option<Node>],
    /// For each wanted input, its place in `sums`.
    pub(super) places: &'a [Option<usize>],
    pub(super) sums: &'a mut [Option<Node>],
}

impl<'a> Pull<'a> {
    /// Whether the sweep's result will be differentiated again.
    pub fn is_recording(&self) -> bool {
        self.recording
    }

    #[inline]
    pub fn wants(&self, input: usize) -> bool {
        self.places[input].is_some()
    }

    /// A stand-in for each input, as targets of an inner sweep: those not wanted become constants.
    pub fn wanted(&self, stand_ins: &[Node]) -> Vec<Node> {
        let target = |(input, node): (_, &Node)| {
            if self.wants(input) { node.clone() } else { node.detached() }
        };
        stand_ins.iter().enumerate().map(target).collect()
    }

    /// Takes the cotangent of the only output.
    #[inline]
    pub fn cotangent(&mut self) -> Node {
        self.cotangent_of(0).expect("a rule runs only when it has a cotangent")
    }

    /// Takes the cotangent of an output, if that had any effect. It may have any strides.
    #[inline]
    pub fn cotangent_of(&mut self, output: usize) -> Option<Node> {
        self.cotangents[output].take()
    }

    /// Takes the cotangent of every output.
    pub fn cotangents(&mut self) -> Vec<Option<Node>> {
        (0..self.cotangents.len()).map(|output| self.cotangent_of(output)).collect()
    }

    /// The kept value of an input, tracked if the sweep is recording.
    #[inline]
    pub fn input(&self, input: usize, value: &Value) -> Node {
        Node { value: value.clone(), edge: self.input_edge(input).cloned() }
    }

    /// The edge that [`Self::input`] gives its node.
    #[inline]
    pub fn input_edge(&self, input: usize) -> Option<&'a Edge> {
        self.vertex.inputs[input].as_ref().filter(|_| self.recording)
    }

    /// The kept value of an output, tracked if the sweep is recording.
    #[inline]
    pub fn output(&self, output: usize, value: &Value) -> Node {
        let edge = self.recording.then(|| Edge { vertex: Arc::clone(self.vertex), output });
        Node { value: value.clone(), edge }
    }

    pub fn output_forms(&self) -> &[Arc<Form>] {
        &self.vertex.outputs
    }

    /// A wanted input's cotangent so far, to add to in place, and the form to give a new one.
    #[inline]
    pub fn sum(&mut self, input: usize) -> (&mut Option<Node>, &Arc<Form>) {
        let wanted = self.places[input].zip(self.vertex.inputs[input].as_ref());
        let (place, edge) = wanted.expect("the input is wanted");
        (&mut self.sums[place], edge.form())
    }

    /// Adds to an input's cotangent, if it is wanted. Axes along which the input was broadcast are
    /// summed, and a real input gets the real part.
    #[inline]
    pub fn add(&mut self, input: usize, mut part: Node) {
        if self.wants(input) {
            let (sum, form) = self.sum(input);
            if !form.has_shape(part.shape()) {
                part = part.sum_to(&form.shape);
            }
            accumulate(sum, part.cast(form.kind));
        }
    }
}

#[inline]
pub(super) fn accumulate(sum: &mut Option<Node>, part: Node) {
    *sum = Some(match sum.take() {
        None => part,
        Some(sum) if sum.value.is_writable() => sum + &part,
        Some(sum) => part + &sum,
    });
}

/// One vertex's turn in a forward sweep.
pub(crate) struct Push<'a> {
    pub(super) tangents: &'a mut [Option<Node>],
    /// The dense form of the output.
    pub form: &'a Arc<Form>,
}

impl Push<'_> {
    /// Takes the tangent of an input, if it has one. At least one input has.
    pub fn tangent(&mut self, input: usize) -> Option<Node> {
        self.tangents[input].take()
    }
}
