//! Checks every stream in a bucket.

use ledger_core::backend::BlobStore;
use ledger_core::{Error, Fault, FaultKind, Ledger, Report, Result};

use crate::{Bucket, SyncState};

impl Bucket {
    /// Checks each stream's chain and downloads every blob that it names. Files that `local` takes
    /// for secrets are not expected to be there.
    pub async fn verify(&self, local: &Ledger, synced: &SyncState) -> Result<Report> {
        let (hosts, redacted, mut all) = (self.hosts().await?, self.redactions().await?, Report::default());
        if !self.holds_synced(synced).await? {
            let problem = format!("the stream has lost entries: {} were synced", synced.mark.seq);
            all.faults.push(Fault::new(FaultKind::BrokenChain, &synced.host, problem));
        }
        let streams = hosts
            .into_iter()
            .map(|host| (self.host_log(&host.name), host.name))
            .chain([(self.shared_log(), "shared".into())]);
        for (log, name) in streams.collect::<Vec<_>>() {
            let mut report = match self.ledger(log).with_secrets_of(local).verify().await {
                Err(Error::Damaged(problem)) => {
                    all.faults.push(Fault::new(FaultKind::BrokenChain, &name, problem));
                    continue;
                }
                report => report?,
            };
            // One host's redaction is a gap in the history of every host that had the same content.
            report.faults.retain(|fault| {
                fault.kind != FaultKind::MissingBlob || fault.blob.is_none_or(|blob| !redacted.contains(&blob))
            });
            report.faults.iter_mut().for_each(|fault| fault.place = format!("{name}: {}", fault.place));
            (all.entries, all.blobs) = (all.entries + report.entries, all.blobs + report.blobs);
            all.faults.extend(report.faults);
            all.notes.extend(report.notes.into_iter().map(|note| format!("{name}: {note}")));
        }
        Ok(all)
    }

    /// Replaces the corrupt blobs of `report` that `local` has whole, and returns how many that was.
    pub async fn replace_corrupt(&self, report: &Report, local: &Ledger) -> Result<usize> {
        let mut replaced = 0;
        for digest in
            report.faults.iter().filter(|fault| fault.kind == FaultKind::CorruptBlob).filter_map(|fault| fault.blob)
        {
            let Some(content) = local.blobs().get(&digest).await? else { continue };
            match self.blobs().put(&digest, content).await {
                Err(Error::WrongDigest(_)) => {}
                stored => replaced += stored.map(|()| 1)?,
            }
        }
        Ok(replaced)
    }
}
