//! Locks between processes, and between the tasks of one. The kernel holds them, so a dead process holds none.

use std::fmt;
use std::fs::TryLockError;
use std::path::Path;
use std::time::{Duration, Instant};

use ledger_core::backend::Guard;
use ledger_core::{Error, Event, Observer, Result};

use crate::sys::{self, Handle, SysResult, if_present, shown};

/// A shorter wait is not worth a word.
const QUIET_WAIT: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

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

impl fmt::Debug for Patience {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Patience").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    /// Takes `locks/<name>` of the store. While it waits, the thread is free for other tasks, one of which
    /// may be the holder. The timer needs no runtime, and starts its thread only once some lock is busy.
    pub(crate) async fn lock(&self, store: &Path, name: &str, sharing: Sharing) -> Result<Guard> {
        let Some(mut request) = LockRequest::open(self, store, name, sharing)? else { return Ok(Guard::new(())) };
        while !request.try_lock()? {
            futures_timer::Delay::new(request.next_pause()?).await;
        }
        Ok(request.into_guard())
    }

    /// Like [`lock`](Self::lock), but the thread sleeps while it waits.
    pub(crate) fn lock_blocking(&self, store: &Path, name: &str, sharing: Sharing) -> Result<Guard> {
        let Some(mut request) = LockRequest::open(self, store, name, sharing)? else { return Ok(Guard::new(())) };
        while !request.try_lock()? {
            std::thread::sleep(request.next_pause()?);
        }
        Ok(request.into_guard())
    }
}

/// An open lock file, and the wait for its lock.
struct LockRequest<'a> {
    patience: &'a Patience,
    file: Handle,
    sharing: Sharing,
    started: Instant,
    /// The last pause, if the lock has been found busy.
    pause: Option<Duration>,
    has_told_observer: bool,
}

impl<'a> LockRequest<'a> {
    /// `None` if a shared lock's file is missing and cannot be made. The store is then read-only, and
    /// there is no writer to keep out.
    fn open(patience: &'a Patience, store: &Path, name: &str, sharing: Sharing) -> Result<Option<Self>> {
        let folder = store.join("locks");
        let path = folder.join(name);
        let file = match open_or_create(&folder, &path) {
            Ok(file) => file,
            // A read-only store can still be read under its locks.
            Err(cannot_write) => match Handle::read_only(&path) {
                Ok(file) => file,
                Err(_) if sharing == Sharing::Shared && !path.exists() => return Ok(None),
                Err(_) => return Err(cannot_write.into()),
            },
        };
        Ok(Some(Self { patience, file, sharing, started: Instant::now(), pause: None, has_told_observer: false }))
    }

    /// Whether the lock is now ours.
    fn try_lock(&self) -> Result<bool> {
        let attempt = match self.sharing {
            Sharing::Shared => self.file.file().try_lock_shared(),
            Sharing::Exclusive => self.file.file().try_lock(),
        };
        match attempt {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(Error::backend(format!("lock {}", shown(self.file.path())), cause)),
        }
    }

    /// How long to pause before the next attempt. It fails once the time is up.
    fn next_pause(&mut self) -> Result<Duration> {
        let timeout = self.patience.timeout;
        let waited = self.started.elapsed();
        if waited >= timeout {
            tracing::warn!(lock = ?self.file.path(), ?waited, "gave up waiting for a lock");
            return Err(Error::Busy { what: self.describe(), waited: timeout });
        }
        if waited >= QUIET_WAIT && !self.has_told_observer {
            self.has_told_observer = true;
            self.patience.tell(Event::Note(format!("waiting for {} for up to {timeout:?}", self.describe())));
        }
        let pause = match self.pause {
            Some(last) => (last * 2).min(LONGEST_PAUSE),
            None => {
                tracing::debug!(lock = ?self.file.path(), sharing = ?self.sharing, "waiting for a lock");
                FIRST_PAUSE
            }
        };
        self.pause = Some(pause);
        Ok(pause)
    }

    fn describe(&self) -> String {
        let holder = match sys::lock_holder(self.file.file()) {
            Some(id) => format!("process {id}"),
            None => "another process".into(),
        };
        format!("the lock {}, held by {holder},", shown(self.file.path()))
    }

    /// Dropping the guard closes the file, which releases the lock.
    fn into_guard(self) -> Guard {
        if self.pause.is_some() {
            tracing::debug!(lock = ?self.file.path(), waited = ?self.started.elapsed(), "got a lock after waiting");
        }
        Guard::new(self.file)
    }
}

fn open_or_create(folder: &Path, path: &Path) -> SysResult<Handle> {
    if let Some(file) = if_present(Handle::writable(path))? {
        return Ok(file);
    }
    Handle::ensure_folder(folder, 0o700)?;
    Handle::writable(path)
}
