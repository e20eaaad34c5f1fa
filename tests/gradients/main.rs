//! Gradients: every rule against finite differences, a peer's numbers and closed forms.

mod arguments;
mod contractions;
mod control;
mod costs;
mod golden;
mod indexing;
mod maths;
mod mutable;
mod programs;
mod reinterpreting;
mod rule;
mod special;
mod sweeps;
mod trees;
mod views;
