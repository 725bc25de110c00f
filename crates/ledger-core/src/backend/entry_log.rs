//! The ordered lines of history.

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use crate::skill::last_segment;
use crate::{Entry, Result};

/// Where a line stands in a log. Later lines have greater positions; the numbers mean nothing else to a ledger.
/// A trim or rewrite may move lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

/// One line of a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// Where it stands.
    pub position: Position,
    /// Its exact bytes, without the 0x0A that ends it. They need not be valid JSON or UTF-8.
    pub bytes: Bytes,
}

/// Lines, read as they are asked for.
pub type LineStream<'a> = BoxStream<'a, Result<Line>>;

/// How an append ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Appended {
    /// The lines are durable, and this is the head just after them.
    Done(Position),
    /// The head was not the expected one, and nothing was written.
    LostRace,
}

/// What a reader is after. A log with an index may skip lines that cannot match; any other ignores it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lookup {
    /// Every line.
    #[default]
    All,
    /// Entries whose id starts like this.
    Id(String),
    /// Entries that have one of these among their [`Lookup::keys_of`].
    Keys(Vec<String>),
    /// Lines that stand before this position, and so not the line at it.
    Before(Position),
}

impl Lookup {
    /// What an index should file `entry` under, besides its id.
    pub fn keys_of(entry: &Entry) -> Vec<String> {
        let mut keys: Vec<String> = Self::skill_keys_of(entry).collect();
        keys.extend(entry.sessions_named().map(Self::session_key));
        keys.push(Self::batch_key(&entry.batch));
        keys.extend(entry.claims().map(Self::claim_key));
        keys
    }

    /// The keys of every name that `entry` has for its skill, in its own root or another.
    pub(crate) fn skill_keys_of(entry: &Entry) -> impl Iterator<Item = String> {
        let elsewhere = entry.left_for().into_iter().chain(entry.came_from());
        let elsewhere = elsewhere.filter_map(|name| Some(name.split_once(':')?.1));
        entry.skill_names().chain(elsewhere).map(Self::skill_key)
    }

    pub(crate) fn skill_key(name: &str) -> String {
        format!("skill:{}", last_segment(name))
    }

    /// For the rows of another writer that claim the entry with this id.
    pub(crate) fn claim_key(id: &str) -> String {
        format!("claims:{id}")
    }

    pub(crate) fn session_key(session: &str) -> String {
        format!("session:{session}")
    }

    pub(crate) fn batch_key(batch: &str) -> String {
        format!("batch:{batch}")
    }
}

/// Keeps lines in order, byte for byte, and one checkpoint. It need not understand either.
#[async_trait]
pub trait EntryLog: Send + Sync {
    /// A value that changes with every append and never comes back, even when a trim or a rewrite
    /// removes the last line.
    async fn head(&self) -> Result<Position>;

    /// Adds `lines` if the head is still `expected`. Of two appends that expect one head, one loses.
    ///
    /// After an error or a crash, any first part of `lines` may have been added. Appending no lines
    /// changes nothing, and should fail if the log is plainly not writable.
    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended>;

    /// The lines at `from` and later, oldest first.
    fn oldest_first(&self, from: Position) -> LineStream<'_>;

    /// The lines newest first, without loading more than is asked for.
    fn newest_first(&self, lookup: Lookup) -> LineStream<'_>;

    /// The bytes that the lines take, with one for each line's end and without the checkpoint.
    async fn size(&self) -> Result<u64>;

    /// What the last [`trim`](Self::trim) left, if there was one.
    async fn checkpoint(&self) -> Result<Option<Bytes>>;

    /// Replaces the checkpoint, atomically and durably, and then drops `last` and every line before
    /// it. An interrupted trim may leave the newer of those lines. It fails if
    /// `last` has moved or changed.
    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()>;

    /// Replaces each given line, or with `None` removes it. Each line changes atomically and all
    /// others stay, in order. It fails if a line has moved or changed.
    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()>;

    /// Gives a log that has no lines yet its first checkpoint. Only a log that serves as a copy needs this.
    ///
    /// A ledger also reads a copy's [`head`](Self::head) as a position. It must start as `Position::default()`,
    /// be above the position of every line, and not be above that of the next line to be appended.
    async fn seed(&self, _checkpoint: Bytes) -> Result<()> {
        Err(crate::Error::Invalid("this log cannot start from a checkpoint".into()))
    }

    /// Says where `position` is, for a person who wants to look.
    fn locate(&self, position: Position) -> String {
        format!("position {}", position.0)
    }

    /// Describes an unterminated last line, if the log can have one and does.
    async fn torn_tail(&self) -> Result<Option<String>> {
        Ok(None)
    }
}
