//! Index lists, point lists and masks, and the scatter that is their adjoint.

use std::sync::Arc;

use tensorops::Error;

use super::write::is_piece_of;
use crate::graph::{Edge, Node, Pull, Push, Rule};
use crate::value::{Form, Points, Value};

impl Node {
    pub(crate) fn take(&self, points: impl Into<Arc<Points>>) -> Self {
        let points = points.into();
        Self::record(points.read(&self.value), [self.edge()], |list| {
            let is_piece =
                self.edge.as_ref().is_some_and(|whole| is_piece_of(whole, list.form().len));
            Taken { points, is_piece }
        })
    }

    /// Adds this list to a sum, which starts as zeros in `form`, at `points`.
    fn put(self, (sum, form): (&mut Option<Self>, &Arc<Form>), points: &Arc<Points>) {
        let sum = sum.get_or_insert_with(|| Value::zeroed(Arc::clone(form)).into());
        sum.value.own_as(form);
        points.add(&mut sum.value, self.value);
        sum.edge =
            Edge::record(&sum.value, [sum.edge.take(), self.edge], || Put(Arc::clone(points)));
    }
}

struct Taken {
    points: Arc<Points>,
    is_piece: bool,
}

impl Rule for Taken {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        pull.cotangent().put(pull.sum(0), &self.points);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        Some(push.tangent(0)?.take(Arc::clone(&self.points)))
    }

    fn goes_with_its_input(&self) -> bool {
        self.is_piece
    }
}

/// Its inputs are the old sum and the list.
pub(super) struct Put(Arc<Points>);

impl Rule for Put {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = pull.cotangent();
        if pull.wants(1) {
            pull.add(1, g.take(Arc::clone(&self.0)));
        }
        pull.add(0, g);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        let mut sum = push.tangent(0);
        if let Some(list) = push.tangent(1) {
            list.put((&mut sum, push.form), &self.0);
        }
        sum
    }
}
