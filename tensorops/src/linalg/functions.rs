//! The decompositions as functions, with labels that are known at run time.

use ndarray::{Ix1, IxDyn};

use super::legs::{Legs, Matrix, permuted};
use super::{Absorb, Cut, Decompose};
use crate::error::{Error, refuse};
use crate::front::Labelled;
use crate::notation::{Axes, IntoLabels, name_of};
use crate::scalar::Scalar;
use crate::storage::{Lifetime, Operand, Storage};

/// An array of any rank for an array `A`, and a `Var` for a `Var`.
type Factor<A> = <<A as Operand>::Storage as Storage>::Tensor<<A as Operand>::Elem, IxDyn>;
/// The real vector for `A`.
type Values<A> =
    <<A as Operand>::Storage as Storage>::Tensor<<<A as Operand>::Elem as Scalar>::Real, Ix1>;

const NAME: &str = "the tensor";

/// The axes of the tensor that a factor takes, and the position and label of its bond.
fn sort_labels(tensor: &[i64], factor: &[i64], side: &str) -> Result<(Axes, usize, i64), Error> {
    let axis = |label: &i64| tensor.iter().position(|other| other == label);
    let mut new = factor.iter().enumerate().filter(|(_, label)| axis(label).is_none());
    match (new.next(), new.next()) {
        (Some((place, &bond)), None) => Ok((factor.iter().filter_map(axis).collect(), place, bond)),
        (None, _) => refuse!(
            Notation,
            "the {side} factor needs a label for the new bond: one that the tensor lacks"
        ),
        (Some((_, &first)), Some((_, &second))) => refuse!(
            Notation,
            "the tensor lacks both {} and {}, but the {side} factor has one new bond",
            name_of(first),
            name_of(second)
        ),
    }
}

/// The columns of a Hermitian matrix. The nth in the tensor is the partner of its nth row there.
fn partners(rows: &[usize], rank: usize) -> Axes {
    let columns: Axes = (0..rank).filter(|axis| !rows.contains(axis)).collect();
    let partner =
        |row: &usize| columns.get(rows.iter().filter(|other| *other < row).count()).copied();
    let paired: Option<Axes> = rows.iter().map(partner).collect();
    paired.filter(|paired| paired.len() == columns.len()).unwrap_or(columns)
}

/// Calls `then` on the matrix between two lists of labels. `eigh` has no right list.
fn as_matrix<A: Operand<Storage: Decompose> + ?Sized, R>(
    a: &Labelled<'_, A>,
    left: &[i64],
    right: Option<&[i64]>,
    then: impl FnOnce(Matrix<'_, A::Storage, A::Elem>) -> Result<R, Error>,
) -> Result<R, Error> {
    let (tensor, labels) = (a.tensor.as_operand::<A::Elem>(), &a.labels);
    let shape = A::Storage::layout(&tensor).shape;
    if shape.len() != labels.len() {
        refuse!(
            Shape,
            "{NAME} has rank {} (shape {shape:?}) but {} label(s)",
            shape.len(),
            labels.len()
        );
    }
    let (order, ranks, bonds) = arrange(labels, left, right)?;
    let single = vec![1; labels.len() + 1];
    let legs = [0, 1].map(|side| Legs { bond: bonds[side], axes: &single[..=ranks[side]] });
    let copy = permuted::<A::Storage, A::Elem>(tensor, a.conj, &order, Lifetime::Temporary)?;
    then(Matrix::of(copy, NAME, legs))
}

/// The order of the axes in the matrix, how many each side has, and where each factor has its bond.
fn arrange(
    labels: &[i64],
    left: &[i64],
    right: Option<&[i64]>,
) -> Result<(Axes, [usize; 2], [usize; 2]), Error> {
    if let Some(place) = (1..labels.len()).find(|&place| labels[..place].contains(&labels[place])) {
        refuse!(Notation, "label {} is on two axes of {NAME}", name_of(labels[place]));
    }
    let (rows, left_place, bond) = sort_labels(labels, left, "left")?;
    let (columns, right_place, right_bond) = match right {
        Some(right) => sort_labels(labels, right, "right")?,
        None => (partners(&rows, labels.len()), 0, bond),
    };
    if bond != right_bond {
        refuse!(
            Notation,
            "the new bond is {} on the left factor but {} on the right",
            name_of(bond),
            name_of(right_bond)
        );
    }
    let order: Axes = rows.iter().chain(&columns).copied().collect();
    for (axis, &label) in labels.iter().enumerate() {
        let uses = order.iter().filter(|&&other| other == axis).count();
        if uses != 1 {
            refuse!(
                Notation,
                "label {} must be on the factors once, but is there {uses} times",
                name_of(label)
            );
        }
    }
    Ok((order, [rows.len(), columns.len()], [left_place, right_place]))
}

/// The singular value decomposition: `(u, s, vh, discarded)`, the last being the share of the
/// squared norm that `cut` dropped.
///
/// `left` and `right` label the axes of `u` and `vh`. They share out the labels of `a`, and have one
/// new label in common: the bond.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let a = array![[[0.0, 3.0]], [[4.0, 0.0]]];
/// let (u, s, vh, discarded) = svd(a.at("asb"), "ask", "kb", Cut::rank(1))?;
/// assert_eq!((u.shape(), vh.shape()), (&[2, 1, 1][..], &[1, 2][..]));
/// assert_eq!((s, discarded), (array![4.0], 9.0 / 25.0));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If the labels or the cut make no sense, an element is not finite, or the solver fails.
#[allow(clippy::type_complexity)]
pub fn svd<A: Operand<Storage: Decompose> + ?Sized>(
    a: Labelled<'_, A>,
    left: impl IntoLabels,
    right: impl IntoLabels,
    cut: Cut,
) -> Result<(Factor<A>, Values<A>, Factor<A>, f64), Error> {
    as_matrix(&a, &left.to_labels(), Some(&right.to_labels()), |matrix| {
        matrix.svd::<IxDyn, IxDyn>(cut)
    })
}

/// [`svd`] with the singular values absorbed: `(left, right, discarded)`.
///
/// Its derivative holds where singular values are equal, so prefer it to multiplying them in.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let a = array![[4.0, 0.0], [0.0, 0.0]];
/// let (left, right, _) = split(a.at("ab"), "ak", "kb", Cut::rank(8), Absorb::Both)?;
/// assert_eq!((left, right), (array![[2.0], [0.0]].into_dyn(), array![[2.0, 0.0]].into_dyn()));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// As [`svd`].
pub fn split<A: Operand<Storage: Decompose> + ?Sized>(
    a: Labelled<'_, A>,
    left: impl IntoLabels,
    right: impl IntoLabels,
    cut: Cut,
    absorb: Absorb,
) -> Result<(Factor<A>, Factor<A>, f64), Error> {
    as_matrix(&a, &left.to_labels(), Some(&right.to_labels()), |matrix| {
        matrix.split::<IxDyn, IxDyn>(cut, absorb)
    })
}

/// The thin QR decomposition: an isometry `q`, and an upper triangular `r` whose diagonal is real
/// and not negative. The labels are as for [`svd`].
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let (q, r) = qr(array![[0.0], [-2.0]].at("ab"), "ak", "kb")?;
/// assert_eq!((q, r), (array![[0.0], [-1.0]].into_dyn(), array![[2.0]].into_dyn()));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If the labels make no sense, or an element is not finite.
pub fn qr<A: Operand<Storage: Decompose> + ?Sized>(
    a: Labelled<'_, A>,
    left: impl IntoLabels,
    right: impl IntoLabels,
) -> Result<(Factor<A>, Factor<A>), Error> {
    as_matrix(&a, &left.to_labels(), Some(&right.to_labels()), |matrix| matrix.qr::<IxDyn, IxDyn>())
}

/// The eigendecomposition of a Hermitian tensor: `(values, vectors, discarded)`.
///
/// `vectors` has the labels of the rows and a new one. The other axes of `a` are the columns, in the
/// order that the rows have in `a`. Values ascend with the default cut or [`Cut::lowest`],
/// and otherwise come by decreasing magnitude.
///
/// ```
/// use tensorops::{ndarray::array, prelude::*};
///
/// let h = array![[1.0, 0.0], [0.0, -0.5]];
/// let (energy, state, _) = eigh(h.at("ab"), "ak", Cut::lowest(1))?;
/// assert_eq!((energy, state), (array![-0.5], array![[0.0], [1.0]].into_dyn()));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// As [`svd`], and if more than a thousandth of the norm of `a` is anti-Hermitian. A smaller part is
/// ignored.
pub fn eigh<A: Operand<Storage: Decompose> + ?Sized>(
    a: Labelled<'_, A>,
    vectors: impl IntoLabels,
    cut: Cut,
) -> Result<(Values<A>, Factor<A>, f64), Error> {
    as_matrix(&a, &vectors.to_labels(), None, |matrix| matrix.eigh::<IxDyn>(cut))
}
