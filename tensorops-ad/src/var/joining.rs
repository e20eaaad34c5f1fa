//! One `Var` from several. The parts come from any list or iterator, owned or borrowed.

use ndarray::{Dimension, Ix0};
use tensorops::storage::Element;

use super::indexing::check_axis;
use super::{IntoAxis, PerAxis, Var};
use crate::failure::OrPanic;
use crate::graph::Node;
use crate::value::{Axes, Kind, Window, count};

impl<T, D> AsRef<Self> for Var<T, D> {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// A list or an iterator of `Var`s, or of references to them.
///
/// `Form` only keeps the implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of `Var`s of one element type and rank"
)]
pub trait Parts<T, D, Form> {
    #[doc(hidden)]
    fn into_nodes(self) -> Vec<Node>;
}

impl<T, D, L: IntoIterator<Item: AsRef<Var<T, D>>>> Parts<T, D, ()> for L {
    fn into_nodes(self) -> Vec<Node> {
        let node = |part: L::Item| part.as_ref().node.clone();
        self.into_iter().map(node).collect()
    }
}

/// `&list` where `list` is a reference already, which a slice parameter would take too.
impl<'a, T, D, L: ?Sized> Parts<T, D, &()> for &&'a L
where
    &'a L: IntoIterator<Item: AsRef<Var<T, D>>>,
{
    fn into_nodes(self) -> Vec<Node> {
        <&L as Parts<T, D, ()>>::into_nodes(*self)
    }
}

impl<T: Element, D: Dimension> Var<T, D> {
    /// The tensor of `shape` whose elements, in row-major order, are `scalars`.
    ///
    /// # Panics
    /// If their number does not fit the shape.
    #[track_caller]
    pub fn from_scalars<ShapeForm, Form>(
        shape: impl PerAxis<ShapeForm, Dim = D>,
        scalars: impl Parts<T, Ix0, Form>,
    ) -> Self {
        let (shape, parts) = (shape.into_dim(), scalars.into_nodes());
        let (shape, given) = (shape.slice(), parts.len());
        assert!(count(shape).or_panic() == given, "{given} scalars do not fill shape {shape:?}");
        let list =
            Self::joined(&Self::with_group(&[given]), &parts, |list, n| list.indexed(0, &[n]));
        Self::from_node(list.reshape(&Self::with_group(shape)))
    }

    /// Joins parts of one shape along a new axis.
    ///
    /// # Panics
    /// If there are no parts, their shapes differ, or the axis is out of range.
    #[track_caller]
    pub fn stack<Form>(axis: impl IntoAxis, parts: impl Parts<T, D, Form>) -> Var<T, D::Larger> {
        let parts = parts.into_nodes();
        let mut shape = Self::common_shape(&parts, None);
        let axis = check_axis(axis, shape.len() + 1);
        shape.insert(axis, parts.len());
        Var::from_node(Self::joined(&Self::with_group(&shape), &parts, |whole, n| {
            whole.indexed(axis, &[n])
        }))
    }

    /// Joins parts end to end along an axis.
    ///
    /// # Panics
    /// If there are no parts, their other extents differ, or the axis is out of range.
    #[track_caller]
    pub fn concatenate<Form>(axis: impl IntoAxis, parts: impl Parts<T, D, Form>) -> Self {
        let (axis, parts) = (axis.into_axis(), parts.into_nodes());
        let mut shape = Self::common_shape(&parts, Some(axis));
        check_axis(axis, shape.len());
        let mut starts = vec![0];
        for (number, part) in parts.iter().enumerate() {
            starts.push(starts[number] + part.shape()[axis]);
        }
        shape[axis] = starts[parts.len()];
        let place =
            |whole: &Window, n: usize| whole.narrowed(axis, starts[n], starts[n + 1] - starts[n]);
        Self::from_node(Self::joined(&Self::with_group(&shape), &parts, place))
    }

    fn joined(shape: &[usize], parts: &[Node], place: impl Fn(&Window, usize) -> Window) -> Node {
        Node::joined(Kind::of::<T::Number>(), shape, parts, place)
    }

    /// The first part's shape, which all have but along the axis `free`.
    #[track_caller]
    fn common_shape(parts: &[Node], free: Option<usize>) -> Axes {
        assert!(!parts.is_empty(), "there are no parts to join");
        let wanted = parts[0].value.shape_in::<T>();
        for (number, part) in parts.iter().enumerate() {
            let given = part.value.shape_in::<T>();
            let agrees = |axis| wanted[axis] == given[axis] || free == Some(axis);
            assert!(
                wanted.len() == given.len() && (0..wanted.len()).all(agrees),
                "part {number} has shape {given:?}, which does not fit {wanted:?} of part 0"
            );
        }
        wanted.into()
    }
}
