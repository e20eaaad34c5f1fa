//! The errors for labels that break the summation rule, with a guess at what was meant.

use proc_macro2::{Delimiter, TokenTree};
use syn::Error;

use crate::source::{contents, error, text};
use crate::syntax::{Label, Left, Statement, Term};

/// The labels with commas between them.
pub fn listed(labels: &[Label]) -> String {
    let names: Vec<&str> = labels.iter().map(|label| &*label.name).collect();
    names.join(",")
}

pub fn no_tensor(statement: &Statement) -> Error {
    let fix = match statement.inputs.is_empty() {
        true => "to set every element, call `fill`",
        false => {
            "write labels in square brackets, last in each operand, as in `a[i,j]` or `conj(a[i,j])`"
        }
    };
    error(&statement.right.tokens, format_args!("there is no tensor with labels here: {fix}"))
}

/// A label that occurs once and is not on the left. `open` has all such labels of its term.
pub fn lone(
    statement: &Statement,
    label: &Label,
    open: &[Label],
    missing: Option<&Label>,
) -> Error {
    let only_label = statement.inputs.iter().find(|input| {
        let labels = input.labels.as_deref();
        labels.is_some_and(|labels| labels == std::slice::from_ref(label))
    });
    let sum = format!("sum over it with `#[sum({label})]`");
    let mut fix = match (&statement.left, missing) {
        (_, Some(missing)) => format!("write `{missing}`, which this term lacks, or {sum}"),
        (Left::Closed, _) => format!("keep it with `[{}] := ..`, or {sum}", listed(open)),
        _ => format!("add it to the left side, or {sum}"),
    };
    if let Some(tensor) = only_label {
        let letters: Vec<String> = label.name.chars().map(String::from).collect();
        if letters.len() > 1 && missing.is_some() && label.name.chars().all(char::is_alphabetic) {
            fix = format!("several labels need commas, as in `[{}]`", letters.join(","));
        } else {
            let name = text(&tensor.tokens);
            fix += &format!("; for one element, write `{{ {name}[{label}] }}`");
        }
    }
    let hint = hidden_use(statement, label);
    error(
        &label.tokens,
        format_args!(
            "label `{label}` occurs once in its term and is not on the left: {}",
            hint.unwrap_or(fix)
        ),
    )
}

/// A label of the left side that `term` lacks.
pub fn missing(statement: &Statement, label: &Label, term: &Term) -> Error {
    let fix = hidden_use(statement, label).unwrap_or_else(|| {
        format!("nothing broadcasts, so remove it or multiply the term by `ones[{label}]`")
    });
    error(
        &label.tokens,
        format_args!(
            "label `{label}` is on the left but not in the term `{}`: {fix}",
            text(&term.tokens)
        ),
    )
}

/// The uses of a label that occurs more than twice.
pub fn crowded(uses: &[&Label]) -> Error {
    let (label, count) = (uses[2], uses.len());
    error(
        &label.tokens,
        format_args!(
            "label `{label}` occurs {count} times in its term, but a summed label occurs twice: \
             give each pair a label of its own, or sum over all with `#[sum({label})]`"
        ),
    )
}

/// A label that is open in one term of a parenthesised sum, but not in `lacking`.
pub fn unmatched(label: &Label, lacking: &Term) -> Error {
    error(
        &label.tokens,
        format_args!(
            "label `{label}` is open in this term but not in `{}`: give all terms of a sum the same open labels",
            text(&lacking.tokens)
        ),
    )
}

/// Explains a scalar such as `x[i].conj()` or `a(i,j)`, in which `label` was read as a variable.
fn hidden_use(statement: &Statement, label: &Label) -> Option<String> {
    fn holds(tokens: &[TokenTree], name: &str) -> bool {
        tokens.iter().any(|token| match token {
            TokenTree::Ident(word) => word == name,
            TokenTree::Group(group) if group.delimiter() != Delimiter::Brace => {
                holds(&contents(group), name)
            }
            _ => false,
        })
    }
    let mut scalars = statement.inputs.iter().filter(|input| input.labels.is_none());
    let scalar = scalars.find(|input| holds(&input.tokens[1..], &label.name))?;
    Some(format!(
        "`{}` is read as a plain Rust number; labels come last, in square brackets, as in `a.t()[i,j]` or `conj(a[i,j])`",
        text(&scalar.tokens)
    ))
}

/// A label that is open in a divisor, and that the rest of the term lacks.
pub fn open_divisor(label: &Label) -> Error {
    error(
        &label.tokens,
        format_args!(
            "label `{label}` is open in this divisor, but is not in what it divides: put a whole \
             closed product in parentheses, `/ (x[i] * x[i])`, or multiply the term by `ones[{label}]`"
        ),
    )
}

/// A label that a divisor with open labels sums, though it has another use in the term.
pub fn summed_in_divisor(label: &Label) -> Error {
    error(
        &label.tokens,
        format_args!(
            "label `{label}` occurs twice in a divisor that acts element by element, and elsewhere \
             too: to sum it there, rename it; to keep it, divide by each factor in turn"
        ),
    )
}

/// A label that one term of a sum within a divisor sums, and another leaves open.
pub fn summed_beside_open(label: &Label) -> Error {
    error(
        &label.tokens,
        format_args!(
            "label `{label}` occurs twice in this term, and is open in another term of the same sum: \
             to sum it here, rename it; to keep it, compute this product first, as in \
             `t[{label}] := x[{label}] * y[{label}]`"
        ),
    )
}
