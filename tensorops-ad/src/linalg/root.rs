//! The square root of a positive matrix that is diagonal in value, but not in its derivative.

use tensorops::Error;

use super::matrices::sum_of_products;
use crate::graph::{Node, Pull, Rule};
use crate::rules::{Function, Operator};
use crate::value::Value;

pub fn root(core: &Node) -> Node {
    let value = core.detached().map(Function::Sqrt).value;
    Node::record(value, [core.edge()], |root| Root(root.clone()))
}

struct Root(Value);

impl Rule for Root {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let x = sylvester(&pull.output(0, &self.0), &pull.cotangent());
        pull.add(0, x);
        Ok(())
    }
}

/// X with `R X + X R = C`.
fn sylvester(r: &Node, c: &Node) -> Node {
    let roots = r.detached().diagonal();
    let sums = roots.reshape(&[r.shape()[0], 1]) + &roots;
    let x = c.detached().combine(Operator::DivOrZero, &sums).value;
    Node::record(x, [r.edge(), c.edge()], |x| Sylvester { r: r.value.clone(), x: x.clone() })
}

struct Sylvester {
    r: Value,
    x: Value,
}

impl Rule for Sylvester {
    fn pull(&self, pull: &mut Pull<'_>) -> Result<(), Error> {
        let y = sylvester(&pull.input(0, &self.r), &pull.cotangent());
        if pull.wants(0) {
            let xh = pull.output(0, &self.x).adjoint();
            let pairs = [[xh.clone(), y.clone()], [y.clone(), xh]];
            pull.add(0, sum_of_products(-1.0, pairs)?.expect("there are pairs"));
        }
        pull.add(1, y);
        Ok(())
    }
}
