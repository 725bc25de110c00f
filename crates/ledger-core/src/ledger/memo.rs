//! Keeps the decoded state in memory for as long as the log's head stays where it is.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::State;
use crate::backend::Position;

/// The state that a ledger decoded last. Clones share it. See [`Ledger::with_memo`](crate::Ledger::with_memo).
#[derive(Clone, Default)]
#[doc(hidden)]
pub struct StateMemo(Arc<Mutex<Option<Decoded>>>);

/// A state, and the place in the log up to which it holds.
#[derive(Clone)]
pub(super) struct Decoded {
    pub(super) state: State,
    pub(super) head: Position,
    /// Where the line with the state's hash stands.
    pub(super) last_line: Position,
    /// How much of the log had to be read on top of the cache.
    pub(super) uncached_bytes: usize,
    /// Whether the log has lost entries. The state is then of use only with the cache's note of that.
    pub(super) needs_loss_note: bool,
}

impl StateMemo {
    pub(super) fn at(&self, head: Position) -> Option<Decoded> {
        self.slot().clone().filter(|decoded| decoded.head == head)
    }

    pub(super) fn keep(&self, decoded: Decoded) {
        *self.slot() = Some(decoded);
    }

    pub(super) fn forget(&self) {
        *self.slot() = None;
    }

    /// The slot is only ever replaced whole, so a panic elsewhere cannot have spoilt it.
    fn slot(&self) -> MutexGuard<'_, Option<Decoded>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for StateMemo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateMemo").finish_non_exhaustive()
    }
}
