//! Decides which labels each term sums and which it leaves open, and flattens its parentheses.

use syn::Result;

use super::{Number, Operand, Product, Source, Stage, Weight, faults};
use crate::source::{refuse, text};
use crate::syntax::{Factor, Label, Statement, Sum, Term};

pub struct Scopes<'a> {
    statement: &'a Statement,
    /// Whether the labels are NCON's, which fix the order.
    is_ncon: bool,
    /// The labels that some term has summed so far.
    summed: Vec<Label>,
}

/// Each label once, in order of first appearance.
pub fn distinct<'a>(labels: impl IntoIterator<Item = &'a Label>) -> Vec<Label> {
    let mut seen = Vec::new();
    for label in labels {
        if !seen.contains(label) {
            seen.push(label.clone());
        }
    }
    seen
}

impl<'a> Scopes<'a> {
    pub fn new(statement: &'a Statement) -> Self {
        Self { statement, is_ncon: false, summed: Vec::new() }
    }

    /// The whole right side, whose open labels must be `output`.
    pub fn right_side(&mut self, name: String, output: Vec<Label>) -> Result<Stage> {
        let Statement { attributes, right, inputs, .. } = self.statement;
        if !self.has_tensor(right) {
            return Err(faults::no_tensor(self.statement));
        }
        if let Some(label) = attributes.sum.iter().find(|label| output.contains(label)) {
            refuse!(
                &label.tokens,
                "label `{label}` is on the left, so it is kept: remove it there, or from `#[sum(..)]`"
            );
        }
        let mut labels = inputs.iter().flat_map(|input| input.labels.iter().flatten());
        self.is_ncon = labels.all(|label| label.integer().is_some())
            && output.iter().all(|label| label.integer().is_some_and(i128::is_negative));
        let mut terms = Vec::new();
        for term in &right.terms {
            let (product, open) = self.product(term, &output)?;
            let missing = output.iter().find(|label| !open.contains(label));
            if let Some(lone) = open.iter().find(|label| !output.contains(label)) {
                return Err(faults::lone(self.statement, lone, &open, missing));
            }
            if let Some(missing) = missing {
                return Err(faults::missing(self.statement, missing, term));
            }
            terms.push(product);
        }
        for (attribute, labels) in [("sum", &attributes.sum), ("order", &attributes.order)] {
            if let Some(label) = labels.iter().find(|label| !self.summed.contains(label)) {
                refuse!(
                    &label.tokens,
                    "no term sums over `{label}`: remove it from `#[{attribute}(..)]`"
                );
            }
        }
        Ok(Stage { name, output, terms })
    }

    /// A term and its open labels: those in `kept`, and those that occur once.
    fn product(&mut self, term: &Term, kept: &[Label]) -> Result<(Product, Vec<Label>)> {
        let attributes = &self.statement.attributes;
        let mut product = Product::default();
        self.flatten(term, false, (term, kept), &mut product)?;
        if product.operands.is_empty() {
            product.operands.push(Operand {
                source: Source::Unit,
                name: text(&term.tokens),
                labels: Vec::new(),
                conj: false,
            });
        }
        let count = product.operands.len();
        product.groups.retain(|group| (2..count).contains(&group.len()));
        product.groups.dedup();

        let uses = || product.operands.iter().flat_map(|operand| &operand.labels);
        let (mut open, mut summed) = (Vec::new(), Vec::new());
        for label in distinct(uses()) {
            let same: Vec<&Label> = uses().filter(|other| **other == label).collect();
            let is_declared = attributes.sum.contains(&label);
            if kept.contains(&label) || (same.len() == 1 && !is_declared) {
                open.push(label);
            } else if same.len() == 2 || is_declared {
                summed.push(label);
            } else {
                return Err(faults::crowded(&same));
            }
        }
        self.summed.extend_from_slice(&summed);
        product.order = if self.is_ncon && attributes.order.is_empty() {
            summed.sort_by_key(Label::integer);
            summed
        } else {
            distinct(attributes.order.iter().filter(|label| summed.contains(label)))
        };
        Ok((product, open))
    }

    /// Adds the factors of `part` to the product of `scope`, the term that it lies in.
    fn flatten(
        &mut self,
        part: &Term,
        conj: bool,
        scope: (&Term, &[Label]),
        product: &mut Product,
    ) -> Result<()> {
        let conjugated = |number| match conj {
            true => Number::Conjugate(Box::new(number)),
            false => number,
        };
        product.weight.negated ^= part.negated;
        for factor in &part.factors {
            match factor {
                Factor::Group { sum, conj: inner } if self.has_tensor(sum) => {
                    if let [only] = &sum.terms[..] {
                        let first = product.operands.len();
                        self.flatten(only, conj ^ inner, scope, product)?;
                        product.groups.push(first..product.operands.len());
                    } else {
                        let stage = self.inner_sum(sum, &self.kept_within(sum, scope))?;
                        product.operands.push(Operand {
                            name: stage.name.clone(),
                            labels: stage.output.clone(),
                            source: Source::Inner(stage),
                            conj: conj ^ inner,
                        });
                    }
                }
                _ => match self.tensor(factor, conj) {
                    Some(operand) => product.operands.push(operand),
                    None => product.weight.factors.push(conjugated(self.number(factor)?)),
                },
            }
        }
        for divisor in &part.divisors {
            product.weight.divisors.push(conjugated(self.number(divisor)?));
        }
        Ok(())
    }

    fn tensor(&self, factor: &Factor, conj: bool) -> Option<Operand> {
        let &Factor::Input(position) = factor else {
            return None;
        };
        let input = &self.statement.inputs[position];
        Some(Operand {
            source: Source::Input(position),
            labels: input.labels.clone()?,
            name: text(&input.tokens),
            conj,
        })
    }

    /// The labels that a parenthesised sum leaves open however often they occur: those of the left
    /// side, and those of `#[sum]` that all its terms share with the rest of the product.
    fn kept_within(&self, sum: &Sum, (term, kept): (&Term, &[Label])) -> Vec<Label> {
        let declared = &self.statement.attributes.sum;
        let is_shared = |label: &&Label| {
            let inside = sum.terms.iter().map(|term| self.uses(term, label));
            !inside.clone().any(|uses| uses == 0)
                && (kept.contains(label) || self.uses(term, label) > inside.sum())
        };
        let left = kept.iter().filter(|label| !declared.contains(label));
        distinct(left.chain(declared.iter().filter(is_shared)))
    }

    /// How often `label` is written in a term, divisors apart.
    fn uses(&self, term: &Term, label: &Label) -> usize {
        let uses = |factor: &Factor| match factor {
            Factor::Input(position) => {
                let labels = self.statement.inputs[*position].labels.iter().flatten();
                labels.filter(|other| *other == label).count()
            }
            Factor::Literal(_) => 0,
            Factor::Group { sum, .. } => sum.terms.iter().map(|term| self.uses(term, label)).sum(),
        };
        term.factors.iter().map(uses).sum()
    }

    fn has_tensor(&self, sum: &Sum) -> bool {
        let mut factors =
            sum.terms.iter().flat_map(|term| term.factors.iter().chain(&term.divisors));
        factors.any(|factor| match factor {
            Factor::Input(position) => self.statement.inputs[*position].labels.is_some(),
            Factor::Literal(_) => false,
            Factor::Group { sum, .. } => self.has_tensor(sum),
        })
    }

    /// A sum in parentheses, whose terms must agree on their open labels.
    fn inner_sum(&mut self, sum: &Sum, kept: &[Label]) -> Result<Stage> {
        let (first, output) = self.product(&sum.terms[0], kept)?;
        let mut terms = vec![first];
        for term in &sum.terms[1..] {
            let (product, open) = self.product(term, kept)?;
            for (these, those, lacking) in [(&open, &output, &sum.terms[0]), (&output, &open, term)]
            {
                if let Some(label) = these.iter().find(|label| !those.contains(label)) {
                    return Err(faults::unmatched(label, lacking));
                }
            }
            terms.push(product);
        }
        Ok(Stage { name: format!("({})", text(&sum.tokens)), output, terms })
    }

    /// A scalar or a divisor.
    fn number(&mut self, factor: &Factor) -> Result<Number> {
        let stage = match (factor, self.tensor(factor, false)) {
            (Factor::Literal(literal), _) => return Ok(Number::Literal(literal.clone())),
            (Factor::Input(position), None) => return Ok(Number::Input(*position)),
            (Factor::Input(position), Some(operand)) => {
                let term = Term {
                    negated: false,
                    factors: vec![Factor::Input(*position)],
                    divisors: Vec::new(),
                    tokens: Vec::new(),
                };
                let (product, output) = self.product(&term, &[])?;
                Stage { name: operand.name, output, terms: vec![product] }
            }
            (Factor::Group { sum, conj }, _) => {
                let number = if self.has_tensor(sum) {
                    closed(self.inner_sum(sum, &[])?)?
                } else {
                    let terms = sum.terms.iter().map(|term| self.weight(term));
                    Number::Sum(terms.collect::<Result<_>>()?)
                };
                return Ok(match conj {
                    true => Number::Conjugate(Box::new(number)),
                    false => number,
                });
            }
        };
        closed(stage)
    }

    /// A term with no tensor.
    fn weight(&mut self, term: &Term) -> Result<Weight> {
        let mut product = Product::default();
        self.flatten(term, false, (term, &[]), &mut product)?;
        Ok(product.weight)
    }
}

fn closed(divisor: Stage) -> Result<Number> {
    if let Some(label) = divisor.output.first() {
        refuse!(
            &label.tokens,
            "a divisor is a number, but label `{label}` is open in this one: put a whole closed \
             product in parentheses, `/ (x[i] * x[i])`, or multiply by an array of reciprocals"
        );
    }
    Ok(Number::Closed(divisor))
}
