//! Matrices of lost rank.
//!
//! Once the zeros of a matrix are dropped, the factors' cotangents no longer hold the block of the gradient
//! between its two null spaces. If a leaf can move the matrix that way, the bond is padded with null vectors.
//! Otherwise, or if the cut has no room for them, each sweep checks that its targets leave that block alone.

use fastrand::Rng;
use tensorops::{Cut, Error};

use super::gate::{LOST_DIGITS, depends_on_basis};
use super::matrices::{beside, inverse, product, table, without_span};
use super::spectrum::Spectrum;
use crate::failure::refuse;
use crate::graph::{
    Assumption, Care, Channel, Checked, Edge, History, Motion, Node, Pull, Rule, Thresholds,
};
use crate::value::{Form, Value};

const RANK_STAYS: Assumption = Assumption {
    failure: "a decomposition has dropped singular values of zero, and this derivative would make them grow. Give \
              its cut a rank with room for the whole bond and `keep_zeros`, and absorb into the longer side. Or \
              start slightly away from this point, far enough that the cut keeps the new values",
    remedy: Care::Never,
};

/// How many decompositions along one chain may search the whole graph for a leaf that moves their zeros, if a
/// leaf nearby seems to. It keeps long programs linear.
const MAX_SEARCHES: u8 = 64;
/// The same if only the factors of earlier decompositions do, or results that are not nearby.
const MAX_SEARCHES_BEHIND_FACTORS: u8 = 8;
/// How many operations back a leaf is nearby.
const NEARBY: usize = 1024;

/// How a bond holds null vectors.
pub enum Padding {
    /// Eigenvectors of the same matrix nearby, which no later cut can mistake.
    Eigenvectors,
    /// Vectors of the length of the others.
    Full,
    /// Short vectors, which have digits for the first derivative only.
    Short,
}

/// Which derivatives need the lost block to stay zero.
#[derive(Clone, Copy, PartialEq)]
enum Needed {
    Always,
    /// The slope of a singular value at zero is 0, so only the vectors' first derivatives do.
    ByVectors,
    AfterFirstOrder,
    Never,
}

/// The block between the null spaces of a matrix.
pub struct LostBlock {
    matrix: Node,
    unit: f64,
    /// A random entry of the Schur complement of the nonzero part. It is zero as long as the rank stays.
    entry: Node,
    history: History,
    needed: Needed,
    checked: Checked,
}

impl LostBlock {
    /// The block, if `a` has zeros and the cut drops nothing else, though its rank would allow more.
    pub fn of(a: &Node, spectrum: &Spectrum, cut: Cut) -> Result<Option<Self>, Error> {
        let Spectrum { ref bases, ref values, nonzero, unit, thresholds, .. } = *spectrum;
        // A cut that is full would drop the block nearby too, unless it is full of padding.
        let history = History::of([a]);
        let is_full = nonzero >= cut.max_rank() && !history.is_padded;
        if nonzero == values.len() || is_full || !spectrum.is_negligible_from(nonzero) {
            return Ok(None);
        }
        let matrix = if spectrum.is_svd() { a.clone() } else { (a.adjoint() + a).scaled(0.5) };
        let [u, v] = [0, bases.len() - 1].map(|side| bases[side].first_columns(nonzero));
        let rng = &mut Rng::with_seed(0);
        let mut null_vector = |w: &Node| {
            without_span(
                w,
                Value::random(&Form::row_major(a.kind(), &[w.shape()[0], 1]), rng).into(),
            )
        };
        let (x, y) = (null_vector(&u)?.adjoint(), null_vector(&v)?);
        let (column, rows) = (product(&matrix, &y)?, product(&matrix, &v)?);
        let reciprocals =
            table(a.kind(), [nonzero; 2], |i, j| if i == j { values[i].recip() } else { 0.0 });
        let core = inverse(&product(&u.adjoint(), &rows)?, reciprocals.value);
        let [p, q] = [product(&x, &rows)?, product(&u.adjoint(), &column)?]
            .map(|z| z.into_zero().expect("`a` is tracked"));
        let entry = product(&x, &column)? - &product(&product(&p, &core)?, &q)?;
        Ok(Some(Self {
            matrix,
            unit,
            entry: entry.scaled(thresholds.leniency()),
            history,
            needed: Needed::Always,
            checked: Checked::Always,
        }))
    }

    /// Notes that the last factor is the singular values.
    pub fn spare_values(&mut self) {
        self.needed = Needed::ByVectors;
    }

    /// Whether a leaf moves the block. Where that is dear to find out, the answer is no.
    pub fn needs_padding(&mut self) -> bool {
        if self.history.is_padded || self.history.has_closure {
            return self.history.is_padded;
        }
        let order = 1 + usize::from(self.history.second_order);
        let motion = |is_end: &dyn Fn(&Edge) -> bool| {
            Node::motion([&self.entry, &self.matrix], self.unit, order, is_end)
                // An earlier rule has no derivative. The sweep that needs it will say so.
                .unwrap_or(Motion { with_leaves: false, with_ends: true })
        };
        // Most zeros follow from the extents of bonds, whatever the earlier factors are.
        let depth = self.entry.edge.as_ref().map_or(0, Edge::depth);
        let nearby =
            motion(&|edge| edge.is_made_by::<Decomposed>() || edge.depth() + NEARBY < depth);
        let max_searches = match nearby {
            Motion { with_leaves: true, .. } => MAX_SEARCHES,
            Motion { with_ends: true, .. } => MAX_SEARCHES_BEHIND_FACTORS,
            _ => {
                self.checked = Checked::IfRecorded;
                0
            }
        };
        if self.history.searches >= max_searches {
            return false;
        }
        self.history.searches += 1;
        motion(&|_| false).with_leaves
    }

    pub fn pad(&mut self, padding: Padding) {
        let is_short = matches!(padding, Padding::Short);
        self.history.is_padded |= !matches!(padding, Padding::Eigenvectors);
        self.history.has_short_padding |= is_short;
        self.needed = if is_short { Needed::AfterFirstOrder } else { Needed::Never };
    }
}

/// The factors as the user gets them, with what they assume.
pub fn finished(mut factors: Vec<Node>, lost: Option<LostBlock>) -> Vec<Node> {
    let history = lost.as_ref().map(|lost| lost.history).unwrap_or_default();
    let (count, mut later, mut refuses) = (factors.len(), None, false);
    if let Some(LostBlock { matrix, unit, entry, needed, checked, .. }) = lost {
        if let Needed::Always | Needed::ByVectors = needed {
            let wrapped = ..count - usize::from(needed == Needed::ByVectors);
            let assuming =
                Node::assuming(&factors[wrapped], &[RANK_STAYS], [&entry, &matrix], unit, checked);
            factors.splice(wrapped, assuming);
            // Beside the long derivatives that short padding makes, a change of the block would pass for rounding.
            refuses = history.has_short_padding && needed == Needed::Always;
        }
        if let Needed::ByVectors | Needed::AfterFirstOrder = needed {
            later = Some(([&entry, &matrix].map(|x| Value::zeros_like(x.value.form())), unit));
            factors.extend([entry, matrix]);
        }
    }
    let values = factors[..count].iter().map(|factor| factor.value.clone()).collect();
    Node::record_many(values, &factors, |_| Decomposed { history, later, refuses })
}

/// Passes the factors on.
struct Decomposed {
    history: History,
    /// If derivatives beyond the first need the rank to stay: stand-ins for two more inputs, the entry of the
    /// lost block and the matrix, and the size of that.
    later: Option<([Value; 2], f64)>,
    refuses: bool,
}

impl Rule for Decomposed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        if self.refuses && pull.sweep.channel == Channel::Gradient {
            refuse!(Gradient, "{}", RANK_STAYS.failure);
        }
        if self.history.has_short_padding {
            pull.fear_rounding(LOST_DIGITS);
        }
        let mut g = pull.cotangents();
        if let Some((stand_ins, unit)) = self.later.as_ref().filter(|_| pull.is_recording()) {
            let [entry, matrix] = [0, 1].map(|n| pull.input(g.len() + n, &stand_ins[n]));
            for g in g.iter_mut().flatten() {
                *g = Node::assuming(
                    std::slice::from_ref(g),
                    &[RANK_STAYS],
                    [&entry, &matrix],
                    *unit,
                    Checked::Always,
                )
                .remove(0);
            }
        }
        pull.add_each(g);
        Ok(())
    }

    fn history(&self) -> History {
        self.history
    }
}

/// The orthonormal columns `vectors`, followed by the further ones of the constant `basis`. Those follow the
/// first by parallel transport, `dN = -W dW^H N`, and so stay orthonormal.
pub fn completed(vectors: Node, basis: Node, a: &Node) -> Node {
    let regular = vectors.shape()[1];
    if regular == basis.shape()[1] {
        return vectors;
    }
    // The matrix is an input so that the result is tracked even if there are no first columns.
    Node::record(basis.value.into_row_major(), [vectors.edge, a.edge()], |whole| Completed {
        whole: whole.clone(),
        regular,
    })
}

struct Completed {
    whole: Value,
    regular: usize,
}

impl Rule for Completed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let (whole, g) = (pull.output(0, &self.whole), pull.cotangent());
        let ([w, null], [g_w, g_null]) =
            (whole.split_columns(self.regular), g.split_columns(self.regular));
        if pull.sweep.channel == Channel::Gradient {
            // Nothing fixes the null vectors but that they are orthonormal.
            let (null, g_null) = (null.detached(), g_null.detached());
            let overlaps = product(&null.adjoint(), &g_null)?;
            let torques =
                beside(&without_span(&whole.detached(), g_null)?.adjoint(), &overlaps.skew());
            if depends_on_basis(pull, torques.size(), g.size(), Thresholds::of(g.kind())) {
                refuse!(
                    Gradient,
                    "the vectors of this decomposition have no derivative: a kept singular value is zero, and the \
                     result depends on its vectors, which are arbitrary. A `Cut::rank` drops the zeros"
                );
            }
        }
        pull.add(0, g_w - &product(&null, &product(&g_null.adjoint(), &w)?)?);
        Ok(())
    }

    fn history(&self) -> History {
        History::BRANCHES
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
