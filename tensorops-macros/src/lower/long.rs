//! Cuts a long sum into parts, so that it compiles in linear time.

use super::scope::distinct;
use super::{Operand, Source, Stage};

const MOST_TERMS: usize = 16;

/// The same sum, in parts if it is long.
pub fn in_parts(stage: Stage) -> Stage {
    // The first part gives the total its shape, so it needs every label.
    let first = stage.terms.iter().take(MOST_TERMS).flat_map(|term| &term.operands);
    let has = |label| first.clone().any(|operand| operand.labels.contains(label));
    if stage.terms.len() <= MOST_TERMS || !stage.output.iter().all(has) {
        return stage;
    }
    let Stage { name, output, terms } = stage;
    let (labels, mut terms, mut parts) = (distinct(&output), terms.into_iter(), Vec::new());
    while terms.len() > 0 {
        let terms = terms.by_ref().take(MOST_TERMS).collect();
        parts.push(Stage { name: "the terms before".into(), output: labels.clone(), terms });
    }
    let total =
        Operand { source: Source::Long(parts), name: "the sum".into(), labels, conj: false };
    Stage::of(name, output, total)
}
