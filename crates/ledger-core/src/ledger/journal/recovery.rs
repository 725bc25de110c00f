//! Deals with a journal that a crash has left: finishes its change if it can, and otherwise reverses it.
//!
//! A *rebuild* is another thing: [`Ledger::recover_from`] makes a lost store anew from a copy. It has a journal too.

use std::collections::BTreeMap;

use tracing::debug;

use super::Intent;
use crate::backend::Access;
use crate::ledger::load::LoadedState;
use crate::ledger::record::new_files;
use crate::plan::interrupted::{wholly_done, wholly_undone};
use crate::{Change, Error, Event, Ledger, Node, Result, Tree, action};

/// How things stand once an interrupted change has been dealt with.
pub(in crate::ledger) enum JournalOutcome {
    Settled,
    /// Only part of a copied log is here, and no file. A scan would take every skill for deleted.
    HalfRebuilt,
}

/// One root on both sides of an interrupted change. Both have what others have edited since.
struct FinishedRoot {
    root: String,
    before: Tree,
    after: Tree,
    /// The paths of the change that stay as someone else has left them.
    edited_since: Vec<String>,
}

impl Ledger {
    /// Finishes or reverses a change that a crash interrupted, and tells the observer. Every
    /// operation that writes does this by itself. It happens even while recording is off.
    pub async fn recover(&self) -> Result<()> {
        if self.tree.journal().await?.is_some() {
            self.clone().with_recording(true).lock_and_settle_journal(Access::Capture).await?;
        }
        Ok(())
    }

    /// Notes that the roots are about to be written as the log will have them at `seq`. Without that, the
    /// next scan after a crash would record whatever is not written yet as deleted.
    pub(in crate::ledger) async fn write_rebuild_journal(&self, seq: u64) -> Result<()> {
        self.write_journal(&Intent::to_rebuild(seq, self.new_id())).await
    }

    pub(in crate::ledger) async fn settle_journal(&self, loaded: &mut LoadedState) -> Result<JournalOutcome> {
        let Some(journal) = self.tree.journal().await? else { return Ok(JournalOutcome::Settled) };
        let Some(intent) = Intent::parse(&journal) else {
            // An empty journal is one that was cancelled.
            if !journal.is_empty() {
                let message = "the record of an interrupted change is damaged; the roots will be recorded as they are";
                self.notify(Event::Warning(message.into()));
            }
            self.tree.set_journal(None).await?;
            return Ok(JournalOutcome::Settled);
        };
        debug!(batch = intent.batch, action = intent.action, "found the journal of an interrupted change");
        if intent.is_a_rebuild() {
            return self.resume_rebuild(loaded, &intent).await;
        }
        self.finish_or_reverse(loaded, &intent).await?;
        Ok(JournalOutcome::Settled)
    }

    /// For an interrupted [`recover_from`](Self::recover_from). No file is written before all of the log is here.
    async fn resume_rebuild(&self, loaded: &LoadedState, intent: &Intent) -> Result<JournalOutcome> {
        if loaded.state.seq >= intent.seq {
            self.write_missing_files(&loaded.state).await?;
            self.notify(Event::Recovered("finished an interrupted recovery".into()));
        } else if loaded.state.seq > 0 {
            return Ok(JournalOutcome::HalfRebuilt);
        }
        self.cancel_journal().await?;
        Ok(JournalOutcome::Settled)
    }

    async fn finish_or_reverse(&self, loaded: &mut LoadedState, intent: &Intent) -> Result<()> {
        if self.is_in_the_log(intent).await? {
            debug!(batch = intent.batch, "the interrupted change was complete");
            return self.tree.set_journal(None).await;
        }
        let what = match intent.newest_target() {
            Some(id) if intent.action == action::ROLLBACK => format!("rollback of {id}"),
            _ => intent.action.clone(),
        };
        let cause = match self.finish(loaded, intent).await {
            Ok(edited_since) => {
                debug!(batch = intent.batch, edited_since = edited_since.len(), "finished the interrupted change");
                let mut message = format!("finished an interrupted {what}");
                if !edited_since.is_empty() {
                    message += &format!("; recorded and kept what was edited since: {}", edited_since.join(", "));
                }
                self.notify(Event::Recovered(message));
                return Ok(());
            }
            Err(cause) => cause,
        };

        // If reversing fails too, the reason why finishing failed is the one to report.
        let unfinished = |_: Error| {
            Error::Unfinished(Box::new(Error::backend(format!("finish an interrupted {what}"), cause.to_string())))
        };
        // An append can fail and still have landed.
        if self.is_in_the_log(intent).await.map_err(unfinished)? {
            return self.tree.set_journal(None).await;
        }
        self.reverse(&loaded.state, intent).await.map_err(unfinished)?;
        debug!(batch = intent.batch, "reversed the interrupted change");
        self.notify(Event::Recovered(format!(
            "reversed an interrupted {what}, because it could not be finished: {cause}"
        )));
        Ok(())
    }

    /// Returns the paths of the change that someone else edited meanwhile.
    async fn finish(&self, loaded: &mut LoadedState, intent: &Intent) -> Result<Vec<String>> {
        let mut finished = Vec::new();
        for (root, changes) in self.changes_in_tracked_roots(intent)? {
            finished.push(self.finish_root(loaded, root, &changes).await?);
        }
        let differences =
            finished.iter().map(|FinishedRoot { root, before, after, .. }| self.difference(root, before, after));
        let entries = intent.entries(differences.collect());
        self.append_for_intent(loaded, intent, entries).await?;
        // A journal that stays is harmless: the next command finds its batch in the log.
        let _ = self.tree.set_journal(None).await;
        Ok(finished.into_iter().flat_map(|root| root.edited_since).collect())
    }

    async fn finish_root(&self, loaded: &mut LoadedState, root: String, changes: &[Change]) -> Result<FinishedRoot> {
        self.tree.discard_staged(&root, changes).await?;
        let disk = self.scan_root(&loaded.state, &root).await?;
        let before = wholly_undone(&disk, changes);
        let after = wholly_done(&disk, changes);
        self.record_edits_since_the_crash(loaded, &root, &before).await?;

        let mut remaining = BTreeMap::new();
        for change in disk.tree.diff(&after) {
            remaining.insert(change.path.clone(), change);
        }
        let mut edited_since = Vec::new();
        for Change { path, after: intended, .. } in changes {
            let node = after.get(path);
            if Node::matches(node, intended.as_ref()) {
                // What was done before the crash may not be durable yet. A change with equal sides makes it so.
                let make_durable = Change { path: path.clone(), before: node.cloned(), after: node.cloned() };
                remaining.entry(path.clone()).or_insert(make_durable);
            } else {
                edited_since.push(path.to_string());
            }
        }
        // A root that has vanished meanwhile may only have moved, so it is not made again for nothing.
        if !after.is_empty() || !disk.tree.is_empty() {
            let remaining: Vec<Change> = remaining.into_values().collect();
            self.tree.apply(&root, &remaining, &*self.blobs).await?;
        }
        Ok(FinishedRoot { root, before, after, edited_since })
    }

    /// `without_the_change` is the root as it would be had the interrupted change never begun.
    async fn record_edits_since_the_crash(
        &self,
        loaded: &mut LoadedState,
        root: &str,
        without_the_change: &Tree,
    ) -> Result<()> {
        let mut edits = self.describe_unrecorded(&loaded.state, root, without_the_change);
        self.store_or_fail_if_changed(&loaded.state, root, new_files(&edits)).await?;
        self.fill_deletions(&mut edits).await?;
        self.append_scanned(loaded, edits).await?;
        Ok(())
    }
}
