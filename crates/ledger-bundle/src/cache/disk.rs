//! The cache's folder. Whatever reads or changes a working folder holds the lock.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ledger_core::{Digest, Error, Item, Result, Tree};
use ledger_fs::{Archive, ArchiveLimits, sys};
use serde::{Deserialize, Serialize};

use crate::{Bundle, Location, Spec};

/// Room for the most members that a bundle can have, each with the longest path.
const RECORD_BYTES: u64 = 64 << 20;

pub(super) struct Disk {
    pub(super) folder: PathBuf,
    pub(super) max_bytes: u64,
}

/// The start of a record.
pub(super) type Stamp = [u8; 80];

#[derive(Serialize, Deserialize)]
struct Record {
    /// Of `files`. It comes first, so that the start of the record tells it from any other.
    digest: Digest,
    bytes: u64,
    files: Vec<Item>,
}

fn at<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    act(path).map_err(|cause| Error::backend(format!("change {}", path.display()), cause))
}

fn remove(path: &Path) -> Result<()> {
    at(path, |path| match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        removed => removed,
    })
}

fn inside(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read_record(path: &Path) -> Option<Record> {
    serde_json::from_slice(&sys::input::read_file(path, RECORD_BYTES).ok()?).ok()
}

impl Disk {
    fn lock(&self) -> Result<File> {
        sys::create_folders(&self.folder)?;
        let path = self.folder.join(".lock");
        let file = sys::open_or_create(&path)?;
        at(&path, |_| file.lock())?;
        Ok(file)
    }

    fn records(&self) -> PathBuf {
        self.folder.join(".records")
    }

    fn record(&self, id: &str, location: &Location) -> PathBuf {
        self.records().join(id).join(Digest::of(location.to_string()).to_string())
    }

    /// Notes a use, and tells which files the folder has, unless it is not that of `location`.
    pub(super) fn touch(&self, id: &str, location: &Location) -> Option<Stamp> {
        let (mut file, mut stamp) = (File::open(self.record(id, location)).ok()?, [0; 80]);
        let _ = file.set_modified(SystemTime::now());
        (file.read_exact(&mut stamp).is_ok() && self.folder.join(id).is_dir()).then_some(stamp)
    }

    /// The spec, if every file is as it was unpacked. What an agent has added beside them does not count.
    pub(super) fn read(&self, id: &str, location: &Location) -> Option<(Stamp, Spec)> {
        let (_lock, stamp) = (self.lock().ok()?, self.touch(id, location)?);
        let expected = Tree::from_items(&read_record(&self.record(id, location))?.files).ok()?;
        let found = Archive::open(&self.folder.join(id), ArchiveLimits::new(u64::MAX, u64::MAX)).ok()?;
        let found = found.without(|path, _| expected.get(path).is_none());
        (*found.tree() == expected).then(|| Some((stamp, Spec::read(&found, true).ok()?)))?
    }

    pub(super) async fn install(&self, id: &str, location: &Location, bundle: &Bundle) -> Result<Option<Stamp>> {
        let (_lock, staging, folder, tree) =
            (self.lock()?, self.folder.join(".staging"), self.folder.join(id), bundle.normal_tree());
        remove(&staging)?;
        // This never waits, so the lock is never held while another task needs this thread.
        ledger_fs::unpack(&tree, &bundle.archive, &staging).await?;
        let sizes = tree
            .iter()
            .filter(|(_, node)| !node.is_dir())
            .filter_map(|(path, _)| sys::path_in(&staging, path).symlink_metadata().ok());
        let (bytes, record) = (sizes.map(|file| file.len()).sum(), self.record(id, location));
        if bytes > self.max_bytes {
            remove(&staging)?;
            return Err(Error::Invalid(format!(
                "the bundle {location} has {bytes} bytes, and the cache holds {}",
                self.max_bytes
            )));
        }
        // Both records are there during the swap, so that a crash leaves one that fits the folder.
        let listed = Record { digest: Digest::of(tree.to_blob()), bytes, files: tree.to_items() };
        sys::replace_file(&record, &serde_json::to_vec(&listed).unwrap_or_default())?;
        let swapped = match folder.symlink_metadata() {
            Ok(_) => sys::exchange(&staging, &folder),
            Err(_) => at(&folder, |folder| fs::rename(&staging, folder)),
        };
        inside(&self.records().join(id))
            .filter(|other| (*other == record) != swapped.is_ok())
            .try_for_each(|old| remove(&old))?;
        remove(&staging).and(swapped)?;
        self.shrink(id, bytes).map(|()| self.touch(id, location))
    }

    fn shrink(&self, newest: &str, mut total: u64) -> Result<()> {
        let describe = |folder: PathBuf| {
            let record = inside(&folder).next()?;
            let id = folder.file_name()?.to_str().filter(|id| *id != newest)?.to_owned();
            Some((
                record.metadata().ok()?.modified().ok()?,
                id,
                read_record(&record).map_or(u64::MAX, |record| record.bytes),
            ))
        };
        let mut others: Vec<_> = inside(&self.records()).filter_map(describe).collect();
        others.sort();
        for (_, id, bytes) in others.into_iter().rev() {
            total = total.saturating_add(bytes);
            if total > self.max_bytes {
                self.remove(&id)?;
            }
        }
        Ok(())
    }

    pub(super) fn evict(&self, id: &str) -> Result<()> {
        if self.folder.exists() { self.lock().and_then(|_lock| self.remove(id)) } else { Ok(()) }
    }

    fn remove(&self, id: &str) -> Result<()> {
        remove(&self.folder.join(id)).and_then(|()| remove(&self.records().join(id)))
    }
}
