//! `+`, `-`, `*` and `/`, with broadcasting and real-complex promotion.

use std::borrow::Cow;
use std::ops::{Add, Div, Mul, Neg, Sub};

use num_complex::{Complex32, Complex64};
use tensorops::Scalar;
use tensorops::num_traits::Zero;

use super::Function;
use super::pointwise::{Partials, Point, Pointwise};
use crate::graph::{Edge, Node};
use crate::value::{Float, Kind, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    /// Division that gives 0 where the divisor is 0.
    DivOrZero,
}

fn apply<A, B, O>(
    operator: Operator,
    a: Cow<'_, Value>,
    b: &Value,
    divide: impl Fn(A, B) -> O,
) -> Value
where
    A: Float + Add<B, Output = O> + Sub<B, Output = O> + Mul<B, Output = O>,
    B: Float,
    O: Float,
{
    match operator {
        Operator::Add => Value::zip(a, b, <A as Add<B>>::add),
        Operator::Sub => Value::zip(a, b, <A as Sub<B>>::sub),
        Operator::Mul => Value::zip(a, b, <A as Mul<B>>::mul),
        Operator::Div => Value::zip(a, b, divide),
        Operator::DivOrZero => {
            Value::zip(a, b, |x, y: B| if y.is_zero() { O::zero() } else { divide(x, y) })
        }
    }
}

fn compute(operator: Operator, a: Cow<'_, Value>, b: &Value) -> Value {
    use Kind::{C32, C64, F32, F64};
    match (a.kind(), b.kind()) {
        (F64, F64) => apply(operator, a, b, |x: f64, y: f64| x / y),
        (C64, F64) => apply(operator, a, b, |x: Complex64, y: f64| x / y),
        (F64, C64) => apply(operator, a, b, |x: f64, y| Complex64::from(x).quotient(y)),
        (C64, C64) => apply(operator, a, b, Complex64::quotient),
        (F32, F32) => apply(operator, a, b, |x: f32, y: f32| x / y),
        (C32, F32) => apply(operator, a, b, |x: Complex32, y: f32| x / y),
        (F32, C32) => apply(operator, a, b, |x: f32, y| Complex32::from(x).quotient(y)),
        (C32, C32) => apply(operator, a, b, Complex32::quotient),
        _ => unreachable!("the types of `Var`s keep precisions apart"),
    }
}

fn combine(a: Cow<'_, Value>, edge: Option<Edge>, operator: Operator, b: &Node) -> Node {
    let tracked = [edge.is_some(), b.is_tracked()];
    let divides = matches!(operator, Operator::Div | Operator::DivOrZero);
    let factor = (operator == Operator::Mul && tracked[1]).then(|| Value::clone(&a));
    Node::record(compute(operator, a, &b.value), [edge, b.edge()], |result| {
        let first = factor.or_else(|| (divides && tracked[1]).then(|| result.clone()));
        let second = (divides || operator == Operator::Mul && tracked[0]).then(|| b.value.clone());
        Pointwise(Arithmetic { operator, kept: [first, second] })
    })
}

impl Node {
    /// The shapes must broadcast together. This node's memory is reused if nothing else needs it.
    pub(crate) fn combine(self, operator: Operator, other: &Self) -> Self {
        combine(Cow::Owned(self.value), self.edge, operator, other)
    }

    /// [`Self::combine`] on a node that stays.
    pub(crate) fn combined(&self, operator: Operator, other: &Self) -> Self {
        combine(Cow::Borrowed(&self.value), self.edge(), operator, other)
    }

    /// A constant of rank 0 in this node's precision, which is real if `number` is.
    pub(crate) fn number(&self, number: impl Into<Complex64>) -> Self {
        let number = number.into();
        let kind = if number.im.is_zero() { self.kind().real() } else { self.kind().complex() };
        Value::uniform(kind, &[], number).into()
    }

    pub(crate) fn scaled(self, factor: impl Into<Complex64>) -> Self {
        let factor = factor.into();
        if factor == Complex64::ONE {
            return self;
        }
        let factor = self.number(factor);
        self * &factor
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident),*) => {$(
        impl $Trait<&Node> for Node {
            type Output = Node;

            #[inline]
            fn $method(self, other: &Node) -> Node {
                self.combine(Operator::$Trait, other)
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Node {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Function::Neg)
    }
}

struct Arithmetic {
    operator: Operator,
    /// Both factors of a product; the result and the divisor of a quotient.
    kept: [Option<Value>; 2],
}

impl Partials for Arithmetic {
    const INPUTS: usize = 2;

    fn is_linear(&self) -> bool {
        matches!(self.operator, Operator::Add | Operator::Sub)
    }

    fn times(&self, input: usize, factor: Node, point: Point<'_>) -> Node {
        let kept = |place: usize| self.kept[place].as_ref().expect("it was kept for this input");
        match (self.operator, input) {
            (Operator::Add, _) | (Operator::Sub, 0) => factor,
            (Operator::Sub, _) => -factor,
            (Operator::Mul, _) => factor * &point.input(1 - input, kept(1 - input)),
            (divide, 0) => factor.combine(divide, &point.input(1, kept(1))),
            (divide, _) => {
                (factor * &point.output(kept(0))).combine(divide, &-point.input(1, kept(1)))
            }
        }
    }
}
