//! A plan as text: a table of steps, a polynomial, and Graphviz drawings.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use super::Plan;
use crate::notation::Name;
use crate::order::Slices;

/// A table longer than this shows only its dearest steps, unless it is printed with `{:#}`.
const LONGEST_TABLE: usize = 24;

/// A count: exact while it can be read at a glance.
fn count(number: f64) -> String {
    if number < 1e12 { format!("{number}") } else { format!("{number:.3e}") }
}

/// Text as a DOT string.
fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", escaped.replace('\n', "\\n").replace(char::is_control, " "))
}

impl Plan {
    fn label(&self, label: usize) -> String {
        match self.0.network.equation.labels[label] {
            Name::Ellipsis(from_last) => format!("…{from_last}"),
            name => name.to_string().replace('`', ""),
        }
    }

    /// A tensor's number and labels, as in `3[a,c]`.
    fn tensor(&self, slices: &Slices, tensor: usize) -> String {
        let equation = &self.0.network.equation;
        let result = (tensor + 1 == slices.order.legs.len()).then_some(&equation.output);
        let labels: Vec<String> = match equation.operands.get(tensor).or(result) {
            Some(written) => written.labels.iter().map(|&l| self.label(l)).collect(),
            None => slices.order.legs[tensor].iter().map(|&l| self.label(l as usize)).collect(),
        };
        format!("{tensor}[{}]", labels.join(","))
    }

    /// The multiplications as a polynomial, such as `2 χ^3 d + χ^2 d^2`, dearest term first.
    ///
    /// Each symbol stands for every label of the given extent, and other extents enter the
    /// coefficients. Slices are left out of account.
    ///
    /// ```
    /// use tensorops::prelude::*;
    ///
    /// let plan = Plan::new("ab,asc,bsd->cd", &[&[64, 64], &[64, 2, 64], &[64, 2, 64]])?;
    /// assert_eq!(plan.polynomial(&[("χ", 64), ("d", 2)]), "2 χ^3 d");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn polynomial(&self, symbols: &[(&str, usize)]) -> String {
        let (order, extents) = (self.costing().order, &self.0.network.extents);
        let mut terms = BTreeMap::<Vec<i32>, f64>::new();
        for &pair in &order.pairs {
            let (mut powers, mut coefficient) = (vec![0; symbols.len()], 1.0);
            for extent in order.union(pair).map(|(label, _)| extents[label as usize]) {
                match symbols.iter().position(|symbol| symbol.1 == extent) {
                    Some(symbol) => powers[symbol] += 1,
                    None => coefficient *= extent as f64,
                }
            }
            *terms.entry(powers).or_default() += coefficient;
        }
        let size = |powers: &[i32]| -> f64 {
            let factors = powers.iter().zip(symbols);
            factors.map(|(&power, symbol)| (symbol.1 as f64).powi(power)).product()
        };
        let mut terms: Vec<_> = terms.into_iter().rev().filter(|term| term.1 != 0.0).collect();
        terms.sort_by(|a, b| size(&b.0).total_cmp(&size(&a.0)));
        let term = |(powers, coefficient): &(Vec<i32>, f64)| {
            let factors = powers.iter().zip(symbols).filter_map(|(power, (name, _))| match power {
                0 => None,
                1 => Some(name.to_string()),
                _ => Some(format!("{name}^{power}")),
            });
            let shown = *coefficient != 1.0 || powers.iter().all(|&power| power == 0);
            Vec::from_iter(shown.then(|| count(*coefficient)).into_iter().chain(factors)).join(" ")
        };
        let terms: Vec<String> = terms.iter().map(term).collect();
        if terms.is_empty() { "0".into() } else { terms.join(" + ") }
    }

    /// The network in Graphviz's DOT language: a node for each tensor, and each label with its
    /// extent. Sliced labels are dashed. `names` name the first tensors, and the rest show their
    /// number.
    pub fn network_dot(&self, names: &[&str]) -> String {
        let (slices, network) = (self.costing(), &self.0.network);
        let mut dot = format!("graph network {{\n  label={};\n", quoted(&self.summary(&slices)));
        dot += "  layout=sfdp; overlap=false; node [shape=circle];\n";
        let mut holders = vec![Vec::new(); network.extents.len()];
        for (tensor, operand) in network.equation.operands.iter().enumerate() {
            let name = names.get(tensor).map_or(tensor.to_string(), |name| name.to_string());
            let _ = writeln!(dot, "  t{tensor} [label={}];", quoted(&name));
            operand.labels.iter().for_each(|&label| holders[label].push(tensor));
        }
        for (label, held) in holders.iter().enumerate().filter(|(_, held)| !held.is_empty()) {
            let text = quoted(&format!("{}: {}", self.label(label), network.extents[label]));
            let style = if slices.is_cut(label) { "dashed" } else { "solid" };
            let open = slices.order.open[label];
            if let ([a, b], false) = (&held[..], open) {
                let _ = writeln!(dot, "  t{a} -- t{b} [label={text}, style={style}];");
                continue;
            }
            let shape = if open { "plaintext, label" } else { "point, xlabel" };
            let _ = writeln!(dot, "  l{label} [shape={shape}={text}];");
            for tensor in held {
                let _ = writeln!(dot, "  t{tensor} -- l{label} [style={style}];");
            }
        }
        dot + "}\n"
    }

    /// The order in Graphviz's DOT language: a box for each step with its multiplications, the
    /// redder the dearer, and the elements of each tensor. `names` are as for
    /// [`Self::network_dot`].
    pub fn tree_dot(&self, names: &[&str]) -> String {
        let slices = self.costing();
        let (order, costs) = (&slices.order, slices.step_costs());
        let dearest = costs.iter().fold(1.0, |most, &cost| cost.max(most));
        let mut dot = format!("digraph tree {{\n  label={};\n", quoted(&self.summary(&slices)));
        dot += "  rankdir=BT;\n";
        for tensor in 0..order.inputs() {
            let name =
                names.get(tensor).map_or(self.tensor(&slices, tensor), |name| name.to_string());
            let _ = writeln!(dot, "  t{tensor} [label={}];", quoted(&name));
        }
        for ((pair, cost), result) in order.pairs.iter().zip(costs).zip(order.inputs()..) {
            let text = quoted(&format!("{result}\n{} multiplications", count(cost)));
            let heat = (cost / dearest).sqrt().min(1.0) * 0.7;
            let fill = format!("style=filled, fillcolor=\"0 {heat:.2} 1\"");
            let _ = writeln!(dot, "  t{result} [label={text}, shape=box, {fill}];");
            for &tensor in pair {
                let size = quoted(&count(order.size(tensor)));
                let _ = writeln!(dot, "  t{tensor} -> t{result} [label={size}];");
            }
        }
        dot + "}\n"
    }

    fn summary(&self, slices: &Slices) -> String {
        let multiplications = slices.multiplications();
        let mut text = format!("{} multiplications", count(multiplications));
        if multiplications >= 1e6 {
            text += &format!(" (2^{:.2})", multiplications.log2());
        }
        text += &format!(", largest intermediate {} elements", count(self.largest_intermediate()));
        if slices.count() > 1.0 {
            let labels: Vec<_> = slices.labels().map(|label| self.label(label)).collect();
            text += &format!("\n{} slices over {}", count(slices.count()), labels.join(", "));
        }
        text
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slices = self.costing();
        let (order, costs) = (&slices.order, slices.step_costs());
        let (inputs, steps) = (order.inputs(), costs.len());
        write!(f, "{inputs} tensor(s) in {steps} step(s): {}", self.summary(&slices))?;
        let mut shown: Vec<usize> = (0..steps).collect();
        if steps > LONGEST_TABLE && !f.alternate() {
            shown.sort_by(|&a, &b| costs[b].total_cmp(&costs[a]));
            shown.truncate(LONGEST_TABLE / 3);
            shown.sort_unstable();
            write!(f, "\nthe {} dearest steps:", shown.len())?;
        }
        if steps > 0 {
            write!(f, "\n{:>15}  {:>12}  step", "multiplications", "elements")?;
        }
        for step in shown {
            let ([a, b], result) = (order.pairs[step], inputs + step);
            let rank = order.union([a, b]).count();
            let name = |t: usize| match rank <= 16 || f.alternate() {
                true => self.tensor(&slices, t),
                false => format!("{t}[{} labels]", order.legs[t].len()),
            };
            let [c, a, b] = [result, a, b].map(name);
            let (cost, size) = (count(costs[step]), count(order.size(result)));
            write!(f, "\n{cost:>15}  {size:>12}  {c} = {a} * {b}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Plan");
        fields.field("pairs", &self.pairs());
        fields.field("sliced_labels", &self.sliced_labels()).finish()
    }
}
