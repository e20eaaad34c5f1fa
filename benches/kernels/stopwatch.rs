//! Runs criterion, and keeps each benchmark's best time for a closing table of ratios.

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use tensorops_harness::timed;

pub struct Stopwatch {
    criterion: Criterion,
    table: Vec<String>,
    /// The heading of the next row, if it is the first of its section.
    heading: Option<String>,
}

impl Stopwatch {
    pub fn from_args() -> Self {
        let criterion = Criterion::default()
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(800))
            .sample_size(10)
            .nresamples(2000);
        Self { criterion: criterion.configure_from_args(), table: Vec::new(), heading: None }
    }

    /// Seconds for one call in the best sample, unless the command line filters it out.
    pub fn time(&mut self, group: &str, name: &str, mut call: impl FnMut()) -> Option<f64> {
        self.time_batches(group, name, |calls| timed(calls, &mut call))
    }

    /// As [`time`](Self::time), for a closure that times a number of calls itself.
    pub fn time_batches(
        &mut self,
        group: &str,
        name: &str,
        mut batch: impl FnMut(usize) -> Duration,
    ) -> Option<f64> {
        let mut samples = Vec::new();
        let mut group = self.criterion.benchmark_group(group);
        group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
            bencher.iter_custom(|calls| {
                let time = batch(calls as usize);
                samples.push((calls, time.as_secs_f64() / calls as f64));
                time
            });
        });
        group.finish();
        // The warm-up's batches may be too short for the clock. The last has a sample's length.
        let &(full, _) = samples.last()?;
        let times = samples.iter().filter(|(calls, _)| *calls >= full);
        times.map(|&(_, time)| time).reduce(f64::min)
    }

    pub fn section(&mut self, title: &str, columns: &[&str]) {
        self.heading = Some(format!("\n{}", line(title, columns.iter().copied())));
    }

    /// Adds a row to the closing table, unless all its benchmarks were filtered out.
    pub fn row(&mut self, name: &str, cells: &[Option<String>]) {
        if cells.iter().any(Option::is_some) {
            self.table.extend(self.heading.take());
            let cells = cells.iter().map(|cell| cell.as_deref().unwrap_or("-"));
            self.table.push(line(name, cells));
        }
    }

    pub fn print_ratios(self) {
        println!("{}", self.table.join("\n"));
    }
}

fn line<'a>(name: &str, cells: impl Iterator<Item = &'a str>) -> String {
    cells.fold(format!("{name:<34}"), |line, cell| format!("{line}{cell:>16}"))
}

pub fn duration(seconds: Option<f64>) -> Option<String> {
    Some(format!("{:.1?}", Duration::from_secs_f64(seconds?)))
}

/// How many times as long `other` takes.
pub fn ratio(other: Option<f64>, ours: Option<f64>) -> Option<String> {
    Some(format!("{:.2}x", other? / ours?))
}
