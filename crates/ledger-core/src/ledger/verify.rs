//! Checks the log's chain and every blob that history names.

use futures::StreamExt;

use super::Ledger;
use super::record::CONCURRENCY;
use super::survey::{Fault, FaultKind, Survey};
use crate::backend::{Access, BlobStoreExt};
use crate::loss::{DAMAGE, DamageRecord, loss_name};
use crate::state::REDACTED;
use crate::{Digest, Error, Event, Ref, Result};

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
    /// What [`Ledger::repair`] mended.
    pub repaired: Vec<String>,
}

impl Ledger {
    /// Reads the whole log and hashes every blob that it names. Nothing is written.
    pub async fn verify(&self) -> Result<Report> {
        // Without this, a blob collected meanwhile would look lost.
        let _guard = self.blobs.guard(Access::Capture).await?;
        self.report(&self.survey().await?).await
    }

    pub(super) async fn report(&self, survey: &Survey) -> Result<Report> {
        let mut report =
            Report { entries: survey.lines.iter().filter(|line| line.is_entry).count(), ..Report::default() };
        report.faults.extend(survey.log_faults().cloned());
        if survey.damage.is_empty() {
            self.forget_unrepaired_loss();
        }
        report.notes.extend(self.log.torn_tail().await?);
        self.report_deliberate_gaps(survey, &mut report).await?;
        let mut never_imported = 0;
        for (digest, error) in self.unreadable_blobs(survey).await {
            let kind = if matches!(error, Error::MissingBlob { .. }) {
                FaultKind::MissingBlob
            } else {
                FaultKind::CorruptBlob
            };
            if kind == FaultKind::MissingBlob
                && (survey.elsewhere.contains(&digest) || survey.uses.get(&digest).is_some_and(|used| !used.own))
            {
                never_imported += 1;
            } else {
                report.faults.push(Fault {
                    kind,
                    place: format!("blob {}", digest.short()),
                    problem: error.to_string(),
                    blob: Some(digest),
                });
            }
        }
        report.blobs = survey.uses.len() - never_imported;
        if never_imported > 0 {
            report.notes.push(format!(
                "{never_imported} blob(s) never came here: secrets kept on their machine, or gaps in imported history"
            ));
        }
        Ok(report)
    }

    async fn report_deliberate_gaps(&self, survey: &Survey, report: &mut Report) -> Result<()> {
        let text = |kept: &Ref, key: &str| kept.value[key].as_str().unwrap_or("?").to_owned();
        for (key, kept) in survey.state.refs(DAMAGE) {
            let record = DamageRecord::read(kept);
            let DamageRecord { place, problem, .. } = &record;
            report.notes.push(match record.awaits_acceptance() {
                true => format!("loss {} is not accepted, so no blob is collected: {place}: {problem}", loss_name(key)),
                false if record.accepted.is_some() => format!("accepted earlier: {place}: {problem}"),
                false => format!("set aside earlier: {place}: {problem}"),
            });
        }
        for (name, kept) in survey.state.refs(REDACTED) {
            let paths = kept.value["paths"].as_array().into_iter().flatten().filter_map(|path| path.as_str());
            let held: String = paths.map(|path| format!(" ({path})")).collect();
            report.notes.push(format!("blob {name}{held} was redacted at {}", text(kept, "ts")));
            if let Ok(digest) = name.parse::<Digest>()
                && self.blobs.get(&digest).await?.is_some()
            {
                let (place, problem) =
                    (format!("blob {}", digest.short()), "it was redacted but is still there; gc erases it".into());
                report.faults.push(Fault { kind: FaultKind::UnfinishedRedaction, place, problem, blob: Some(digest) });
            }
        }
        Ok(())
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
            self.notify(Event::Progress { task: "verifying", done: index + 1, total: survey.uses.len() });
            unreadable.extend(result);
        }
        unreadable
    }
}
