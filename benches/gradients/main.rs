//! What gradients cost, beside PyTorch in the same run: `cargo bench --bench gradients`.
//!
//! `PYTHON` names an interpreter that has PyTorch (`python3` by default). Without one, the tables
//! have our figures alone. An argument picks one table: `small`, `memory` or `constants`.

mod constants;
mod memory;
mod peer;
mod small;

use std::time::Duration;

use tensorops_harness::timed;

/// How often the sides of a comparison take turns. Each keeps its best time.
const TURNS: usize = 7;
const TURN: Duration = Duration::from_millis(15);

/// The seconds of one call, at best, in one turn.
fn seconds(mut call: impl FnMut()) -> f64 {
    let mut calls = 1;
    while timed(calls, &mut call) < TURN / 16 {
        calls *= 2;
    }
    let batches = (0..8).map(|_| timed(calls, &mut call).as_secs_f64() / calls as f64);
    batches.fold(f64::INFINITY, f64::min)
}

/// The best result of each of two measurements that take turns.
fn in_turns(mut first: impl FnMut() -> f64, mut second: impl FnMut() -> f64) -> [f64; 2] {
    (0..TURNS).fold([f64::NAN; 2], |best, _| [best[0].min(first()), best[1].min(second())])
}

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|word| word != "--bench").collect();
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .expect("no pool runs yet");
    if let [mode, steps, segment] = &arguments[..]
        && mode == memory::CHILD
    {
        return memory::child(steps, segment);
    }
    let tables: [(&str, fn()); 3] =
        [("small", small::table), ("memory", memory::table), ("constants", constants::table)];
    for (name, table) in tables {
        if arguments.iter().all(|word| word == name) {
            table();
        }
    }
}
