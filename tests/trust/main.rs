//! Absurd input, long use, panics and forks leave the library quick, bounded and usable.

mod fuzz;
mod guest;
#[cfg(target_os = "linux")]
mod limits;
#[expect(dead_code)]
#[path = "../order/loops.rs"]
mod loops;
mod memory;
mod panics;
#[path = "../order/process.rs"]
mod process;

/// `TENSOROPS_SCALE=50` makes the seeded tests fifty times as long.
fn scaled(count: u64) -> u64 {
    count * std::env::var("TENSOROPS_SCALE").map_or(1, |scale| scale.parse().unwrap())
}
