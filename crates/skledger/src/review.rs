//! What a person should see before approving a skill.

use ledger_core::{Entry, Result};
use ledger_fs::Store;
use ledger_review::{CheckRecord, Finding, OutsideScanner, Standing, Trust};
use serde::Serialize;

use crate::copies;
use crate::learning::timeout;

/// One version of a skill or a draft: its diff, its scan and its checks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The version, and its level.
    pub standing: Standing,
    /// How it differs from the version last approved.
    pub changes: Vec<Entry>,
    /// What the scan and `scan.command` found in it, the new ones first.
    pub findings: Vec<Finding>,
    /// How many of the `findings` the version last approved did not have.
    pub new_findings: usize,
    /// Why `scan.command` has not scanned it, if that is set and has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scanner_failure: Option<String>,
    /// Its skill's checks, oldest first.
    pub checks: Vec<CheckRecord>,
}

impl Review {
    pub(crate) async fn of(store: &Store, trust: &Trust<'_>, standing: &Standing) -> Result<Self> {
        let approved = trust.approved_version(standing).await?;
        let mut findings = trust.scan(standing).await?;
        let mut approved_findings = Vec::new();
        let mut scanner_failure = None;
        if let Some(scanner) = outside_scanner(store) {
            let versions: Vec<_> = [standing].into_iter().chain(&approved).cloned().collect();
            match scanner.scan(trust, &versions).await {
                Ok(of_each) => {
                    let mut of_each = of_each.into_iter();
                    findings.extend(of_each.next().unwrap_or_default());
                    approved_findings.extend(of_each.next().unwrap_or_default());
                }
                Err(cause) => scanner_failure = Some(cause.to_string()),
            }
        }
        findings.sort();
        let (new, known) = match &approved {
            Some(approved) if !findings.is_empty() => {
                // An approved version that cannot be read excuses nothing.
                approved_findings.extend(trust.scan(approved).await.unwrap_or_default());
                approved_findings.sort();
                trust.split_findings((standing, findings), (approved, &approved_findings)).await
            }
            _ => (findings, Vec::new()),
        };
        Ok(Self {
            standing: standing.clone(),
            changes: trust.changes(standing).await?,
            new_findings: new.len(),
            findings: [new, known].concat(),
            scanner_failure,
            checks: trust.checks(standing),
        })
    }

    /// The findings that are new since the version last approved, and those that were approved with it.
    #[doc(hidden)]
    pub fn new_and_known_findings(&self) -> (&[Finding], &[Finding]) {
        self.findings.split_at(self.new_findings.min(self.findings.len()))
    }
}

/// `scan.command`, if that is set. It may take minutes, so nothing that a hook does may come here.
pub(crate) fn outside_scanner(store: &Store) -> Option<OutsideScanner> {
    let command = store.config().text("scan.command")?;
    let timeout = timeout(store.config(), "scan.timeout");
    Some(OutsideScanner { command, timeout, folder: copies::outside_scans(store) })
}

pub(crate) const HOW_TO_CHECK: &str = "`skledger check run --skill SKILL -- CMD` runs one";
