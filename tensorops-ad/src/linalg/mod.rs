//! Decompositions of `Var`s, and their derivatives.

mod matrices;
mod qr;
mod resolvent;
mod root;
mod subspace;
mod ties;

use ndarray::Dimension;
use tensorops::internal::linalg::{Factors, Method, dense_factors};
use tensorops::storage::Decompose;
use tensorops::{Absorb, Error, Scalar};

use crate::graph::Node;
use crate::value::{Value, dispatch};
use crate::var::{Graph, Var};
use matrices::{matrix_of, product};
use subspace::Subspace;

impl Decompose for Graph {
    fn reopen<T: Scalar, D: Dimension>(tensor: Var<T, D>) -> Node {
        tensor.node().clone()
    }

    fn factors<T: Scalar>(
        matrix: Node,
        method: Method,
        name: &str,
    ) -> Result<Factors<Node, Node>, Error> {
        factors(matrix.stored(Value::into_row_major), method, name)
    }
}

fn factors(a: Node, method: Method, name: &str) -> Result<Factors<Node, Node>, Error> {
    let shape = [a.shape()[0], a.shape()[1]];
    let constants = || -> Result<Factors<Node, Node>, Error> {
        dispatch!(a.kind(), F => {
            let found = dense_factors(a.value.dense::<F>(), shape, method, name)?;
            Ok(found.shaped(shape, matrix_of, matrix_of))
        })
    };
    if !a.is_tracked() || shape.contains(&0) {
        return constants();
    }
    if let Method::Qr = method {
        return qr::attach(constants()?, &a);
    }
    let Subspace { mut sides, mut core, multiplets, discarded } = Subspace::of(&a, method, name)?;
    let bond = core.shape()[0];
    let Method::Split(_, absorb) = method else {
        let values = Some(ties::diagonal(&mut sides, &core, multiplets));
        let right = sides.get(1).map(Node::adjoint);
        return Ok(Factors { left: sides.swap_remove(0), values, right, bond, discarded });
    };
    // The core is a matrix to the graph, so equal singular values need no basis of their own.
    if absorb == Absorb::Both {
        core = root::root(&core);
    }
    let (u, vh) = (sides.swap_remove(0), sides[0].adjoint());
    let left = if absorb == Absorb::Right { u } else { product(&u, &core)? };
    let right = if absorb == Absorb::Left { vh } else { product(&core, &vh)? };
    Ok(Factors { left, values: None, right: Some(right), bond, discarded })
}
