//! The values as a vector, apart from their vectors.
//!
//! The gradient is `U G V^H`, and the values' cotangent is only the diagonal of G. The rest comes from the
//! vectors, as a torque over a gap. Where both vanish, the quotient is its limit as the values move apart.
//! That takes further sweeps, so it is first assumed that no target mixes such values.

use tensorops::Error;

use super::gate::{DEPENDS_ON_BASIS, LOST_DIGITS, depends_on_basis};
use super::matrices::{numbers, product, table, without_span};
use super::resolvent::inner;
use super::spectrum::Spectrum;
use super::turns::{Gaps, Torque, column_sizes};
use crate::failure::refuse;
use crate::graph::{Assumption, Care, Channel, Checked, History, Node, Pull, Rule, Thresholds};
use crate::value::{Form, Value};

const MIXED: &str = "some kept values are equal or zero, and this derivative cannot pass through them apart from \
    their vectors: use `split`, or use the vectors alone and contract them with the tensor to get the values as \
    a matrix";
const CUT: Assumption = Assumption {
    failure: "the values of this decomposition have no derivative: the cut goes through a multiplet of equal \
              values. Keep all of it, or none",
    remedy: Care::Never,
};

/// `sides`, and then their values.
pub fn attach(sides: Vec<Node>, a: &Node, spectrum: &Spectrum) -> Vec<Node> {
    let Spectrum { ref bases, ref values, zero, .. } = *spectrum;
    let count = sides[0].shape()[1];
    let mut outputs: Vec<Value> = sides.iter().map(|side| side.value.clone()).collect();
    outputs.push(table(a.kind().real(), [1, count], |_, j| values[j]).reshape(&[count]).value);
    let regular = spectrum.regular(count);
    let cut_multiplet = (regular == count && spectrum.splits_multiplet(count)).then(|| {
        let is_cut =
            |i: usize, j: usize| i < count && j >= count && (values[i] - values[j]).abs() <= zero;
        (bases.clone(), table(a.kind().real(), [values.len(); 2], |i, j| f64::from(is_cut(i, j))))
    });
    Node::record_many(outputs, &[sides, vec![a.clone()]].concat(), |outputs| Apart {
        outputs: outputs.to_vec(),
        matrix: Value::zeros_like(a.value.form()),
        gaps: Gaps::new(spectrum, count),
        regular,
        is_padded: regular < count && spectrum.kept < count,
        cut_multiplet,
    })
}

/// Its inputs are the sides and the matrix. Its outputs are the sides and the values.
struct Apart {
    outputs: Vec<Value>,
    /// Zeros that stand for the matrix, whose numbers are not read.
    matrix: Value,
    gaps: Gaps,
    /// The values from this one on are singular values of zero.
    regular: usize,
    /// Whether it has singular values that the cut had dropped, for the Hessian of a function of the values.
    is_padded: bool,
    /// If the cut goes through a multiplet: all vectors, and a mask of its pairs across the cut.
    cut_multiplet: Option<(Vec<Node>, Node)>,
}

/// A part of G, and for each side a part of the gradient that leads out of the span of its vectors.
struct Blocks {
    core: Node,
    outside: Vec<Option<Node>>,
}

impl Blocks {
    fn gradient(&self, sides: &[Node]) -> Result<Node, Error> {
        let (u, v) = (&sides[0], &sides[sides.len() - 1]);
        let mut gradient = product(&product(u, &self.core)?, &v.adjoint())?;
        if let [left, right] = &self.outside[..] {
            let left = left.iter().map(|x| product(x, &v.adjoint()));
            for part in left.chain(right.iter().map(|x| product(u, &x.adjoint()))) {
                gradient = gradient + &part?;
            }
        }
        Ok(gradient)
    }
}

impl Apart {
    fn count(&self) -> usize {
        self.gaps.values.len()
    }

    fn table(&self, entry: impl Fn(usize, usize) -> f64) -> Node {
        table(self.matrix.kind().real(), [self.count(); 2], entry)
    }

    fn are_zeros(&self, i: usize, j: usize) -> bool {
        i.min(j) >= self.regular
    }

    /// The pairs of different values for which `is_chosen` holds and that are not zeros, as a mask.
    fn pairs(&self, is_chosen: impl Fn(usize, usize) -> bool) -> Vec<bool> {
        let (count, regular) = (self.count(), self.regular);
        let pairs = (0..count).flat_map(|i| (0..count).map(move |j| (i, j)));
        pairs.map(|(i, j)| i != j && i.max(j) < regular && is_chosen(i, j)).collect()
    }

    /// For each side, the part of `x` outside the span of its vectors, with `weight` on each zero's column.
    fn outside(
        &self,
        sides: &[Node],
        x: &[Option<Node>],
        weight: impl Fn(usize) -> f64,
    ) -> Result<Vec<Option<Node>>, Error> {
        let (kind, count) = (self.matrix.kind().real(), self.count());
        let weights =
            table(kind, [1, count], |_, j| if j < self.regular { 0.0 } else { weight(j) });
        let outside = |(w, x): (&Node, &Option<Node>)| {
            let x = x.as_ref().filter(|_| self.regular < count && count < w.shape()[0]);
            x.map(|x| without_span(w, x.clone() * &weights)).transpose()
        };
        sides.iter().zip(x).map(outside).collect()
    }

    /// A random direction in which the matrix mixes these pairs, or moves its zeros, for a doubt with this `remedy`.
    fn mixing(
        &self,
        pull: &mut Pull<'_>,
        sides: &[Node],
        pairs: &[bool],
        remedy: Care,
    ) -> Result<Node, Error> {
        let weight = if remedy == Care::Never { self.gaps.thresholds.leniency() } else { 1.0 };
        let (count, size) = (self.count(), weight / self.gaps.unit);
        let mut random = |form: &Form| Node::from(Value::random(form, pull.rng())).scaled(size);
        let core = random(&Form::row_major(self.matrix.kind(), &[count; 2]));
        let hermitian = (core.adjoint() + &core) * &self.table(|i, j| pairs[i * count + j].into());
        let core = core * &self.table(|i, j| self.are_zeros(i, j).into()) + &hermitian;
        let x = Vec::from_iter(
            sides.iter().map(|w| (self.regular < count).then(|| random(w.value.form()))),
        );
        Blocks { core, outside: self.outside(sides, &x, |_| 1.0)? }.gradient(sides)
    }

    fn doubt(&self, pull: &mut Pull<'_>, assumption: Assumption, direction: Node) {
        let input = self.outputs.len() - 1;
        pull.doubt(&[assumption], input, direction);
        pull.tolerate(input, &self.matrix, self.gaps.unit);
    }

    /// The same gradient, whose own derivatives hold only if no target mixes these pairs.
    fn unmixed_later(
        &self,
        pull: &mut Pull<'_>,
        sides: &[Node],
        pairs: &[bool],
        gradient: Node,
    ) -> Result<Node, Error> {
        let (a, unit) = (pull.input(sides.len(), &self.matrix), self.gaps.unit);
        let zero = self.mixing(pull, sides, pairs, Care::Never)?.detached().scaled(unit).inner(&a);
        let assumption = Assumption { failure: MIXED, remedy: Care::Never };
        Ok(Node::assuming(&[gradient], &[assumption], [&zero, &a], unit, Checked::Alone).remove(0))
    }

    /// The gradient, if no vector had an effect.
    fn of_values_alone(
        &self,
        pull: &mut Pull<'_>,
        sides: &[Node],
        mut g: Node,
    ) -> Result<Node, Error> {
        let (slopes, count) = (numbers(&g), self.count());
        let (&Gaps { unit, thresholds, .. }, size) = (&self.gaps, g.size());
        let differ = |i: usize, j: usize| {
            depends_on_basis(pull, (slopes[i] - slopes[j]).abs() * unit, size * unit, thresholds)
        };
        if self.pairs(|i, j| self.gaps.are_equal(i, j) && differ(i, j)).contains(&true) {
            refuse!(Gradient, "{DEPENDS_ON_BASIS}, and use its values in a symmetric way");
        }
        if self.regular < count {
            // A singular value is a magnitude. As with `abs`, its slope at 0 is 0.
            let kinks =
                table(g.kind(), [1, count], |_, j| if j < self.regular { 0.0 } else { slopes[j] });
            g = g - &kinks.reshape(&[count]);
        }
        let gradient = on_diagonal(sides, &g)?;
        let tiny = self.pairs(|i, j| self.gaps.is_tiny(i, j));
        if pull.is_recording()
            && pull.is_in_rerun()
            && (self.regular < count || tiny.contains(&true))
        {
            return self.unmixed_later(pull, sides, &tiny, gradient);
        }
        Ok(gradient)
    }

    /// The pairs whose quotient of torque and gap matters, and has too few digits.
    fn indeterminate(&self, torque: &Torque, slopes: &[f64]) -> Vec<bool> {
        let (gaps, Thresholds { epsilon, half_digits, .. }) = (&self.gaps, self.gaps.thresholds);
        let size = slopes
            .iter()
            .fold(torque.greatest_scale / gaps.unit, |most, slope| most.max(slope.abs()));
        self.pairs(|i, j| {
            let (own, scale) = (torque.at(i, j), torque.scale(i, j));
            let matters = own + epsilon * scale > half_digits * size * gaps.gap(i, j);
            gaps.are_equal(i, j)
                || gaps.is_rounding(
                    torque,
                    [i, j],
                    if gaps.is_tiny(i, j) { half_digits } else { 0.0 },
                ) && matters
        })
    }

    /// The missing parts of G for these pairs and the zeros, from the slopes of the vectors' cotangents.
    fn limit(
        &self,
        pull: &Pull<'_>,
        sides: &[Node],
        g: &[Node],
        pairs: &[bool],
    ) -> Result<Node, Error> {
        let count = self.count();
        let moves = Vec::from_iter(
            (0..count).map(|j| j >= self.regular || pairs[j * count..][..count].contains(&true)),
        );
        // The speeds at which the values move, all different.
        let speed = |j: usize| if moves[j] { (j + 1) as f64 * self.gaps.unit } else { 0.0 };
        let direction =
            table(self.matrix.kind().real(), [1, count], |_, j| speed(j)).reshape(&[count]);
        let slopes =
            pull.slopes(g, &[pull.output(sides.len(), &self.outputs[sides.len()])], direction)?;
        let over_gap =
            self.table(|i, j| match pairs[i * count + j] || i != j && self.are_zeros(i, j) {
                true => 0.5 / (speed(j) - speed(i)),
                false => 0.0,
            });
        let over_sum =
            self.table(|i, j| if self.are_zeros(i, j) { 0.5 / (speed(j) + speed(i)) } else { 0.0 });
        let mut core =
            Node::from(Value::zeros_like(&Form::row_major(self.matrix.kind(), &[count; 2])));
        for (side, slope) in
            slopes.iter().enumerate().filter_map(|(side, slope)| Some((side, slope.as_ref()?)))
        {
            let overlaps = product(&sides[side].adjoint(), slope)?;
            let weights = over_sum.clone().scaled([1.0, -1.0][side]) + &over_gap;
            core = overlaps.skew() * &weights + &core;
        }
        Blocks { core, outside: self.outside(sides, &slopes, |j| speed(j).recip())? }
            .gradient(sides)
    }

    /// The gradient, but for what `g`, the vectors' cotangents, will give. It may change those.
    fn with_vectors(
        &self,
        pull: &mut Pull<'_>,
        sides: &[Node],
        g: &mut [Node],
        g_values: &Node,
    ) -> Result<Node, Error> {
        let (count, gaps, mut gradient) = (self.count(), &self.gaps, on_diagonal(sides, g_values)?);
        if self.regular == count && !self.pairs(|i, j| gaps.is_tiny(i, j)).contains(&true) {
            return Ok(gradient);
        }
        let (overlaps, slopes) = (inner(1.0, sides, g)?, numbers(g_values));
        let torque = overlaps.skew();
        let sizes = Torque::new(&torque, column_sizes(g), pull.terms());
        let mut pairs = self.indeterminate(&sizes, &slopes);
        if pull.is_recording() {
            // A quotient that is too small to matter may still have a derivative that does.
            let is_dropped = |i, j| gaps.is_tiny(i, j) && gaps.is_rounding(&sizes, [i, j], 0.0);
            let dropped = self.pairs(|i, j| is_dropped(i, j) && !pairs[i * count + j]);
            if dropped.contains(&true) {
                gradient = self.unmixed_later(pull, sides, &dropped, gradient)?;
            }
        }
        if self.regular == count && !pairs.contains(&true) {
            return Ok(gradient);
        }
        let (given, mask) = (
            g.to_vec(),
            self.table(|i, j| f64::from(pairs[i * count + j] && !gaps.are_equal(i, j))),
        );
        let turns = (torque * &mask).scaled(0.5 / sides.len() as f64);
        for (g, w) in g.iter_mut().zip(sides) {
            *g = -product(w, &turns)? + g;
        }
        let mut remedy = Care::Limits;
        if pull.sweep.care >= Care::Limits {
            let can_limit = pull.can_take_limits() && !History::of(&given).has_limit;
            if let Some(limit) =
                can_limit.then(|| self.limit(pull, sides, &given, &pairs).ok()).flatten()
            {
                return Ok(self
                    .unmixed_later(pull, sides, &pairs, gradient + &limit)?
                    .into_limit());
            }
            if pull.is_recording() {
                gradient = self.unmixed_later(pull, sides, &pairs, gradient)?;
            }
            // G is also a factor of the overlaps. If those are diagonal and not zero, G is diagonal too.
            let (overlaps, small) =
                (Torque::new(&overlaps, sizes.scales, 0.0), gaps.thresholds.significant);
            let is_diagonal = |i: usize, j: usize| {
                overlaps.at(i, j) + overlaps.at(j, i)
                    < small * overlaps.at(i, i).min(overlaps.at(j, j))
                    && (slopes[i] - slopes[j]).abs() <= small * slopes[i].abs()
            };
            pairs = self.pairs(|i, j| pairs[i * count + j] && !is_diagonal(i, j));
            remedy = Care::Never;
        }
        if pull.checks(sides.len()) {
            let direction = self.mixing(pull, sides, &pairs, remedy)?;
            self.doubt(pull, Assumption { failure: MIXED, remedy }, direction);
        }
        Ok(gradient)
    }
}

/// `U diag(g) V^H`.
fn on_diagonal(sides: &[Node], g: &Node) -> Result<Node, Error> {
    product(&(sides[0].clone() * g), &sides[sides.len() - 1].adjoint())
}

impl Rule for Apart {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let mut g = pull.cotangents();
        if let Some(g_values) = g.pop().flatten() {
            let sides =
                Vec::from_iter((0..g.len()).map(|side| pull.output(side, &self.outputs[side])));
            let gradient = if pull.sweep.channel != Channel::Gradient {
                on_diagonal(&sides, &g_values)?
            } else if g.iter().all(Option::is_none) {
                self.of_values_alone(pull, &sides, g_values)?
            } else if self.is_padded && pull.is_recording() && pull.sweep.care == Care::Quick {
                // This is the first sweep of a Hessian, so it is the program that uses the vectors.
                refuse!(Gradient, "{MIXED}");
            } else {
                pull.note_terms(g_values.size() * self.gaps.unit);
                let mut all = crate::gradients::or_zeros(g, &sides);
                // Here the rounding of the decomposition itself grows, which a second sweep would repeat. So
                // does what is left out between equal values.
                let Thresholds { half_digits, significant, .. } = self.gaps.thresholds;
                let has_equal = self.pairs(|i, j| self.gaps.are_equal(i, j)).contains(&true);
                let least = if has_equal { significant } else { half_digits };
                if pull.growth(Node::joint_size(&all)) * least > 1.0 {
                    refuse!(Gradient, "{LOST_DIGITS}");
                }
                let gradient = self.with_vectors(pull, &sides, &mut all, &g_values)?;
                g = all.into_iter().map(Some).collect();
                gradient
            };
            pull.add(sides.len(), gradient);
            if let Some((bases, mask)) =
                self.cut_multiplet.as_ref().filter(|_| pull.checks(sides.len()))
            {
                let random =
                    Value::random(&Form::row_major(self.matrix.kind(), mask.shape()), pull.rng());
                let core = (Node::from(random) * mask).scaled(self.gaps.unit.recip());
                let direction =
                    Blocks { core: core.adjoint() + &core, outside: Vec::new() }.gradient(bases)?;
                self.doubt(pull, CUT, direction);
            }
        }
        pull.add_each(g);
        Ok(())
    }

    fn history(&self) -> History {
        History::BRANCHES
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
