//! `cache/`: files that are never synced and never trusted without their checksum.

use std::path::{Path, PathBuf};

use ledger_core::backend::{Cache, Environment};

use crate::SystemEnv;
use crate::sys::{Handle, Outcome, input};

/// Seeds the checksum, so that a release with another layout sees damage and rebuilds.
const LAYOUT: u32 = 1;
/// A value this small is overwritten in place, which costs the file system far less.
const SMALL: usize = 1024;
/// A larger file counts as damaged. The state of the largest root takes a tenth of this.
const LARGEST: u64 = 512 << 20;
/// The key under which a ledger notes that its log has had an entry. That file lies beside `cache/`, to outlive it.
const BEGAN: &str = "began";

/// A [`Cache`] in a store's `cache/` folder.
#[derive(Clone, Debug)]
pub struct FsCache {
    folder: PathBuf,
    writable: bool,
}

pub(crate) fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(LAYOUT);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

impl FsCache {
    /// The cache of the store at `store`. Nothing is touched until it is used.
    pub fn new(store: &Path) -> Self {
        Self { folder: store.join("cache"), writable: true }
    }

    pub(crate) fn read_only(self) -> Self {
        Self { writable: false, ..self }
    }

    fn path_of(&self, key: &str) -> PathBuf {
        if key == BEGAN { self.folder.with_file_name(BEGAN) } else { self.folder.join(key) }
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
        for name in names.iter().filter(|name| name.starts_with(b"scan-") || name.starts_with(b"index-")) {
            self.forget(&String::from_utf8_lossy(name));
        }
    }

    fn write(&self, key: &str, value: &[u8]) -> Outcome<()> {
        let folder = Handle::ensure_folder(&self.folder, 0o700)?;
        if value.len() <= SMALL {
            let file = Handle::writable(&self.path_of(key))?;
            file.write(&[value, &checksum(value)].concat())?;
            return file.truncate(value.len() as u64 + 4);
        }
        let staged = format!("{key}.{:x}.tmp", SystemEnv.random());
        let file = folder.create_file(staged.as_bytes())?;
        file.write(value)
            .and_then(|()| file.write(&checksum(value)))
            .and_then(|()| folder.replace(key.as_bytes(), &folder, staged.as_bytes()))
            .inspect_err(|_| _ = folder.remove_file(staged.as_bytes()))
    }
}

impl Cache for FsCache {
    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut bytes = input::read_file(&self.path_of(key), LARGEST).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(4)?);
        (stored == checksum(&bytes)).then_some(bytes)
    }

    fn put(&self, key: &str, value: &[u8]) {
        let Some(Err(failure)) = self.writable.then(|| self.write(key, value)) else { return };
        // Something of the wrong kind may have taken the place of the folder or the file.
        if (failure.is_not_a_folder() || failure.is(std::io::ErrorKind::IsADirectory))
            && std::fs::remove_file(&self.folder).or_else(|_| std::fs::remove_dir_all(self.folder.join(key))).is_ok()
        {
            let _ = self.write(key, value);
        }
    }
}
