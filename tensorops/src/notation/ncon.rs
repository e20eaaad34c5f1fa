//! NCON's integer labels: positive ones are summed in ascending order, negative ones stay open.

use super::{Axes, Equation, Indexed, Name, Numbering, check_operands, check_rank, name_of};
use crate::error::{Error, refuse};

/// What may be given beside the labels.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub conj: Option<Vec<bool>>,
    pub order: Option<super::Labels>,
    pub output: Option<super::Labels>,
}

pub(crate) fn parse<'a>(
    lists: impl Iterator<Item = &'a [i64]>,
    options: &Options,
) -> Result<Equation, Error> {
    let mut numbering = Numbering::default();
    let mut operands = Vec::new();
    let mut all = Vec::new();
    for (position, list) in lists.enumerate() {
        check_rank(Name::Operand(position), list.len())?;
        let labels = list.iter().map(|&label| numbering.number(name_of(label)));
        operands.push(Indexed::new(Name::Operand(position), labels.collect()));
        all.extend_from_slice(list);
    }
    if operands.is_empty() {
        refuse!(Notation, "`ncon` needs at least one operand");
    }
    check_operands(operands.len())?;
    if let Some(flags) = &options.conj {
        let (given, wanted) = (flags.len(), operands.len());
        if given != wanted {
            refuse!(Notation, "there are {given} conjugation flags for {wanted} operands");
        }
        operands.iter_mut().zip(flags).for_each(|(operand, &flag)| operand.conj = flag);
    }
    all.sort_unstable();
    for uses in all.chunk_by(i64::eq) {
        match (name_of(uses[0]), uses.len()) {
            (Name::Integer(1..), 2) | (Name::Integer(..=-1), 1) => {}
            (name @ Name::Integer(1..), count) => {
                refuse!(
                    Notation,
                    "label {name} occurs {count} time(s), but a positive label occurs twice"
                )
            }
            (name @ Name::Integer(..=-1), count) => {
                refuse!(
                    Notation,
                    "label {name} occurs {count} times, but a negative label occurs once"
                )
            }
            (name, _) => refuse!(
                Notation,
                "{name} is no NCON label: use 1, 2, .. for summed axes and -1, -2, .. for open ones"
            ),
        }
    }
    all.dedup();
    let (open, summed) = all.split_at(all.partition_point(|&label| label < 0));
    let descending: Vec<i64> = open.iter().rev().copied().collect();
    let output = rearranged(&descending, options.output.as_deref(), "output", "negative")?;
    let order = rearranged(summed, options.order.as_deref(), "order", "positive")?;
    let mut number = |&label: &i64| numbering.number(name_of(label));
    let output: Axes = output.iter().map(&mut number).collect();
    let order = order.iter().map(number).collect();
    let mut equation =
        Equation::product(numbering.names, operands, Indexed::new(Name::Output, output));
    equation.terms[0].order.labels = order;
    Ok(equation)
}

/// The user's arrangement of `labels`, if there is one.
fn rearranged<'a>(
    labels: &'a [i64],
    chosen: Option<&'a [i64]>,
    option: &str,
    sign: &str,
) -> Result<&'a [i64], Error> {
    let Some(chosen) = chosen else {
        return Ok(labels);
    };
    let sorted = |list: &[i64]| {
        let mut list = list.to_vec();
        list.sort_unstable();
        list
    };
    if sorted(chosen) != sorted(labels) {
        refuse!(Notation, "the {option} {chosen:?} must list each {sign} label once: {labels:?}");
    }
    Ok(chosen)
}
