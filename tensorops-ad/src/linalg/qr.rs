//! The derivative of QR.

use tensorops::Error;
use tensorops::internal::linalg::{Factors, invert_upper};

use super::gate::{LOST_DIGITS, gated, size_of_terms, sum_and_size};
use super::matrices::{add_product, inverse, matrix_of, numbers, product, table, without_span};
use super::null_space::finished;
use super::turns::column_sizes;
use crate::failure::refuse;
use crate::graph::{Care, Channel, History, Node, Pull, Rule, Thresholds};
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
    /// With `R = Q^H A`, the gradient is `Q G_R + (Q B + C) R^-H`. C is the part of `G_Q` outside the span of Q.
    /// B is `X - T - T^H`, where `X = Q^H G_Q + R G_R^H` and T is the lower half of `X^H`. It is zero if the result
    /// ignores the basis of the bond.
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let [q, r] = [0, 1].map(|place| pull.output(place, &self.0[place]));
        let (channel, [rows, bond]) = (pull.sweep.channel, [q.shape()[0], q.shape()[1]]);
        let (g_q, mut terms) = (pull.cotangent_of(0), Vec::new());
        terms.extend(g_q.as_ref().map(|g_q| product(&q.adjoint(), g_q)).transpose()?);
        if let Some(g_r) = pull.cotangent_of(1) {
            terms.push(product(&r, &g_r.adjoint())?);
            pull.add(0, product(&q, &g_r)?);
        }
        let ((x, size), thresholds) = (sum_and_size(&terms), Thresholds::of(r.kind()));
        let size = size.max(g_q.as_ref().map_or(0.0, Node::size));
        let half =
            table(r.kind().real(), [bond; 2], |i, j| f64::from(i > j) + 0.5 * f64::from(i == j));
        let lower = x.adjoint() * &half;
        let b = x - &lower - &lower.adjoint();
        let c = g_q.filter(|_| rows > bond).map(|g_q| without_span(&q, g_q)).transpose()?;

        let square = r.first_columns(bond);
        let dependent = dependent_column(&square, rows);
        let terms_size = size_of_terms(pull, size, thresholds);
        let is_rounding = match dependent {
            Some(_) => b.size() <= thresholds.half_digits * terms_size,
            None => b.size() <= thresholds.noise * size,
        };
        // A tall Q has no place for a change of a dependent column that leads out of its span.
        if let Some(j) =
            dependent.filter(|_| channel == Channel::Gradient && (!is_rounding || c.is_some()))
        {
            refuse!(
                Gradient,
                "`qr` has no derivative here, since column {j} of its matrix depends on those before it: \
                 use `split` with `Absorb::Right` and a `Cut::rank`"
            );
        }
        let b = if is_rounding {
            let matrix = pull.input(0, &self.1);
            let sources = [(&terms[0], terms_size), (&q, 1.0), (&matrix, r.size())];
            let remedy = if dependent.is_some() { Care::Never } else { Care::SmallGaps };
            gated(pull, b, terms_size, &sources, |_, _| remedy)
        } else {
            dependent.is_none().then_some(b)
        };
        let mut sum = c.filter(|_| dependent.is_none());
        b.iter().try_for_each(|b| add_product(&mut sum, 1.0, &q, b))?;
        if let Some(sum) = sum.take_if(|_| dependent.is_none()) {
            let packed = square.value.clone().into_row_major();
            let found = dispatch!(r.kind(), F => matrix_of(invert_upper(packed.dense::<F>(), bond), &[bond; 2]));
            if found.size() * square.size() * thresholds.half_digits > 1.0 {
                pull.fear_rounding(LOST_DIGITS);
            }
            pull.add(1, product(&sum, &inverse(&square, found.value).adjoint())?);
        }
        // At a dependent column only zeros are left, which carry the gate's check.
        pull.add_each([None, sum]);
        Ok(())
    }

    fn history(&self) -> History {
        History::BRANCHES
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
