//! What the log still knows when `config.toml`, or a part of it, has been lost.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use futures::{FutureExt, TryStreamExt};
use ledger_core::backend::{EntryLog, Position};
use ledger_core::memory::MemoryTree;
use ledger_core::{Entry, Error, Ledger, RelPath, Result, State};

use super::{Config, FILE, check_name};
use crate::sys::shown;
use crate::tree::ignore::lazy_test;
use crate::{FsBlobs, FsCache, FsLog, Patience, SystemEnv};

/// The local backends do their work at the first poll, so their futures need no executor.
fn finish<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    work.now_or_never().unwrap_or_else(|| Err(Error::Changed("the log".into())))
}

pub(super) fn recorded_state(store: &Path) -> Result<State> {
    let blobs = Arc::new(FsBlobs::new(store, Patience::default()));
    let log = Arc::new(FsLog::new(store, Patience::default()));
    let cache = Arc::new(FsCache::new(store).read_only());
    let ledger = Ledger::new(blobs, log, Arc::new(MemoryTree::default()), Arc::new(SystemEnv)).with_cache(cache);
    finish(ledger.state())
}

/// The settings that have left a trace in the log.
#[derive(Default)]
struct Traces {
    host: Option<String>,
    local_only: BTreeSet<RelPath>,
}

async fn read_traces(store: &Path) -> Result<Traces> {
    let log = FsLog::new(store, Patience::default());
    let mut lines = log.oldest_first(Position::default());
    let mut traces = Traces::default();
    while let Some(line) = lines.try_next().await? {
        let Ok(entry) = Entry::parse(&line.bytes) else { continue };
        for item in entry.items().filter(|item| item.local) {
            traces.local_only.extend(RelPath::new(&item.path));
        }
        if entry.seq.is_some() && !entry.imported && check_name(&entry.host).is_ok() {
            traces.host = Some(entry.host);
        }
    }
    Ok(traces)
}

/// The pattern that matches `path` alone.
fn literal_pattern(path: &RelPath) -> String {
    let mut pattern = String::from("/");
    for c in path.to_lossy().chars() {
        if r"\*?[]{} ".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

impl Config {
    /// The config for a store that has history and has lost its own. Under it, nothing is trimmed,
    /// and no file that was kept local becomes fit for upload.
    pub(crate) fn in_place_of_lost(store: &Path, new_host: &str) -> Result<Self> {
        let traces = finish(read_traces(store))?;
        let mut config = Self::new(store, traces.host.as_deref().unwrap_or(new_host))?;
        config.set("max_log_bytes", &["0"])?;

        let defaults = config.list("local_only");
        let is_local_by_default = lazy_test(defaults.clone());
        let more: Vec<_> =
            traces.local_only.iter().filter(|path| !is_local_by_default(path)).map(literal_pattern).collect();
        if !more.is_empty() {
            let patterns: Vec<_> = defaults.iter().chain(&more).map(String::as_str).collect();
            config.set("local_only", &patterns)?;
        }
        config.warnings.push(format!(
            "{} was lost, and with it the roots' folders and every setting, such as `keep`, `max_log_bytes`, `ignore`, \
             `local_only` and the remote. Until they are set again, nothing is trimmed or uploaded. \
             Set `ignore` and `local_only` before the next record",
            shown(&store.join(FILE))
        ));
        Ok(config)
    }
}
