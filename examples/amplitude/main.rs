//! One amplitude of a random circuit on 5x5 qubits, whose state vector would take 512 MiB.
//!
//! ```sh
//! cargo run --release --example amplitude -- [CYCLES] [CAP_MIB]
//! cargo build --release --example amplitude --features mpi
//! mpirun -n 2 target/release/examples/amplitude
//! ```

mod circuit;

use std::error::Error;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tensorops::prelude::*;

const SIDE: usize = 5;

fn argument(position: usize, name: &str, default: usize) -> Result<usize, String> {
    let text = std::env::args().nth(position).unwrap_or(default.to_string());
    text.parse().map_err(|_| format!("{name} must be a whole number, not `{text}`"))
}

fn main() -> Result<(), Box<dyn Error>> {
    let (cycles, mebibytes) = (argument(1, "CYCLES", 24)?, argument(2, "CAP_MIB", 64)?);
    let cluster = Cluster::world()?;
    let speaks = cluster.rank() == 0;
    let style = ProgressStyle::with_template("{prefix:>8} {wide_bar} {pos}/{len} {msg}")?;
    let bar = |name: &'static str| {
        let bar = if speaks { ProgressBar::new(100) } else { ProgressBar::hidden() };
        bar.with_style(style.clone()).with_prefix(name)
    };

    let gates = circuit::random_circuit(SIDE, cycles, 1);
    let (tensors, labels) = circuit::amplitude(&gates, &[false; SIDE * SIDE]);
    let wires = labels.iter().map(Vec::len).sum::<usize>() / 2;
    let network = Network::new(&labels, &[], &vec![2; wires])?;

    let searching = bar("search");
    let plan = network
        .search()
        .time(Duration::from_secs(2))
        .objective(SearchObjective::Time)
        .max_bytes::<Complex64>(mebibytes.saturating_mul(1 << 20))
        .on(&cluster)
        .progress(|now| {
            searching.set_position((100.0 * now.fraction) as u64);
            searching.set_message(format!("2^{:.2}", now.multiplications.log2()));
            ControlFlow::Continue(())
        })
        .plan()?;
    searching.finish_and_clear();
    if speaks {
        println!("{plan}\n");
    }

    let (running, start) = (bar("slices"), Instant::now());
    let runner = plan.runner().progress(|now| {
        running.set_length(now.total);
        running.set_position(now.done);
        ControlFlow::Continue(())
    });
    let amplitude = tensorscalar(&runner.run(&tensors)?)?;
    running.finish_and_clear();
    if speaks {
        let (seconds, processes) = (start.elapsed().as_secs_f64(), cluster.size());
        println!("<0|C|0> = {amplitude:.9e}");
        println!("{seconds:.2} s on {processes} process(es) of at most {mebibytes} MiB");
    }
    Ok(())
}
