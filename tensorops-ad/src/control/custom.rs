//! An operation with a reverse rule of the user's own.

use tensorops::Error;

use super::{Outcome, Refused, alike, closure, shapes, values_of, without_captures};
use crate::Tree;
use crate::failure::refuse;
use crate::gradients::or_zeros;
use crate::graph::{Deferred, History, Node, Pull, Rule};
use crate::tree::{nodes_of, with_nodes};

/// `forward(inputs)`, with `backward(inputs, outputs, cotangents)` as its reverse rule.
///
/// `forward` gets constants and may do anything with their values. `backward` returns a cotangent
/// for each input. If it computes them by operations on its `Var`s, forward mode and higher orders
/// follow from it. An output that had no effect has a cotangent of zeros.
///
/// ```
/// use tensorops_ad::prelude::*;
///
/// let x = Var::scalar(1.0_f64);
/// let y = custom(&x, |x| Var::constant(x.value().mapv(f64::atan)), |x, _, g| g / (x * x + 1.0))?;
/// assert_eq!(y.grad(&x).item(), 0.5);
/// assert_eq!(y.grad(&x).grad(&x).item(), -0.5);
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If `forward` fails, or uses a tracked `Var` that it captured. A backward pass fails if
/// `backward` does, or returns other shapes than the inputs'.
pub fn custom<I, O, G>(
    inputs: &I,
    forward: impl FnOnce(&I::Owned) -> O,
    backward: impl Fn(&I::Owned, &O::Tree, &O::Tree) -> G + Send + Sync + 'static,
) -> Result<O::Tree, Error>
where
    I: Tree<Owned: Send + Sync + 'static> + ?Sized,
    O: Outcome<Tree: Send + Sync + 'static>,
    G: Outcome<Tree = I::Owned>,
{
    let constants = inputs.detach();
    let result = without_captures("custom", forward(&constants).into_result()?, &[])?;
    let (outputs, structure) = (nodes_of(&result), result.detach());
    let recorded = Node::record_many(values_of(&outputs), &nodes_of(inputs), |_| Custom {
        kept: [nodes_of(&constants), outputs.clone()],
        backward: Deferred::new(Box::new(move |[inputs, outputs, cotangents]| {
            let [outputs, cotangents] =
                [outputs, cotangents].map(|nodes| with_nodes(&structure, nodes));
            Ok(nodes_of(
                &backward(&with_nodes(&constants, inputs), &outputs, &cotangents).into_result()?,
            ))
        })),
    });
    Ok(with_nodes(&result, recorded))
}

type Backward = dyn Fn([Vec<Node>; 3]) -> Result<Vec<Node>, Error> + Send + Sync;

struct Custom {
    /// The inputs and the outputs, as constants.
    kept: [Vec<Node>; 2],
    backward: Deferred<Box<Backward>>,
}

const LEFT_THE_GRAPH: &str = "the `backward` of a `custom` operation returns constants, so it has no forward mode and \
                              no higher order: compute its results by operations on its `Var`s";

impl Rule for Custom {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let [inputs, outputs] = &self.kept;
        let own_outputs: Vec<Node> = outputs
            .iter()
            .enumerate()
            .map(|(place, node)| pull.output(place, &node.value))
            .collect();
        // When recording, a rule that stays in the graph then gives tracked results, which tells it
        // from one that does not.
        let cotangents = or_zeros(pull.cotangents(), outputs).into_iter().zip(&own_outputs);
        let cotangents = cotangents.map(|(g, output)| g.tied_to(output)).collect();
        let own_inputs =
            inputs.iter().enumerate().map(|(place, node)| pull.input(place, &node.value));
        let arguments = [own_inputs.collect(), own_outputs, cotangents];
        let sources = arguments.concat();
        let mut parts = (self.backward)(arguments)?;
        if !alike(inputs, &parts) {
            refuse!(
                Shape,
                "the `backward` of a `custom` operation returned shapes {:?} for inputs of shapes {:?}",
                shapes(&parts),
                shapes(inputs)
            );
        }
        if !parts.iter().any(Node::is_tracked) {
            parts = Node::record_many(values_of(&parts), &sources, |_| Refused(LEFT_THE_GRAPH));
        }
        pull.add_each(parts.into_iter().map(Some));
        Ok(())
    }

    fn history(&self) -> History {
        closure()
    }

    fn reads_everything(&self) -> bool {
        true
    }
}
