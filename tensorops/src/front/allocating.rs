//! The companions of the primitives that return a new tensor.

use ndarray::{Dimension, IxDyn};

use super::Product;
use super::labelled::{Labelled, Rule, with_formula};
use crate::context::Context;
use crate::error::{Error, refuse};
use crate::notation::{IntoLabels, Labels, Name, check_rank};
use crate::storage::{Lifetime, Operand, Operands, OperandsOf, Storage, Sum, Weight};

fn create<L, D: Dimension>(
    output: &[i64],
    inputs: &[(&[i64], bool)],
    operands: L,
) -> Result<Product<L, D>, Error>
where
    L: OperandsOf<<L as Operands>::Storage>,
{
    let operands = operands.as_operands::<L::Elem>();
    with_formula(Rule::Einstein, output, inputs, |formula| {
        Sum::<L::Storage, L::Elem>::product::<D>(formula, &operands, &mut Context::pooled())
    })
}

/// A copy of `a` with the axes `output`, traced over the labels that occur twice and not there.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// assert_eq!(tensorcopy("ba", array![[1, 2]].at("ab"))?, array![[1], [2]].into_dyn());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If labels, ranks or extents do not fit.
pub fn tensorcopy<'a, A: Operand + ?Sized>(
    output: impl IntoLabels,
    a: Labelled<'a, A>,
) -> Result<Product<[&'a A; 1]>, Error> {
    create::<_, IxDyn>(&output.to_labels(), &[a.part()], [a.tensor])
}

/// The product of `a` and `b` with the axes `output`, summed over the other labels.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let v = array![1, 2];
/// assert_eq!(tensorproduct("ab", v.at("a"), v.at("b"))?, array![[1, 2], [2, 4]].into_dyn());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If labels, ranks or extents do not fit.
pub fn tensorproduct<'a, A: Operand + ?Sized, B: Operand + ?Sized>(
    output: impl IntoLabels,
    a: Labelled<'a, A>,
    b: Labelled<'a, B>,
) -> Result<Product<(&'a A, &'a B)>, Error>
where
    (&'a A, &'a B): OperandsOf<<(&'a A, &'a B) as Operands>::Storage>,
{
    create::<_, IxDyn>(&output.to_labels(), &[a.part(), b.part()], (a.tensor, b.tensor))
}

fn shape_of<A: Operand + ?Sized>(a: &A) -> crate::notation::Axes {
    A::Storage::layout(&a.as_operand::<A::Elem>()).shape.into()
}

fn check_axes(axes: &[usize], rank: usize, owner: Name) -> Result<(), Error> {
    check_rank(owner, rank)?;
    for (place, axis) in axes.iter().enumerate() {
        if *axis >= rank {
            refuse!(Shape, "there is no axis {axis} in {owner}, which has rank {rank}");
        }
        if axes[..place].contains(axis) {
            refuse!(Notation, "axis {axis} of {owner} is listed twice");
        }
    }
    Ok(())
}

/// Sums `axes_a` of `a` against `axes_b` of `b`. The result has the other axes of `a`, then those of `b`.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let a = array![[1.0, 2.0], [3.0, 4.0]];
/// assert_eq!(tensordot(&a, &a, &[1], &[0])?, a.dot(&a).into_dyn());
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If an axis is missing or repeated, or two paired axes differ in extent.
pub fn tensordot<'a, A: Operand + ?Sized, B: Operand + ?Sized>(
    a: &'a A,
    b: &'a B,
    axes_a: &[usize],
    axes_b: &[usize],
) -> Result<Product<(&'a A, &'a B)>, Error>
where
    (&'a A, &'a B): OperandsOf<<(&'a A, &'a B) as Operands>::Storage>,
{
    let (rank_a, rank_b) = (shape_of(a).len(), shape_of(b).len());
    if axes_a.len() != axes_b.len() {
        refuse!(Notation, "the axes {axes_a:?} of `A` cannot be paired with {axes_b:?} of `B`");
    }
    check_axes(axes_a, rank_a, Name::Text("A"))?;
    check_axes(axes_b, rank_b, Name::Text("B"))?;
    let labels_a: Labels = (0..rank_a as i64).collect();
    let mut labels_b: Labels = (rank_a as i64..(rank_a + rank_b) as i64).collect();
    axes_a.iter().zip(axes_b).for_each(|(&in_a, &in_b)| labels_b[in_b] = in_a as i64);
    let is_open = |label: &i64| !axes_a.contains(&(*label as usize));
    let output: Labels = labels_a.iter().chain(&labels_b).copied().filter(is_open).collect();
    create::<_, IxDyn>(&output, &[(&labels_a, false), (&labels_b, false)], (a, b))
}

/// Applies a gate to axes that are known only at run time.
pub trait Apply: Operand {
    /// Contracts `gate` onto `axes`, which stay where they were.
    ///
    /// For n axes, the gate has n output axes and then n input axes. A square matrix over all n
    /// serves too, with the first of `axes` as its most significant digit.
    ///
    /// ```
    /// use tensorops::{ndarray::array, prelude::*};
    ///
    /// let (psi, flip) = (array![[1.0, 0.0], [0.0, 0.0]], array![[0.0, 1.0], [1.0, 0.0]]);
    /// assert_eq!(psi.apply(&flip, &[1])?, array![[0.0, 1.0], [0.0, 0.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    /// If an axis is missing or repeated, or the gate's shape does not fit the axes.
    fn apply<'a, G: Operand + ?Sized>(
        &'a self,
        gate: &'a G,
        axes: &[usize],
    ) -> Result<Product<(&'a G, &'a Self), Self::Dim>, Error>
    where
        (&'a G, &'a Self): OperandsOf<<(&'a G, &'a Self) as Operands>::Storage>,
    {
        let (shape, gate_shape) = (shape_of(self), shape_of(gate));
        check_axes(axes, shape.len(), Name::Role("the state"))?;
        check_rank(Name::Role("the gate"), gate_shape.len())?;
        let extents = || axes.iter().map(|&axis| shape[axis]);
        let fits = gate_shape.len() == 2 * axes.len()
            && extents().eq(gate_shape[axes.len()..].iter().copied());
        if !fits && gate_shape[..] != [extents().product::<usize>(); 2] {
            let extents: Vec<usize> = extents().collect();
            refuse!(
                Shape,
                "a gate of shape {gate_shape:?} does not fit axes {axes:?}, of extents {extents:?}"
            );
        }
        let labels: Labels = (0..shape.len() as i64).collect();
        let (mut output, mut gate_labels) = (labels.clone(), Labels::new());
        for &axis in axes {
            output[axis] = !labels[axis];
            gate_labels.push(output[axis]);
        }
        gate_labels.extend(axes.iter().map(|&axis| labels[axis]));
        let inputs = [(&gate_labels[..], false), (&labels[..], false)];
        if fits {
            return create::<_, Self::Dim>(&output, &inputs, (gate, self));
        }
        let split: Vec<usize> = extents().chain(extents()).collect();
        create_with_reshaped_gate::<_, Self::Dim>(&output, &inputs, (gate, self), &split)
    }
}

impl<O: Operand + ?Sized> Apply for O {}

fn create_with_reshaped_gate<L, D: Dimension>(
    output: &[i64],
    inputs: &[(&[i64], bool)],
    operands: L,
    shape: &[usize],
) -> Result<Product<L, D>, Error>
where
    L: OperandsOf<<L as Operands>::Storage>,
{
    let context = &mut Context::pooled();
    let copy = with_formula(Rule::Permute, &[0, 1], &[(&[0, 1], false)], |formula| {
        let matrix = &operands.as_operands::<L::Elem>()[..1];
        let sum = Sum { formula, operands: matrix, weights: &[Weight::one::<L::Elem>()] };
        L::Storage::create::<L::Elem>(Lifetime::Temporary, &sum, context)
    })?;
    let gate = L::Storage::reshape(copy, shape);
    let product = with_formula(Rule::Einstein, output, inputs, |formula| {
        let pair = [L::Storage::read(&gate), operands.as_operands::<L::Elem>()[1]];
        Sum::<L::Storage, L::Elem>::product::<D>(formula, &pair, context)
    });
    L::Storage::free(gate);
    product
}
