//! The command lines of the examples.

use std::fmt::Display;
use std::str::FromStr;

/// Options of the form `--name value` or `--name=value`, each with a default.
pub struct Arguments {
    words: Vec<String>,
    usage: String,
    faults: Vec<String>,
}

impl Arguments {
    /// Those of this process.
    pub fn from_env() -> Self {
        let words = std::env::args().skip(1).flat_map(|word| match word.split_once('=') {
            Some((name, value)) if name.starts_with("--") => {
                vec![name.to_owned(), value.to_owned()]
            }
            _ => vec![word],
        });
        Self {
            words: words.collect(),
            usage: "options, with their defaults:".into(),
            faults: Vec::new(),
        }
    }

    /// The value of `--name`, if it is given.
    pub fn optional<T: FromStr<Err: Display>>(
        &mut self,
        name: &str,
        shown: impl Display,
    ) -> Option<T> {
        self.usage += &format!(" --{name} {shown}");
        let place = self.words.iter().position(|word| word.strip_prefix("--") == Some(name))?;
        let text =
            self.words.drain(place..self.words.len().min(place + 2)).nth(1).unwrap_or_default();
        text.parse().map_err(|error| self.faults.push(format!("--{name} `{text}`: {error}"))).ok()
    }

    /// The value of `--name`, which must be at least `least`, or else `default`.
    pub fn number<T: FromStr<Err: Display> + Display + PartialOrd>(
        &mut self,
        name: &str,
        default: T,
        least: T,
    ) -> T {
        let value = self.optional(name, &default).unwrap_or(default);
        if value.partial_cmp(&least).is_none_or(|order| order.is_lt()) {
            self.faults.push(format!("--{name} must be at least {least}"));
        }
        value
    }

    /// Ends the process with the usage if anything was wrong or is left over.
    pub fn finish(mut self) {
        if self.words.iter().any(|word| word == "--help" || word == "-h") {
            println!("{}", self.usage);
            std::process::exit(0);
        }
        self.faults.extend(self.words.first().map(|word| format!("unexpected argument `{word}`")));
        if let Some(fault) = self.faults.first() {
            eprintln!("{fault}\n{}", self.usage);
            std::process::exit(2);
        }
    }
}
