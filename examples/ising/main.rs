//! The energy and the specific heat of the Ising model, as derivatives of a contraction.
//!
//! `cargo run --release --example ising -- --beta 0.4 --chi 24 --plot specific-heat.svg`

#[path = "../ipeps/corners.rs"]
mod corners;
mod lattice;
mod plot;

use std::time::Instant;

use lattice::{ln_z, onsager, thermodynamics};
use tensorops_ad::Error;
use tensorops_workspace::arguments::Arguments;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = Arguments::from_env();
    let beta = arguments.number("beta", 0.4, 1e-3);
    let chi = arguments.number("chi", 24, 1);
    let steps = arguments.number("steps", 1000, 1);
    let picture: Option<String> = arguments.optional("plot", "[FILE.svg]");
    arguments.finish();
    let computed = |beta| thermodynamics(beta, |beta| ln_z(beta, chi, steps));
    let exact = |beta| thermodynamics(beta, |beta| Ok(onsager(beta)));

    println!(
        "Ising model at beta = {beta}, chi = {chi}\n\n{:15}{:17}{:17}error",
        "", "corner matrices", "Onsager"
    );
    let clock = Instant::now();
    let rows = computed(beta)?.into_iter().zip(exact(beta)?);
    for (name, (ours, onsager)) in ["ln Z", "energy", "specific heat"].into_iter().zip(rows) {
        println!("{name:14}{ours:15.12}  {onsager:15.12}  {:8.1e}", ours - onsager);
    }
    println!("\nin {:.2?}", clock.elapsed());

    let Some(path) = picture else { return Ok(()) };
    let betas = |count: u32| {
        (0..count).map(move |n| {
            plot::BETAS.start
                + (plot::BETAS.end - plot::BETAS.start) * (f64::from(n) + 0.5) / f64::from(count)
        })
    };
    println!("\nbeta   specific heat  Onsager");
    let mut dots = Vec::new();
    for beta in betas(30) {
        let heat = computed(beta)?[2];
        println!("{beta:.3}  {heat:<13.6}  {:.6}", exact(beta)?[2]);
        dots.push((beta, heat));
    }
    let curve: Result<Vec<_>, Error> = betas(600).map(|beta| Ok((beta, exact(beta)?[2]))).collect();
    std::fs::write(&path, plot::svg(&curve?, &dots, chi))
        .map_err(|error| format!("cannot write {path}: {error}"))?;
    println!("\nwrote {path}");
    Ok(())
}
