//! Carries redactions between hosts, as entries in the shared stream.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use ledger_core::backend::{EntryLog, Position};
use ledger_core::{Digest, Entry, Error, Ledger, Origin, Result};

use crate::bucket::Bucket;
use crate::log::start_of_next_object;
use crate::sync_state::SyncState;

impl Bucket {
    /// What any host has redacted.
    pub async fn redactions(&self) -> Result<BTreeSet<Digest>> {
        Ok(self.ledger(self.shared_log()).state().await?.redacted())
    }

    /// Adds the other hosts' redactions to `state`, and announces those of `ledger` that the bucket does
    /// not have yet. Returns how many it announced.
    pub(crate) async fn exchange_redactions(&self, ledger: &Ledger, state: &mut SyncState) -> Result<usize> {
        self.read_new_redactions(state).await?;
        let unannounced: Vec<_> = ledger.state().await?.redacted().difference(&state.redacted).copied().collect();
        if unannounced.is_empty() {
            return Ok(0);
        }
        let without_paths = unannounced.iter().map(|digest| (*digest, BTreeSet::new()));
        let entry = Entry::redacting(without_paths, &Origin::default(), ledger.now());
        self.ledger(self.shared_log()).with_host(&state.host).append(vec![entry], Vec::new()).await?;
        self.read_new_redactions(state).await?;
        Ok(unannounced.len())
    }

    async fn read_new_redactions(&self, state: &mut SyncState) -> Result<()> {
        let log = self.shared_log();
        let mut lines = log.oldest_first(Position(state.shared_position));
        while let Some(line) = lines.try_next().await? {
            let entry = Entry::parse(&line.bytes)
                .map_err(|cause| Error::Damaged(format!("{}: {cause}", log.locate(line.position))))?;
            state.redacted.extend(entry.redacted());
            // Objects are written whole, so a line that comes later will be in a later one.
            state.shared_position = start_of_next_object(line.position).0;
        }
        Ok(())
    }
}
