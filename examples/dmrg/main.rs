//! The ground state of the Heisenberg chain, by two-site DMRG.
//!
//! `cargo run --release --example dmrg -- --sites 20 --bond 64`

mod chain;

use std::time::Instant;

use rand::prelude::*;
use tensorops::Cut;
use tensorops_workspace::arguments::Arguments;

/// Sites and ground energy, by exact diagonalisation.
const EXACT: [(usize, f64); 3] =
    [(10, -4.258035207283), (16, -6.911737145575), (20, -8.682473334399)];

fn main() {
    let mut arguments = Arguments::from_env();
    let sites = arguments.number("sites", 20, 2);
    let bond = arguments.number("bond", 64, 1);
    let sweeps = arguments.number("sweeps", 20, 1);
    arguments.finish();

    let (clock, mut rng) = (Instant::now(), StdRng::seed_from_u64(1));
    let mut chain = chain::Chain::new(sites, bond.min(8), || rng.random_range(-1.0..1.0));
    println!(
        "Heisenberg chain of {sites} sites, bond {bond}\n\nsweep  energy            discarded weight"
    );
    let mut energy = f64::INFINITY;
    for sweep in 1..=sweeps {
        let (next, discarded) = chain.sweep(Cut::rank(bond));
        println!("{sweep:>5}  {next:<16.12}  {discarded:.1e}");
        let change = (energy - next).abs();
        energy = next;
        if change < 1e-11 {
            break;
        }
    }
    println!("\nenergy  {energy:.12}  in {:.2?}", clock.elapsed());
    match EXACT.iter().find(|known| known.0 == sites) {
        Some((_, exact)) => println!("exact   {exact:.12}  error {:.1e}", energy - exact),
        None => println!(
            "a site  {:.6}; the infinite chain has {:.6}",
            energy / sites as f64,
            0.25 - 2.0_f64.ln()
        ),
    }
}
