//! The procedural macros behind `tensorops`.
