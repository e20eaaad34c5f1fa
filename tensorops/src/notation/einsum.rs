//! NumPy's einsum strings.

use std::fmt;

use super::{Axes, Equation, Indexed, Name, Numbering, check_operands, check_rank};
use crate::error::{Error, refuse};

/// The user's text in an error, cut short if it would drown the message.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(200) {
            Some((end, _)) => write!(f, "`{}` (and more)", &self.0[..end]),
            None => write!(f, "`{}`", self.0),
        }
    }
}

/// The labels of one tensor, and where `...` stands among them.
struct Subscripts {
    letters: Vec<char>,
    ellipsis: Option<usize>,
}

impl Subscripts {
    fn parse(text: &str, owner: Name, is_space: fn(char) -> bool) -> Result<Self, Error> {
        let (mut letters, mut ellipsis) = (Vec::new(), None);
        for (part, piece) in text.split("...").enumerate() {
            if part > 0 && ellipsis.replace(letters.len()).is_some() {
                refuse!(Notation, "{owner} has more than one `...` in {}", Quoted(text));
            }
            for letter in piece.chars().filter(|&c| !is_space(c)) {
                if matches!(letter, ',' | '.' | '-' | '>') {
                    refuse!(
                        Notation,
                        "{letter:?} in the labels of {owner} cannot be a label: \
                         write labels, `...`, commas and one `->`, as in `ab,bc->ac`"
                    );
                }
                letters.push(letter);
                check_rank(owner, letters.len())?;
            }
        }
        Ok(Self { letters, ellipsis })
    }

    /// The name of each axis, when `...` covers `hidden` of them.
    fn names(&self, hidden: usize) -> impl Iterator<Item = Name> {
        let (before, after) = self.letters.split_at(self.ellipsis.unwrap_or(0));
        let letter = |&letter: &char| Name::Letter(letter);
        let covered = (0..hidden).rev().map(Name::Ellipsis);
        before.iter().map(letter).chain(covered).chain(after.iter().map(letter))
    }
}

/// The equation that NumPy would read in `spec` for operands of these shapes.
pub(crate) fn parse(spec: &str, shapes: &[&[usize]]) -> Result<Equation, Error> {
    // opt_einsum counts labels up through Unicode, and from the 5,621st on passes its wide spaces.
    // Those are labels if the string makes sense in no other way.
    let is_narrow_space = |c: char| c.is_whitespace() && c < '\u{1680}';
    read(spec, shapes, char::is_whitespace)
        .or_else(|error| read(spec, shapes, is_narrow_space).map_err(|_| error))
}

fn read(spec: &str, shapes: &[&[usize]], is_space: fn(char) -> bool) -> Result<Equation, Error> {
    let (left, right) = spec.split_once("->").map_or((spec, None), |(l, r)| (l, Some(r)));
    let (wanted, given) = (left.split(',').count(), shapes.len());
    let spec = Quoted(spec);
    if wanted != given {
        refuse!(Notation, "{spec} has labels for {wanted} operand(s), but {given} were given");
    }
    check_operands(given)?;
    let mut numbering = Numbering::default();
    let mut operands = Vec::with_capacity(given);
    let mut most_hidden = 0;
    for (position, (text, shape)) in left.split(',').zip(shapes).enumerate() {
        let name = Name::Operand(position);
        check_rank(name, shape.len())?;
        let subscripts = Subscripts::parse(text, name, is_space)?;
        let (rank, count) = (shape.len(), subscripts.letters.len());
        if rank < count || (rank > count && subscripts.ellipsis.is_none()) {
            let text = Quoted(text.trim());
            refuse!(
                Shape,
                "{name} has rank {rank} (shape {shape:?}) but {text} has {count} label(s)"
            );
        }
        most_hidden = most_hidden.max(rank - count);
        let labels = subscripts.names(rank - count).map(|name| numbering.number(name));
        operands.push(Indexed::new(name, labels.collect()));
    }
    let subscripts = match right {
        Some(text) => Subscripts::parse(text, Name::Output, is_space)?,
        None => implicit_output(&numbering, &operands),
    };
    if most_hidden > 0 && subscripts.ellipsis.is_none() {
        refuse!(Notation, "the output of {spec} needs `...`, which covers {most_hidden} axes");
    }
    let mut output = Axes::new();
    let mut in_output = vec![false; numbering.names.len()];
    for name in subscripts.names(most_hidden) {
        let Some(label) = numbering.find(name) else {
            refuse!(Notation, "label {name} of the output is on no operand in {spec}");
        };
        if std::mem::replace(&mut in_output[label], true) {
            refuse!(Notation, "label {name} is in the output of {spec} more than once");
        }
        output.push(label);
    }
    broadcast(&mut numbering, &mut operands, shapes);
    Ok(Equation::product(numbering.names, operands, Indexed::new(Name::Output, output)))
}

/// `...`, then the letters that occur once, in code-point order.
fn implicit_output(numbering: &Numbering, operands: &[Indexed]) -> Subscripts {
    let mut uses = vec![0; numbering.names.len()];
    for &label in operands.iter().flat_map(|operand| &operand.labels) {
        uses[label] += 1;
    }
    let lone = numbering.names.iter().zip(uses).filter_map(|pair| match pair {
        (&Name::Letter(letter), 1) => Some(letter),
        _ => None,
    });
    let mut letters: Vec<char> = lone.collect();
    letters.sort_unstable();
    Subscripts { letters, ellipsis: Some(0) }
}

/// Where a label has extent 1 in one operand and not in another, that operand gets a label of its own.
fn broadcast(numbering: &mut Numbering, operands: &mut [Indexed], shapes: &[&[usize]]) {
    // The last operand so far in which each label is not of extent 1.
    let mut stretched_by = vec![None; numbering.names.len()];
    let mark = |stretched_by: &mut [Option<usize>], position: usize, labels: &[usize]| {
        for (&label, _) in labels.iter().zip(shapes[position]).filter(|axis| *axis.1 != 1) {
            stretched_by[label] = Some(position);
        }
    };
    for (position, operand) in operands.iter().enumerate() {
        mark(&mut stretched_by, position, &operand.labels);
    }
    for (position, operand) in operands.iter_mut().enumerate() {
        // A diagonal does not broadcast, so a mismatch within one operand is left to be reported.
        mark(&mut stretched_by, position, &operand.labels);
        for label in &mut operand.labels {
            if stretched_by[*label].is_some_and(|other| other != position) {
                *label = numbering.private(numbering.names[*label]);
            }
        }
    }
}
