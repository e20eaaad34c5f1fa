//! A statement as steps of one or two tensors: what the planner gives and the executors take.

use smallvec::SmallVec;

use crate::notation::Axes;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    /// A position among the statement's operands.
    Operand(usize),
    /// The result of an earlier step of the same term. It is read once.
    Step(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub source: Source,
    pub labels: Axes,
    pub conj: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub inputs: SmallVec<[Read; 2]>,
    /// The result's axes. An intermediate is row-major in them.
    pub labels: Axes,
    /// Whether the step only reorders the axes of one tensor.
    pub permutes: bool,
}

impl Step {
    pub fn new(inputs: SmallVec<[Read; 2]>, labels: Axes) -> Self {
        let reorders = |read: &Read| {
            let once = |label| read.labels.iter().filter(|&other| other == label).count() == 1;
            read.labels.len() == labels.len()
                && labels.iter().all(once)
                && read.labels.iter().all(|label| labels.contains(label))
        };
        Self { permutes: inputs.len() == 1 && reorders(&inputs[0]), inputs, labels }
    }

    /// Each label of the step once.
    pub fn all_labels(&self) -> SmallVec<[usize; 16]> {
        let inputs = self.inputs.iter().flat_map(|read| &read.labels);
        let mut all: SmallVec<[usize; 16]> = self.labels.iter().chain(inputs).copied().collect();
        all.sort_unstable();
        all.dedup();
        all
    }
}

#[derive(Debug)]
pub(crate) struct Schedule {
    /// By label.
    pub extents: Vec<usize>,
    /// Of the result.
    pub shape: Axes,
    /// The last step of each term writes the result.
    pub terms: Vec<Vec<Step>>,
}

impl Schedule {
    pub fn shape_of(&self, labels: &[usize]) -> Axes {
        labels.iter().map(|&label| self.extents[label]).collect()
    }

    /// The number of points that a step loops over.
    pub fn points(&self, step: &Step) -> f64 {
        step.all_labels().iter().map(|&label| self.extents[label] as f64).product()
    }

    /// Whether a term has an extent of 0, and so adds nothing.
    pub fn is_zero(&self, steps: &[Step]) -> bool {
        let mut labels = steps.iter().flat_map(|step| &step.inputs).flat_map(|read| &read.labels);
        self.shape.contains(&0) || labels.any(|&label| self.extents[label] == 0)
    }

    /// Roughly the heap memory held.
    pub fn bytes(&self) -> usize {
        let steps: usize = self.terms.iter().map(|steps| size_of_val(&steps[..])).sum();
        2 * steps + size_of_val(&self.extents[..])
    }
}
