//! A `split` that drops nothing, whose factor on one side is square: the frame.
//!
//! The other factor is then `r = l⁻¹ a`. A result that depends only on the product `l r` has the gradient
//! `l⁻ᴴ G_r`, and no cotangent is left for l. That is exact to every order, and divides by no gap. At lost
//! rank, null vectors complete the frame.

use tensorops::internal::linalg::{Method, dense_factors};
use tensorops::{Cut, Error};

use super::gate::{depends_on_basis, gated, size_of_terms, sum_and_size};
use super::matrices::{beside, inverse, matrix_of, product, table};
use super::null_space::{LostBlock, Padding, completed};
use super::spectrum::Spectrum;
use crate::failure::refuse;
use crate::graph::{Care, Channel, History, Node, Pull, Rule, Thresholds};
use crate::value::{Value, dispatch};

pub struct Frame {
    /// 0 for the left factor.
    side: usize,
    /// The power of the singular values in it: 0 for an isometry, ½ or 1.
    power: f64,
}

impl Frame {
    /// The frame, if the factors have one as they are, or need one at lost rank and the cut has room for it.
    pub fn choose(
        a: &Node,
        spectrum: &Spectrum,
        cut: Cut,
        isometry: Option<usize>,
        lost: &mut Option<LostBlock>,
    ) -> Option<Self> {
        let (shape, all) = (a.shape(), spectrum.values.len());
        let short =
            isometry.filter(|&side| shape[side] == all).unwrap_or(usize::from(shape[0] > all));
        let on = |side| Self {
            side,
            power: isometry.map_or(0.5, |isometry| f64::from(isometry != side)),
        };
        let Some(block) = lost else {
            return (spectrum.nonzero == all).then(|| on(short));
        };
        if spectrum.kept == all && isometry == Some(short) {
            *lost = None;
            return Some(on(short));
        }
        let room = cut.room().max(spectrum.kept);
        // A closure hides the leaves, so there the cut has to ask for zeros.
        let is_asked = spectrum.kept == all && History::of([a]).has_closure;
        if all > room || !(is_asked || block.needs_padding()) {
            return None;
        }
        // An isometry on the longer side needs a bond beyond the shorter, and makes the next matrices larger too.
        // Only second derivatives need it, so otherwise it leaves room for a chain's bonds to double twice.
        let history = History::of([a]);
        let room = if history.is_padded && !history.second_order { room / 4 } else { room };
        let frame = on(isometry.filter(|&side| shape[side] <= room).unwrap_or(short));
        block.pad(if frame.power == 1.0 { Padding::Short } else { Padding::Full });
        Some(frame)
    }

    /// The length of the frame's null vectors. Where it takes the singular values, its norm is that of the
    /// state, so they are short: ε^¼ leaves both that norm and the gradient half their digits.
    fn padding(&self, spectrum: &Spectrum) -> f64 {
        spectrum.unit.powf(self.power)
            * if self.power == 1.0 { spectrum.thresholds.half_digits.sqrt() } else { 1.0 }
    }

    /// Both whole factors as columns, from their parts with nonzero values.
    pub fn factors(
        &self,
        a: &Node,
        spectrum: &Spectrum,
        mut parts: [Node; 2],
        terms: Node,
    ) -> Result<Vec<Node>, Error> {
        let (side, nonzero, size) = (self.side, spectrum.nonzero, a.shape()[self.side]);
        parts.swap(0, side);
        let ([mut frame, mut other], basis) = (parts, unitary(&spectrum.bases[side])?);
        let length = |j: usize| {
            if j < nonzero { spectrum.values[j].powf(self.power) } else { self.padding(spectrum) }
        };
        let reciprocals = table(a.kind().real(), [size, 1], |j, _| length(j).recip());
        let inverse = (basis.adjoint() * &reciprocals).value;
        if nonzero < size {
            other =
                beside(&other, &table(a.kind(), [other.shape()[0], size - nonzero], |_, _| 0.0));
            frame = match self.power {
                0.0 => completed(frame, basis, a),
                _ => {
                    beside(&frame, &basis.split_columns(nonzero)[1].clone().scaled(length(nonzero)))
                }
            };
        }
        let matrix = if side == 0 { a.clone() } else { a.adjoint() };
        let values = vec![frame.value.clone(), other.value.clone(), frame.value.clone()];
        let inputs = [frame, other, matrix.clone(), terms];
        let mut factors = Node::record_many(values, &inputs, |factors| Framed {
            factors: factors.to_vec(),
            inverse,
            matrix: Value::zeros_like(matrix.value.form()),
            unit: spectrum.unit,
            length: spectrum.unit.powf(self.power),
            nonzero: (nonzero == size || self.power == 0.0).then_some(nonzero),
            padded: (self.power == 0.5 && nonzero < size).then_some(nonzero),
        });
        factors.truncate(2);
        factors.swap(0, side);
        Ok(factors)
    }
}

/// Orthonormal columns, followed by as many more as make a square.
fn unitary(basis: &Node) -> Result<Node, Error> {
    let [rows, columns] = [basis.shape()[0], basis.shape()[1]];
    if rows == columns {
        return Ok(basis.clone());
    }
    let padded = beside(basis, &table(basis.kind(), [rows, rows - columns], |_, _| 0.0)).value;
    let q = dispatch!(basis.kind(), F => {
        matrix_of(dense_factors(padded.dense::<F>(), [rows; 2], Method::Qr, "")?.left, &[rows; 2])
    });
    Ok(beside(basis, &q.split_columns(columns)[1]))
}

// The inputs of `Framed`.
const FRAME: usize = 0;
const OTHER: usize = 1;
const MATRIX: usize = 2;
const TERMS: usize = 3;
/// Its outputs are the first two of those, and the frame once more, for its own rule to invert. Keeping the
/// cotangents of the two frames apart shows how much of their sum is rounding.
const INNER_FRAME: usize = 2;

/// Passes on the frame F and the other factor X, where `A = F X^H`.
///
/// X is a function of the matrix in two ways: `X^H = F⁻¹ A`, and that of the subspace, for its nonzero columns. The first is
/// exact if it leaves F next to no cotangent. Otherwise its terms are large and cancel, so the second is used.
struct Framed {
    factors: Vec<Value>,
    inverse: Value,
    /// Zeros that stand for the matrix, and its size.
    matrix: Value,
    unit: f64,
    /// That of the frame's longest column.
    length: f64,
    /// How many columns of X the subspace gives, unless the frame's padding mixes into them.
    nonzero: Option<usize>,
    /// The first column that is not what the user asked for.
    padded: Option<usize>,
}

impl Rule for Framed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let [frame, other] = [INNER_FRAME, OTHER].map(|n| pull.output(n, &self.factors[n]));
        let g_frame =
            Vec::from_iter([FRAME, INNER_FRAME].into_iter().filter_map(|n| pull.cotangent_of(n)));
        let g_other = pull.cotangent_of(OTHER);
        let inverse = inverse(&frame, self.inverse.clone());
        let solved = |g: &Node| product(&inverse.adjoint(), &g.adjoint());
        let g_matrix = g_other.as_ref().map(solved).transpose()?;
        let of_other = g_matrix.as_ref().map(|g| product(g, &other)).transpose()?;
        let terms = Vec::from_iter(g_frame.iter().cloned().chain(of_other.map(|term| -term)));
        let (sum, size) = sum_and_size(&terms);

        let (channel, thresholds) = (pull.sweep.channel, Thresholds::of(sum.kind()));
        let of_padding = |first| sum.detached().split_columns(first)[1].size() * self.length;
        if let Some(first) = self.padded.filter(|_| channel == Channel::Gradient)
            && depends_on_basis(pull, of_padding(first), size * self.length, thresholds)
        {
            refuse!(
                Gradient,
                "with `Absorb::Both` at lost rank, only the product of the factors has a derivative: contract the \
                 new bond between them, or absorb into one side"
            );
        }
        let noise = if channel == Channel::Doubt { thresholds.faint } else { thresholds.noise };
        let cancels = sum.size() <= noise * size;
        if let Some(nonzero) = self.nonzero.filter(|_| sum.size() > thresholds.half_digits * size) {
            if let Some(g_other) = g_other.as_ref().filter(|_| nonzero < other.shape()[1]) {
                // The other columns of X are zero, but their derivative is not.
                let is_null =
                    table(sum.kind().real(), [1, other.shape()[1]], |_, j| f64::from(j >= nonzero));
                let g_matrix = solved(&(g_other.clone() * &is_null))?;
                pull.add(FRAME, -product(&g_matrix, &other)?);
                pull.add(MATRIX, g_matrix);
            }
            pull.add_each([g_frame.into_iter().reduce(|a, b| a + &b), g_other]);
            return Ok(());
        }
        let rest = if cancels {
            let matrix = pull.input(MATRIX, &self.matrix);
            let size = size_of_terms(pull, size * self.length, thresholds) / self.length;
            let sources = [(&terms[0], size), (&frame, frame.size()), (&matrix, self.unit)];
            gated(pull, sum, size, &sources, |_, _| Care::SmallGaps)
        } else {
            Some(sum)
        };
        if rest.is_some() {
            let count = pull.sum(TERMS).1.shape[0];
            let [frame, term] = [&frame, &terms[0]].map(|x| x.first_columns(count));
            pull.add(TERMS, product(&frame.adjoint(), &term)?);
        }
        pull.add_each([rest, None, g_matrix]);
        Ok(())
    }

    fn history(&self) -> History {
        History::BRANCHES
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
