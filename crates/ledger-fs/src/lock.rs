//! Locks between processes. The kernel holds them, so a dead process holds none.

use std::fs::TryLockError;
use std::path::Path;
use std::time::{Duration, Instant};

use ledger_core::backend::Guard;
use ledger_core::{Error, Event, Observer, Result};

use crate::sys::{self, Handle, if_present};

/// A shorter wait is not worth a word.
const QUIET_WAIT: Duration = Duration::from_millis(500);

/// How long to wait for a lock, and whom to tell. The default waits a minute, silently.
#[derive(Clone)]
pub struct Patience {
    timeout: Duration,
    observer: Option<Observer>,
}

impl Default for Patience {
    fn default() -> Self {
        Self::new(Duration::from_secs(60), None)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    Shared,
    Exclusive,
}

impl Patience {
    /// Gives up with [`Error::Busy`] after `timeout`.
    pub fn new(timeout: Duration, observer: Option<Observer>) -> Self {
        Self { timeout, observer }
    }

    pub(crate) fn tell(&self, event: Event) {
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    /// Takes `locks/<name>` of the store.
    pub(crate) fn lock(&self, store: &Path, name: &str, sharing: Sharing) -> Result<Guard> {
        let path = store.join("locks").join(name);
        let opened = if_present(Handle::writable(&path)).transpose();
        let opened = opened.unwrap_or_else(|| {
            Handle::ensure_folder(&store.join("locks"), 0o700).and_then(|_| Handle::writable(&path))
        });
        // A read-only store can still be read under its locks.
        let handle = match opened.or_else(|failure| Handle::read_only(&path).map_err(|_| failure)) {
            Err(_) if sharing == Sharing::Shared && !path.exists() => return Ok(Guard::new(())),
            other => other?,
        };
        let describe = || {
            let holder = sys::lock_holder(handle.file()).map_or("another process".into(), |id| format!("process {id}"));
            format!("the lock {}, held by {holder},", sys::shown(&path))
        };
        let (start, mut pause, mut told) = (Instant::now(), Duration::from_micros(500), false);
        loop {
            match if sharing == Sharing::Shared { handle.file().try_lock_shared() } else { handle.file().try_lock() } {
                Ok(()) => return Ok(Guard::new(handle)),
                Err(TryLockError::Error(cause)) => {
                    return Err(Error::backend(format!("lock {}", sys::shown(&path)), cause));
                }
                Err(TryLockError::WouldBlock) => {}
            }
            if start.elapsed() >= self.timeout {
                return Err(Error::Busy { what: describe(), waited: self.timeout });
            }
            if start.elapsed() >= QUIET_WAIT && !std::mem::replace(&mut told, true) {
                self.tell(Event::Note(format!("waiting for {} for up to {:?}", describe(), self.timeout)));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(10));
        }
    }
}
