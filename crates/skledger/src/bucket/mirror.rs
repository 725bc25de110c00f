//! Local copies of other hosts' streams, in `cache/`. Each visit fetches only what is new.

use std::path::PathBuf;
use std::sync::Arc;

use ledger_core::backend::{Cache, EntryLog, Position};
use ledger_core::memory::MemoryTree;
use ledger_core::{Digest, Ledger, Result};
use ledger_fs::sys::{self, input};
use ledger_fs::{FsCache, FsLog, Patience, Store, SystemEnv};
use ledger_objstore::Bucket;
use serde::{Deserialize, Serialize};

const NAME_FILE: &str = "name";
const PROGRESS_KEY: &str = "progress";

/// How far a mirror has come, and what must still be so for it to go on from there.
#[derive(Serialize, Deserialize)]
struct Progress {
    url: Option<String>,
    /// Where the stream began. A trim moves this.
    stream_start: u64,
    /// The size of the mirror's log. An interrupted fetch leaves another.
    mirror_bytes: u64,
    /// Where in the stream to go on.
    next: u64,
}

fn folder_of_mirrors(store: &Store) -> PathBuf {
    store.path().join("cache/hosts")
}

/// The hosts that have a mirror. `None` if none was ever fetched.
pub(crate) fn mirrored_hosts(store: &Store) -> Option<Vec<String>> {
    let mut hosts = Vec::new();
    for mirror in std::fs::read_dir(folder_of_mirrors(store)).ok()?.flatten() {
        if let Ok(name) = input::read_file(&mirror.path().join(NAME_FILE), input::SETTINGS_BYTES)
            && let Ok(name) = String::from_utf8(name)
        {
            hosts.push(name);
        }
    }
    Some(hosts)
}

/// The history of `host`, with its blobs in the bucket. If the bucket cannot be reached, it is as last fetched.
pub(crate) async fn mirror_of(store: &Store, bucket: &Bucket, host: &str) -> Result<Ledger> {
    // The name comes from the bucket, so it is not trusted as a path.
    let folder = folder_of_mirrors(store).join(Digest::of(host).short());
    let log = Arc::new(FsLog::new(&folder, Patience::default()));
    let cache = Arc::new(FsCache::new(&folder));
    let no_roots = Arc::new(MemoryTree::default());
    let mirror =
        Ledger::new(Arc::new(bucket.blobs()), log.clone(), no_roots, Arc::new(SystemEnv)).with_cache(cache.clone());
    if bucket.reach().await.is_err() {
        return Ok(mirror);
    }

    let _lock = store.lock("hosts")?;
    let stream = bucket.host_log(host);
    let url = store.config().text("remote.url");
    let stream_start = stream.start().await?.0;
    let mirror_bytes = log.size().await.ok();
    let saved = cache.get(PROGRESS_KEY).and_then(|bytes| serde_json::from_slice::<Progress>(&bytes).ok());
    let from = match saved {
        Some(saved)
            if saved.url == url && saved.stream_start == stream_start && Some(saved.mirror_bytes) == mirror_bytes =>
        {
            Position(saved.next)
        }
        _ => {
            let _ = std::fs::remove_dir_all(&folder);
            Position::default()
        }
    };
    tracing::debug!(host, from = from.0, "fetching a host's stream");
    let next = mirror.pull_log(&bucket.ledger(stream), from).await?.0;
    let progress = Progress { url, stream_start, mirror_bytes: log.size().await?, next };
    cache.put(PROGRESS_KEY, &serde_json::to_vec(&progress).unwrap_or_default());
    sys::overwrite(&folder.join(NAME_FILE), host.as_bytes())?;
    Ok(mirror)
}
