//! Works out the state, from the quickest source that the log bears out: the memo in memory, the cache, or else the
//! checkpoint and every line after it.

use futures::TryStreamExt;
use tracing::debug;

use super::Ledger;
use super::memo::Decoded;
use super::replay::ReplayStep;
use super::salvage::Salvage;
use crate::backend::{Line, Lookup, Position};
use crate::{Digest, Entry, Event, Result, State};

const STATE_KEY: &str = "state";
/// Reading this much of the log costs less than writing the cache.
const MAX_UNCACHED_BYTES: usize = 16 << 10;

/// The state, with the head that an append must expect.
pub(super) struct LoadedState {
    pub(super) state: State,
    pub(super) head: Position,
    /// How much of the log a reader has to fold on top of the cached state.
    uncached_bytes: usize,
    /// Set when the cache is to be written at the next chance, however little it lacks.
    must_be_cached: bool,
    /// Whether the state holds more than the log gives, or may.
    is_salvaged: bool,
}

impl LoadedState {
    fn is_cache_due(&self) -> bool {
        self.must_be_cached || self.uncached_bytes > MAX_UNCACHED_BYTES
    }

    pub(super) fn replace(&mut self, state: State) {
        self.state = state;
        self.is_salvaged = true;
        self.must_be_cached = true;
    }

    /// Takes in an entry that was just appended as `line`.
    pub(super) fn fold(&mut self, entry: &Entry, line: &[u8]) {
        self.state.fold(entry, line);
        self.uncached_bytes = self.uncached_bytes.saturating_add(line.len());
        // If the log loses this entry, a scan can find an edit again, but only the cache would know of
        // a deleted skill or a ref.
        if !entry.refs.is_empty() || entry.moves_a_skill() {
            self.must_be_cached = true;
        }
    }
}

/// How bringing the cached state up to date went.
enum CatchUp {
    Done {
        state: State,
        /// Where the line with the hash of `state` stands.
        last_line: Position,
        bytes_read: usize,
    },
    /// With the state as far as it got, which may hold what the log has lost.
    Failed(Option<State>),
}

impl Ledger {
    /// What the log says is in the roots now.
    pub async fn state(&self) -> Result<State> {
        Ok(self.load().await?.state)
    }

    pub(super) async fn load(&self) -> Result<LoadedState> {
        // The head comes first: if more lines arrive meanwhile, an append loses its race and reloads.
        let head = self.log.head().await?;
        // If the cache's note of a loss was deleted or never saved, only reading the whole log finds that loss again.
        if let Some(decoded) = self.memo.at(head)
            && (!decoded.needs_loss_note || self.has_loss_note())
            && self.log_holds_last_line_of(&decoded).await?
        {
            debug!(seq = decoded.state.seq, "loaded the state from memory");
            let Decoded { state, uncached_bytes, needs_loss_note, .. } = decoded;
            return Ok(LoadedState {
                state,
                head,
                uncached_bytes,
                must_be_cached: false,
                is_salvaged: needs_loss_note,
            });
        }
        let cached = self.cache.as_ref().and_then(|cache| State::from_cache(cache.get(STATE_KEY)?));
        let mut found_a_loss = false;
        let (mut loaded, last_line) = match self.catch_up(cached).await? {
            CatchUp::Done { state, last_line, bytes_read } => {
                debug!(seq = state.seq, bytes_read, "loaded the state from the cache and the end of the log");
                (
                    LoadedState { state, head, uncached_bytes: bytes_read, must_be_cached: false, is_salvaged: false },
                    Some(last_line),
                )
            }
            CatchUp::Failed(cached) => {
                let (salvage, last_line) = self.read_whole_log(cached).await?;
                found_a_loss = matches!(salvage, Salvage::FullestKnown(_));
                let (Salvage::LogIsWhole(state) | Salvage::FullestKnown(state)) = salvage;
                debug!(seq = state.seq, "loaded the state from the whole log");
                (
                    LoadedState { state, head, uncached_bytes: 0, must_be_cached: true, is_salvaged: found_a_loss },
                    last_line,
                )
            }
        };
        // A ledger without a cache reads the whole log each time, and so notices any damage to it.
        if let Some(last_line) = last_line
            && self.cache.is_some()
        {
            if loaded.is_cache_due() {
                self.save_cache(&mut loaded, last_line);
            }
            let state = loaded.state.clone();
            let needs_loss_note = found_a_loss || self.has_loss_note();
            self.memo.keep(Decoded { state, head, last_line, uncached_bytes: loaded.uncached_bytes, needs_loss_note });
        }
        Ok(loaded)
    }

    /// The state, and where its last line stands. `cached` is used only if the log turns out to have lost entries.
    async fn read_whole_log(&self, cached: Option<State>) -> Result<(Salvage, Option<Position>)> {
        let last_appended = self.last_appended();
        let mut last_line = None;
        let fold_everything = |_: &Entry, line: &Line| {
            last_line = Some(line.position);
            ReplayStep::Fold
        };
        let replayed = self.replay(fold_everything).await?;
        Ok((self.salvage(replayed, cached, last_appended).await?, last_line))
    }

    /// A log that was replaced, as from a backup, may have the same head and other lines.
    async fn log_holds_last_line_of(&self, decoded: &Decoded) -> Result<bool> {
        let line = self.log.oldest_first(decoded.last_line).try_next().await?;
        Ok(line.map(|line| Digest::of(line.bytes)) == decoded.state.hash)
    }

    /// The cached state plus the lines after it, if the log still holds the line it ended with.
    async fn catch_up(&self, cached: Option<(State, Position)>) -> Result<CatchUp> {
        let Some((mut state, mut last_line)) = cached else { return Ok(CatchUp::Failed(None)) };
        let mut lines = self.log.oldest_first(last_line);
        if lines.try_next().await?.map(|line| Digest::of(line.bytes)) != state.hash {
            return Ok(CatchUp::Failed(Some(state)));
        }
        let mut bytes_read = 0;
        while let Some(line) = lines.try_next().await? {
            if let Some(entry) = self.parse(&line).filter(|entry| entry.seq.is_some()) {
                // A gap here may be a trim that has overtaken this reader.
                if entry.seq != state.seq.checked_add(1) {
                    return Ok(CatchUp::Failed(Some(state)));
                }
                state.fold(&entry, &line.bytes);
                last_line = line.position;
                bytes_read += line.bytes.len();
            }
        }
        Ok(CatchUp::Done { state, last_line, bytes_read })
    }

    /// Reads a line as an entry. A malformed line is reported, and hides no other.
    pub(super) fn parse(&self, line: &Line) -> Option<Entry> {
        if line.bytes.trim_ascii().is_empty() {
            return None;
        }
        match Entry::parse(&line.bytes) {
            Ok(entry) => Some(entry),
            Err(cause) => {
                self.notify(Event::Warning(format!("malformed line at {}: {cause}", self.log.locate(line.position))));
                None
            }
        }
    }

    /// After an append, which has had to drop the memo.
    pub(super) async fn remember(&self, loaded: &mut LoadedState) {
        let Some(last_line) = self.last_line_if_ours(loaded).await else { return };
        if loaded.is_cache_due() {
            self.save_cache(loaded, last_line);
        }
        if !loaded.is_salvaged {
            let LoadedState { head, uncached_bytes, .. } = *loaded;
            let needs_loss_note = self.has_loss_note();
            self.memo.keep(Decoded { state: loaded.state.clone(), head, last_line, uncached_bytes, needs_loss_note });
        }
    }

    /// Folding even one entry decodes its root's tree. Most scans find nothing, so the first of those spares the others that.
    pub(super) async fn save_cache_while_idle(&self, loaded: &mut LoadedState) {
        if loaded.uncached_bytes > 0
            && let Some(last_line) = self.last_line_if_ours(loaded).await
        {
            self.save_cache(loaded, last_line);
            self.memo.forget();
        }
    }

    /// Where the log's last line stands. `None` if another writer's has become the last meanwhile, or if there is no cache.
    async fn last_line_if_ours(&self, loaded: &LoadedState) -> Option<Position> {
        self.cache.as_ref()?;
        let line = self.log.newest_first(Lookup::All).try_next().await.ok()??;
        if Some(Digest::of(&line.bytes)) == loaded.state.hash { Some(line.position) } else { None }
    }

    fn save_cache(&self, loaded: &mut LoadedState, last_line: Position) {
        if let Some(cache) = &self.cache
            && let Some(bytes) = loaded.state.to_cache(last_line)
        {
            cache.put(STATE_KEY, &bytes);
            loaded.uncached_bytes = 0;
            loaded.must_be_cached = false;
        }
    }
}
