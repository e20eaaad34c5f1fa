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
    /// The size of what is differentiated, or 0 if it is not known. Where that is stationary, cotangents
    /// are only its rounding, and their own size says nothing.
    pub result: f64,
    /// Whether `result` grows to the greatest terms before the first decomposition, for a result that cancels to zero.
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
            result: 0.0,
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
    /// See [`super::Pull::growth`].
    pub first_size: f64,
    /// See [`super::Pull::note_terms`].
    pub noted_terms: f64,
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
            noted_terms: 0.0,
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
