//! Writes a flat sum: its `static` description, its operands and its weights.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;

use super::{glue, local};
use crate::lower::{Number, Operand, Scaling, Source, Stage, Weight};
use crate::syntax::{Label, Literal, Operator, Value};

pub struct Writer {
    /// All tokens share it, so that the compiler reports an unfit target once.
    span: Span,
    /// The `let`s of the long sums so far. They stand before the closure that reads them, which would
    /// otherwise capture all their inputs, and take quadratic time to check.
    long_sums: Vec<TokenStream>,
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
    pub fn new(span: Span) -> Self {
        Self { span, long_sums: Vec::new() }
    }

    /// Runs a stage in a closure, for a `?` of its own. `call` gives the body from the arguments.
    pub fn run(
        &mut self,
        stage: &Stage,
        call: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let body = call(self.arguments(stage));
        let long_sums = std::mem::take(&mut self.long_sums);
        quote_spanned!(self.span=> { #(#long_sums)* (|| { #body })() })
    }

    fn local(&self, name: impl std::fmt::Display) -> Ident {
        local(name, self.span)
    }

    /// Calls a method of the statement's `Types`.
    fn call(&self, method: &str, arguments: &[TokenStream]) -> TokenStream {
        let (types, method) = (self.local("types"), Ident::new(method, self.span));
        quote_spanned!(self.span=> #types.#method(#(#arguments),*))
    }

    /// The arguments that every way of running a stage ends with. They may use `?`.
    fn arguments(&mut self, stage: &Stage) -> TokenStream {
        let (description, context) = (self.description(stage), self.local("context"));
        let operands = stage.terms.iter().flat_map(|term| &term.operands);
        let operands: Vec<_> = operands.map(|operand| self.operand(operand)).collect();
        let weights: Vec<_> = stage.terms.iter().map(|term| self.weight(&term.weight)).collect();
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

    fn operand(&mut self, operand: &Operand) -> TokenStream {
        let (glue, span, types) = (glue(self.span), self.span, self.local("types"));
        let temporary = match &operand.source {
            Source::Input(position) => {
                let input = self.local(position);
                return quote_spanned!(span=> #glue::operand(#input, #types));
            }
            Source::Inner(stage) => self.temporary(stage),
            Source::Long(parts) => return self.long_sum(parts),
            Source::Quotient { dividend, divisor } => {
                let dividend = match dividend.as_ref().map(|stage| self.temporary(stage)) {
                    Some(dividend) => {
                        quote_spanned!(span=> ::core::option::Option::Some(#dividend))
                    }
                    None => quote_spanned!(span=> ::core::option::Option::None),
                };
                let divisor = self.arguments(divisor);
                quote_spanned!(span=> #types.divided(#dividend, #divisor)?)
            }
            Source::Right => {
                let right = self.local("right");
                return quote_spanned!(span=> #right.read());
            }
            Source::Unit => return quote_spanned!(span=> #types.unit().read()),
        };
        // The `let` frees the temporaries within this one as soon as it is made.
        let inner = self.local("inner");
        quote_spanned!(span=> ({ let #inner = #temporary; #inner }).read())
    }

    fn temporary(&mut self, stage: &Stage) -> TokenStream {
        let (types, sum) = (self.local("types"), self.arguments(stage));
        quote_spanned!(self.span=> #types.temporary(&[], #sum)?)
    }

    fn long_sum(&mut self, parts: &[Stage]) -> TokenStream {
        let [types, total, context] = ["types", "total", "context"].map(|name| self.local(name));
        let parts: Vec<_> = parts.iter().map(|part| self.arguments(part)).collect();
        let name = self.local(format_args!("sum_{}", self.long_sums.len()));
        self.long_sums.push(quote_spanned! {self.span=>
            let #name = #types.long_sum(&[#(&|#total, #context| #types.accumulate(#total, #parts)),*], #context);
        });
        quote_spanned!(self.span=> #name.as_ref().map_err(::core::clone::Clone::clone)?.read())
    }

    fn sign(&self, weight: &Weight) -> TokenStream {
        self.call(if weight.negated { "minus_one" } else { "one" }, &[])
    }

    fn weight(&mut self, weight: &Weight) -> TokenStream {
        let (glue, span, types) = (glue(self.span), self.span, self.local("types"));
        if weight.scalars.is_empty() {
            return self.call("weight", &[self.sign(weight)]);
        }
        let scalars = weight.scalars.iter().map(|Scaling { operator, number, operand }| {
            let (number, divides) = (self.number(number), *operator == Operator::Divide);
            let operand = match operand {
                Some(operand) => quote_spanned!(span=> ::core::option::Option::Some(#operand)),
                None => quote_spanned!(span=> ::core::option::Option::None),
            };
            quote_spanned!(span=> #glue::Scaling { number: #number, divides: #divides, operand: #operand })
        });
        let negated = weight.negated;
        quote_spanned!(span=> #types.folded(#negated, &[#(#scalars),*]))
    }

    /// A term with no tensor, computed from left to right as Rust would.
    fn product(&mut self, term: &Weight) -> TokenStream {
        let mut product = term.negated.then(|| self.sign(term));
        for Scaling { operator, number, .. } in &term.scalars {
            let (number, types) = (self.number(number), self.local("types"));
            product = Some(match (product, operator) {
                (None, _) => number,
                (Some(left), Operator::Multiply) => self.call("product", &[left, number]),
                (Some(left), Operator::Divide) => {
                    quote_spanned!(self.span=> #types.quotient(#left, #number)?)
                }
            });
        }
        product.expect("a term starts with a factor")
    }

    fn number(&mut self, number: &Number) -> TokenStream {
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
            Number::Conjugate(number) => {
                let number = self.number(number);
                self.call("conjugate", &[number])
            }
            Number::Sum(terms) => {
                let terms: Vec<_> = terms.iter().map(|term| self.product(term)).collect();
                let sum = terms.into_iter().reduce(|sum, term| self.call("sum", &[sum, term]));
                sum.expect("a sum has a term")
            }
            Number::Closed(stage) => {
                let sum = self.arguments(stage);
                quote_spanned!(span=> #types.coefficient(#types.number(#sum)?))
            }
        }
    }
}
