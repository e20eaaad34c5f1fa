//! PyTorch, as a process that answers each request with one number.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

pub struct Peer(Option<Child>);

impl Peer {
    pub fn start() -> Self {
        let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
        let mut command = Command::new(python);
        command
            .args(["-c", include_str!("pytorch.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        Self(
            command
                .spawn()
                .inspect_err(|error| eprintln!("Python did not start: {error}"))
                .ok(),
        )
    }

    /// The answer, or NaN if there is no PyTorch.
    pub fn ask(&mut self, request: &str) -> f64 {
        let mut answer = || {
            let child = self.0.as_mut()?;
            writeln!(child.stdin.as_mut()?, "{request}").ok()?;
            BufReader::new(child.stdout.as_mut()?)
                .lines()
                .next()?
                .ok()?
                .parse()
                .ok()
        };
        answer().unwrap_or(f64::NAN)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.as_mut().map(Child::wait);
    }
}
