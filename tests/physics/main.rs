//! Decompositions, their derivatives, and small versions of the physics examples.

#[path = "../../examples/circuit/ansatz.rs"]
mod ansatz;
#[path = "../../examples/dmrg/chain.rs"]
mod chain;
#[path = "../../examples/ipeps/corners.rs"]
mod corners;
#[path = "../../examples/ipeps/energy.rs"]
mod energy;
#[path = "../../examples/ising/lattice.rs"]
mod lattice;
#[allow(dead_code)]
#[path = "../gradients/rule.rs"]
mod rule;
#[path = "../../examples/ipeps/search.rs"]
mod search;

mod chains;
mod derivatives;
mod evolution;
mod factors;
mod families;
mod labels;
mod lost_rank;
mod matrices;
mod programs;
