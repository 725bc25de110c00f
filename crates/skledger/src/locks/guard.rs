//! Refuses, inside an agent's tool call, the commands that would undermine a lock without touching it or its files.

use ledger_core::Origin;
use ledger_fs::Store;
use ledger_review::locks::{LockTable, refusal_inside_a_tool_call};

use crate::error::Result;
use crate::handle::Skledger;

/// The settings on which locks and their alarms depend.
const GUARDED_SETTINGS: [&str; 6] =
    ["enabled", "ignore", "max_file_bytes", "notify.level", "notify.command", "remote.publishers"];

impl Skledger {
    /// For a command that stops the enforcement in the root with this name or path, or without one in all.
    pub(crate) async fn guard_locks_of(&self, store: &Store, root: Option<&str>) -> Result<()> {
        if !self.is_inside_a_tool_call(&Origin::default()) {
            return Ok(());
        }
        // These commands also mend a store that is broken.
        let Ok(state) = self.recorded_state(store).await else { return Ok(()) };
        let name = root.and_then(|root| store.config().root(root).ok()).map(|root| root.name.as_str());
        match LockTable::of(&state).roots().into_iter().find(|locked| root.is_none() || name == Some(locked)) {
            Some(locked) => Err(refusal_inside_a_tool_call(&format!("the locks in {locked} depend on this")).into()),
            None => Ok(()),
        }
    }

    pub(crate) async fn guard_setting(&self, store: &Store, key: &str) -> Result<()> {
        if GUARDED_SETTINGS.contains(&key) { self.guard_locks_of(store, None).await } else { Ok(()) }
    }
}
