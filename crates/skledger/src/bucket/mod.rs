//! The bucket that the config names.

mod failures;
mod mirror;

use std::sync::Arc;

pub(crate) use failures::{note_outcome_of_sync, sync_failures};
use ledger_core::Ledger;
use ledger_core::backend::Guard;
use ledger_fs::{Config, Store, SystemEnv};
use ledger_objstore::{Bucket, Connection, SyncState};
pub(crate) use mirror::{mirror_of, mirrored_hosts};

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::worker::network_runtime;

impl Skledger {
    /// Each call gets a bucket of its own, so one that was unreachable for the last call is tried again.
    pub(crate) fn bucket_if_set(&self, store: &Store) -> Option<Bucket> {
        self.connection(store.config()).map(connect)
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
        self.bucket_if_set(store).ok_or_else(|| {
            Error::new(ErrorKind::NoRemote, "no remote is set")
                .with_hint("`skledger remote set s3://BUCKET/PREFIX` sets one")
        })
    }

    /// Releases are kept in the stream that all hosts share, or without a remote in the `local` ledger.
    pub(crate) fn ledger_of_releases(&self, store: &Store, local: &Ledger) -> Ledger {
        match self.bucket_if_set(store) {
            Some(bucket) => bucket.ledger(bucket.shared_log()).with_host(&store.config().host()),
            None => local.clone(),
        }
    }

    pub(crate) fn connection(&self, config: &Config) -> Option<Connection> {
        let mut connection = Connection::default();
        connection.url = config.text("remote.url")?;
        connection.endpoint = config.text("remote.endpoint");
        connection.profile = config.text("remote.profile");
        connection.allow_http = config.is_on("remote.allow_http");
        connection.instance_role = config.is_on("remote.instance_role");
        connection.variables = self.machine.variables().map(|(name, value)| (name.into(), value.into())).collect();
        Some(connection)
    }
}

pub(crate) fn has_remote(store: &Store) -> bool {
    store.config().text("remote.url").is_some()
}

/// No certificate is read and no runtime is started until the bucket is used.
pub(crate) fn connect(connection: Connection) -> Bucket {
    let open = move || {
        // Only a calling thread can lack a runtime. It gets ours for good, since the client outlives this call.
        if tokio::runtime::Handle::try_current().is_err() {
            std::mem::forget(network_runtime()?.enter());
        }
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
