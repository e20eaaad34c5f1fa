//! Asking for gradients: `backward`, `pullback` and `grad`.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};

use ndarray::{ArrayBase, ArrayRef, ArrayView, Data, Dimension, ShapeBuilder};
use num_complex::Complex64;
use rustc_hash::FxHashMap;
use tensorops::storage::Element;
use tensorops::{Error, Scalar};

use crate::failure::{OrPanic, refuse};
use crate::graph::{Edge, Node, pull_back, pull_back_to_leaves};
use crate::tree::{nodes_of, with_nodes};
use crate::value::{Value, zero_numbers};
use crate::var::Real;
use crate::{Tree, Var};

/// The gradients of one result by every leaf. [`Var::backward`] and [`Var::pullback`] make it.
pub struct Gradients {
    /// By the address of the leaf, which its edge keeps from being reused. Each is dense, in its
    /// leaf's memory order.
    by_leaf: FxHashMap<usize, (Edge, Value)>,
}

impl UnwindSafe for Gradients {}
impl RefUnwindSafe for Gradients {}

impl Gradients {
    fn new(result: &Node, seed: Value) -> Result<Self, Error> {
        let mut by_leaf = FxHashMap::default();
        pull_back_to_leaves(result, seed.into(), |leaf, sum| {
            by_leaf.insert(leaf.address(), (leaf.clone(), sum.value.into_form(leaf.form())));
        })?;
        Ok(Self { by_leaf })
    }

    /// The gradient by a leaf, as a view of its shape and element type, or by a [`Tree`] of leaves.
    /// It is zero where a leaf had no effect.
    ///
    /// # Panics
    /// For a constant or an intermediate result, whose gradient was not kept.
    #[track_caller]
    pub fn wrt<L: Tree + ?Sized>(&self, leaves: &L) -> L::Gradient<'_> {
        self.try_wrt(leaves).or_panic()
    }

    /// [`Self::wrt`], with an error in place of the panic.
    pub fn try_wrt<L: Tree + ?Sized>(&self, leaves: &L) -> Result<L::Gradient<'_>, Error> {
        leaves.gradient_in(self)
    }

    /// The gradients as constant `Var`s in the structure of `leaves`, for arithmetic on them or for
    /// [`Tree::to_flat`]. Nothing is copied.
    ///
    /// # Errors
    /// For a constant or an intermediate result.
    pub fn to_vars<L: Tree + ?Sized>(&self, leaves: &L) -> Result<L::Owned, Error> {
        let nodes = nodes_of(leaves);
        let found = nodes.iter().map(|leaf| Ok(self.find(leaf)?.cloned().map(Node::from)));
        Ok(with_nodes(leaves, or_zeros(found.collect::<Result<_, Error>>()?, &nodes)))
    }

    fn find(&self, leaf: &Node) -> Result<Option<&Value>, Error> {
        let edge = tracked(leaf)?;
        if !edge.is_leaf() {
            refuse!(
                Gradient,
                "the gradient of this `Var` of shape {:?} was not kept: it is an intermediate result, not a leaf. \
                 Ask for the `Var` that `Var::new` made, start afresh with `to_leaves`, or use `grad`",
                leaf.shape()
            );
        }
        Ok(self.by_leaf.get(&edge.address()).map(|entry| &entry.1))
    }

    pub(crate) fn view_of<T: Element, D: Dimension>(
        &self,
        leaf: &Var<T, D>,
    ) -> Result<ArrayView<'_, T, D>, Error> {
        Ok(match self.find(leaf.node())? {
            Some(gradient) => gradient.as_array(),
            None => zeros(leaf.raw_dim()),
        })
    }
}

/// Zeros that take no memory.
fn zeros<T: Element, D: Dimension>(shape: D) -> ArrayView<'static, T, D> {
    let strides = D::zeros(shape.ndim());
    ArrayView::from_shape(
        shape.strides(strides),
        T::from_numbers(zero_numbers(T::WIDTH.unwrap_or(1))),
    )
    .expect("every index leads to the one element")
}

impl fmt::Debug for Gradients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gradients of {} leaves", self.by_leaf.len())
    }
}

fn tracked(node: &Node) -> Result<&Edge, Error> {
    match &node.edge {
        Some(edge) => Ok(edge),
        None => refuse!(
            Gradient,
            "this `Var` of shape {:?} is a constant, which has no gradient: make it with `Var::new`",
            node.shape()
        ),
    }
}

/// Each derivative, or zeros like its node where it had no effect.
pub(crate) fn or_zeros(derivatives: Vec<Option<Node>>, like: &[Node]) -> Vec<Node> {
    let filled = |(derivative, like): (Option<Node>, &Node)| {
        derivative.unwrap_or_else(|| Value::zeros_like(like.value.form()).into())
    };
    derivatives.into_iter().zip(like).map(filled).collect()
}

/// The cotangent of a loss by itself.
pub(crate) fn unit_seed(loss: &Node) -> Result<Value, Error> {
    if !loss.shape().is_empty() {
        refuse!(
            Shape,
            "a gradient is that of a scalar, but the shape is {:?}: `sum` it, or use `pullback`",
            loss.shape()
        );
    }
    Ok(Value::uniform(loss.kind(), &[], Complex64::ONE))
}

impl<T: Scalar, D: Dimension> Var<T, D> {
    /// The gradient of this real scalar by every leaf. It may be called again.
    ///
    /// For a complex leaf z it is dL/dRe z + i dL/dIm z, the direction of steepest ascent.
    ///
    /// # Panics
    /// If the rank is not 0, or if a rule fails, as a fixed point's does when it cannot converge.
    #[track_caller]
    pub fn backward(&self) -> Gradients
    where
        T: Real<T::Real>,
    {
        self.try_backward().or_panic()
    }

    /// [`Self::backward`], with an error in place of the panic.
    pub fn try_backward(&self) -> Result<Gradients, Error>
    where
        T: Real<T::Real>,
    {
        Gradients::new(self.node(), unit_seed(self.node())?)
    }

    /// The gradient of this real scalar by a `Var` or a [`Tree`], to differentiate again.
    ///
    /// It computes nothing for other leaves, and it takes intermediate results too.
    ///
    /// # Panics
    /// As [`Self::backward`], and for a constant or a view of another `Var`.
    #[track_caller]
    pub fn grad<L: Tree + ?Sized>(&self, by: &L) -> L::Owned
    where
        T: Real<T::Real>,
    {
        self.try_grad(by).or_panic()
    }

    /// [`Self::grad`], with an error in place of the panic.
    pub fn try_grad<L: Tree + ?Sized>(&self, by: &L) -> Result<L::Owned, Error>
    where
        T: Real<T::Real>,
    {
        Ok(with_nodes(by, grad(self.node(), &nodes_of(by))?))
    }
}

fn grad(loss: &Node, targets: &[Node]) -> Result<Vec<Node>, Error> {
    for target in targets {
        tracked(target)?;
        if target.is_view() {
            refuse!(
                Gradient,
                "the gradient of this `Var` of shape {:?} is not kept: it is a view. Ask for the `Var` that it views",
                target.shape()
            );
        }
    }
    let seed = Some(unit_seed(loss)?.into());
    Ok(or_zeros(pull_back(std::slice::from_ref(loss), &[seed], targets, true)?, targets))
}

/// What [`Var::pullback`] takes: an array or a `Var` with elements `T`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an array or a `Var` of `{T}`")]
pub trait Cotangent<T> {
    #[doc(hidden)]
    fn to_node(&self) -> Result<Node, Error>;
}

impl<T: Element, D: Dimension> Cotangent<T> for ArrayRef<T, D> {
    fn to_node(&self) -> Result<Node, Error> {
        Value::copy_of(self).map(Node::from)
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> Cotangent<T> for ArrayBase<S, D, T> {
    fn to_node(&self) -> Result<Node, Error> {
        ArrayRef::to_node(self)
    }
}

impl<T, D> Cotangent<T> for Var<T, D> {
    fn to_node(&self) -> Result<Node, Error> {
        Ok(self.node().detached())
    }
}

impl<T, C: Cotangent<T> + ?Sized> Cotangent<T> for &C {
    fn to_node(&self) -> Result<Node, Error> {
        C::to_node(self)
    }
}

impl<T: Element, D: Dimension> Var<T, D> {
    /// The gradients of a loss whose gradient by this `Var` is `cotangent`: an array, which is copied,
    /// or a `Var`, which is not.
    ///
    /// # Panics
    /// If the shapes differ, or if a rule fails.
    #[track_caller]
    pub fn pullback(&self, cotangent: &(impl Cotangent<T> + ?Sized)) -> Gradients {
        self.try_pullback(cotangent).or_panic()
    }

    /// [`Self::pullback`], with an error in place of the panic.
    pub fn try_pullback(
        &self,
        cotangent: &(impl Cotangent<T> + ?Sized),
    ) -> Result<Gradients, Error> {
        let cotangent = cotangent.to_node()?.value;
        let (own, given) = (self.shape(), cotangent.shape_in::<T>());
        if own != given {
            refuse!(Shape, "a cotangent of shape {given:?} does not fit a `Var` of shape {own:?}");
        }
        Gradients::new(self.node(), cotangent)
    }
}
