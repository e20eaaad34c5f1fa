//! Keeps some entries, and sets the others to zero whatever they hold.

use tensorops::Error;
use tensorops::num_traits::{One, Zero};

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

    /// A real constant: one where this node is zero, and zero elsewhere.
    pub(crate) fn where_zero(&self) -> Self {
        let sizes = self.detached().abs().value;
        dispatch!(sizes.kind(), F => sizes.map(|x: F| if x.is_zero() { F::one() } else { F::zero() })).into()
    }

    /// This part of a cotangent, without the entries that the result of the sweep does not read.
    #[inline]
    pub(super) fn only_read(self, pull: &Pull<'_>) -> Self {
        match pull.reads(0) {
            Some(reads) => self.only_where(&reads.value),
            None => self,
        }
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
