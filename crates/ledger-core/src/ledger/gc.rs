//! Keeps the store bounded. A *sweep* compacts and trims the log, and then deletes the blobs that nothing needs.

use std::collections::VecDeque;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future};
use tracing::debug;

use super::Ledger;
use super::survey::{Damage, Survey};
use crate::backend::{Access, BlobInfo, Line, Lookup, Position};
use crate::plan::retention::{compacted, lines_to_drop};
use crate::{Entry, Error, Event, Fault, Loss, Result, State, Timestamp};

/// Rows rewritten at a time, to bound memory.
const REWRITES_AT_ONCE: usize = 2000;
/// A plan names this many of the entries that it drops.
const NAMED_ENTRIES: usize = 10;
/// A longer step between two entries, or since the last, is taken for a wrong clock. A sweep that nobody
/// asked for is the more wary.
const LONGEST_GAP_UNASKED: Duration = Duration::from_secs(90 * 86_400);
const LONGEST_GAP_ASKED: Duration = Duration::from_secs(5 * 365 * 86_400);
/// In the cache: when a sweep was last due and could trim nothing, and under which limits. The next one
/// waits, or every append would read the whole log.
const HELD_BACK_KEY: &str = "held-back";
const HELD_BACK_FOR: Duration = Duration::from_secs(3600);
/// Clocks differ a little, so only a stamp further ahead than this is from the future.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(3600);

/// What a sweep lets go of.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GcPlan {
    /// Rows of other writers that lose their unchanged paths.
    pub compacted_rows: usize,
    /// The oldest entries, which can then no longer be shown, undone or restored to.
    pub dropped_entries: usize,
    /// The newest few of those, oldest first.
    pub last_dropped: Vec<Entry>,
    /// By how much the log shrinks.
    pub log_bytes: u64,
    /// The blobs that nothing needs any more.
    pub blobs: Vec<BlobInfo>,
    /// While there is one of these, no blob is deleted: what it named cannot be known.
    pub blocked_by: Vec<Fault>,
    /// While there is one of these, only redacted blobs are deleted.
    pub unaccepted: Vec<Loss>,
}

impl GcPlan {
    /// Bytes of log and blobs together.
    pub fn bytes_freed(&self) -> u64 {
        self.log_bytes + self.blobs.iter().map(BlobInfo::room).sum::<u64>()
    }

    /// Whether the sweep changes nothing.
    pub fn is_empty(&self) -> bool {
        self.log_bytes == 0 && self.blobs.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sweep {
    DryRun,
    Full,
    /// After an append. Blobs are listed only if entries went.
    Automatic,
    LogOnly,
}

impl Ledger {
    /// What [`gc`](Self::gc) would do now. Nothing is written.
    pub async fn plan_gc(&self) -> Result<GcPlan> {
        self.refuse_shared_blobs()?;
        let _guard = self.blobs.guard(Access::Capture).await?;
        self.sweep(Sweep::DryRun).await
    }

    /// Applies the [`Retention`](crate::Retention) to the log, and deletes the blobs that no entry,
    /// deleted skill or ref needs. It refuses a shared blob store.
    pub async fn gc(&self) -> Result<GcPlan> {
        self.refuse_shared_blobs()?;
        let _locked = self.lock_and_load(Access::Collect).await?;
        self.sweep(Sweep::Full).await
    }

    /// Applies the [`Retention`](crate::Retention) to the log and leaves the blobs, which may be shared.
    pub async fn trim(&self) -> Result<GcPlan> {
        let _locked = self.lock_and_load(Access::Collect).await?;
        self.sweep(Sweep::LogOnly).await
    }

    /// The `seq` of the last entry that has been trimmed, or 0.
    pub async fn trimmed_through(&self) -> Result<u64> {
        match self.log.checkpoint().await? {
            Some(checkpoint) => Ok(State::from_checkpoint(&checkpoint)?.seq),
            None => Ok(0),
        }
    }

    pub(super) fn refuse_shared_blobs(&self) -> Result<()> {
        if self.blobs.is_shared() {
            return Err(Error::Invalid(
                "these blobs are shared with other logs, so one ledger cannot collect them".into(),
            ));
        }
        Ok(())
    }

    /// Runs after an append, with no lock held. The append stands whatever happens here.
    pub(super) async fn sweep_if_due(&self) {
        if let Err(error) = self.try_sweep_if_due().await {
            self.notify(Event::Warning(format!("old history could not be trimmed: {error}")));
        }
    }

    async fn try_sweep_if_due(&self) -> Result<()> {
        if !self.retention.automatic || self.blobs.is_shared() || !self.is_due().await? {
            return Ok(());
        }
        let _locked = self.lock_and_load(Access::Collect).await?;
        // Another process may have swept while this one waited for the locks.
        if !self.is_due().await? {
            return Ok(());
        }
        let plan = self.sweep(Sweep::Automatic).await?;
        if let Some(newest) = plan.last_dropped.last() {
            let count = plan.dropped_entries;
            self.notify(Event::Note(format!(
                "history passed its limit, so the {count} entries up to {} were trimmed",
                newest.ts
            )));
        }
        Ok(())
    }

    async fn is_due(&self) -> Result<bool> {
        let cap = self.retention.max_log_bytes;
        let too_large = cap > 0 && self.log.size().await? > cap;
        if (!too_large && self.retention.keep.is_none()) || self.held_back_recently() {
            return Ok(false);
        }
        let mut entries =
            self.log.oldest_first(Position::default()).try_filter_map(|line| future::ok(self.parse(&line)));
        let Some(oldest) = entries.try_next().await? else { return Ok(false) };
        // Some leeway, or every append would sweep for the one entry that has just expired.
        let is_expired = |keep: Duration, time: Timestamp| time < self.now().minus(keep + keep / 20);
        // A stamp from the future says nothing of the entries behind it.
        let expired = match (self.retention.keep, oldest.time()) {
            (Some(keep), Some(time)) => is_expired(keep, time) || time.minus(CLOCK_TOLERANCE) > self.now(),
            _ => false,
        };
        Ok((too_large || expired) && oldest.seq.is_none_or(|seq| seq <= self.trim_limit))
    }

    fn limits_in_words(&self) -> String {
        format!("{} {:?}", self.retention.max_log_bytes, self.retention.keep)
    }

    fn note_held_back(&self) {
        if let Some(cache) = &self.cache {
            cache.put(HELD_BACK_KEY, format!("{} {}", self.now(), self.limits_in_words()).as_bytes());
        }
    }

    fn held_back_recently(&self) -> bool {
        let Some(note) = self.cache.as_ref().and_then(|cache| cache.get(HELD_BACK_KEY)) else { return false };
        let note = String::from_utf8_lossy(&note);
        let Some((time, limits)) = note.split_once(' ') else { return false };
        let is_recent = |then: Timestamp| (self.now().minus(HELD_BACK_FOR)..=self.now()).contains(&then);
        limits == self.limits_in_words() && time.parse().is_ok_and(is_recent)
    }

    async fn sweep(&self, sweep: Sweep) -> Result<GcPlan> {
        let survey = self.survey().await?;
        let cut = self.choose_cut(&survey, sweep);
        let (dropped, kept) = survey.lines.split_at(cut);
        let dropped_bytes: u64 = dropped.iter().map(|line| line.bytes).sum();
        let compacted_bytes: u64 = kept.iter().map(|line| line.reclaimable_bytes).sum();
        let mut plan = GcPlan {
            compacted_rows: kept.iter().filter(|line| line.reclaimable_bytes > 0).count(),
            dropped_entries: dropped.iter().filter(|line| line.is_entry).count(),
            log_bytes: dropped_bytes + compacted_bytes,
            blocked_by: survey.blockers().cloned().collect(),
            unaccepted: survey.state.unaccepted_losses(),
            ..GcPlan::default()
        };
        let collects_blobs = match sweep {
            Sweep::DryRun | Sweep::Full => true,
            Sweep::Automatic => cut > 0,
            Sweep::LogOnly => false,
        };
        if collects_blobs && plan.blocked_by.is_empty() {
            plan.blobs = self.garbage(&survey, cut, &plan.unaccepted).await?;
        }
        debug!(
            ?sweep,
            dropped_entries = plan.dropped_entries,
            compacted_rows = plan.compacted_rows,
            blobs = plan.blobs.len(),
            blocking_faults = plan.blocked_by.len(),
            "planned a sweep"
        );

        let garbage: Vec<_> = plan.blobs.iter().map(|blob| blob.digest).collect();
        plan.last_dropped = match self.shorten_log(&survey, cut, sweep).await {
            // A trim has to write before it frees anything. On a full disk the blobs therefore go first,
            // and for that moment the entries that are about to go name blobs that are gone.
            Err(error) if error.is_full_disk() && !garbage.is_empty() => {
                self.blobs.delete(&garbage).await?;
                let again = self.survey().await?;
                let kept_lines = survey.lines.len() - cut;
                self.shorten_log(&again, again.lines.len().saturating_sub(kept_lines), sweep).await?
            }
            shortened => shortened?,
        };
        if sweep != Sweep::DryRun && !garbage.is_empty() {
            self.blobs.delete(&garbage).await?;
        }
        Ok(plan)
    }

    /// How many of the oldest lines go.
    fn choose_cut(&self, survey: &Survey, sweep: Sweep) -> usize {
        let cut_with =
            |longest_gap| lines_to_drop(&survey.lines, &self.retention, self.now(), self.trim_limit, longest_gap);
        let mut cut = cut_with(if sweep == Sweep::Automatic { LONGEST_GAP_UNASKED } else { LONGEST_GAP_ASKED });
        // A checkpoint made now would lack what only the cache still knows.
        if cut > 0 && survey.damage.iter().any(Damage::is_loss) {
            self.notify(Event::Warning(
                "history is not trimmed until the log is repaired, since it has lost entries".into(),
            ));
            cut = 0;
        } else if cut < cut_with(Duration::MAX) {
            let message = "the clock has jumped, so entries that look expired by it are kept; check the clock";
            self.notify(Event::Warning(message.into()));
        }
        // With a size limit alone and a sound log, only the command's own entries can be in the way, and the next
        // command can trim those.
        let may_stay_due = self.retention.keep.is_some() || !survey.damage.is_empty();
        if sweep == Sweep::Automatic && cut == 0 && may_stay_due {
            self.note_held_back();
        }
        cut
    }

    /// The blobs that nothing needs once the first `cut` lines are gone. While there are `unaccepted`
    /// losses, only the redacted ones.
    async fn garbage(&self, survey: &Survey, cut: usize, unaccepted: &[Loss]) -> Result<Vec<BlobInfo>> {
        // A log with no entry at all has more likely been lost than never written.
        let may_collect = unaccepted.is_empty() && survey.state.hash.is_some();
        let past_grace = self.now().minus(self.retention.gc_grace);
        let is_garbage = |blob: &BlobInfo| {
            let is_needed = survey.uses.get(&blob.digest).is_some_and(|used| used.last_line >= cut);
            survey.state.is_redacted(&blob.digest) || (may_collect && !is_needed && blob.stored <= past_grace)
        };
        let mut garbage = self.blobs.list().try_filter(|blob| future::ready(is_garbage(blob))).try_collect().await?;
        self.spare_for_mending(&mut garbage, &survey.state)?;
        Ok(garbage)
    }

    /// Trims and compacts, and returns the last few entries that went.
    async fn shorten_log(&self, survey: &Survey, cut: usize, sweep: Sweep) -> Result<Vec<Entry>> {
        let last_dropped = if cut > 0 { self.drop_oldest(survey, cut, sweep).await? } else { Vec::new() };
        if sweep != Sweep::DryRun && survey.lines[cut..].iter().any(|line| line.reclaimable_bytes > 0) {
            self.compact().await?;
        }
        Ok(last_dropped)
    }

    /// Folds the first `cut` lines into the checkpoint, and returns the last few entries among them.
    async fn drop_oldest(&self, survey: &Survey, cut: usize, sweep: Sweep) -> Result<Vec<Entry>> {
        let mut state = match self.log.checkpoint().await?.as_deref().map(State::from_checkpoint) {
            Some(Err(Error::Damaged(_))) | None => State::default(),
            Some(state) => state?,
        };
        let trimmed_through = state.seq;
        let mut last_line = None;
        let mut last_entries = VecDeque::new();
        let mut lines = self.log.oldest_first(Position::default()).take(cut);
        while let Some(line) = lines.try_next().await? {
            if let Ok(entry) = Entry::parse(&line.bytes) {
                if entry.seq > Some(trimmed_through) {
                    state.fold(&entry, &line.bytes);
                }
                last_entries.push_back(entry);
                if last_entries.len() > NAMED_ENTRIES {
                    last_entries.pop_front();
                }
            }
            last_line = Some(line);
        }
        drop(lines);
        if sweep != Sweep::DryRun
            && let Some(last_line) = last_line
        {
            // A damaged line is not lost with its neighbours: it is set aside as a repair would.
            for damage in survey.damage.iter().filter(|damage| damage.line < cut) {
                let (name, damage_ref) = self.set_aside(damage, state.seq).await?;
                state.refs.insert(name, damage_ref.into());
            }
            self.blobs.flush().await?;
            self.log.trim(&last_line, state.to_checkpoint(None)?.into()).await?;
        }
        Ok(last_entries.into())
    }

    /// Drops the unchanged paths from other writers' rows. A rewrite may move lines, so each round reads the log anew.
    async fn compact(&self) -> Result<()> {
        let edit_for = |line: Line| {
            let shorter = Entry::parse(&line.bytes).ok().and_then(|entry| compacted(&entry, &line.bytes));
            future::ok(shorter.map(|shorter| (line, Some(shorter.into()))))
        };
        loop {
            let rows = self.log.newest_first(Lookup::All).try_filter_map(edit_for).take(REWRITES_AT_ONCE);
            let edits: Vec<_> = rows.try_collect().await?;
            self.log.rewrite(&edits).await?;
            if edits.len() < REWRITES_AT_ONCE {
                return Ok(());
            }
        }
    }
}
