//! Changes the roots so that a failure or a crash leaves the old state or the new.
//!
//! Each step is durable before the next begins:
//!
//! 1. Every content on both sides of the change is in the blob store.
//! 2. The [`Intent`] is in the journal.
//! 3. The roots are changed.
//! 4. The entries are appended.
//!
//! Then the journal is removed. If a command finds one, [`recovery`] finishes or reverses its change.

mod intent;
mod recovery;

use bytes::Bytes;
use futures::TryStreamExt;
pub(super) use intent::Intent;
use intent::RootChanges;
pub(super) use recovery::JournalOutcome;
use tracing::debug;

use super::Ledger;
use super::load::LoadedState;
use crate::backend::Lookup;
use crate::identity::Matcher;
use crate::plan::interrupted::wholly_undone;
use crate::{Entry, Error, Result, Roots, State};

impl Ledger {
    /// Changes roots that are as `loaded` has them, wholly or not at all. Returns the entries that record it.
    pub(super) async fn apply_journaled(&self, loaded: &mut LoadedState, mut intent: Intent) -> Result<Vec<Entry>> {
        intent.seq = loaded.state.seq;
        intent.batch = self.new_id();
        let changes = intent.changes()?;
        let entries = self.entries_to_come(&loaded.state, &mut intent, &changes).await?;

        if let Err(error) = self.store_and_write_journal(loaded, &intent, &changes).await {
            // The journal may have been written without being confirmed.
            if !matches!(self.tree.journal().await, Ok(None)) {
                let _ = self.cancel_journal().await;
            }
            return Err(error.before_any_change());
        }
        debug!(batch = intent.batch, action = intent.action, "wrote the journal");

        match self.change_roots_and_append(loaded, &intent, &changes, entries).await {
            Ok(entries) => {
                // A journal that stays is harmless: the next command finds its batch in the log.
                let _ = self.tree.set_journal(None).await;
                self.report_tokens(&entries).await;
                Ok(entries)
            }
            Err(cause) => Err(self.reverse_after_failure(&loaded.state, &intent, cause).await),
        }
    }

    /// The entries that will record `changes`. It also stores in `intent` which skill is which, so that a
    /// recovery describes the same moves.
    async fn entries_to_come(&self, state: &State, intent: &mut Intent, changes: &RootChanges) -> Result<Vec<Entry>> {
        let mut roots_afterwards = Roots::new();
        for (root, changes) in changes {
            let mut tree = state.tree(root).clone();
            tree.apply(changes);
            roots_afterwards.insert(root.clone(), tree);
        }
        let differences: Vec<_> =
            roots_afterwards.iter().map(|(root, after)| self.difference(root, state.tree(root), after)).collect();
        let known_moves = std::mem::take(&mut intent.moves);
        intent.moves = self.match_skills(Matcher::new(&differences, known_moves)).await;

        let mut entries = intent.entries(differences);
        self.fill_deletions(&mut entries).await?;
        self.complete_from_backups(state, &mut entries).await?;
        Ok(entries)
    }

    /// Steps 1 and 2. The new contents were put earlier, and the flush here makes them durable too.
    async fn store_and_write_journal(
        &self,
        loaded: &LoadedState,
        intent: &Intent,
        changes: &RootChanges,
    ) -> Result<()> {
        for (root, changes) in changes {
            let overwritten = changes.iter().filter_map(|change| Some((change.path.clone(), change.old_digest()?)));
            self.store_or_fail_if_changed(&loaded.state, root, overwritten.collect()).await?;
        }
        self.blobs.flush().await?;
        self.check_log_is_writable(loaded).await?;
        self.write_journal(intent).await
    }

    async fn write_journal(&self, intent: &Intent) -> Result<()> {
        let journal = serde_json::to_vec(intent).map_err(|cause| Error::Invalid(cause.to_string()))?;
        self.tree.set_journal(Some(journal.into())).await
    }

    /// Steps 3 and 4.
    async fn change_roots_and_append(
        &self,
        loaded: &mut LoadedState,
        intent: &Intent,
        changes: &RootChanges,
        entries: Vec<Entry>,
    ) -> Result<Vec<Entry>> {
        for (root, changes) in changes {
            self.tree.apply(root, changes, &*self.blobs).await?;
            debug!(root, paths = changes.len(), "changed a root");
        }
        self.append_for_intent(loaded, intent, entries).await
    }

    /// The refs go on the last entry, so that they are set only once all of the change is in the log.
    async fn append_for_intent(
        &self,
        loaded: &mut LoadedState,
        intent: &Intent,
        mut entries: Vec<Entry>,
    ) -> Result<Vec<Entry>> {
        if entries.is_empty() && !intent.refs.is_empty() {
            entries.push(intent.entry_without_files());
        }
        let mut entries = self.fit_in_lines(entries);
        if let Some(last) = entries.last_mut() {
            last.refs.clone_from(&intent.refs);
            last.refs_before =
                intent.refs.keys().map(|name| (name.clone(), loaded.state.get_ref(name).cloned())).collect();
        }
        self.append_chained(loaded, entries, &intent.batch).await
    }

    /// Puts the roots back if it can, and returns `cause` in the error that says whether it could.
    async fn reverse_after_failure(&self, state: &State, intent: &Intent, cause: Error) -> Error {
        // An append can fail and still have landed. The files must then stay as its entries have them.
        let is_surely_not_in_the_log = matches!(self.is_in_the_log(intent).await, Ok(false));
        if is_surely_not_in_the_log && self.reverse(state, intent).await.is_ok() {
            debug!(batch = intent.batch, "a change failed, and was reversed");
            return Error::Reversed(Box::new(cause));
        }
        debug!(batch = intent.batch, "a change failed, and its journal is left for the next command");
        Error::Unfinished(Box::new(cause))
    }

    /// Entries are appended only once the roots are wholly changed, so one of them proves the change complete.
    async fn is_in_the_log(&self, intent: &Intent) -> Result<bool> {
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.seq.is_some_and(|seq| seq <= intent.seq) {
                break;
            }
            if entry.batch == intent.batch {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes back as much of `intent` as was done, and cancels the journal.
    async fn reverse(&self, state: &State, intent: &Intent) -> Result<()> {
        for (root, changes) in &self.changes_in_tracked_roots(intent)? {
            self.tree.discard_staged(root, changes).await?;
            let disk = self.scan_root(state, root).await?;
            let way_back = disk.tree.diff(&wholly_undone(&disk, changes));
            if !way_back.is_empty() {
                self.tree.apply(root, &way_back, &*self.blobs).await?;
            }
        }
        self.cancel_journal().await
    }

    fn changes_in_tracked_roots(&self, intent: &Intent) -> Result<RootChanges> {
        let tracked = self.tree.roots();
        let mut changes = intent.changes()?;
        changes.retain(|root, _| tracked.contains(root));
        Ok(changes)
    }

    /// Removes the journal so that it stays removed, or the next command would do what was just reported as not done.
    ///
    /// A removal need not be durable, so the journal is first emptied, which is. On a full disk only the removal may
    /// work. Either is enough.
    pub(super) async fn cancel_journal(&self) -> Result<()> {
        let emptied = self.tree.set_journal(Some(Bytes::new())).await;
        let removed = self.tree.set_journal(None).await;
        removed.or(emptied)
    }
}
