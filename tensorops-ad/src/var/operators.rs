//! `+`, `-`, `*` and `/` on `Var`s, arrays and numbers, with NumPy's broadcasting.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use ndarray::{ArrayBase, Data, DimMax, Dimension, Ix0};
use num_complex::{Complex32, Complex64};
use tensorops::storage::{Addend, Element, Plain};
use tensorops::{Holds, Promote, Scalar};

use super::Var;
use crate::failure::OrPanic;
use crate::graph::Node;
use crate::rules::Operator;
use crate::value::{Kind, Value, joint_shape, widen};

#[inline]
pub(super) fn constant<S: Scalar>(number: S) -> Node {
    Value::uniform(Kind::of::<S>(), &[], widen(number)).into()
}

#[inline]
fn plain(operand: impl Plain) -> Node {
    operand.convert(constant, |array| Value::from_array(array).into())
}

#[inline]
#[track_caller]
fn check_shapes(a: &[usize], b: &[usize]) {
    if !a.is_empty() && !b.is_empty() && !a.iter().eq(b) {
        joint_shape(a, b).or_panic();
    }
}

/// `target = target op other`, which keeps the target's shape.
#[track_caller]
fn update(target: &mut Node, operator: Operator, other: &Node) {
    let (own, given) = (target.shape(), other.shape());
    let fits = joint_shape(own, given).is_ok_and(|joint| joint[..] == *own);
    assert!(fits, "shape {given:?} does not broadcast to {own:?}");
    *target = std::mem::replace(target, other.detached()).combine(operator, other);
}

macro_rules! operator {
    ($Trait:ident $method:ident, $Assign:ident $assign:ident, $Element:ident, $Mix:ident) => {
        operator!(@vars $Trait $method $Element $Mix, Var<T, D>, Var<U, E>, combine);
        operator!(@vars $Trait $method $Element $Mix, Var<T, D>, &Var<U, E>, combine);
        operator!(@vars $Trait $method $Element $Mix, &Var<T, D>, Var<U, E>, combined);
        operator!(@vars $Trait $method $Element $Mix, &Var<T, D>, &Var<U, E>, combined);
        operator!(@plain_right $Trait $method, Var<T, D>, combine);
        operator!(@plain_right $Trait $method, &Var<T, D>, combined);
        operator!(@plain_left $Trait $method,
            [] f32: f32, Ix0;
            [] f64: f64, Ix0;
            [] Complex32: Complex32, Ix0;
            [] Complex64: Complex64, Ix0;
            [] &f32: f32, Ix0;
            [] &f64: f64, Ix0;
            [] &Complex32: Complex32, Ix0;
            [] &Complex64: Complex64, Ix0;
            [A: Scalar, S: Data<Elem = A>, E: Dimension] ArrayBase<S, E, A>: A, E;
            [A: Scalar, S: Data<Elem = A>, E: Dimension] &ArrayBase<S, E, A>: A, E;
        );
        operator!(@assign $Trait $Assign $assign $Element, Var<U, E>);
        operator!(@assign $Trait $Assign $assign $Element, &Var<U, E>);

        impl<T: Scalar + Holds<P::Elem>, D: Dimension, P: Plain> $Assign<P> for Var<T, D> {
            #[track_caller]
            fn $assign(&mut self, other: P) {
                update(self.node_mut(), Operator::$Trait, &plain(other));
            }
        }
    };
    (@vars $Trait:ident $method:ident $Element:ident $Mix:ident, $Left:ty, $Right:ty, $combine:ident) => {
        impl<T: $Element + $Mix<U>, D: Dimension + DimMax<E>, U: $Element, E: Dimension> $Trait<$Right> for $Left {
            type Output = Var<<T as $Mix<U>>::Output, <D as DimMax<E>>::Output>;

            #[inline]
            #[track_caller]
            fn $method(self, other: $Right) -> Self::Output {
                check_shapes(self.shape(), other.shape());
                Var::from_node(self.node.$combine(Operator::$Trait, &other.node))
            }
        }
    };
    (@plain_right $Trait:ident $method:ident, $Left:ty, $combine:ident) => {
        impl<T: Scalar + Promote<P::Elem>, D: Dimension + DimMax<P::Dim>, P: Plain> $Trait<P> for $Left {
            type Output = Var<<T as Promote<P::Elem>>::Output, <D as DimMax<P::Dim>>::Output>;

            #[track_caller]
            fn $method(self, other: P) -> Self::Output {
                let other = plain(other);
                check_shapes(self.shape(), other.shape());
                Var::from_node(self.node.$combine(Operator::$Trait, &other))
            }
        }
    };
    (@plain_left $Trait:ident $method:ident, $([$($generics:tt)*] $Left:ty: $Elem:ty, $Dim:ty;)*) => {$(
        operator!(@one_plain_left $Trait $method, [$($generics)*] $Left: $Elem, $Dim, Var<T, D>);
        operator!(@one_plain_left $Trait $method, [$($generics)*] $Left: $Elem, $Dim, &Var<T, D>);
    )*};
    (@one_plain_left $Trait:ident $method:ident, [$($generics:tt)*] $Left:ty: $Elem:ty, $Dim:ty, $Right:ty) => {
        impl<T: Scalar + Promote<$Elem>, D: Dimension + DimMax<$Dim>, $($generics)*> $Trait<$Right> for $Left {
            type Output = Var<<T as Promote<$Elem>>::Output, <D as DimMax<$Dim>>::Output>;

            #[track_caller]
            fn $method(self, other: $Right) -> Self::Output {
                let own = plain(self);
                check_shapes(own.shape(), other.shape());
                Var::from_node(own.combine(Operator::$Trait, &other.node))
            }
        }
    };
    (@assign $Trait:ident $Assign:ident $assign:ident $Element:ident, $Right:ty) => {
        impl<T: $Element + Holds<U>, D: Dimension, U: $Element, E: Dimension> $Assign<$Right> for Var<T, D> {
            #[track_caller]
            fn $assign(&mut self, other: $Right) {
                update(self.node_mut(), Operator::$Trait, &other.node);
            }
        }
    };
}
operator!(Add add, AddAssign add_assign, Element, Addend);
operator!(Sub sub, SubAssign sub_assign, Element, Addend);
operator!(Mul mul, MulAssign mul_assign, Scalar, Promote);
operator!(Div div, DivAssign div_assign, Scalar, Promote);

impl<T: Element, D: Dimension> Neg for Var<T, D> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::from_node(-self.node)
    }
}

impl<T: Element, D: Dimension> Neg for &Var<T, D> {
    type Output = Var<T, D>;

    fn neg(self) -> Var<T, D> {
        -self.clone()
    }
}

/// Folds an iterator of scalars, owned or borrowed. An empty one gives a constant.
macro_rules! fold {
    ($($Trait:ident $method:ident $operator:ident $empty:ident),*) => {$(
        impl<T: Scalar, V: std::borrow::Borrow<Self>> std::iter::$Trait<V> for Var<T, Ix0> {
            fn $method<I: Iterator<Item = V>>(scalars: I) -> Self {
                let step = |total: Node, next: V| total.combine(Operator::$operator, &next.borrow().node);
                Self::from_node(scalars.fold(constant(T::$empty()), step))
            }
        }
    )*};
}
fold!(Sum sum Add zero, Product product Mul one);
