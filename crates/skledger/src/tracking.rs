//! What the calls that add roots share.

use std::path::Path;

use ledger_agents::SkillFolder;
use ledger_core::{Origin, Record, Recorded, RelPath};
use ledger_fs::Store;

use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

impl Skledger {
    /// Records the roots that have no history yet. Changes in the others are not the caller's to claim.
    pub(crate) async fn record_new_roots(&self, store: &Store, origin: &Origin) -> Result<Recorded> {
        let ledger = self.ledger(store, Offloaded::Ignore)?;
        self.finish_interrupted_change(&ledger).await;
        let state = ledger.state().await?;
        let is_new = |root: &&ledger_fs::Root| state.trees().all(|(name, _)| name != root.name);
        let new_roots: Vec<_> = store.config().roots().iter().filter(is_new).collect();
        if new_roots.is_empty() {
            return Ok(Recorded::default());
        }
        let mut request = Record::new(origin.clone());
        for root in new_roots {
            request = request.path(&root.name, RelPath::root());
        }
        Ok(ledger.record(&request).await?)
    }
}

/// The agent's name if `folder` is among those `known` to be an agent's, and else the folder's own.
pub(crate) fn name_for_root(folder: &Path, known: &[SkillFolder]) -> String {
    let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
    match known.iter().find(|candidate| candidate.path == real) {
        Some(folder_of_agent) => folder_of_agent.name.clone(),
        None => real.file_name().unwrap_or_default().to_string_lossy().into(),
    }
}
