//! Each mistake gives one compile error, on the offending token, that names the fix.
//!
//! `TRYBUILD=overwrite cargo test --test compile_fail` rewrites the expected messages.

use std::fs;

/// Errors that the macro words itself.
const NOTATION: &str = "tests/compile_fail/notation";
/// Errors that the compiler words, with notes that change from one release to the next.
const TYPES: &str = "tests/compile_fail/types";

#[test]
fn messages_are_as_expected() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail(format!("{NOTATION}/*.rs"));
    if rustversion::cfg!(stable(1.95)) {
        cases.compile_fail(format!("{TYPES}/*.rs"));
    }
}

/// In the cases, a line that starts with the macro holds one mistake.
#[test]
fn each_mistake_gives_one_error() {
    for entry in [NOTATION, TYPES].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap()) {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let count = |extension, starts: &[&str]| {
                let text = fs::read_to_string(path.with_extension(extension)).unwrap();
                let counts = |line: &&str| starts.iter().any(|start| line.starts_with(start));
                text.lines().map(str::trim).filter(counts).count()
            };
            let mistakes = count("rs", &["tensor!", "try_tensor!"]);
            assert_eq!(count("stderr", &["error", "warning"]), mistakes, "{path:?}");
        }
    }
}
