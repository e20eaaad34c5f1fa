//! All of `tensorops::prelude`, and [`Var`] with its companions.

pub use tensorops::prelude::*;

pub use crate::{Element, GradCheck, Gradients, Tree, Until, Var, VarMut};
pub use crate::{
    checkpoint, custom, fixed_point, gradcheck, hvp, jvp, pushforward, value_and_grad,
};
