//! Checks that a backend keeps the promises of its trait, contention included.
//!
//! ```
//! use std::sync::Arc;
//! use ledger_core::{conformance, memory::MemoryLog};
//!
//! let log = Arc::new(MemoryLog::default());
//! futures::executor::block_on(conformance::check_entry_log(&|| log.clone(), &conformance::on_a_thread)).unwrap();
//! ```
//!
//! Durability cannot be seen from here: that a flush or an append survives a power loss is for the
//! backend's own tests.

mod blobs;
mod log;

pub use blobs::check_blob_store;
use futures::FutureExt;
use futures::future::{BoxFuture, RemoteHandle};
pub use log::check_entry_log;

/// Runs a task at the same time as the caller. Under tokio: `&|task| drop(tokio::spawn(task))`.
pub type Spawn<'a> = &'a (dyn Fn(BoxFuture<'static, ()>) + Sync);

/// A [`Spawn`] for backends that need no runtime.
pub fn on_a_thread(task: BoxFuture<'static, ()>) {
    std::thread::spawn(|| futures::executor::block_on(task));
}

/// The first rule that a backend broke.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Violation(String);

impl From<crate::Error> for Violation {
    fn from(error: crate::Error) -> Self {
        Self(format!("a call that must succeed failed: {error}"))
    }
}

type Verdict<T = ()> = Result<T, Violation>;

fn require(holds: bool, rule: &str) -> Verdict {
    holds.then_some(()).ok_or_else(|| Violation(rule.into()))
}

fn start<T: Send + 'static>(spawn: Spawn, task: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
    let (task, result) = task.remote_handle();
    spawn(task.boxed());
    result
}
