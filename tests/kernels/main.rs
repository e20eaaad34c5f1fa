//! Holds every kernel, element type and layout against plain loops.

mod case;
mod guarded;
mod random;
mod special;
mod strided;
mod threads;
