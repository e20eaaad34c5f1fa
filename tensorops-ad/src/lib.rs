//! Exact gradients of any order for `tensorops`.
//!
//! The same macro, functions and plans take [`Var`]s, mixed with plain arrays and numbers.
//!
//! ```
//! use tensorops_ad::{ndarray::array, prelude::*};
//!
//! let x = Var::new(array![1.0, 2.0]);
//! let h = array![[2.0, 1.0], [1.0, 3.0]];
//! let energy = tensor!(x[i] * h[i,j] * x[j]);
//! assert_eq!(energy.item(), 18.0);
//! assert_eq!(energy.backward().wrt(&x), array![8.0, 14.0]);
//! ```

// The derives name this crate, from inside it too.
extern crate self as tensorops_ad;

mod control;
mod failure;
mod gradients;
// Part of it serves only the decompositions.
#[cfg_attr(not(feature = "linalg"), allow(dead_code))]
mod graph;
#[cfg(feature = "linalg")]
mod linalg;
pub mod prelude;
mod rules;
mod tree;
mod value;
mod var;

pub use bytemuck;
pub use tensorops::storage::Element;
pub use tensorops::{
    Error, ErrorKind, Scalar, ndarray, num_complex, num_traits, storage, tensor, try_tensor,
};
pub use tensorops_macros::{Element, Tree};

pub use control::{GradCheck, Objective, Outcome, Until};
pub use control::{
    checkpoint, custom, fixed_point, gradcheck, hvp, jvp, pushforward, value_and_grad,
};
pub use gradients::{Cotangent, Gradients};
pub use tree::Tree;
pub use var::{Graph, IntoAxis, IntoVar, Parts, PerAxis, Var, VarMut};

/// What the derives build on. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use tensorops::storage::Addend;

    pub use crate::graph::Node;
    pub use crate::var::Real;
}
