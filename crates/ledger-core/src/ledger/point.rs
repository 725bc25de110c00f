//! The roots as they were at a moment in history.

use std::collections::BTreeMap;

use futures::TryStreamExt;

use super::Ledger;
use super::replay::ReplayStep;
use crate::backend::{Line, Position};
use crate::loss::{DAMAGE, DamageRecord};
use crate::plan::chain::Break;
use crate::plan::clock::{StampsUntil, count_until};
use crate::{Entry, Error, Event, Result, State, Timestamp, Tree, action};

/// Trees by the name of their root.
pub type Roots = BTreeMap<String, Tree>;

/// A moment in history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Point {
    /// Just after the entry whose id starts like this.
    Entry(String),
    /// After the last entry recorded by then. Where stamps are out of order it is a guess, with a warning.
    Time(Timestamp),
}

/// What to do with a root whose tracking began after the point.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LaterRoots {
    LeaveOut,
    AsFirstSeen,
}

impl Ledger {
    /// The roots as recorded at `point`. Those not yet tracked then are left out.
    pub async fn roots_at(&self, point: &Point) -> Result<Roots> {
        self.roots_by(self.seq_at(point).await?, LaterRoots::LeaveOut).await
    }

    /// Like [`roots_at`](Self::roots_at), but a root tracked later appears as it was first seen.
    pub async fn roots_at_or_first(&self, point: &Point) -> Result<Roots> {
        self.roots_by(self.seq_at(point).await?, LaterRoots::AsFirstSeen).await
    }

    async fn roots_by(&self, seq: u64, later_roots: LaterRoots) -> Result<Roots> {
        let mut batch_at_the_point = String::new();
        let choose = |entry: &Entry, _: &Line| {
            if entry.seq <= Some(seq) {
                batch_at_the_point.clone_from(&entry.batch);
                return ReplayStep::Fold;
            }
            let is_baseline = entry.action == action::BASELINE;
            match later_roots {
                LaterRoots::AsFirstSeen if is_baseline => ReplayStep::Fold,
                LaterRoots::AsFirstSeen => ReplayStep::Skip,
                // A root was never seen with only some of its baseline.
                LaterRoots::LeaveOut if is_baseline && entry.batch == batch_at_the_point => ReplayStep::Fold,
                LaterRoots::LeaveOut => ReplayStep::Stop,
            }
        };
        let replayed = self.replay(choose).await?;
        self.check_state_is_whole(seq, &replayed.breaks).await?;
        Ok(replayed.state.trees.into_inner().into_iter().map(|(root, tree)| (root, tree.into_tree())).collect())
    }

    /// Refuses a point whose state lacks the start of history, and warns of one that lacks some later entries.
    async fn check_state_is_whole(&self, seq: u64, breaks: &[Break]) -> Result<()> {
        let state = self.state().await?;
        let unrepaired = breaks.iter().filter(|broken| state.damage_record(&broken.key).is_none());
        let mut gaps: Vec<u64> = unrepaired.filter_map(|broken| broken.lost_after).collect();
        for (_, damage_ref) in state.refs(DAMAGE) {
            let record = DamageRecord::read(damage_ref);
            if record.whole_from.is_some_and(|whole_from| whole_from > seq) {
                gaps.extend(record.lost_after);
            }
        }
        match gaps.into_iter().filter(|lost_after| *lost_after < seq).min() {
            Some(0) => Err(Error::Damaged("the state at that point is not known: the log has lost its start".into())),
            Some(lost_after) => {
                let message = format!(
                    "the log has lost entries after seq {lost_after}, so the state at that point may lack their changes"
                );
                self.notify(Event::Warning(message));
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// The `seq` of the last entry that `point` includes, or 0.
    pub async fn seq_at(&self, point: &Point) -> Result<u64> {
        match point {
            Point::Time(time) => self.seq_at_time(*time).await,
            Point::Entry(id) => {
                let entry = self.entry(id).await?;
                entry.folded_seq().ok_or_else(|| {
                    Error::Invalid(format!("{} is history from another writer, which records no whole state", entry.id))
                })
            }
        }
    }

    async fn seq_at_time(&self, time: Timestamp) -> Result<u64> {
        // For each run of entries with one stamp: that stamp, and the `seq` of the last of them.
        let mut stamps = Vec::new();
        let mut seqs = Vec::new();
        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            let Some(entry) = self.parse(&line) else { continue };
            let (Some(seq), Some(stamp)) = (entry.folded_seq(), entry.time()) else { continue };
            if stamps.last() == Some(&stamp) {
                seqs.pop();
            } else {
                stamps.push(stamp);
            }
            seqs.push(seq);
        }
        let StampsUntil { count, is_a_guess } = count_until(&stamps, time);
        if is_a_guess {
            let message =
                "some entries' times are out of order, so the point for that time is a guess; an entry's id is exact";
            self.notify(Event::Warning(message.into()));
        }
        match seqs[..count].last() {
            Some(&seq) => Ok(seq),
            None => self.seq_before_the_first_line(time).await,
        }
    }

    /// For a `time` before every entry that the log still has. The checkpoint stands for it only if it is no later.
    async fn seq_before_the_first_line(&self, time: Timestamp) -> Result<u64> {
        let Some(checkpoint) = self.log.checkpoint().await? else { return Ok(0) };
        let oldest = State::from_checkpoint(&checkpoint)?;
        if oldest.seq == 0 || oldest.ts.parse().is_ok_and(|oldest_time: Timestamp| oldest_time <= time) {
            return Ok(oldest.seq);
        }
        Err(Error::Invalid(format!("history before {} has been trimmed", oldest.ts)))
    }
}
