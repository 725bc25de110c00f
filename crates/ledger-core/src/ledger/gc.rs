//! Keeps the store bounded: compacts and trims the log, then collects blobs.

use futures::{StreamExt, TryStreamExt, future};

use super::Ledger;
use super::survey::{Fault, Survey};
use crate::backend::{Access, BlobInfo, Position};
use crate::plan::retention::{compacted, lines_to_drop};
use crate::{Entry, Error, Event, Result, State};

/// Rows rewritten at a time, to bound memory.
const REWRITES: usize = 2000;
const NAMED_ENTRIES: usize = 10;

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
}

impl GcPlan {
    /// Bytes of log and blobs together.
    pub fn bytes_freed(&self) -> u64 {
        self.log_bytes + self.blobs.iter().map(|blob| blob.size).sum::<u64>()
    }

    /// Whether the sweep changes nothing.
    pub fn is_empty(&self) -> bool {
        self.log_bytes == 0 && self.blobs.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sweep {
    DryRun,
    Full,
    /// Blobs are worth a look only if entries went.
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
        let _held = self.begin(Access::Collect).await?;
        self.sweep(Sweep::Full).await
    }

    /// Applies the [`Retention`](crate::Retention) to the log and leaves the blobs, which may be shared.
    pub async fn trim(&self) -> Result<GcPlan> {
        let _held = self.begin(Access::Collect).await?;
        self.sweep(Sweep::LogOnly).await
    }

    /// The `seq` of the last entry that has been trimmed, or 0.
    pub async fn trimmed_through(&self) -> Result<u64> {
        Ok(self
            .log
            .checkpoint()
            .await?
            .as_deref()
            .map(State::from_checkpoint)
            .transpose()?
            .map_or(0, |state| state.seq))
    }

    fn refuse_shared_blobs(&self) -> Result<()> {
        let refusal =
            || Error::Invalid("these blobs are shared with other logs, so one ledger cannot collect them".into());
        (!self.blobs.is_shared()).then_some(()).ok_or_else(refusal)
    }

    /// Runs after an append, with no lock held. The append stands whatever happens here.
    pub(super) async fn sweep_if_due(&self) {
        let attempt = async {
            if self.retention.automatic && !self.blobs.is_shared() && self.is_due().await? {
                let _held = self.begin(Access::Collect).await?;
                if self.is_due().await? {
                    let plan = self.sweep(Sweep::Automatic).await?;
                    if let Some(newest) = plan.last_dropped.last() {
                        self.tell(Event::Note(format!(
                            "history passed its limit, so the {} entries up to {} were trimmed",
                            plan.dropped_entries, newest.ts
                        )));
                    }
                }
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = attempt.await {
            self.tell(Event::Warning(format!("old history could not be trimmed: {error}")));
        }
    }

    async fn is_due(&self) -> Result<bool> {
        let cap = self.retention.max_log_bytes;
        let too_large = cap > 0 && self.log.size().await? > cap;
        if !too_large && self.retention.keep.is_none() {
            return Ok(false);
        }
        let mut entries =
            self.log.oldest_first(Position::default()).try_filter_map(|line| future::ok(self.parse(&line)));
        let Some(oldest) = entries.try_next().await? else { return Ok(false) };
        // Some leeway, or every append would sweep for the one entry that has just expired.
        let expired = self
            .retention
            .keep
            .zip(oldest.time())
            .is_some_and(|(keep, time)| time < self.now().minus(keep + keep / 20));
        Ok((too_large || expired) && oldest.seq.is_none_or(|seq| seq <= self.trim_limit))
    }

    async fn sweep(&self, sweep: Sweep) -> Result<GcPlan> {
        let survey = self.survey().await?;
        let cut = lines_to_drop(&survey.lines, &self.retention, self.now(), self.trim_limit);
        let (dropped, kept) = survey.lines.split_at(cut);
        let mut plan = GcPlan {
            compacted_rows: kept.iter().filter(|line| line.slack > 0).count(),
            dropped_entries: dropped.iter().filter(|line| line.is_entry).count(),
            log_bytes: dropped.iter().map(|line| line.bytes).chain(kept.iter().map(|line| line.slack)).sum(),
            blocked_by: survey.log_faults().chain(&survey.unreadable_lists).cloned().collect(),
            ..GcPlan::default()
        };
        if cut > 0 {
            plan.last_dropped = self.drop_oldest(&survey, cut, sweep).await?;
        }
        if plan.compacted_rows > 0 && sweep != Sweep::DryRun {
            self.compact().await?;
        }
        if plan.blocked_by.is_empty() && sweep != Sweep::LogOnly && (sweep != Sweep::Automatic || cut > 0) {
            let old = self.now().minus(self.retention.gc_grace);
            let is_garbage = |blob: &BlobInfo| {
                let needed = survey.uses.get(&blob.digest).is_some_and(|used| used.line >= cut);
                survey.state.is_redacted(&blob.digest) || (!needed && blob.stored <= old)
            };
            plan.blobs = self.blobs.list().try_filter(|blob| future::ready(is_garbage(blob))).try_collect().await?;
            if sweep != Sweep::DryRun {
                self.blobs.delete(&plan.blobs.iter().map(|blob| blob.digest).collect::<Vec<_>>()).await?;
            }
        }
        Ok(plan)
    }

    /// Folds the first `cut` lines into the checkpoint, and returns the last few entries among them.
    async fn drop_oldest(&self, survey: &Survey, cut: usize, sweep: Sweep) -> Result<Vec<Entry>> {
        let mut state = match self.log.checkpoint().await?.as_deref().map(State::from_checkpoint) {
            Some(Err(Error::Damaged(_))) | None => State::default(),
            Some(state) => state?,
        };
        let (trimmed, mut last, mut named) = (state.seq, None, std::collections::VecDeque::new());
        let mut lines = self.log.oldest_first(Position::default()).take(cut);
        while let Some(line) = lines.try_next().await? {
            if let Ok(entry) = Entry::parse(&line.bytes) {
                if entry.seq > Some(trimmed) {
                    state.fold(&entry, &line.bytes);
                }
                named.push_back(entry);
                named.drain(..named.len().saturating_sub(NAMED_ENTRIES));
            }
            last = Some(line);
        }
        drop(lines);
        if let Some(last) = last.filter(|_| sweep != Sweep::DryRun) {
            // A damaged line is not lost with its neighbours: it is set aside as a repair would.
            for damage in survey.damage.iter().filter(|damage| damage.line < cut) {
                let (name, kept) = self.set_aside(damage).await?;
                state.refs.insert(name, kept.into());
            }
            self.blobs.flush().await?;
            self.log.trim(&last, state.to_checkpoint(None)?.into()).await?;
        }
        Ok(named.into())
    }

    /// A rewrite may move lines, so each round reads the log anew.
    async fn compact(&self) -> Result<()> {
        let slim = |line: crate::backend::Line| {
            let slim = Entry::parse(&line.bytes).ok().and_then(|entry| compacted(&entry, &line.bytes));
            future::ok(slim.map(|slim| (line, Some(slim.into()))))
        };
        loop {
            let rows = self.log.newest_first(Default::default()).try_filter_map(slim).take(REWRITES);
            let edits: Vec<_> = rows.try_collect().await?;
            self.log.rewrite(&edits).await?;
            if edits.len() < REWRITES {
                return Ok(());
            }
        }
    }
}
