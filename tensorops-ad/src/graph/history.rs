//! What lies behind a vertex, so that nobody has to walk the graph to find out.

/// A vertex has its own rule's history, joined with that of each input.
#[derive(Clone, Copy, Default)]
pub(crate) struct History {
    /// A rule looks at the numbers of its cotangents, so it cannot be transposed at zero.
    pub branches: bool,
    /// A rule has a derivative that may be infinite.
    pub may_be_singular: bool,
    /// Such a rule is at a point where its value is finite, but a higher derivative may not be.
    pub is_near_pole: bool,
    /// `abs` or `norm` is at 0.
    pub has_kink: bool,
    /// So is a recorded gradient, whose own derivative needs a [`super::Branch`].
    pub has_kinked_gradient: bool,
    /// Part of the computation is inside a closure, and is not in this graph.
    pub has_closure: bool,
    /// A leaf may be differentiated twice, as that of forward mode may.
    pub second_order: bool,
    /// A leaf is sure to be.
    pub is_for_hessian: bool,
    /// A decomposition is there twice, from both runs of a checkpoint.
    pub has_copies: bool,
    /// A rule has taken a limit, whose own derivative is not known.
    pub has_limit: bool,
    /// A decomposition has kept zeros beyond its cut, because a leaf can move them.
    pub is_padded: bool,
    /// It has made them short, so that their partners' derivatives are long.
    pub has_short_padding: bool,
    /// How many decompositions along one chain searched the whole graph for such a leaf in vain.
    pub searches: u8,
}

impl History {
    pub const BRANCHES: Self = Self {
        branches: true,
        may_be_singular: false,
        is_near_pole: false,
        has_kink: false,
        has_kinked_gradient: false,
        has_closure: false,
        second_order: false,
        is_for_hessian: false,
        has_copies: false,
        has_limit: false,
        is_padded: false,
        has_short_padding: false,
        searches: 0,
    };

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self {
            branches: self.branches | other.branches,
            may_be_singular: self.may_be_singular | other.may_be_singular,
            is_near_pole: self.is_near_pole | other.is_near_pole,
            has_kink: self.has_kink | other.has_kink,
            has_kinked_gradient: self.has_kinked_gradient | other.has_kinked_gradient,
            has_closure: self.has_closure | other.has_closure,
            second_order: self.second_order | other.second_order,
            is_for_hessian: self.is_for_hessian | other.is_for_hessian,
            has_copies: self.has_copies | other.has_copies,
            has_limit: self.has_limit | other.has_limit,
            is_padded: self.is_padded | other.is_padded,
            has_short_padding: self.has_short_padding | other.has_short_padding,
            searches: self.searches.max(other.searches),
        }
    }
}
