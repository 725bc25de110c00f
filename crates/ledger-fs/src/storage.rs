//! Where a store keeps its log and blobs: in its own folder, or in backends that a program brings.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use ledger_core::Result;
use ledger_core::backend::{BlobStore, EntryLog, Position};

use crate::blobs::FsBlobs;
use crate::cache::FsCache;
use crate::lock::Patience;
use crate::log::FsLog;

pub(crate) const CONFIG_FILE: &str = "config.toml";
/// Under another name, no release takes the folder for a store whose log has been lost.
pub(crate) const CONFIG_FILE_WITH_OWN_BACKENDS: &str = "own-backends.toml";

/// A store's folder, and where its history is. The config, locks, journal and caches are always in the folder.
#[derive(Clone)]
#[doc(hidden)]
pub struct Storage {
    pub(crate) folder: PathBuf,
    /// `AssertUnwindSafe` keeps [`Config`](crate::Config) unwind safe, as released. A config only reads the backends.
    own_backends: Option<Arc<AssertUnwindSafe<Backends>>>,
}

#[derive(Clone)]
pub(crate) struct Backends {
    pub(crate) blobs: Arc<dyn BlobStore>,
    pub(crate) log: Arc<dyn EntryLog>,
}

impl Storage {
    /// Everything is in `folder`, as the `skledger` command has it.
    pub fn on_disk(folder: &Path) -> Self {
        Self { folder: folder.into(), own_backends: None }
    }

    /// History is in `blobs` and `log`. The folder must belong to them alone.
    pub fn with_backends(folder: &Path, blobs: Arc<dyn BlobStore>, log: Arc<dyn EntryLog>) -> Self {
        Self { folder: folder.into(), own_backends: Some(Arc::new(AssertUnwindSafe(Backends { blobs, log }))) }
    }

    /// The folder, as it was given.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether history is in the folder too.
    pub fn is_on_disk(&self) -> bool {
        self.own_backends.is_none()
    }

    pub(crate) fn config_name(&self) -> &'static str {
        if self.is_on_disk() { CONFIG_FILE } else { CONFIG_FILE_WITH_OWN_BACKENDS }
    }

    pub(crate) fn config_file(&self) -> PathBuf {
        self.folder.join(self.config_name())
    }

    /// `patience` and `cache` are for the backends on disk.
    pub(crate) fn backends(&self, patience: Patience, cache: FsCache) -> Backends {
        match &self.own_backends {
            Some(own) => own.0.clone(),
            None => Backends {
                blobs: Arc::new(FsBlobs::new(&self.folder, patience.clone())),
                log: Arc::new(FsLog::new(&self.folder, patience).with_cache(cache)),
            },
        }
    }

    /// Whether the log has a line or a checkpoint.
    pub(crate) fn has_history(&self) -> Result<bool> {
        let Some(own) = &self.own_backends else { return Ok(FsLog::exists_in(&self.folder)) };
        pollster::block_on(async {
            let first_line = own.log.oldest_first(Position::default()).try_next().await?;
            Ok(first_line.is_some() || own.log.checkpoint().await?.is_some())
        })
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").field("folder", &self.folder).field("is_on_disk", &self.is_on_disk()).finish()
    }
}
