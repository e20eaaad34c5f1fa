//! Labels and extents, checked.

use std::sync::Arc;

use super::{Plan, Search};
use crate::error::{Error, refuse};
use crate::notation::{Axes, Equation, Indexed, Name, check_elements, einsum};
use crate::order::Graph;

/// The labels and extents of a product of tensors, for which a [`Search`] finds a [`Plan`].
///
/// A label that the output lacks is summed, however many tensors hold it. A label repeated in one
/// tensor selects its diagonal.
///
/// ```
/// use tensorops::prelude::*;
///
/// let ring = Network::new(&[vec![0, 1], vec![1, 2], vec![2, 0]], &[], &[2, 30, 40])?;
/// let plan = ring.search().plan()?;
/// assert_eq!(plan.multiplications(), (2 * 30 * 40 + 2 * 30) as f64);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Network {
    pub(super) equation: Arc<Equation>,
    pub(super) extents: Arc<[usize]>,
}

impl Network {
    /// The product of tensors with the labels `inputs`. A label is an index into `extents`.
    ///
    /// # Errors
    /// If there is no tensor, a label has no extent, or an output label is repeated or on no input.
    pub fn new(inputs: &[Vec<usize>], output: &[usize], extents: &[usize]) -> Result<Self, Error> {
        if inputs.is_empty() {
            refuse!(Notation, "a network needs at least one tensor");
        }
        let tensor = |name: Name, labels: &[usize]| {
            if let Some(label) = labels.iter().find(|&&label| label >= extents.len()) {
                let count = extents.len();
                refuse!(
                    Notation,
                    "label `{label}` of {name} has no extent: \
                 there are {count} extents, counted from label 0"
                );
            }
            Ok(Indexed::new(name, labels.into()))
        };
        let operands = inputs.iter().enumerate();
        let operands = operands.map(|(position, labels)| tensor(Name::Operand(position), labels));
        let operands = operands.collect::<Result<_, Error>>()?;
        let names = (0..extents.len() as i64).map(Name::Integer).collect();
        let equation = Equation::product(names, operands, tensor(Name::Output, output)?);
        let mut seen = vec![false; extents.len()];
        if let Some(label) = output.iter().find(|&&l| std::mem::replace(&mut seen[l], true)) {
            refuse!(Notation, "label `{label}` is in the output more than once");
        }
        let shape = |labels: &Vec<usize>| labels.iter().map(|&label| extents[label]).collect();
        let shapes: Vec<Axes> = inputs.iter().map(shape).collect();
        Self::checked(equation, &Vec::from_iter(shapes.iter().map(|shape| &shape[..])))
    }

    /// The network of an [`einsum`](crate::einsum) string, for operands of these shapes.
    ///
    /// # Errors
    /// If the string is malformed, or does not fit the shapes.
    pub fn from_einsum(spec: &str, shapes: &[&[usize]]) -> Result<Self, Error> {
        Self::checked(einsum::parse(spec, shapes)?, shapes)
    }

    fn checked(mut equation: Equation, shapes: &[&[usize]]) -> Result<Self, Error> {
        let mut extents = equation.extents(shapes, None)?;
        for (operand, shape) in equation.operands.iter().zip(shapes) {
            check_elements(operand.name, shape)?;
        }
        equation.cut_trivial_bonds(&mut extents);
        Ok(Self { extents: extents.into(), equation: Arc::new(equation) })
    }

    /// Sets up a search for a good order.
    pub fn search<'a>(&self) -> Search<'a> {
        Search::new(self.clone())
    }

    /// The plan with this order: see [`Search::pairs`].
    ///
    /// # Errors
    /// If the pairs do not contract the network to one tensor.
    pub fn plan_from_pairs(&self, pairs: &[[usize; 2]]) -> Result<Plan, Error> {
        self.search().pairs(pairs).plan()
    }

    /// The plan with this order: see [`Search::path`].
    ///
    /// # Errors
    /// If the path does not contract the network to one tensor.
    pub fn plan_from_path(&self, path: &[impl AsRef<[usize]>]) -> Result<Plan, Error> {
        self.search().path(path).plan()
    }

    pub(super) fn inputs(&self) -> usize {
        self.equation.operands.len()
    }

    pub(super) fn graph(&self) -> Graph {
        let inputs: Vec<_> = self.equation.operands.iter().map(|t| &t.labels).collect();
        Graph::new(&inputs, &self.equation.output.labels, &self.extents)
    }

    pub(super) fn shape(&self, labels: &[usize]) -> Axes {
        labels.iter().map(|&label| self.extents[label]).collect()
    }

    pub(super) fn elements(&self, tensor: &Indexed) -> f64 {
        tensor.labels.iter().map(|&label| self.extents[label] as f64).product()
    }

    /// Refuses operands whose shapes are not the network's.
    pub(super) fn check(&self, shapes: &[&[usize]]) -> Result<(), Error> {
        let (wanted, given) = (self.inputs(), shapes.len());
        if wanted != given {
            refuse!(Shape, "the plan is for {wanted} operand(s), but {given} were given");
        }
        for (operand, &shape) in self.equation.operands.iter().zip(shapes) {
            let (name, planned) = (operand.name, self.shape(&operand.labels));
            if planned[..] == *shape {
                continue;
            }
            let differing = (0..shape.len()).find(|&axis| planned.get(axis) != Some(&shape[axis]));
            let Some(axis) = differing.filter(|_| shape.len() == planned.len()) else {
                refuse!(Shape, "{name} has shape {shape:?}, but the plan is for {planned:?}");
            };
            let label = self.equation.labels[operand.labels[axis]];
            let (extent, planned) = (shape[axis], planned[axis]);
            refuse!(
                Shape,
                "label {label} has extent {extent} in {name} (axis {axis}) \
                 but {planned} in the plan"
            );
        }
        Ok(())
    }
}
