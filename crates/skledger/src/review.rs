//! What a person should see before approving a skill.

use ledger_core::{Entry, Result};
use ledger_review::{CheckRecord, Finding, Standing, Trust};
use serde::Serialize;

/// One version of a skill or a draft: its diff, its scan and its checks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The version, and its level.
    pub standing: Standing,
    /// How it differs from the version last approved.
    pub changes: Vec<Entry>,
    /// What the scan found in it.
    pub findings: Vec<Finding>,
    /// Its skill's checks, oldest first.
    pub checks: Vec<CheckRecord>,
}

impl Review {
    pub(crate) async fn of(trust: &Trust<'_>, standing: &Standing) -> Result<Self> {
        Ok(Self {
            standing: standing.clone(),
            changes: trust.changes(standing).await?,
            findings: trust.scan(standing).await?,
            checks: trust.checks(standing),
        })
    }
}

pub(crate) const HOW_TO_CHECK: &str = "`skledger check run --skill SKILL -- CMD` runs one";
