//! Gradient descent on a quantum circuit, with the gradient held against the parameter-shift rule.
//!
//! `cargo run --release --example circuit -- --qubits 20 --layers 4`

mod ansatz;

use std::f64::consts::PI;
use std::time::Instant;

use peak_alloc::PeakAlloc;
use rand::prelude::*;
use tensorops_ad::ErrorKind;
use tensorops_ad::ndarray::Array1;
use tensorops_ad::prelude::*;
use tensorops_workspace::arguments::Arguments;

#[global_allocator]
static MEMORY: PeakAlloc = PeakAlloc;

fn main() -> Result<(), Error> {
    let mut arguments = Arguments::from_env();
    let qubits = arguments.number("qubits", 20, 1);
    let layers = arguments.number("layers", 4, 1);
    let steps = arguments.number("steps", 8, 0);
    let checks = arguments.number("checks", 12, 1);
    arguments.finish();
    if qubits > 32 {
        return Err(Error::new(
            ErrorKind::TooLarge,
            "one state of over 32 qubits takes 128 GiB or more",
        ));
    }

    let (circuit, mut rng) = (ansatz::Circuit::new(qubits, layers), StdRng::seed_from_u64(1));
    let mut angles = Array1::from_shape_simple_fn(circuit.angles(), || rng.random_range(0.0..0.4));
    println!("{qubits} qubits, {} gates\n\nstep  energy           time", angles.len());
    let mut gradient = Array1::zeros(angles.len());
    for step in 0..=steps {
        angles.scaled_add(-0.04, &gradient);
        let clock = Instant::now();
        let (energy, slope) =
            value_and_grad(&Var::constant(angles.view()), |angles| circuit.energy(angles))?;
        println!("{step:>4}  {energy:<15.10}  {:.2?}", clock.elapsed());
        gradient = slope.into_value();
    }
    println!(
        "      {:.10}   is the ground state's",
        1.0 - 1.0 / (PI / (4 * qubits + 2) as f64).sin()
    );

    println!("\nangle  gradient         parameter shift");
    let mut error = 0.0_f64;
    for place in (0..angles.len()).step_by(angles.len().div_ceil(checks)) {
        let shift = circuit.parameter_shift(&angles, place)?;
        println!("{place:>5}  {:15.12}  {shift:15.12}", gradient[place]);
        error = error.max((gradient[place] - shift).abs());
    }
    println!("\ngreatest difference {error:.1e}, peak memory {:.0} MiB", MEMORY.peak_usage_as_mb());
    Ok(())
}
