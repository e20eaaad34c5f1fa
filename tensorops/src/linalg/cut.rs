//! Which values a decomposition keeps.

use crate::error::{Error, refuse};

/// Where to cut a spectrum.
///
/// Values are ordered by decreasing magnitude. The default drops only the numerical zeros. At least
/// one value is kept, unless the tensor is empty.
///
/// A cut splits no multiplet of equal magnitudes: it keeps all of one if the rank allows, and
/// otherwise none. Only if that would leave nothing does it keep a part.
///
/// ```
/// use tensorops::{ndarray::{Array2, array}, prelude::*};
///
/// let a = Array2::from_diag(&array![2.0, 1.0, 1.0, 0.0]);
/// let bond = |cut| tensor!([i,k], [k], [k,j] := svd(a[i,j], cut)).1.len();
/// assert_eq!(bond(Cut::default()), 3);
/// assert_eq!(bond(Cut::rank(2)), 1);
/// assert_eq!(bond(Cut::rank(2).split_multiplets()), 2);
/// assert_eq!(bond(Cut::default().weight(0.4)), 1);
/// assert_eq!(bond(Cut::all()), 4);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Cut {
    rank: usize,
    weight: f64,
    keeps_zeros: bool,
    multiplets: Multiplets,
    pub(super) ascending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Multiplets {
    Whole,
    WholeWithin(f64),
    Split,
}

impl Default for Cut {
    fn default() -> Self {
        Self::rank(usize::MAX)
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
        }
    }

    /// Keeps every value, zeros too.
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
        Self { weight, ..self }
    }

    /// Keeps values that are zero but for rounding.
    pub const fn keep_zeros(self) -> Self {
        Self { keeps_zeros: true, ..self }
    }

    /// Counts neighbours as one multiplet if they differ by at most this share of the greater.
    /// The default is 1e-8, or 1e-5 in single precision.
    pub const fn multiplets(self, tolerance: f64) -> Self {
        Self { multiplets: Multiplets::WholeWithin(tolerance), ..self }
    }

    /// Cuts through a multiplet if the limits fall there. The vectors then have no derivative.
    pub const fn split_multiplets(self) -> Self {
        Self { multiplets: Multiplets::Split, ..self }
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
        let kept = (wanted..=most).chain((1..wanted).rev()).find(is_gap).unwrap_or(wanted);
        (kept, if tails[0] > 0.0 { tails[kept] / tails[0] } else { 0.0 })
    }
}

/// When the values of one spectrum count as equal, or as zero.
#[derive(Clone, Copy, Debug)]
pub struct Closeness {
    /// The greatest magnitude.
    pub largest: f64,
    /// Magnitudes up to this are rounding.
    pub zero: f64,
    relative: f64,
    absolute: f64,
}

impl Closeness {
    /// For a matrix whose longer side is `side`, with elements rounded to `epsilon`.
    pub(super) fn new(values: &[f64], side: usize, epsilon: f64) -> Self {
        let largest = values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        let absolute = 4.0 * epsilon * largest;
        let relative = if epsilon > f64::EPSILON { 1e-5 } else { 1e-8 };
        Self { largest, zero: absolute * (side as f64).sqrt(), relative, absolute }
    }

    /// With another relative tolerance.
    #[must_use]
    pub fn within(self, relative: f64) -> Self {
        Self { relative, ..self }
    }

    /// Whether two neighbours belong to one multiplet.
    pub fn joins(&self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.relative * a.abs().max(b.abs()) + self.absolute
    }
}
