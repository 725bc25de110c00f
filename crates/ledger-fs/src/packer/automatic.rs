//! Packs by itself once enough old versions lie loose.
//!
//! Measuring that means a look at every blob. So the cache keeps an estimate, to which each append adds what it has replaced.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use ledger_core::backend::{Cache, Guard};
use ledger_core::{Digest, Error, Ledger, Packing, Result};

use super::{Occasion, Packed, Packer, RUN_LOCK};
use crate::lock::{Patience, Sharing};

const DUE_AT_BYTES: u64 = 64 << 20;
const LOOSE_KEY: &str = "loose";

impl Packer {
    /// A quick look at the estimate. With `false`, packing is not due.
    pub fn may_be_due(&self) -> bool {
        self.is_on && self.loose_bytes().is_none_or(|estimate| estimate >= DUE_AT_BYTES)
    }

    /// Whether enough old versions lie loose, and nobody is packing them yet.
    pub async fn is_due(&self, ledger: &Ledger) -> Result<bool> {
        Ok(self.lock_if_due(ledger).await?.is_some())
    }

    /// Goes on for as long as packing is due and gets anywhere.
    pub async fn pack_while_due(&self, ledger: &Ledger) -> Result<()> {
        while self.step_if_due(ledger).await?.blobs > 0 {}
        Ok(())
    }

    async fn step_if_due(&self, ledger: &Ledger) -> Result<Packed> {
        let Some(_run) = self.lock_if_due(ledger).await? else { return Ok(Packed::default()) };
        let outcome = self.run(ledger, Occasion::Automatic).await;
        if outcome.is_err() {
            self.save_loose_bytes(0);
        }
        outcome
    }

    async fn lock_if_due(&self, ledger: &Ledger) -> Result<Option<Guard>> {
        if !self.may_be_due() {
            return Ok(None);
        }
        let no_wait = Patience::new(Duration::ZERO, None);
        let run = match no_wait.lock(self.blobs.store(), RUN_LOCK, Sharing::Exclusive).await {
            Err(Error::Busy { .. }) => return Ok(None),
            locked => locked?,
        };
        let measured = self.loose_blobs(ledger).await?.values().map(|blob| blob.size).sum();
        self.save_loose_bytes(measured);
        Ok(if measured >= DUE_AT_BYTES { Some(run) } else { None })
    }

    /// The estimate, if there is one.
    pub(super) fn loose_bytes(&self) -> Option<u64> {
        Some(u64::from_le_bytes(self.cache.get(LOOSE_KEY)?.try_into().ok()?))
    }

    fn save_loose_bytes(&self, bytes: u64) {
        self.cache.put(LOOSE_KEY, &bytes.to_le_bytes());
    }

    /// What a run could not pack is not counted, or it would be tried again after every append.
    pub(super) fn note_run(&self, loose_at_first: Option<u64>, left_for_later: u64) {
        if !self.is_on {
            return;
        }
        let come_meanwhile = self.loose_bytes().unwrap_or(0).saturating_sub(loose_at_first.unwrap_or(0));
        self.save_loose_bytes(come_meanwhile.saturating_add(left_for_later));
    }

    /// For when plain blobs have come that no append has counted.
    pub(super) fn forget_loose_bytes(&self) {
        self.cache.forget(LOOSE_KEY);
    }
}

#[async_trait]
impl Packing for Packer {
    async fn keep_plain(&self, digests: &BTreeSet<Digest>) -> Result<()> {
        self.make_plain_if_packed(digests).await
    }

    fn note_replaced(&self, digests: &BTreeSet<Digest>) {
        if digests.is_empty() {
            return;
        }
        if let Some(estimate) = self.loose_bytes() {
            let replaced: u64 = digests.iter().filter_map(|digest| self.blobs.plain_size(digest).ok()?).sum();
            self.save_loose_bytes(estimate.saturating_add(replaced));
        }
    }

    fn needed_for_mending(&self, going: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>> {
        self.packs().needed_for_mending(going)
    }

    fn has_unknown_bytes(&self) -> Result<bool> {
        Ok(self.packs().has_unknown_bytes()?)
    }

    async fn erase_unknown_bytes(&self) -> Result<()> {
        self.packs().erase_unknown_bytes().await
    }

    async fn pack_if_due(&self, ledger: &Ledger) -> Result<()> {
        self.step_if_due(ledger).await?;
        Ok(())
    }
}
