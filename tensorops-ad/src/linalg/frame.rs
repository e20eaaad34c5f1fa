//! A `split` that drops nothing, whose factor on one side is square: the frame.
//!
//! The other factor is then `r = l⁻¹ a`. A result that depends only on the product `l r` has the gradient
//! `l⁻ᴴ G_r`, and no cotangent is left for l. That is exact to every order, and divides by no gap. At lost
//! rank, null vectors complete the frame.

use tensorops::internal::linalg::{Method, dense_factors};
use tensorops::{Cut, Error};

use super::gate::{gated, rounding};
use super::matrices::{beside, inverse, matrix_of, product, table};
use super::null_space::{LostBlock, completed};
use super::spectrum::Spectrum;
use crate::failure::refuse;
use crate::graph::{Care, Channel, History, Node, Pull, Rule};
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
        if all > room || !block.needs_padding() {
            return None;
        }
        // An isometry on the longer side needs a bond beyond the shorter, and makes the next matrices larger too.
        // Only second derivatives need it, so otherwise it leaves room for a chain's bonds to double twice.
        let history = History::of([a]);
        let room = if history.is_padded && !history.second_order { room / 4 } else { room };
        let frame = on(isometry.filter(|&side| shape[side] <= room).unwrap_or(short));
        block.pad(true, frame.power == 1.0);
        Some(frame)
    }

    /// The length of the frame's null vectors. Where it takes the singular values, its norm is that of the
    /// state, so they are short: ε^¼ leaves both that norm and the gradient half their digits.
    fn padding(&self, spectrum: &Spectrum) -> f64 {
        spectrum.unit.powf(self.power)
            * if self.power == 1.0 { spectrum.epsilon.powf(0.25) } else { 1.0 }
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
            other = beside(
                &other.detached(),
                &table(a.kind(), [other.shape()[0], size - nonzero], |_, _| 0.0),
            );
            frame = match self.power {
                0.0 => completed(frame, basis, a),
                _ => {
                    beside(&frame, &basis.split_columns(nonzero)[1].clone().scaled(length(nonzero)))
                }
            };
        }
        let matrix = if side == 0 { a.clone() } else { a.adjoint() };
        let inputs = [frame.clone(), matrix.clone(), terms];
        let padded = (self.power == 0.5 && nonzero < size).then_some(nonzero);
        let mut twins = Node::record_many(vec![frame.value.clone(); 2], &inputs, |_| Twins {
            frame: frame.value.clone(),
            matrix: Value::zeros_like(matrix.value.form()),
            unit: spectrum.unit,
            padded,
        });
        let (inner, solution) = (twins.remove(1), other.detached().adjoint().value);
        let solved = Node::record(solution, [inner.edge, matrix.edge], |solution| Solved {
            frame: inner.value,
            inverse,
            solution: solution.clone(),
        });
        twins.push(solved.adjoint());
        twins.swap(0, side);
        Ok(twins)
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

/// The frame twice: for the user, and to solve with. Their cotangents cancel if only `l r` matters, and
/// keeping them apart shows how much of their sum is rounding. The other inputs are the matrix, and
/// the `terms` of its subspace.
struct Twins {
    frame: Value,
    /// Zeros that stand for the matrix, and its size.
    matrix: Value,
    unit: f64,
    /// The first column that is not what the user asked for.
    padded: Option<usize>,
}

impl Rule for Twins {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let g = Vec::from_iter(pull.cotangents().into_iter().flatten());
        let (channel, size) = (pull.sweep.channel, g.iter().map(Node::size).sum::<f64>());
        let sum = g.iter().skip(1).fold(g[0].clone(), |sum, g| sum + g);
        let epsilon = sum.kind().epsilon();
        if let Some(first) = self.padded.filter(|_| channel == Channel::Gradient)
            && sum.detached().split_columns(first)[1].matters_beside(size)
        {
            refuse!(
                Gradient,
                "with `Absorb::Both` at lost rank, only the product of the factors has a derivative: contract the \
                 new bond between them, or absorb into one side"
            );
        }
        let noise =
            if channel == Channel::Doubt { epsilon.powf(2.0 / 3.0) } else { rounding(epsilon) };
        let frame = pull.output(0, &self.frame);
        let rest = if sum.size() > noise * size {
            Some(sum)
        } else {
            let matrix = pull.input(1, &self.matrix);
            let sources = [(&g[0], size), (&frame, frame.size()), (&matrix, self.unit)];
            gated(pull, sum, size, &sources, |_, _| Care::SmallGaps)
        };
        if let Some(rest) = rest {
            pull.add(0, rest);
            let count = pull.sum(2).1.shape[0];
            pull.add(
                2,
                product(&frame.first_columns(count).adjoint(), &g[0].first_columns(count))?,
            );
        }
        Ok(())
    }

    fn history(&self) -> History {
        History { branches: true, ..History::default() }
    }

    fn reads_everything(&self) -> bool {
        true
    }
}

/// `frame⁻¹ a`.
struct Solved {
    frame: Value,
    inverse: Value,
    solution: Value,
}

impl Rule for Solved {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let inverse = inverse(&pull.input(0, &self.frame), self.inverse.clone());
        let g = product(&inverse.adjoint(), &pull.cotangent())?;
        if pull.wants(0) {
            pull.add(0, -product(&g, &pull.output(0, &self.solution).adjoint())?);
        }
        pull.add(1, g);
        Ok(())
    }
}
