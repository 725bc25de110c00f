//! The cache's folder. Whatever reads or changes a working folder holds the lock.
//!
//! `<cache>/<id>` is a working folder. `.records/<id>/<hash of the location>` is its *inventory*, which
//! lists the files that it must have. So a folder that is half there, or is another location's, is never a hit.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ledger_core::{Digest, Error, Item, Result, Tree};
use ledger_fs::{Archive, ArchiveLimits, sys};
use serde::{Deserialize, Serialize};

use super::location::Location;
use crate::bundle::Bundle;
use crate::spec::{InvalidSubAgents, Spec};

/// Room for the most members that a bundle can have, each with the longest path.
const INVENTORY_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub(super) struct CacheFolder {
    pub(super) path: PathBuf,
    pub(super) max_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Inventory {
    /// The digest of `files`. It comes first, so that the start of an inventory tells it from any other.
    digest: Digest,
    bytes: u64,
    files: Vec<Item>,
}

/// The first bytes of an inventory's file, which hold its digest.
pub(super) type InventoryId = [u8; 80];

impl Inventory {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&sys::input::read_file(path, INVENTORY_BYTES).ok()?).ok()
    }
}

/// A bundle on disk that could be evicted. These sort by their last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Evictable {
    last_used: SystemTime,
    id: String,
    bytes: u64,
}

impl Evictable {
    /// `folder` holds the inventory of one id.
    fn read(folder: &Path) -> Option<Self> {
        let inventory = children_of(folder).next()?;
        Some(Self {
            last_used: inventory.metadata().ok()?.modified().ok()?,
            id: folder.file_name()?.to_str()?.into(),
            // A bundle whose inventory is damaged never fits, and so goes.
            bytes: Inventory::read(&inventory).map_or(u64::MAX, |inventory| inventory.bytes),
        })
    }
}

fn cannot_change(path: &Path, cause: io::Error) -> Error {
    Error::backend(format!("change {}", path.display()), cause)
}

/// Removes a folder or a file, if it is there.
fn remove_all(path: &Path) -> Result<()> {
    let removed = match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => fs::remove_file(path),
        removed => removed,
    };
    removed.map_err(|cause| cannot_change(path, cause))
}

/// A folder that cannot be read has none.
fn children_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| Some(entry.ok()?.path()))
}

/// The size of the files and links of `tree`, which is unpacked in `folder`.
fn unpacked_bytes(tree: &Tree, folder: &Path) -> u64 {
    let files = tree.iter().filter(|(_, node)| !node.is_dir());
    files.filter_map(|(path, _)| sys::path_in(folder, path).symlink_metadata().ok()).map(|file| file.len()).sum()
}

impl CacheFolder {
    /// Closing the file releases the lock.
    fn lock(&self) -> Result<File> {
        sys::create_folders(&self.path)?;
        let path = self.path.join(".lock");
        let file = sys::open_or_create(&path)?;
        file.lock().map_err(|cause| cannot_change(&path, cause))?;
        Ok(file)
    }

    pub(super) fn working_folder(&self, id: &str) -> PathBuf {
        self.path.join(id)
    }

    fn inventories(&self) -> PathBuf {
        self.path.join(".records")
    }

    fn inventory_path(&self, id: &str, location: &Location) -> PathBuf {
        self.inventories().join(id).join(Digest::of(location.to_string()).to_string())
    }

    /// Notes a use, and tells which files the working folder has. `None` if it is not that of `location`.
    pub(super) fn touch(&self, id: &str, location: &Location) -> Option<InventoryId> {
        let mut file = File::open(self.inventory_path(id, location)).ok()?;
        let _ = file.set_modified(SystemTime::now());
        let mut inventory_id = [0; size_of::<InventoryId>()];
        file.read_exact(&mut inventory_id).ok()?;
        self.working_folder(id).is_dir().then_some(inventory_id)
    }

    /// The spec, if every file is as it was unpacked. What an agent has added beside them does not count.
    pub(super) fn read(&self, id: &str, location: &Location) -> Option<(InventoryId, Spec)> {
        let _lock = self.lock().ok()?;
        let inventory_id = self.touch(id, location)?;
        let expected = Tree::from_items(&Inventory::read(&self.inventory_path(id, location))?.files).ok()?;
        let found = Archive::open(&self.working_folder(id), ArchiveLimits::new(u64::MAX, u64::MAX)).ok()?;
        let found = found.without(|path, _| expected.get(path).is_none());
        if *found.tree() != expected {
            return None;
        }
        Some((inventory_id, Spec::read(&found, InvalidSubAgents::Drop).ok()?))
    }

    /// Makes `bundle` the working folder of `id`, in one step, and evicts other bundles to make room.
    pub(super) async fn install(&self, id: &str, location: &Location, bundle: &Bundle) -> Result<Option<InventoryId>> {
        let _lock = self.lock()?;
        let staging = self.path.join(".staging");
        let tree = bundle.normalized_tree();
        remove_all(&staging)?;
        // This never yields, so the lock is never held while another task needs this thread.
        ledger_fs::unpack(&tree, &bundle.archive, &staging).await?;
        let bytes = unpacked_bytes(&tree, &staging);
        if bytes > self.max_bytes {
            remove_all(&staging)?;
            let room = self.max_bytes;
            return Err(Error::Invalid(format!("the bundle {location} has {bytes} bytes, and the cache holds {room}")));
        }
        let inventory = Inventory { digest: Digest::of(tree.to_blob()), bytes, files: tree.to_items() };
        self.swap_in(&staging, id, location, &inventory)?;
        self.evict_others_to_fit(id, bytes)?;
        Ok(self.touch(id, location))
    }

    fn swap_in(&self, staging: &Path, id: &str, location: &Location, inventory: &Inventory) -> Result<()> {
        // The old inventory and the new are both there during the swap, so that a crash leaves one that fits the folder.
        let new_inventory = self.inventory_path(id, location);
        sys::replace_file(&new_inventory, &serde_json::to_vec(inventory).unwrap_or_default())?;
        let folder = self.working_folder(id);
        let swapped = if folder.symlink_metadata().is_ok() {
            sys::exchange(staging, &folder)
        } else {
            fs::rename(staging, &folder).map_err(|cause| cannot_change(&folder, cause))
        };
        if swapped.is_ok() {
            for old_inventory in children_of(&self.inventories().join(id)).filter(|path| *path != new_inventory) {
                remove_all(&old_inventory)?;
            }
        } else {
            remove_all(&new_inventory)?;
        }
        remove_all(staging)?;
        swapped
    }

    /// Keeps the most recently used bundles that fit beside the new one.
    fn evict_others_to_fit(&self, new_id: &str, new_bytes: u64) -> Result<()> {
        let other_folders = children_of(&self.inventories()).filter(|folder| !folder.ends_with(new_id));
        let mut others: Vec<_> = other_folders.filter_map(|folder| Evictable::read(&folder)).collect();
        others.sort();
        let mut total_bytes = new_bytes;
        for other in others.iter().rev() {
            total_bytes = total_bytes.saturating_add(other.bytes);
            if total_bytes > self.max_bytes {
                self.remove(&other.id)?;
            }
        }
        Ok(())
    }

    pub(super) fn evict(&self, id: &str) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let _lock = self.lock()?;
        self.remove(id)
    }

    fn remove(&self, id: &str) -> Result<()> {
        tracing::debug!(id, "evicting a bundle from the cache");
        remove_all(&self.working_folder(id))?;
        remove_all(&self.inventories().join(id))
    }
}
