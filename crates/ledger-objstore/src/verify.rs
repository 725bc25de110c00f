//! Checks every stream in a bucket.

use ledger_core::{FaultKind, Ledger, Report, Result};

use crate::Bucket;

impl Bucket {
    /// Checks each stream's chain and downloads every blob that it names. Files that `local` takes
    /// for secrets are not expected to be there.
    pub async fn verify(&self, local: &Ledger) -> Result<Report> {
        let (hosts, redacted, mut all) = (self.hosts().await?, self.redactions().await?, Report::default());
        let streams = hosts
            .into_iter()
            .map(|host| (self.host_log(&host.name), host.name))
            .chain([(self.shared_log(), "shared".into())]);
        for (log, name) in streams.collect::<Vec<_>>() {
            let mut report = self.ledger(log).with_secrets_of(local).verify().await?;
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
}
