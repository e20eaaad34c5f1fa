//! Writes through a window: assignment, concatenation, and the scatter that is a view's adjoint.

use std::sync::Arc;

use tensorops::Error;

use crate::graph::{Edge, Node, Pull, Push, Rule};
use crate::value::{Form, Kind, Value, Window};

const OLD: usize = 0;
const SOURCE: usize = 1;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Add,
    Replace,
    /// Replaces elements that were never written, and so have no gradient to stop.
    Fill,
}

/// Whether so many elements are a small part of a value that was made by writing into another.
pub(super) fn is_piece_of(whole: &Edge, len: usize) -> bool {
    let is_written = whole.is_made_by::<Written>() || whole.is_made_by::<super::points::Put>();
    is_written && len <= whole.form().len / 4
}

impl Node {
    /// Lays this node out as `base` and writes `source` through `window`, in place where it can.
    pub(crate) fn write(&mut self, base: &Arc<Form>, window: Window, source: &Self, mode: Mode) {
        self.value.own_as(base);
        self.value.write(&window, &source.value, mode == Mode::Add);
        self.edge = Edge::record(&self.value, [self.edge.take(), source.edge()], || Written {
            window,
            mode,
        });
    }

    /// Adds this node to a sum that is laid out as `base`, through `window`.
    pub(super) fn scatter(self, sum: &mut Option<Self>, base: &Arc<Form>, window: &Window) {
        let (form, window) = (&window.form, window.clone());
        if let Some(sum) = sum {
            return sum.write(base, window, &self, Mode::Add);
        }
        let covers = form.len == base.len && !form.repeats();
        if covers && form.dense && self.value.form().places_like(form) {
            // Every number is where it belongs already.
            let mut value = self.value;
            value.window.form = Arc::clone(base);
            value.window.conj ^= window.conj;
            *sum = Some(Self::record(value, [None, self.edge], |_| Written {
                window,
                mode: Mode::Fill,
            }));
        } else {
            let start = if covers { Value::unwritten } else { Value::zeroed };
            sum.insert(start(Arc::clone(base)).into()).write(base, window, &self, Mode::Fill);
        }
    }

    /// A row-major result that `parts` fill, each through the window that `place` gives for it.
    pub(crate) fn joined(
        kind: Kind,
        shape: &[usize],
        parts: &[Self],
        place: impl Fn(&Window, usize) -> Window,
    ) -> Self {
        let form = Form::row_major(kind, shape);
        let (mut whole, window) =
            (Self::from(Value::unwritten(Arc::clone(&form))), Arc::clone(&form).into());
        for (number, part) in parts.iter().enumerate() {
            whole.write(&form, place(&window, number), part, Mode::Fill);
        }
        whole
    }
}

struct Written {
    /// On the dense form of the result.
    window: Window,
    mode: Mode,
}

impl Written {
    fn zeros(&self) -> Node {
        Value::zeros_like(&self.window.form).into()
    }
}

impl Rule for Written {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let base = &Arc::clone(&pull.output_forms()[0]);
        let mut g = pull.cotangent().stored(|g| g.into_form(base));
        if pull.wants(SOURCE) {
            let part = g.through(base, &self.window);
            // A view would share the buffer, and each earlier write would have to copy all of it.
            let written_again = pull.wants(OLD) && self.mode != Mode::Fill;
            pull.add(SOURCE, if written_again { part.stored(|part| part.copied()) } else { part });
        }
        if pull.wants(OLD) {
            if self.mode == Mode::Replace {
                g.write(base, self.window.clone(), &self.zeros(), Mode::Replace);
            }
            pull.add(OLD, g);
        }
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        let mut whole =
            push.tangent(OLD).unwrap_or_else(|| Value::zeroed(Arc::clone(push.form)).into());
        let source = push.tangent(SOURCE).unwrap_or_else(|| self.zeros());
        whole.write(push.form, self.window.clone(), &source, self.mode);
        Some(whole)
    }
}
