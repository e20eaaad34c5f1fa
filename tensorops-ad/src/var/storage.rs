//! How `Var`s join `tensor!`, `einsum` and the primitives.

use ndarray::{Dimension, Ix0};
use smallvec::SmallVec;
use tensorops::internal::stepwise;
use tensorops::statement::OwnsElements;
use tensorops::storage::{
    Accept, Coefficient, Host, Input, IntoCoefficient, Join, Layout, Lifetime, Operand, Output,
    Storage, Sum, Target, View, Weight,
};
use tensorops::{Context, Error, Holds, Scalar};

use super::Var;
use super::mutable::Place;
use super::operators::constant;
use crate::failure::refuse;
use crate::graph::Node;
use crate::rules::{Read, Scale};
use crate::value::{Elements, Form, Kind, Source, Value, narrow, widen};

/// The storage of [`Var`]s.
#[derive(Clone, Copy, Debug)]
pub struct Graph;

/// An alpha or a beta.
#[derive(Clone)]
pub enum Factor<T> {
    Number(T),
    /// Of rank 0, with a number of `T` or `T::Real`.
    Tracked(Node),
}

impl<T: Scalar> Factor<T> {
    fn of(node: Node) -> Self {
        if node.is_tracked() {
            Self::Tracked(node)
        } else {
            Self::Number(narrow(node.value.first()))
        }
    }

    /// The number, unless it is tracked.
    fn untracked(&self) -> Option<T> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Tracked(_) => None,
        }
    }

    /// As a beta, whether it needs the target's old value.
    fn reads(&self) -> bool {
        self.untracked() != Some(T::zero())
    }

    fn into_node(self) -> Node {
        match self {
            Self::Number(number) => constant(number),
            Self::Tracked(node) => node,
        }
    }

    #[inline]
    fn into_scale(self) -> Scale {
        match self {
            Self::Number(number) => Scale::Number(widen(number)),
            Self::Tracked(node) => Scale::Tracked(node),
        }
    }
}

impl<T: Scalar> Coefficient<T> for Factor<T> {
    fn constant(value: T) -> Self {
        Self::Number(value)
    }

    fn sum(a: Self, b: Self) -> Self {
        match (a, b) {
            (Self::Number(a), Self::Number(b)) => Self::Number(a + b),
            (a, b) => Self::Tracked(a.into_node() + &b.into_node()),
        }
    }

    fn product(a: Self, b: Self) -> Self {
        match (a, b) {
            (Self::Number(a), Self::Number(b)) => Self::Number(a * b),
            (Self::Number(one), other) | (other, Self::Number(one)) if one == T::one() => other,
            (a, b) => Self::Tracked(a.into_node() * &b.into_node()),
        }
    }

    fn quotient(a: Self, b: Self) -> Self {
        match (a, b) {
            (Self::Number(a), Self::Number(b)) => Self::Number(a.quotient(b)),
            (a, b) => Self::Tracked(a.into_node() / &b.into_node()),
        }
    }

    fn conjugate(a: Self) -> Self {
        match a {
            Self::Number(number) => Self::Number(number.conj()),
            Self::Tracked(node) => Self::Tracked(node.conj()),
        }
    }

    fn number(a: &Self) -> Option<T> {
        Some(match a {
            Self::Number(number) => *number,
            Self::Tracked(node) => narrow(node.value.first()),
        })
    }
}

impl<T: Scalar> From<Var<T, Ix0>> for Factor<T> {
    fn from(scalar: Var<T, Ix0>) -> Self {
        Self::of(scalar.node)
    }
}

impl<T: Scalar + Holds<S>, S: Scalar> IntoCoefficient<Graph, T> for Var<S, Ix0> {
    fn into_coefficient(self) -> Factor<T> {
        Factor::of(self.node)
    }
}

impl<T: Scalar + Holds<S>, S: Scalar> IntoCoefficient<Graph, T> for &Var<S, Ix0> {
    fn into_coefficient(self) -> Factor<T> {
        Factor::of(self.node.clone())
    }
}

/// A sum with nothing tracked in it, which runs whole as on plain arrays.
struct Constant<'r, T> {
    operands: SmallVec<[View<'r, T>; 8]>,
    weights: SmallVec<[Weight<'r, T>; 4]>,
}

impl<'r, T: Scalar> Constant<'r, T> {
    /// A conjugated view has no plain form, so it goes step by step too, and records nothing there.
    #[inline]
    fn of(sum: &Sum<'_, 'r, Graph, T>) -> Option<Self> {
        if sum.operands.iter().any(|operand| operand.edge.is_some() || operand.source.conj()) {
            return None;
        }
        let weights = sum.weights.iter().map(|weight| {
            weight.alpha.untracked().filter(|_| weight.unfolded.is_empty()).map(Weight::new)
        });
        Some(Self {
            weights: weights.collect::<Option<_>>()?,
            operands: sum.operands.iter().map(|operand| operand.source.view()).collect(),
        })
    }

    fn sum<'a>(&'a self, like: &Sum<'a, '_, Graph, T>) -> Sum<'a, 'r, Host, T> {
        Sum { formula: like.formula, operands: &self.operands, weights: &self.weights }
    }
}

static STEPWISE: stepwise::Compiled = stepwise::Compiled::new::<Graph>();

fn primitive<T: Scalar>(
    c: Output<'_, Place<'_>, Factor<T>>,
    operands: &[Input<'_, Read<'_>>],
    context: &mut Context,
) -> Result<(), Error> {
    let (reads, scales) = (c.beta.reads(), [c.alpha.into_scale(), c.beta.into_scale()]);
    c.tensor.update(reads, |node| node.contract_scaled(c.labels, scales, operands, context))
}

// A node owns its numbers for as long as any rule reads them. So no allocation is temporary and
// freeing one only lets go of it, whatever workspace the context has.
impl Storage for Graph {
    type Ref<'a, T: Scalar> = Read<'a>;
    type Mut<'a, T: Scalar> = Place<'a>;
    type Owned<T: Scalar> = Node;
    type Tensor<T: Scalar, D: Dimension> = Var<T, D>;
    type Number<T: Scalar> = Var<T, Ix0>;
    type Coefficient<T: Scalar> = Factor<T>;

    fn layout<'a, T: Scalar>(a: &'a Self::Ref<'_, T>) -> Layout<'a> {
        a.source.layout()
    }

    fn target_layout<'a, T: Scalar>(c: &'a Self::Mut<'_, T>) -> Layout<'a> {
        c.layout()
    }

    fn alloc<T: Scalar>(shape: &[usize], _: Lifetime) -> Result<Node, Error> {
        crate::value::count(shape)?;
        Value::try_unwritten(Form::row_major(Kind::of::<T>(), shape)).map(Node::from)
    }

    fn read<T: Scalar>(tensor: &Self::Owned<T>) -> Self::Ref<'_, T> {
        tensor.read()
    }

    fn write<T: Scalar>(tensor: &mut Self::Owned<T>) -> Self::Mut<'_, T> {
        tensor.into()
    }

    fn reshape<T: Scalar>(tensor: Node, shape: &[usize]) -> Node {
        // The result is a variable in its own right, not a view of one that the user could name.
        tensor.reshape(shape).unviewed()
    }

    fn finish<T: Scalar, D: Dimension>(tensor: Node) -> Var<T, D> {
        Var::from_node(tensor)
    }

    fn trace<T: Scalar>(
        c: Output<'_, Self::Mut<'_, T>, Factor<T>>,
        a: Input<'_, Self::Ref<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        primitive(c, &[a], context)
    }

    fn contract<T: Scalar>(
        c: Output<'_, Self::Mut<'_, T>, Factor<T>>,
        a: Input<'_, Self::Ref<'_, T>>,
        b: Input<'_, Self::Ref<'_, T>>,
        context: &mut Context,
    ) -> Result<(), Error> {
        primitive(c, &[a, b], context)
    }

    fn scalar<T: Scalar>(a: Self::Ref<'_, T>) -> Result<Var<T, Ix0>, Error> {
        let shape = a.source.layout().shape;
        if !shape.is_empty() {
            refuse!(Shape, "a scalar has rank 0, but the shape is {shape:?}");
        }
        Ok(Var::from_node(a.to_node()?.cast(Kind::of::<T>())))
    }

    fn divide_elements<T: Scalar>(
        dividend: Option<&Node>,
        divisor: &mut Node,
    ) -> Result<(), Error> {
        *divisor = dividend.map_or_else(|| constant(T::one()), Node::clone) / divisor;
        Ok(())
    }

    fn exponents<T: Scalar>(
        a: Self::Ref<'_, T>,
        context: &mut Context,
    ) -> Result<Option<[i32; 2]>, Error> {
        Host::exponents(a.source.view::<T>(), context)
    }

    fn run_sliced<T: Scalar>(
        runner: &mut tensorops::Runner<'_>,
        operands: &[Self::Ref<'_, T>],
    ) -> Result<Node, Error> {
        Node::run_sliced::<T>(runner, operands)
    }

    fn assign<T: Scalar>(
        target: &mut Self::Mut<'_, T>,
        beta: Factor<T>,
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<(), Error> {
        target.update(beta.reads(), |node| {
            let in_place = !node.is_tracked() && node.value.is_writable();
            let number = beta.untracked().filter(|_| in_place);
            match number.and_then(|beta| Some((beta, Constant::of(sum)?))) {
                Some((beta, plain)) => {
                    Host::assign(&mut node.value.as_target(), beta, &plain.sum(sum), context)
                }
                None => {
                    (STEPWISE.of::<Self, T>().assign)(&mut Place::from(node), beta, sum, context)
                }
            }
        })
    }

    fn create<T: Scalar>(
        lifetime: Lifetime,
        sum: &Sum<'_, '_, Self, T>,
        context: &mut Context,
    ) -> Result<Node, Error> {
        let Some(plain) = Constant::of(sum) else {
            return (STEPWISE.of::<Self, T>().create)(lifetime, sum, context);
        };
        let (numbers, shape) =
            Host::create(Lifetime::Temporary, &plain.sum(sum), context)?.into_parts();
        Ok(Value::new(Elements::of(numbers), Form::row_major(Kind::of::<T>(), &shape).into())
            .into())
    }
}

impl Accept<Host> for Graph {
    fn accept<'a, T: Scalar>(operand: <Host as Storage>::Ref<'a, T>) -> Self::Ref<'a, T> {
        Read { source: Source::of(operand), edge: None }
    }
}

impl Join<Host> for Graph {
    type Output = Self;
}

impl Join<Graph> for Host {
    type Output = Graph;
}

impl<A: Scalar, D: Dimension> Operand for Var<A, D> {
    type Storage = Graph;
    type Elem = A;
    type Dim = D;

    fn as_operand<T: Scalar>(&self) -> <Graph as Storage>::Ref<'_, T> {
        self.node.read()
    }
}

impl<A: Scalar, D: Dimension> Target for Var<A, D> {
    fn as_target(&mut self) -> Place<'_> {
        self.node_mut().into()
    }
}

impl<T, D> OwnsElements for Var<T, D> {}
