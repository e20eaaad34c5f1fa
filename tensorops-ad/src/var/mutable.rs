//! Mutable views: parts of a `Var` whose writes reach it.

use std::fmt;
use std::ops::{AddAssign, Deref, DivAssign, MulAssign, SubAssign};
use std::sync::OnceLock;

use ndarray::{Dimension, Ix0, Ix1, Ix2, RemoveAxis, SliceArg, SliceInfoElem};
use smallvec::SmallVec;
use tensorops::storage::{Element, Layout, Operand, Storage, Target};
use tensorops::{Error, Scalar};

use super::indexing::{check_axis, check_cuts, check_index, check_place, replace};
use super::{Graph, IntoAxis, IntoVar, PerAxis, Var};
use crate::failure::OrPanic;
use crate::graph::Node;
use crate::value::{Axes, Value, Window};

/// One step from a tensor to a part of it.
#[derive(Clone)]
enum Step {
    Slice(SmallVec<[SliceInfoElem; 4]>),
    /// Fixes the axes from this one on.
    Index(usize, Axes),
    /// Of this many leading axes.
    Diagonal(usize),
}

impl Step {
    fn apply(&self, window: &Window) -> Result<Window, Error> {
        match self {
            Self::Slice(cuts) => window.sliced(cuts),
            Self::Index(first, index) => Ok(window.indexed(*first, index)),
            Self::Diagonal(rank) => Ok(window.diagonal(*rank)),
        }
    }
}

/// A part of a node. It keeps the steps, since a write may give the node another layout.
#[derive(Clone)]
struct Part {
    steps: Vec<Step>,
    /// The steps applied to the layout that the node had at first. It gives the shape.
    window: Window,
}

impl Part {
    #[track_caller]
    fn then(mut self, step: Step) -> Self {
        self.window = step.apply(&self.window).or_panic();
        self.steps.push(step);
        self
    }

    fn of(&self, whole: &Window) -> Result<Window, Error> {
        self.steps.iter().try_fold(whole.clone(), |window, step| step.apply(&window))
    }

    /// A copy. A view would share the numbers, and the next write would have to copy them all.
    fn read(&self, whole: &Node) -> Node {
        whole.try_view(|window| self.of(window)).or_panic().stored(|part| part.copied())
    }

    fn write(&self, whole: &mut Node, source: Node) -> Result<(), Error> {
        replace(whole, source, |window| self.of(window))
    }
}

/// What a statement or a primitive writes into: a node, or a part of one.
pub struct Place<'a> {
    whole: &'a mut Node,
    part: Option<&'a Part>,
}

impl<'a> From<&'a mut Node> for Place<'a> {
    #[inline]
    fn from(whole: &'a mut Node) -> Self {
        Self { whole, part: None }
    }
}

impl Place<'_> {
    #[inline]
    pub(super) fn layout(&self) -> Layout<'_> {
        self.part.map_or(&self.whole.value.window, |part| &part.window).form.layout()
    }

    /// Lets `change` write into it as into a node. Unless `reads` is set, the old value may be lost.
    #[inline]
    pub(super) fn update(
        &mut self,
        reads: bool,
        change: impl FnOnce(&mut Node) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(part) = self.part else {
            return change(self.whole);
        };
        let mut node = match reads {
            true => part.read(self.whole),
            false => Value::try_unwritten(part.window.form.packed(self.whole.kind()))?.into(),
        };
        change(&mut node)?;
        part.write(self.whole, node)
    }
}

/// A mutable view of a [`Var`]. Each write reaches that `Var` at once, with its gradient, and costs
/// the elements written.
///
/// It is a target of `tensor!`, of the primitives and of `run_into`, and an operand too. For all other
/// reading it dereferences to a `Var`, which is a copy of the part.
///
/// ```
/// use tensorops_ad::{ndarray::{array, s}, prelude::*};
///
/// let p = Var::new(array![1.0, 2.0]);
/// let mut v = Var::<f64, _>::zeros((2, 2));
/// tensor!(v.slice_mut(s![0, ..])[j] += 3 * p[j]);
/// v.row_mut(1).set(1, p.get(0));
/// assert_eq!(v.value(), array![[3.0, 6.0], [0.0, 1.0]]);
/// assert_eq!(v.sum().backward().wrt(&p), array![4.0, 3.0]);
/// ```
// With a `Drop`, the borrow would last to the end of the scope, and not to the last use.
pub struct VarMut<'a, T, D> {
    whole: &'a mut Node,
    part: Part,
    /// The part, if it has been read since the last write.
    copy: OnceLock<Var<T, D>>,
}

impl<'a, T, D> VarMut<'a, T, D> {
    /// The step must lead to a part of rank `E`.
    #[track_caller]
    fn narrowed<E>(self, step: Step) -> VarMut<'a, T, E> {
        VarMut { whole: self.whole, part: self.part.then(step), copy: OnceLock::new() }
    }
}

impl<T: Element, D: Dimension> Var<T, D> {
    /// A mutable view of all of it.
    pub fn view_mut(&mut self) -> VarMut<'_, T, D> {
        let part = Part { steps: Vec::new(), window: self.node.value.window.clone() };
        VarMut { whole: self.node_mut(), part, copy: OnceLock::new() }
    }

    /// Replaces all elements with `source`, which broadcasts to its shape.
    ///
    /// # Panics
    /// If the shapes do not fit.
    #[track_caller]
    pub fn assign<Form>(&mut self, source: impl IntoVar<T, Form>) {
        self.view_mut().assign(source);
    }

    /// Sets every element to one number, or to a `Var` of rank 0.
    ///
    /// # Panics
    /// If `element` has a higher rank.
    #[track_caller]
    pub fn fill<Form>(&mut self, element: impl IntoVar<T, Form>) {
        self.view_mut().fill(element);
    }
}

/// Every method here panics if an index is out of range, or if shapes do not fit.
impl<T: Element, D: Dimension> VarMut<'_, T, D> {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        let shape = &self.part.window.form.shape;
        &shape[..shape.len() - usize::from(T::WIDTH.is_some())]
    }

    /// The same view, for a shorter time.
    pub fn view_mut(&mut self) -> VarMut<'_, T, D> {
        self.copy.take();
        VarMut { whole: self.whole, part: self.part.clone(), copy: OnceLock::new() }
    }

    #[track_caller]
    fn element_at(&self, index: &[usize]) -> Part {
        check_index(index, self.shape());
        self.part.clone().then(Step::Index(0, index.into()))
    }

    /// One element, at the cost of one.
    #[track_caller]
    pub fn get<Form>(&self, index: impl PerAxis<Form>) -> Var<T, Ix0> {
        Var::from_node(self.element_at(index.into_dim().slice()).read(self.whole))
    }

    /// Replaces one element.
    #[track_caller]
    pub fn set<IndexForm, Form>(
        &mut self,
        index: impl PerAxis<IndexForm>,
        element: impl IntoVar<T, Form>,
    ) {
        self.copy.take();
        self.element_at(index.into_dim().slice()).write(self.whole, element.into_node()).or_panic();
    }

    /// Replaces all elements with `source`, which broadcasts to its shape.
    #[track_caller]
    pub fn assign<Form>(&mut self, source: impl IntoVar<T, Form>) {
        self.copy.take();
        self.part.write(self.whole, source.into_node()).or_panic();
    }

    /// Sets every element to one number, or to a `Var` of rank 0.
    #[track_caller]
    pub fn fill<Form>(&mut self, element: impl IntoVar<T, Form>) {
        let element = element.into_node();
        let shape = element.shape();
        let is_one = shape.len() <= usize::from(T::WIDTH.is_some());
        assert!(is_one, "`fill` takes one element, but the shape is {shape:?}: call `assign`");
        self.copy.take();
        self.part.write(self.whole, element).or_panic();
    }

    /// Replaces the part that `s![..]` names with `source`, which broadcasts to it.
    #[track_caller]
    pub fn assign_slice<Form>(&mut self, cuts: impl SliceArg<D>, source: impl IntoVar<T, Form>) {
        self.slice_mut(cuts).assign(source);
    }
}

/// The mutable views of parts, which a `Var` and a mutable view both have.
macro_rules! parts {
    ($Owner:ident $(<$life:lifetime>)?) => {
        /// Every method here panics if an axis or index is out of range.
        impl<T: Element, D: Dimension> $Owner<$($life,)? T, D> {
            /// A mutable view of the part that ndarray's `s![..]` names.
            #[track_caller]
            pub fn slice_mut<I: SliceArg<D>>(&mut self, cuts: I) -> VarMut<'_, T, I::OutDim> {
                check_cuts(&cuts, self.shape());
                self.view_mut().narrowed(Step::Slice(cuts.as_ref().into()))
            }

            /// A mutable view with one axis fixed at `index`.
            #[track_caller]
            pub fn index_axis_mut(
                &mut self,
                axis: impl IntoAxis,
                index: usize,
            ) -> VarMut<'_, T, D::Smaller>
            where
                D: RemoveAxis,
            {
                let axis = check_axis(axis, self.shape().len());
                check_place(index, axis, self.shape());
                self.view_mut().narrowed(Step::Index(axis, Axes::from_slice(&[index])))
            }

            /// A mutable view of the elements whose indices are all equal.
            pub fn diag_mut(&mut self) -> VarMut<'_, T, Ix1> {
                let rank = self.shape().len();
                self.view_mut().narrowed(Step::Diagonal(rank))
            }
        }

        impl<T: Element> $Owner<$($life,)? T, Ix2> {
            /// A mutable view of one row. It panics if there is none such.
            #[track_caller]
            pub fn row_mut(&mut self, index: usize) -> VarMut<'_, T, Ix1> {
                self.index_axis_mut(0, index)
            }

            /// A mutable view of one column. It panics if there is none such.
            #[track_caller]
            pub fn column_mut(&mut self, index: usize) -> VarMut<'_, T, Ix1> {
                self.index_axis_mut(1, index)
            }
        }
    };
}
parts!(Var);
parts!(VarMut<'_>);

/// Each takes what the same operator on a `Var` takes.
macro_rules! assigning {
    ($($Trait:ident $method:ident),*) => {$(
        impl<T, D, Other> $Trait<Other> for VarMut<'_, T, D>
        where
            Var<T, D>: $Trait<Other>,
        {
            #[track_caller]
            fn $method(&mut self, other: Other) {
                let old = self.copy.take();
                let mut part = old.unwrap_or_else(|| Var::from_node(self.part.read(self.whole)));
                part.$method(other);
                self.part.write(self.whole, part.node).or_panic();
            }
        }
    )*};
}
assigning!(AddAssign add_assign, SubAssign sub_assign, MulAssign mul_assign, DivAssign div_assign);

impl<T, D> Deref for VarMut<'_, T, D> {
    type Target = Var<T, D>;

    fn deref(&self) -> &Var<T, D> {
        self.copy.get_or_init(|| Var::from_node(self.part.read(self.whole)))
    }
}

impl<T: Element + fmt::Debug, D: Dimension> fmt::Debug for VarMut<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VarMut").field(&**self).finish()
    }
}

impl<A: Scalar, D: Dimension> Operand for VarMut<'_, A, D> {
    type Storage = Graph;
    type Elem = A;
    type Dim = D;

    fn as_operand<T: Scalar>(&self) -> <Graph as Storage>::Ref<'_, T> {
        self.node.read()
    }
}

impl<A: Scalar, D: Dimension> Target for VarMut<'_, A, D> {
    fn as_target(&mut self) -> Place<'_> {
        self.copy.take();
        Place { whole: self.whole, part: Some(&self.part) }
    }
}
