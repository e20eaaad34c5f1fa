//! `tensor!` on plain arrays. Expected values come from plain loops.

mod aliasing;
mod allocation;
mod divisors;
mod elements;
mod errors;
mod forms;
mod hygiene;
mod layouts;
mod long;
mod loops;
mod operands;
mod own_tensor;
mod range;
mod scalars;
mod sums;
mod tracked;
