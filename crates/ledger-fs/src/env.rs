//! The real clock, and real randomness.

use std::hash::BuildHasher;
use std::time::SystemTime;

use ledger_core::Timestamp;
use ledger_core::backend::Environment;

/// The operating system's clock and random source.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemEnv;

impl Environment for SystemEnv {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }

    fn random(&self) -> u64 {
        getrandom::u64().unwrap_or_else(|_| std::hash::RandomState::new().hash_one(SystemTime::now()))
    }
}
