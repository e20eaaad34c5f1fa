//! Changes of number type: complex numbers as pairs of reals, and casts.

use tensorops::Error;

use crate::graph::{Node, Pull, Push, Rule};
use crate::value::{Float, Form, Kind, Value, Window, dispatch};

/// `value` through `change`, which every row-major copy allows.
fn reread(value: &Value, change: fn(&Window) -> Option<Window>) -> Value {
    let through = |value: &Value| Some(value.through(change(&value.window)?));
    let copy = || through(&value.copied_into(Form::row_major(value.kind(), value.shape())));
    through(value).or_else(copy).expect("a row-major copy can be reread")
}

impl Node {
    /// Complex numbers as a last axis of two reals.
    pub(crate) fn as_real(&self) -> Self {
        Self::record(reread(&self.value, Window::as_real), [self.edge()], |_| Pairs)
    }

    /// A last axis of two reals as complex numbers.
    pub(crate) fn as_complex(&self) -> Self {
        Self::record(reread(&self.value, Window::as_complex), [self.edge()], |_| Pairs)
    }

    pub(crate) fn imaginary_part(&self) -> Self {
        if self.kind().is_complex() {
            self.as_real().index(self.shape().len(), &[1])
        } else {
            Value::zeros_like(self.value.form()).into()
        }
    }

    /// The nearest numbers of another kind. A real kind takes the real parts, as a view if it can.
    #[inline]
    pub(crate) fn cast(self, kind: Kind) -> Self {
        if self.kind() == kind { self } else { self.converted(kind) }
    }

    fn converted(mut self, kind: Kind) -> Self {
        let value = if self.kind().real() == kind {
            self.value.window.conj = false;
            let pairs = self.value.window.as_real().expect("it is not conjugated");
            self.value.through(pairs.indexed(self.shape().len(), &[0]))
        } else {
            let from = self.kind();
            dispatch!(from, A => dispatch!(kind, B => self.value.map(|x: A| B::narrow(x.widen()))))
        };
        Self::record(value, [self.edge], |_| Cast)
    }
}

/// Either way between complex numbers and pairs: each is the other's adjoint.
struct Pairs;

fn other_reading(node: &Node) -> Node {
    if node.kind().is_complex() { node.as_real() } else { node.as_complex() }
}

impl Rule for Pairs {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let part = other_reading(&pull.cotangent());
        pull.add(0, part);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        Some(other_reading(&push.tangent(0)?))
    }
}

struct Cast;

impl Rule for Cast {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        // `add` casts it back.
        let g = pull.cotangent();
        pull.add(0, g);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        Some(push.tangent(0)?.cast(push.form.kind))
    }
}
