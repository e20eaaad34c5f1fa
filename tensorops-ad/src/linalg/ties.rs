//! The values as a vector, apart from their vectors.
//!
//! Within a multiplet the core's derivative is a full block, and a vector holds only its diagonal.
//! Where the rest could matter, a sweep fails: it would otherwise give a wrong number.

use tensorops::{Error, ErrorKind};

use super::matrices::{product, table};
use crate::graph::{Node, Pull, Rule};
use crate::value::Value;

fn lost() -> Error {
    Error::new(
        ErrorKind::Gradient,
        "some kept values are equal, and this derivative cannot pass through them apart from \
         their vectors: use `split`, or use the vectors alone and contract them with the tensor \
         to get the values as a matrix",
    )
}

/// The diagonal of `core`. If there are `multiplets`, `sides` then pass through the same check.
pub fn diagonal(sides: &mut Vec<Node>, core: &Node, multiplets: Option<Node>) -> Node {
    let real = core.kind().real();
    let Some(mask) = multiplets else {
        return core.diagonal().cast(real);
    };
    let mut outputs: Vec<Value> = sides.iter().map(|side| side.value.clone()).collect();
    let identity = table(real, [core.shape()[0]; 2], |i, j| f64::from(i == j));
    let rule = Apart { sides: outputs.clone(), between: mask - &identity, identity };
    outputs.push(core.detached().diagonal().cast(real).value.into_row_major());
    sides.push(core.clone());
    *sides = Node::record_many(outputs, sides, |_| rule);
    sides.pop().expect("the values are the last output")
}

struct Apart {
    sides: Vec<Value>,
    identity: Node,
    /// One between different members of a multiplet.
    between: Node,
}

impl Rule for Apart {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let mut g = pull.cotangents();
        if let Some(g_values) = g.pop().flatten() {
            let row = g_values.detached();
            let differences = (row.reshape(&[row.shape()[0], 1]) - &row) * &self.between;
            if differences.matters_beside(row.size()) {
                return Err(lost());
            }
            for (g, w) in
                g.iter().zip(&self.sides).filter_map(|(g, w)| Some((g.as_ref()?.detached(), w)))
            {
                if (product(&Node::from(w.clone()).adjoint(), &g)? * &self.between)
                    .matters_beside(g.size())
                {
                    return Err(lost());
                }
            }
            // Alone and to first order, the diagonal serves any symmetric function of the values.
            let mut g_core = self.identity.clone() * &g_values;
            if pull.is_recording() || g.iter().any(Option::is_some) {
                g_core =
                    Node::record(g_core.value, [g_core.edge], |_| Unmixed(self.between.clone()));
            }
            pull.add(g.len(), g_core);
        }
        for (side, g) in g.into_iter().enumerate() {
            g.into_iter().for_each(|g| pull.add(side, g));
        }
        Ok(())
    }
}

/// Marks the core's cotangent. What is pulled back through that is the core's tangent, which must
/// not mix the members of a multiplet.
struct Unmixed(Node);

impl Rule for Unmixed {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let tangent = pull.cotangent();
        if (tangent.detached() * &self.0).matters_beside(tangent.size()) {
            return Err(lost());
        }
        pull.add(0, tangent);
        Ok(())
    }
}
