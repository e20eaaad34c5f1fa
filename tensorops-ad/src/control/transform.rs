//! Derivatives of a closure at a point: its value and gradient, and forward mode.

use ndarray::{Array, ArrayRef, Dimension, Ix0};
use tensorops::storage::Element;
use tensorops::{Error, Scalar};

use super::{Outcome, Refused, alike, leaves_of, other_targets, shapes, twice, values_of};
use crate::failure::{OrPanic, refuse};
use crate::gradients::{or_zeros, unit_seed};
use crate::graph::{Edge, History, Node, Tape, pull_back, push_forward};
use crate::tree::{nodes_of, with_nodes};
use crate::value::Value;
use crate::{Tree, Var};

/// What the closure of [`value_and_grad`] may return: a real scalar `Var`, a pair of one and any
/// [`Tree`] to pass through as constants, or a `Result` of either.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a loss",
    note = "return a real scalar `Var` (see `re` and `sum`), a pair of one and a tree, or a `Result` of either"
)]
pub trait Objective {
    /// What [`value_and_grad`] returns with a gradient `G`: `(number, G)`, `((number, tree), G)`,
    /// or a `Result` of either.
    type With<G>;

    #[doc(hidden)]
    fn with<G>(
        self,
        gradient: impl FnOnce(&Node) -> Result<G, Error>,
    ) -> Result<Self::With<G>, Error>;
}

impl<T: Scalar<Real = T>, D: Dimension> Objective for Var<T, D> {
    type With<G> = (T, G);

    fn with<G>(self, gradient: impl FnOnce(&Node) -> Result<G, Error>) -> Result<(T, G), Error> {
        gradient(self.node()).map(|gradient| (self.item(), gradient))
    }
}

impl<T: Scalar<Real = T>, D: Dimension, A: Tree> Objective for (Var<T, D>, A) {
    type With<G> = ((T, A::Owned), G);

    fn with<G>(
        self,
        gradient: impl FnOnce(&Node) -> Result<G, Error>,
    ) -> Result<Self::With<G>, Error> {
        let (loss, gradient) = self.0.with(gradient)?;
        Ok(((loss, self.1.detach()), gradient))
    }
}

impl<O: Objective> Objective for Result<O, Error> {
    type With<G> = Result<O::With<G>, Error>;

    fn with<G>(
        self,
        gradient: impl FnOnce(&Node) -> Result<G, Error>,
    ) -> Result<Self::With<G>, Error> {
        Ok(self.and_then(|objective| objective.with(gradient)))
    }
}

const FIRST_ORDER_ONLY: &str = "a gradient from `value_and_grad` cannot be differentiated again: use `grad`, or \
                                `detach` it to treat it as a constant";

/// The number `f(parameters)`, and its gradient in the structure of `parameters`.
///
/// Every `Var` among the parameters gets a gradient, constant or not. If `f` returns a `Result`, so
/// does this. The gradient is for an optimiser: to differentiate one again, use [`Var::grad`].
///
/// ```
/// use tensorops_ad::{ndarray::array, prelude::*};
///
/// let parameters = (Var::new(array![1.0, 2.0]), Var::scalar(3.0));
/// let (loss, gradient) = value_and_grad(&parameters, |(w, c)| (w * w).sum() * c);
/// assert_eq!((loss, gradient.to_flat()), (15.0, vec![6.0, 12.0, 5.0]));
/// ```
///
/// # Panics
/// As [`Var::backward`], unless `f` returns a `Result`.
#[track_caller]
pub fn value_and_grad<P: Tree + ?Sized, O: Objective>(
    parameters: &P,
    f: impl FnOnce(&P::Owned) -> O,
) -> O::With<P::Owned> {
    let outer = nodes_of(parameters);
    let leaves = leaves_of(&outer, History::default());
    let objective = f(&with_nodes(parameters, leaves.clone()));
    objective.with(|loss| Ok(with_nodes(parameters, gradient(loss, &leaves, outer)?))).or_panic()
}

fn gradient(loss: &Node, leaves: &[Node], sources: Vec<Node>) -> Result<Vec<Node>, Error> {
    let (seed, loss) = (unit_seed(loss)?, std::slice::from_ref(loss));
    let gradient = or_zeros(pull_back(loss, &[Some(seed.into())], leaves, false)?, leaves);
    let dense = |(gradient, leaf): (Node, &Node)| {
        gradient.value.into_form(&leaf.value.form().packed(leaf.kind()))
    };
    let values = gradient.into_iter().zip(leaves).map(dense).collect();
    Ok(opaque(values, loss, leaves, sources, FIRST_ORDER_ONLY))
}

/// `values` as functions, of unknown derivative, of the tracked `sources` and of all that a closure
/// captured on the way from `leaves` to `results`. To call them constants would be a silent zero.
fn opaque(
    values: Vec<Value>,
    results: &[Node],
    leaves: &[Node],
    mut sources: Vec<Node>,
    reason: &'static str,
) -> Vec<Node> {
    // What is older than the leaves was captured, so its own history need not be walked.
    let first = leaves.first().and_then(|leaf| leaf.edge.as_ref());
    let is_end =
        |edge: &Edge| edge.is_leaf() || first.is_some_and(|first| edge.is_older_than(first));
    let stand_in = |edge: Edge| Node { value: Value::zeros_like(edge.form()), edge: Some(edge) };
    sources
        .extend(other_targets(&Tape::to_ends(results, is_end), leaves).into_iter().map(stand_in));
    Node::record_many(values, &sources, |_| Refused(reason))
}

const FORWARD_ONLY: &str = "a result of `pushforward` cannot be differentiated again: use `grad` for the inner \
                            derivative, or `detach` it to treat it as a constant";

/// Forward mode on trees: `f(point)` and its derivative along `direction`.
///
/// To differentiate the results again is an error, unless they are detached.
///
/// # Errors
/// If `direction` has other shapes than `point`, or if `f` or a rule fails.
pub fn pushforward<X, V, O>(
    f: impl FnOnce(&X::Owned) -> O,
    point: &X,
    direction: &V,
) -> Result<(O::Tree, O::Tree), Error>
where
    X: Tree + ?Sized,
    V: Tree<Owned = X::Owned> + ?Sized,
    O: Outcome,
{
    // `f` may take a gradient.
    let history = History { is_for_hessian: false, ..twice() };
    let (leaves, tangents) = (leaves_of(&nodes_of(point), history), nodes_of(&direction.detach()));
    if !alike(&leaves, &tangents) {
        refuse!(
            Shape,
            "a direction of shapes {:?} does not fit a point of shapes {:?}",
            shapes(&tangents),
            shapes(&leaves)
        );
    }
    let result = f(&with_nodes(point, leaves.clone())).into_result()?;
    let outputs = nodes_of(&result);
    let tangents = or_zeros(push_forward(&leaves, tangents, &outputs)?, &outputs);
    let values = [values_of(&outputs), values_of(&tangents)].concat();
    let sources = [nodes_of(point), nodes_of(direction)].concat();
    let both = opaque(values, &outputs, &leaves, sources, FORWARD_ONLY);
    Ok(with_nodes(&(&result, &result), both))
}

/// Forward mode: `f(x)` and its derivative along `dx`. [`pushforward`] does the same on trees.
///
/// ```
/// use tensorops_ad::{ndarray::array, prelude::*};
///
/// let (y, dy) = jvp(|x| x * x, &array![1.0, 2.0], &array![1.0, 0.5]);
/// assert_eq!((y, dy), (array![1.0, 4.0], array![2.0, 2.0]));
/// ```
///
/// # Panics
/// If the shapes of `x` and `dx` differ, or if `f` or a rule fails.
#[track_caller]
pub fn jvp<T: Element, D: Dimension, U: Element, E: Dimension, O: Outcome<Tree = Var<U, E>>>(
    f: impl FnOnce(&Var<T, D>) -> O,
    x: &ArrayRef<T, D>,
    dx: &ArrayRef<T, D>,
) -> (Array<U, E>, Array<U, E>) {
    let [x, dx] = [x, dx].map(|array| Var::constant(array.view()));
    let (y, dy) = pushforward(f, &x, &dx).or_panic();
    (y.into_value(), dy.into_value())
}

/// The gradient of the real scalar `f` at `x`, and its Hessian times `v`, by two reverse sweeps.
///
/// ```
/// use tensorops_ad::{ndarray::array, prelude::*};
///
/// let (gradient, hv) = hvp(|x| x.powi(3).sum(), &array![1.0, 2.0], &array![1.0, -1.0]);
/// assert_eq!((gradient, hv), (array![3.0, 12.0], array![6.0, -12.0]));
/// ```
///
/// # Panics
/// As [`jvp`].
#[track_caller]
pub fn hvp<T: Element, D: Dimension, R: Scalar<Real = R>, O: Outcome<Tree = Var<R, Ix0>>>(
    f: impl FnOnce(&Var<T, D>) -> O,
    x: &ArrayRef<T, D>,
    v: &ArrayRef<T, D>,
) -> (Array<T, D>, Array<T, D>) {
    let (own, given) = (x.shape(), v.shape());
    assert!(own == given, "a direction of shape {given:?} does not fit a point of shape {own:?}");
    let x = Var::from_node(Node::leaf_with(Value::copy_of(x).or_panic(), twice()));
    let gradient: Var<T, D> = f(&x).into_result().and_then(|loss| loss.try_grad(&x)).or_panic();
    // The Hessian is symmetric, so pulling `v` back through the gradient multiplies by it.
    let (roots, leaves) = ([gradient.node().clone()], [x.node().clone()]);
    let product = pull_back(&roots, &[Some(Value::copy_of(v).or_panic().into())], &leaves, false);
    let product = Var::from_node(or_zeros(product.or_panic(), &leaves).remove(0));
    drop(roots);
    (gradient.into_value(), product.into_value())
}
