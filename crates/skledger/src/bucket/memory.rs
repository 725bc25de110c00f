//! `fleet/` in a store: what this machine has seen of each bucket, and must not forget.

use std::path::PathBuf;

use ledger_core::Digest;
use ledger_core::backend::Cache;
use ledger_fs::Store;
use ledger_fs::sys::{self, input};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::handle::Skledger;
use crate::wording::shown_path;

/// The id that the bucket had when a person last chose it.
pub(crate) const BUCKET_ID_FILE: &str = "bucket.json";
const LARGEST_FILE: u64 = 256 << 20;

/// A folder of JSON files, each written durably. What goes wrong is a warning, so that a damaged store can still be read.
#[derive(Clone)]
pub(crate) struct Memory {
    folder: PathBuf,
    skledger: Skledger,
}

/// A name for what belongs to the remote `url` alone.
pub(super) fn folder_name(url: &str) -> String {
    Digest::of(url.trim_end_matches('/')).short()
}

impl Memory {
    /// For the remote `url`, or without one for the releases that the store itself keeps.
    pub(crate) fn of(skledger: &Skledger, store: &Store, url: Option<&str>) -> Self {
        // The handle must not hold the bucket that holds this.
        Self {
            folder: store.fleet_folder().join(url.map_or("local".into(), folder_name)),
            skledger: skledger.outside_any_task(),
        }
    }

    pub(crate) fn of_present_remote(skledger: &Skledger, store: &Store) -> Self {
        Self::of(skledger, store, store.config().text("remote.url").as_deref())
    }

    /// For what holds whichever the remote is.
    pub(crate) fn of_any_remote(skledger: &Skledger, store: &Store) -> Self {
        Self { folder: store.fleet_folder(), skledger: skledger.outside_any_task() }
    }

    pub(crate) fn load<T: DeserializeOwned + Default>(&self, file: &str) -> T {
        self.get(file).and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    pub(crate) fn save(&self, file: &str, value: &impl Serialize) {
        self.put(file, &serde_json::to_vec(value).unwrap_or_default());
    }

    /// For when a person has pointed the same URL at another bucket.
    pub(crate) fn set_aside(&self, old_bucket_id: &str) -> std::io::Result<()> {
        let aside = self.folder.with_extension(Digest::of(old_bucket_id).short());
        let _ = std::fs::remove_dir_all(&aside);
        match std::fs::rename(&self.folder, aside) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(()),
            renamed => renamed,
        }
    }
}

impl Cache for Memory {
    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let file = self.folder.join(key);
        let problem = match input::read_file(&file, LARGEST_FILE) {
            Ok(json) if serde_json::from_slice::<IgnoredAny>(&json).is_ok() => return Some(json),
            Ok(_) => "it is not JSON".into(),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return None,
            Err(cause) => cause.to_string(),
        };
        self.skledger
            .warn(format!("what this machine saw of the bucket before is not used: {}: {problem}", shown_path(&file)));
        None
    }

    fn put(&self, key: &str, value: &[u8]) {
        if let Err(cause) = sys::replace_private_file(&self.folder.join(key), value) {
            self.skledger.warn(format!("what this machine has seen of the bucket is not remembered: {cause}"));
        }
    }
}
