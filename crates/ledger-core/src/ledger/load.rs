//! Reads the state from checkpoint and log, and appends to the chain.

use std::ops::ControlFlow;

use bytes::Bytes;
use futures::TryStreamExt;

use super::Ledger;
use super::journal::JournalOutcome;
use super::memo::Decoded;
use crate::action::Meaning;
use crate::backend::{Access, Appended, BlobStoreExt, Guard, Line, Lookup, Position};
use crate::{Digest, Entry, Error, Event, Result, State};

const STATE_KEY: &str = "state";
/// Reading this much of the log costs less than writing the cache.
const UNCACHED_BYTES: usize = 16 << 10;
const RACES: usize = 1000;

/// The state, with the head that an append must expect.
pub(super) struct LoadedState {
    pub(super) state: State,
    head: Position,
    uncached_bytes: usize,
}

impl LoadedState {
    pub(super) fn replace(&mut self, state: State) {
        (self.state, self.uncached_bytes) = (state, usize::MAX);
    }
}

enum CatchUp {
    Done {
        state: State,
        last: Position,
        bytes_read: usize,
    },
    /// With the state as far as it got, which may hold what the log has lost.
    Failed(Option<State>),
}

/// Keeps other writers off the roots, and the collector off the blobs.
pub(super) struct Locks(#[allow(dead_code, reason = "kept for their drop")] [Guard; 2]);

impl Ledger {
    /// What the log says is in the roots now.
    pub async fn state(&self) -> Result<State> {
        Ok(self.load().await?.state)
    }

    /// Appends entries that the caller built, as one batch, and returns them as written.
    ///
    /// An empty `id`, `ts`, `host` or `batch` is filled in; `seq` and `prev` are always set.
    /// `contents` are stored first, under the guard that keeps the collector away. A blob that was
    /// put earlier is flushed too, but only the grace period has protected it.
    pub async fn append(&self, entries: Vec<Entry>, contents: Vec<Bytes>) -> Result<Vec<Entry>> {
        let (mut loaded, locks) = self.lock_and_load(Access::Capture).await?;
        for content in contents.into_iter().filter(|content| !loaded.state.is_redacted(&Digest::of(content))) {
            self.blobs.put_bytes(content).await?;
        }
        self.blobs.flush().await?;
        let entries = self.append_chained(&mut loaded, entries, &self.new_id()).await?;
        self.unlock_and_sweep(locks, &entries).await;
        Ok(entries)
    }

    /// Starts an operation that writes. The roots are always locked before the blobs.
    pub(super) async fn lock_and_load(&self, access: Access) -> Result<(LoadedState, Locks)> {
        match self.lock_and_settle_journal(access).await? {
            (loaded, locks, JournalOutcome::Settled) => Ok((loaded, locks)),
            (.., JournalOutcome::HalfRecovered) => Err(Error::Invalid(
                "a recovery into this store was interrupted before all of its history was here; run it again".into(),
            )),
        }
    }

    pub(super) async fn lock_and_settle_journal(&self, access: Access) -> Result<(LoadedState, Locks, JournalOutcome)> {
        if !self.enabled {
            return Err(Error::Disabled);
        }
        let locks = Locks([self.tree.lock().await?, self.blobs.guard(access).await?]);
        let mut loaded = self.load().await?;
        self.renew_note_of_last_line(&loaded.state).await?;
        let journal = self.settle_journal(&mut loaded).await?;
        Ok((loaded, locks, journal))
    }

    /// ThenAndNow an operation that may have pushed the log past a limit.
    pub(super) async fn unlock_and_sweep(&self, locks: Locks, appended: &[Entry]) {
        drop(locks);
        if let Some(first) = appended.first().and_then(|entry| entry.seq) {
            // A command never trims its own entries: they hold what it overwrote.
            self.clone().with_trim_limit(self.trim_limit.min(first - 1)).sweep_if_due().await;
        }
    }

    pub(super) async fn load(&self) -> Result<LoadedState> {
        // The head comes first: if more lines arrive meanwhile, an append loses its race and reloads.
        let head = self.log.head().await?;
        if let Some(decoded) = self.memo.at(head)
            && self.log_holds_last_line_of(&decoded).await?
        {
            return Ok(LoadedState { state: decoded.state, head, uncached_bytes: decoded.uncached_bytes });
        }
        let cached = self.cache.as_ref().and_then(|cache| State::from_cache(cache.get(STATE_KEY)?));
        let (state, last, uncached_bytes) = match self.catch_up(cached).await? {
            CatchUp::Done { state, last, bytes_read } => (state, Some(last), bytes_read),
            CatchUp::Failed(cached) => {
                let last_appended = self.last_appended();
                let mut last = None;
                let everything = |_: &Entry, line: &Line| {
                    last = Some(line.position);
                    ControlFlow::Continue(true)
                };
                let replayed = self.replay(everything).await?;
                (self.fullest_known_state(replayed, cached, last_appended).await?, last, usize::MAX)
            }
        };
        let mut loaded = LoadedState { state, head, uncached_bytes };
        // A ledger without a cache reads the whole log each time, and so notices any damage to it.
        if let Some(last_line) = last
            && self.cache.is_some()
        {
            if uncached_bytes > UNCACHED_BYTES {
                self.save_cache(&mut loaded, last_line);
            }
            let state = loaded.state.clone();
            self.memo.keep(Decoded { state, head, last_line, uncached_bytes: loaded.uncached_bytes });
        }
        Ok(loaded)
    }

    /// A log that was replaced, as from a backup, may have the same head and other lines.
    async fn log_holds_last_line_of(&self, decoded: &Decoded) -> Result<bool> {
        let line = self.log.oldest_first(decoded.last_line).try_next().await?;
        Ok(line.map(|line| Digest::of(line.bytes)) == decoded.state.hash)
    }

    /// The cached state plus the lines after it, if the log still holds the line it ended with.
    async fn catch_up(&self, cached: Option<(State, Position)>) -> Result<CatchUp> {
        let Some((mut state, mut last)) = cached else { return Ok(CatchUp::Failed(None)) };
        let mut lines = self.log.oldest_first(last);
        if lines.try_next().await?.map(|line| Digest::of(line.bytes)) != state.hash {
            return Ok(CatchUp::Failed(Some(state)));
        }
        let mut bytes_read = 0;
        while let Some(line) = lines.try_next().await? {
            if let Some(entry) = self.parse(&line).filter(|entry| entry.seq.is_some()) {
                // A trim may have overtaken this reader.
                if entry.seq != state.seq.checked_add(1) {
                    return Ok(CatchUp::Failed(Some(state)));
                }
                state.fold(&entry, &line.bytes);
                last = line.position;
                bytes_read += line.bytes.len();
            }
        }
        Ok(CatchUp::Done { state, last, bytes_read })
    }

    /// A malformed line is reported and hides no other.
    pub(super) fn parse(&self, line: &Line) -> Option<Entry> {
        if line.bytes.trim_ascii().is_empty() {
            return None;
        }
        let warn = |cause: &Error| {
            self.notify(Event::Warning(format!("malformed line at {}: {cause}", self.log.locate(line.position))));
        };
        Entry::parse(&line.bytes).inspect_err(warn).ok()
    }

    fn save_cache(&self, loaded: &mut LoadedState, last: Position) {
        if let Some(cache) = &self.cache
            && let Some(bytes) = loaded.state.to_cache(last)
        {
            cache.put(STATE_KEY, &bytes);
            loaded.uncached_bytes = 0;
        }
    }

    /// Fails if the log is plainly not writable.
    pub(super) async fn check_log_is_writable(&self, loaded: &LoadedState) -> Result<()> {
        self.log.append(loaded.head, &[]).await.map(|_| ())
    }

    /// Chains `entries` and makes them durable. Their blobs must be durable already.
    pub(super) async fn append_chained(
        &self,
        loaded: &mut LoadedState,
        entries: Vec<Entry>,
        batch: &str,
    ) -> Result<Vec<Entry>> {
        self.try_append_chained(loaded, entries, batch, RACES).await
    }

    pub(super) async fn try_append_chained(
        &self,
        loaded: &mut LoadedState,
        mut entries: Vec<Entry>,
        batch: &str,
        attempts: usize,
    ) -> Result<Vec<Entry>> {
        if entries.is_empty() {
            return Ok(entries);
        }
        self.stamp(&mut entries, batch);
        if let Some(lost) = self.detect_lost_end(self.last_appended(), &loaded.state).await?
            && self.log.head().await? == loaded.head
            && loaded.state.damage_record(&lost.hash).is_none()
            && entries.iter().all(|entry| entry.meaning() != Meaning::Repair)
        {
            self.note_lost_end(&lost);
        }
        for _ in 0..attempts {
            let lines = chain(&loaded.state, &mut entries)?;
            let Appended::Done(head) = self.log.append(loaded.head, &lines).await? else {
                *loaded = self.load().await?;
                continue;
            };
            loaded.head = head;
            // While the memo shares the state, folding an entry into it would copy all of it.
            self.memo.forget();
            for (entry, line) in entries.iter().zip(&lines) {
                loaded.state.fold(entry, line);
                loaded.uncached_bytes = loaded.uncached_bytes.saturating_add(line.len());
            }
            // Should the log lose this entry, a scan finds an edit again, but no deleted skill and no ref.
            if entries.iter().any(|entry| !entry.refs.is_empty() || entry.moves_a_skill()) {
                loaded.uncached_bytes = usize::MAX;
            }
            self.remember(loaded).await;
            return Ok(entries);
        }
        Err(Error::Changed("the log".into()))
    }

    /// Fills in what the builder of an entry left empty.
    pub(super) fn stamp(&self, entries: &mut [Entry], batch: &str) {
        let now = self.now().to_string();
        for entry in entries {
            if entry.id.as_str().is_empty() {
                entry.id = self.new_id().as_str().into();
            }
            for item in entry.before.iter_mut().chain(&mut entry.after) {
                item.local = item.node.as_ref().is_some_and(|node| node.digest().is_some()) && self.stays_local(item);
            }
            for (field, value) in [(&mut entry.ts, &*now), (&mut entry.host, &self.host), (&mut entry.batch, batch)] {
                if field.is_empty() {
                    *field = value.into();
                }
            }
        }
    }

    async fn remember(&self, loaded: &mut LoadedState) {
        self.note_last_line(&loaded.state);
        if self.cache.is_some()
            && loaded.uncached_bytes > UNCACHED_BYTES
            && let Ok(Some(last)) = self.log.newest_first(Lookup::All).try_next().await
            && Some(Digest::of(&last.bytes)) == loaded.state.hash
        {
            self.save_cache(loaded, last.position);
        }
    }
}

fn chain(state: &State, entries: &mut [Entry]) -> Result<Vec<Bytes>> {
    let (mut seq, mut prev) = (state.seq, state.hash);
    let link = |entry: &mut Entry| {
        seq = seq.checked_add(1).ok_or_else(|| Error::Damaged(format!("the log has an entry with seq {seq}")))?;
        (entry.seq, entry.prev) = (Some(seq), prev.map(|hash| hash.to_string()));
        let line = entry.to_line()?;
        prev = Some(Digest::of(&line));
        Ok(line.into())
    };
    entries.iter_mut().map(link).collect()
}
