//! The reverse sweep.

use num_complex::Complex64;
use tensorops::Error;

use super::rule::accumulate;
use super::sweep::SideChannels;
use super::tape::Entry;
use super::{Channel, Node, Pull, Sweep, Tape};
use crate::value::Value;

/// A doubt that is this share of its tolerance is what rounding left of a cancellation.
const SETTLED: f64 = 0.01;

/// The cotangent in each slot of a tape after a sweep. Only the targets' are left.
pub(crate) struct Cotangents<'a> {
    pub(super) tape: &'a Tape<'a>,
    pub(super) slots: Vec<Option<Node>>,
    pub(super) side: SideChannels,
}

impl Tape<'_> {
    /// Pulls each root's seed back.
    pub fn pull<'r>(
        &self,
        seeds: impl IntoIterator<Item = (&'r Node, Node)>,
        sweep: Sweep<'_>,
    ) -> Result<Cotangents<'_>, Error> {
        self.pull_with_reads(seeds, [], sweep)
    }

    /// The cotangent of each target in a graph whose rules assume nothing, from a seed, or none, for each root.
    pub fn pull_back_plainly(
        roots: &[Node],
        seeds: impl IntoIterator<Item = Option<Node>>,
        targets: &[Node],
        recording: bool,
    ) -> Result<Vec<Option<Node>>, Error> {
        let tape = Tape::between(roots, targets);
        let seeds = roots.iter().zip(seeds).filter_map(|(root, seed)| Some((root, seed?)));
        let cotangents = tape.pull(seeds, Sweep::plain(recording))?;
        Ok(targets.iter().map(|target| cotangents.of(target)).collect())
    }

    /// [`Self::pull`] beside [`Channel::Reads`], if `reads` has seeds for that.
    pub fn pull_with_reads<'r>(
        &self,
        seeds: impl IntoIterator<Item = (&'r Node, Node)>,
        reads: impl IntoIterator<Item = (&'r Node, Node)>,
        sweep: Sweep<'_>,
    ) -> Result<Cotangents<'_>, Error> {
        let (mut slots, mut side) = (vec![None; self.slots], SideChannels::new(self.slots));
        let mut sweep = Sweep { has_nested_targets: self.has_nested_targets, ..sweep };
        (side.first_size, side.terms) = (sweep.first_size, sweep.terms);
        let placed = |(root, seed): (&Node, Node)| Some((self.slot(root)?, seed));
        for (slot, seed) in seeds.into_iter().filter_map(placed) {
            accumulate(&mut slots[slot], seed);
        }
        for (slot, seed) in reads.into_iter().filter_map(placed) {
            accumulate(side.slot(Channel::Reads, slot), seed);
        }
        for entry in self.entries.iter().rev() {
            if self.places[entry.places()].iter().any(Option::is_some) {
                if sweep.measures {
                    sweep.measures =
                        side.first_size == 0.0 && !entry.vertex().rule.history().has_closure;
                    side.terms = side.terms.max(if sweep.measures {
                        size_of_terms(entry, &slots)
                    } else {
                        0.0
                    });
                }
                self.pull_vertex(entry, &mut slots, sweep, &mut side)?;
                if !(side.doubts.is_empty() && side.reads.is_empty()) {
                    self.pull_side_channels(entry, sweep, &mut side)?;
                }
            }
        }
        Ok(Cotangents { tape: self, slots, side })
    }

    #[inline(always)]
    fn pull_vertex(
        &self,
        entry: &Entry<'_>,
        slots: &mut [Option<Node>],
        sweep: Sweep<'_>,
        side: &mut SideChannels,
    ) -> Result<(), Error> {
        let (vertex, places) = (entry.vertex(), &self.places[entry.places()]);
        let (sums, cotangents) = slots[..entry.slots().end].split_at_mut(entry.first_slot);
        if cotangents.iter().all(Option::is_none) {
            return Ok(());
        }
        let kept = entry.is_target.then(|| cotangents.to_vec());
        let pull = &mut Pull {
            vertex,
            sweep,
            cotangents,
            places,
            sums,
            side,
            first_slot: entry.first_slot,
        };
        if sweep.channel == Channel::Reads && vertex.rule.reads_everything() {
            read_everything(pull);
        } else {
            vertex.rule.pull(pull)?;
        }
        match kept {
            Some(kept) => cotangents.clone_from_slice(&kept),
            None => cotangents.fill(None),
        }
        Ok(())
    }

    #[cold]
    fn pull_side_channels(
        &self,
        entry: &Entry<'_>,
        sweep: Sweep<'_>,
        side: &mut SideChannels,
    ) -> Result<(), Error> {
        if !side.doubts.is_empty() && entry.vertex().rule.history().branches {
            settle(&mut side.doubts[entry.slots()], &side.tolerances[entry.slots()]);
        }
        for channel in [Channel::Doubt, Channel::Tolerance, Channel::Reads] {
            let recording = sweep.recording && channel != Channel::Reads;
            let sweep = Sweep { channel, care: sweep.care, ..Sweep::plain(recording) };
            let mut slots = std::mem::take(side.slots_of(channel));
            if !slots.is_empty() {
                // The other channels spare the entries that the gradient spares.
                let mut own =
                    SideChannels { reads: std::mem::take(&mut side.reads), ..SideChannels::new(0) };
                self.pull_vertex(entry, &mut slots, sweep, &mut own)?;
                side.reads = own.reads;
            }
            *side.slots_of(channel) = slots;
        }
        Ok(())
    }
}

/// The size of a vertex's terms in the result, or 0 if that is not finite.
#[cold]
fn size_of_terms(entry: &Entry<'_>, slots: &[Option<Node>]) -> f64 {
    let own = Some(entry.vertex().rule.size_of_terms()).filter(|&own| own > 0.0);
    let size = own.map(|own| own * Node::joint_size(slots[entry.slots()].iter().flatten()));
    size.filter(|size| size.is_finite()).unwrap_or(0.0)
}

fn read_everything(pull: &mut Pull<'_>) {
    for input in (0..pull.places.len()).filter(|&input| pull.places[input].is_some()) {
        let (sum, form) = pull.sum(input);
        *sum = Some(Value::uniform(form.kind, &form.shape, Complex64::from(f64::NAN)).into());
    }
}

/// Zeroes doubts that are rounding, before a rule that would divide them by small numbers.
fn settle(doubts: &mut [Option<Node>], tolerances: &[Option<Node>]) {
    let size = |nodes: &[Option<Node>]| Node::joint_size(nodes.iter().flatten());
    if size(doubts) <= SETTLED * size(tolerances) {
        doubts.iter_mut().for_each(|doubt| *doubt = doubt.take().and_then(Node::into_zero));
    }
}

impl Cotangents<'_> {
    /// A target's cotangent, if it had any effect.
    pub fn of(&self, target: &Node) -> Option<Node> {
        self.slots[self.tape.slot(target)?].clone()
    }

    /// The same in the channels [`Channel::Doubt`] and [`Channel::Tolerance`].
    pub fn doubt_of(&self, target: &Node) -> [Option<Node>; 2] {
        [&self.side.doubts, &self.side.tolerances]
            .map(|slots| slots.get(self.tape.slot(target)?)?.clone())
    }
}
