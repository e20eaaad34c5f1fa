//! The reverse sweeps that users ask for: each is repeated until its assumptions hold.

use num_complex::Complex64;
use tensorops::{Error, ErrorKind};

use super::{
    Assumption, Branch, Care, Checked, Cotangents, Edge, History, Motion, Node, Sweep, Tape,
    Thresholds,
};
use crate::value::Value;

/// One request for derivatives.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub roots: &'a [Node],
    pub seeds: &'a [Option<Node>],
    pub recording: bool,
    pub allows_limits: bool,
    /// The only direction in which the targets will move, if there is one.
    pub along: &'a [(&'a Node, &'a Node)],
}

impl<'a> Request<'a> {
    pub fn new(roots: &'a [Node], seeds: &'a [Option<Node>], recording: bool) -> Self {
        Self { roots, seeds, recording, allows_limits: true, along: &[] }
    }

    fn seeded(&self) -> impl Iterator<Item = (&'a Node, Node)> {
        self.roots.iter().zip(self.seeds).filter_map(|(root, seed)| Some((root, seed.clone()?)))
    }

    /// The size of the roots' terms in the sum that is differentiated, or 0 if that is not finite.
    fn size(&self) -> f64 {
        let terms = self.seeded().map(|(root, seed)| (seed.detached() * &root.detached()).size());
        Some(terms.fold(0.0, f64::hypot)).filter(|size| size.is_finite()).unwrap_or(0.0)
    }

    /// The cotangent of each target.
    pub fn pull_back(self, targets: &[Node]) -> Result<Vec<Option<Node>>, Error> {
        let tape = Tape::between(self.roots, targets);
        let cotangents = self.run(&tape)?;
        Ok(targets.iter().map(|target| cotangents.of(target)).collect())
    }

    fn run<'t>(self, tape: &'t Tape<'t>) -> Result<Cotangents<'t>, Error> {
        let history = History::of(self.roots);
        // Near a pole, this sweep is finite, but the next would multiply its zeros by infinities. So a
        // recorded one masks the entries that are not read from the start.
        let (mut care, mut masks) = (Care::Quick, self.recording && history.is_near_pole);
        let terms = if history.branches { self.size() } else { 0.0 };
        loop {
            let sweep = Sweep {
                care,
                checks: true,
                allows_limits: self.allows_limits,
                terms,
                measures: history.branches,
                has_copies: history.has_copies,
                ..Sweep::plain(self.recording || care > Care::Quick)
            };
            let found = self.sweep(tape, sweep, masks);
            // An entry that is not read has a cotangent of 0, which an infinite derivative makes NaN.
            // That also ends the iteration of a fixed point.
            let diverges = |error: &Error| error.kind() == ErrorKind::Convergence;
            if !masks
                && history.may_be_singular
                && found.as_ref().map_or_else(diverges, Cotangents::has_nan)
            {
                masks = true;
                continue;
            }
            let mut found = found?;
            if !found.side.assumed.is_empty() && self.doubts_prove_true(&found) {
                care = next_care(&found, care)?;
                continue;
            }
            // A weak parameter is lost in the sum along a direction, and more care does no harm.
            if !self.along.is_empty()
                && found.doubts_prove_true(|_| true, true)
                && let Ok(Care::Limits) = next_care(&found, care)
            {
                care = Care::Limits;
                continue;
            }
            if found.side.wants_check_alone {
                let alone = self.sweep(tape, Sweep { checks_alone: true, ..sweep }, masks)?;
                if self.doubts_prove_true(&alone) {
                    care = next_care(&alone, care)?;
                    continue;
                }
            }
            if let Some(failure) = found.side.feared
                && !self.is_repeatable(&found, sweep, masks)?
            {
                return Err(Error::new(ErrorKind::Gradient, failure));
            }
            if self.recording {
                found.keep_doubts();
            } else if sweep.recording && !self.seeds.iter().flatten().any(Node::is_tracked) {
                found.slots.iter_mut().flatten().for_each(|node| node.edge = None);
            }
            return Ok(found);
        }
    }

    /// One sweep, or the mean of two at a kink. With `masks`, entries that are not read get no cotangent.
    fn sweep<'t>(
        &self,
        tape: &'t Tape<'t>,
        sweep: Sweep<'_>,
        masks: bool,
    ) -> Result<Cotangents<'t>, Error> {
        let reads = || self.seeded().filter(|_| masks).map(|(root, g)| (root, reads_of(&g)));
        let pull = |sweep: Sweep<'_>| tape.pull_with_reads(self.seeded(), reads(), sweep);
        match History::of(self.roots).has_kinked_gradient {
            true => Branch::mean(sweep, &pull),
            false => pull(sweep),
        }
    }

    /// Whether seeds that are scaled, and so round differently, give the same cotangents.
    fn is_repeatable(
        &self,
        found: &Cotangents<'_>,
        sweep: Sweep<'_>,
        masks: bool,
    ) -> Result<bool, Error> {
        const FACTOR: f64 = 0.7;
        let seeds =
            Vec::from_iter(self.seeds.iter().map(|seed| Some(seed.clone()?.scaled(FACTOR))));
        let again = Request { seeds: &seeds, ..*self }.sweep(
            found.tape,
            Sweep { is_repeat: true, ..sweep },
            masks,
        )?;
        // At a stationary point the cotangents are rounding, so the result itself is the measure. Short padding
        // leaves more than rounding, even of a result that cancels to zero.
        let is_short = History::of(self.roots).has_short_padding;
        let result = if is_short { found.side.terms } else { sweep.terms };
        let size = Node::joint_size(found.at_targets(&found.slots)).max(result);
        let differs = |slot: usize| {
            let parts = [(&found.slots[slot], FACTOR), (&again.slots[slot], -1.0)];
            let parts = parts
                .into_iter()
                .filter_map(|(x, factor)| Some(x.as_ref()?.detached().scaled(factor)));
            let error = parts.reduce(|a, b| a + &b);
            error.is_some_and(|x| x.size() > Thresholds::of(x.kind()).significant * size)
        };
        Ok(!found.tape.target_slots().any(differs))
    }

    fn doubts_prove_true(&self, found: &Cotangents<'_>) -> bool {
        if self.along.is_empty() {
            return found.doubts_prove_true(|_| true, true);
        }
        let (mut doubt, mut tolerance) = (0.0, 0.0_f64);
        for (target, tangent) in self.along {
            let [own_doubt, own_tolerance] = found.doubt_of(target).map(|x| Some(x?.detached()));
            doubt += own_doubt.map_or(0.0, |x| x.inner(tangent).value.first().re);
            tolerance = tolerance.hypot(own_tolerance.map_or(0.0, |x| (x * tangent).size()));
        }
        doubt.abs() > tolerance
    }
}

/// NaN where a seed is not zero.
fn reads_of(seed: &Node) -> Node {
    let nan = Value::uniform(seed.kind(), seed.shape(), Complex64::from(f64::NAN));
    Node::from(nan).only_where(&seed.value)
}

/// The least care beyond `care` that does without some assumption.
fn next_care(found: &Cotangents<'_>, care: Care) -> Result<Care, Error> {
    let remedies = found.side.assumed.iter().map(|assumed| assumed.1);
    remedies.filter(|&remedy| care < remedy && remedy < Care::Never).min().ok_or_else(|| {
        let mut failures: Vec<&str> = found.side.assumed.iter().map(|assumed| assumed.0).collect();
        failures.sort_unstable();
        failures.dedup();
        Error::new(ErrorKind::Gradient, failures.join("\nor else "))
    })
}

/// Whether an entry of `doubt` is far above that of its `own` tolerance, and above the rounding of `all`.
fn has_doubtful_entry(doubt: &Node, own: &Option<Node>, all: f64) -> bool {
    let thresholds = Thresholds::of(doubt.kind());
    let least = thresholds.significant * all;
    if doubt.size() <= least {
        return false;
    }
    // Both are random sums, so one of many entries has a small tolerance by chance.
    let margin = thresholds.half_digits.powf(-0.25);
    let allowed = own.iter().map(|own| own.detached().abs().scaled(margin));
    let excess = allowed.fold(doubt.detached().abs(), |excess, allowed| excess - &allowed);
    excess.extreme(1.0).is_ok_and(|most| most.value.first().re > least)
}

impl Cotangents<'_> {
    fn has_nan(&self) -> bool {
        self.tape
            .target_slots()
            .filter_map(|slot| self.slots[slot].as_ref())
            .any(|g| g.value.has_nan())
    }

    /// Whether the doubts of the chosen targets outweigh the tolerances of all. With `by_entry`, one entry
    /// may also outweigh its own tolerance, since a weak parameter is lost in the norm.
    fn doubts_prove_true(&self, is_chosen: impl Fn(&Edge) -> bool, by_entry: bool) -> bool {
        let targets = self.tape.entries.iter().filter(|entry| entry.is_target);
        let chosen = targets.filter(|entry| is_chosen(entry.edge)).flat_map(|entry| entry.slots());
        let (doubts, tolerances) = (&self.side.doubts, &self.side.tolerances);
        let pairs =
            chosen.filter_map(|slot| Some((doubts.get(slot)?.as_ref()?, &tolerances[slot])));
        let (pairs, tolerance) =
            (Vec::from_iter(pairs), Node::joint_size(self.at_targets(tolerances)));
        Node::joint_size(pairs.iter().map(|pair| pair.0)) > tolerance
            || by_entry
                && pairs.iter().any(|(doubt, own)| has_doubtful_entry(doubt, own, tolerance))
    }

    fn at_targets<'s>(&'s self, slots: &'s [Option<Node>]) -> impl Iterator<Item = &'s Node> {
        self.tape.target_slots().filter_map(|slot| slots.get(slot)?.as_ref())
    }

    /// The recorded doubts and tolerances as two numbers, and the size of the second's terms.
    fn recorded_doubts(&mut self) -> Option<([Node; 2], f64)> {
        let mut rng = self.side.rng.fork();
        let [doubt, tolerance] = [&self.side.doubts, &self.side.tolerances].map(|slots| {
            let along_random = |x: &Node| {
                let sum = Node::from(Value::random(x.value.form(), &mut rng)).inner(x);
                sum.cast(crate::value::Kind::F64)
            };
            let tracked = self.at_targets(slots).filter(|x| x.is_tracked());
            tracked.map(along_random).reduce(|sum, term| sum + &term)
        });
        let (doubt, tolerance) = doubt.zip(tolerance)?;
        // The next sweep applies the factor √ε to the tolerance again.
        let share = Thresholds::of(tolerance.kind()).half_digits;
        let size = Node::joint_size(self.at_targets(&self.side.tolerances)) / share;
        Some(([doubt, tolerance.scaled(share.recip())], size))
    }

    /// Makes the assumptions of this order conditions of the next too.
    fn keep_doubts(&mut self) {
        let Some(([doubt, tolerance], size)) = self.recorded_doubts() else {
            return;
        };
        let assumed = self.side.assumed.iter();
        let assumptions =
            Vec::from_iter(assumed.map(|&(failure, remedy)| Assumption { failure, remedy }));
        let places =
            Vec::from_iter(self.tape.target_slots().filter(|&slot| self.slots[slot].is_some()));
        let gradients = Vec::from_iter(self.at_targets(&self.slots).cloned());
        let checked =
            Node::assuming(&gradients, &assumptions, [&doubt, &tolerance], size, Checked::Alone);
        places.into_iter().zip(checked).for_each(|(slot, node)| self.slots[slot] = Some(node));
    }
}

/// The cotangent of each target, from a seed, or none, for each root. If `recording`, the results can
/// be differentiated again.
pub(crate) fn pull_back(
    roots: &[Node],
    seeds: &[Option<Node>],
    targets: &[Node],
    recording: bool,
) -> Result<Vec<Option<Node>>, Error> {
    Request::new(roots, seeds, recording).pull_back(targets)
}

/// Hands each leaf that had an effect on `root` to `take`, with its cotangent.
pub(crate) fn pull_back_to_leaves(
    root: &Node,
    seed: Node,
    mut take: impl FnMut(&Edge, Node),
) -> Result<(), Error> {
    let roots = std::slice::from_ref(root);
    let tape = Tape::to_leaves(roots);
    let mut found = Request::new(roots, &[Some(seed)], false).run(&tape)?;
    for entry in tape.entries.iter().filter(|entry| entry.is_target) {
        if let Some(cotangent) = found.slots[entry.first_slot].take() {
            take(entry.edge, cotangent);
        }
    }
    Ok(())
}

/// Where what `roots` assume proves false, to some order.
pub(super) fn doubts_at_ends(
    roots: Vec<Node>,
    order: usize,
    is_end: &dyn Fn(&Edge) -> bool,
) -> Result<Motion, Error> {
    let tape = Tape::to_ends(&roots, |edge| edge.has_no_inputs() || is_end(edge));
    let seed = Node::from(Value::zeros_like(roots[0].value.form()));
    let sweep = Sweep { checks: true, ..Sweep::plain(order > 1) };
    let mut found = tape.pull([(&roots[0], seed)], sweep)?;
    // Entries with an infinite derivative are not masked here, and a NaN proves nothing either way.
    let is_unknown = found.at_targets(&found.side.doubts).any(|doubt| doubt.value.has_nan());
    let first = Motion {
        with_leaves: is_unknown || found.doubts_prove_true(Edge::has_no_inputs, true),
        with_ends: found.doubts_prove_true(|edge| !edge.has_no_inputs(), false),
    };
    match found.recorded_doubts().filter(|_| !first.with_leaves) {
        Some(([doubt, tolerance], size)) => {
            let next = Node::motion([&doubt, &tolerance], size, order - 1, is_end)?;
            Ok(Motion { with_ends: first.with_ends || next.with_ends, ..next })
        }
        None => Ok(first),
    }
}
