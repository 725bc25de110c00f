//! The real clock, and real randomness.

use std::time::SystemTime;

use ledger_core::Timestamp;
use ledger_core::backend::Environment;

/// The operating system's clock and random source. On a system that has no such source, `random` panics.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemEnv;

impl Environment for SystemEnv {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }

    fn random(&self) -> u64 {
        crate::sys::random()
    }
}
