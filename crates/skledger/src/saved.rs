//! Small files in which hooks, the watcher and commands leave things for each other.

use std::path::{Path, PathBuf};

use ledger_core::Result;
use ledger_fs::Store;
use ledger_fs::sys::{self, input};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A value that is kept as `notes/NAME.json`. The default stands for a file that is missing or damaged, so nothing that
/// history depends on belongs here.
pub(crate) trait Saved: Clone + Default + PartialEq + Serialize + DeserializeOwned {
    /// Also the name of its lock.
    const NAME: &str;

    fn path(store: &Store) -> PathBuf {
        Self::path_in(store.path())
    }

    /// For a store that cannot be opened.
    fn path_in(store: &Path) -> PathBuf {
        store.join(format!("notes/{}.json", Self::NAME))
    }

    /// Without its lock, this may also give the default while another process writes.
    fn load(store: &Store) -> Self {
        let bytes = input::read_file(&Self::path(store), input::SETTINGS_BYTES).unwrap_or_default();
        // The file is overwritten in place, so the end of a longer version may still follow the value.
        let first_value = serde_json::Deserializer::from_slice(&bytes).into_iter::<Self>().next();
        first_value.and_then(serde_json::Result::ok).unwrap_or_default()
    }

    /// The caller holds its lock. The default leaves no file, so that one look at the folder finds nothing to do.
    fn save(&self, store: &Store) -> Result<()> {
        let path = Self::path(store);
        if *self == Self::default() && std::fs::remove_file(&path).is_ok() {
            return Ok(());
        }
        sys::create_folders(&path.with_file_name(""))?;
        sys::overwrite(&path, &serde_json::to_vec(self).unwrap_or_default())
    }

    /// `change` must take no lock of the ledger's.
    fn edit<T>(store: &Store, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let _lock = store.lock(Self::NAME)?;
        let before = Self::load(store);
        let mut after = before.clone();
        let returned = change(&mut after);
        if after != before {
            after.save(store)?;
        }
        Ok(returned)
    }
}
