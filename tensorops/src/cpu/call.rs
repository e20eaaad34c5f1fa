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
    pub const ZERO: Self = Self::plain(0.0);
    pub const ONE: Self = Self::plain(1.0);

    /// Zero or one. A call builds these in place, since copies of the constants stall its loads.
    #[inline]
    const fn plain(number: f64) -> Self {
        Self { parts: [number, 0.0], exact: std::ptr::null() }
    }

    #[inline]
    fn of<T: Scalar>(value: &T) -> Self {
        Self { parts: parts(value), exact: std::ptr::from_ref(value).cast() }
    }
}

/// Names one of a call's factors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale(usize);

impl Scale {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);
    pub const BETA: Self = Self(2);

    pub fn alpha(term: usize) -> Self {
        Self(3 + term)
    }
}

/// Invariant: the views and numbers all belong to `element`, and `target` is borrowed mutably.
pub(crate) struct Call<'a> {
    pub(super) operands: &'a [RawView<'a>],
    pub(super) target: Option<RawView<'a>>,
    /// By [`Scale`], as far as the first term's alpha.
    factors: [Factor; 4],
    weights: &'a dyn Alphas,
    pub element: &'static Element,
    pub kernel: Kernel,
}

trait Alphas {
    fn of_term(&self, term: usize) -> Factor;
}

impl<T: Scalar> Alphas for &[Weight<'_, T>] {
    fn of_term(&self, term: usize) -> Factor {
        Factor::of(&self[term].alpha)
    }
}

impl<'a> Call<'a> {
    /// Without a target, the call can only create one.
    #[inline]
    pub fn new<T: Scalar>(
        operands: &'a [View<'a, T>],
        weights: &'a &'a [Weight<'a, T>],
        target: Option<(&'a mut ViewMut<'_, T>, &'a T)>,
        kernel: Kernel,
    ) -> Self {
        Self {
            // SAFETY: `View` is a transparent wrapper of `RawView`.
            operands: unsafe {
                std::slice::from_raw_parts(operands.as_ptr().cast(), operands.len())
            },
            factors: [
                Factor::plain(0.0),
                Factor::plain(1.0),
                target.as_ref().map_or(Factor::plain(0.0), |target| Factor::of(target.1)),
                weights.of_term(0),
            ],
            target: target.map(|target| target.0.0),
            weights,
            element: Element::of::<T>(),
            kernel,
        }
    }

    /// A call that is good for compiling only: its views need not be valid.
    ///
    /// # Safety
    /// No program may run on it.
    pub(super) unsafe fn unrunnable(
        operands: &'a [RawView<'a>],
        (target, beta): (RawView<'a>, Factor),
        element: &'static Element,
        kernel: Kernel,
    ) -> Self {
        const NONE: &[Weight<'_, f64>] = &[];
        Self {
            operands,
            target: Some(target),
            factors: [Factor::ZERO, Factor::ONE, beta, Factor::ONE],
            weights: &NONE,
            element,
            kernel,
        }
    }

    #[inline]
    pub(super) fn factor(&self, scale: Scale) -> Factor {
        self.listed_factor(scale)
            .copied()
            .unwrap_or_else(|| self.weights.of_term(scale.0 - Scale::alpha(0).0))
    }

    /// Any factor but the alpha of a later term.
    #[inline]
    pub(super) fn listed_factor(&self, scale: Scale) -> Option<&Factor> {
        self.factors.get(scale.0)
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
        let [re, im] = self.factors[Scale::BETA.0].parts;
        (re.to_bits() | im.to_bits()) << 1 == 0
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
            for (axis, &extent) in view.layout.shape.iter().enumerate() {
                take(extent);
                take(view.layout.strides.get(axis).map_or(0, |&stride| stride as usize));
            }
        }
    }

    /// All that a program depends on, but for the element type and the equation.
    pub(super) fn signature(&self) -> Box<[usize]> {
        let mut words = Vec::with_capacity(16 * (self.operands.len() + 1));
        self.for_each_word(|word| words.push(word));
        words.into()
    }

    /// # Safety
    /// `signature` must be one that [`signature`](Self::signature) made.
    #[inline(always)]
    pub(super) unsafe fn has_signature(&self, signature: &[usize]) -> bool {
        let mut next = signature.as_ptr();
        // SAFETY: once the lead matches there is a header for each view, and once a header matches
        // there are two words for each axis. By a view's invariant, strides are absent or one an axis.
        unsafe {
            let mut is_next = |word: usize| {
                let known = next.read();
                next = next.add(1);
                known == word
            };
            if !is_next(self.lead()) {
                return false;
            }
            let mut matches = |view: &RawView<'_>| {
                let Layout { shape, strides } = view.layout;
                is_next(Self::header(view))
                    && if strides.is_empty() {
                        shape.iter().all(|&extent| is_next(extent) & is_next(0))
                    } else {
                        (0..shape.len()).all(|axis| {
                            is_next(shape[axis]) && is_next(*strides.get_unchecked(axis) as usize)
                        })
                    }
            };
            for view in self.operands {
                if !matches(view) {
                    return false;
                }
            }
            match &self.target {
                Some(view) => matches(view),
                None => true,
            }
        }
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.element.id.hash(&mut hasher);
        self.for_each_word(|word| hasher.write_usize(word));
        hasher.finish()
    }
}
