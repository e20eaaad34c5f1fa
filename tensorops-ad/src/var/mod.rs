//! `Var`: the static types and argument checks around a node.

mod arguments;
mod indexing;
mod joining;
mod maths;
mod mutable;
mod operators;
mod reinterpret;
mod storage;
mod views;

use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use ndarray::{Array, ArrayBase, ArrayView, Data, Dimension, Ix0, arr0};
use tensorops::Scalar;
use tensorops::storage::Element;

use crate::failure::OrPanic;
use crate::graph::Node;
use crate::value::{Axes, Kind, Value, count, narrow};
pub use arguments::{IntoAxis, IntoVar, PerAxis, Real};
pub use joining::Parts;
pub use mutable::VarMut;
pub use storage::Graph;

/// A tensor that gradients flow through, with elements `T` and rank `D`.
///
/// Its elements are real or complex floats, or [groups](Self::group) of them. Cloning is cheap, and
/// a clone is the same variable. Writing into a `Var` makes it name a new value, and leaves its
/// clones and all that was computed from it as they were. Its views, such as [`Self::slice`], are
/// values too: to write into a part, take a [`VarMut`].
///
/// ```
/// use tensorops_ad::{ndarray::array, prelude::*};
///
/// let x = Var::new(array![3.0, 4.0]);
/// let length = x.norm();
/// assert_eq!(length.item(), 5.0);
/// assert_eq!(length.backward().wrt(&x), array![0.6, 0.8]);
/// ```
pub struct Var<T, D> {
    node: Node,
    /// A copy for [`Self::value`], where an ndarray view cannot show the node's.
    shown: OnceLock<Box<Value>>,
    types: PhantomData<fn() -> (T, D)>,
}

impl<T, D> Var<T, D> {
    /// The node's kind and rank must be those of `T` and `D`.
    #[inline]
    pub(crate) fn from_node(node: Node) -> Self {
        Self { node, shown: OnceLock::new(), types: PhantomData }
    }

    #[inline]
    pub(crate) fn node(&self) -> &Node {
        &self.node
    }

    #[inline]
    fn node_mut(&mut self) -> &mut Node {
        self.shown.take();
        &mut self.node
    }

    /// Whether it is a leaf, or was computed from one. If not, it is a constant.
    pub fn is_tracked(&self) -> bool {
        self.node.is_tracked()
    }

    /// The same value as a constant: its derivative is zero in both modes, at every order.
    #[must_use]
    pub fn detach(&self) -> Self {
        Self::from_node(self.node.detached())
    }
}

impl<T: Element, D: Dimension> Var<T, D> {
    /// A leaf, which gets a gradient. An owned array is not copied.
    ///
    /// # Panics
    /// If its numbers are not `f32`, `f64`, `Complex32` or `Complex64`.
    #[track_caller]
    pub fn new(array: ArrayBase<impl Data<Elem = T>, D>) -> Self {
        Self::from_node(Node::leaf(Value::from_array(array.into_owned())))
    }

    /// A constant, which takes part in expressions and gets no gradient. Unlike a plain array, it is
    /// not copied when a backward pass will need it.
    ///
    /// # Panics
    /// As [`Self::new`].
    #[track_caller]
    pub fn constant(array: ArrayBase<impl Data<Elem = T>, D>) -> Self {
        Self::from_node(Value::from_array(array.into_owned()).into())
    }

    /// A constant of zeros, to write into or to add to.
    ///
    /// # Panics
    /// If the shape has too many elements.
    #[track_caller]
    pub fn zeros<Form>(shape: impl PerAxis<Form, Dim = D>) -> Self {
        let shape = Self::with_group(shape.into_dim().slice());
        count(&shape).or_panic();
        let form = crate::value::Form::row_major(Kind::of::<T::Number>(), &shape);
        Self::from_node(Value::zeroed(form).into())
    }

    /// A shape as the node has it.
    fn with_group(shape: &[usize]) -> Axes {
        shape.iter().copied().chain(T::WIDTH).collect()
    }

    /// A view of the numbers. Only a conjugated view, or groups that lie apart, are copied, once.
    pub fn value(&self) -> ArrayView<'_, T, D> {
        let value = &self.node.value;
        if value.is_viewable::<T>() {
            return value.as_array();
        }
        self.shown.get_or_init(|| Box::new(value.clone().into_row_major())).as_array()
    }

    /// The numbers as an array.
    pub fn into_value(self) -> Array<T, D> {
        // The graph goes first, since a rule may share the numbers.
        drop(self.node.edge);
        self.node.value.into_array()
    }

    /// The one element of a `Var` of rank 0.
    ///
    /// # Panics
    /// If the rank is not 0.
    #[track_caller]
    pub fn item(&self) -> T {
        let shape = self.shape();
        assert!(shape.is_empty(), "`item` needs rank 0, but the shape is {shape:?}");
        match T::WIDTH {
            None => T::from_numbers(&[narrow(self.node.value.first())])[0],
            Some(_) => *self.value().first().expect("rank 0 has an element"),
        }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.node.value.shape_in::<T>()
    }

    /// The shape as a tuple, for a static rank.
    pub fn dim(&self) -> D::Pattern {
        self.raw_dim().into_pattern()
    }

    /// The shape as ndarray's dimension type.
    pub fn raw_dim(&self) -> D {
        self.node.value.dimension::<T, D>()
    }

    /// The rank.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Scalar> Var<T, Ix0> {
    /// A leaf of rank 0.
    #[track_caller]
    pub fn scalar(number: T) -> Self {
        Self::new(arr0(number))
    }
}

impl<T, D> Clone for Var<T, D> {
    fn clone(&self) -> Self {
        Self::from_node(self.node.clone())
    }
}

macro_rules! formats {
    ($($Format:ident),*) => {$(
        /// Prints as its array does.
        impl<T: Element + fmt::$Format, D: Dimension> fmt::$Format for Var<T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$Format::fmt(&self.value(), f)
            }
        }
    )*};
}
formats!(Display, LowerExp, UpperExp);

impl<T: Element + fmt::Debug, D: Dimension> fmt::Debug for Var<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Var")
            .field("value", &self.value())
            .field("tracked", &self.is_tracked())
            .finish()
    }
}
