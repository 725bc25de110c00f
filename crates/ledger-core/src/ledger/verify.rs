//! Checks the log's chain and every blob that history names.

use futures::StreamExt;

use super::Ledger;
use super::record::CONCURRENCY;
use super::survey::{Fault, FaultKind, Survey};
use crate::backend::{Access, BlobStoreExt};
use crate::{Digest, Error, Event, Result};

/// What [`Ledger::verify`] found.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Entries read.
    pub entries: usize,
    /// Blobs hashed.
    pub blobs: usize,
    /// Everything that is wrong.
    pub faults: Vec<Fault>,
    /// What is unusual but no fault.
    pub notes: Vec<String>,
}

impl Ledger {
    /// Reads the whole log and hashes every blob that it names. Nothing is written.
    pub async fn verify(&self) -> Result<Report> {
        // Without this, a blob collected meanwhile would look lost.
        let _guard = self.blobs.guard(Access::Capture).await?;
        self.report(&self.survey().await?).await
    }

    pub(super) async fn report(&self, survey: &Survey) -> Result<Report> {
        let mut report = Report { entries: survey.entries, ..Report::default() };
        report.faults.extend(survey.damage.iter().filter(|damage| !damage.implied).map(|damage| damage.fault.clone()));
        report.notes.extend(self.log.torn_tail().await?);
        let mut never_imported = 0;
        for (digest, error) in self.unreadable_blobs(survey).await {
            let kind = if matches!(error, Error::MissingBlob { .. }) {
                FaultKind::MissingBlob
            } else {
                FaultKind::CorruptBlob
            };
            if kind == FaultKind::MissingBlob && survey.uses.get(&digest).is_some_and(|used| !used.own) {
                never_imported += 1;
            } else {
                report.faults.push(Fault {
                    kind,
                    place: format!("blob {}", digest.short()),
                    problem: error.to_string(),
                });
            }
        }
        report.blobs = survey.uses.len() - never_imported;
        if never_imported > 0 {
            report
                .notes
                .push(format!("history from another writer names {never_imported} blob(s) that it came without"));
        }
        Ok(report)
    }

    pub(super) async fn unreadable_blobs(&self, survey: &Survey) -> Vec<(Digest, Error)> {
        let check = |digest: Digest| async move {
            let holds = survey.uses.get(&digest).map_or("", |used| &used.holds);
            self.blobs.read_into(&digest, holds, &mut |_| Ok(())).await.err().map(|error| (digest, error))
        };
        let digests: Vec<_> = survey.uses.keys().copied().collect();
        let mut results = futures::stream::iter(digests).map(check).buffered(CONCURRENCY).enumerate();
        let mut unreadable = Vec::new();
        while let Some((index, result)) = results.next().await {
            self.tell(Event::Progress { task: "verifying", done: index + 1, total: survey.uses.len() });
            unreadable.extend(result);
        }
        unreadable
    }
}
