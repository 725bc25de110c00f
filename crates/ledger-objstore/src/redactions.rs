//! Carries redactions between hosts, as entries in the shared stream, and erases their blobs.

use std::collections::BTreeSet;

use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Entry, Origin, Result};

use crate::bucket::Bucket;
use crate::failure::is_denied;
use crate::shared::Shared;

/// What came of an attempt to erase redacted blobs.
#[derive(Debug, Default)]
pub struct Erasure {
    /// Those that the other hosts were told of just now.
    pub announced: BTreeSet<Digest>,
    /// Those that these credentials could not erase, whether or not the bucket has them.
    pub denied: BTreeSet<Digest>,
}

impl Bucket {
    /// What any host has redacted.
    pub async fn redactions(&self) -> Result<BTreeSet<Digest>> {
        Ok(self.shared().await?.state().redacted())
    }

    /// Tells every host that `digests` are redacted, in the name of `host`, and erases them, as far as these credentials may.
    #[doc(hidden)]
    pub async fn erase(&self, digests: &BTreeSet<Digest>, shared: &Shared, host: &str) -> Result<Erasure> {
        let mut erasure = Erasure::default();
        let unannounced = digests - &shared.state().redacted();
        if !unannounced.is_empty() {
            let without_paths = unannounced.iter().map(|digest| (*digest, BTreeSet::new()));
            let entry = Entry::redacting(without_paths, &Origin::default(), self.env.now());
            match shared.ledger().with_host(host).append(vec![entry], Vec::new()).await {
                Ok(_) => erasure.announced = unannounced,
                // Unless the others hear of it, they would take the blob for lost and upload it again.
                Err(error) if is_denied(&error) => erasure.denied = unannounced,
                Err(error) => return Err(error),
            }
        }
        match self.blobs().delete(&Vec::from_iter(digests - &erasure.denied)).await {
            Err(error) if is_denied(&error) => erasure.denied.clone_from(digests),
            deleted => deleted?,
        }
        Ok(erasure)
    }
}
