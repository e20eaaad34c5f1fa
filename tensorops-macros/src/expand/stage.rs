//! Writes a flat sum: its `static` description, its operands and its weights.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{glue, local};
use crate::lower::{Number, Operand, Source, Stage, Weight};
use crate::syntax::{Label, Literal, Value};

pub struct Writer {
    /// All tokens share it, so that the compiler reports an unfit target once.
    pub span: Span,
}

/// Numbers labels. Terms share the output's numbers, and no others.
#[derive(Default)]
struct Numbering<'a> {
    names: Vec<&'a str>,
    shared: usize,
    term_start: usize,
}

impl<'a> Numbering<'a> {
    fn numbers(&mut self, labels: &'a [Label]) -> Vec<usize> {
        let number = |label: &'a Label| {
            let mut visible = (0..self.shared).chain(self.term_start..self.names.len());
            visible.find(|&number| self.names[number] == label.name).unwrap_or_else(|| {
                self.names.push(&label.name);
                self.names.len() - 1
            })
        };
        labels.iter().map(number).collect()
    }
}

impl Writer {
    fn local(&self, name: impl std::fmt::Display) -> Ident {
        local(name, self.span)
    }

    /// Calls a method of the statement's `Types`.
    fn call(&self, method: &str, arguments: &[TokenStream]) -> TokenStream {
        let (types, method) = (self.local("types"), Ident::new(method, self.span));
        quote_spanned!(self.span=> #types.#method(#(#arguments),*))
    }

    /// The arguments that every way of running a stage ends with. They may use `?`.
    pub fn arguments(&self, stage: &Stage) -> TokenStream {
        let (description, context) = (self.description(stage), self.local("context"));
        let operands = stage.terms.iter().flat_map(|term| &term.operands);
        let operands = operands.map(|operand| self.operand(operand));
        let weights = stage.terms.iter().map(|term| {
            let weight = self.call("weight", &[self.numerator(&term.weight)]);
            self.fold("divided", weight, &term.weight.divisors)
        });
        quote_spanned!(self.span=> #description, &[#(#operands),*], &[#(#weights),*], #context)
    }

    fn description(&self, stage: &Stage) -> TokenStream {
        let (glue, span) = (glue(self.span), self.span);
        let tensor = |name: &str, labels: Vec<usize>, conj: bool| quote_spanned!(span=> #glue::Tensor(#name, &[#(#labels),*], #conj));
        let mut numbering = Numbering::default();
        let output = tensor(&stage.name, numbering.numbers(&stage.output), false);
        numbering.shared = numbering.names.len();
        let mut terms = Vec::new();
        for term in &stage.terms {
            numbering.term_start = numbering.names.len();
            let mut operands = Vec::new();
            for operand in &term.operands {
                operands.push(tensor(
                    &operand.name,
                    numbering.numbers(&operand.labels),
                    operand.conj,
                ));
            }
            let order = numbering.numbers(&term.order);
            let (starts, ends): (Vec<_>, Vec<_>) =
                term.groups.iter().map(|group| (group.start, group.end)).unzip();
            terms.push(quote_spanned!(span=> #glue::Product {
                operands: &[#(#operands),*],
                groups: &[#(#starts..#ends),*],
                order: &[#(#order),*],
            }));
        }
        let labels = numbering.names;
        quote_spanned!(span=> {
            static DESCRIPTION: #glue::Description = #glue::Description {
                labels: &[#(#labels),*],
                output: #output,
                terms: &[#(#terms),*],
            };
            &DESCRIPTION
        })
    }

    fn operand(&self, operand: &Operand) -> TokenStream {
        let (glue, span, types) = (glue(self.span), self.span, self.local("types"));
        match &operand.source {
            Source::Input(position) => {
                let input = self.local(position);
                quote_spanned!(span=> #glue::operand(#input, #types))
            }
            Source::Inner(stage) => {
                // The `let` frees the temporaries within this one as soon as it is made.
                let (inner, sum) = (self.local("inner"), self.arguments(stage));
                quote_spanned!(span=> ({ let #inner = #types.temporary(&[], #sum)?; #inner }).read())
            }
            Source::Right => {
                let right = self.local("right");
                quote_spanned!(span=> #right.read())
            }
            Source::Unit => quote_spanned!(span=> #types.unit().read()),
        }
    }

    /// Applies `method` to `first` and each of `numbers` in turn.
    fn fold(&self, method: &str, first: TokenStream, numbers: &[Number]) -> TokenStream {
        let numbers = numbers.iter().map(|number| self.number(number));
        numbers.fold(first, |value, number| self.call(method, &[value, number]))
    }

    /// The product of a weight's sign and factors.
    fn numerator(&self, weight: &Weight) -> TokenStream {
        match (weight.negated, &weight.factors[..]) {
            (true, factors) => self.fold("product", self.call("minus_one", &[]), factors),
            (false, [first, rest @ ..]) => self.fold("product", self.number(first), rest),
            (false, []) => self.call("one", &[]),
        }
    }

    fn number(&self, number: &Number) -> TokenStream {
        let (span, types) = (self.span, self.local("types"));
        match number {
            Number::Input(position) => {
                let input = self.local(position);
                quote_spanned!(span=> #input.coefficient(#types)?)
            }
            Number::Literal(Literal { value, text }) => match value {
                Value::Integer(value) => quote_spanned!(span=> #types.integer(#value, #text)?),
                Value::Float(value) => quote_spanned!(span=> #types.float(#value, #text)?),
            },
            Number::Conjugate(number) => self.call("conjugate", &[self.number(number)]),
            Number::Sum(terms) => terms
                .iter()
                .map(|term| {
                    let divisors = term.divisors.iter().map(|divisor| self.number(divisor));
                    divisors.fold(
                        self.numerator(term),
                        |value, divisor| quote_spanned!(span=> #types.quotient(#value, #divisor)?),
                    )
                })
                .reduce(|sum, term| self.call("sum", &[sum, term]))
                .expect("a sum has a term"),
            Number::Closed(stage) => {
                let sum = self.arguments(stage);
                quote_spanned!(span=> #types.coefficient(#types.number(#sum)?))
            }
        }
    }
}
