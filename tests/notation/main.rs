//! `tensor!` on plain arrays. Expected values come from plain loops.

mod forms;
mod loops;
