//! Copies blobs, then entries, to another ledger's backends.
//!
//! A collector may be at work there. So blobs are checked just before their entries are committed
//! and again afterwards, and only then do the entries count as synced.

mod wanted;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tracing::debug;

use self::wanted::Wanted;
use super::Ledger;
use super::gitignore::Exclusions;
use super::replay::ReplayStep;
use crate::backend::{Appended, Lookup, Position};
use crate::{Content, Digest, Entry, Error, Event, Item, Result, State, secrets};

const TRANSFERS: usize = 32;
/// Lines are sent in objects of about this size, so that an interrupted first sync keeps its progress.
const BATCH_BYTES: usize = 4 << 20;

/// How far a copy of a log has come. The default is "not begun".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Mark {
    /// The last entry that is safe in the copy.
    pub seq: u64,
    /// The digest of that entry's line, where it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<Digest>,
    /// The copy's head just after it.
    head: u64,
    /// Whether the copy has its starting checkpoint, or needs none.
    begun: bool,
    /// The stream that this log was copied to before, which the new copy's checkpoint names.
    forked_from: Option<String>,
}

impl Mark {
    /// The copy's head when it was last written.
    pub fn head(&self) -> Position {
        Position(self.head)
    }

    /// The mark of a copy that has the entries through `seq`, whose line has the digest `line`, and goes on at `head`.
    #[doc(hidden)]
    pub fn at(seq: u64, line: Option<Digest>, head: Position) -> Self {
        Self { seq, line, head: head.0, begun: true, forked_from: None }
    }

    /// The digest of the last line that is safe in the copy, where it is known.
    #[doc(hidden)]
    pub fn line(&self) -> Option<Digest> {
        self.line
    }

    /// Whether the copy is known to be this log's.
    #[doc(hidden)]
    pub fn has_begun(&self) -> bool {
        self.begun
    }

    /// Whether a log no longer has the line that was copied last. `next` is its first line after that.
    fn is_contradicted_by(&self, state: &State, next: Option<&Bytes>) -> bool {
        if state.seq < self.seq {
            return true;
        }
        let Some(copied) = self.line else { return false };
        match next.and_then(|line| Entry::parse(line).ok()) {
            Some(next) => next.seq == self.seq.checked_add(1) && next.prev != Some(copied.to_string()),
            None => state.seq == self.seq && state.hash != Some(copied),
        }
    }

    /// The mark for a new stream of a log that `stream` has had so far. It gets all the lines again,
    /// since the owner of `stream` may trim that.
    pub fn fork(stream: &str) -> Self {
        Self { forked_from: Some(stream.into()), ..Self::default() }
    }
}

/// What a push did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Pushed {
    /// Entries that are now synced.
    pub entries: usize,
    /// Blobs uploaded.
    pub blobs: usize,
    /// Paths that are named like secrets, whose contents stayed here.
    pub kept_local: BTreeSet<String>,
    /// Paths that their skill's `.gitignore` excludes, whose contents stayed here.
    pub gitignored: BTreeSet<String>,
    /// Paths whose contents are neither here nor in the copy. Their entries were sent all the same.
    pub lost: BTreeSet<String>,
    /// The copy has entries that this log does not, so the push stopped. Someone else has written to it, or this log
    /// has lost its end.
    pub diverged: bool,
}

impl Pushed {
    /// Adds what a later push did.
    #[doc(hidden)]
    pub fn add(&mut self, later: Self) {
        self.entries += later.entries;
        self.blobs += later.blobs;
        self.kept_local.extend(later.kept_local);
        self.gitignored.extend(later.gitignored);
        self.lost.extend(later.lost);
        self.diverged = later.diverged;
    }
}

struct Push<'a> {
    from: &'a Ledger,
    to: &'a Ledger,
    /// The present state, which says which roots stay local.
    state: &'a State,
    /// Redacted here or elsewhere.
    withheld: BTreeSet<Digest>,
    /// Blobs that another writer's history named and never brought. Their absence is not reported.
    expected_gaps: BTreeSet<Digest>,
    /// Whether our log has a gap, repaired or not.
    has_lost_entries: bool,
    /// In a log with a gap, the contents that any entry marks as local. Items that repeat them may lack the mark.
    once_local: BTreeSet<Digest>,
    /// By root, the rules that its skills have now. They hold for older entries too.
    exclusions: BTreeMap<String, Exclusions>,
    /// Paths that a `.gitignore` excludes, and that are sent all the same.
    sent_though_gitignored: BTreeSet<String>,
    /// What could not be sent, since it is not here.
    absent: Wanted,
    pushed: Pushed,
}

impl Ledger {
    /// Brings `copy` up to date from `mark` on, and calls `save` whenever the mark has moved. Blobs in
    /// `withheld` are not sent. It takes no lock, and can be run again after any failure. Here it writes nothing
    /// but a `.gitignore` that release 0.1.0 has offloaded.
    pub async fn push(
        &self,
        copy: &Ledger,
        mark: &mut Mark,
        withheld: &BTreeSet<Digest>,
        save: &mut (dyn FnMut(&Mark) -> Result<()> + Send),
    ) -> Result<Pushed> {
        let state = self.state().await?;
        let mut push = Push {
            from: self,
            to: copy,
            state: &state,
            withheld: &state.redacted() | withheld,
            expected_gaps: BTreeSet::new(),
            has_lost_entries: self.last_gap_after(&state).is_some(),
            once_local: BTreeSet::new(),
            exclusions: BTreeMap::new(),
            sent_though_gitignored: BTreeSet::new(),
            absent: Wanted::new(),
            pushed: Pushed::default(),
        };
        let had_begun = mark.begun;
        if !had_begun || state.seq > mark.seq {
            push.learn_what_stays_local().await?;
        }
        if !had_begun {
            push.begin(mark).await?;
            save(mark)?;
        }
        let mut pending = if state.seq > mark.seq { self.lines_after(mark.seq).await? } else { Vec::new() };
        if had_begun && self.has_parted_from(mark, &state, pending.first()).await? {
            push.pushed.diverged = true;
        }
        while !pending.is_empty() && !push.pushed.diverged {
            let sent = push.send(mark, &pending, lines_that_fit_a_batch(&pending)).await?;
            debug!(entries = sent, through_seq = mark.seq, diverged = push.pushed.diverged, "pushed");
            save(mark)?;
            pending.drain(..sent);
        }
        push.finish().await
    }

    /// Whether this log no longer leads on from where the copy ends. `next` is its first line after that.
    async fn has_parted_from(&self, mark: &Mark, state: &State, next: Option<&Bytes>) -> Result<bool> {
        let next_seq = next.and_then(|line| Entry::parse(line).ok()?.seq);
        let has_a_gap = state.seq > mark.seq && next_seq != mark.seq.checked_add(1);
        if has_a_gap && !self.still_reaches(mark.seq).await? {
            return Ok(true);
        }
        Ok(mark.is_contradicted_by(state, next))
    }

    /// Whether the log has the entry `seq`, or starts just after it. If a trim or a loss has taken that entry along with
    /// later ones, a copy that ends there would get a gap which no repair has recorded.
    async fn still_reaches(&self, seq: u64) -> Result<bool> {
        let trimmed = self.trimmed_through().await.unwrap_or(0);
        if trimmed >= seq {
            return Ok(trimmed == seq);
        }
        let from_there = self.lines_after(seq - 1).await?;
        Ok(from_there.first().and_then(|line| Entry::parse(line).ok()?.seq) == Some(seq))
    }

    /// The chained lines after `seq`, oldest first. Malformed and unchained lines are not this ledger's history.
    async fn lines_after(&self, seq: u64) -> Result<Vec<Bytes>> {
        let mut lines = self.log.newest_first(Lookup::All);
        let mut found = Vec::new();
        while let Some(line) = lines.try_next().await? {
            match self.parse(&line).and_then(|entry| entry.seq) {
                Some(own) if own <= seq => break,
                Some(_) => found.push(line.bytes),
                None => {}
            }
        }
        found.reverse();
        Ok(found)
    }

    pub(super) fn stays_local(&self, item: &Item) -> bool {
        item.local || item.checked().is_ok_and(|(path, _)| self.is_local_only(&path))
    }
}

/// How many of the first `lines` to send together. It is at least one.
fn lines_that_fit_a_batch(lines: &[Bytes]) -> usize {
    let mut bytes = 0;
    for (index, line) in lines.iter().enumerate() {
        bytes += line.len();
        if bytes > BATCH_BYTES {
            return index.max(1);
        }
    }
    lines.len()
}

impl Push<'_> {
    /// Warns of what should perhaps have stayed here, and names what is lost.
    async fn finish(mut self) -> Result<Pushed> {
        if let Some(first) = self.sent_though_gitignored.first() {
            self.from.notify(Event::Warning(format!(
                "{} file(s) that a skill's .gitignore excludes are uploaded, such as {first}; the setting `gitignore` keeps them here",
                self.sent_though_gitignored.len()
            )));
        }
        if !self.absent.is_empty() {
            // What only a ref named that is gone again, such as a deleted snapshot, was rightly collected.
            let needed = self.from.survey().await?.uses;
            self.absent.retain(|digest, _| needed.contains_key(digest));
            self.pushed.lost.extend(self.absent.into_values());
        }
        Ok(self.pushed)
    }

    /// A copy that cannot have the log's first entries starts from a checkpoint.
    async fn begin(&mut self, mark: &mut Mark) -> Result<()> {
        let start = self.from.replay(|_, _| ReplayStep::Stop).await?.state;
        if start.seq > 0 || mark.forked_from.is_some() {
            if self.to.log.head().await? == Position::default() {
                let wanted = self.wanted_by_state(&start).await?;
                self.upload(&wanted).await?;
                self.to.log.seed(start.to_checkpoint(mark.forked_from.as_deref())?.into()).await?;
                // A collector there may have taken blobs before the checkpoint named them.
                self.upload(&wanted).await?;
                mark.seq = start.seq;
                mark.line = start.hash;
            } else {
                self.rejoin(mark, &start).await?;
            }
        }
        mark.begun = !self.pushed.diverged;
        Ok(())
    }

    /// The mark was lost, and our log no longer starts where the copy does.
    async fn rejoin(&mut self, mark: &mut Mark, start: &State) -> Result<()> {
        let head = self.to.log.head().await?;
        let theirs = self.to.state().await?;
        // The digest of our line with the `seq` at which the copy ends.
        let ours = self.from.lines_after(theirs.seq.saturating_sub(1)).await?.first().map(Digest::of);
        self.pushed.diverged = theirs.hash != ours && theirs.hash != start.hash;
        if !self.pushed.diverged {
            let wanted = self.wanted_by_state(&theirs).await?;
            self.upload(&wanted).await?;
            mark.seq = theirs.seq;
            mark.line = theirs.hash;
            mark.head = head.0;
        }
        Ok(())
    }

    /// Sends the first `count` of `pending`, and returns how many of them are now synced.
    async fn send(&mut self, mark: &mut Mark, pending: &[Bytes], mut count: usize) -> Result<usize> {
        let mut wanted = self.wanted_by_lines(&pending[..count]).await?;
        self.upload(&wanted).await?;
        let head = match self.to.log.append(Position(mark.head), &pending[..count]).await? {
            Appended::Done(head) => head,
            // Either an earlier run died before it could save its mark, or we have a clone.
            Appended::LostRace => {
                let head = self.to.log.head().await?;
                let Some(already_there) = self.count_already_copied(Position(mark.head), head, pending).await? else {
                    self.pushed.diverged = true;
                    return Ok(0);
                };
                count = already_there;
                wanted = self.wanted_by_lines(&pending[..count]).await?;
                head
            }
        };
        // A collector there may have taken blobs before the lines named them.
        self.upload(&wanted).await?;
        let last = &pending[count - 1];
        mark.seq = Entry::parse(last)?.seq.unwrap_or(mark.seq);
        mark.line = Some(Digest::of(last));
        mark.head = head.0;
        self.pushed.entries += count;
        Ok(count)
    }

    /// How many of `pending` the copy has, going by its lines from `start` to `end`. `None` if those are not ours.
    async fn count_already_copied(&self, start: Position, end: Position, pending: &[Bytes]) -> Result<Option<usize>> {
        let lines = self.to.log.oldest_first(start).try_take_while(|line| futures::future::ok(line.position < end));
        let theirs: Vec<Bytes> = lines.map_ok(|line| line.bytes).try_collect().await?;
        let Some(first) = theirs.first() else { return Ok(None) };
        let Some(offset) = pending.iter().position(|line| line == first) else { return Ok(None) };
        Ok(if pending[offset..].starts_with(&theirs) { Some(offset + theirs.len()) } else { None })
    }

    /// Uploads those of `wanted` that the copy lacks.
    async fn upload(&mut self, wanted: &Wanted) -> Result<()> {
        let Self { from, to, .. } = *self;
        let digests: Vec<_> = wanted.keys().filter(|digest| !self.withheld.contains(digest)).copied().collect();
        let missing = to.blobs.missing(&digests).await?;
        let total = missing.len();
        let upload = |digest: Digest| async move {
            let path = wanted.get(&digest).map_or("", String::as_str);
            (digest, path, upload_blob(from, to, digest, path).await)
        };
        let mut results = futures::stream::iter(missing).map(upload).buffer_unordered(TRANSFERS).enumerate();
        while let Some((index, (digest, path, outcome))) = results.next().await {
            match outcome {
                Ok(()) => self.pushed.blobs += 1,
                // Holding back all later history would not bring that content back.
                Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. } | Error::WrongDigest(_)) => {
                    if !self.expected_gaps.contains(&digest) {
                        self.absent.insert(digest, path.into());
                    }
                }
                Err(error) => return Err(error),
            }
            from.notify(Event::Progress { task: "uploading", done: index + 1, total });
        }
        to.blobs.flush().await
    }
}

/// Warns if the blob, which holds `path`, seems to have a credential in it.
async fn upload_blob(from: &Ledger, to: &Ledger, digest: Digest, path: &str) -> Result<()> {
    if let Content::Text(text) = from.content(&digest, path, None).await?
        && let Some((_, kind)) = secrets::find_tokens(&text).next()
    {
        let message = format!("{path} seems to hold {kind}, and is uploaded; if so, redact blob {}", digest.short());
        from.notify(Event::Warning(message));
    }
    let Some(content) = from.blobs.get(&digest).await? else {
        return Err(Error::MissingBlob { digest, path: path.into() });
    };
    to.blobs.put(&digest, content).await
}
