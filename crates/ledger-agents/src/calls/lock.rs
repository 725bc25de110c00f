//! The lock that shows a call of this process to be open.
//!
//! A process id cannot show that. A server outlives its calls, and each container has ids of its own.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use ledger_core::Result;
use ledger_core::backend::{Environment, Guard};
use ledger_fs::{Store, SystemEnv};

/// Dropping it ends the call for every reader, even if the end could not be recorded.
pub struct CallLock {
    pub(crate) id: u64,
    store: PathBuf,
    _held: Guard,
}

impl CallLock {
    /// The lock has a new name, so this never waits.
    pub fn take(store: &Store) -> Result<Self> {
        let id = SystemEnv.random();
        Ok(Self { id, store: store.path().into(), _held: store.lock(&name(id))? })
    }
}

impl Drop for CallLock {
    fn drop(&mut self) {
        remove(&self.store, self.id);
    }
}

impl fmt::Debug for CallLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallLock").field("id", &self.id).finish_non_exhaustive()
    }
}

fn name(id: u64) -> String {
    format!("call-{id:016x}")
}

fn path(store: &Path, id: u64) -> PathBuf {
    store.join("locks").join(format!("{}.lock", name(id)))
}

/// Whether some process holds the lock, or `None` if that cannot be told.
pub(crate) fn is_held(store: &Path, id: u64) -> Option<bool> {
    let file = match File::open(path(store, id)) {
        Ok(file) => file,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Some(false),
        Err(_) => return None,
    };
    match file.try_lock_shared() {
        Ok(()) => Some(false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

/// A file that stays is empty, and does no harm.
pub(crate) fn remove(store: &Path, id: u64) {
    let _ = fs::remove_file(path(store, id));
}
