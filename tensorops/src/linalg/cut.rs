//! Which values a decomposition keeps.

use crate::error::{Error, refuse};

/// A multiplet is left out whole only if that loses at most this share of the weight that the limits allow.
const MAX_SHARE_FOR_MULTIPLET: f64 = 0.25;
/// A cut with no rank has room for this many values when it keeps zeros for a derivative, so that a deep
/// circuit cannot double its bonds without end.
const ROOM_WITHOUT_RANK: usize = 256;

/// Where to cut a spectrum.
///
/// The default is no cut: the whole decomposition, with eigenvalues in ascending order. With any limit
/// or option, values are ordered by decreasing magnitude, and the numerical zeros are dropped. At least
/// one value is kept, unless the tensor is empty.
///
/// A cut keeps all of a multiplet of equal magnitudes if the rank allows, and otherwise none, unless
/// that would lose over a quarter of the weight.
///
/// ```
/// use tensorops::{ndarray::{Array2, array}, prelude::*};
///
/// let a = Array2::from_diag(&array![2.0, 1.0, 1.0, 0.0]);
/// let bond = |cut| tensor!([i,k], [k], [k,j] := svd(a[i,j], cut)).1.len();
/// assert_eq!(bond(Cut::default()), 4);
/// assert_eq!(bond(Cut::rank(64)), 3);
/// assert_eq!(bond(Cut::rank(2)), 1);
/// assert_eq!(bond(Cut::rank(2).split_multiplets()), 2);
/// assert_eq!(bond(Cut::default().weight(0.4)), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Cut {
    rank: usize,
    weight: f64,
    keeps_zeros: bool,
    multiplets: Multiplets,
    pub(super) ascending: bool,
    /// Whether it is the default, with no limit or option.
    is_absent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Multiplets {
    Whole,
    WholeWithin(f64),
    Split,
}

impl Default for Cut {
    fn default() -> Self {
        Self { is_absent: true, ..Self::rank(usize::MAX) }
    }
}

impl Cut {
    /// Keeps at most `rank` values.
    pub const fn rank(rank: usize) -> Self {
        Self {
            rank,
            weight: 0.0,
            keeps_zeros: false,
            multiplets: Multiplets::Whole,
            ascending: false,
            is_absent: false,
        }
    }

    /// Keeps every value, zeros too, by decreasing magnitude.
    pub const fn all() -> Self {
        Self::rank(usize::MAX).keep_zeros()
    }

    /// For [`eigh`](crate::eigh): the `count` lowest eigenvalues, in ascending order, whatever their
    /// magnitudes and multiplets.
    pub const fn lowest(count: usize) -> Self {
        Self { ascending: true, ..Self::rank(count).keep_zeros().split_multiplets() }
    }

    /// Also drops the last values while their squares sum to at most this share of the total.
    pub const fn weight(self, weight: f64) -> Self {
        Self { weight, is_absent: false, ..self }
    }

    /// Keeps values that are zero but for rounding.
    pub const fn keep_zeros(self) -> Self {
        Self { keeps_zeros: true, is_absent: false, ..self }
    }

    /// Counts neighbours as one multiplet if they differ by at most this share of the greater.
    /// The default is 1e-8, or 1e-5 in single precision.
    pub const fn multiplets(self, tolerance: f64) -> Self {
        Self { multiplets: Multiplets::WholeWithin(tolerance), is_absent: false, ..self }
    }

    /// Cuts through a multiplet if the limits fall there. The vectors then have no derivative.
    pub const fn split_multiplets(self) -> Self {
        Self { multiplets: Multiplets::Split, is_absent: false, ..self }
    }

    /// With the default spelled out for `eigh`, or for singular values.
    pub(super) fn settled(self, is_eigh: bool) -> Self {
        match (self.is_absent, is_eigh) {
            (false, _) => self,
            (true, false) => Self::all(),
            (true, true) => Self::lowest(usize::MAX),
        }
    }

    /// The most values that it keeps.
    #[doc(hidden)]
    pub fn max_rank(&self) -> usize {
        self.rank
    }

    /// The most values that it may keep where a derivative needs zeros.
    #[doc(hidden)]
    pub fn room(&self) -> usize {
        if self.rank == usize::MAX { ROOM_WITHOUT_RANK } else { self.rank }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.rank == 0 {
            refuse!(Value, "a cut must keep at least one value, but its rank is 0");
        }
        let shares = [("weight", Some(self.weight)), ("multiplet tolerance", self.tolerance())];
        for (name, share) in shares {
            if let Some(share) = share.filter(|share| !(0.0..=1.0).contains(share)) {
                refuse!(Value, "the {name} of a cut is a share from 0 to 1, but it is {share}");
            }
        }
        Ok(())
    }

    fn tolerance(&self) -> Option<f64> {
        match self.multiplets {
            Multiplets::WholeWithin(tolerance) => Some(tolerance),
            _ => None,
        }
    }

    /// The positions of descending `values`, in the order that they are kept.
    pub(super) fn order(&self, values: &[f64], closeness: Closeness) -> Vec<usize> {
        let mut order: Vec<usize> = (0..values.len()).collect();
        if self.ascending {
            order.reverse();
            return order;
        }
        order.sort_by(|&a, &b| values[b].abs().total_cmp(&values[a].abs()));
        // Rounding must not decide whether +x or -x comes first.
        let tied = |&a: &usize, &b: &usize| closeness.joins(values[a].abs(), values[b].abs());
        order.chunk_by_mut(tied).for_each(<[usize]>::sort_unstable);
        order
    }

    /// How many of the ordered `values` to keep, and the share of the weight in the others.
    pub(super) fn apply(&self, values: &[f64], closeness: Closeness) -> (usize, f64) {
        // Summed from the small end, so that a tiny weight keeps its digits.
        let mut tails = vec![0.0; values.len() + 1];
        for (place, value) in values.iter().enumerate().rev() {
            tails[place] =
                tails[place + 1] + (value / closeness.largest.max(f64::MIN_POSITIVE)).powi(2);
        }
        let allowed = |count: usize| {
            count <= self.rank
                && (self.keeps_zeros || count == 1 || values[count - 1].abs() > closeness.zero)
        };
        let most = (1..=values.len()).take_while(|&count| allowed(count)).count();
        let enough =
            (1..most).find(|&count| self.weight > 0.0 && tails[count] <= self.weight * tails[0]);
        let wanted = enough.unwrap_or(most);

        let closeness = self.tolerance().map_or(closeness, |relative| closeness.within(relative));
        let size = |place: usize| {
            if self.ascending { values[place] } else { values[place].abs() }
        };
        let is_gap = |&count: &usize| {
            count == values.len()
                || self.multiplets == Multiplets::Split
                || !closeness.joins(size(count - 1), size(count))
        };
        let loses_little = |&count: &usize| {
            tails[count] - tails[wanted] <= MAX_SHARE_FOR_MULTIPLET * (tails[0] - tails[wanted])
        };
        let fewer = (1..wanted).rev().take_while(loses_little);
        let kept = (wanted..=most).chain(fewer).find(is_gap).unwrap_or(wanted);
        (kept, if tails[0] > 0.0 { tails[kept] / tails[0] } else { 0.0 })
    }
}

/// When the values of one spectrum count as equal, or as zero.
#[derive(Clone, Copy, Debug)]
pub struct Closeness {
    /// The greatest magnitude.
    pub largest: f64,
    /// Magnitudes and differences up to this are rounding.
    pub zero: f64,
    relative: f64,
}

impl Closeness {
    /// For a matrix of this shape, with elements rounded to `epsilon`.
    pub(super) fn new(values: &[f64], [rows, columns]: [usize; 2], epsilon: f64) -> Self {
        let largest = values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        let relative = if epsilon > f64::EPSILON { 1e-5 } else { 1e-8 };
        // The elements' rounding adds up over the values. That of the sums, in double precision, does over the longer side.
        let [short, long] = [rows.min(columns), rows.max(columns)].map(|side| (side as f64).sqrt());
        Self { largest, zero: 4.0 * largest * (epsilon * short).max(f64::EPSILON * long), relative }
    }

    /// With another relative tolerance.
    fn within(self, relative: f64) -> Self {
        Self { relative, ..self }
    }

    /// Whether two neighbours belong to one multiplet.
    fn joins(&self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.relative * a.abs().max(b.abs()) + self.zero
    }
}
