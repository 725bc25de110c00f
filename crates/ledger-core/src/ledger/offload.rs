//! Frees space by leaving the blobs of old entries to a copy, and fetches them back.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, future};

use super::Ledger;
use super::record::CONCURRENCY;
use crate::backend::{Access, BlobInfo, BlobStore, BlobStoreExt};
use crate::{Digest, Error, Result};

impl Ledger {
    /// The blobs that only entries up to `synced` need, and that `copy` holds whole. It reads them all.
    pub async fn plan_offload(&self, copy: &dyn BlobStore, synced: u64) -> Result<Vec<BlobInfo>> {
        self.refuse_shared_blobs()?;
        let survey = self.survey().await?;
        let is_synced = |blob: &BlobInfo| future::ready(survey.is_needed_only_through(&blob.digest, synced));
        let mut blobs: Vec<_> = self.blobs.list().try_filter(is_synced).try_collect().await?;
        // Recording needs these to tell what stays local, and never asks the copy.
        let rules: BTreeSet<_> = survey.rules.files.iter().map(|(_, digest)| *digest).collect();
        blobs.retain(|blob| !rules.contains(&blob.digest));
        let digests: Vec<_> = blobs.iter().map(|blob| blob.digest).collect();
        let absent = BTreeSet::from_iter(copy.missing(&digests).await?);
        blobs.retain(|blob| !absent.contains(&blob.digest));
        let if_whole_in_the_copy = |blob: BlobInfo| async move {
            match copy.read_into(&blob.digest, "an offloaded file", &mut |_| Ok(())).await {
                Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) => Ok(None),
                read => read.map(|()| Some(blob)),
            }
        };
        let mut blobs = futures::stream::iter(blobs)
            .map(if_whole_in_the_copy)
            .buffer_unordered(CONCURRENCY)
            .try_filter_map(future::ok)
            .try_collect()
            .await?;
        self.spare_for_mending(&mut blobs, &survey.state)?;
        Ok(blobs)
    }

    /// Deletes the planned blobs, except those that an entry after `synced` has come to need.
    pub async fn offload(&self, mut planned: Vec<BlobInfo>, synced: u64) -> Result<Vec<BlobInfo>> {
        self.refuse_shared_blobs()?;
        let _locked = self.lock_and_load(Access::Collect).await?;
        let survey = self.survey().await?;
        planned.retain(|blob| survey.is_needed_only_through(&blob.digest, synced));
        self.spare_for_mending(&mut planned, &survey.state)?;
        self.blobs.delete(&planned.iter().map(|blob| blob.digest).collect::<Vec<_>>()).await?;
        Ok(planned)
    }

    /// Replaces a blob that is corrupt here, if `copy` has it whole. Returns whether it did.
    #[doc(hidden)]
    pub async fn replace_if_corrupt(&self, digest: &Digest, copy: &dyn BlobStore) -> Result<bool> {
        // With the guard, no redaction can come between this look and the storing.
        let _guard = self.blobs.guard(Access::Capture).await?;
        let is_corrupt =
            matches!(self.blobs.read_into(digest, "", &mut |_| Ok(())).await, Err(Error::CorruptBlob { .. }));
        if !is_corrupt || self.state().await?.is_redacted(digest) {
            return Ok(false);
        }
        let Some(content) = copy.get(digest).await? else { return Ok(false) };
        match self.blobs.put(digest, content).await {
            Err(Error::WrongDigest(_)) => Ok(false),
            Err(error) => Err(error),
            Ok(()) => self.blobs.flush().await.map(|()| true),
        }
    }

    /// Fetches every blob that history needs and only `copy` has, and returns how many that was.
    pub async fn fetch_offloaded(&self, copy: &dyn BlobStore) -> Result<usize> {
        let _guard = self.blobs.guard(Access::Capture).await?;
        let needed: Vec<_> = self.survey().await?.uses.into_keys().collect();
        let missing = self.blobs.missing(&needed).await?;
        let count = missing.len();
        let not_in_the_copy = self.fetch(copy, missing).await?;
        Ok(count - not_in_the_copy.len())
    }
}
