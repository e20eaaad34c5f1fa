//! Races the order search against omeco and cotengra, and prints log2 of the multiplications.
//!
//! `cargo bench --bench search -- [--seconds S] [--python PATH] [NAME | FILE.json ...]`

#[path = "../../examples/amplitude/circuit.rs"]
mod circuit;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, from_value, json};
use tensorops_workspace::networks::Labels;

type Outcome<T> = Result<T, Box<dyn Error>>;

const PEERS: [&str; 2] = ["omeco", "cotengra"];

fn circuit(side: usize, cycles: usize) -> Labels {
    let gates = circuit::random_circuit(side, cycles, 0);
    Labels::closed(circuit::amplitude(&gates, &vec![false; side * side]).1, 2)
}

fn generated() -> Vec<(String, Labels)> {
    let networks = [
        ("circuit_6x6_24", circuit(6, 24)),
        ("circuit_8x8_20", circuit(8, 20)),
        ("regular_300", Labels::regular(300, 0)),
        ("regular_500", Labels::regular(500, 0)),
        ("independent_sets_400", Labels::independent_sets(400, 0)),
        ("lattice_24x24", Labels::lattice(24, 2)),
    ];
    networks.map(|(name, labels)| (name.to_owned(), labels)).into()
}

/// Reads `{"inputs": [[label, ..], ..], "output": [label, ..], "extents": [extent, ..]}`.
fn read(path: &Path) -> Outcome<Labels> {
    let mut fields: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    Ok(Labels {
        inputs: from_value(fields["inputs"].take())?,
        output: from_value(fields["output"].take())?,
        extents: from_value(fields["extents"].take())?,
    })
}

/// A peer's order is costed here, like ours.
fn peer(python: &Path, name: &str, seconds: f64, labels: &Labels) -> Outcome<f64> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/search/peers.py");
    let mut command = Command::new(python);
    command.arg(script).args([name, &seconds.to_string()]).env("RAYON_NUM_THREADS", "1");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let network =
        json!({"inputs": labels.inputs, "output": labels.output, "extents": labels.extents});
    serde_json::to_writer(child.stdin.take().ok_or("no pipe to the peer")?, &network)?;
    let answer = child.wait_with_output()?;
    if !answer.status.success() {
        return Err(format!("{name} failed: {}", answer.status).into());
    }
    let pairs: Vec<[usize; 2]> = serde_json::from_slice(&answer.stdout)?;
    Ok(labels.network().plan_from_pairs(&pairs)?.multiplications())
}

fn main() -> Outcome<()> {
    let (mut seconds, mut python, mut networks) = (1.0, None, Vec::new());
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let mut chosen = false;
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--seconds" => seconds = value()?.parse()?,
            "--python" => python = Some(PathBuf::from(value()?)),
            file if file.ends_with(".json") => {
                let path = Path::new(file);
                let labels = read(path).map_err(|error| format!("{file}: {error}"))?;
                networks.push((path.file_stem().unwrap_or_default().display().to_string(), labels));
                chosen = true;
            }
            part => {
                networks.extend(generated().into_iter().filter(|(name, _)| name.contains(part)));
                chosen = true;
            }
        }
    }
    let (budget, one_core) = (
        Duration::try_from_secs_f64(seconds)?,
        rayon::ThreadPoolBuilder::new().num_threads(1).build()?,
    );
    let peers: Vec<_> = python.iter().flat_map(|python| PEERS.map(|name| (python, name))).collect();
    let names: String = peers.iter().map(|(_, name)| format!("\t{name}")).collect();
    println!("network\ttensors\tseconds\ttensorops{names}");
    for (name, labels) in if chosen { networks } else { generated() } {
        let network = tensorops::Network::new(&labels.inputs, &labels.output, &labels.extents)?;
        let start = Instant::now();
        let plan = one_core.install(|| network.search().time(budget).plan())?;
        let (tensors, taken) = (labels.inputs.len(), start.elapsed().as_secs_f64());
        print!("{name}\t{tensors}\t{taken:.2}\t{:.2}", plan.multiplications().log2());
        for (python, name) in &peers {
            print!("\t{:.2}", peer(python, name, seconds, &labels)?.log2());
        }
        println!();
    }
    Ok(())
}
