//! Folds the log from its checkpoint, trusting no cache.

use futures::TryStreamExt;

use super::Ledger;
use crate::backend::{Line, Position};
use crate::plan::chain::{Break, Chain};
use crate::{Digest, Entry, Error, Event, Result, State};

/// What a replay does with one entry.
pub(super) enum ReplayStep {
    Fold,
    Skip,
    /// Reads no further.
    Stop,
}

pub(super) struct Replayed {
    pub(super) state: State,
    /// The `seq` of the checkpoint, or 0.
    pub(super) trimmed_through: u64,
    /// Where the chain did not hold among the lines that were folded, a damaged checkpoint included.
    pub(super) breaks: Vec<Break>,
    /// What can be read of a checkpoint that fails its checksum. It is no part of `state`.
    pub(super) damaged_checkpoint: Option<State>,
}

impl Ledger {
    /// `choose` sees each chained entry and says what to do with it.
    pub(super) async fn replay(&self, mut choose: impl FnMut(&Entry, &Line) -> ReplayStep) -> Result<Replayed> {
        loop {
            let checkpoint = self.log.checkpoint().await?;
            let mut replayed = start_from(checkpoint.as_deref())?;
            let checkpoint_fault = replayed.breaks.first().cloned();
            let mut chain = Chain::after(&replayed.state);
            let mut has_skipped = false;
            let mut lines = self.log.oldest_first(Position::default());
            while let Some(line) = lines.try_next().await? {
                let Some(entry) = self.parse(&line).filter(|entry| entry.seq > Some(replayed.trimmed_through)) else {
                    continue;
                };
                match choose(&entry, &line) {
                    ReplayStep::Fold => replayed.state.fold(&entry, &line.bytes),
                    ReplayStep::Skip => has_skipped = true,
                    ReplayStep::Stop => break,
                }
                // After a skipped entry, the chain would seem broken where it is not.
                if !has_skipped && let Some(broken) = chain.follow(&entry, replayed.state.hash) {
                    replayed.breaks.push(broken);
                }
            }
            // A trim in between took away lines that this checkpoint does not cover.
            if self.log.checkpoint().await? != checkpoint {
                continue;
            }
            if let Some(fault) = checkpoint_fault.filter(|fault| replayed.state.damage_record(&fault.key).is_none()) {
                self.notify(Event::Warning(fault.problem));
            }
            return Ok(replayed);
        }
    }
}

fn start_from(checkpoint: Option<&[u8]>) -> Result<Replayed> {
    let mut replayed =
        Replayed { state: State::default(), trimmed_through: 0, breaks: Vec::new(), damaged_checkpoint: None };
    let Some(bytes) = checkpoint else { return Ok(replayed) };
    match State::from_checkpoint(bytes) {
        Err(Error::Damaged(problem)) => {
            replayed.breaks.push(Break { key: Digest::of(bytes), problem, lost_after: Some(0) });
            replayed.damaged_checkpoint = State::from_damaged_checkpoint(bytes);
        }
        state => replayed.state = state?,
    }
    replayed.trimmed_through = replayed.state.seq;
    Ok(replayed)
}
