//! The configured bucket, and the local copies of other hosts' streams.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ledger_core::backend::{Cache, EntryLog, Position};
use ledger_core::memory::MemoryTree;
use ledger_core::{Digest, Error, Ledger, Mark, Report, Result};
use ledger_fs::sys::input;
use ledger_fs::{Config, FsCache, FsLog, Patience, Store, SystemEnv};
use ledger_objstore::{Bucket, Connection, HostReport, SyncState, Synced};

use crate::failure::{Failure, Outcome};
use crate::ui::Notices;

pub(crate) fn connection(config: &Config) -> Option<Connection> {
    let mut connection = Connection::default();
    (connection.url, connection.endpoint, connection.profile) =
        (config.text("remote.url")?, config.text("remote.endpoint"), config.text("remote.profile"));
    (connection.allow_http, connection.instance_role) =
        (config.is_on("remote.allow_http"), config.is_on("remote.instance_role"));
    connection.variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect();
    Some(connection)
}

/// No runtime is started and no certificate is read until the bucket is used, by the thread that uses it.
pub(crate) fn connect(connection: Connection) -> Bucket {
    static RUNTIME: OnceLock<std::io::Result<tokio::runtime::Runtime>> = OnceLock::new();
    let open = move || {
        let runtime =
            RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());
        let runtime =
            runtime.as_ref().map_err(|cause| Error::backend("start the network runtime", cause.to_string()))?;
        if tokio::runtime::Handle::try_current().is_err() {
            std::mem::forget(runtime.enter());
        }
        connection.open()
    };
    Bucket::lazy(open, Arc::new(SystemEnv))
}

pub(crate) fn bucket(store: &Store) -> Outcome<Bucket> {
    let none = || Failure::new("no remote is set").hint("`skledger remote set s3://BUCKET/PREFIX` sets one");
    connection(store.config()).map(connect).ok_or_else(none)
}

/// `ledger`, fetching from the bucket the blobs that are not here.
pub(crate) fn with_fallback(store: &Store, ledger: Ledger, keep: bool) -> Ledger {
    match bucket(store) {
        Ok(bucket) => ledger.with_fallback(Arc::new(bucket.blobs()), keep),
        Err(_) => ledger,
    }
}

pub(crate) fn sync_state(store: &Store) -> SyncState {
    store.sync_state().and_then(|state| serde_json::from_value(state).ok()).unwrap_or_default()
}

pub(crate) fn save_sync_state(store: &Store, state: &SyncState) -> Result<()> {
    store.save_sync_state(&serde_json::to_value(state).unwrap_or_default())
}

/// Syncs, and goes on under a new host id if a clone of this machine has taken ours.
pub(crate) async fn sync(store: &mut Store, notices: &Notices) -> Outcome<Synced> {
    let (bucket, _lock) = (bucket(store)?, store.lock("sync")?);
    let (ledger, mut state) = (store.ledger()?, sync_state(store));
    let first =
        bucket.sync(&ledger, &store.config().host(), &mut state, &|state| save_sync_state(store, state)).await?;
    if !first.pushed.diverged {
        return Ok(first);
    }
    let (old, new) = (store.config().host(), Store::new_host_id());
    store.edit(|config| config.set("host", &[&new]))?;
    notices.warn(&format!("another machine, probably a clone of this one, also syncs as {old}, or this store has lost entries that it had synced; this one goes on as {new}, and both histories are kept"));
    let mut second = bucket.sync(&ledger, &new, &mut state, &|state| save_sync_state(store, state)).await?;
    second.pushed.blobs += first.pushed.blobs;
    second.redactions += first.redactions;
    Ok(second)
}

/// Checks the bucket. To repair it, everything here is offered to it again.
pub(crate) async fn verify(store: &mut Store, repair: bool, notices: &Notices) -> Outcome<Report> {
    let (bucket, ledger, mut state) = (bucket(store)?, store.ledger()?, sync_state(store));
    let found = bucket.verify(&ledger, &state).await?;
    if !repair || found.faults.is_empty() {
        return Ok(found);
    }
    let replaced = bucket.replace_corrupt(&found, &ledger).await?;
    state.mark = Mark::default();
    store.lock("sync").and_then(|_lock| save_sync_state(store, &state))?;
    let uploaded = replaced + sync(store, notices).await?.pushed.blobs;
    let mut report = bucket.verify(&ledger, &sync_state(store)).await?;
    report.repaired.push(format!("offered all history again, and uploaded {}", crate::ui::count(uploaded, "blob")));
    Ok(report)
}

/// The history of one host, or of `all`. This host's comes from its own store.
pub(crate) async fn histories(store: &Store, host: &str, notices: &Notices) -> Outcome<Vec<(String, Ledger)>> {
    let own = (store.config().host(), with_fallback(store, store.ledger()?, true));
    if host == own.0 || (host == "all" && connection(store.config()).is_none()) {
        return Ok(vec![own]);
    }
    let bucket = bucket(store)?;
    let names: Vec<_> = match bucket.hosts().await {
        Ok(hosts) => hosts.into_iter().map(|host| host.name).collect(),
        Err(error) => {
            let cached = std::fs::read_dir(mirrors(store)).map_err(|_| Failure::new(error.to_string()))?;
            notices.warn(&format!("other hosts' history is as it was last fetched: {error}"));
            cached.flatten().filter_map(|folder| mirrored_host(&folder.path())).collect()
        }
    };
    if host != "all" && !names.iter().any(|name| name == host) {
        return Err(Error::NotFound { kind: "host", name: host.into(), candidates: names }.into());
    }
    let mut found = Vec::new();
    for name in names.into_iter().filter(|name| name == host || (host == "all" && *name != own.0)) {
        found.push((name.clone(), mirror(store, &bucket, &name).await?));
    }
    found.extend((host == "all").then_some(own));
    Ok(found)
}

/// Every host, compared with the others.
pub(crate) async fn fleet(store: &Store) -> Outcome<Vec<HostReport>> {
    let (bucket, mut hosts) = (bucket(store)?, Vec::new());
    for host in bucket.hosts().await? {
        let state = mirror(store, &bucket, &host.name).await?.state().await?;
        hosts.push((host, state));
    }
    Ok(HostReport::compare(&hosts))
}

fn mirrors(store: &Store) -> PathBuf {
    store.path().join("cache/hosts")
}

fn mirrored_host(folder: &Path) -> Option<String> {
    let name = input::read_file(&folder.join("name"), input::SETTINGS_BYTES).ok()?;
    String::from_utf8(name).ok()
}

/// A host's stream, from a copy in `cache/` to which only new objects are added.
async fn mirror(store: &Store, bucket: &Bucket, host: &str) -> Outcome<Ledger> {
    // The name comes from the bucket, so it is not trusted as a path.
    let folder = mirrors(store).join(Digest::of(host).short());
    let (log, cache) = (Arc::new(FsLog::new(&folder, Patience::default())), Arc::new(FsCache::new(&folder)));
    let ledger =
        Ledger::new(Arc::new(bucket.blobs()), log.clone(), Arc::new(MemoryTree::default()), Arc::new(SystemEnv))
            .with_cache(cache.clone());
    if bucket.reach().await.is_ok() {
        let (_lock, source) = (store.lock("hosts")?, bucket.host_log(host));
        let here = (
            store.config().get("remote.url")?.to_string(),
            source.start().await?.0,
            log.size().await.unwrap_or(u64::MAX),
        );
        let saved =
            cache.get("read").and_then(|bytes| serde_json::from_slice::<((String, u64, u64), u64)>(&bytes).ok());
        let from = saved.filter(|(then, _)| *then == here).map(|(_, from)| from);
        if from.is_none() {
            let _ = std::fs::remove_dir_all(&folder);
        }
        let next = ledger.pull_log(&bucket.ledger(source), Position(from.unwrap_or(0))).await?;
        cache.put("read", &serde_json::to_vec(&((here.0, here.1, log.size().await?), next.0)).unwrap_or_default());
        ledger_fs::sys::overwrite(&folder.join("name"), host.as_bytes())?;
    }
    Ok(ledger)
}
