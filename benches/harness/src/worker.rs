//! A worker's side of the race's protocol, which `benches/race/workers.py` describes.

use std::time::{Duration, Instant};

use crate::Case;

/// A case that is ready to run.
pub trait Call {
    /// The time of this many calls in a row.
    fn time(&mut self, calls: usize) -> Duration;
    /// The [`sample`](crate::sample) of each result of the last call.
    fn sample(&mut self) -> Vec<f64>;
}

/// The time of `calls` calls in a row.
pub fn timed(calls: usize, mut call: impl FnMut()) -> Duration {
    let start = Instant::now();
    (0..calls).for_each(|_| call());
    start.elapsed()
}

/// Answers requests until the input ends. `load` takes a mode and a case, and may decline them.
///
/// # Panics
/// If a request is malformed.
pub fn serve<'a>(load: impl Fn(&str, &Case) -> Result<Box<dyn Call + 'a>, String>) {
    let mut loaded = Vec::new();
    for line in std::io::stdin().lines() {
        let line = line.expect("requests are text");
        match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            ["load", mode, row] => match load(mode, &Case::from_row(row)) {
                Ok(call) => {
                    loaded.push(call);
                    println!("ok");
                }
                Err(reason) => println!("unable\t{}", reason.escape_debug()),
            },
            ["time", calls, batches] => {
                let count = |text: &str| text.parse::<usize>().expect("a count");
                let times = (0..count(batches)).map(|_| batch(&mut loaded, count(calls)));
                println!("ok\t{:e}", times.fold(f64::INFINITY, f64::min));
            }
            ["sample"] => {
                let parts = loaded.iter_mut().flat_map(|call| call.sample());
                let parts: Vec<String> = parts.map(|part| format!("{part:e}")).collect();
                println!("ok\t{}", parts.join("\t"));
            }
            ["clear"] => {
                loaded.clear();
                println!("ok");
            }
            _ => panic!("unknown request: {line:?}"),
        }
    }
}

/// Seconds for one call of every loaded case. Several cases take turns.
fn batch(loaded: &mut [Box<dyn Call + '_>], calls: usize) -> f64 {
    let total = match loaded {
        [only] => only.time(calls),
        _ => (0..calls * loaded.len()).map(|turn| loaded[turn % loaded.len()].time(1)).sum(),
    };
    total.as_secs_f64() / calls as f64
}
