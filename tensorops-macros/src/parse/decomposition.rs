//! `u[a,k], s[k], vh[k,b] := svd(theta[a,b], cut)`, and `split`, `qr` and `eigh`.
//!
//! The first argument is an ordinary right side, computed with the rows and then the columns as its
//! labels. So it may be any expression, and its labels get the usual checks.

use proc_macro2::{Delimiter, Ident, TokenTree};
use syn::Result;

use super::{destination, labels, rust};
use crate::source::{contents, delimited, is_any_of, refuse, starts_with, text};
use crate::syntax::{Decomposition, Destination, Label, Left, Legs, Part, Tokens};

/// A decomposition's name, the number of its factors, its options, and how it is written.
const FORMS: [(&str, usize, [usize; 2], &str); 4] = [
    ("svd", 3, [0, 1], "u[i,k], s[k], vh[k,j] := svd(a[i,j], cut)"),
    ("split", 2, [2, 2], "l[i,k], r[k,j] := split(a[i,j], cut, Absorb::Both)"),
    ("qr", 2, [0, 0], "q[i,k], r[k,j] := qr(a[i,j])"),
    ("eigh", 2, [0, 1], "w[k], u[i,k] := eigh(h[i,j], cut)"),
];

/// One entry of the left side.
struct Target<'a> {
    tokens: &'a [TokenTree],
    /// `None` for `_`.
    destination: Option<Destination>,
    axes: Vec<Vec<Label>>,
}

/// The left side and the tensor expression of a statement, if it is a decomposition.
pub fn recognise(
    left: &[TokenTree],
    operator: &[TokenTree],
    right: &[TokenTree],
) -> Result<Option<(Left, Tokens)>> {
    let [TokenTree::Ident(method), call] = right else {
        return Ok(None);
    };
    let form = FORMS.iter().find(|form| method == form.0);
    let Some((&(name, count, [least, most], usage), call)) =
        form.zip(delimited(call, Delimiter::Parenthesis))
    else {
        return Ok(None);
    };
    if !starts_with(operator, ":=") {
        refuse!(operator, "a decomposition makes new tensors: write `{usage}`");
    }
    let call = contents(call);
    let mut arguments: Vec<Tokens> = entries(&call).map(<[_]>::to_vec).collect();
    if !(least + 1..=most + 1).contains(&arguments.len()) {
        refuse!(right, "these are not the arguments of `{name}`: write `{usage}`");
    }
    let tensor = arguments.remove(0);
    let mut targets =
        entries(left).map(|tokens| target(tokens, operator)).collect::<Result<Vec<_>>>()?;
    let has_weight = name != "qr" && targets.len() == count + 1 && targets[count].axes.is_empty();
    if targets.len() != count + usize::from(has_weight) {
        refuse!(left, "`{name}` has {count} factors: write `{usage}`");
    }
    let is_value = |target: &Target<'_>| matches!(target.destination, Some(Destination::Value));
    if targets.iter().any(is_value)
        && targets.iter().any(|target| target.destination.is_some() && !is_value(target))
    {
        refuse!(left, "name all of the factors, or none of them to get a tuple");
    }

    // The place of each target in what the method returns, and the targets that are not vectors.
    let mut places: Vec<usize> = (0..targets.len()).collect();
    let (values, factors) = match name {
        "svd" => (Some(1), vec![0, 2]),
        "eigh" if targets[0].axes.concat().len() > 1 => {
            places.swap(0, 1);
            (Some(1), vec![0])
        }
        "eigh" => (Some(0), vec![1]),
        _ => (None, vec![0, 1]),
    };
    let mut sides: Vec<Vec<Label>> =
        factors.iter().map(|&place| targets[place].axes.concat()).collect();
    let bond = match values {
        Some(place) => match &targets[place].axes.concat()[..] {
            [bond] => bond.clone(),
            _ => refuse!(
                targets[place].tokens,
                "the values have one label, the new bond: write `{usage}`"
            ),
        },
        None => match sides[0].iter().find(|label| sides[1].contains(label)) {
            Some(bond) => bond.clone(),
            None => refuse!(left, "the factors must share a label, the new bond: write `{usage}`"),
        },
    };
    let mut parts = Vec::new();
    for (side, &place) in sides.iter_mut().zip(&factors) {
        let Some(position) = side.iter().position(|label| *label == bond) else {
            refuse!(
                targets[place].tokens,
                "this factor lacks the new bond `{bond}`: write `{usage}`"
            );
        };
        side.remove(position);
        parts.push(Part {
            bond: position,
            axes: targets[place].axes.iter().map(Vec::len).collect(),
        });
    }
    if name == "eigh" {
        let columns = partners(&tensor, &sides[0], method)?;
        sides.push(columns);
    }
    let all = sides.concat();
    for (place, label) in all.iter().enumerate() {
        if *label == bond || all[..place].contains(label) {
            refuse!(
                &label.tokens,
                "label `{label}` is on the factors twice: they share only the bond `{bond}`"
            );
        }
    }
    let results = places.into_iter().zip(&mut targets);
    let decomposition = Decomposition {
        method: method.clone(),
        name: text(&tensor),
        options: arguments,
        parts,
        results: results
            .filter_map(|(place, target)| Some((place, target.destination.take()?)))
            .collect(),
    };
    let legs = Legs::Listed(all.into_iter().map(|label| vec![label]).collect());
    Ok(Some((Left::New(Destination::Factors(decomposition), legs), tensor)))
}

fn entries(tokens: &[TokenTree]) -> impl Iterator<Item = &[TokenTree]> {
    tokens.split(|token| is_any_of(token, ",")).filter(|entry| !entry.is_empty())
}

fn target<'a>(tokens: &'a [TokenTree], operator: &[TokenTree]) -> Result<Target<'a>> {
    let (last, before) = tokens.split_last().expect("an entry is not empty");
    let (place, axes) = match delimited(last, Delimiter::Bracket).map(labels::legs).transpose()? {
        Some(Legs::Listed(axes)) => (before, axes),
        Some(Legs::Ncon) => refuse!(tokens, "list the labels of each factor"),
        None => (tokens, Vec::new()),
    };
    if text(place) == "_" {
        return Ok(Target { tokens, destination: None, axes });
    }
    if starts_with(place, "let") || starts_with(place, "mut") {
        refuse!(&place[..1], "`:=` binds new, mutable tensors by itself");
    }
    if !place.is_empty() {
        rust::check(place)?;
    }
    Ok(Target { tokens, destination: Some(destination(place, operator)?), axes })
}

/// The columns of a Hermitian operand. The nth of them is the partner of its nth row.
fn partners(tensor: &[TokenTree], rows: &[Label], method: &Ident) -> Result<Vec<Label>> {
    let mut inputs = Vec::new();
    super::right::sum(tensor, &mut inputs)?;
    let mut operands = inputs.iter().filter_map(|input| input.labels.as_ref());
    let (Some(labels), None) = (operands.next(), operands.next()) else {
        refuse!(
            tensor,
            "`{method}` takes one tensor, whose axes pair its rows with its columns: compute it first"
        );
    };
    let is_open = |label: &&Label| labels.iter().filter(|other| other == label).count() == 1;
    let (own, columns): (Vec<&Label>, Vec<&Label>) =
        labels.iter().filter(is_open).partition(|label| rows.contains(label));
    let partner = |row| columns.get(own.iter().position(|label| *label == row)?).copied();
    let paired: Option<Vec<&Label>> = rows.iter().map(partner).collect();
    let paired = paired.filter(|paired| paired.len() == columns.len());
    Ok(paired.unwrap_or(columns).into_iter().cloned().collect())
}

#[cfg(test)]
mod tests {
    use crate::{lower, parse};

    #[test]
    fn each_mistake_names_its_fix() {
        let cases = [
            ("q[i,k], r[k,j] = qr(a[i,j])", "makes new tensors"),
            ("u[i,k], vh[k,j] := svd(a[i,j])", "has 3 factors"),
            ("l[i,k], r[k,j] := split(a[i,j], cut)", "Absorb::Both"),
            ("q[i,k], [k,j] := qr(a[i,j])", "name all of the factors"),
            ("u[i,k], s[k,k], vh[k,j] := svd(a[i,j])", "the values have one label"),
            ("u[i,k], s[k], vh[l,j] := svd(a[i,j])", "lacks the new bond `k`"),
            ("q[i,k], r[l,j] := qr(a[i,j])", "must share a label"),
            ("q[k,i], r[k,i,j] := qr(a[i,j])", "label `i` is on the factors twice"),
            ("q[i,k], r[k,j] := qr(a[i,j,l])", "label `l` occurs once"),
            ("q[..], r[k,j] := qr(a[i,j])", "list the labels"),
            ("w[k], u[i,k] := eigh(a[i,l] * b[l,j])", "takes one tensor"),
            ("let q[i,k], r[k,j] := qr(a[i,j])", "by itself"),
        ];
        for (notation, fix) in cases {
            let tokens: proc_macro2::TokenStream = notation.parse().unwrap();
            let parsed = parse::statements(&Vec::from_iter(tokens));
            let error = parsed.and_then(|all| lower::statement(&all[0])).err().expect(notation);
            assert!(error.to_string().contains(fix), "{notation}: {error}");
        }
    }
}
