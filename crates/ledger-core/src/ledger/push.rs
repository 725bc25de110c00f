//! Copies blobs, then entries, to another ledger's backends.
//!
//! A collector may be at work there. So blobs are checked just before their entries are committed
//! and again afterwards, and only then do the entries count as synced.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::Ledger;
use crate::backend::{Appended, BlobStoreExt, Lookup, Position};
use crate::{Content, Digest, Entry, Error, Event, Item, Node, Result, State, printable, secrets};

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
    /// Paths whose contents are neither here nor in the copy. Their entries were sent all the same.
    pub lost: BTreeSet<String>,
    /// The copy has entries that this log does not, so the push stopped. Someone else has written to it, or this log has lost its end.
    pub diverged: bool,
}

/// Blobs to have in the copy, each with a path that it holds.
type Wanted = BTreeMap<Digest, String>;

struct Push<'a> {
    from: &'a Ledger,
    to: &'a Ledger,
    /// Redacted here or elsewhere.
    withheld: BTreeSet<Digest>,
    expected_gaps: BTreeSet<Digest>,
    has_lost_entries: bool,
    /// In such a log, the contents that any entry marks as local. Items that repeat them may lack the mark.
    once_local: BTreeSet<Digest>,
    done: Pushed,
}

impl Ledger {
    /// Brings `copy` up to date from `mark` on, and calls `save` whenever the mark has moved. Blobs in
    /// `withheld` are not sent. It takes no lock, and can be run again after any failure.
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
            withheld: &state.redacted() | withheld,
            expected_gaps: BTreeSet::new(),
            has_lost_entries: state.last_repaired_gap_after().is_some(),
            once_local: BTreeSet::new(),
            done: Pushed::default(),
        };
        let had_begun = mark.begun;
        if push.has_lost_entries && (!had_begun || state.seq > mark.seq) {
            push.once_local = self.contents_marked_local(&state).await?;
        }
        if !had_begun {
            push.begin(mark).await?;
            save(mark)?;
        }
        let mut pending = if state.seq > mark.seq { self.lines_after(mark.seq).await? } else { Vec::new() };
        if had_begun && mark.is_contradicted_by(&state, pending.first()) {
            push.done.diverged = true;
        }
        while !pending.is_empty() && !push.done.diverged {
            let ends = pending.iter().scan(0, |size, line| Some(*size + line.len()).inspect(|end| *size = *end));
            let fits = ends.take_while(|&end| end <= BATCH_BYTES).count().max(1);
            let sent = push.send(mark, &pending, fits).await?;
            save(mark)?;
            pending.drain(..sent);
        }
        Ok(push.done)
    }

    /// The chained lines after `seq`, oldest first. Malformed and unchained lines are not this ledger's history.
    async fn lines_after(&self, seq: u64) -> Result<Vec<Bytes>> {
        let (mut lines, mut found) = (self.log.newest_first(Lookup::All), Vec::new());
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

    async fn contents_marked_local(&self, state: &State) -> Result<BTreeSet<Digest>> {
        let marked = |entry: &Entry| -> Vec<Digest> {
            entry.items().filter(|item| item.local).filter_map(|item| item.node.as_ref()?.digest()).collect()
        };
        let mut contents: BTreeSet<_> = state.deletions().flat_map(marked).collect();
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            contents.extend(marked(&entry));
        }
        Ok(contents)
    }

    pub(super) fn stays_local(&self, item: &Item) -> bool {
        item.local || item.checked().is_ok_and(|(path, _)| self.is_local_only(&path))
    }
}

impl Push<'_> {
    /// A copy that cannot have the log's first entries starts from a checkpoint.
    async fn begin(&mut self, mark: &mut Mark) -> Result<()> {
        let start = self.from.replay(|_, _| ControlFlow::Break(())).await?.state;
        if start.seq > 0 || mark.forked_from.is_some() {
            if self.to.log.head().await? == Position::default() {
                let wanted = self.wanted_by_state(&start).await?;
                self.upload(&wanted).await?;
                self.to.log.seed(start.to_checkpoint(mark.forked_from.as_deref())?.into()).await?;
                self.upload(&wanted).await?;
                mark.seq = start.seq;
                mark.line = start.hash;
            } else {
                self.rejoin(mark, &start).await?;
            }
        }
        mark.begun = !self.done.diverged;
        Ok(())
    }

    /// The mark was lost, and our log no longer starts where the copy does.
    async fn rejoin(&mut self, mark: &mut Mark, start: &State) -> Result<()> {
        let (head, theirs) = (self.to.log.head().await?, self.to.state().await?);
        let ours = self.from.lines_after(theirs.seq.saturating_sub(1)).await?.first().map(Digest::of);
        self.done.diverged = theirs.hash != ours && theirs.hash != start.hash;
        if !self.done.diverged {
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
                let lines = self
                    .to
                    .log
                    .oldest_first(Position(mark.head))
                    .try_take_while(|line| futures::future::ok(line.position < head));
                let theirs: Vec<_> = lines.map_ok(|line| line.bytes).try_collect().await?;
                let skipped = theirs.first().and_then(|first| pending.iter().position(|line| line == first));
                let Some(skipped) = skipped.filter(|&skipped| pending[skipped..].starts_with(&theirs)) else {
                    self.done.diverged = true;
                    return Ok(0);
                };
                count = skipped + theirs.len();
                wanted = self.wanted_by_lines(&pending[..count]).await?;
                head
            }
        };
        self.upload(&wanted).await?;
        let last = &pending[count - 1];
        mark.seq = Entry::parse(last)?.seq.unwrap_or(mark.seq);
        mark.line = Some(Digest::of(last));
        mark.head = head.0;
        self.done.entries += count;
        Ok(count)
    }

    async fn wanted_by_lines(&mut self, lines: &[Bytes]) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        for line in lines {
            let entry = Entry::parse(line)?;
            // Another writer's history may have come with gaps.
            let named: Vec<_> =
                entry.items().filter(|_| entry.imported).filter_map(|item| item.node.as_ref()?.digest()).collect();
            self.expected_gaps.extend(self.from.blobs.missing(&named).await?);
            // What an entry of ours starts from, an earlier one has brought, unless that one is lost.
            let wants_all = entry.imported || self.has_lost_entries;
            self.want(&mut wanted, entry.before.iter().filter(|item| item.filled || wants_all).chain(&entry.after));
            let carried = entry.carried().unwrap_or_default();
            self.want(&mut wanted, carried.deleted.iter().flat_map(Entry::items));
            self.want_kept(&mut wanted, entry.refs.values().flatten().collect()).await;
        }
        Ok(wanted)
    }

    async fn wanted_by_state(&mut self, state: &State) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        state.trees().for_each(|(_, tree)| self.want(&mut wanted, &tree.to_items()));
        self.want(&mut wanted, state.deletions().flat_map(Entry::items));
        self.want_kept(&mut wanted, state.refs("").map(|(_, kept)| kept).collect()).await;
        Ok(wanted)
    }

    async fn want_kept(&mut self, wanted: &mut Wanted, refs: Vec<&crate::Ref>) {
        for kept in refs {
            wanted.extend(kept.blobs.iter().chain(&kept.trees).map(|digest| (*digest, "data of a ref".into())));
            for list in &kept.trees {
                let list = self.from.blobs.get_bytes(list, "").await.unwrap_or_default();
                self.want(wanted, &serde_json::from_slice::<Vec<Item>>(&list).unwrap_or_default());
            }
        }
    }

    fn want<'i>(&mut self, wanted: &mut Wanted, items: impl IntoIterator<Item = &'i Item>) {
        for (item, digest) in items.into_iter().filter_map(|item| Some((item, Node::digest(item.node.as_ref()?)?))) {
            let path = printable(&item.path).into_owned();
            if self.from.stays_local(item) || self.once_local.contains(&digest) {
                self.done.kept_local.insert(path);
            } else {
                wanted.insert(digest, path);
            }
        }
    }

    /// Uploads those of `wanted` that the copy lacks.
    async fn upload(&mut self, wanted: &Wanted) -> Result<()> {
        let digests: Vec<_> = wanted.keys().filter(|digest| !self.withheld.contains(digest)).copied().collect();
        let missing = self.to.blobs.missing(&digests).await?;
        let (from, to, total) = (self.from, self.to, missing.len());
        let send = |digest: Digest| async move {
            let path = wanted.get(&digest).map_or("", String::as_str);
            let attempt = async {
                if let Content::Text(text) = from.content(&digest, path, None).await?
                    && let Some((_, shape)) = secrets::find_tokens(&text).next()
                {
                    from.notify(Event::Warning(format!(
                        "{path} seems to hold {shape}, and is uploaded; if so, redact blob {}",
                        digest.short()
                    )));
                }
                let gone = || Error::MissingBlob { digest, path: path.into() };
                to.blobs.put(&digest, from.blobs.get(&digest).await?.ok_or_else(gone)?).await
            };
            match attempt.await {
                // Holding back all later history would not bring that content back.
                Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. } | Error::WrongDigest(_)) => {
                    Ok(Some((digest, path)))
                }
                other => other.map(|()| None),
            }
        };
        let mut results = futures::stream::iter(missing).map(send).buffer_unordered(TRANSFERS).enumerate();
        while let Some((index, sent)) = results.next().await {
            match sent? {
                None => self.done.blobs += 1,
                Some((digest, path)) => {
                    self.done.lost.extend((!self.expected_gaps.contains(&digest)).then(|| path.into()))
                }
            }
            from.notify(Event::Progress { task: "uploading", done: index + 1, total });
        }
        to.blobs.flush().await
    }
}
