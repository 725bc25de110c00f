//! Time that moves only when told to.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use crate::Timestamp;
use crate::backend::Environment;

/// An [`Environment`] that gives the same times and ids on every run.
#[derive(Debug, Default)]
pub struct ManualClock {
    micros: AtomicI64,
    next_random: AtomicU64,
}

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: Timestamp) -> Self {
        Self { micros: start.as_micros().into(), next_random: 0.into() }
    }

    /// Lets time pass.
    pub fn advance(&self, span: Duration) {
        self.micros.fetch_add(span.as_micros() as i64, Relaxed);
    }
}

impl Environment for ManualClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.micros.load(Relaxed))
    }

    fn random(&self) -> u64 {
        self.next_random.fetch_add(1, Relaxed)
    }
}
