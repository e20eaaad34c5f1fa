//! The forward sweep: tangents flow through a recorded graph, from its leaves on.

use std::sync::Arc;

use smallvec::SmallVec;
use tensorops::{Error, ErrorKind};

use super::checked::Request;
use super::node::Vertex;
use super::sweep::SideChannels;
use super::{History, Node, Pull, Push, Sweep, Tape};
use crate::value::Value;

/// The tangent of each root, from a tangent for each of some leaves.
pub(crate) fn push_forward(
    leaves: &[Node],
    tangents: Vec<Node>,
    roots: &[Node],
) -> Result<Vec<Option<Node>>, Error> {
    let history = History::of(roots);
    if history.branches {
        return transposed_sweep(leaves, tangents, roots);
    }
    // An infinite tangent ends the iteration of a fixed point. Only a reverse sweep knows if it is read.
    let kept = (history.has_closure && history.may_be_singular).then(|| tangents.clone());
    match (in_order(leaves, tangents, roots), kept) {
        (Err(error), Some(kept)) if error.kind() == ErrorKind::Convergence => {
            transposed_sweep(leaves, kept, roots)
        }
        (result, _) => result,
    }
}

/// The same, one vertex at a time.
fn in_order(
    leaves: &[Node],
    tangents: Vec<Node>,
    roots: &[Node],
) -> Result<Vec<Option<Node>>, Error> {
    let tape = Tape::between(roots, leaves);
    let (mut slots, mut readers) = (vec![None; tape.slots], vec![0_usize; tape.slots]);
    let read = tape.entries.iter().flat_map(|entry| &tape.places[entry.places()]).copied();
    read.chain(roots.iter().map(|root| tape.slot(root)))
        .flatten()
        .for_each(|slot| readers[slot] += 1);
    for (leaf, tangent) in leaves.iter().zip(tangents) {
        if let Some(slot) = tape.slot(leaf) {
            slots[slot] = Some(tangent);
        }
    }
    for entry in &tape.entries {
        let mut read = |slot: usize| {
            readers[slot] -= 1;
            if readers[slot] == 0 { slots[slot].take() } else { slots[slot].clone() }
        };
        let places = tape.places[entry.places()].iter();
        let tangents: &mut SmallVec<[Option<Node>; 3]> =
            &mut places.map(|&place| read(place?)).collect();
        let (vertex, own) = (entry.vertex(), &mut slots[entry.slots()]);
        if tangents.iter().any(Option::is_some) {
            match vertex.rule.push(&mut Push { tangents, form: &vertex.outputs[0] }) {
                Some(tangent) => own[0] = Some(tangent),
                None => own.clone_from_slice(&transposed_pull(
                    vertex,
                    tangents,
                    &readers[entry.slots()],
                )?),
            }
        }
        // Many readers may each want one element of it in its dense form, so it is put there once.
        for (slot, form) in
            entry.slots().zip(&vertex.outputs).filter(|output| readers[output.0] > 1)
        {
            slots[slot] =
                slots[slot].take().map(|tangent| tangent.stored(|value| value.into_form(form)));
        }
    }
    Ok(roots.iter().map(|root| slots[tape.slot(root)?].clone()).collect())
}

/// A reverse rule is linear in its cotangents, and pulling back through it is the forward rule.
fn transposed_pull(
    vertex: &Arc<Vertex>,
    tangents: &mut [Option<Node>],
    readers: &[usize],
) -> Result<Vec<Option<Node>>, Error> {
    let probes: Vec<Node> =
        vertex.outputs.iter().map(|form| Node::leaf(Value::zeros_like(form))).collect();
    let places = (0..tangents.len()).map(|input| tangents[input].as_ref().map(|_| input));
    let mut sums = vec![None; tangents.len()];
    // An output that nothing reads needs no tangent, and may have none.
    let read = |(probe, &readers): (&Node, &usize)| (readers > 0).then(|| probe.clone());
    vertex.rule.pull(&mut Pull {
        vertex,
        sweep: Sweep::plain(false),
        side: &mut SideChannels::new(0),
        first_slot: 0,
        cotangents: &mut Vec::from_iter(probes.iter().zip(readers).map(read)),
        places: &Vec::from_iter(places),
        sums: &mut sums,
    })?;
    let pairs = sums.into_iter().zip(tangents);
    let (roots, seeds): (Vec<_>, Vec<_>) =
        pairs.filter_map(|(sum, tangent)| Some((sum?, tangent.take()))).unzip();
    Tape::pull_back_plainly(&roots, seeds, &probes, false)
}

/// The same for a whole graph at once. Its rules choose by the cotangents that random seeds give them,
/// so both modes make the same choices and refuse the same results.
fn transposed_sweep(
    leaves: &[Node],
    tangents: Vec<Node>,
    roots: &[Node],
) -> Result<Vec<Option<Node>>, Error> {
    let rng = &mut fastrand::Rng::with_seed(0);
    let probes =
        Vec::from_iter(roots.iter().map(|root| Node::leaf(Value::random(root.value.form(), rng))));
    let (seeds, along) = (
        Vec::from_iter(probes.iter().cloned().map(Some)),
        Vec::from_iter(leaves.iter().zip(&tangents)),
    );
    let pulled =
        Request { along: &along, ..Request::new(roots, &seeds, false) }.pull_back(leaves)?;
    let pairs = pulled.into_iter().zip(&tangents);
    let (roots, seeds): (Vec<_>, Vec<_>) =
        pairs.filter_map(|(pulled, tangent)| Some((pulled?, Some(tangent.clone())))).unzip();
    Request::new(&roots, &seeds, false).pull_back(&probes)
}
