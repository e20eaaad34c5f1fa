//! Statements as they were written.

use proc_macro2::{Ident, Span, TokenTree};

pub type Tokens = Vec<TokenTree>;

pub struct Statement {
    pub attributes: Attributes,
    pub left: Left,
    pub right: Sum,
    /// The Rust expressions on the right, in the order that they are evaluated.
    pub inputs: Vec<Input>,
    /// The first token after the attributes, where a panic points.
    pub span: Span,
}

#[derive(Default)]
pub struct Attributes {
    pub sum: Vec<Label>,
    pub order: Vec<Label>,
    pub context: Option<Tokens>,
}

pub enum Left {
    /// Nothing: the value is a number.
    Closed,
    /// `:=`
    New(Destination, Legs),
    /// `=`, `+=` or `-=`
    Existing(Tokens, Update, Legs),
}

/// Where `:=` puts its tensor.
pub enum Destination {
    Value,
    Name(Ident),
    Place(Tokens),
    /// The tensor is decomposed, and each factor has a destination of its own.
    Factors(Decomposition),
}

pub struct Decomposition {
    /// `svd`, `split`, `qr` or `eigh`.
    pub method: Ident,
    /// The source text of the tensor.
    pub name: String,
    /// The arguments after the tensor.
    pub options: Vec<Tokens>,
    /// The left factor, and the right one unless the method is `eigh`.
    pub parts: Vec<Part>,
    /// The wanted members of the method's tuple, by their positions in it.
    pub results: Vec<(usize, Destination)>,
}

/// The legs of a factor.
pub struct Part {
    /// The position of the new bond among its labels.
    pub bond: usize,
    /// How many labels each axis has.
    pub axes: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Overwrite,
    Add,
    Subtract,
}

/// The brackets on the left.
pub enum Legs {
    /// The labels of each axis: several where they are fused.
    Listed(Vec<Vec<Label>>),
    /// `..`
    Ncon,
}

#[derive(Clone)]
pub struct Label {
    /// Equal names are one label. An integer is in plain decimal.
    pub name: String,
    pub tokens: Tokens,
}

/// A Rust expression: a tensor if it has labels, else a scalar.
pub struct Input {
    pub tokens: Tokens,
    pub labels: Option<Vec<Label>>,
}

pub struct Sum {
    pub terms: Vec<Term>,
    pub tokens: Tokens,
}

pub struct Term {
    pub negated: bool,
    /// In written order, each with the operator before it.
    pub factors: Vec<(Operator, Factor)>,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Multiply,
    Divide,
}

pub enum Factor {
    /// A position in [`Statement::inputs`].
    Input(usize),
    Literal(Literal),
    /// `(..)` or `conj(..)`
    Group {
        sum: Sum,
        conj: bool,
    },
}

/// A number without a suffix, which takes the statement's element type.
#[derive(Clone)]
pub struct Literal {
    pub value: Value,
    pub text: String,
}

#[derive(Clone, Copy)]
pub enum Value {
    Integer(i128),
    Float(f64),
}

impl Label {
    pub fn integer(&self) -> Option<i128> {
        self.name.parse().ok()
    }
}

impl PartialEq for Label {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl Left {
    /// Whether the statement is an expression with a value.
    pub fn is_value(&self) -> bool {
        match self {
            Self::New(Destination::Factors(factors), _) => {
                matches!(factors.results[..], [(_, Destination::Value), ..])
            }
            _ => matches!(self, Self::Closed | Self::New(Destination::Value, _)),
        }
    }

    /// Whether the statement is a decomposition that binds a name.
    pub fn names_factors(&self) -> bool {
        let is_name = |result: &(_, _)| matches!(result.1, Destination::Name(_));
        matches!(self, Self::New(Destination::Factors(factors), _) if factors.results.iter().any(is_name))
    }
}
