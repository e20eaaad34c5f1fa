//! Decompositions of `Var`s, and their derivatives.
//!
//! `subspace` differentiates the kept vectors, and `values` their values. What is smooth where those are
//! not, at equal values or at lost rank, is found by `turns`, `null_space` and `frame`.

mod frame;
mod gate;
mod matrices;
mod null_space;
mod qr;
mod resolvent;
mod root;
mod spectrum;
mod subspace;
mod turns;
mod values;

use ndarray::Dimension;
use tensorops::internal::linalg::{Factors, Method, dense_factors};
use tensorops::storage::Decompose;
use tensorops::{Absorb, Cut, Error, Scalar};

use crate::graph::{History, Node};
use crate::value::{Value, dispatch};
use crate::var::{Graph, Var};
use frame::Frame;
use matrices::{beside, matrix_of, product, table};
use null_space::{LostBlock, Padding, completed};
use spectrum::Spectrum;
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
    let (Method::Svd(cut) | Method::Split(cut, _) | Method::Eigh(cut)) = method else {
        return Ok(qr::attach(constants()?, &a));
    };
    let spectrum = Spectrum::of(&a, method, name)?;
    let (mut factors, has_values) = match method {
        Method::Split(_, absorb) => (split(&a, &spectrum, cut, absorb)?, false),
        _ => (vectors_and_values(&a, &spectrum, cut)?, true),
    };
    let values = factors.pop_if(|_| has_values);
    let (left, right) = (factors.remove(0), factors.pop().as_ref().map(Node::adjoint));
    Ok(Factors { bond: left.shape()[1], left, values, right, discarded: spectrum.discarded })
}

/// The vectors of each side as columns, and then the values.
fn vectors_and_values(a: &Node, spectrum: &Spectrum, cut: Cut) -> Result<Vec<Node>, Error> {
    let (all, mut count) = (spectrum.values.len(), spectrum.kept);
    let mut lost = (count < all).then(|| LostBlock::of(a, spectrum, cut)).transpose()?.flatten();
    if let Some(lost) = &mut lost {
        // Programs divide by the values and take their logarithms, so zeros come back only for a Hessian.
        if History::of([a]).is_for_hessian && all <= cut.room() && lost.needs_padding() {
            lost.pad(if spectrum.is_svd() { Padding::Full } else { Padding::Eigenvectors });
            count = all;
        } else if spectrum.is_svd() {
            lost.spare_values();
        }
    }
    let sides =
        Subspace::of(a, spectrum, spectrum.regular(count)).sides.into_iter().zip(&spectrum.bases);
    let sides = sides.map(|(side, basis)| completed(side, basis.first_columns(count), a));
    Ok(null_space::finished(values::attach(sides.collect(), a, spectrum), lost))
}

/// Both factors as columns: `l`, and the adjoint of `r`.
fn split(a: &Node, spectrum: &Spectrum, cut: Cut, absorb: Absorb) -> Result<Vec<Node>, Error> {
    let isometry = match absorb {
        Absorb::Right => Some(0),
        Absorb::Left => Some(1),
        Absorb::Both => None,
    };
    // The core is a matrix to the graph, so equal singular values need no basis of their own.
    let Subspace { sides, mut core, terms } = Subspace::of(a, spectrum, spectrum.nonzero);
    if isometry.is_none() {
        core = root::root(&core);
    }
    let factor = |side: usize| match isometry == Some(side) {
        true => Ok(sides[side].clone()),
        false => product(&sides[side], &core),
    };
    let factors = [factor(0)?, factor(1)?];
    let mut lost = LostBlock::of(a, spectrum, cut)?;
    let factors = match Frame::choose(a, spectrum, cut, isometry, &mut lost) {
        Some(frame) => frame.factors(a, spectrum, factors, terms)?,
        None => {
            let with_zeros = |(side, factor): (usize, Node)| match spectrum.kept - spectrum.nonzero
            {
                0 => factor,
                _ if isometry == Some(side) => {
                    completed(factor, spectrum.bases[side].first_columns(spectrum.kept), a)
                }
                zeros => beside(&factor, &table(a.kind(), [factor.shape()[0], zeros], |_, _| 0.0)),
            };
            factors.into_iter().enumerate().map(with_zeros).collect()
        }
    };
    Ok(null_space::finished(factors, lost))
}
