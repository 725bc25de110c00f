//! The traits through which a [`Ledger`](crate::Ledger) reaches the world.
//!
//! All are usable as `dyn`. Methods added in later releases come with defaults.

mod blob_store;
mod entry_log;
mod other_writer;
mod work_tree;

pub(crate) use blob_store::checked;
pub use blob_store::{Access, BlobInfo, BlobStore, BlobStoreExt, ByteStream, byte_stream};
pub use entry_log::{Appended, EntryLog, Line, LineStream, Lookup, Position};
pub use other_writer::{Backup, OtherWriter, Rows};
#[doc(hidden)]
pub use work_tree::{GitChanges, Rescan};
pub use work_tree::{RootRules, Scan, Scope, SkipReason, Skipped, WorkTree};

use std::fmt;

use crate::Timestamp;

/// Holds a lock until it is dropped. A process that dies must lose its locks.
#[must_use]
pub struct Guard(#[allow(dead_code, reason = "kept for its drop")] Box<dyn Send + Sync>);

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}

impl Guard {
    /// Wraps whatever releases the lock when dropped. Pass `()` where there is nothing to lock.
    pub fn new(holder: impl Send + Sync + 'static) -> Self {
        Self(Box::new(holder))
    }
}

/// The clock and the source of new ids.
pub trait Environment: Send + Sync {
    /// The time now. It may jump; order never depends on it.
    fn now(&self) -> Timestamp;

    /// A number that is unlikely ever to be returned again, here or on another machine.
    fn random(&self) -> u64;
}

/// A place for data that can be worked out again. It may forget anything at any time, but must not
/// return bytes other than those that were put.
pub trait Cache: Send + Sync {
    /// The bytes last put under `key`, or some earlier ones.
    fn get(&self, key: &str) -> Option<Vec<u8>>;

    /// Remembers `value`, if it can. `key` is fit to be a file name.
    fn put(&self, key: &str, value: &[u8]);
}
