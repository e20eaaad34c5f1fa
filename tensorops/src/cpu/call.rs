//! One call's tensors and numbers, with the element type erased.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::element::{Element, parts};
use super::machine::Kernel;
use super::view::{RawView, View, ViewMut};
use crate::scalar::Scalar;
use crate::storage::{Layout, Weight};

/// An alpha or a beta.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    /// For the tuned kernels: the real and imaginary part.
    pub parts: [f64; 2],
    /// For the general kernel: the number in the call's type, or null if it is the 0 or 1 of `parts`.
    pub exact: *const u8,
}

impl Factor {
    pub const ZERO: Self = Self {
        parts: [0.0; 2],
        exact: std::ptr::null(),
    };
    pub const ONE: Self = Self {
        parts: [1.0, 0.0],
        exact: std::ptr::null(),
    };

    #[inline]
    fn of<T: Scalar>(value: &T) -> Self {
        Self {
            parts: parts(value),
            exact: std::ptr::from_ref(value).cast(),
        }
    }
}

/// Invariant: the views and numbers all belong to `element`, and `target` is borrowed mutably.
pub(crate) struct Call<'a> {
    pub(super) operands: &'a [RawView<'a>],
    pub(super) target: Option<RawView<'a>>,
    pub(super) beta: Factor,
    /// The first term's alpha, ready for the usual statement of one term.
    first_alpha: Factor,
    weights: &'a dyn Alphas,
    pub element: &'static Element,
    pub kernel: Kernel,
}

trait Alphas {
    fn of_term(&self, term: usize) -> Factor;
}

impl<T: Scalar> Alphas for &[Weight<T>] {
    fn of_term(&self, term: usize) -> Factor {
        Factor::of(&self[term].alpha)
    }
}

impl<'a> Call<'a> {
    /// Without a target, the call can only create one.
    #[inline]
    pub fn new<T: Scalar>(
        operands: &'a [View<'a, T>],
        weights: &'a &'a [Weight<T>],
        target: Option<(&'a mut ViewMut<'_, T>, &'a T)>,
        kernel: Kernel,
    ) -> Self {
        Self {
            // SAFETY: `View` is a transparent wrapper of `RawView`.
            operands: unsafe {
                std::slice::from_raw_parts(operands.as_ptr().cast(), operands.len())
            },
            beta: target
                .as_ref()
                .map_or(Factor::ZERO, |target| Factor::of(target.1)),
            target: target.map(|target| target.0.0),
            first_alpha: weights.of_term(0),
            weights,
            element: Element::of::<T>(),
            kernel,
        }
    }

    /// A call that overwrites its target, good for compiling only: its views need not be valid.
    pub(super) fn unrunnable(
        operands: &'a [RawView<'a>],
        target: RawView<'a>,
        element: &'static Element,
        kernel: Kernel,
    ) -> Self {
        const NONE: &[Weight<f64>] = &[];
        Self {
            operands,
            target: Some(target),
            beta: Factor::ZERO,
            first_alpha: Factor::ONE,
            weights: &NONE,
            element,
            kernel,
        }
    }

    #[inline]
    pub(super) fn alpha(&self, term: usize) -> Factor {
        if term == 0 {
            self.first_alpha
        } else {
            self.weights.of_term(term)
        }
    }

    pub fn layouts(&self) -> impl Iterator<Item = Layout<'a>> {
        self.operands.iter().map(|view| view.layout)
    }

    pub fn target(&self) -> Option<Layout<'a>> {
        self.target.map(|view| view.layout)
    }

    /// One word for what a view has beside its extents and strides.
    #[inline]
    fn header(view: &RawView<'_>) -> usize {
        view.layout.shape.len() << 2
            | usize::from(view.layout.strides.is_empty()) << 1
            | usize::from(view.real)
    }

    /// Whether a float target's old value goes unread.
    #[inline]
    pub(super) fn overwrites(&self) -> bool {
        self.beta.parts == [0.0; 2]
    }

    #[inline]
    fn lead(&self) -> usize {
        self.operands.len() << 8
            | (self.kernel as usize) << 2
            | usize::from(self.overwrites()) << 1
            | usize::from(self.target.is_some())
    }

    fn for_each_word(&self, mut take: impl FnMut(usize)) {
        take(self.lead());
        for view in self.operands.iter().chain(&self.target) {
            take(Self::header(view));
            view.layout.shape.iter().for_each(|&extent| take(extent));
            view.layout
                .strides
                .iter()
                .for_each(|&stride| take(stride as usize));
        }
    }

    /// All that a program depends on, but for the element type and the equation.
    pub(super) fn signature(&self) -> Box<[usize]> {
        let mut words = Vec::with_capacity(16 * (self.operands.len() + 1));
        self.for_each_word(|word| words.push(word));
        words.into()
    }

    #[inline]
    pub(super) fn has_signature(&self, signature: &[usize]) -> bool {
        let mut words = signature.iter();
        let mut next_is = |word: usize| words.next() == Some(&word);
        if !next_is(self.lead()) {
            return false;
        }
        let mut matches = |view: &RawView<'_>| {
            next_is(Self::header(view))
                && view.layout.shape.iter().all(|&extent| next_is(extent))
                && view
                    .layout
                    .strides
                    .iter()
                    .all(|&stride| next_is(stride as usize))
        };
        self.operands.iter().all(&mut matches) && self.target.as_ref().is_none_or(matches)
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.element.id.hash(&mut hasher);
        self.for_each_word(|word| hasher.write_usize(word));
        hasher.finish()
    }
}
