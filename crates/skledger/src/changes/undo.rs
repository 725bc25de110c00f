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
    /// How.
    pub options: UndoOptions,
}

impl UndoRequest {
    /// The entries with these ids, which may be shortened.
    pub fn entries(ids: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(Undo::entries(ids))
    }

    /// Everything that one agent session did.
    pub fn session(id: &str) -> Self {
        Self::new(Undo::session(id))
    }

    /// Everything that one scan or command recorded.
    pub fn batch(id: &str) -> Self {
        Self::new(Undo::batch(id))
    }

    fn new(undo: Undo) -> Self {
        Self { undo, only_deletions: false, options: UndoOptions::default() }
    }

    pub(super) fn resolve(self, skledger: &Skledger, store: &Store) -> Result<Resolved> {
        let undo = self.undo.only_deletions(self.only_deletions);
        Ok(self.options.apply_to(undo, skledger, store)?.into())
    }
}
