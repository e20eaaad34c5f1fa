//! The forms in which methods take axes, shapes, indices and values.

use ndarray::{ArrayBase, Axis, Data, Dimension, IntoDimension, IxDyn, arr0};
use tensorops::Holds;
use tensorops::storage::Element;

use super::Var;
use crate::graph::Node;
use crate::value::Value;

/// An axis: ndarray's `Axis(n)`, or just `n`.
pub trait IntoAxis {
    /// Its number.
    fn into_axis(self) -> usize;
}

impl IntoAxis for Axis {
    fn into_axis(self) -> usize {
        self.0
    }
}

impl IntoAxis for usize {
    fn into_axis(self) -> usize {
        self
    }
}

/// What can be written into a `Var` of `T`: a `Var`, an array or an element, which `T` can hold.
///
/// `Form` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written into a `Var` of `{T}`",
    note = "tensorops needs ndarray 0.17, which it exports as `tensorops::ndarray`"
)]
pub trait IntoVar<T, Form> {
    #[doc(hidden)]
    fn into_node(self) -> Node;
}

impl<T: Holds<U>, U, E> IntoVar<T, Var<U, E>> for Var<U, E> {
    fn into_node(self) -> Node {
        self.node
    }
}

impl<T: Holds<U>, U, E> IntoVar<T, Var<U, E>> for &Var<U, E> {
    fn into_node(self) -> Node {
        self.node.clone()
    }
}

impl<T: Holds<U>, U: Element, S: Data<Elem = U>, E: Dimension> IntoVar<T, Var<U, E>>
    for &ArrayBase<S, E, U>
{
    fn into_node(self) -> Node {
        Value::from_array(self.to_owned()).into()
    }
}

impl<T: Holds<U>, U: Element, S: Data<Elem = U>, E: Dimension> IntoVar<T, Var<U, E>>
    for ArrayBase<S, E, U>
{
    fn into_node(self) -> Node {
        Value::from_array(self.into_owned()).into()
    }
}

impl<T: Holds<U>, U: Element> IntoVar<T, ()> for U {
    fn into_node(self) -> Node {
        Value::from_array(arr0(self)).into()
    }
}

/// A number for each axis: a shape, an index or a permutation.
///
/// It is whatever ndarray takes as a dimension, or a longer array, or a borrowed array or `Vec`.
/// These last have dynamic rank. `Form` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape, an index or a list of axes",
    note = "write a `usize`, or a tuple, array, slice or `Vec` of them"
)]
pub trait PerAxis<Form> {
    /// Its rank, as an ndarray dimension type.
    type Dim: Dimension;

    #[doc(hidden)]
    fn into_dim(self) -> Self::Dim;
}

#[diagnostic::do_not_recommend]
impl<E: IntoDimension> PerAxis<()> for E {
    type Dim = E::Dim;

    #[inline]
    fn into_dim(self) -> E::Dim {
        self.into_dimension()
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $List:ty),*) => {$(
        impl<$($generics)*> PerAxis<IxDyn> for $List {
            type Dim = IxDyn;

            fn into_dim(self) -> IxDyn {
                IxDyn(&self[..])
            }
        }
    )*};
    ($($rank:literal)*) => { lists!($([] [usize; $rank]),*); };
}
lists!([const N: usize] &[usize; N], [] &Vec<usize>);
lists!(7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);

/// An element type that is its own real part, `Part`. The bound serves only its error message.
#[diagnostic::on_unimplemented(
    message = "this needs real elements, but they are `{Self}`",
    label = "call `re()`, `abs()` or `norm()` first"
)]
pub trait Real<Part> {}

#[diagnostic::do_not_recommend]
impl<T> Real<T> for T {}
