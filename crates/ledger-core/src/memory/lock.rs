//! A lock that many may share or one may hold alone, and that needs no runtime.
//!
//! The usual readers-writer lock makes a reader queue behind a writer that only waits. A task that takes a second
//! guard to capture would then deadlock with a waiting collector, so here the sharers hold one mutex between them.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use futures::lock::{Mutex, OwnedMutexGuard};

use crate::backend::Guard;

/// The mutexes guard no data that a panic could leave half changed.
#[derive(Default)]
pub(super) struct Lock {
    mutex: AssertUnwindSafe<Arc<Mutex<()>>>,
    /// The guard of `mutex` that the present sharers have in common, if there are any.
    shared_guard: AssertUnwindSafe<Mutex<Weak<OwnedMutexGuard<()>>>>,
}

impl Lock {
    pub(super) async fn exclusive(&self) -> Guard {
        Guard::new(self.mutex.clone().lock_owned().await)
    }

    pub(super) async fn shared(&self) -> Guard {
        let mut shared_guard = self.shared_guard.lock().await;
        if let Some(guard) = shared_guard.upgrade() {
            return Guard::new(guard);
        }
        let guard = Arc::new(self.mutex.clone().lock_owned().await);
        *shared_guard = Arc::downgrade(&guard);
        Guard::new(guard)
    }
}
