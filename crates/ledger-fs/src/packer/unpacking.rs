//! Makes every blob a plain file again.

use ledger_core::backend::{Access, BlobStore};
use ledger_core::{Event, Result};

use super::Packer;
use crate::store::Store;

/// What an unpacking did, or would do.
#[derive(Clone, Debug, Default)]
pub struct Unpacked {
    /// How many blobs were only in a pack.
    pub blobs: usize,
    /// What those take as plain files.
    pub plain_bytes: u64,
    /// Whether some pack stays, since it is damaged or cannot be read.
    pub has_packs_left: bool,
}

impl Packer {
    /// What [`unpack`](Self::unpack) would do if no pack is damaged. Nothing is written.
    pub fn plan_unpacking(&self) -> Result<Unpacked> {
        let mut blobs = self.list()?;
        blobs.retain(|_, blob| blob.is_only_packed);
        Ok(Unpacked {
            blobs: blobs.len(),
            plain_bytes: blobs.values().map(|blob| blob.size).sum(),
            has_packs_left: false,
        })
    }

    /// Turns the setting `pack` off and removes the packs. It then takes `store` back to format 1, unless something else
    /// needs format 2. The thread sleeps while it waits for the roots' lock.
    pub async fn unpack(&self, store: &mut Store) -> Result<Unpacked> {
        let _run = self.lock_for_a_run().await?;
        // Release 0.1.0 would warn of `pack = false` as a key that it does not know.
        store.edit(|config| config.set("pack", &[]))?;
        self.forget_loose_bytes();

        let tables = self.packs().tables()?;
        let total = tables.values().map(|table| table.members.len()).sum();
        let mut done = 0;
        let mut unpacked = Unpacked::default();
        for table in tables.values() {
            let _guard = self.blobs.guard(Access::Capture).await?;
            let mut plain = Vec::new();
            for member in &table.members {
                if self.blobs.keep_sound_plain(&member.sha256)? {
                    plain.push(member.sha256);
                } else if self.blobs.make_plain(&member.sha256).await? {
                    plain.push(member.sha256);
                    unpacked.blobs += 1;
                    unpacked.plain_bytes += member.size;
                }
                done += 1;
                self.patience.tell(Event::Progress { task: "unpacking", done, total });
            }
            self.blobs.flush().await?;
            self.packs().erase(&plain).await?;
        }

        unpacked.has_packs_left = !self.packs().names()?.is_empty();
        if !unpacked.has_packs_left {
            self.packs().remove_folder();
            store.edit(|config| config.use_first_format_if_possible())?;
        }
        Ok(unpacked)
    }
}
