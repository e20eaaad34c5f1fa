//! PyTorch, as a process that answers each request with one number.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Once;

pub struct Peer(Option<Child>);

impl Peer {
    pub fn start() -> Self {
        let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
        let mut command = Command::new(python);
        command
            .args(["-c", include_str!("pytorch.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        Self(command.stderr(Stdio::null()).spawn().ok())
    }

    /// The answer, or NaN if there is no PyTorch.
    pub fn ask(&mut self, request: &str) -> f64 {
        let mut answer = || {
            let child = self.0.as_mut()?;
            writeln!(child.stdin.as_mut()?, "{request}").ok()?;
            BufReader::new(child.stdout.as_mut()?).lines().next()?.ok()?.parse().ok()
        };
        answer().unwrap_or_else(|| {
            static HINT: Once = Once::new();
            HINT.call_once(|| {
                eprintln!("PyTorch does not answer: set `PYTHON` to an interpreter that has it")
            });
            f64::NAN
        })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.as_mut().map(Child::wait);
    }
}
