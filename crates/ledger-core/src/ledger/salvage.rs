//! Keeps what the cache knows when the log turns out to have lost entries, until a repair writes it down again.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::replay::Replayed;
use crate::backend::Position;
use crate::plan::chain::Break;
use crate::{Digest, Event, Node, Result, State};

// The keys of the notes in the cache.

/// The chain cannot vouch for its own last line, so the cache remembers that.
const LAST_KEY: &str = "last";
/// Where the note of the last line moves once the log has contradicted it, so that the next append does not erase it.
const LOST_KEY: &str = "lost";
/// The first note of a last line, kept for good. The local disk keeps it outside `cache/`, so that a log which is
/// lost together with its cache is not taken for a new one.
const BEGAN_KEY: &str = "began";
/// A loss that was found and not repaired. Once the state is cached again, nothing else would show it.
const UNREPAIRED_KEY: &str = "unrepaired";
const LOSS_WARNING: &str = "the log has lost entries, or some were changed; verify and repair it";

/// A line that was once the log's last, and was then found edited or dropped.
#[derive(Serialize, Deserialize)]
pub(super) struct LostEnd {
    pub(super) seq: u64,
    pub(super) hash: Digest,
    /// The `seq` that the log ended with instead.
    #[serde(default)]
    pub(super) log_ended_at: u64,
    /// Whether just that line is missing, and its start is still there as an unfinished line.
    #[serde(default)]
    pub(super) is_cut_short: bool,
}

/// The state after a reading of the whole log.
pub(super) enum Salvage {
    LogIsWhole(State),
    /// The log has lost entries.
    FullestKnown(State),
}

/// The note under [`UNREPAIRED_KEY`].
#[derive(Serialize, Deserialize)]
pub(super) struct UnrepairedLoss {
    /// Names the first of the faults. A repair records all of them at once.
    key: Digest,
    /// If entries are missing, the `seq` before the newest gap.
    last_gap_after: Option<u64>,
}

impl UnrepairedLoss {
    /// `None` if `state` has a repair's record for each of these faults.
    fn among(breaks: &[Break], lost_ends: &[LostEnd], state: &State) -> Option<Self> {
        let in_the_chain = breaks.iter().map(|broken| Self { key: broken.key, last_gap_after: broken.lost_after });
        let at_the_end = lost_ends.iter().map(|lost| Self { key: lost.hash, last_gap_after: Some(lost.log_ended_at) });
        let unrepaired: Vec<Self> =
            in_the_chain.chain(at_the_end).filter(|loss| state.damage_record(&loss.key).is_none()).collect();
        let last_gap_after = unrepaired.iter().filter_map(|loss| loss.last_gap_after).max();
        Some(Self { key: unrepaired.first()?.key, last_gap_after })
    }
}

impl Ledger {
    pub(super) fn note_last_line(&self, state: &State) {
        if let Some(cache) = &self.cache {
            let note = serde_json::to_vec(&(state.seq, state.hash)).unwrap_or_default();
            cache.put(LAST_KEY, &note);
            if cache.get(BEGAN_KEY).is_none() {
                cache.put(BEGAN_KEY, &note);
            }
        }
    }

    /// After a repair, the log may no longer have the line that was noted first.
    pub(super) fn note_new_beginning(&self, state: &State) {
        if let Some(cache) = &self.cache {
            cache.put(BEGAN_KEY, &serde_json::to_vec(&(state.seq, state.hash)).unwrap_or_default());
        }
    }

    /// For a cache that was deleted: without this, the last line could be lost unnoticed until the next append.
    pub(super) async fn renew_note_of_last_line(&self, state: &State) -> Result<()> {
        let is_missing = self.cache.as_ref().is_some_and(|cache| cache.get(LAST_KEY).is_none());
        if is_missing && state.hash.is_some() && self.detect_lost_end(self.last_appended(), state).await?.is_none() {
            self.note_last_line(state);
        }
        Ok(())
    }

    /// The `seq` and digest of the last line that was appended through this cache.
    pub(super) fn last_appended(&self) -> Option<(u64, Digest)> {
        let cache = self.cache.as_ref()?;
        serde_json::from_slice(&cache.get(LAST_KEY).or_else(|| cache.get(BEGAN_KEY))?).ok()
    }

    pub(super) fn has_loss_note(&self) -> bool {
        self.noted_loss().is_some()
    }

    fn noted_loss(&self) -> Option<UnrepairedLoss> {
        serde_json::from_slice(&self.cache.as_ref()?.get(UNREPAIRED_KEY)?).ok()
    }

    pub(super) fn unrepaired_loss(&self, state: &State) -> Option<UnrepairedLoss> {
        self.noted_loss().filter(|loss| state.damage_record(&loss.key).is_none())
    }

    fn unrepaired_gap_after(&self, state: &State) -> Option<u64> {
        self.unrepaired_loss(state)?.last_gap_after
    }

    /// The `seq` before the newest gap in the log, whether or not that has been repaired.
    pub(super) fn last_gap_after(&self, state: &State) -> Option<u64> {
        state.last_repaired_gap_after().max(self.unrepaired_gap_after(state))
    }

    /// Whether the log may lack entries that followed the entry `seq`.
    pub(super) fn has_lost_entries_since(&self, state: &State, seq: u64) -> bool {
        state.has_repaired_gap_since(seq) || self.unrepaired_gap_after(state).is_some()
    }

    pub(super) fn warn_of_unrepaired_loss(&self, state: &State) {
        if self.unrepaired_loss(state).is_some() {
            self.notify(Event::Warning(LOSS_WARNING.into()));
        }
    }

    /// For a log that is whole again, as from a backup.
    pub(super) fn forget_unrepaired_loss(&self) {
        if let Some(cache) = &self.cache
            && self.noted_loss().is_some()
        {
            cache.put(UNREPAIRED_KEY, b"");
        }
    }

    /// What a log that folds to `state` has lost at its end, given what was `last_appended` before it was read.
    pub(super) async fn detect_lost_end(
        &self,
        last_appended: Option<(u64, Digest)>,
        state: &State,
    ) -> Result<Option<LostEnd>> {
        let Some((seq, hash)) = last_appended else { return Ok(None) };
        if seq < state.seq || Some(hash) == state.hash {
            return Ok(None);
        }
        let is_cut_short = seq - state.seq == 1 && self.log.torn_tail().await?.is_some();
        Ok(Some(LostEnd { seq, hash, log_ended_at: state.seq, is_cut_short }))
    }

    /// What the log has lost at its end now, and what it was found to have lost there earlier.
    pub(super) async fn lost_ends(&self, last_appended: Option<(u64, Digest)>, state: &State) -> Result<Vec<LostEnd>> {
        let lost_now = self.detect_lost_end(last_appended, state).await?;
        Ok(lost_now.into_iter().chain(self.noted_lost_end()).collect())
    }

    fn noted_lost_end(&self) -> Option<LostEnd> {
        serde_json::from_slice(&self.cache.as_ref()?.get(LOST_KEY)?).ok()
    }

    pub(super) fn note_lost_end(&self, lost: &LostEnd) {
        if let Some(cache) = &self.cache {
            cache.put(LOST_KEY, &serde_json::to_vec(lost).unwrap_or_default());
        }
        self.notify(Event::Warning(format!("the log's last entry, seq {}, was edited or dropped", lost.seq)));
    }

    /// If the log has lost entries that no repair has dealt with, the fullest state that can still be had.
    pub(super) async fn salvage(
        &self,
        replayed: Replayed,
        cached: Option<State>,
        last_appended: Option<(u64, Digest)>,
    ) -> Result<Salvage> {
        let logged = replayed.state;
        let lost_ends = self.lost_ends(last_appended, &logged).await?;
        let Some(loss) = UnrepairedLoss::among(&replayed.breaks, &lost_ends, &logged) else {
            return Ok(Salvage::LogIsWhole(logged));
        };
        self.notify(Event::Warning(LOSS_WARNING.into()));
        if let Some(cache) = &self.cache {
            cache.put(UNREPAIRED_KEY, &serde_json::to_vec(&loss).unwrap_or_default());
        }

        // A cached state from before the checkpoint cannot be brought up to date.
        let cached = cached.filter(|cached| cached.seq >= replayed.trimmed_through);
        let is_cached = cached.is_some();
        let mut known = match cached.or(replayed.damaged_checkpoint) {
            Some(earlier) => self.with_later_lines(earlier).await?,
            None => logged.clone(),
        };
        // The next entry has to follow the last line that is really there.
        known.seq = logged.seq;
        known.hash = logged.hash;
        known.keep_snapshots_within_the_log();
        if !is_cached {
            // A root whose baseline is lost must not get a second one, which would trust all that it holds now.
            for root in self.tree.roots() {
                known.trees.entry(root).or_default();
            }
        }
        if logged.hash.is_none() {
            self.forget_unstored_files(&mut known).await?;
        }
        Ok(Salvage::FullestKnown(known))
    }

    async fn with_later_lines(&self, mut state: State) -> Result<State> {
        let covered = state.seq;
        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            if let Some(entry) = self.parse(&line).filter(|entry| entry.seq > Some(covered)) {
                state.fold(&entry, &line.bytes);
            }
        }
        Ok(state)
    }

    /// Where the blobs went with the whole log, the next scan has to store the files again.
    async fn forget_unstored_files(&self, state: &mut State) -> Result<()> {
        for tree in state.trees.values_mut() {
            let digests: Vec<_> = tree.files().map(|(_, digest)| digest).collect();
            let missing = BTreeSet::from_iter(self.blobs.missing(&digests).await?);
            let is_stored = |node: &Node| node.digest().is_none_or(|digest| !missing.contains(&digest));
            **tree = tree.iter().filter(|(_, node)| is_stored(node)).collect();
        }
        Ok(())
    }
}
