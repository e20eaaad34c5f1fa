//! The memory that the gradient of a long chain needs. Each figure is the growth of the peak
//! resident size of a fresh process, as Linux reports it.

use std::hint::black_box;
use std::process::Command;

use tensorops_ad::ndarray::{Array1, Ix1};
use tensorops_ad::prelude::*;

use crate::peer::Peer;

/// The first argument of the process that runs one chain.
pub const CHILD: &str = "one-chain";
/// A state of 256 KiB, as in `pytorch.py`.
const LEN: usize = 1 << 15;

fn peak_mebibytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes / 1024.0)
}

/// Prints the memory of a chain in checkpoints of `segment` steps, or in none for 0.
pub fn child(steps: &str, segment: &str) {
    let [steps, segment]: [usize; 2] =
        [steps, segment].map(|count| count.parse().expect("a count"));
    let run = |steps| move |x: &Var<f64, Ix1>| (0..steps).fold(x.clone(), |y, _| y.sin());
    let x = Var::new(Array1::from_elem(LEN, 0.5));
    let before = peak_mebibytes();
    let y = match steps.checked_div(segment) {
        Some(count) => {
            (0..count).fold(x, |y, _| checkpoint(&y, run(segment)).expect("it captures nothing"))
        }
        None => run(steps)(&x),
    };
    black_box(y.sum().backward());
    print!("{}", peak_mebibytes().zip(before).map_or(f64::NAN, |(after, before)| after - before));
}

fn ours(steps: usize, segment: usize) -> Option<f64> {
    let mut command = Command::new(std::env::current_exe().ok()?);
    let output = command.args([CHILD, &steps.to_string(), &segment.to_string()]).output().ok()?;
    String::from_utf8(output.stdout).ok()?.parse().ok()
}

pub fn table() {
    println!("\nPeak memory for the gradient of a chain of sines on 256 KiB\n");
    println!("| Steps | In checkpoints of | tensorops, MiB | PyTorch, MiB |\n|---|---|---|---|");
    for (steps, segment) in [(1000, 0), (256, 16), (1000, 25), (4096, 64)] {
        let (ours, theirs) =
            (ours(steps, segment), Peer::start().ask(&format!("memory {steps} {segment}")));
        let segment = if segment == 0 { "none".into() } else { segment.to_string() };
        println!("| {steps} | {segment} | {:.0} | {theirs:.0} |", ours.unwrap_or(f64::NAN));
    }
}
