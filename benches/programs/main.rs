//! Our side of the race of whole programs: `race.py` runs it, once for each case.
//!
//! It takes `dmrg SITES BOND` or `ipeps D CHI`, and answers each line of input with the seconds of
//! one more run and the numbers that it gave.

#[path = "../../examples/dmrg/chain.rs"]
mod chain;
#[path = "../../examples/ipeps/corners.rs"]
mod corners;
#[path = "../../examples/ipeps/energy.rs"]
mod energy;

use std::error::Error;
use std::time::Instant;

use tensorops_ad::ndarray::Array;
use tensorops_ad::prelude::{Cut, Until, Var, value_and_grad};

/// Numbers from 0 to 1, the same as in `pytorch.py`.
fn numbers() -> impl FnMut() -> f64 {
    let mut n = 0_u64;
    move || {
        n += 1;
        (n * n % 1_000_003 * 740_497 % 1_000_003) as f64 / 1_000_003.0
    }
}

fn serve(
    mut run: impl FnMut() -> Result<Vec<f64>, tensorops::Error>,
) -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        line?;
        let clock = Instant::now();
        let results = run()?;
        println!("[{}, {results:?}]", clock.elapsed().as_secs_f64());
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [program, size, bond] = &arguments[..] else {
        println!("run the race of whole programs with `python benches/programs/race.py`");
        return Ok(());
    };
    let (size, bond, mut random) = (size.parse()?, bond.parse()?, numbers());
    // The race reads the idle memory now, before anything is set up.
    println!("ready");
    std::io::stdin().read_line(&mut String::new())?;
    // PyTorch's side keeps exactly `bond` values, so ours does too.
    let cut = Cut::rank(bond).keep_zeros().split_multiplets();
    if program == "dmrg" {
        let mut chain = chain::Chain::new(size, bond, || random() - 0.5);
        return serve(|| Ok(vec![chain.sweep(cut).0]));
    }
    let a =
        Var::constant(Array::from_shape_simple_fn((2, size, size, size, size), || random() - 0.4));
    serve(|| {
        let (energy, gradient) =
            value_and_grad(&a, |a| energy::energy(a, cut, Until::tolerance(1e-8)))?;
        Ok([energy].into_iter().chain(gradient.into_value()).collect())
    })
}
