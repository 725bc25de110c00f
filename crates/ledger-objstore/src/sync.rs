//! Keeps one host's copy up to date, and carries redactions to and from the fleet.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::TryStreamExt;
use ledger_core::backend::{BlobStore, EntryLog, Position};
use ledger_core::{Digest, Entry, Error, Ledger, Mark, Origin, Pushed, Record, Redaction, RelPath, Result, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Bucket;
use crate::blobs::blob_key;
use crate::bucket::seen_key;

/// How often an idle host looks for its stream, sweeps the trash for redacted blobs, and says that it is alive regardless.
const ROUTINE: Duration = Duration::from_secs(24 * 3600);

/// What a host remembers between syncs. Losing it costs requests, and no history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SyncState {
    /// The stream that this host writes.
    pub host: String,
    /// How far that stream has come.
    #[serde(flatten)]
    pub mark: Mark,
    /// When the last sync ended.
    pub synced_at: Option<String>,
    /// What any host has redacted.
    pub redacted: BTreeSet<Digest>,
    bucket: String,
    /// Where to go on reading the shared stream.
    shared: u64,
    routine_at: i64,
}

impl SyncState {
    fn is_routine_due(&self, now: Timestamp) -> bool {
        self.routine_at == 0 || Timestamp::from_micros(self.routine_at) <= now.minus(ROUTINE)
    }
}

/// What a sync did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Synced {
    /// If it says `diverged`, another machine writes under this host id. Sync again under a new one.
    #[serde(flatten)]
    pub pushed: Pushed,
    /// Redactions of this host that reached the bucket just now.
    pub redactions: usize,
}

impl Bucket {
    /// Uploads what is new in `ledger` to the stream of `host`, calling `save` as it gets further.
    /// If `host` is not the one in `state`, the new stream starts from a checkpoint that names the old.
    pub async fn sync(
        &self,
        ledger: &Ledger,
        host: &str,
        state: &mut SyncState,
        save: &(dyn Fn(&SyncState) -> Result<()> + Sync),
    ) -> Result<Synced> {
        let bucket = self.id().await?;
        if state.bucket != bucket {
            *state = SyncState { bucket, host: host.into(), ..SyncState::default() };
        } else if state.host != host {
            state.mark = Mark::fork(&std::mem::replace(&mut state.host, host.into()));
        }

        if state.is_routine_due(ledger.now()) && !self.holds_synced(state).await? {
            state.mark = Mark::default();
        }

        let known = state.redacted.len();
        self.read_redactions(state).await?;
        let own: Vec<_> = ledger.state().await?.redacted().difference(&state.redacted).copied().collect();
        if !own.is_empty() {
            let entry =
                Entry::redacting(own.iter().map(|digest| (*digest, BTreeSet::new())), &Origin::default(), ledger.now());
            self.ledger(self.shared_log()).with_host(host).append(vec![entry], Vec::new()).await?;
            self.read_redactions(state).await?;
        }
        if state.redacted.len() > known {
            // Saved as "routine is due", so that the sweep below happens even after a crash.
            state.routine_at = i64::MIN;
        }

        let (copy, unmoved, mut mark) = (self.ledger(self.host_log(host)), state.clone(), state.mark.clone());
        let pushed = ledger
            .push(&copy, &mut mark, &state.redacted, &mut |mark| {
                save(&SyncState { mark: mark.clone(), ..unmoved.clone() })
            })
            .await;
        state.mark = mark;
        let (pushed, now) = (pushed?, ledger.now());

        // A host that had not heard of a redaction may have uploaded the blob again.
        let routine = state.is_routine_due(now);
        if routine {
            self.blobs().delete(&Vec::from_iter(state.redacted.iter().copied())).await?;
            state.routine_at = now.as_micros();
        } else {
            self.delete(state.redacted.iter().map(blob_key).collect()).await?;
        }
        if !pushed.diverged {
            if routine || pushed.entries > 0 || state.redacted.is_empty() {
                self.put(&seen_key(host), now.to_string().into()).await?;
            }
            state.synced_at = Some(now.to_string());
        }
        save(state)?;
        Ok(Synced { pushed, redactions: own.len() })
    }

    /// Rebuilds the history and the roots of the host `lost` in `ledger`, whose store is new. Returns the
    /// state with which to go on syncing as `host`, and the files that the bucket does not have.
    pub async fn recover(
        &self,
        lost: &str,
        ledger: &Ledger,
        host: &str,
    ) -> Result<(SyncState, Vec<(String, RelPath)>)> {
        let absent = ledger.recover_from(&self.ledger(self.host_log(lost))).await?;
        // Other hosts' redactions are gaps in this history too.
        let mut erased = Redaction::default();
        let gaps = &self.redactions().await? & &ledger.named_blobs().await?.blobs;
        erased.blobs = gaps.into_iter().map(|digest| (digest, BTreeSet::new())).collect();
        ledger.redact(&erased, &Origin::default()).await?;
        let origin = Origin::default().with("message", format!("not recoverable from the stream of {lost}"));
        ledger.record(&Record::new(origin)).await?;
        Ok((
            SyncState { host: host.into(), mark: Mark::fork(lost), bucket: self.id().await?, ..SyncState::default() },
            absent,
        ))
    }

    /// Whether the host's stream still reaches as far as `state` says. A lifecycle rule may have taken it.
    pub async fn holds_synced(&self, state: &SyncState) -> Result<bool> {
        Ok(state.mark.head() == Position::default() || self.host_log(&state.host).head().await? >= state.mark.head())
    }

    /// What any host has redacted.
    pub async fn redactions(&self) -> Result<BTreeSet<Digest>> {
        Ok(self.ledger(self.shared_log()).state().await?.redacted())
    }

    async fn read_redactions(&self, state: &mut SyncState) -> Result<()> {
        let log = self.shared_log();
        let mut lines = log.oldest_first(Position(state.shared));
        while let Some(line) = lines.try_next().await? {
            let entry = Entry::parse(&line.bytes)
                .map_err(|cause| Error::Damaged(format!("{}: {cause}", log.locate(line.position))))?;
            state.redacted.extend(entry.redacted());
            // Objects are written whole, so the next line is in the next one.
            state.shared = crate::log::next_object(line.position).0;
        }
        Ok(())
    }
}
