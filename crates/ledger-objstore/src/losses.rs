//! Which blobs the streams need, and the *losses* that leave this in doubt until a person accepts them.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::{Digest, Entry, Error, Loss, Origin, Ref, Result, action};
use object_store::path::Path;
use serde_json::json;

use crate::bucket::Bucket;
use crate::head::Anchor;
use crate::keys;
use crate::reading::{Finding, Reading, Weight};
use crate::remembered::Restart;
use crate::shared::{Copies, Shared, acceptance_ref};
use crate::view::Contents;

pub(crate) const STREAMS_AT_ONCE: usize = 4;

/// Findings in one stream that are accepted together.
pub(crate) struct Acceptable {
    pub(crate) loss: Loss,
    findings: Vec<Finding>,
    folder: Path,
    /// Where readers go on from afterwards.
    key: Option<String>,
    tip: Anchor,
}

/// A gap that a host has recorded in its own log is accepted by itself, under the name that it has there. All else that is
/// wrong with a stream is one loss, since one act leaves several signs.
pub(crate) fn acceptable_in(reading: &Reading, unaccepted: Vec<Finding>, key: Option<&str>) -> Vec<Acceptable> {
    let (doubts, faults): (Vec<_>, Vec<_>) =
        unaccepted.into_iter().partition(|finding| finding.weight == Weight::Doubt);
    let mut all = Vec::new();
    for findings in [faults].into_iter().chain(doubts.into_iter().map(|doubt| vec![doubt])) {
        let loss = match &findings[..] {
            [] => continue,
            [only] => Loss::new(only.name.clone(), only.fault.place.clone(), only.fault.problem.clone()),
            [first, more @ ..] => {
                let names: String = findings.iter().map(|finding| finding.name.as_str()).collect();
                let problem = format!("{} (and {} more in this stream)", first.fault.problem, more.len());
                Loss::new(Digest::of(names).short(), first.fault.place.clone(), problem)
            }
        };
        all.push(Acceptable {
            loss,
            findings,
            folder: reading.view.folder.clone(),
            key: key.map(String::from),
            tip: reading.tip(),
        });
    }
    all
}

/// What all streams name.
struct AllStreams {
    blobs: BTreeSet<Digest>,
    losses: Vec<Acceptable>,
    shared: Shared,
}

impl Bucket {
    /// What is wrong with the streams and has not been accepted. Most of it stops [`gc`](Self::gc).
    pub async fn unaccepted_losses(&self) -> Result<Vec<Loss>> {
        Ok(self.read_all_streams().await?.losses.into_iter().map(|acceptable| acceptable.loss).collect())
    }

    /// Accepts a loss on behalf of its host, which may be gone, or run a release that cannot do that. Every reader
    /// then takes that stream as it is now. Whatever is no entry in the shared stream is set aside.
    pub async fn accept_loss(&self, loss: &Loss, host: &str, origin: &Origin) -> Result<Vec<Entry>> {
        let AllStreams { losses, mut shared, .. } = self.read_all_streams().await?;
        let summary = format!("accepted the loss {}", loss.name);
        let mut entry = Entry::new(action::REPAIR, &origin.clone().with("summary", summary));
        entry.refs.insert(acceptance_ref(&loss.name), Some(Ref::new(json!(loss))));
        for Acceptable { findings, folder, key, tip, .. } in
            losses.into_iter().filter(|found| found.loss.name == loss.name)
        {
            if findings.iter().any(|finding| finding.weight != Weight::Doubt) {
                let restart = Restart { loss: format!("{}-{}", loss.name, self.random_id()), key, anchor: tip };
                entry.refs.insert(Restart::ref_name(&folder), Some(Ref::new(json!(restart))));
            }
            let mut names: BTreeSet<_> = findings.iter().map(|finding| finding.name.clone()).collect();
            if folder == keys::shared_log() {
                // Release 0.1.0 cannot sync while there is junk in this stream, accepted or not.
                self.clear_junk(&shared.reading).await?;
                shared = self.read_shared(Copies::Check).await?;
                // What is gone needs no excuse, and the same junk again has to be reported again.
                names.retain(|name| shared.findings.iter().any(|finding| finding.name == *name));
                entry.refs.remove(&acceptance_ref(&loss.name));
            }
            for Finding { name, fault, .. } in findings.into_iter().filter(|finding| names.contains(&finding.name)) {
                entry
                    .refs
                    .insert(acceptance_ref(&name), Some(Ref::new(json!(Loss::new(name, fault.place, fault.problem)))));
            }
        }
        shared.ledger().with_host(host).append(vec![entry], Vec::new()).await
    }

    /// It fails if a stream cannot be read, or has a loss that nobody has accepted.
    pub(crate) async fn needed_blobs(&self) -> Result<BTreeSet<Digest>> {
        let all = self.read_all_streams().await?;
        let hides_blobs = |found: &&Acceptable| found.findings.iter().any(|finding| finding.weight != Weight::Unsigned);
        if let Some(Loss { name, place, problem, .. }) = all.losses.iter().find(hides_blobs).map(|found| &found.loss) {
            return Err(Error::Damaged(format!(
                "{place}: {problem}; no blob of the bucket is collected until the loss {name} is accepted"
            )));
        }
        Ok(all.blobs)
    }

    async fn read_all_streams(&self) -> Result<AllStreams> {
        let reader = self.with_spool_unless_set().reader_with(Copies::Check).await?;
        let shared = &reader.shared;
        let mut blobs = shared.reading.audit.named_blobs().blobs;
        let mut losses = acceptable_in(&shared.reading, shared.unaccepted(&shared.findings), None);
        {
            let lists = Arc::new(reader.bucket.blobs());
            let read = |host: String| {
                let (reader, lists) = (&reader, lists.clone());
                async move { reader.examine(&host, lists, Contents::Drop).await }
            };
            let mut streams = stream::iter(reader.host_names().await?).map(read).buffered(STREAMS_AT_ONCE);
            while let Some(examined) = streams.try_next().await? {
                let mut findings = [examined.findings, examined.reading.doubts()].concat();
                findings.extend(examined.reading.loss_before_the_start(examined.head.signed()));
                let key = examined.head.signed().map(|head| head.key.as_str());
                losses.extend(acceptable_in(&examined.reading, shared.unaccepted(&findings), key));
                blobs.extend(examined.reading.audit.named_blobs().blobs);
            }
        }
        Ok(AllStreams { blobs, losses, shared: shared.clone() })
    }
}
