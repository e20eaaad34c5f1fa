//! Runs the current test again in processes of its own.

use std::process::Command;

const CHILD: &str = "TENSOROPS_TEST_CHILD";

/// Runs `test` in this binary as started by each launcher, which may be no words at all.
pub fn launched(launchers: &[Vec<&str>], test: impl FnOnce()) {
    if std::env::var_os(CHILD).is_some() {
        return test();
    }
    let (binary, thread) = (std::env::current_exe().unwrap(), std::thread::current());
    let own = [binary.to_str().unwrap(), "--exact", thread.name().unwrap(), "--nocapture"];
    for launcher in launchers {
        let words: Vec<_> = launcher.iter().chain(&own).collect();
        let output = Command::new(words[0]).args(&words[1..]).env(CHILD, "1").output().unwrap();
        let [out, errors] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(
            output.status.success() && out.contains("1 passed"),
            "{launcher:?}\n{out}\n{errors}"
        );
    }
}
