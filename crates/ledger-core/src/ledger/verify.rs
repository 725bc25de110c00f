//! Checks the log's chain and every blob that history names.

use std::collections::BTreeSet;

use futures::StreamExt;

use super::Ledger;
use super::audit::Verdicts;
use super::record::CONCURRENCY;
use super::survey::Survey;
use crate::backend::{Access, BlobStoreExt};
use crate::loss::{DAMAGE, DamageRecord, loss_name};
use crate::state::REDACTED;
use crate::{Digest, Error, Event, Fault, FaultKind, Result};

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
        self.report_with(survey, &mut Verdicts::default()).await
    }

    pub(super) async fn report_with(&self, survey: &Survey, verdicts: &mut Verdicts) -> Result<Report> {
        let mut report =
            Report { entries: survey.lines.iter().filter(|line| line.is_entry).count(), ..Report::default() };
        report.faults.extend(survey.log_faults().cloned());
        if survey.damage.is_empty() {
            self.forget_unrepaired_loss();
        }
        if let Some(torn_tail) = self.log.torn_tail().await? {
            report.notes.push(torn_tail);
        }
        self.report_deliberate_gaps(survey, &mut report).await?;
        let mut rightly_absent = 0;
        self.read_blobs_without_a_verdict(survey, verdicts).await;
        let has_faulty_blobs = survey.uses.keys().any(|digest| verdicts.faulty.contains_key(digest));
        let elsewhere = if has_faulty_blobs { self.blobs_left_elsewhere(survey).await } else { BTreeSet::new() };
        for (digest, used) in &survey.uses {
            let Some(fault) = verdicts.faulty.get(digest) else { continue };
            if fault.kind == FaultKind::MissingBlob && (elsewhere.contains(digest) || !used.is_own) {
                rightly_absent += 1;
            } else {
                report.faults.push(fault.clone());
            }
        }
        report.blobs = survey.uses.len() - rightly_absent;
        if rightly_absent > 0 {
            report.notes.push(format!(
                "{rightly_absent} blob(s) are not here, and need not be: secrets, gitignored files and local roots kept on their machine, or gaps in imported history"
            ));
        }
        Ok(report)
    }

    async fn report_deliberate_gaps(&self, survey: &Survey, report: &mut Report) -> Result<()> {
        for (key, value) in survey.state.refs(DAMAGE) {
            let record = DamageRecord::read(value);
            let DamageRecord { place, problem, .. } = &record;
            let standing = if record.awaits_acceptance() {
                format!("loss {} is not accepted, so no blob is collected", loss_name(key))
            } else if record.accepted.is_some() {
                "accepted earlier".into()
            } else {
                "set aside earlier".into()
            };
            report.notes.push(format!("{standing}: {place}: {problem}"));
        }
        for (name, mark) in survey.state.refs(REDACTED) {
            let paths = mark.value["paths"].as_array().into_iter().flatten().filter_map(|path| path.as_str());
            let held: String = paths.map(|path| format!(" ({path})")).collect();
            let time = mark.value["ts"].as_str().unwrap_or("?");
            report.notes.push(format!("blob {name}{held} was redacted at {time}"));
            if let Ok(digest) = name.parse::<Digest>()
                && self.blobs.missing(&[digest]).await?.is_empty()
            {
                let place = format!("blob {}", digest.short());
                let problem = "it was redacted but is still there; gc erases it".into();
                report.faults.push(Fault { kind: FaultKind::UnfinishedRedaction, place, problem, blob: Some(digest) });
            }
        }
        Ok(())
    }

    async fn read_blobs_without_a_verdict(&self, survey: &Survey, verdicts: &mut Verdicts) {
        verdicts.whole.extend(&survey.lists_read);
        let mut unread: Vec<_> = survey.uses.keys().copied().collect();
        unread.retain(|digest| !verdicts.whole.contains(digest) && !verdicts.faulty.contains_key(digest));
        verdicts.whole.extend(&unread);
        for (digest, error) in self.unreadable_among(unread, survey).await {
            let is_missing = matches!(error, Error::MissingBlob { .. });
            let kind = if is_missing { FaultKind::MissingBlob } else { FaultKind::CorruptBlob };
            let place = format!("blob {}", digest.short());
            verdicts.whole.remove(&digest);
            let problem = match (&error, survey.uses.get(&digest)) {
                (Error::Backend { .. }, Some(used)) => format!("{error}; it should hold {}", used.holds),
                _ => error.to_string(),
            };
            verdicts.faulty.insert(digest, Fault { kind, place, problem, blob: Some(digest) });
        }
    }

    pub(super) async fn unreadable_blobs(&self, survey: &Survey) -> Vec<(Digest, Error)> {
        self.unreadable_among(survey.uses.keys().copied().collect(), survey).await
    }

    async fn unreadable_among(&self, digests: Vec<Digest>, survey: &Survey) -> Vec<(Digest, Error)> {
        let check = |digest: Digest| async move {
            let holds = survey.uses.get(&digest).map_or("", |used| &used.holds);
            self.blobs.read_into(&digest, holds, &mut |_| Ok(())).await.err().map(|error| (digest, error))
        };
        let total = digests.len();
        let mut results = futures::stream::iter(digests).map(check).buffered(CONCURRENCY).enumerate();
        let mut unreadable = Vec::new();
        while let Some((index, result)) = results.next().await {
            self.notify(Event::Progress { task: "verifying", done: index + 1, total });
            if let Some(failure) = result {
                unreadable.push(failure);
            }
        }
        unreadable
    }
}
