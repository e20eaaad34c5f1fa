//! The derivative of a fixed point, from one recorded step at it.

use tensorops::Error;

use super::convergence::Progress;
use super::{Until, closure, leaves_of, values_of};
use crate::gradients::or_zeros;
use crate::graph::{
    Care, Channel, Cotangents, Deferred, History, Node, Pull, Rule, Sweep, Tape, Thresholds,
};

/// A doubt is summed only to the iteration's tolerance, and may be left this many times that.
const DOUBT_MARGIN: f64 = 100.0;

/// One step `next = f(x, p)` at the fixed point, recorded on leaves of its own.
pub(super) struct Implicit {
    pub x: Vec<Node>,
    pub p: Vec<Node>,
    pub next: Vec<Node>,
    pub until: Until,
}

type Parts = Vec<Option<Node>>;

/// A new leaf for each tracked node, and the constants as they are.
pub(super) fn cut_off(nodes: &[Node]) -> Vec<Node> {
    let leaf = |node: &Node| match node.is_tracked() {
        true => Node::leaf_with(node.value.clone(), closure()),
        false => node.clone(),
    };
    nodes.iter().map(leaf).collect()
}

fn plus(a: Option<Node>, b: Option<Node>) -> Option<Node> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a + &b),
        (a, b) => a.or(b),
    }
}

fn each_of(found: &Cotangents<'_>, targets: &[Node]) -> Parts {
    targets.iter().map(|target| found.of(target)).collect()
}

impl Implicit {
    /// The fixed point, as a function of the nodes that `p` stands for.
    pub fn attach(self, parameters: &[Node]) -> Vec<Node> {
        Node::record_many(values_of(&self.x), parameters, |_| Deferred::new(self))
    }

    fn pull_step<'t>(
        &self,
        tape: &'t Tape<'t>,
        seeds: Parts,
        reads: &[Option<Node>],
        sweep: Sweep<'_>,
    ) -> Result<Cotangents<'t>, Error> {
        let placed = |parts: Parts| self.next.iter().zip(parts).filter_map(|(y, g)| Some((y, g?)));
        tape.pull_with_reads(placed(seeds), placed(reads.to_vec()), sweep)
    }

    /// The entries of the state that these depend on through as many steps as a series may take, in [`Channel::Reads`].
    fn all_reads(&self, mut reads: Parts) -> Result<Parts, Error> {
        if reads.iter().all(Option::is_none) {
            return Ok(reads);
        }
        let (tape, sweep) = (Tape::between(&self.next, &self.x), Sweep::plain(false));
        let unread = |reads: &Parts| {
            Node::joint_size(&Vec::from_iter(
                or_zeros(reads.clone(), &self.x).iter().map(Node::where_zero),
            ))
        };
        for _ in 0..self.until.max_steps {
            let found = self.pull_step(
                &tape,
                reads.clone(),
                &[],
                Sweep { channel: Channel::Reads, ..sweep },
            )?;
            let more = Vec::from_iter(
                reads.iter().zip(&self.x).map(|(old, x)| plus(old.clone(), found.of(x))),
            );
            if unread(&more) == unread(&reads) {
                break;
            }
            reads = more;
        }
        Ok(or_zeros(reads, &self.x).into_iter().map(Some).collect())
    }

    /// Solves y = g + (df/dx)ᵀ y by summing its series, to the tolerance beside y or `floor`.
    fn adjoint(
        &self,
        g: &[Option<Node>],
        reads: &[Option<Node>],
        floor: f64,
        sweep: Sweep<'_>,
    ) -> Result<Parts, Error> {
        let mut term: Parts = g.iter().map(|g| g.as_ref().map(Node::detached)).collect();
        let (mut y, tape) = (term.clone(), Tape::between(&self.next, &self.x));
        let mut progress = Progress::backward(self.until);
        // The terms may cancel to nothing.
        let floor = floor.max(self.until.tolerance * Node::joint_size(y.iter().flatten()));
        loop {
            term = each_of(
                &self.pull_step(&tape, term, reads, Sweep { checks: false, ..sweep })?,
                &self.x,
            );
            y = y.into_iter().zip(&term).map(|(y, term)| plus(y, term.clone())).collect();
            let size = Node::joint_size(y.iter().flatten()).max(floor);
            if progress.has_converged(Some(or_zeros(term.clone(), &self.x)), size)? {
                return Ok(y);
            }
        }
    }

    /// Hands on what the step's rules assumed. A doubt about the state is one about the parameters too.
    fn pass_doubts(
        &self,
        pull: &mut Pull<'_>,
        tape: &Tape<'_>,
        found: &Cotangents<'_>,
    ) -> Result<(), Error> {
        let (doubts, tolerances): (Parts, Parts) =
            self.x.iter().map(|x| found.doubt_of(x).into()).unzip();
        let Some(share) = tolerances
            .iter()
            .flatten()
            .map(|x| Thresholds::of(x.kind()).half_digits)
            .reduce(f64::max)
        else {
            self.p
                .iter()
                .enumerate()
                .for_each(|(input, p)| pull.add_doubt(input, found.doubt_of(p)));
            return Ok(());
        };
        let care = pull.sweep.care;
        let in_channel = |channel| Sweep { channel, care, ..Sweep::plain(false) };
        // The series leaves an error of this share of the floor, which must not pass for a doubt.
        let accuracy = self.until.tolerance.min(share / 10.0);
        let floor =
            Node::joint_size(tolerances.iter().flatten()) / share * accuracy / self.until.tolerance;
        let doubts = self.adjoint(&doubts, &[], floor, in_channel(Channel::Doubt))?;
        let doubts = self.pull_step(tape, doubts, &[], in_channel(Channel::Doubt))?;
        let tolerances = self.pull_step(tape, tolerances, &[], in_channel(Channel::Tolerance))?;
        let weight = (share / (DOUBT_MARGIN * accuracy)).min(1.0);
        for (input, p) in self.p.iter().enumerate() {
            let [doubt, tolerance] = found.doubt_of(p);
            let doubt = plus(doubt, doubts.of(p)).map(|doubt| doubt.scaled(weight));
            pull.add_doubt(input, [doubt, plus(tolerance, tolerances.of(p))]);
        }
        Ok(())
    }

    /// The gradient d = (df/dp)ᵀ y as a function of the outer x, p and g. The pair (y, d) is itself
    /// the fixed point of a recorded step, so this rule serves every order.
    fn recorded_gradient(
        &self,
        pull: &Pull<'_>,
        tape: &Tape<'_>,
        g: Vec<Node>,
        y: Vec<Node>,
        reads: &[Option<Node>],
    ) -> Result<Vec<Node>, Error> {
        let (inner_g, y) = (cut_off(&g), leaves_of(&y, closure()));
        let x_and_p = [&self.x[..], &self.p].concat();
        let sweep =
            Sweep { recording: true, care: Care::Quick, checks: false, rerun: None, ..pull.sweep };
        let mut next = each_of(
            &self.pull_step(tape, y.iter().cloned().map(Some).collect(), reads, sweep)?,
            &x_and_p,
        );
        next.iter_mut()
            .zip(&inner_g)
            .for_each(|(next, g)| *next = plus(next.take(), Some(g.clone())));
        let next = or_zeros(next, &x_and_p);
        let state = [y, leaves_of(&next[self.x.len()..], closure())].concat();
        let outer_x = self.x.iter().enumerate().map(|(place, x)| pull.output(place, &x.value));
        let outer_p = self.p.iter().enumerate().map(|(place, p)| pull.input(place, &p.value));
        let outer: Vec<Node> = outer_x.chain(outer_p).chain(g).collect();
        let adjoint = Self { x: state, p: [x_and_p, inner_g].concat(), next, until: self.until };
        Ok(adjoint.attach(&outer).split_off(self.x.len()))
    }
}

impl Rule for Deferred<Implicit> {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let is_recorded = pull.is_recording() || pull.has_tracked_cotangent();
        let (g, sweep) =
            (pull.cotangents(), pull.nested(Sweep { recording: false, rerun: None, ..pull.sweep }));
        let reads = self.all_reads((0..g.len()).map(|n| pull.reads(n).cloned()).collect())?;
        let y = match sweep.channel {
            Channel::Reads => self.all_reads(g.clone())?,
            _ => self.adjoint(&g, &reads, 0.0, sweep)?,
        };
        let wanted = if is_recorded { self.p.clone() } else { pull.wanted(&self.p) };
        let tape = Tape::between(&self.next, &[&self.x[..], &wanted].concat());
        let found = self.pull_step(&tape, y.clone(), &reads, sweep)?;
        pull.adopt_assumptions(&found);
        self.pass_doubts(pull, &tape, &found)?;
        let parts = if is_recorded {
            let gradient = self.recorded_gradient(
                pull,
                &tape,
                or_zeros(g, &self.x),
                or_zeros(y, &self.x),
                &reads,
            )?;
            gradient.into_iter().map(Some).collect()
        } else if sweep.channel == Channel::Reads {
            // A recorded gradient gives a cotangent to what is not read, too.
            or_zeros(each_of(&found, &self.p), &self.p).into_iter().map(Some).collect()
        } else {
            each_of(&found, &self.p)
        };
        pull.add_each(parts);
        Ok(())
    }

    fn history(&self) -> History {
        History::of(&self.next).join(closure())
    }
}
