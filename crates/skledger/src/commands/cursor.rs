//! `log --cursor`: every entry that a cursor has not given yet.
//!
//! A cursor has the last line that it gave of each stream, and no time, so a host that syncs late loses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use ledger_core::backend::{Guard, Lookup};
use ledger_core::{Digest, Entry, EntryId, Error as CoreError, Filter};
use ledger_fs::sys::{self, input};
use serde::{Deserialize, Serialize};

use super::log::{FoundEntry, LogRequest};
use crate::bucket::has_remote;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::history::History;
use crate::wording::shown_path;

const LARGEST_CURSOR: u64 = 256 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// What it has passed over cannot be given later, so it serves one filter.
    filter: Vec<String>,
    streams: BTreeMap<String, Given>,
}

/// What has been given of one stream.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Given {
    /// All through this entry, whose line has the digest `line`.
    seq: u64,
    line: Option<Digest>,
    /// And these lines, which came after it while the stream was damaged, or are no part of the chain.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    also: BTreeSet<Digest>,
    /// The streams that have had copies of this host's entries, as a clone's or a recovered machine's has.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    copied_to: BTreeSet<String>,
    /// Whether it was read from this machine's own store.
    is_own: bool,
}

/// An entry, with the digest of its line.
type Line = (Digest, Entry);

/// The entries that a cursor has not given yet. Another call for the same store waits until this is dropped.
#[derive(Debug)]
#[must_use]
pub struct NewEntries {
    /// Oldest first. Each has the key `stream`, which says where it was found; its `host` is only what it claims.
    /// One from a stream that is damaged, or not signed to its end, has `stream_problem` too.
    pub entries: Vec<FoundEntry>,
    /// What the user should hear of, such as a damaged stream.
    pub warnings: Vec<String>,
    file: PathBuf,
    moved_cursor: Vec<u8>,
    lock: Guard,
    skledger: Skledger,
}

impl NewEntries {
    /// Moves the cursor past these entries. Call it once they are safely delivered: without it, they are given again.
    pub async fn confirm(self) -> Result<()> {
        let Self { file, moved_cursor, lock, skledger, .. } = self;
        let work = |_| async move {
            let _lock = lock;
            Ok(sys::replace_file(&file, &moved_cursor)?)
        };
        skledger.run("confirm", work).await
    }
}

impl Skledger {
    /// Every entry that passes `request` and that the cursor in `file` has not given yet, whatever the request's limit.
    /// A file that is absent or empty has given none.
    pub async fn log_since_cursor(&self, request: LogRequest, file: &Path) -> Result<NewEntries> {
        let file = file.to_owned();
        self.run_with_warnings("log_since_cursor", |this| read_on(this, request, file), |new| &mut new.warnings).await
    }
}

async fn read_on(this: Skledger, request: LogRequest, file: PathBuf) -> Result<NewEntries> {
    let file = std::path::absolute(&file).map_err(|cause| Error::io(format!("find {}", shown_path(&file)), cause))?;
    let lock = this.store()?.lock("cursor")?;
    let old = Cursor::read(&file, filter_in_words(&request))?;
    let (store, mut histories, filter) = request.resolve(&this).await?;
    let own_host = store.config().host();
    if let Some(index) = histories.iter().position(History::is_own)
        && has_remote(&store)
        && histories[index].ledger().trimmed_through().await? > old.streams.get(&own_host).map_or(0, |given| given.seq)
    {
        // The bucket may still have what the store has trimmed.
        match this.histories_in_bucket(&store, &own_host).await {
            Ok(mut in_bucket) => histories.insert(index, in_bucket.remove(0)),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }

    let mut cursor = Cursor { filter: old.filter.clone(), streams: old.streams.clone() };
    let mut new = Vec::new();
    for history in &histories {
        let given = cursor.streams.entry(history.host().into()).or_default();
        let mut lines = given.move_on(&this, history).await?;
        for host in BTreeSet::from_iter(lines.iter().map(|(_, entry)| &entry.host)) {
            if host != history.host() {
                cursor.streams.entry(host.clone()).or_default().copied_to.insert(history.host().into());
            }
        }
        old.drop_those_given_elsewhere(&mut lines, history, &histories).await?;
        if !cursor.filter.is_empty() {
            keep_those_that_pass(&mut lines, history, &filter).await?;
        }
        new.push((history, lines));
    }
    let moved_cursor = serde_json::to_vec(&cursor).unwrap_or_default();
    Ok(NewEntries { entries: merge(new), warnings: Vec::new(), file, moved_cursor, lock, skledger: this })
}

fn filter_in_words(request: &LogRequest) -> Vec<String> {
    let filters = [
        ("--skill", request.skill.clone()),
        ("--root", request.root.clone()),
        ("--path", request.path.as_ref().map(|path| path.display().to_string())),
        ("--actor", request.actor.as_ref().map(ToString::to_string)),
        ("--agent", request.agent.clone()),
        ("--action", request.action.clone()),
        ("--session", request.session.clone()),
        ("--batch", request.batch.clone()),
        ("--since", request.since.clone()),
        ("--until", request.until.clone()),
        ("--before", request.before.clone()),
        (if request.ignore_case { "-i --grep" } else { "--grep" }, request.grep.clone()),
    ];
    filters.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value?))).collect()
}

impl Cursor {
    fn read(file: &Path, filter: Vec<String>) -> Result<Self> {
        let name = shown_path(file);
        let json = match input::read_file(file, LARGEST_CURSOR) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|cause| Error::io(format!("read {name}"), cause))?,
        };
        if json.trim_ascii().is_empty() {
            return Ok(Self { filter, ..Self::default() });
        }
        let cursor: Self = serde_json::from_slice(&json).map_err(|_| {
            Error::invalid(format!("{name} is not a cursor, and is left as it is"))
                .with_hint("a new file starts from the first entry")
        })?;
        if cursor.filter != filter {
            let before = if cursor.filter.is_empty() { "no filter".into() } else { cursor.filter.join(" ") };
            return Err(Error::usage(format!("{name} has been used with {before}"))
                .with_hint("keep one cursor for each filter"));
        }
        Ok(cursor)
    }

    /// A clone's stream, a recovered machine's and a renamed host's repeat lines that another stream has given.
    async fn drop_those_given_elsewhere(
        &self,
        lines: &mut Vec<Line>,
        history: &History,
        all: &[History],
    ) -> Result<()> {
        let mut related: BTreeSet<&str> = lines.iter().map(|(_, entry)| entry.host.as_str()).collect();
        for host in related.clone() {
            related.extend(self.streams.get(host).into_iter().flat_map(|given| &given.copied_to).map(String::as_str));
        }
        related.remove(history.host());
        let oldest = lines.iter().filter_map(|(_, entry)| entry.seq).min().unwrap_or(0);
        let mut given_elsewhere = BTreeSet::new();
        for (host, given) in related.into_iter().filter_map(|host| self.streams.get_key_value(host)) {
            given_elsewhere.extend(&given.also);
            // This store has given its lines under an earlier id, whose stream may never have got them.
            if given.is_own
                && let Some(last) = lines.iter().position(|(digest, _)| Some(*digest) == given.line)
            {
                given_elsewhere.extend(lines[..=last].iter().map(|(digest, _)| *digest));
            }
            if let Some(other) = all.iter().find(|other| other.host() == host && !other.is_damaged()) {
                given_elsewhere.extend(given.lines_back_to(oldest, other).await?);
            }
        }
        lines.retain(|(digest, _)| !given_elsewhere.contains(digest));
        Ok(())
    }
}

impl Given {
    /// The lines of `history` that are new, oldest first. They count as given from here on.
    async fn move_on(&mut self, this: &Skledger, history: &History) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        let mut has_found_the_last = self.line.is_none();
        let mut newest_first = history.ledger().log().newest_first(Lookup::All);
        while let Some(line) = newest_first.try_next().await? {
            let digest = Digest::of(&line.bytes);
            if Some(digest) == self.line {
                has_found_the_last = true;
                break;
            }
            lines.extend(Entry::parse(&line.bytes).ok().map(|entry| (digest, entry)));
        }
        lines.reverse();

        let host = history.host();
        let trimmed_through = history.ledger().trimmed_through().await.unwrap_or(0);
        if history.is_damaged() {
            // What a repair brings back has to be given still, so the cursor does not move past the damage.
            lines.retain(|(digest, entry)| {
                (has_found_the_last || entry.seq > Some(self.seq)) && !self.also.contains(digest)
            });
            self.also.extend(lines.iter().map(|(digest, _)| *digest));
            return Ok(lines);
        }
        if trimmed_through > self.seq {
            this.warn(format!(
                "the entries of {host} from seq {} through {trimmed_through} were trimmed before this cursor gave them",
                self.seq + 1
            ));
            self.seq = trimmed_through;
            self.line = None;
        } else if !has_found_the_last && trimmed_through < self.seq && !lines.is_empty() {
            this.warn(format!(
                "the history of {host} no longer has the last entry that this cursor gave, so all of it is given again"
            ));
        }
        let given_before = std::mem::take(&mut self.also);
        let last_chained = lines.iter().rposition(|(_, entry)| entry.seq.is_some());
        if let Some((digest, entry)) = last_chained.map(|index| &lines[index]) {
            self.seq = entry.seq.unwrap_or_default();
            self.line = Some(*digest);
        }
        self.also = lines[last_chained.map_or(0, |index| index + 1)..].iter().map(|(digest, _)| *digest).collect();
        self.is_own = history.is_own();
        lines.retain(|(digest, _)| !given_before.contains(digest));
        Ok(lines)
    }

    /// The digests of the lines of `history` that were given, from the entry `oldest` on.
    async fn lines_back_to(&self, oldest: u64, history: &History) -> Result<Vec<Digest>> {
        let mut digests = Vec::new();
        let mut newest_first = history.ledger().log().newest_first(Lookup::All);
        while let Some(line) = newest_first.try_next().await? {
            if Entry::parse(&line.bytes).is_ok_and(|entry| entry.seq.is_some_and(|seq| seq < oldest)) {
                break;
            }
            let digest = Digest::of(&line.bytes);
            if !digests.is_empty() || Some(digest) == self.line {
                digests.push(digest);
            }
        }
        Ok(digests)
    }
}

async fn keep_those_that_pass(lines: &mut Vec<Line>, history: &History, filter: &Filter) -> Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let oldest = lines.iter().map(|(_, entry)| entry.seq).min().flatten();
    let mut passing = BTreeSet::<EntryId>::new();
    match history.ledger().history(filter.clone()).await {
        Ok(mut entries) => {
            while let Some(entry) = entries.try_next().await? {
                if entry.seq.is_some() && entry.seq < oldest && !history.is_damaged() {
                    break;
                }
                passing.insert(entry.id);
            }
        }
        // This host has never had the skill or the root that the filter names.
        Err(CoreError::NotFound { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    lines.retain(|(_, entry)| passing.contains(&entry.id));
    Ok(())
}

/// Hosts share no order but the clock. Each stream's own entries keep theirs, and a line that several have comes once.
fn merge(streams: Vec<(&History, Vec<Line>)>) -> Vec<FoundEntry> {
    let mut originals = BTreeSet::new();
    for (history, lines) in &streams {
        originals.extend(lines.iter().filter(|(_, entry)| entry.host == history.host()).map(|(digest, _)| *digest));
    }
    let mut seen = BTreeSet::new();
    let mut timed = Vec::new();
    for (history, lines) in streams {
        // An entry is sorted by the latest time so far, so that a clock that jumped reorders nothing.
        let mut latest = None;
        for (digest, mut entry) in lines {
            latest = latest.max(entry.time());
            let is_a_copy = entry.host != history.host() && originals.contains(&digest);
            if !is_a_copy && seen.insert(digest) {
                entry.extra.insert("stream".into(), history.host().into());
                if let Some(problem) = history.problem() {
                    entry.extra.insert("stream_problem".into(), problem.into());
                }
                timed.push((latest, FoundEntry { entry, history: history.clone() }));
            }
        }
    }
    timed.sort_by_key(|(time, _)| *time);
    timed.into_iter().map(|(_, found)| found).collect()
}
