//! `blame`.

use ledger_core::{Actor, Entry, EntryId, Error as CoreError, LineSource, action};
use serde::Serialize;

use super::cat::{FileRequest, note_if_gone, unreadable};
use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

/// One line of a file, and the entry that last changed it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlamedLine {
    /// Its number, from 1.
    pub line: usize,
    /// Without its ending. Bytes that are not UTF-8 are replaced.
    pub text: String,
    /// `None` if the change is not recorded yet, or is older than history.
    pub id: Option<EntryId>,
    /// Who made it.
    pub actor: Actor,
    /// When it was recorded.
    pub ts: Option<String>,
    /// The agent's name, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The session that a person started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// Whether someone else may have written the line.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// Why the line is not simply that of the entry `id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<BlameNote>,
}

/// What there is to know of a [`BlamedLine`] besides its entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BlameNote {
    /// No entry has the change yet.
    Unrecorded,
    /// The line was there when tracking began. The entry is the baseline.
    Baseline,
    /// The entry that wrote the line has been trimmed.
    Trimmed,
    /// The version before the entry is redacted or lost, and may have had the line already.
    OrEarlier,
}

impl Skledger {
    /// Each line of a file as it is now, with the entry that last changed it. It follows the skill through renames.
    pub async fn blame(&self, request: FileRequest) -> Result<Vec<BlamedLine>> {
        self.run("blame", |this| blame(this, request)).await
    }
}

async fn blame(this: Skledger, request: FileRequest) -> Result<Vec<BlamedLine>> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let (versions, path, digest) = request.versions(&store, &ledger).await?;
    note_if_gone(&this, &versions, &path);
    let blame = match ledger.blame(&versions, &path).await {
        Err(CoreError::MissingBlob { path, .. }) if ledger.state().await?.is_redacted(&digest) => {
            return Err(unreadable(CoreError::Redacted { digest, path }));
        }
        other => other.map_err(unreadable)?,
    };
    let mut lines = Vec::new();
    for (index, (text, source)) in blame.lines.iter().enumerate() {
        let (entry, note) = match *source {
            LineSource::Entry(index) => (blame.entries.get(index), note_on(&blame.entries[index])),
            LineSource::EntryOrEarlier(index) => (blame.entries.get(index), Some(BlameNote::OrEarlier)),
            LineSource::BeforeHistory => (None, Some(BlameNote::Trimmed)),
        };
        let recorded = entry.filter(|entry| entry.seq.is_some());
        lines.push(BlamedLine {
            line: index + 1,
            text: String::from_utf8_lossy(text).into(),
            id: recorded.map(|entry| entry.id.clone()),
            actor: entry.map(|entry| entry.actor.clone()).unwrap_or_default(),
            ts: recorded.map(|entry| entry.ts.clone()),
            agent: entry.and_then(Entry::agent).map(String::from),
            session: entry.and_then(Entry::top_session).map(String::from),
            uncertain: entry.is_some_and(Entry::is_uncertain) || note == Some(BlameNote::OrEarlier),
            note,
        });
    }
    Ok(lines)
}

fn note_on(entry: &Entry) -> Option<BlameNote> {
    if entry.seq.is_none() {
        Some(BlameNote::Unrecorded)
    } else if entry.action == action::BASELINE {
        Some(BlameNote::Baseline)
    } else {
        None
    }
}
