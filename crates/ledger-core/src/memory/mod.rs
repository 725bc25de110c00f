//! Backends that keep everything in memory, for tests and as a model for new backends.

mod blobs;
mod clock;
mod lock;
mod log;
mod tree;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use blobs::MemoryBlobs;
pub use clock::ManualClock;
pub use log::MemoryLog;
pub use tree::MemoryTree;

/// No update here can be left half done by a panic, so a poisoned mutex is still good.
fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
