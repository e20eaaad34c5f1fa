//! From labels and extents to a pairwise order. Nothing here sees an array.

use std::ops::Range;

/// Two tensors to contract. Inputs are numbered from 0, and result `k` has number `inputs + k`.
pub(crate) type Pair = [usize; 2];

/// What the user has fixed about the order of one product.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// Parentheses: each range of inputs becomes one tensor before it meets any other input.
    /// Ranges nest or are disjoint.
    pub groups: Vec<Range<usize>>,
    /// Labels to sum first to last, as far as the groups allow. The search decides the rest.
    pub labels: Vec<usize>,
    /// A finished, valid order. It overrides the other two.
    pub pairs: Option<Vec<Pair>>,
}

/// The order that the front ends use: `inputs.len() - 1` pairs.
///
/// `extents` is indexed by label. A label may repeat within an input or within the output.
pub(crate) fn choose(
    inputs: &[&[usize]],
    _output: &[usize],
    _extents: &[usize],
    constraints: &Constraints,
) -> Vec<Pair> {
    let n = inputs.len();
    let left_to_right = |k| [if k == 1 { 0 } else { n + k - 2 }, k];
    (constraints.pairs.clone()).unwrap_or_else(|| (1..n).map(left_to_right).collect())
}
