//! Checks a statement's labels, and reduces it to flat sums of weighted products.

mod alias;
mod declared;
mod faults;
mod long;
mod scope;

use std::ops::Range;

use syn::Result;

use crate::source::{refuse, text};
use crate::syntax::{Destination, Label, Left, Legs, Literal, Operator, Statement, Update};
use scope::Scopes;

/// A sum of products: one call of the run time.
pub struct Stage {
    /// What errors call the result.
    pub name: String,
    pub output: Vec<Label>,
    pub terms: Vec<Product>,
}

#[derive(Default)]
pub struct Product {
    pub operands: Vec<Operand>,
    /// The operands that parentheses hold together.
    pub groups: Vec<Range<usize>>,
    /// The labels to sum first.
    pub order: Vec<Label>,
    pub weight: Weight,
}

pub struct Operand {
    pub source: Source,
    pub name: String,
    pub labels: Vec<Label>,
    pub conj: bool,
}

pub enum Source {
    /// A position in the statement's inputs.
    Input(usize),
    /// A parenthesised sum.
    Inner(Stage),
    /// A sum of many terms, as parts that have the same labels.
    Long(Vec<Stage>),
    /// An operand over a divisor with open labels, or the reciprocals of that divisor.
    Quotient { dividend: Option<Stage>, divisor: Stage },
    /// The finished right side.
    Right,
    /// The number one, in a term that has no tensor.
    Unit,
}

#[derive(Default)]
pub struct Weight {
    pub negated: bool,
    /// In written order.
    pub scalars: Vec<Scaling>,
}

pub struct Scaling {
    pub operator: Operator,
    pub number: Number,
    /// The operand that it is written beside, or `None` if it follows them all.
    pub operand: Option<usize>,
}

pub enum Number {
    Input(usize),
    Literal(Literal),
    Conjugate(Box<Number>),
    /// Parentheses with no tensor in them.
    Sum(Vec<Weight>),
    /// A divisor with tensors in it.
    Closed(Stage),
}

impl Stage {
    /// A copy of one operand.
    fn of(name: String, output: Vec<Label>, operand: Operand) -> Self {
        Self {
            name,
            output,
            terms: vec![Product { operands: vec![operand], ..Product::default() }],
        }
    }
}

impl Operand {
    fn is_reciprocal(&self) -> bool {
        matches!(self.source, Source::Quotient { dividend: None, .. })
    }

    /// Its labels, but for those that only a divisor has.
    fn numerator_labels(&self) -> &[Label] {
        match &self.source {
            Source::Quotient { dividend: None, .. } => &[],
            Source::Quotient { dividend: Some(dividend), .. } => {
                dividend.terms[0].operands[0].numerator_labels()
            }
            _ => &self.labels,
        }
    }
}

pub struct Lowered {
    pub right: Stage,
    /// The rank of the left side.
    pub rank: usize,
    /// How many labels each axis of the left side has, if any has several.
    pub fused: Vec<usize>,
    /// Moves the right side into the target, where it cannot be written there directly.
    pub transfer: Option<Stage>,
}

pub fn statement(statement: &Statement) -> Result<Lowered> {
    let mut scopes = Scopes::new(statement);
    let (name, legs) = match &statement.left {
        Left::Closed => ("the result".to_owned(), None),
        Left::New(Destination::Value | Destination::Factors(_), legs) => {
            ("the result".to_owned(), Some(legs))
        }
        Left::New(Destination::Name(name), legs) => (name.to_string(), Some(legs)),
        Left::New(Destination::Place(target), legs) | Left::Existing(target, _, legs) => {
            (text(target), Some(legs))
        }
    };
    let legs = match legs {
        None => Vec::new(),
        Some(Legs::Listed(legs)) => legs.clone(),
        Some(Legs::Ncon) => ncon_legs(statement)?,
    };
    let mut lowered = Lowered {
        right: scopes.right_side(name, legs.concat())?,
        rank: legs.len(),
        fused: legs.iter().map(Vec::len).collect(),
        transfer: None,
    };
    if lowered.right.output.len() == lowered.rank {
        lowered.fused.clear();
    }
    if let Left::Existing(target, update, _) = &statement.left {
        if *update == Update::Subtract {
            for term in &mut lowered.right.terms {
                term.weight.negated ^= true;
            }
        }
        if !lowered.fused.is_empty() || alias::is_read(target, &statement.inputs) {
            lowered.transfer = Some(transfer(&mut lowered, &legs, statement));
        }
    }
    Ok(lowered)
}

/// The labels that `..` stands for.
fn ncon_legs(statement: &Statement) -> Result<Vec<Vec<Label>>> {
    let labels = statement.inputs.iter().filter_map(|input| input.labels.as_ref());
    let negative = |label: &&Label| label.integer().is_some_and(i128::is_negative);
    let mut open: Vec<&Label> = labels.flatten().filter(negative).collect();
    open.sort_by_key(|label| std::cmp::Reverse(label.integer()));
    open.dedup();
    for (label, expected) in open.iter().zip((1..).map(|axis: i128| -axis)) {
        if label.integer() != Some(expected) {
            refuse!(
                &label.tokens,
                "`..` stands for -1, -2, and so on, but there is no `{expected}` before `{label}`: \
                 renumber the open labels, or list them on the left"
            );
        }
    }
    Ok(open.into_iter().map(|label| vec![label.clone()]).collect())
}

/// Turns the right side into a temporary, and gives the stage that copies it to the target.
fn transfer(lowered: &mut Lowered, legs: &[Vec<Label>], statement: &Statement) -> Stage {
    let right = &mut lowered.right;
    let (output, labels) = if lowered.fused.is_empty() {
        let output = std::mem::take(&mut right.output);
        right.output = scope::distinct(&output);
        (output, right.output.clone())
    } else {
        let mut axes: Vec<Label> = Vec::new();
        for leg in legs {
            let mut name = faults::listed(leg);
            if leg.len() > 1 {
                name = format!("({name})");
            }
            // The temporary has its diagonals already, so equal legs are different axes here.
            if axes.iter().any(|earlier| earlier.name == name) {
                name = format!("{name} at axis {}", axes.len());
            }
            let tokens = Vec::new();
            axes.push(Label { name, tokens });
        }
        (axes.clone(), axes)
    };
    let operand =
        Operand { source: Source::Right, name: text(&statement.right.tokens), labels, conj: false };
    Stage::of(right.name.clone(), output, operand)
}
