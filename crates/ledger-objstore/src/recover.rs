//! Rebuilds a host from its stream.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{Appended, EntryLog, Position};
use ledger_core::{Digest, Error, Ledger, Mark, Origin, Record, Redaction, RelPath, Result, State};

use crate::bucket::Bucket;
use crate::head::Head;
use crate::reader::{Examined, Reader};
use crate::reading::{Reading, Weight, summary_of};
use crate::sync_state::SyncState;
use crate::view::Contents;

/// A host's stream, read once and checked, so that what is recovered is what was checked.
pub struct FetchedStream {
    host: String,
    examined: Examined,
    bucket_id: String,
    redacted: BTreeSet<Digest>,
    /// What the host has heard of as redacted in another bucket.
    withheld: BTreeSet<Digest>,
    /// Why it is less than, or other than, what its head promises or this machine saw before.
    pub damage: Option<String>,
    /// Set if its last entries are not signed, as after a sync that broke off.
    pub unsigned_end: Option<String>,
    /// Damage that an operator has accepted.
    pub accepted_damage: Option<String>,
}

impl fmt::Debug for FetchedStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FetchedStream").field("host", &self.host).finish_non_exhaustive()
    }
}

impl Reader {
    /// Reads the stream of `host` into memory.
    pub async fn fetch(&self, host: &str) -> Result<FetchedStream> {
        let examined = self.examine(host, Arc::new(self.bucket.blobs()), Contents::Keep).await?;
        let findings = self.shared.unaccepted(&examined.findings);
        let (unsigned, damage): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| finding.weight == Weight::Unsigned);
        let mut accepted = examined.findings.clone();
        accepted.retain(|finding| self.shared.has_accepted(&finding.name));
        let withheld = examined.head.signed().map(|head| head.withheld.clone()).unwrap_or_default();
        Ok(FetchedStream {
            host: host.into(),
            examined,
            bucket_id: self.bucket_id.clone(),
            redacted: self.shared.state().redacted(),
            withheld,
            damage: summary_of(&damage),
            unsigned_end: summary_of(&unsigned),
            accepted_damage: summary_of(&accepted),
        })
    }
}

impl FetchedStream {
    /// What the host last had.
    pub fn state(&self) -> &State {
        self.examined.reading.audit.state()
    }

    /// Its head, if the signature on that is in order.
    pub fn head(&self) -> Option<&Head> {
        self.examined.head.signed()
    }

    /// The blobs that were never meant to leave the host.
    pub async fn blobs_kept_local(&self) -> BTreeSet<Digest> {
        self.examined.reading.ledger.blobs_kept_local(&self.examined.reading.audit).await
    }

    /// Whether this host or any other has redacted the blob.
    pub fn is_redacted(&self, digest: &Digest) -> bool {
        self.redacted.contains(digest) || self.withheld.contains(digest) || self.state().is_redacted(digest)
    }

    /// Rebuilds the history and the roots in `ledger`, whose store is new. Returns the state with which to go on
    /// syncing as `host`, and the files that the bucket does not have.
    pub async fn recover(&self, ledger: &Ledger, host: &str) -> Result<(SyncState, Vec<(String, RelPath)>)> {
        let lost = &self.host;
        tracing::info!(lost, host, "recovering a host from the bucket");
        let absent_files = ledger.recover_from(&self.examined.reading.ledger).await?;

        // What other hosts have redacted is gone from this history too.
        let named = ledger.named_blobs().await?.blobs;
        let mut redaction = Redaction::default();
        redaction.blobs = self.redacted.intersection(&named).map(|digest| (*digest, BTreeSet::new())).collect();
        ledger.redact(&redaction, &Origin::default()).await?;

        // This records the absent files as removed.
        let origin = Origin::default().with("message", format!("not recoverable from the stream of {lost}"));
        ledger.record(&Record::new(origin)).await?;
        Ok((self.sync_state(host, Mark::fork(lost)), absent_files))
    }

    /// Gives `ledger`, whose store is new, the signed part of this history, without its blobs and without touching a root.
    /// Returns the state with which to go on in the same stream.
    pub async fn continue_in(&self, ledger: &Ledger) -> Result<SyncState> {
        let Reading { view, audit, .. } = &self.examined.reading;
        // An unsigned end that an operator has accepted is part of what every reader expects.
        let last = if self.unsigned_end.is_some() { self.head().map_or(0, |head| head.seq) } else { u64::MAX };
        let count = audit.links().iter().take_while(|link| link.seq <= last).count();
        let lines: Vec<_> =
            view.oldest_first(Position::default()).take(count).map_ok(|line| line.bytes).try_collect().await?;
        let log = ledger.log();
        if let Some(checkpoint) = view.checkpoint().await? {
            log.seed(checkpoint).await?;
        }
        if log.append(Position::default(), &lines).await? == Appended::LostRace {
            return Err(Error::Changed("the log".into()));
        }
        // The first sync finds its place by the head. Until then nothing may be trimmed.
        let signed_with = self.head().map(Head::fingerprint);
        Ok(SyncState { signed_with, ..self.sync_state(&self.host, Mark::default()) })
    }

    fn sync_state(&self, host: &str, mark: Mark) -> SyncState {
        let (bucket_id, redacted) = (self.bucket_id.clone(), &self.redacted | &self.withheld);
        SyncState { host: host.into(), mark, bucket_id, redacted, ..SyncState::default() }
    }
}

impl Bucket {
    /// Rebuilds the history and the roots of the host `lost` in `ledger`, whose store is new. Returns the
    /// state with which to go on syncing as `host`, and the files that the bucket does not have.
    ///
    /// It fails with [`Error::Damaged`], before it writes anything, if the stream is not what its head promises.
    pub async fn recover(
        &self,
        lost: &str,
        ledger: &Ledger,
        host: &str,
    ) -> Result<(SyncState, Vec<(String, RelPath)>)> {
        let stream = self.with_spool_unless_set().reader().await?.fetch(lost).await?;
        match &stream.damage {
            Some(damage) => Err(Error::Damaged(format!("the stream of {lost} is damaged: {damage}"))),
            None => stream.recover(ledger, host).await,
        }
    }
}
