//! The settings of one reverse sweep, and what it carries beside the gradient.

use fastrand::Rng;

use super::{Branch, Node};

/// What the cotangents of a sweep stand for. Every channel runs through the same rules.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Channel {
    Gradient,
    /// The gradient of what rules have assumed to stay zero. See [`super::Assumption`].
    Doubt,
    /// How large `Doubt` may be and still be rounding.
    Tolerance,
    /// NaN at each entry that the result reads, and zero at the others.
    Reads,
}

/// How much a sweep leaves unassumed. Each level includes those before it, and costs time or digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Care {
    Quick,
    /// Rules take limits where a quotient is 0 / 0. The sweep is recorded for that.
    Limits,
    /// Rules divide by small gaps, where they had taken the dividend to stay zero.
    SmallGaps,
    /// The same for gaps so small that the quotient keeps few digits.
    TinyGaps,
    /// No sweep has this much care: what needs it is an error.
    Never,
}

/// The second run of a checkpoint's closure, within which a sweep is nested.
pub(crate) struct Rerun<'a> {
    /// The results of this run.
    pub inner: &'a [Node],
    /// Those of the first, on which the cotangents depend.
    pub outer: &'a [Node],
    pub within: Option<&'a Rerun<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sweep<'a> {
    /// Whether the cotangents can be differentiated again.
    pub recording: bool,
    pub channel: Channel,
    pub care: Care,
    /// Whether assumptions are checked.
    pub checks: bool,
    /// Whether the cotangents, if recorded, show all that they depend on, as a limit needs.
    pub allows_limits: bool,
    /// What [`SideChannels::terms`] and [`SideChannels::first_size`] start from.
    pub terms: f64,
    pub first_size: f64,
    /// Whether `terms` grows to those of each contraction, until `first_size` is set or a closure is met.
    pub measures: bool,
    /// Whether it checks only the assumptions that are [`super::Checked::Alone`].
    pub checks_alone: bool,
    /// Whether it repeats a sweep to see what rounding does. Rules then disturb what earlier sweeps left them.
    pub is_repeat: bool,
    /// See [`super::History::has_copies`].
    pub has_copies: bool,
    pub rerun: Option<&'a Rerun<'a>>,
    pub branch: Option<&'a Branch>,
    /// Whether one of its targets lies behind another.
    pub has_nested_targets: bool,
}

impl Sweep<'_> {
    /// For a graph whose rules assume nothing.
    pub const fn plain(recording: bool) -> Self {
        Self {
            recording,
            channel: Channel::Gradient,
            care: Care::Quick,
            checks: false,
            allows_limits: false,
            terms: 0.0,
            first_size: 0.0,
            measures: false,
            is_repeat: false,
            checks_alone: false,
            has_copies: false,
            rerun: None,
            branch: None,
            has_nested_targets: false,
        }
    }
}

/// The other channels of a sweep of gradients. Each has a cotangent for each slot, or is still empty.
pub(super) struct SideChannels {
    pub doubts: Vec<Option<Node>>,
    pub tolerances: Vec<Option<Node>>,
    pub reads: Vec<Option<Node>>,
    /// What to say if the doubts prove true, and the care that would make each needless.
    pub assumed: Vec<(&'static str, Care)>,
    /// The size of the first derivative by a decomposition's vectors that the sweep met, or of `terms` then. 0 before.
    pub first_size: f64,
    /// The size of the terms that the result is a sum of, as far as the sweep has seen them. Where the result
    /// is stationary, cotangents are only the rounding of those, and their own size says nothing.
    pub terms: f64,
    /// The error if rounding proves to have grown, where a rule fears that.
    pub feared: Option<&'static str>,
    /// Whether an assumption has asked to be checked alone.
    pub wants_check_alone: bool,
    pub slots: usize,
    pub rng: Rng,
}

impl SideChannels {
    #[inline]
    pub fn new(slots: usize) -> Self {
        let (doubts, tolerances, reads) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            doubts,
            tolerances,
            reads,
            assumed: Vec::new(),
            first_size: 0.0,
            wants_check_alone: false,
            terms: 0.0,
            feared: None,
            slots,
            rng: Rng::with_seed(0),
        }
    }

    pub fn slots_of(&mut self, channel: Channel) -> &mut Vec<Option<Node>> {
        match channel {
            Channel::Doubt => &mut self.doubts,
            Channel::Tolerance => &mut self.tolerances,
            Channel::Reads => &mut self.reads,
            Channel::Gradient => unreachable!("it is not a side channel"),
        }
    }

    /// A channel's cotangent in a slot, to add to.
    pub fn slot(&mut self, channel: Channel, slot: usize) -> &mut Option<Node> {
        let count = self.slots;
        let slots = self.slots_of(channel);
        slots.resize(count, None);
        &mut slots[slot]
    }

    pub fn note(&mut self, assumed: (&'static str, Care)) {
        if !self.assumed.contains(&assumed) {
            self.assumed.push(assumed);
        }
    }
}
