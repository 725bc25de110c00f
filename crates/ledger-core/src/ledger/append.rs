//! Adds entries to the chain.

use bytes::Bytes;
use tracing::debug;

use super::Ledger;
use super::load::LoadedState;
use crate::action::Meaning;
use crate::backend::{Access, Appended, BlobStoreExt};
use crate::plan::split::split;
use crate::{Digest, Entry, Error, Result, State};

/// A writer that loses the race for the head this often gives up.
const MAX_APPEND_ATTEMPTS: usize = 1000;

impl Ledger {
    /// Appends entries that the caller built, as one batch, and returns them as written.
    ///
    /// An empty `id`, `ts`, `host` or `batch` is filled in; `seq` and `prev` are always set.
    /// `contents` are stored first, under the guard that keeps the collector away. A blob that was
    /// put earlier is flushed too, but only the grace period has protected it.
    pub async fn append(&self, entries: Vec<Entry>, contents: Vec<Bytes>) -> Result<Vec<Entry>> {
        let (mut loaded, locks) = self.lock_and_load(Access::Capture).await?;
        for content in contents.into_iter().filter(|content| !loaded.state.is_redacted(&Digest::of(content))) {
            self.blobs.put_bytes(content).await?;
        }
        self.blobs.flush().await?;
        let entries = self.append_chained(&mut loaded, entries, &self.new_id()).await?;
        self.unlock_and_sweep(locks, &entries).await;
        Ok(entries)
    }

    /// Fails if the log is plainly not writable. It appends nothing.
    pub(super) async fn check_log_is_writable(&self, loaded: &LoadedState) -> Result<()> {
        // A lost race shows that the log can be written, too.
        let _ = self.log.append(loaded.head, &[]).await?;
        Ok(())
    }

    /// Chains `entries`, makes them durable and folds them into `loaded`. Their blobs must be durable already.
    pub(super) async fn append_chained(
        &self,
        loaded: &mut LoadedState,
        entries: Vec<Entry>,
        batch: &str,
    ) -> Result<Vec<Entry>> {
        self.try_append_chained(loaded, entries, batch, MAX_APPEND_ATTEMPTS).await
    }

    /// After each lost race it loads the state again, and chains the entries behind those of the winner.
    pub(super) async fn try_append_chained(
        &self,
        loaded: &mut LoadedState,
        mut entries: Vec<Entry>,
        batch: &str,
        attempts: usize,
    ) -> Result<Vec<Entry>> {
        if entries.is_empty() {
            return Ok(entries);
        }
        self.stamp(&loaded.state, &mut entries, batch);
        self.mark_gitignored(&loaded.state, &mut entries).await;
        self.prepare_packs_for(&entries).await;
        self.note_lost_end_before_appending(loaded, &entries).await?;
        for attempt in 1..=attempts {
            let lines = chain_after(&loaded.state, &mut entries)?;
            let Appended::Done(head) = self.log.append(loaded.head, &lines).await? else {
                debug!(batch, attempt, "lost the race for the head of the log");
                *loaded = self.load().await?;
                continue;
            };
            loaded.head = head;
            // While the memo shares the state, folding an entry into it would copy all of it.
            self.memo.forget();
            for (entry, line) in entries.iter().zip(&lines) {
                loaded.fold(entry, line);
            }
            debug!(batch, entries = entries.len(), last_seq = loaded.state.seq, "appended");
            self.note_last_line(&loaded.state);
            self.remember(loaded).await;
            return Ok(entries);
        }
        Err(Error::Changed("the log".into()))
    }

    /// Saves a note if the log has lost its last line, since this append overwrites the only other sign of that.
    async fn note_lost_end_before_appending(&self, loaded: &LoadedState, entries: &[Entry]) -> Result<()> {
        let Some(lost) = self.detect_lost_end(self.last_appended(), &loaded.state).await? else { return Ok(()) };
        // A line that another writer has appended since `loaded` only looks lost.
        let is_up_to_date = self.log.head().await? == loaded.head;
        let is_repaired = loaded.state.damage_record(&lost.hash).is_some();
        let is_being_repaired = entries.iter().any(|entry| entry.meaning() == Meaning::Repair);
        if is_up_to_date && !is_repaired && !is_being_repaired {
            self.note_lost_end(&lost);
        }
        Ok(())
    }

    /// Fills in what the builder of an entry left empty, and marks the files that are never uploaded.
    fn stamp(&self, state: &State, entries: &mut [Entry], batch: &str) {
        let now = self.now().to_string();
        for entry in entries {
            self.ensure_id(entry);
            let rules = self.tree.rules(&entry.root);
            let is_local_root = if entry.action == crate::action::BASELINE || !state.has_root(&entry.root) {
                // A baseline takes the root's terms from the config, and before one the log has none.
                rules.is_local
            } else if rules.is_partial {
                // A person may have taken `upload` out of the config, which the log does not know yet.
                state.is_local_root(&entry.root) || rules.is_local
            } else {
                // A scan may have read the config just before an adoption, so only the log counts.
                state.is_local_root(&entry.root)
            };
            if is_local_root {
                entry.set_of_a_local_root();
            }
            for item in entry.before.iter_mut().chain(&mut entry.after) {
                item.local = item.digest().is_some() && (is_local_root || self.stays_local(item));
            }
            if entry.ts.is_empty() {
                entry.ts.clone_from(&now);
            }
            if entry.host.is_empty() {
                entry.host.clone_from(&self.host);
            }
            if entry.batch.is_empty() {
                entry.batch = batch.into();
            }
        }
    }

    fn ensure_id(&self, entry: &mut Entry) {
        if entry.id.as_str().is_empty() {
            entry.id = self.new_id().as_str().into();
        }
    }

    /// Splits each entry that is too large for one line of the log.
    pub(super) fn fit_in_lines(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut fitting = Vec::new();
        for mut entry in entries {
            if entry.imported || !entry.is_too_large() {
                fitting.push(entry);
            } else {
                // The later parts name the first by its id.
                self.ensure_id(&mut entry);
                fitting.extend(split(entry));
            }
        }
        fitting
    }
}

/// Sets `seq` and `prev` so that `entries` follow the last line of `state`, and returns their lines.
fn chain_after(state: &State, entries: &mut [Entry]) -> Result<Vec<Bytes>> {
    let mut seq = state.seq;
    let mut previous_line = state.hash;
    let mut lines = Vec::new();
    for entry in entries {
        seq = seq.checked_add(1).ok_or_else(|| Error::Damaged(format!("the log has an entry with seq {seq}")))?;
        entry.seq = Some(seq);
        entry.prev = previous_line.map(|digest| digest.to_string());
        let line = entry.to_line()?;
        previous_line = Some(Digest::of(&line));
        lines.push(line.into());
    }
    Ok(lines)
}
