//! One wait for a batch of writes.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use super::{Handle, Outcome};

/// Makes many files and folders durable at the cost of few.
#[derive(Default)]
pub(crate) struct Barrier {
    each: Vec<Handle>,
    /// Once there are too many to sync each: one open file for each file system.
    systems: std::collections::BTreeMap<u64, Handle>,
}

impl Barrier {
    /// Syncing a whole file system also waits for other programs' writes, so it must be worth it.
    const ONE_BY_ONE: usize = 24;

    pub(crate) fn add(&mut self, handle: Handle) -> Outcome<()> {
        self.each.retain(|other| other.path() != handle.path());
        self.each.push(handle);
        if self.each.len() <= Self::ONE_BY_ONE && self.systems.is_empty() {
            return Ok(());
        }
        if !cfg!(target_os = "linux") {
            return self.wait();
        }
        for handle in std::mem::take(&mut self.each) {
            let device = handle.on_self("examine", File::metadata)?.dev();
            self.systems.entry(device).or_insert(handle);
        }
        Ok(())
    }

    pub(crate) fn wait(&mut self) -> Outcome<()> {
        self.each.iter().try_for_each(Handle::sync)?;
        #[cfg(target_os = "linux")]
        for handle in self.systems.values() {
            handle.on_self("sync the file system of", |file| {
                #[cfg(test)]
                if crate::tests::faults::synced(None) {
                    return Ok(());
                }
                rustix::fs::syncfs(file)
            })?;
        }
        *self = Self::default();
        Ok(())
    }
}
