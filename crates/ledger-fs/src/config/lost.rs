//! What the log still knows when `config.toml`, or a part of it, has been lost.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use ledger_core::backend::Position;
use ledger_core::memory::MemoryTree;
use ledger_core::{Entry, Ledger, RelPath, Result, State};

use super::Config;
use crate::cache::FsCache;
use crate::env::SystemEnv;
use crate::lock::Patience;
use crate::packs::Packs;
use crate::patterns::{LocalOnly, literal_pattern};
use crate::root::check_name;
use crate::storage::{Backends, Storage};
use crate::sys::shown;

/// A ledger with no roots, which writes nothing.
fn reader(storage: &Storage) -> Ledger {
    let cache = FsCache::new(&storage.folder).read_only();
    let Backends { blobs, log } = storage.backends(Patience::default(), cache.clone());
    Ledger::new(blobs, log, Arc::new(MemoryTree::default()), Arc::new(SystemEnv)).with_cache(Arc::new(cache))
}

pub(super) fn recorded_state(storage: &Storage) -> Result<State> {
    pollster::block_on(reader(storage).state())
}

/// The settings that have left a trace in the log.
#[derive(Default)]
struct LoggedSettings {
    host: Option<String>,
    local_only: BTreeSet<RelPath>,
}

async fn read_logged_settings(storage: &Storage) -> Result<LoggedSettings> {
    let ledger = reader(storage);
    let mut lines = ledger.log().oldest_first(Position::default());
    let mut logged = LoggedSettings::default();
    while let Some(line) = lines.try_next().await? {
        let Ok(entry) = Entry::parse(&line.bytes) else { continue };
        for item in entry.items() {
            if item.local
                && !entry.is_of_a_local_root()
                && let Ok(path) = RelPath::new(&item.path)
            {
                logged.local_only.insert(path);
            }
        }
        let is_written_here = entry.seq.is_some() && !entry.imported;
        if is_written_here && check_name(&entry.host).is_ok() {
            logged.host = Some(entry.host);
        }
    }
    Ok(logged)
}

impl Config {
    /// The config for a store that has history and has lost its own. Under it, nothing is trimmed,
    /// and no file that was kept local becomes fit for upload.
    pub(crate) fn in_place_of_lost(storage: &Storage, new_host: &str) -> Result<Self> {
        let logged = pollster::block_on(read_logged_settings(storage))?;
        let mut config = Self::new(storage, logged.host.as_deref().unwrap_or(new_host))?;
        config.set("max_log_bytes", &["0"])?;
        // A store without packs may be one that release 0.1.0 still has to open.
        if Packs::new(&storage.folder, Patience::default()).names()?.is_empty() {
            config.set("pack", &[])?;
        } else {
            config.use_newest_format();
        }

        let defaults = config.list("local_only");
        let local_by_default = LocalOnly::new(defaults.clone());
        let more: Vec<_> = logged
            .local_only
            .iter()
            .filter(|path| !local_by_default.contains(path))
            .map(|path| literal_pattern(&path.to_lossy()))
            .collect();
        if !more.is_empty() {
            let patterns: Vec<_> = defaults.iter().chain(&more).map(String::as_str).collect();
            config.set("local_only", &patterns)?;
        }
        config.warnings.push(format!(
            "{} was lost, and with it the roots' folders and every setting, such as `keep`, `max_log_bytes`, `ignore`, \
             `local_only` and the remote. Until they are set again, nothing is trimmed or uploaded. \
             Set `ignore` and `local_only` before the next record",
            shown(&storage.config_file())
        ));
        Ok(config)
    }
}
