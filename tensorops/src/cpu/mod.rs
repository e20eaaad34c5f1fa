//! The CPU back end, on raw strided views.
//!
//! A [`Schedule`] is compiled to a [`Program`] for exact layouts, and a program runs only on a
//! [`Call`] with those layouts. That check is what makes every pointer below valid.

#![allow(unsafe_code)]

mod arena;
mod buffer;
mod caches;
mod call;
pub(crate) mod cost;
mod element;
mod footprint;
mod general;
mod lower;
mod machine;
mod matmul;
mod memory;
mod nest;
mod op;
mod program;
mod room;
mod route;
// Other targets have no instruction set to instantiate the tuned kernels for.
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]
mod simd;
mod split;
mod steps;
mod team;
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]
mod tuned;
mod view;

pub use buffer::Buffer;
pub(crate) use call::Call;
pub(crate) use element::Element;
pub(crate) use footprint::{Footprint, Outline};
pub use machine::Kernel;
pub(crate) use machine::Machine;
pub(crate) use memory::{Workspace, release_pool};
pub(crate) use program::{Fitted, Program};
pub(crate) use steps::{Read, Schedule, Source, Step};
pub use view::{View, ViewMut};
