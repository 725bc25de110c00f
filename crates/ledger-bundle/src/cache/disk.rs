//! The cache's folder. Whatever reads or changes a working folder holds the lock.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ledger_core::{Digest, Error, Item, Result, Tree};
use ledger_fs::{Archive, ArchiveLimits, sys};
use serde::{Deserialize, Serialize};

use crate::{Bundle, Location, Spec};

pub(super) struct Disk {
    pub(super) folder: PathBuf,
    pub(super) max_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Record {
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
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

impl Disk {
    fn lock(&self) -> Result<File> {
        at(&self.folder, |folder| fs::create_dir_all(folder))?;
        at(&self.folder.join(".lock"), |path| File::create(path).and_then(|file| file.lock().map(|()| file)))
    }

    fn records(&self) -> PathBuf {
        self.folder.join(".records")
    }

    fn record(&self, id: &str, location: &Location) -> PathBuf {
        self.records().join(id).join(Digest::of(location.to_string()).to_string())
    }

    /// Notes a use. False if the folder is not that of `location`.
    pub(super) fn touch(&self, id: &str, location: &Location) -> bool {
        let record = File::open(self.record(id, location));
        record.map(|file| file.set_modified(SystemTime::now())).is_ok() && self.folder.join(id).is_dir()
    }

    /// The spec, if every file is as it was unpacked. What an agent has added beside them does not count.
    pub(super) fn read(&self, id: &str, location: &Location) -> Option<Spec> {
        let _lock = self.touch(id, location).then(|| self.lock().ok())??;
        let expected = Tree::from_items(&read_record(&self.record(id, location))?.files).ok()?;
        let found = Archive::open(&self.folder.join(id), ArchiveLimits::new(u64::MAX, u64::MAX)).ok()?;
        let found = found.without(|path, _| expected.get(path).is_none());
        (*found.tree() == expected).then(|| Spec::read(&found, true).ok())?
    }

    pub(super) async fn install(&self, id: &str, location: &Location, bundle: &Bundle) -> Result<()> {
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
        // Other processes trust a record that they have seen before, so the old one goes first.
        remove(&self.records().join(id))?;
        sys::replace_file(&record, &serde_json::to_vec(&Record { bytes, files: tree.to_items() }).unwrap_or_default())?;
        if folder.symlink_metadata().is_ok() {
            sys::exchange(&staging, &folder)?;
        } else {
            at(&folder, |folder| fs::rename(&staging, folder))?;
        }
        remove(&staging)?;
        self.shrink(id, bytes)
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
