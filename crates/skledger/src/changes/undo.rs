//! `undo`.

use ledger_core::Undo;
use ledger_fs::Store;

use super::options::UndoOptions;
use super::resolved::Resolved;
use crate::error::Result;
use crate::handle::Skledger;

/// Entries to take back, keeping later edits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UndoRequest {
    undo: Undo,
    /// Of those entries, only the ones that delete.
    pub only_deletions: bool,
    /// Of those entries, only the ones that are not [uncertain](ledger_core::Entry::is_uncertain).
    pub only_certain: bool,
    /// How.
    pub options: UndoOptions,
}

impl UndoRequest {
    /// The entries with these ids, which may be shortened.
    pub fn entries(ids: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(Undo::entries(ids))
    }

    /// Everything that the agent session with exactly this id did, and its child sessions. A session that has changed
    /// nothing is not found.
    pub fn session(id: &str) -> Self {
        Self::new(Undo::session(id).whole_session_id())
    }

    /// Like [`session`](Self::session), for an id that a person may have shortened. For an undo without a plan, it needs
    /// eight characters.
    pub fn session_starting_with(start: &str) -> Self {
        Self::new(Undo::session(start))
    }

    /// The newest agent session that still has something to take back. With an `agent`, such as `claude`, only its
    /// sessions count.
    pub fn last_session(agent: Option<&str>) -> Self {
        Self::new(Undo::last_session(agent))
    }

    /// Everything that one scan or command recorded.
    pub fn batch(id: &str) -> Self {
        Self::new(Undo::batch(id))
    }

    fn new(undo: Undo) -> Self {
        Self { undo, only_deletions: false, only_certain: false, options: UndoOptions::default() }
    }

    pub(super) fn resolve(self, skledger: &Skledger, store: &Store) -> Result<Resolved> {
        let undo = self.undo.only_deletions(self.only_deletions).only_certain(self.only_certain);
        Ok(self.options.apply_to(undo, skledger, store)?.into())
    }
}
