//! Copies blobs, then entries, to another ledger's backends.
//!
//! A collector may be at work there. So blobs are checked just before their entries are committed
//! and again afterwards, and only then do the entries count as synced.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::Ledger;
use super::gitignore::Exclusions;
use super::replay::ReplayStep;
use crate::backend::{Appended, BlobStoreExt, Lookup, Position};
use crate::loss::DAMAGE;
use crate::{Content, Digest, Entry, Error, Event, Item, Ref, Result, State, printable, secrets};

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

/// Blobs to have in the copy, each with a path that it holds.
type Wanted = BTreeMap<Digest, String>;

struct Push<'a> {
    from: &'a Ledger,
    to: &'a Ledger,
    /// The present state, which says which roots stay local.
    state: &'a State,
    /// Redacted here or elsewhere.
    withheld: BTreeSet<Digest>,
    /// Blobs that another writer's history named and never brought. Their absence is not reported.
    expected_gaps: BTreeSet<Digest>,
    /// Whether a repair has recorded a gap in our log.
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
            has_lost_entries: state.last_repaired_gap_after().is_some(),
            once_local: BTreeSet::new(),
            exclusions: BTreeMap::new(),
            sent_though_gitignored: BTreeSet::new(),
            absent: Wanted::new(),
            pushed: Pushed::default(),
        };
        let had_begun = mark.begun;
        if push.has_lost_entries && (!had_begun || state.seq > mark.seq) {
            push.once_local = self.contents_marked_local(&state).await?;
        }
        if !had_begun || state.seq > mark.seq {
            for (root, _) in Vec::from_iter(state.trees()) {
                push.exclusions.insert(root.into(), self.present_exclusions(&state, root).await);
            }
        }
        if !had_begun {
            push.begin(mark).await?;
            save(mark)?;
        }
        let mut pending = if state.seq > mark.seq { self.lines_after(mark.seq).await? } else { Vec::new() };
        let next_seq = pending.first().and_then(|line| Entry::parse(line).ok()?.seq);
        let has_a_gap = state.seq > mark.seq && next_seq != mark.seq.checked_add(1);
        let has_lost_the_mark = has_a_gap && !self.still_reaches(mark.seq).await?;
        if had_begun && (has_lost_the_mark || mark.is_contradicted_by(&state, pending.first())) {
            push.pushed.diverged = true;
        }
        while !pending.is_empty() && !push.pushed.diverged {
            let sent = push.send(mark, &pending, lines_that_fit_a_batch(&pending)).await?;
            debug!(entries = sent, through_seq = mark.seq, diverged = push.pushed.diverged, "pushed");
            save(mark)?;
            pending.drain(..sent);
        }
        if let Some(first) = push.sent_though_gitignored.first() {
            self.notify(Event::Warning(format!(
                "{} file(s) that a skill's .gitignore excludes are uploaded, such as {first}; the setting `gitignore` keeps them here",
                push.sent_though_gitignored.len()
            )));
        }
        if !push.absent.is_empty() {
            // What only a ref named that is gone again, such as a deleted snapshot, was rightly collected.
            let needed = self.survey().await?.uses;
            push.absent.retain(|digest, _| needed.contains_key(digest));
            push.pushed.lost.extend(push.absent.into_values());
        }
        Ok(push.pushed)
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

    async fn contents_marked_local(&self, state: &State) -> Result<BTreeSet<Digest>> {
        let marked = |entry: &Entry| -> Vec<Digest> {
            if entry.is_of_a_local_root() {
                return Vec::new();
            }
            entry.items().filter(|item| item.local).filter_map(Item::digest).collect()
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

    async fn wanted_by_lines(&mut self, lines: &[Bytes]) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        for line in lines {
            let entry = Entry::parse(line)?;
            // Another writer's history may have come with gaps.
            if entry.imported {
                let named: Vec<_> = entry.items().filter_map(Item::digest).collect();
                self.expected_gaps.extend(self.from.blobs.missing(&named).await?);
            }
            // The contents in `before` were sent with an earlier entry of ours, unless that one is lost.
            let wants_all = entry.imported || self.has_lost_entries;
            let earlier = entry.before.iter().filter(|item| item.filled || wants_all);
            // The skill may have gone or moved since, and the entry be older than the setting.
            let rules = self.from.exclusions_among(&entry.after).await;
            self.want_of_entry(&mut wanted, &entry, earlier.chain(&entry.after), &rules);
            for deletion in entry.carried().unwrap_or_default().deleted {
                let rules = self.from.exclusions_among(&deletion.before).await;
                self.want_of_entry(&mut wanted, &deletion, deletion.items(), &rules);
            }
            for (name, value) in &entry.refs {
                if let Some(value) = value {
                    self.want_blobs_of_ref(&mut wanted, name, value).await;
                }
            }
        }
        Ok(wanted)
    }

    async fn wanted_by_state(&mut self, state: &State) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        // `state` may be a checkpoint from when a root was local. Its trees bear no marks that would say so.
        for (root, tree) in Vec::from_iter(state.trees().filter(|(root, _)| !state.is_local_root(root))) {
            let rules = self.from.exclusions_in(tree).await;
            self.want_of_root(&mut wanted, root, &tree.to_items(), &rules);
        }
        for deletion in Vec::from_iter(state.deletions()) {
            let rules = self.from.exclusions_among(&deletion.before).await;
            self.want_of_entry(&mut wanted, deletion, deletion.items(), &rules);
        }
        for (name, value) in Vec::from_iter(state.refs("")) {
            self.want_blobs_of_ref(&mut wanted, name, value).await;
        }
        Ok(wanted)
    }

    async fn want_blobs_of_ref(&mut self, wanted: &mut Wanted, name: &str, value: &Ref) {
        let as_data = |digest: &Digest| (*digest, "data of a ref".into());
        match name.strip_prefix(DAMAGE).and_then(|key| key.parse().ok()) {
            Some(line) => self.want_blobs_of_damaged_line(wanted, line, value).await,
            None => wanted.extend(value.blobs.iter().map(as_data)),
        }
        wanted.extend(value.trees.iter().map(as_data));
        for list in &value.trees {
            if self.state.local_root_of_list(name, value, list).is_none() {
                let list = self.from.blobs.get_bytes(list, "").await.unwrap_or_default();
                let items = serde_json::from_slice::<Vec<Item>>(&list).unwrap_or_default();
                let rules = self.from.exclusions_among(&items).await;
                // A list marks only the files of a root that was local then.
                self.want(wanted, None, items.iter().filter(|item| !item.local), &rules);
            }
        }
    }

    /// The ref keeps every blob that the line names, secrets too. Only those go whose items are whole enough to tell.
    async fn want_blobs_of_damaged_line(&mut self, wanted: &mut Wanted, line: Digest, value: &Ref) {
        if !value.blobs.contains(&line) {
            return;
        }
        wanted.insert(line, "a damaged line".into());
        let bytes = self.from.blobs.get_bytes(&line, "").await.unwrap_or_default();
        let item_at =
            |start: usize| serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<Item>().next()?.ok();
        let mut items: Vec<_> = memchr::memmem::find_iter(&bytes, r#"{"path""#).filter_map(item_at).collect();
        items.retain(|item| !item.local && item.digest().is_some_and(|digest| value.blobs.contains(&digest)));
        let rules = self.from.exclusions_among(&items).await;
        self.want(wanted, None, &items, &rules);
    }

    fn want_of_entry<'i>(
        &mut self,
        wanted: &mut Wanted,
        entry: &Entry,
        items: impl IntoIterator<Item = &'i Item>,
        rules: &Exclusions,
    ) {
        if !entry.is_of_a_local_root() {
            self.want_of_root(wanted, &entry.root, items, rules);
        }
    }

    /// Nothing of a local root is wanted. Its files are no secrets, so they are not named as kept local either.
    fn want_of_root<'i>(
        &mut self,
        wanted: &mut Wanted,
        root: &str,
        items: impl IntoIterator<Item = &'i Item>,
        rules: &Exclusions,
    ) {
        if !self.state.is_local_root(root) {
            self.want(wanted, Some(root), items, rules);
        }
    }

    /// Adds the contents of `items` to `wanted`, but for those of secrets, and those that `rules` or the present rules of
    /// `root` exclude. Without a `root`, they may be of any.
    fn want<'i>(
        &mut self,
        wanted: &mut Wanted,
        root: Option<&str>,
        items: impl IntoIterator<Item = &'i Item>,
        rules: &Exclusions,
    ) {
        let of_root = self.exclusions.iter().filter(|(name, _)| root.is_none_or(|root| root == *name));
        let all_rules: Vec<_> = of_root.map(|(_, rules)| rules).chain([rules]).collect();
        for item in items {
            let Some(digest) = item.digest() else { continue };
            let path = printable(&item.path).into_owned();
            let is_gitignored = all_rules.iter().any(|rules| rules.excludes_item(item));
            if is_gitignored && (item.local || self.from.keeps_gitignored_local()) {
                self.pushed.gitignored.insert(path);
            } else if self.from.stays_local(item) || self.once_local.contains(&digest) {
                self.pushed.kept_local.insert(path);
            } else {
                if is_gitignored && all_rules.iter().all(|rules| rules.unreadable.is_empty()) {
                    self.sent_though_gitignored.insert(path.clone());
                }
                wanted.insert(digest, path);
            }
        }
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
