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
        sweep: Sweep<'_>,
    ) -> Result<Cotangents<'t>, Error> {
        tape.pull(self.next.iter().zip(seeds).filter_map(|(next, seed)| Some((next, seed?))), sweep)
    }

    /// Solves y = g + (df/dx)ᵀ y by summing its series, to the tolerance beside y or `floor`.
    fn adjoint(&self, g: &[Option<Node>], floor: f64, sweep: Sweep<'_>) -> Result<Parts, Error> {
        let mut term: Parts = g.iter().map(|g| g.as_ref().map(Node::detached)).collect();
        let (mut y, tape) = (term.clone(), Tape::between(&self.next, &self.x));
        let mut progress = Progress::backward(self.until);
        // The terms may cancel to nothing.
        let floor = floor.max(self.until.tolerance * Node::joint_size(y.iter().flatten()));
        loop {
            term =
                each_of(&self.pull_step(&tape, term, Sweep { checks: false, ..sweep })?, &self.x);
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
        let floor = Node::joint_size(tolerances.iter().flatten()) / share;
        let doubts = self.adjoint(&doubts, floor, in_channel(Channel::Doubt))?;
        let doubts = self.pull_step(tape, doubts, in_channel(Channel::Doubt))?;
        let tolerances = self.pull_step(tape, tolerances, in_channel(Channel::Tolerance))?;
        let weight = (share / (DOUBT_MARGIN * self.until.tolerance)).min(1.0);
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
    ) -> Result<Vec<Node>, Error> {
        let (inner_g, y) = (cut_off(&g), leaves_of(&y, closure()));
        let x_and_p = [&self.x[..], &self.p].concat();
        let sweep =
            Sweep { recording: true, care: Care::Quick, checks: false, rerun: None, ..pull.sweep };
        let mut next =
            each_of(&self.pull_step(tape, y.iter().cloned().map(Some).collect(), sweep)?, &x_and_p);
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
        let (g, sweep) = (pull.cotangents(), Sweep { recording: false, rerun: None, ..pull.sweep });
        let y = self.adjoint(&g, 0.0, sweep)?;
        let wanted = if is_recorded { self.p.clone() } else { pull.wanted(&self.p) };
        let tape = Tape::between(&self.next, &[&self.x[..], &wanted].concat());
        let found = self.pull_step(&tape, y.clone(), sweep)?;
        pull.adopt_assumptions(&found);
        self.pass_doubts(pull, &tape, &found)?;
        let parts = if is_recorded {
            let gradient =
                self.recorded_gradient(pull, &tape, or_zeros(g, &self.x), or_zeros(y, &self.x))?;
            gradient.into_iter().map(Some).collect()
        } else {
            each_of(&found, &self.p)
        };
        pull.add_each(parts);
        Ok(())
    }

    fn history(&self) -> History {
        History::of(&self.next).join(closure())
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
