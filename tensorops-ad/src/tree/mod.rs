//! Structures of `Var`s, whose gradients have the same structure.

mod members;

use tensorops::Error;

use crate::Gradients;
use crate::graph::Node;
use crate::value::{Float, Form, Value, dispatch};

/// A [`Var`](crate::Var), or a tuple, array, `Vec`, `Option`, `Box`, map or deriving struct or enum of trees.
///
/// Numbers, strings and plain arrays are trees with no `Var` in them, and pass through every
/// operation. So does a field marked `#[tree(skip)]`, which is cloned.
///
/// ```
/// use tensorops_ad::{ndarray::{Ix0, Ix1, array}, prelude::*};
///
/// #[derive(Tree)]
/// struct Line {
///     slope: Var<f64, Ix1>,
///     offset: Var<f64, Ix0>,
///     epoch: usize,
/// }
///
/// let line = Line { slope: Var::new(array![1.0, 2.0]), offset: Var::scalar(3.0), epoch: 7 };
/// let gradient = (line.slope.sum() * &line.offset).backward().wrt(&line);
/// assert_eq!((gradient.to_flat(), gradient.epoch), (vec![3.0, 3.0, 3.0], 7));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tree of `Var`s",
    note = "add `#[derive(Tree)]` to the type, or `#[tree(skip)]` to a field that holds no `Var`"
)]
pub trait Tree {
    /// The same structure without references: `Self`, but `(Var, Var)` for `(&Var, &Var)`.
    type Owned: Tree<Owned = Self::Owned>;
    /// What [`Gradients::wrt`] gives: the structure with an array view for each `Var`. For a
    /// deriving type it is that type, with constant `Var`s.
    type Gradient<'g>;

    #[doc(hidden)]
    fn visit(&self, visit: &mut dyn FnMut(&Node));
    /// The same structure around other nodes, asked for in the order of `visit`.
    #[doc(hidden)]
    fn rebuild(&self, node: &mut dyn FnMut(&Node) -> Node) -> Self::Owned;
    #[doc(hidden)]
    fn gradient_in<'g>(&self, gradients: &'g Gradients) -> Result<Self::Gradient<'g>, Error>;

    /// The same values as constants: their derivative is zero in both modes, at every order.
    #[must_use]
    fn detach(&self) -> Self::Owned {
        self.rebuild(&mut Node::detached)
    }

    /// The same values as new leaves, with no history: how a gradient step starts the next one.
    #[must_use]
    fn to_leaves(&self) -> Self::Owned {
        self.rebuild(&mut |node| Node::leaf(node.value.clone()))
    }

    /// The numbers of every `Var` in turn, each in row-major order. A complex one gives two.
    fn to_flat(&self) -> Vec<f64> {
        let mut flat = Vec::with_capacity(flat_len(self));
        self.visit(&mut |node| append(&node.value, &mut flat));
        flat
    }

    /// Sets every `Var` from numbers in the order of [`Self::to_flat`]. A tracked one becomes a new
    /// leaf, and a constant stays a constant.
    ///
    /// # Panics
    /// If there are too few or too many numbers.
    #[track_caller]
    fn set_flat(&mut self, mut flat: &[f64])
    where
        Self: Tree<Owned = Self> + Sized,
    {
        let (wanted, given) = (flat_len(self), flat.len());
        assert!(wanted == given, "the tree holds {wanted} real numbers, but {given} were given");
        *self = self.rebuild(&mut |node| {
            let value = take_like(&node.value, &mut flat);
            if node.is_tracked() { Node::leaf(value) } else { value.into() }
        });
    }
}

fn reals_in(value: &Value) -> usize {
    value.form().len << usize::from(value.kind().is_complex())
}

fn flat_len(tree: &(impl Tree + ?Sized)) -> usize {
    let mut len = 0;
    tree.visit(&mut |node| len += reals_in(&node.value));
    len
}

pub(crate) fn append(value: &Value, flat: &mut Vec<f64>) {
    let value = value.clone().into_row_major();
    dispatch!(value.kind(), F => {
        let reals: &[<F as tensorops::Scalar>::Real] = bytemuck::cast_slice(value.dense::<F>());
        flat.extend(reals.iter().map(|x| x.widen().re));
    });
}

/// A value of the same kind and shape, from the front of `flat`.
pub(crate) fn take_like(like: &Value, flat: &mut &[f64]) -> Value {
    let own = flat.split_off(..reals_in(like)).expect("the length was checked");
    let mut value = Value::unwritten(Form::row_major(like.kind(), like.shape()));
    dispatch!(value.kind(), F => {
        let reals: &mut [<F as tensorops::Scalar>::Real] = bytemuck::cast_slice_mut(value.dense_mut::<F>());
        reals.iter_mut().zip(own).for_each(|(to, &from)| *to = Float::narrow(from.into()));
    });
    value
}

pub(crate) fn nodes_of(tree: &(impl Tree + ?Sized)) -> Vec<Node> {
    let mut nodes = Vec::new();
    tree.visit(&mut |node| nodes.push(node.clone()));
    nodes
}

/// `tree`'s structure around a node for each of its own.
pub(crate) fn with_nodes<T: Tree + ?Sized>(
    tree: &T,
    nodes: impl IntoIterator<Item = Node>,
) -> T::Owned {
    let mut nodes = nodes.into_iter();
    tree.rebuild(&mut |_| nodes.next().expect("there is a node for each `Var`"))
}
