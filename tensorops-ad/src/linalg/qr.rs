//! The derivative of QR.

use tensorops::Error;
use tensorops::internal::linalg::{Factors, invert_upper};

use super::gate::{gated, rounding};
use super::matrices::{inverse, matrix_of, numbers, product, table};
use super::null_space::finished;
use super::turns::column_sizes;
use crate::failure::refuse;
use crate::graph::{Care, Channel, History, Node, Pull, Rule};
use crate::value::{Value, dispatch};

/// The constant factors of `a` as functions of it.
pub fn attach(found: Factors<Node, Node>, a: &Node) -> Factors<Node, Node> {
    let outputs = vec![found.left.value, found.right.expect("QR has two factors").value];
    // The columns of a wide matrix beyond the first square do not affect Q.
    let inputs = [a.clone(), a.first_columns(found.bond)];
    let factors = Node::record_many(outputs, &inputs, |outputs| {
        Qr(outputs.to_vec(), Value::zeros_like(a.value.form()))
    });
    let mut factors = finished(factors, None);
    Factors { right: factors.pop(), left: factors.remove(0), values: None, ..found }
}

/// Q and R, and zeros that stand for the matrix.
struct Qr(Vec<Value>, Value);

/// The first column of a triangular square that depends on those before it, in a matrix with this many rows.
fn dependent_column(square: &Node, rows: usize) -> Option<usize> {
    let rounding = 4.0 * square.kind().epsilon() * (rows as f64).sqrt();
    let (pivots, sizes) =
        (numbers(&square.detached().diagonal().abs()), column_sizes(std::slice::from_ref(square)));
    (0..pivots.len()).find(|&j| pivots[j] <= rounding * sizes[j])
}

impl Rule for Qr {
    /// With `R = Q^H A`, the gradient is `Q G_R + B R^-H`. B is `G - Q (T + T^H)`, where G is Q's whole cotangent
    /// and T the lower half of `G^H Q`. It is zero if the result ignores the basis of the bond.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let [q, r] = [0, 1].map(|place| pull.output(place, &self.0[place]));
        let (channel, [rows, bond]) = (pull.sweep.channel, [q.shape()[0], q.shape()[1]]);
        let mut terms = Vec::from_iter(pull.cotangent_of(0));
        let uses_q = !terms.is_empty();
        if let Some(g_r) = pull.cotangent_of(1) {
            terms.push(product(&q, &product(&r, &g_r.adjoint())?)?);
            pull.add(0, product(&q, &g_r)?);
        }
        let size: f64 = terms.iter().map(Node::size).sum();
        let g = terms.iter().skip(1).fold(terms[0].clone(), |sum, term| sum + term);
        let half =
            table(r.kind().real(), [bond; 2], |i, j| f64::from(i > j) + 0.5 * f64::from(i == j));
        let lower = product(&g.adjoint(), &q)? * &half;
        let b = g - &product(&q, &(lower.adjoint() + &lower))?;

        let (square, epsilon) = (r.first_columns(bond), r.kind().epsilon());
        let dependent = dependent_column(&square, rows);
        let is_rounding =
            b.size() <= size * if dependent.is_some() { epsilon.sqrt() } else { rounding(epsilon) };
        // A tall Q has no place for a change of a dependent column that leads out of its span.
        if let Some(j) = dependent
            .filter(|_| channel == Channel::Gradient && (!is_rounding || uses_q && rows > bond))
        {
            refuse!(
                Gradient,
                "`qr` has no derivative here, since column {j} of its matrix depends on those before it: \
                 use `split` with `Absorb::Right` and a `Cut::rank`"
            );
        }
        let mut b = Some(b).filter(|_| is_rounding || dependent.is_none());
        if is_rounding {
            let matrix = pull.input(0, &self.1);
            let sources = [(&terms[0], size), (&q, 1.0), (&matrix, r.size())];
            let remedy = if dependent.is_some() { Care::Never } else { Care::SmallGaps };
            b = b.and_then(|b| gated(pull, b, size, &sources, |_, _| remedy));
        }
        if let Some(b) = b.take_if(|_| dependent.is_none()) {
            let packed = square.value.clone().into_row_major();
            let found = dispatch!(r.kind(), F => matrix_of(invert_upper(packed.dense::<F>(), bond), &[bond; 2]));
            pull.add(1, product(&b, &inverse(&square, found.value).adjoint())?);
        }
        pull.add_each([None, b]);
        Ok(())
    }

    fn history(&self) -> History {
        History { branches: true, ..History::default() }
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
