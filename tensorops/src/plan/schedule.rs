//! From an equation and its extents to steps of one or two tensors.

use smallvec::{SmallVec, smallvec};

use super::{Read, Schedule, Source, Step};
use crate::error::{Error, refuse};
use crate::notation::{Axes, Equation, Name, Term, check_elements};
use crate::order;

/// No step may loop over more points than this, so that counts and offsets fit their integers.
const MOST_POINTS: f64 = (isize::MAX / 2) as f64;

/// Planning a step takes time in the square of its rank. Up to this rank that is negligible,
const ORDINARY_RANK: usize = 64;
/// and above it the squares may add up to this in one term.
const MOST_SQUARED_RANKS: usize = 1 << 26;

pub(super) fn schedule(mut equation: Equation, mut extents: Vec<usize>) -> Result<Schedule, Error> {
    equation.cut_trivial_bonds(&mut extents);
    let output = &equation.output.labels;
    let mut holders = vec![0; extents.len()];
    let terms = equation.terms.iter().map(|term| steps(&equation, term, &extents, &mut holders));
    let terms = terms.collect::<Result<_, Error>>()?;
    let shape: Axes = output.iter().map(|&label| extents[label]).collect();
    check_elements(Name::Role("the result"), &shape)?;
    let schedule = Schedule { extents, shape, terms };
    for steps in schedule.terms.iter().filter(|steps| !schedule.is_zero(steps)) {
        for step in steps {
            let points = schedule.points(step);
            if points > MOST_POINTS {
                refuse!(
                    TooLarge,
                    "one step of this contraction needs {points:.1e} multiplications"
                );
            }
            check_elements(Name::Role("an intermediate"), &schedule.shape_of(&step.labels))?;
        }
    }
    Ok(schedule)
}

/// Each label once, in order of first appearance.
fn distinct(labels: impl IntoIterator<Item = usize>) -> Axes {
    let mut seen = Axes::new();
    for label in labels {
        if !seen.contains(&label) {
            seen.push(label);
        }
    }
    seen
}

fn steps(
    equation: &Equation,
    term: &Term,
    extents: &[usize],
    holders: &mut [usize],
) -> Result<Vec<Step>, Error> {
    let output = &equation.output.labels;
    let Some(operands @ [_, ..]) = equation.operands.get(term.operands.clone()) else {
        let (range, count) = (&term.operands, equation.operands.len());
        refuse!(Notation, "a term takes one or more of the {count} operand(s), not {range:?}");
    };
    term.order.check(operands.len(), extents.len())?;
    let reads = operands.iter().zip(term.operands.clone()).map(|(operand, position)| Read {
        source: Source::Operand(position),
        labels: operand.labels.clone(),
        conj: operand.conj,
    });
    let mut tensors: Vec<Read> = reads.collect();
    if tensors.len() == 1 {
        return Ok(vec![Step::new(tensors.into_iter().collect(), output.clone())]);
    }
    let pairs = if tensors.len() == 2 {
        vec![[0, 1]]
    } else {
        let inputs: SmallVec<[&[usize]; 8]> =
            operands.iter().map(|operand| &operand.labels[..]).collect();
        order::choose(&inputs, output, extents, &term.order)
    };

    // How many live tensors hold each label. The output counts as one, and never goes.
    holders.fill(0);
    for labels in tensors.iter().map(|tensor| &tensor.labels).chain([output]) {
        distinct(labels.iter().copied()).iter().for_each(|&label| holders[label] += 1);
    }
    let mut steps = Vec::with_capacity(pairs.len());
    let mut push = |inputs: SmallVec<[Read; 2]>, labels: Axes| {
        steps.push(Step::new(inputs, labels.clone()));
        Read { source: Source::Step(steps.len() - 1), labels, conj: false }
    };
    let mut squared_ranks = 0;
    for (number, pair) in pairs.iter().enumerate() {
        let rank = tensors[pair[0]].labels.len().max(tensors[pair[1]].labels.len());
        squared_ranks += if rank > ORDINARY_RANK { rank * rank } else { 0 };
        if squared_ranks > MOST_SQUARED_RANKS {
            refuse!(
                TooLarge,
                "too many steps of this contraction have tensors of more than {ORDINARY_RANK} axes: one has {rank}"
            );
        }
        let inputs: SmallVec<[Read; 2]> = pair
            .iter()
            .map(|&tensor| {
                let read = tensors[tensor].clone();
                if read.labels.iter().all(|&label| holders[label] > 1) {
                    return read;
                }
                // A label that nothing else holds is summed before it can enlarge a product.
                let kept =
                    distinct(read.labels.iter().copied().filter(|&label| holders[label] > 1));
                push(smallvec![read], kept)
            })
            .collect();
        for read in &inputs {
            distinct(read.labels.iter().copied()).iter().for_each(|&label| holders[label] -= 1);
        }
        let labels = inputs.iter().flat_map(|read| read.labels.iter().copied());
        let kept = distinct(labels.filter(|&label| holders[label] > 0));
        kept.iter().for_each(|&label| holders[label] += 1);
        tensors.push(push(inputs, if number + 1 == pairs.len() { output.clone() } else { kept }));
    }
    Ok(steps)
}
