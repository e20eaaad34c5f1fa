//! A limit on the tables of a program, so that finding it too large for a cap does not pass the cap.

use std::cell::Cell;

/// While a table is made, its drafts take up to this many times its size beside it.
pub(super) const DRAFTS: f64 = 2.0;

/// In bytes. Once it has refused a table it refuses all, and the ops that lack them must not run.
pub(super) struct Room {
    limit: f64,
    used: Cell<f64>,
    /// What was in use, with the first table that was refused.
    wanted: Cell<Option<f64>>,
}

impl Room {
    pub fn new(limit: f64) -> Self {
        Self { limit, used: Cell::new(0.0), wanted: Cell::new(None) }
    }

    /// Whether tables of about this size may be made. If so, they count from now on.
    pub fn admits(&self, bytes: usize) -> bool {
        let (used, bytes) = (self.used.get(), bytes as f64);
        let peak = used + (1.0 + DRAFTS) * bytes;
        self.wanted.set(self.wanted.get().or((peak > self.limit).then_some(peak)));
        self.used.set(used + bytes);
        self.wanted.get().is_none()
    }

    /// Replaces the estimates so far by what the finished ops hold.
    pub fn settle(&self, bytes: usize) {
        self.used.set(bytes as f64);
    }

    /// The bytes that were wanted, if a table was refused.
    pub fn check(&self) -> Result<(), f64> {
        self.wanted.get().map_or(Ok(()), Err)
    }
}
