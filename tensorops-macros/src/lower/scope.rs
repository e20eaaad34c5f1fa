//! Decides which labels each term sums and which it leaves open, and flattens its parentheses.

use syn::Result;

use super::declared::{self, Uses};
use super::long::in_parts;
use super::{Number, Operand, Product, Scaling, Source, Stage, faults};
use crate::source::{refuse, text};
use crate::syntax::{Factor, Label, Operator, Statement, Sum, Term};

pub struct Scopes<'a> {
    statement: &'a Statement,
    /// Whether the labels are NCON's, which fix the order.
    is_ncon: bool,
    /// The labels that some term has summed so far.
    summed: Vec<Label>,
    /// Whether this is within a divisor, where the terms of a sum may have different labels.
    in_divisor: bool,
}

/// The term that a factor lies in.
struct Scope<'a> {
    term: &'a Term,
    /// The labels that it leaves open however often they occur.
    kept: &'a [Label],
    /// The labels of `#[sum]` that its sums and divisors leave open.
    shared: Vec<Label>,
}

/// Where the innermost parentheses begin in a product.
#[derive(Clone, Copy)]
struct Start {
    operand: usize,
    scalar: usize,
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
        Self { statement, is_ncon: false, summed: Vec::new(), in_divisor: false }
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
        Ok(in_parts(Stage { name, output, terms }))
    }

    /// A term and its open labels: those in `kept`, and those that occur once.
    fn product(&mut self, term: &Term, kept: &[Label]) -> Result<(Product, Vec<Label>)> {
        let attributes = &self.statement.attributes;
        let mut product = Product::default();
        let scope = Scope { term, kept, shared: declared::shared(self.statement, term, kept)? };
        let trailing = self.flatten(term, false, &scope, &mut product)?;
        product.weight.scalars[trailing..].iter_mut().for_each(|scalar| scalar.operand = None);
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

        // A divisor's labels do not count again.
        let uses = product.operands.iter().flat_map(Operand::numerator_labels);
        let (mut open, mut summed) = (Vec::new(), Vec::new());
        for label in distinct(product.operands.iter().flat_map(|operand| &operand.labels)) {
            let same: Vec<&Label> = uses.clone().filter(|other| **other == label).collect();
            let is_declared = attributes.sum.contains(&label);
            // A divisor that takes part in a declared sum may bring labels that are kept.
            let in_declared_sum = |operand: &Operand| {
                let has = |label| operand.labels.contains(label);
                has(&label) && attributes.sum.iter().any(has)
            };
            let may_be_new = kept.contains(&label) && product.operands.iter().any(in_declared_sum);
            if same.is_empty() && !may_be_new {
                return Err(faults::open_divisor(&label));
            } else if kept.contains(&label) || (same.len() == 1 && !is_declared) {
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

    /// Adds the factors of `part` to the product of `scope`. It gives the number of the product's
    /// scalars up to the part's last tensor.
    fn flatten(
        &mut self,
        part: &Term,
        conj: bool,
        scope: &Scope<'_>,
        product: &mut Product,
    ) -> Result<usize> {
        product.weight.negated ^= part.negated;
        let start = Start { operand: product.operands.len(), scalar: product.weight.scalars.len() };
        let mut settled = start.scalar;
        for (operator, factor) in &part.factors {
            let count = product.operands.len();
            let number = match (operator, factor) {
                _ if !self.is_tensor(factor) => Some(self.number(factor)?),
                (Operator::Divide, _) => self.divide(factor, conj, scope, product, start)?,
                (_, Factor::Group { sum, conj: inner }) => {
                    self.multiply(sum, conj ^ inner, scope, product)?;
                    None
                }
                _ => {
                    product.operands.extend(self.tensor(factor, conj));
                    None
                }
            };
            if let Some(number) = number {
                // It goes with the tensor before it in these parentheses, or else with the next.
                let operand = Some(if count > start.operand { count - 1 } else { count });
                let number = conjugated(number, conj);
                product.weight.scalars.push(Scaling { operator: *operator, number, operand });
            } else if product.operands.len() > count || *operator == Operator::Divide {
                settled = product.weight.scalars.len();
            }
        }
        Ok(settled)
    }

    /// Adds parentheses with tensors in them to a product.
    fn multiply(
        &mut self,
        sum: &Sum,
        conj: bool,
        scope: &Scope<'_>,
        product: &mut Product,
    ) -> Result<()> {
        if let [only] = &sum.terms[..] {
            let first = product.operands.len();
            self.flatten(only, conj, scope, product)?;
            product.groups.push(first..product.operands.len());
            return Ok(());
        }
        let stage = self.inner_sum(sum, &distinct(scope.kept.iter().chain(&scope.shared)))?;
        let (name, labels) = (stage.name.clone(), stage.output.clone());
        product.operands.push(Operand { source: Source::Inner(stage), name, labels, conj });
        Ok(())
    }

    /// Divides a product by a factor with tensors in it. A closed one comes back as a number.
    fn divide(
        &mut self,
        factor: &Factor,
        conj: bool,
        scope: &Scope<'_>,
        product: &mut Product,
        start: Start,
    ) -> Result<Option<Number>> {
        let (known, outer) = (self.summed.len(), std::mem::replace(&mut self.in_divisor, true));
        let (mut divisor, inner) = self.divisor(factor, &scope.shared)?;
        self.in_divisor = outer;
        if divisor.output.is_empty() {
            return Ok(Some(conjugated(Number::Closed(divisor), inner)));
        }
        let inputs = &self.statement.inputs;
        let has_other_use = |label: &&Label| {
            divisor.output.contains(label)
                || scope.kept.contains(label)
                || Uses { inputs, label }.count_in(scope.term) > 0
        };
        if let Some(label) = self.summed[known..].iter().find(has_other_use) {
            return Err(faults::summed_in_divisor(label));
        }
        // Dividing an operand stays in range where reciprocals may not. It costs no more if one of the
        // two has all the labels of the other.
        let within = |these: &[Label], those: &[Label]| these.iter().all(|l| those.contains(l));
        let last = |fits: &dyn Fn(&[Label]) -> bool| {
            let place = product.operands.iter().rposition(|operand| {
                !operand.is_reciprocal()
                    && distinct(&operand.labels).len() == operand.labels.len()
                    && fits(&operand.labels)
            });
            place.filter(|&place| place >= start.operand)
        };
        let conj = conj ^ inner;
        let chosen = last(&|labels| within(&divisor.output, labels))
            .or_else(|| last(&|labels| within(labels, &divisor.output)));
        let (place, dividend) = match chosen {
            None => (product.operands.len(), None),
            Some(place) => {
                let dividend = take_dividend(product, place, start, conj);
                divisor.output = distinct(dividend.output.iter().chain(&divisor.output));
                if divisor.output.len() == dividend.output.len() {
                    divisor.name.clone_from(&dividend.name);
                }
                (place, Some(dividend))
            }
        };
        let (name, labels) = (divisor.name.clone(), divisor.output.clone());
        let source = Source::Quotient { dividend, divisor };
        product.operands.insert(place, Operand { source, name, labels, conj });
        Ok(None)
    }

    /// A divisor with tensors in it, and whether it is conjugated.
    fn divisor(&mut self, factor: &Factor, kept: &[Label]) -> Result<(Stage, bool)> {
        let position = match factor {
            Factor::Group { sum, conj } => return Ok((self.inner_sum(sum, kept)?, *conj)),
            Factor::Input(position) => *position,
            Factor::Literal(_) => unreachable!("a literal is no tensor"),
        };
        let (factors, tokens) = (vec![(Operator::Multiply, Factor::Input(position))], Vec::new());
        let (product, output) = self.product(&Term { negated: false, factors, tokens }, kept)?;
        let name = product.operands[0].name.clone();
        Ok((Stage { name, output, terms: vec![product] }, false))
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

    fn has_tensor(&self, sum: &Sum) -> bool {
        sum.terms.iter().flat_map(|term| &term.factors).any(|(_, factor)| self.is_tensor(factor))
    }

    /// Whether there are labels anywhere in it.
    fn is_tensor(&self, factor: &Factor) -> bool {
        match factor {
            Factor::Input(position) => self.statement.inputs[*position].labels.is_some(),
            Factor::Literal(_) => false,
            Factor::Group { sum, .. } => self.has_tensor(sum),
        }
    }

    /// A sum in parentheses. Its terms must agree on their open labels, but broadcast over those
    /// of `#[sum]`, and over any in a divisor.
    fn inner_sum(&mut self, sum: &Sum, kept: &[Label]) -> Result<Stage> {
        let (first, mut output) = self.product(&sum.terms[0], kept)?;
        let mut summed = closed(&first, &output);
        let mut terms = vec![first];
        for term in &sum.terms[1..] {
            let (product, open) = self.product(term, kept)?;
            summed.extend(closed(&product, &open));
            let broadcasts =
                |label| self.in_divisor || self.statement.attributes.sum.contains(label);
            for (these, those, lacking) in [(&open, &output, &sum.terms[0]), (&output, &open, term)]
            {
                if let Some(label) = these.iter().find(|l| !those.contains(l) && !broadcasts(l)) {
                    return Err(faults::unmatched(label, lacking));
                }
            }
            output = distinct(output.iter().chain(&open));
            terms.push(product);
        }
        // Where terms broadcast, one may sum a label that another leaves open.
        if let Some(label) = summed.iter().find(|label| output.contains(label)) {
            return Err(faults::summed_beside_open(label));
        }
        Ok(in_parts(Stage { name: format!("({})", text(&sum.tokens)), output, terms }))
    }

    /// A factor with no tensor in it.
    fn number(&mut self, factor: &Factor) -> Result<Number> {
        Ok(match factor {
            Factor::Literal(literal) => Number::Literal(literal.clone()),
            Factor::Input(position) => Number::Input(*position),
            Factor::Group { sum, conj } => {
                let terms = sum.terms.iter().map(|term| Ok(self.product(term, &[])?.0.weight));
                conjugated(Number::Sum(terms.collect::<Result<_>>()?), *conj)
            }
        })
    }
}

/// The labels of a product that are not `open`.
fn closed(product: &Product, open: &[Label]) -> Vec<Label> {
    let labels = product.operands.iter().flat_map(|operand| &operand.labels);
    labels.filter(|label| !open.contains(label)).cloned().collect()
}

/// Takes an operand out of a product, with the scalars written beside it, and conjugates them or not.
fn take_dividend(product: &mut Product, place: usize, start: Start, conj: bool) -> Stage {
    let mut operand = product.operands.remove(place);
    operand.conj ^= conj;
    let mut dividend = Stage::of(operand.name.clone(), operand.labels.clone(), operand);
    let is_beside = |scalar: &mut Scaling| scalar.operand == Some(place);
    let scalars = product.weight.scalars.extract_if(start.scalar.., is_beside);
    dividend.terms[0].weight.scalars.extend(scalars.map(|scalar| Scaling {
        number: conjugated(scalar.number, conj),
        operand: None,
        ..scalar
    }));
    dividend
}

fn conjugated(number: Number, conj: bool) -> Number {
    if conj { Number::Conjugate(Box::new(number)) } else { number }
}
