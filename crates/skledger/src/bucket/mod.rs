//! The bucket that the config names.

mod catalogue;
mod failures;
mod keys;
mod memory;
mod mirror;
mod secrets;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use catalogue::{Catalogue, PullNotes, Remember, bundle_name};
pub(crate) use failures::{note_outcome_of_sync, sync_failures};
pub use keys::ReleaseKey;
pub(crate) use keys::{host_key, read_host_key};
use ledger_core::Digest;
use ledger_core::backend::Guard;
use ledger_fs::{Config, FsCache, Store, SystemEnv};
use ledger_objstore::{Bucket, BucketFailure, Connection, SyncState};
pub(crate) use memory::{BUCKET_ID_FILE, Memory};
pub(crate) use mirror::{Mirror, mirrored_hosts};
pub(crate) use secrets::{join_local_only, resume_local_only};

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::worker::network_runtime;

/// Every redaction that this machine has heard of, in any bucket.
const REDACTIONS_FILE: &str = "redactions.json";

/// The bucket that a task has used, with the address by which it did.
pub(crate) type BucketOfTask = Arc<Mutex<Option<(String, Bucket)>>>;

impl Skledger {
    /// Each task gets a bucket of its own, so one that was unreachable for the last task is tried again.
    pub(crate) fn bucket_if_set(&self, store: &Store) -> Option<Bucket> {
        let connection = self.connection(store.config())?;
        let Some(of_task) = &self.bucket_of_task else { return Some(self.remembering(store, connection)) };
        let address = format!("{} {:?} {connection:?}", connection.url, connection.endpoint);
        let mut of_task = of_task.lock().unwrap_or_else(PoisonError::into_inner);
        of_task.take_if(|(used, _)| *used != address);
        let (_, bucket) =
            of_task.get_or_insert_with(|| (address, self.remembering(store, connection).with_spool_unless_set()));
        Some(bucket.clone())
    }

    fn remembering(&self, store: &Store, connection: Connection) -> Bucket {
        let memory = Memory::of(self, store, Some(&connection.url));
        let cache = FsCache::new(&store.path().join("cache/buckets").join(memory::folder_name(&connection.url)));
        connect(connection).with_memory(Arc::new(memory), Arc::new(cache))
    }

    /// Keeps an offload and a change of the remote apart, or blobs could be left in a bucket that nobody looks at.
    /// Read the config only afterwards.
    pub(crate) fn lock_remote(&self) -> Result<Guard> {
        let mut store = Store::open_on(self.storage()?)?;
        if let Some(observer) = self.observer() {
            store = store.with_observer(observer);
        }
        Ok(store.lock("remote")?)
    }

    pub(crate) fn bucket(&self, store: &Store) -> Result<Bucket> {
        self.bucket_if_set(store).ok_or_else(no_remote)
    }

    pub(crate) fn connection(&self, config: &Config) -> Option<Connection> {
        let mut connection = Connection::default();
        connection.url = config.text("remote.url")?;
        connection.endpoint = config.text("remote.endpoint");
        connection.profile = config.text("remote.profile");
        connection.region = config.text("remote.region");
        connection.allow_http = config.is_on("remote.allow_http");
        connection.instance_role = config.is_on("remote.instance_role");
        connection.variables = self.machine.variables().map(|(name, value)| (name.into(), value.into())).collect();
        Some(connection)
    }

    /// With every redaction that this machine has ever heard of, even if the rest of the state is lost.
    pub(crate) fn sync_state_with_all_redactions(&self, store: &Store) -> SyncState {
        let mut state = sync_state(store);
        state.redacted.extend(Memory::of_any_remote(self, store).load::<BTreeSet<Digest>>(REDACTIONS_FILE));
        state
    }

    pub(crate) fn remember_redactions(&self, store: &Store, heard_of: &BTreeSet<Digest>) {
        let memory = Memory::of_any_remote(self, store);
        let known: BTreeSet<Digest> = memory.load(REDACTIONS_FILE);
        if !known.is_superset(heard_of) {
            memory.save(REDACTIONS_FILE, &(&known | heard_of));
        }
    }
}

pub(crate) fn no_remote() -> Error {
    Error::new(ErrorKind::NoRemote, "no remote is set").with_hint("`skledger remote set s3://BUCKET/PREFIX` sets one")
}

pub(crate) fn has_remote(store: &Store) -> bool {
    store.config().text("remote.url").is_some()
}

/// What to tell a machine that goes on under the new id `host`. A folder has no policies.
pub(crate) fn need_of_a_policy(store: &Store, host: &str) -> Option<String> {
    store.config().text("remote.url").filter(|url| url.starts_with("s3:"))?;
    Some(format!(
        "if each host has its own policy, {host} needs a new one: `skledger remote policy host --host {host}` prints it"
    ))
}

/// For a command that a host's credentials do not allow.
pub(crate) fn for_operators(cause: impl Into<Error>) -> Error {
    let error = cause.into();
    let is_from_the_bucket = std::iter::successors(std::error::Error::source(&error), |cause| cause.source())
        .any(|cause| cause.is::<BucketFailure>());
    if error.kind() == ErrorKind::Denied && is_from_the_bucket {
        return error
            .with_hint("this needs an operator's credentials; `skledger remote policy operator` prints their policy");
    }
    error
}

/// Only a calling thread can lack a runtime. It gets ours for good, since a client outlives the call that made it.
pub(crate) fn enter_a_runtime() -> ledger_core::Result<()> {
    if tokio::runtime::Handle::try_current().is_err() {
        std::mem::forget(network_runtime()?.enter());
    }
    Ok(())
}

/// No certificate is read and no runtime is started until the bucket is used.
pub(crate) fn connect(connection: Connection) -> Bucket {
    let open = move || {
        enter_a_runtime()?;
        connection.open()
    };
    Bucket::lazy(open, Arc::new(SystemEnv))
}

/// A state that cannot be read is that of a host that has never synced.
pub(crate) fn sync_state(store: &Store) -> SyncState {
    store.sync_state().and_then(|state| serde_json::from_value(state).ok()).unwrap_or_default()
}

pub(crate) fn save_sync_state(store: &Store, state: &SyncState) -> ledger_core::Result<()> {
    store.save_sync_state(&serde_json::to_value(state).unwrap_or_default())
}
