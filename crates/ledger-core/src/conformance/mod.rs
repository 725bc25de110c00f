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
//! | Trait | Check |
//! |---|---|
//! | [`BlobStore`](crate::backend::BlobStore) | [`check_blob_store`] |
//! | [`EntryLog`](crate::backend::EntryLog) | [`check_entry_log`], and [`check_first_trim`] if it implements `seed` |
//! | [`WorkTree`](crate::backend::WorkTree) | [`check_work_tree`] |
//!
//! Give each check empty storage of its own, and let `open` make a new connection each time, as another process
//! would. A check writes thousands of rows and values of 17 MiB, and leaves them behind.
//!
//! Durability cannot be seen from here: that a flush or an append survives a power loss is for the
//! backend's own tests.

mod blobs;
mod log;
mod tasks;
mod work_tree;

pub use blobs::check_blob_store;
use bytes::Bytes;
pub use log::{check_entry_log, check_first_trim};
pub use tasks::{Spawn, on_a_thread};
pub use work_tree::check_work_tree;

/// The first rule that a backend broke.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Violation(String);

impl Violation {
    /// A broken `rule`, and what the backend did instead.
    fn new(rule: &str, instead: impl std::fmt::Display) -> Self {
        Self(format!("{rule}, but {instead}"))
    }
}

impl From<crate::Error> for Violation {
    fn from(error: crate::Error) -> Self {
        Self(format!("a call that must succeed failed: {error}"))
    }
}

type Verdict<T = ()> = Result<T, Violation>;

/// Runs one group of checks, and names its `topic` in any violation.
async fn checking<T>(topic: &str, checks: impl Future<Output = Verdict<T>>) -> Verdict<T> {
    checks.await.map_err(|Violation(text)| Violation(format!("{topic}: {text}")))
}

fn require(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(Violation(format!("this does not hold: {rule}"))) }
}

fn require_count(found: usize, expected: usize, rule: &str) -> Verdict {
    if found == expected {
        Ok(())
    } else {
        Err(Violation::new(rule, format!("there are {found} instead of {expected}")))
    }
}

fn require_bytes(found: Option<&[u8]>, expected: &[u8], rule: &str) -> Verdict {
    let instead = match found {
        Some(found) if found == expected => return Ok(()),
        Some(found) if expected.starts_with(found) => {
            format!("it is cut short, to {} of {} bytes", found.len(), expected.len())
        }
        Some(found) => format!("{} came back as {}", excerpt(expected), excerpt(found)),
        None => "there is none".into(),
    };
    Err(Violation::new(rule, instead))
}

fn excerpt(bytes: &[u8]) -> String {
    const SHOWN_BYTES: usize = 60;
    match bytes.split_at_checked(SHOWN_BYTES) {
        Some((start, _)) => format!("`{}…` ({} bytes)", start.escape_ascii(), bytes.len()),
        None => format!("`{}`", bytes.escape_ascii()),
    }
}

/// Bytes that storage meant for text would refuse, mend or cut short.
const NOT_TEXT: &[u8] = b"\0\xff\xc3\r\n \0 ";

/// 17 MiB without a newline: more than common column types hold, and several parts of an upload.
fn large_value() -> Bytes {
    // The pattern's length is a prime, so pieces that change places give other bytes.
    let pattern: Vec<u8> = (b'#'..).take(89).collect();
    pattern.repeat((17 << 20) / pattern.len() + 1).into()
}
