//! `cache/`: files that are never synced, and never trusted without the checksum at their end.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use ledger_core::backend::Cache;

use crate::sys::{self, FileKind, Handle, SysResult, input};

/// Seeds the checksum, so that a release with another layout sees damage and rebuilds.
const LAYOUT_VERSION: u32 = 1;
/// A value this small is overwritten in place, which costs the file system far less.
const SMALL_VALUE_BYTES: usize = 1024;
/// A larger file counts as damaged. The state of the largest root takes a tenth of this.
const LARGEST_FILE_BYTES: u64 = 512 << 20;
/// The key under which a ledger notes that its log has had an entry. That file lies beside `cache/`, to outlive it.
const LOG_BEGAN_KEY: &str = "began";

/// A [`Cache`] in a store's `cache/` folder.
#[derive(Clone, Debug)]
pub struct FsCache {
    folder: PathBuf,
    writable: bool,
}

pub(crate) type Checksum = [u8; 4];

pub(crate) fn checksum(bytes: &[u8]) -> Checksum {
    let mut hasher = crc32fast::Hasher::new_with_initial(LAYOUT_VERSION);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

/// Whether the value under `key` is a scan or an index.
fn only_saves_time(key: &[u8]) -> bool {
    key.starts_with(b"scan-") || key.starts_with(b"index-")
}

impl FsCache {
    /// The cache of the store at `store`. Nothing is touched until it is used.
    pub fn new(store: &Path) -> Self {
        Self { folder: store.join("cache"), writable: true }
    }

    pub(crate) fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.writable
    }

    fn path_of(&self, key: &str) -> PathBuf {
        if key == LOG_BEGAN_KEY { self.folder.with_file_name(key) } else { self.folder.join(key) }
    }

    /// For a value that is read in parts, and has checksums of its own.
    pub(crate) fn open(&self, key: &str) -> Option<Handle> {
        Handle::read_only(&self.folder.join(key)).ok()
    }

    pub(crate) fn forget(&self, key: &str) {
        let _ = std::fs::remove_file(self.folder.join(key));
    }

    /// Frees the space of the scans and the indexes, which only save time.
    pub(crate) fn make_room(&self) {
        let names = Handle::folder(&self.folder).and_then(|folder| folder.list()).unwrap_or_default();
        for name in names.iter().filter(|name| only_saves_time(name)) {
            self.forget(&String::from_utf8_lossy(name));
        }
    }

    fn write(&self, key: &str, value: &[u8]) -> SysResult<()> {
        let folder = Handle::ensure_folder(&self.folder, 0o700)?;
        if value.len() <= SMALL_VALUE_BYTES {
            let bytes = [value, &checksum(value)].concat();
            let file = Handle::writable(&self.path_of(key))?;
            file.write(&bytes)?;
            return file.truncate(bytes.len() as u64);
        }
        let temporary_name = format!("{key}.{:x}.tmp", sys::random()).into_bytes();
        let file = folder.create_file(&temporary_name)?;
        let fill_and_rename = || {
            file.write(value)?;
            file.write(&checksum(value))?;
            // ext4 writes a file out at once if a rename puts it over another, which takes longer than a scan.
            // The state may be all that is left of lost entries, so it is worth that.
            let replaces_a_file = folder.stat_child(key.as_bytes()).is_ok_and(|old| old.kind() == FileKind::File);
            if only_saves_time(key.as_bytes())
                && replaces_a_file
                && folder.exchange(key.as_bytes(), &temporary_name).is_ok()
            {
                return folder.remove_file(&temporary_name);
            }
            folder.rename(&temporary_name, &folder, key.as_bytes())
        };
        let written = fill_and_rename();
        if written.is_err() {
            let _ = folder.remove_file(&temporary_name);
        }
        written
    }

    /// Removes a file that stands in the place of the cache's folder, or else a folder in the place of a value.
    fn remove_obstacle(&self, key: &str) -> std::io::Result<()> {
        std::fs::remove_file(&self.folder).or_else(|_| std::fs::remove_dir_all(self.folder.join(key)))
    }
}

impl Cache for FsCache {
    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut value = input::read_file(&self.path_of(key), LARGEST_FILE_BYTES).ok()?;
        let stored_checksum = value.split_off(value.len().checked_sub(size_of::<Checksum>())?);
        if stored_checksum != checksum(&value) {
            tracing::debug!(key, "passed over a damaged file in the cache");
            return None;
        }
        Some(value)
    }

    fn put(&self, key: &str, value: &[u8]) {
        if !self.writable {
            return;
        }
        let Err(error) = self.write(key, value) else { return };
        tracing::debug!(key, cause = %error.cause, "could not write to the cache");
        let is_obstructed = error.is_not_a_folder() || error.is(ErrorKind::IsADirectory);
        if is_obstructed && self.remove_obstacle(key).is_ok() {
            let _ = self.write(key, value);
        }
    }
}
