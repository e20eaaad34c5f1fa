//! Matrices of lost rank.
//!
//! Once the zeros of a matrix are dropped, the factors' cotangents no longer hold the block of the gradient
//! between its two null spaces. If a leaf can move the matrix that way, the bond is padded with null vectors.
//! Otherwise, or if the cut has no room for them, each sweep checks that its targets leave that block alone.

use fastrand::Rng;
use tensorops::{Cut, Error};

use super::gate::size_of_terms;
use super::matrices::{beside, inverse, product, table, without_span};
use super::spectrum::Spectrum;
use crate::failure::refuse;
use crate::graph::{Assumption, Care, Channel, Edge, History, Node, Pull, Rule};
use crate::value::{Form, Value};

const RANK_STAYS: Assumption = Assumption {
    failure: "a decomposition has dropped singular values of zero, and this derivative would make them grow. Give \
              its cut a rank with room for the whole bond and `keep_zeros`, and absorb into the longer side. Or \
              start slightly away from this point",
    remedy: Care::Never,
};

/// How many decompositions in a row may search the whole graph for a leaf that moves their zeros, if one
/// nearby seems to, and if only earlier factors do. It keeps long programs linear.
const MAX_SEARCHES: [u8; 2] = [64, 8];

/// The block between the null spaces of a matrix.
pub struct LostBlock {
    matrix: Node,
    unit: f64,
    /// A random entry of the Schur complement of the nonzero part. It is zero as long as the rank stays.
    entry: Node,
    history: History,
    /// Whether the factors need the entry to stay zero, from the first order on or after it.
    is_assumed: [bool; 2],
    holds_at_first: bool,
}

impl LostBlock {
    /// The block, if `a` has zeros and the cut drops nothing else, though its rank would allow more.
    pub fn of(a: &Node, spectrum: &Spectrum, cut: Cut) -> Result<Option<Self>, Error> {
        let Spectrum { ref bases, ref values, kept, nonzero, unit, .. } = *spectrum;
        let by_magnitude =
            values[nonzero..kept].iter().all(|value| value.abs() <= 1e3 * spectrum.rounding);
        // A cut that is full would drop the block nearby too, unless it is full of padding.
        let history = History::of([a]);
        let is_full = nonzero >= cut.most() && !history.is_padded;
        if nonzero == values.len() || is_full || !by_magnitude || !spectrum.drops_only_zeros() {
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
            entry,
            history,
            is_assumed: [true; 2],
            holds_at_first: false,
        }))
    }

    /// Whether a leaf moves the block. Where that is dear to find out, the answer is no.
    pub fn needs_padding(&mut self) -> bool {
        if self.history.is_padded || self.history.has_closure {
            return self.history.is_padded;
        }
        let order = 1 + usize::from(self.history.second_order);
        let motion = |is_end: &dyn Fn(&Edge) -> bool| {
            Node::motion([&self.entry, &self.matrix], self.unit, order, is_end)
                .unwrap_or([false, true])
        };
        // Most zeros follow from the extents of bonds, whatever the earlier factors are.
        let nearby = motion(&Edge::is_made_by::<Decomposed>);
        self.holds_at_first = nearby == [false; 2];
        if !(0..2).any(|kind| nearby[kind] && self.history.searches < MAX_SEARCHES[kind]) {
            return false;
        }
        self.history.searches += 1;
        motion(&|_| false)[0]
    }

    /// Notes that the bond is padded. `can_mislead` says whether a later cut could take the padding for the state.
    /// Short padding has digits for the first derivative only.
    pub fn pad(&mut self, can_mislead: bool, is_short: bool) {
        self.history.is_padded |= can_mislead;
        self.history.has_short_padding |= is_short;
        self.is_assumed = [false, is_short];
    }
}

/// The factors as the user gets them, with what they assume.
pub fn finished(mut factors: Vec<Node>, lost: Option<LostBlock>) -> Vec<Node> {
    let (history, mut later) = (lost.as_ref().map(|lost| lost.history).unwrap_or_default(), None);
    let count = factors.len();
    // Beside the long derivatives that short padding makes, a change of the block would pass for rounding.
    let refuses = history.has_short_padding && lost.as_ref().is_some_and(|lost| lost.is_assumed[0]);
    match lost {
        Some(lost) if lost.is_assumed[0] => {
            factors = Node::assuming(
                &factors,
                &[RANK_STAYS],
                [&lost.entry, &lost.matrix],
                lost.unit,
                lost.holds_at_first,
            );
        }
        Some(lost) if lost.is_assumed[1] => {
            later = Some((
                [&lost.entry, &lost.matrix].map(|x| Value::zeros_like(x.value.form())),
                lost.unit,
            ));
            factors.extend([lost.entry, lost.matrix]);
        }
        _ => {}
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
        let mut g = pull.cotangents();
        if let Some((stand_ins, unit)) = self.later.as_ref().filter(|_| pull.is_recording()) {
            let [entry, matrix] = [0, 1].map(|n| pull.input(g.len() + n, &stand_ins[n]));
            for g in g.iter_mut().flatten() {
                *g = Node::assuming(
                    std::slice::from_ref(g),
                    &[RANK_STAYS],
                    [&entry, &matrix],
                    *unit,
                    false,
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
            let torques = beside(
                &without_span(&whole.detached(), g_null)?.adjoint(),
                &(-overlaps.adjoint() + &overlaps),
            );
            if torques.matters_beside(size_of_terms(pull, g.size(), g.kind().epsilon())) {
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
        History { branches: true, ..History::default() }
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
