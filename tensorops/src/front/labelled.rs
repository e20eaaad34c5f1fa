//! Tensors with labels attached at run time, and the equation that a few of them make.

use smallvec::SmallVec;

use crate::error::{Error, refuse};
use crate::notation::{
    Equation, Formula, Indexed, IntoLabels, Key, Labels, Name, Numbering, check_rank, key_words,
    name_of,
};
use crate::storage::{Operand, Target};

/// An operand with a label on each axis. [`At::at`] makes one.
#[derive(Debug)]
#[must_use]
pub struct Labelled<'a, O: ?Sized> {
    pub(crate) tensor: &'a O,
    pub(crate) labels: Labels,
    pub(crate) conj: bool,
}

impl<O: ?Sized> Labelled<'_, O> {
    /// The complex conjugate. Nothing is copied: the kernel conjugates as it reads.
    pub fn conj(self) -> Self {
        Self { conj: !self.conj, ..self }
    }

    pub(crate) fn part(&self) -> (&[i64], bool) {
        (&self.labels, self.conj)
    }
}

impl<O: ?Sized> Clone for Labelled<'_, O> {
    fn clone(&self) -> Self {
        Self { labels: self.labels.clone(), ..*self }
    }
}

/// A target with a label on each axis. [`AtMut::at_mut`] makes one.
#[derive(Debug)]
#[must_use]
pub struct LabelledMut<'a, O: ?Sized> {
    pub(crate) tensor: &'a mut O,
    pub(crate) labels: Labels,
}

/// Attaches labels to an operand.
pub trait At: Operand {
    /// Labels the axes with the characters of a string, or with integers.
    fn at(&self, labels: impl IntoLabels) -> Labelled<'_, Self> {
        Labelled { tensor: self, labels: labels.to_labels(), conj: false }
    }
}

impl<O: Operand + ?Sized> At for O {}

/// Attaches labels to a target.
pub trait AtMut: Target {
    /// Labels the axes with the characters of a string, or with integers.
    fn at_mut(&mut self, labels: impl IntoLabels) -> LabelledMut<'_, Self> {
        LabelledMut { tensor: self, labels: labels.to_labels() }
    }
}

impl<O: Target + ?Sized> AtMut for O {}

/// Which label patterns a function takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// The operand's labels are the output's, each once.
    Permute,
    /// As in the macro: each output label is on an operand, and any other occurs twice.
    Einstein,
    /// Anything that an [`Equation`] can say.
    Any,
}

/// Calls `then` with the formula for one or two operands, each given by labels and conjugation.
pub(super) fn with_formula<R>(
    rule: Rule,
    output: &[i64],
    inputs: &[(&[i64], bool)],
    then: impl FnOnce(Formula<'_>) -> R,
) -> R {
    let mut key = SmallVec::new();
    key.push(rule as i64);
    key_words(&mut key, output);
    for &(labels, conj) in inputs {
        key.push(conj.into());
        key_words(&mut key, labels);
    }
    then(Formula {
        key: Key { source: Key::PRIMITIVE, text: bytemuck::cast_slice(&key) },
        build: &|_| equation(rule, output, inputs),
    })
}

/// Calls `then` with the formula of a storage primitive: `output`, from one or two operands that
/// are each given by labels and conjugation.
pub fn labelled_formula<R>(
    output: &[usize],
    inputs: &[(&[usize], bool)],
    then: impl FnOnce(Formula<'_>) -> R,
) -> R {
    let lists: SmallVec<[Labels; 2]> = inputs.iter().map(|input| input.0.to_labels()).collect();
    let parts = lists.iter().zip(inputs).map(|(list, input)| (&list[..], input.1));
    with_formula(Rule::Any, &output.to_labels(), &parts.collect::<SmallVec<[_; 2]>>(), then)
}

fn equation(rule: Rule, output: &[i64], inputs: &[(&[i64], bool)]) -> Result<Equation, Error> {
    let names = ["A", "B"].map(Name::Text);
    for (name, input) in names.into_iter().zip(inputs) {
        check_rank(name, input.0.len())?;
    }
    check_rank(Name::Text("C"), output.len())?;
    let all = || inputs.iter().flat_map(|input| input.0);
    for &label in all().chain(output).filter(|_| rule != Rule::Any) {
        let name = name_of(label);
        let uses = all().filter(|&&other| other == label).count();
        match (rule, output.iter().filter(|&&other| other == label).count(), uses) {
            (_, _, 0) => refuse!(Notation, "label {name} of `C` is on no operand"),
            (Rule::Permute, 1, 1) | (Rule::Einstein, 1.., _) | (Rule::Einstein, 0, 2) => {}
            (Rule::Permute, ..) => refuse!(
                Notation,
                "label {name} must occur once in `A` and once in `C`: for traces use `tensortrace`"
            ),
            _ => refuse!(
                Notation,
                "label {name} is not in `C` and occurs {uses} time(s): a summed label occurs twice"
            ),
        }
    }
    let mut numbering = Numbering::default();
    let mut indexed = |name, &(labels, conj): &(&[i64], bool)| Indexed {
        name,
        labels: labels.iter().map(|&label| numbering.number(name_of(label))).collect(),
        conj,
    };
    let operands =
        names.into_iter().zip(inputs).map(|(name, input)| indexed(name, input)).collect();
    let output = indexed(Name::Text("C"), &(output, false));
    Ok(Equation::product(numbering.names, operands, output))
}
