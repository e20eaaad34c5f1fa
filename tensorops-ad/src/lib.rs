//! Exact gradients of any order for `tensorops`.
