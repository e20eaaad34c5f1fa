//! Trades memory for a second evaluation.

use std::sync::OnceLock;

use tensorops::Error;

use super::{Outcome, alike, closure, shapes, values_of, without_captures};
use crate::Tree;
use crate::failure::refuse;
use crate::graph::{Deferred, History, Node, Pull, Rerun, Rule, Sweep};
use crate::tree::{nodes_of, with_nodes};
use crate::value::Value;

/// `f(inputs)`, keeping nothing but the inputs: the backward pass runs `f` again.
///
/// A chain of n steps in checkpoints of √n steps each needs the memory of about 2√n steps.
/// Checkpoints nest. `f` must give the same result each time, and own what it captures.
///
/// ```
/// use tensorops_ad::prelude::*;
///
/// let x = Var::scalar(0.0_f64);
/// let y = checkpoint(&x, |x| (0..100).fold(x.clone(), |y, _| y.sin()))?;
/// assert_eq!(y.grad(&x).item(), 1.0);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If `f` fails, or uses a tracked `Var` that is not among tracked `inputs`.
pub fn checkpoint<I, O>(
    inputs: &I,
    f: impl Fn(&I::Owned) -> O + Send + Sync + 'static,
) -> Result<O::Tree, Error>
where
    I: Tree<Owned: Send + Sync + 'static> + ?Sized,
    O: Outcome,
{
    let (nodes, structure) = (nodes_of(inputs), inputs.detach());
    let run = move |nodes: &[Node]| f(&with_nodes(&structure, nodes.iter().cloned())).into_result();
    // It runs on leaves, as it will in the backward pass, so that `f` may itself take gradients.
    let arguments = Node::stand_ins(&nodes);
    let result = run(&arguments)?;
    if !nodes.iter().any(Node::is_tracked) {
        return Ok(result);
    }
    let tracked: Vec<bool> = nodes_of(&result).iter().map(Node::is_tracked).collect();
    let history = History::of(&nodes_of(&result)).join(closure());
    let result = without_captures("checkpoint", result, &arguments)?;
    let outputs = nodes_of(&result);
    let recorded = Node::record_many(values_of(&outputs), &nodes, |_| Checkpoint {
        inputs: values_of(&nodes),
        run: Deferred::new(Box::new(move |nodes| Ok(nodes_of(&run(nodes)?)))),
        history,
        recorded: Deferred::new(OnceLock::new()),
    });
    let chosen = recorded.into_iter().zip(outputs).zip(tracked);
    Ok(with_nodes(
        &result,
        chosen.map(|((recorded, plain), tracked)| if tracked { recorded } else { plain }),
    ))
}

type Run = dyn Fn(&[Node]) -> Result<Vec<Node>, Error> + Send + Sync;

struct Checkpoint {
    inputs: Vec<Value>,
    run: Deferred<Box<Run>>,
    history: History,
    /// The arguments and results of the run that a recorded gradient refers to, if that has a kink: a
    /// branch tells kinks apart by their vertices.
    recorded: Deferred<OnceLock<[Vec<Node>; 2]>>,
}

impl Rule for Checkpoint {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let inputs = self.inputs.iter().enumerate().map(|(place, x)| pull.tracked_input(place, x));
        let inputs = Vec::from_iter(inputs);
        let arguments = match pull.is_recording() {
            true => Node::arguments(inputs.clone(), |place| inputs[place].is_tracked()),
            false => Node::stand_ins(&inputs),
        };
        let [arguments, outputs] = match self.recorded.get() {
            Some(run) => run.clone(),
            None => [arguments.clone(), (self.run)(&arguments)?],
        };
        if pull.is_recording() && self.history.has_kink {
            self.recorded.get_or_init(|| [arguments.clone(), outputs.clone()]);
        }
        let forms = pull.output_forms().iter().enumerate();
        let first = Vec::from_iter(forms.map(|(n, form)| pull.output(n, &Value::zeros_like(form))));
        if !alike(&first, &outputs) {
            refuse!(
                Gradient,
                "the closure of `checkpoint` gave shapes {:?} at first, but {:?} when it ran again",
                shapes(&first),
                shapes(&outputs)
            );
        }
        let (sweep, rerun) =
            (pull.sweep, Rerun { inner: &outputs, outer: &first, within: pull.sweep.rerun });
        // Constant cotangents depend on nothing outside.
        let rerun = pull.has_tracked_cotangent().then_some(&rerun);
        pull.through(&outputs, &arguments, Sweep { rerun, ..sweep })
    }

    fn history(&self) -> History {
        self.history
    }
}
