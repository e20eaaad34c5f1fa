//! `tensor!` on plain arrays. Expected values come from plain loops.

mod aliasing;
mod allocation;
mod elements;
mod errors;
mod forms;
mod hygiene;
mod layouts;
mod loops;
mod operands;
mod own_tensor;
mod scalars;
mod sums;
mod tracked;
