//! Checks every stream in a bucket.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_core::{Digest, Error, FaultKind, Ledger, Report, Result, Verdicts};

use crate::bucket::Bucket;
use crate::failure::is_denied;
use crate::losses::{STREAMS_AT_ONCE, acceptable_in};
use crate::own_stream::check_against_own_lines;
use crate::reading::{Finding, Reading};
use crate::shared::{Copies, Shared};
use crate::sync_state::SyncState;
use crate::view::Contents;

struct Verification<'a> {
    bucket: Bucket,
    shared: &'a Shared,
    redacted: BTreeSet<Digest>,
    /// What the host whose stream is being added never uploads.
    withheld: BTreeSet<Digest>,
    verdicts: &'a mut Verdicts,
    report: Report,
}

impl Bucket {
    /// Holds each stream against its signed head and against what this machine saw before, and downloads every blob
    /// that it names, once. Files that `local` takes for secrets are not expected to be there.
    pub async fn verify(&self, local: &Ledger, synced: &SyncState) -> Result<Report> {
        self.verify_with(local, synced, &mut Verdicts::default()).await
    }

    /// Like [`verify`](Self::verify), without reading the blobs that have a verdict already.
    #[doc(hidden)]
    pub async fn verify_with(&self, local: &Ledger, synced: &SyncState, verdicts: &mut Verdicts) -> Result<Report> {
        let reader = self.with_spool_unless_set().with_secrets_of(local).reader_with(Copies::Check).await?;
        let shared = &reader.shared;
        let redacted = &shared.state().redacted() | &synced.redacted;
        let mut all = Verification {
            bucket: reader.bucket.adding_nothing_to_spool(),
            shared,
            redacted,
            withheld: BTreeSet::new(),
            verdicts,
            report: Report::default(),
        };

        let mut hosts = reader.host_names().await?;
        if synced.mark.seq > 0 {
            hosts.insert(synced.host.clone());
        }
        let lists = Arc::new(reader.bucket.blobs());
        let read = |host: String| {
            let (reader, lists) = (&reader, lists.clone());
            async move { Ok::<_, Error>((reader.examine(&host, lists, Contents::Drop).await?, host)) }
        };
        let mut streams = stream::iter(hosts).map(read).buffered(STREAMS_AT_ONCE);
        while let Some((examined, host)) = streams.try_next().await? {
            let head = examined.head.signed();
            all.withheld = head.map(|head| head.withheld.clone()).unwrap_or_default();
            if let Some(Finding { name, fault, .. }) = examined.reading.loss_before_the_start(head) {
                let standing = if shared.has_accepted(&name) {
                    "accepted earlier".into()
                } else {
                    format!("loss {name} is not accepted, so no blob is collected")
                };
                all.note(&host, &format!("{standing}: {}", fault.problem));
            }
            all.add_stream(&host, &examined.reading, &examined.findings, head.map(|head| head.key.as_str())).await?;
            if host == synced.host {
                let mut of_the_owner = check_against_own_lines(&examined.reading, local, &synced.mark).await?;
                of_the_owner.retain(|own| examined.findings.iter().all(|other| other.name != own.name));
                all.add_findings(&host, &of_the_owner);
            }
            if head.is_none() && examined.findings.is_empty() {
                all.note(
                    &host,
                    "it does not sign, so only a reader who saw its stream before would notice a rewriting",
                );
            }
        }
        all.withheld.clear();
        all.add_stream("shared", &shared.reading, &shared.findings, None).await?;
        Ok(all.report)
    }

    /// Replaces the corrupt blobs of `report` that `local` has whole and these credentials may overwrite, and returns
    /// how many that was.
    pub async fn replace_corrupt(&self, report: &Report, local: &Ledger) -> Result<usize> {
        let corrupt = report.faults.iter().filter(|fault| fault.kind == FaultKind::CorruptBlob);
        let mut replaced = 0;
        for digest in BTreeSet::from_iter(corrupt.filter_map(|fault| fault.blob)) {
            let Some(content) = local.blobs().get(&digest).await? else { continue };
            match self.blobs().overwrite(&digest, content).await {
                Ok(()) => replaced += 1,
                // The local copy is corrupt too.
                Err(Error::WrongDigest(_)) => {}
                Err(error) if is_denied(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(replaced)
    }
}

impl Verification<'_> {
    fn note(&mut self, stream: &str, note: &str) {
        self.report.notes.push(format!("{stream}: {note}"));
    }

    fn add_findings(&mut self, stream: &str, findings: &[Finding]) {
        for Finding { name, fault, .. } in findings {
            if self.shared.has_accepted(name) {
                self.note(stream, &format!("accepted earlier: {fault}"));
            } else {
                let mut fault = fault.clone();
                fault.place = format!("{stream}: {}", fault.place);
                self.report.faults.push(fault);
            }
        }
    }

    async fn add_stream(
        &mut self,
        stream: &str,
        reading: &Reading,
        findings: &[Finding],
        key: Option<&str>,
    ) -> Result<()> {
        self.add_findings(stream, findings);
        for found in acceptable_in(reading, self.shared.unaccepted(findings), key) {
            self.note(stream, &format!("if its stream cannot be repaired, that is the loss {}", found.loss.name));
        }
        if let trimmed @ 1.. = reading.audit.start().0 {
            self.note(stream, &format!("its history through seq {trimmed} is trimmed"));
        }

        // This reads each `.gitignore` into the spool, since those are needed twice.
        reading.ledger.blobs_kept_local(&reading.audit).await;
        let report = self.bucket.ledger_on(reading.view.clone()).verify_blobs_of(&reading.audit, self.verdicts).await?;
        self.report.entries += report.entries;
        self.report.blobs += report.blobs;
        for mut fault in report.faults {
            // One host's redaction takes the blob from every host that had the same content.
            let is_redacted =
                fault.blob.is_some_and(|blob| self.redacted.contains(&blob) || self.withheld.contains(&blob));
            if fault.kind != FaultKind::MissingBlob || !is_redacted {
                if let (FaultKind::UnfinishedRedaction, Some(blob)) = (fault.kind, fault.blob) {
                    fault.problem = format!(
                        "it was redacted but is still there; an operator erases it with `skledger redact {blob}`"
                    );
                }
                fault.place = format!("{stream}: {}", fault.place);
                self.report.faults.push(fault);
            }
        }
        for note in report.notes {
            self.note(stream, &note);
        }
        Ok(())
    }
}
