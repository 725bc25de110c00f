//! One wait for a batch of writes.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;

use super::error::SysResult;
use super::handle::Handle;

/// Up to this many files are synced one by one. Syncing a whole file system also waits for other
/// programs' writes, so it must be worth it.
const MOST_SINGLE_SYNCS: usize = 24;

/// Files and folders that are to be made durable together.
#[derive(Debug, Default)]
pub(crate) struct SyncBatch {
    /// Each of these gets a sync of its own.
    handles: Vec<Handle>,
    /// Once there are too many for that: one open file on each file system, by its device number.
    file_systems: BTreeMap<u64, Handle>,
}

impl SyncBatch {
    /// What was written to `handle` is durable once [`sync`](Self::sync) has returned.
    pub(crate) fn add(&mut self, handle: Handle) -> SysResult<()> {
        self.handles.retain(|other| other.path() != handle.path());
        self.handles.push(handle);
        if self.handles.len() <= MOST_SINGLE_SYNCS && self.file_systems.is_empty() {
            return Ok(());
        }
        self.keep_one_for_each_file_system()
    }

    /// Waits until everything that was added is durable, and empties the batch.
    #[cfg(target_os = "linux")]
    pub(crate) fn sync(&mut self) -> SysResult<()> {
        for handle in &self.handles {
            handle.sync()?;
        }
        for handle in self.file_systems.values() {
            handle.sync_file_system()?;
        }
        *self = Self::default();
        Ok(())
    }

    /// Waits until everything that was added is durable, and empties the batch. Each drive is flushed once.
    #[cfg(not(target_os = "linux"))]
    pub(crate) fn sync(&mut self) -> SysResult<()> {
        self.keep_one_for_each_file_system()?;
        for handle in self.file_systems.values() {
            handle.sync()?;
        }
        *self = Self::default();
        Ok(())
    }

    fn keep_one_for_each_file_system(&mut self) -> SysResult<()> {
        for handle in std::mem::take(&mut self.handles) {
            // Only Linux can sync a whole file system without being given each file.
            #[cfg(not(target_os = "linux"))]
            handle.hand_to_the_drive()?;
            let device = handle.call("examine", File::metadata)?.dev();
            self.file_systems.entry(device).or_insert(handle);
        }
        Ok(())
    }
}
