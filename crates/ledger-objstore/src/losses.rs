//! Which blobs the streams need, and the *losses* that leave this in doubt: gaps where entries are missing.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::{Digest, Entry, Error, Loss, NamedBlobs, Origin, Ref, Result, action};

use crate::bucket::Bucket;
use crate::keys;

const STREAMS_AT_ONCE: usize = 4;

/// The ref in the shared stream that accepts a loss in some host's stream.
fn acceptance_ref(loss: &Loss) -> String {
    format!("accepted/{}", loss.name)
}

impl Bucket {
    /// The gaps in the hosts' streams that stop [`gc`](Self::gc).
    pub async fn unaccepted_losses(&self) -> Result<Vec<Loss>> {
        Ok(self.read_all_streams().await?.losses)
    }

    /// Accepts a gap on behalf of its host, which may be gone, or run a release that cannot do that.
    pub async fn accept_loss(&self, loss: &Loss, host: &str, origin: &Origin) -> Result<Vec<Entry>> {
        let summary = format!("accepted the loss {}", loss.name);
        let mut entry = Entry::new(action::REPAIR, &origin.clone().with("summary", summary));
        entry.refs.insert(acceptance_ref(loss), Some(Ref::new(serde_json::json!(loss))));
        self.ledger(self.shared_log()).with_host(host).append(vec![entry], Vec::new()).await
    }

    /// It fails if a stream cannot be read, or has a gap that nobody has accepted.
    pub(crate) async fn needed_blobs(&self) -> Result<BTreeSet<Digest>> {
        let named = self.read_all_streams().await?;
        if let Some(fault) = named.unreadable.first() {
            return Err(Error::Damaged(fault.to_string()));
        }
        if let Some(Loss { name, place, problem, .. }) = named.losses.first() {
            return Err(Error::Damaged(format!(
                "{place}: {problem}; no blob of the bucket is collected until the loss {name} is accepted"
            )));
        }
        Ok(named.blobs)
    }

    /// What all streams name, without the losses that are accepted. A stream that is trimmed meanwhile is read again.
    async fn read_all_streams(&self) -> Result<NamedBlobs> {
        let hosts = self.client.folders(keys::HOSTS).await?;
        let mut logs: Vec<_> = hosts.iter().map(|host| self.host_log(host)).collect();
        logs.push(self.shared_log());
        let read = |log| async move { self.ledger(log).named_blobs().await };
        let mut streams = stream::iter(logs).map(read).buffer_unordered(STREAMS_AT_ONCE);
        let mut all = NamedBlobs::default();
        while let Some(named) = streams.try_next().await? {
            all.blobs.extend(named.blobs);
            all.unreadable.extend(named.unreadable);
            all.losses.extend(named.losses);
        }
        if !all.losses.is_empty() {
            let shared = self.ledger(self.shared_log()).state().await?;
            all.losses.retain(|loss| shared.get_ref(&acceptance_ref(loss)).is_none());
        }
        Ok(all)
    }
}
