//! Keeps some entries, and sets the others to zero whatever they hold.

use tensorops::Error;
use tensorops::num_traits::Zero;

use crate::graph::{Node, Pull, Push, Rule};
use crate::value::{Value, dispatch};

impl Node {
    /// This node where `mask`, which broadcasts with it, is not zero. Unlike a product, it drops NaN.
    pub(crate) fn only_where(self, mask: &Value) -> Self {
        let (kind, own) = (self.kind(), std::borrow::Cow::Owned(self.value));
        let sizes = Self::from(mask.clone()).abs().cast(kind).value;
        let value = dispatch!(kind, F => {
            Value::zip(own, &sizes, |x: F, size: F| if size.is_zero() { size } else { x })
        });
        Self::record(value, [self.edge], |_| Masked(mask.clone()))
    }
}

struct Masked(Value);

impl Rule for Masked {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let part = pull.cotangent().only_where(&self.0);
        pull.add(0, part);
        Ok(())
    }

    fn push(&self, push: &mut Push<'_>) -> Option<Node> {
        Some(push.tangent(0)?.only_where(&self.0))
    }
}
