//! Checks every stream in a bucket.

use std::collections::BTreeSet;

use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Error, Fault, FaultKind, Ledger, Report, Result};

use crate::bucket::Bucket;
use crate::sync_state::SyncState;

impl Bucket {
    /// Checks each stream's chain and downloads every blob that it names. Files that `local` takes
    /// for secrets are not expected to be there.
    pub async fn verify(&self, local: &Ledger, synced: &SyncState) -> Result<Report> {
        let hosts = self.hosts().await?;
        let redacted = self.redactions().await?;
        let mut all = Report::default();
        if !self.holds_synced(synced).await? {
            let problem = format!("the stream has lost entries: {} were synced", synced.mark.seq);
            all.faults.push(Fault::new(FaultKind::BrokenChain, &synced.host, problem));
        }
        let mut streams: Vec<_> = hosts.into_iter().map(|host| (self.host_log(&host.name), host.name)).collect();
        streams.push((self.shared_log(), "shared".into()));
        for (log, name) in streams {
            match self.ledger(log).with_secrets_of(local).verify().await {
                Ok(report) => add_report_of_stream(&mut all, report, &name, &redacted),
                Err(Error::Damaged(problem)) => all.faults.push(Fault::new(FaultKind::BrokenChain, &name, problem)),
                Err(error) => return Err(error),
            }
        }
        Ok(all)
    }

    /// Replaces the corrupt blobs of `report` that `local` has whole, and returns how many that was.
    pub async fn replace_corrupt(&self, report: &Report, local: &Ledger) -> Result<usize> {
        let mut replaced = 0;
        for fault in &report.faults {
            let (FaultKind::CorruptBlob, Some(digest)) = (&fault.kind, fault.blob) else { continue };
            let Some(content) = local.blobs().get(&digest).await? else { continue };
            match self.blobs().put(&digest, content).await {
                Ok(()) => replaced += 1,
                // The local copy is corrupt too.
                Err(Error::WrongDigest(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(replaced)
    }
}

fn add_report_of_stream(all: &mut Report, report: Report, stream: &str, redacted: &BTreeSet<Digest>) {
    all.entries += report.entries;
    all.blobs += report.blobs;
    for mut fault in report.faults {
        // One host's redaction takes the blob from every host that had the same content.
        let is_redacted =
            fault.kind == FaultKind::MissingBlob && fault.blob.is_some_and(|blob| redacted.contains(&blob));
        if !is_redacted {
            fault.place = format!("{stream}: {}", fault.place);
            all.faults.push(fault);
        }
    }
    all.notes.extend(report.notes.into_iter().map(|note| format!("{stream}: {note}")));
}
