//! The ground state of the Heisenberg model on the square lattice, as a C4v-symmetric iPEPS.
//!
//! `cargo run --release --example ipeps -- --bond 3`

mod corners;
mod energy;
mod search;

use std::time::Instant;

use tensorops_workspace::arguments::Arguments;

/// Bond and energy per site of J. Hasik's states, github.com/jurajHasik/j1j2_ipeps_states.
const PUBLISHED: [(usize, f64); 2] = [(2, -0.660231), (3, -0.668127)];

fn main() -> Result<(), tensorops::Error> {
    let mut arguments = Arguments::from_env();
    let bond: usize = arguments.number("bond", 2, 1);
    let first_chi = arguments.number("first-chi", 16, 1);
    let chi = arguments.number("chi", bond.pow(4).min(9 * bond * bond), 1);
    let iterations = arguments.number("iterations", 800, 1);
    let seed = arguments.number("seed", 1, 0);
    arguments.finish();

    println!("Heisenberg iPEPS, D = {bond}\n\nchi  energy         gradient");
    let clock = Instant::now();
    let report =
        |chi, energy: f64, gradient: f64| println!("{chi:<3}  {energy:<13.10}  {gradient:.1e}");
    let energy = search::minimise(bond, [first_chi, chi], iterations, seed, report)?;
    println!("\nenergy     {energy:.7}  in {:.2?}", clock.elapsed());
    if let Some((_, published)) = PUBLISHED.iter().find(|known| known.0 == bond) {
        println!("published  {published:.6}   difference {:.1e}", energy - published);
    }
    Ok(())
}
