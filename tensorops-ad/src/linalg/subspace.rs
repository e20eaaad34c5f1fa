//! The kept part of a spectrum, `H W = W Σ`, and its derivative.
//!
//! For `eigh`, H is the matrix and W has one side. For the SVD, `H (u, v) = (A v, A^H u)` and W has
//! the two sides U and V, so one rule serves both. `<W, X>` is the mean of `W^H X` over the sides.
//!
//! The core Σ is diagonal in value, but its derivative is a full block within each multiplet, whose
//! vectors do not turn among themselves. So nothing is divided by the gap between equal values:
//!
//! ```text
//! dΣ = M ∘ <W, dH W>        dW = L⁻¹ (dH W - W dΣ)
//! ```
//!
//! The mask M is one within multiplets. L is in `resolvent`, and reaches the discarded vectors too.

use std::sync::Arc;

use num_complex::Complex64;
use tensorops::Error;

use super::gate::{DEPENDS_ON_BASIS, LOST_DIGITS, depends_on_basis, gated, size_of_terms};
use super::matrices::{add_product, numbers, product, table};
use super::resolvent::{Point, Resolvent, inner, outer};
use super::spectrum::Spectrum;
use super::turns::{Gaps, Torque, column_sizes};
use crate::failure::refuse;
use crate::graph::{Care, Channel, History, Node, Pull, Rule};
use crate::rules::Operator::DivOrZero;
use crate::value::Value;

pub struct Subspace {
    /// The vectors, as columns.
    pub sides: Vec<Node>,
    pub core: Node,
    /// Has no value. Its cotangent says how large the overlaps `W^H G` were before terms cancelled in G,
    /// and so how much of a torque is rounding.
    pub terms: Node,
}

impl Subspace {
    /// The first `count` vectors and values as functions of `a`. Singular values must not be zero.
    pub fn of(a: &Node, spectrum: &Spectrum, count: usize) -> Self {
        let Spectrum { ref bases, ref values, .. } = *spectrum;
        let mut outputs: Vec<Value> =
            bases.iter().map(|basis| basis.first_columns(count).value.into_row_major()).collect();
        outputs
            .push(table(a.kind(), [count; 2], |i, j| if i == j { values[i] } else { 0.0 }).value);
        outputs.push(Value::zeros_like(outputs[bases.len()].form()));
        let mut sides = Node::record_many(outputs, std::slice::from_ref(a), |outputs| {
            let outputs = &outputs[..=bases.len()];
            let gaps = Gaps::new(spectrum, count);
            let resolvent =
                Resolvent::new(spectrum, a.value.form(), outputs, gaps.multiplets(|_, _| false));
            // The phase of a lone complex vector follows its pivot. A multiplet has no smooth gauge.
            let pivots = a.kind().is_complex().then(|| {
                let rows = Vec::from_iter(
                    (0..count).map(|j| spectrum.pivots.get(j).filter(|_| resolvent.is_alone(j))),
                );
                table(a.kind().real(), [a.shape()[0], count], |i, j| f64::from(rows[j] == Some(&i)))
            });
            Kept {
                resolvent: Arc::new(resolvent),
                gaps,
                pivots,
                splits_multiplet: spectrum.splits_multiplet(count),
            }
        });
        let [terms, core] = [(); 2].map(|()| sides.pop().expect("these are the last outputs"));
        Self { sides, core, terms }
    }
}

struct Kept {
    /// With multiplets only of values that are equal but for rounding.
    resolvent: Arc<Resolvent>,
    gaps: Gaps,
    /// One at the entry of each left vector that stays real.
    pivots: Option<Node>,
    splits_multiplet: bool,
}

/// `X + alpha W B`.
fn plus_sides_times(x: Vec<Node>, at: &Point, alpha: f64, b: &Node) -> Result<Vec<Node>, Error> {
    let mut sums: Vec<Option<Node>> = x.into_iter().map(Some).collect();
    sums.iter_mut().zip(&at.sides).try_for_each(|(sum, w)| add_product(sum, alpha, w, b))?;
    Ok(sums.into_iter().flatten().collect())
}

impl Kept {
    /// For each vector, the size of the terms of its torques.
    fn scales(&self, g: &[Node], g_core: Option<&Node>, terms: Option<&Node>) -> Vec<f64> {
        let of_core = g_core.map(|g_core| column_sizes(&[g_core.clone(), g_core.adjoint()]));
        let of_core =
            |j: usize| of_core.as_ref().map_or(0.0, |sizes| sizes[j] * self.gaps.values[j].abs());
        let sizes = column_sizes(&[g, &Vec::from_iter(terms.cloned())].concat());
        sizes.into_iter().enumerate().map(|(j, size)| size + of_core(j)).collect()
    }

    /// Moves the derivative by each vector's phase to the imaginary part of its pivot, which fixes the phase.
    fn fix_phases(&self, at: &Point, g: &mut [Node], of_core: Option<&Node>, scales: &[f64]) {
        let Some(pivots) = &self.pivots else { return };
        let count = [scales.len()];
        let overlaps = at.sides.iter().zip(&*g).map(|(w, g)| (w.clone().conj() * g).sum_to(&count));
        let overlaps = overlaps.chain(of_core.map(Node::diagonal));
        let spins = overlaps.reduce(|a, b| a + &b).expect("there is a side").imaginary_part();
        // A small pivot would magnify what is only rounding.
        let (sizes, noise) = (numbers(&spins), self.gaps.thresholds.noise);
        let cleaned =
            |_, j: usize| if sizes[j].abs() <= noise * scales[j] { 0.0 } else { sizes[j] };
        let spins = spins
            .stored(|_| table(pivots.kind(), [1, scales.len()], cleaned).reshape(&count).value);
        let heights = (at.sides[0].clone() * pivots).sum_to(&count).cast(pivots.kind());
        g[0] = (pivots.clone() * &spins.combine(DivOrZero, &heights)).scaled(-Complex64::I) + &g[0];
    }

    /// The resolvent whose multiplets join the close values that the result does not tell apart.
    fn resolvent_for(&self, torque: &Torque, channel: Channel) -> Arc<Resolvent> {
        let floor = match channel {
            Channel::Tolerance => f64::INFINITY,
            Channel::Doubt => self.gaps.thresholds.faint,
            _ => 0.0,
        };
        let ignores = |i, j| floor.is_infinite() || self.gaps.is_rounding(torque, [i, j], floor);
        self.resolvent.regrouped(self.gaps.multiplets(ignores))
    }

    /// The greatest torque within a multiplet of equal values.
    fn greatest_within(&self, torque: &Torque) -> f64 {
        let pairs = (0..torque.scales.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
        let within = pairs.filter(|&(i, j)| self.resolvent.joins(i, j));
        within.map(|(i, j)| torque.at(i, j)).fold(0.0, f64::max)
    }

    /// The term of the gradient that `resolvent` leaves out. It is zero, but its derivative may not be.
    fn left_out(
        &self,
        pull: &Pull<'_>,
        at: &Point,
        resolvent: &Resolvent,
        torque: Node,
        sources: &[(&Node, f64)],
    ) -> Result<Option<Vec<Node>>, Error> {
        let remedy = |i, j| match (self.resolvent.joins(i, j), resolvent.joins(i, j)) {
            // The torques of two copies cancel, and so does what they send on.
            (true, _) if pull.sweep.has_copies => Care::Quick,
            (true, _) => Care::Never,
            (false, true) => self.gaps.remedy(i, j),
            (false, false) => Care::Quick,
        };
        let Some(turns) = gated(pull, torque * &resolvent.mask, sources[0].1, sources, remedy)
        else {
            return Ok(None);
        };
        let g = plus_sides_times(
            at.or_zeros(vec![None; at.sides.len()]),
            at,
            0.5 / at.sides.len() as f64,
            &turns,
        )?;
        self.resolvent.solve(at, g).map(Some)
    }
}

impl Rule for Kept {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let channel = pull.sweep.channel;
        if self.splits_multiplet && channel == Channel::Gradient {
            refuse!(
                Gradient,
                "the vectors of this decomposition have no derivative: the cut goes through a multiplet of \
                 equal values. Keep all of it, or none"
            );
        }
        if self.splits_multiplet || self.gaps.values.is_empty() {
            return Ok(());
        }
        let at = self
            .resolvent
            .point(|value| pull.input(0, value), |place, value| pull.output(place, value));
        let mut g = pull.cotangents();
        let (terms, mut g_core) = (g.pop().flatten(), g.pop().flatten());
        let mut g = at.or_zeros(g);
        let (scales, share) =
            (self.scales(&g, g_core.as_ref(), terms.as_ref()), 1.0 / g.len() as f64);
        // A turn of the vectors turns the core too.
        let commutator = |g: &Node| Ok::<_, Error>(product(&at.core, g)? - &product(g, &at.core)?);
        let of_core = g_core.as_ref().map(commutator).transpose()?;
        self.fix_phases(&at, &mut g, of_core.as_ref(), &scales);

        let overlaps = inner(1.0, &at.sides, &g)?;
        let torque = of_core.iter().fold(overlaps.clone(), |sum, term| sum + term);
        let torque = torque.skew();
        let sizes = Torque::new(&torque, scales, pull.terms());
        let (most, thresholds) = (sizes.greatest_scale, self.gaps.thresholds);
        let has_grown = pull.growth(most) * thresholds.significant > 1.0;
        if channel != Channel::Tolerance
            && depends_on_basis(pull, self.greatest_within(&sizes), most, thresholds)
        {
            if channel == Channel::Gradient {
                refuse!(Gradient, "{DEPENDS_ON_BASIS}");
            }
            // A doubt must not vanish here, so it goes on as if the gap were wide.
            let count = sizes.scales.len();
            let signs = table(torque.kind().real(), [count; 2], |i, j| {
                (i as f64 - j as f64).clamp(-1.0, 1.0) / self.gaps.unit
            });
            g_core = Some(
                g_core
                    .iter()
                    .fold(torque.clone() * &signs * &self.resolvent.mask, |sum, g| sum + g),
            );
        }
        let resolvent = self.resolvent_for(&sizes, channel);
        let mut left_out = None;
        if resolvent.has_multiplets() && torque.is_tracked() {
            let (size, unit) = (size_of_terms(pull, most, thresholds), self.gaps.unit);
            let mut sources = vec![
                (&g[0], size),
                (&g[g.len() - 1], size),
                (&at.sides[0], 1.0),
                (&at.matrix, unit),
            ];
            sources.extend(g_core.iter().map(|g_core| (g_core, size / unit)));
            sources.extend(terms.iter().map(|terms| (terms, size)));
            left_out = self.left_out(pull, &at, &resolvent, torque, &sources)?;
        }

        // The vectors stay orthonormal, so the Hermitian part of the overlaps has no effect. Left in, it is divided
        // by the gaps and then cancels. Taken out, it brings one column the rounding of the other.
        let alike = table(overlaps.kind().real(), [sizes.scales.len(); 2], |i, j| {
            f64::from(sizes.are_alike(i, j) && !resolvent.joins(i, j))
        });
        let idle =
            (overlaps.adjoint() + &overlaps).scaled(0.5) * &alike + &(overlaps * &resolvent.mask);
        // Y, such that the cotangent of H is `Y W^H`.
        let own_scales = terms.is_some().then(|| self.scales(&g, g_core.as_ref(), None));
        let mut y = resolvent.solve_inexact(
            &at,
            plus_sides_times(g, &at, -share, &idle)?,
            &own_scales.unwrap_or(sizes.scales),
        )?;
        if has_grown || Node::joint_size(&y) * self.gaps.unit * thresholds.half_digits > most {
            pull.fear_rounding(LOST_DIGITS);
        }
        if let Some(g_core) = g_core {
            y = plus_sides_times(y, &at, share, &(g_core * &resolvent.mask))?;
        }
        if let Some(left_out) = left_out {
            y = y.into_iter().zip(&left_out).map(|(y, more)| y + more).collect();
        }
        pull.add(0, outer(&y, &at.sides)?);
        Ok(())
    }

    fn history(&self) -> History {
        History::BRANCHES
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
