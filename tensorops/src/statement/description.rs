//! The constant part of a flat sum of products, which each call site keeps in a `static`.

use std::ops::Range;

use crate::notation::{Equation, Formula, Indexed, Key, Name, Term};
use crate::order::Constraints;
use crate::scalar::Scalar;
use crate::storage::{Storage, Sum, Weight};

/// An [`Equation`] that can be a constant. Its address identifies the call site's plans.
pub struct Description {
    pub labels: &'static [&'static str],
    pub output: Tensor,
    pub terms: &'static [Product],
}

/// A tensor's source text, its label numbers, and whether it enters conjugated.
pub struct Tensor(pub &'static str, pub &'static [usize], pub bool);

/// One term, with what the user fixed about its order.
pub struct Product {
    pub operands: &'static [Tensor],
    pub groups: &'static [Range<usize>],
    pub order: &'static [usize],
}

impl Tensor {
    fn indexed(&self) -> Indexed {
        let &Self(name, labels, conj) = self;
        Indexed { name: Name::Text(name), labels: labels.into(), conj }
    }
}

impl Description {
    #[inline]
    pub(super) fn with_sum<K: Storage, T: Scalar, R>(
        &'static self,
        operands: &[K::Ref<'_, T>],
        weights: &[Weight<'_, K::Coefficient<T>>],
        then: impl FnOnce(&Sum<'_, '_, K, T>) -> R,
    ) -> R {
        let formula = Formula {
            key: Key { source: std::ptr::from_ref(self).addr(), text: &[] },
            build: &|_| Ok(self.equation()),
        };
        then(&Sum { formula, operands, weights })
    }

    #[inline(never)]
    fn equation(&self) -> Equation {
        let (mut operands, mut terms) = (Vec::new(), Vec::new());
        for product in self.terms {
            let first = operands.len();
            operands.extend(product.operands.iter().map(Tensor::indexed));
            terms.push(Term {
                operands: first..operands.len(),
                order: Constraints {
                    groups: product.groups.to_vec(),
                    labels: product.order.to_vec(),
                    ..Constraints::default()
                },
            });
        }
        Equation {
            labels: self.labels.iter().copied().map(Name::Text).collect(),
            operands,
            output: self.output.indexed(),
            terms,
        }
    }
}
