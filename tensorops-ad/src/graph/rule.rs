//! What an operation tells the graph, and what a sweep hands to it.

use std::any::Any;
use std::sync::Arc;

use tensorops::Error;

use super::node::{Edge, Node, Vertex};
use super::sweep::SideChannels;
use super::{Channel, History, Sweep, Tape};
use crate::value::{Form, Value};

/// The derivative of an operation.
///
/// A rule holds the [`Value`]s that it reads and never a tracked [`Node`]. It is written in
/// operations on nodes, which record themselves when a higher order is wanted.
pub(crate) trait Rule: Any + Send + Sync {
    /// Adds to the cotangent of each wanted input. It must be linear in the outputs' cotangents.
    /// Forward mode transposes it at zero, unless its history says that it branches on their numbers.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error>;

    /// A short cut to the tangent of the only output. Without one, `pull` is transposed.
    fn push(&self, _push: &mut Push<'_>) -> Option<Node> {
        None
    }

    /// What it adds to the history of its outputs.
    #[inline]
    fn history(&self) -> History {
        History::default()
    }

    /// A bound on the terms that its output is a sum of, or 0 if it knows none.
    fn size_of_terms(&self) -> f64 {
        0.0
    }

    /// Whether each entry of an output depends on all of every input, as far as a sweep can tell.
    fn reads_everything(&self) -> bool {
        false
    }

    /// Whether it reads a small part of a value that is written piece by piece. It then takes its turn
    /// next to its input, so that one buffer serves all the versions of that value.
    fn goes_with_its_input(&self) -> bool {
        false
    }
}

/// One vertex's turn in a reverse sweep.
pub(crate) struct Pull<'a> {
    pub(super) vertex: &'a Arc<Vertex>,
    pub sweep: Sweep<'a>,
    pub(super) cotangents: &'a mut [Option<Node>],
    /// For each wanted input, its place in `sums`.
    pub(super) places: &'a [Option<usize>],
    pub(super) sums: &'a mut [Option<Node>],
    pub(super) side: &'a mut SideChannels,
    pub(super) first_slot: usize,
}

impl<'a> Pull<'a> {
    /// Whether the sweep's result will be differentiated again.
    pub fn is_recording(&self) -> bool {
        self.sweep.recording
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

    pub fn has_tracked_cotangent(&self) -> bool {
        self.cotangents.iter().flatten().any(Node::is_tracked)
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
        self.vertex.inputs[input].as_ref().filter(|_| self.sweep.recording)
    }

    /// The kept value of an output, tracked if the sweep is recording.
    #[inline]
    pub fn output(&self, output: usize, value: &Value) -> Node {
        let edge = || Edge { vertex: Arc::clone(self.vertex), output };
        Node { value: value.clone(), edge: self.sweep.recording.then(edge) }
    }

    /// The kept value of an input, tracked if the input is.
    pub fn tracked_input(&self, input: usize, value: &Value) -> Node {
        Node { value: value.clone(), edge: self.vertex.inputs[input].clone() }
    }

    /// An output's cotangent in [`Channel::Reads`], if the sweep has that channel.
    #[inline]
    pub fn reads(&self, output: usize) -> Option<&Node> {
        self.side.reads.get(self.first_slot + output)?.as_ref()
    }

    /// Pulls the outputs' cotangents back through a graph that computes them from `targets`, which stand
    /// for the inputs.
    pub fn through(
        &mut self,
        outputs: &[Node],
        targets: &[Node],
        sweep: Sweep<'_>,
    ) -> Result<(), Error> {
        let (targets, seeds) = (self.wanted(targets), self.cotangents());
        let tape = Tape::between(outputs, &targets);
        let seeds = outputs.iter().zip(seeds).filter_map(|(output, seed)| Some((output, seed?)));
        let reads = outputs
            .iter()
            .enumerate()
            .filter_map(|(n, output)| Some((output, self.reads(n)?.clone())));
        let found = tape.pull_with_reads(seeds, reads, self.nested(sweep))?;
        self.adopt_assumptions(&found);
        for (input, target) in targets.iter().enumerate() {
            found.of(target).into_iter().for_each(|part| self.add(input, part));
            self.add_doubt(input, found.doubt_of(target));
        }
        Ok(())
    }

    /// Adds to an input's cotangents in [`Channel::Doubt`] and [`Channel::Tolerance`].
    pub fn add_doubt(&mut self, input: usize, parts: [Option<Node>; 2]) {
        for (channel, part) in [Channel::Doubt, Channel::Tolerance].into_iter().zip(parts) {
            part.into_iter().for_each(|part| self.add_aside(channel, input, part));
        }
    }

    /// Adds to the cotangents of the first inputs in turn.
    pub fn add_each(&mut self, parts: impl IntoIterator<Item = Option<Node>>) {
        for (input, part) in parts.into_iter().enumerate() {
            part.into_iter().for_each(|part| self.add(input, part));
        }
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
