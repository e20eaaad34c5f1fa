//! The reach of the labels in `#[sum(..)]`. Each is one sum in its term, through parentheses and
//! divisors. Where those could as well be read as sums of their own, the statement is refused.

use syn::Result;

use super::faults::listed;
use crate::source::{refuse, text};
use crate::syntax::{Factor, Input, Label, Operator, Statement, Term};

/// One factor or divisor of a product whose parentheses are gone.
struct Member<'a> {
    operator: Operator,
    factor: &'a Factor,
    conj: bool,
}

fn members(operator: Operator, factor: &Factor, conj: bool) -> Vec<Member<'_>> {
    match factor {
        Factor::Group { sum, conj: inner }
            if operator == Operator::Multiply && sum.terms.len() == 1 =>
        {
            term_members(&sum.terms[0], conj ^ inner)
        }
        _ => vec![Member { operator, factor, conj }],
    }
}

fn term_members(term: &Term, conj: bool) -> Vec<Member<'_>> {
    term.factors.iter().flat_map(|(operator, factor)| members(*operator, factor, conj)).collect()
}

/// The declared labels that the sums and divisors within `term` leave open. Those in `kept` are
/// summed further out.
pub fn shared(statement: &Statement, term: &Term, kept: &[Label]) -> Result<Vec<Label>> {
    let mut shared = Vec::new();
    for label in &statement.attributes.sum {
        if (Uses { inputs: &statement.inputs, label }).is_shared(term, kept.contains(label))? {
            shared.push(label.clone());
        }
    }
    Ok(shared)
}

/// Finds one label in parts of a statement.
pub struct Uses<'a> {
    pub inputs: &'a [Input],
    pub label: &'a Label,
}

impl Uses<'_> {
    /// Where it is first written in a factor.
    fn first(&self, factor: &Factor) -> Option<&Label> {
        match factor {
            Factor::Input(position) => {
                self.inputs[*position].labels.iter().flatten().find(|label| *label == self.label)
            }
            Factor::Literal(_) => None,
            Factor::Group { sum, .. } => sum.terms.iter().find_map(|term| self.first_in(term)),
        }
    }

    fn first_in(&self, term: &Term) -> Option<&Label> {
        term.factors.iter().find_map(|(_, factor)| self.first(factor))
    }

    /// The most times that it occurs in one product, once a factor is multiplied out. Divisors do
    /// not count.
    fn count(&self, factor: &Factor) -> usize {
        match factor {
            Factor::Input(position) => {
                let labels = self.inputs[*position].labels.iter().flatten();
                labels.filter(|label| *label == self.label).count()
            }
            Factor::Literal(_) => 0,
            Factor::Group { sum, .. } => {
                sum.terms.iter().map(|term| self.count_in(term)).max().unwrap_or(0)
            }
        }
    }

    pub fn count_in(&self, term: &Term) -> usize {
        let factors = term.factors.iter().filter(|entry| entry.0 == Operator::Multiply);
        factors.map(|(_, factor)| self.count(factor)).sum()
    }

    fn text(&self, factor: &Factor) -> String {
        match factor {
            Factor::Input(position) => {
                let Input { tokens, labels } = &self.inputs[*position];
                format!("{}[{}]", text(tokens), listed(labels.as_deref().unwrap_or_default()))
            }
            Factor::Literal(literal) => literal.text.clone(),
            Factor::Group { sum, conj } => {
                format!("{}({})", if *conj { "conj" } else { "" }, text(&sum.tokens))
            }
        }
    }

    fn is_shared(&self, term: &Term, is_kept: bool) -> Result<bool> {
        let mut holders = term_members(term, false);
        holders.retain(|member| self.first(member.factor).is_some());
        let Some(first) = self.first_in(term) else {
            return Ok(is_kept);
        };
        let label = self.label;
        if !is_kept && self.count_in(term) == 0 {
            refuse!(
                &first.tokens,
                "label `{label}` is only in a divisor, so this reads two ways: to divide by a sum, \
                 write `/ tensor!(#[sum({label})] ..)`; to sum quotients, multiply the term by `ones[{label}]`"
            );
        }
        if let ([only], false) = (&holders[..], is_kept) {
            // The label's sum then belongs to each term of these parentheses.
            if let Factor::Group { sum, .. } = only.factor
                && let Some(lacking) = sum.terms.iter().find(|term| self.first_in(term).is_none())
            {
                let lacking = text(&lacking.tokens);
                refuse!(
                    &first.tokens,
                    "label `{label}` is in this term but not in `{lacking}`, so the parentheses read \
                     two ways: to count `{lacking}` once, multiply them out; to count it for each \
                     `{label}`, write `{lacking} * ones[{label}]`"
                );
            }
            return Ok(false);
        }
        holders.iter().try_for_each(|member| self.check_shared(member, &holders)).map(|()| true)
    }

    /// Whether `part` multiplies a product, or every term of a sum in it.
    fn is_factor(&self, part: &Member<'_>, product: &[Member<'_>]) -> bool {
        let has_part = |member: &Member<'_>| {
            (part.conj == member.conj && self.text(part.factor) == self.text(member.factor))
                || matches!(member.factor, Factor::Group { sum, conj } if sum.terms.iter()
                    .all(|term| self.is_factor(part, &term_members(term, member.conj ^ conj))))
        };
        let multiplies = |member: &&Member<'_>| member.operator == Operator::Multiply;
        multiplies(&part) && product.iter().filter(multiplies).any(has_part)
    }

    /// Refuses a member that looks as if it had a sum of its own.
    fn check_shared(&self, member: &Member<'_>, holders: &[Member<'_>]) -> Result<()> {
        let (label, written) = (self.label, self.text(member.factor));
        let at = &self.first(member.factor).expect("a holder has the label").tokens;
        let divides = member.operator == Operator::Divide;
        let is_partial = matches!(member.factor, Factor::Group { sum, .. }
            if sum.terms.iter().any(|term| self.count_in(term) == 0));
        if (divides || is_partial) && self.count(member.factor) > 1 {
            refuse!(
                at,
                "label `{label}` is repeated within `{written}` and is used outside it too, so this \
                 reads two ways: for a sum of its own, rename the label there; for one sum over all, \
                 compute that product first, as in `t[{label}] := x[{label}] * y[{label}]`"
            );
        }
        let parts = members(Operator::Multiply, member.factor, member.conj);
        let mut parts = parts.iter().filter(|part| self.count(part.factor) > 0);
        if divides && parts.any(|part| self.is_factor(part, holders)) {
            refuse!(
                at,
                "the divisor `{written}` is also a factor, so this reads two ways: to divide by its \
                 sum, write `/ tensor!(#[sum({label})] {written})`; for one sum over all, cancel the two"
            );
        }
        Ok(())
    }
}
