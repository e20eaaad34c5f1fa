//! Trades memory for a second evaluation.

use tensorops::Error;

use super::{Outcome, add_each, alike, cut_off, shapes, values_of, without_captures};
use crate::Tree;
use crate::failure::refuse;
use crate::graph::{Node, Pull, Rule, pull_back};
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
    let arguments = cut_off(&nodes);
    let result = run(&arguments)?;
    if !nodes.iter().any(Node::is_tracked) {
        return Ok(result);
    }
    let tracked: Vec<bool> = nodes_of(&result).iter().map(Node::is_tracked).collect();
    let result = without_captures("checkpoint", result, &arguments)?;
    let outputs = nodes_of(&result);
    let recorded = Node::record_many(values_of(&outputs), &nodes, |_| Checkpoint {
        inputs: nodes.iter().map(|node| (node.value.clone(), node.is_tracked())).collect(),
        run: Box::new(move |nodes| Ok(nodes_of(&run(nodes)?))),
    });
    let chosen = recorded.into_iter().zip(outputs).zip(tracked);
    Ok(with_nodes(
        &result,
        chosen.map(|((recorded, plain), tracked)| if tracked { recorded } else { plain }),
    ))
}

type Run = dyn Fn(&[Node]) -> Result<Vec<Node>, Error> + Send + Sync;

struct Checkpoint {
    /// Each with whether it is tracked.
    inputs: Vec<(Value, bool)>,
    run: Box<Run>,
}

impl Rule for Checkpoint {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let inputs =
            self.inputs.iter().enumerate().map(|(place, input)| pull.input(place, &input.0));
        let arguments = Node::arguments(inputs.collect(), |place| self.inputs[place].1);
        let outputs = (self.run)(&arguments)?;
        let first: Vec<Node> =
            pull.output_forms().iter().map(|form| Value::zeros_like(form).into()).collect();
        if !alike(&first, &outputs) {
            refuse!(
                Gradient,
                "the closure of `checkpoint` gave shapes {:?} at first, but {:?} when it ran again",
                shapes(&first),
                shapes(&outputs)
            );
        }
        let parts =
            pull_back(&outputs, pull.cotangents(), &pull.wanted(&arguments), pull.is_recording())?;
        add_each(pull, parts);
        Ok(())
    }
}
