//! Views. A view of a view is one window, on the value and in the graph: its cotangent goes straight
//! into the buffer of the tensor at the bottom, at the cost of its own elements.

use std::sync::Arc;

use tensorops::Error;

use super::write::is_piece_of;
use crate::failure::OrPanic;
use crate::graph::{Edge, Node, Pull, Push, Rule};
use crate::value::{Form, Value, Window};

/// The input, laid out as `base`, seen through `window`.
struct Viewed {
    base: Arc<Form>,
    window: Window,
    is_piece: bool,
}

impl Viewed {
    /// An edge as a view of another, or of itself.
    fn of(edge: &Edge) -> (&Edge, &Arc<Form>, Window) {
        match edge.made_by::<Self>() {
            Some((view, input)) => (input, &view.base, view.window.clone()),
            None => (edge, edge.form(), Arc::clone(edge.form()).into()),
        }
    }

    fn record(value: Value, input: Option<Edge>, base: &Arc<Form>, window: Window) -> Node {
        let is_piece = input.as_ref().is_some_and(|input| is_piece_of(input, window.form.len));
        Node::record(value, [input], |_| Self { base: Arc::clone(base), window, is_piece })
    }
}

impl Node {
    /// Later views bypass such a node, so no sweep finds its whole cotangent.
    pub(crate) fn is_view(&self) -> bool {
        self.edge.as_ref().is_some_and(|edge| edge.made_by::<Viewed>().is_some())
    }

    /// The same node, behind a vertex that later views do not bypass.
    pub(crate) fn unviewed(self) -> Self {
        if self.is_view() { Self::arguments(vec![self], |_| true).remove(0) } else { self }
    }

    pub(crate) fn try_view(
        &self,
        change: impl Fn(&Window) -> Result<Window, Error>,
    ) -> Result<Self, Error> {
        let seen = change(&self.value.window)?;
        let value = self.value.part(seen.clone());
        let Some(edge) = &self.edge else {
            return Ok(value.into());
        };
        let (input, base, window) = Viewed::of(edge);
        let own = &self.value.window;
        let same = Arc::ptr_eq(&window.form, &own.form)
            && (window.offset, window.conj) == (own.offset, own.conj);
        let window = if same { seen } else { change(&window)? };
        Ok(Viewed::record(value, Some(input.clone()), base, window))
    }

    pub(crate) fn view(&self, change: impl Fn(&Window) -> Window) -> Self {
        self.try_view(|window| Ok(change(window))).or_panic()
    }

    /// This node, laid out as `base`, seen through `window`.
    pub(super) fn through(&self, base: &Arc<Form>, window: &Window) -> Self {
        let mut value = self.value.clone().into_form(base);
        value.window = Window { offset: value.window.offset + window.offset, ..window.clone() };
        Viewed::record(value, self.edge(), base, window.clone())
    }

    #[inline]
    pub(crate) fn conj(self) -> Self {
        if self.kind().is_complex() { self.view(Window::conjugated) } else { self }
    }

    pub(crate) fn broadcast(self, shape: &[usize]) -> Result<Self, Error> {
        if self.value.form().has_shape(shape) {
            return Ok(self);
        }
        self.try_view(|window| window.broadcast(shape))
    }

    /// Fixes the axes from `first` on at `index`, which is in range.
    pub(crate) fn index(&self, first: usize, index: &[usize]) -> Self {
        self.view(|window| window.indexed(first, index))
    }

    /// Row-major, to a shape of the same size. It copies only if strides cannot say it.
    pub(crate) fn reshape(&self, shape: &[usize]) -> Self {
        let row_major = |shape| Form::row_major(self.kind(), shape);
        let value = match self.value.window.reshaped(shape) {
            Some(window) => self.value.through(window),
            None => {
                self.value.copied_into(row_major(self.shape())).through(row_major(shape).into())
            }
        };
        let Some(edge) = &self.edge else {
            return value.into();
        };
        let (input, base, window) = Viewed::of(edge);
        match window.reshaped(shape) {
            Some(window) => Viewed::record(value, Some(input.clone()), base, window),
            None => Viewed::record(
                value,
                self.edge(),
                &row_major(self.shape()),
                row_major(shape).into(),
            ),
        }
    }
}

impl Rule for Viewed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        g.scatter(pull.sum(0).0, &self.base, &self.window);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        let part = push.tangent(0)?.through(&self.base, &self.window);
        // A view would share the buffer, and the next write would have to copy all of it.
        Some(if self.is_piece { part.stored(|part| part.copied()) } else { part })
    }

    fn goes_with_its_input(&self) -> bool {
        self.is_piece
    }
}
