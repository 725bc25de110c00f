//! A run as evidence about one version of one skill.

use std::collections::BTreeMap;

use ledger_core::{Digest, Error, Ref, Result, State};
use serde::{Deserialize, Serialize};

use super::status::Status;

const REF_PREFIX: &str = "check/";

/// A check that was run on a skill.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckRecord {
    /// The skill's root, or `drafts`.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// The digest that it had.
    pub digest: Digest,
    /// The contract's `claim_id`. Of the runs of one command for one claim, the last counts.
    pub claim: String,
    /// What was run.
    pub command: Vec<String>,
    /// When.
    pub ts: String,
    /// How it ended.
    pub status: Status,
    /// Whether it completed, with no input written to on the way.
    pub passed: bool,
    /// The blob with the manifest.
    pub manifest: Digest,
    /// The blob with its standard output.
    pub stdout: Digest,
    /// The blob with its standard error.
    pub stderr: Digest,
    /// The blobs with its results, by their paths in the output folder.
    #[serde(default)]
    pub results: BTreeMap<String, Digest>,
    /// Whether the skill has changed since. [`Trust`](crate::Trust) works this out.
    #[serde(default)]
    pub stale: bool,
}

impl CheckRecord {
    /// Oldest first.
    pub(crate) fn all(state: &State) -> Vec<Self> {
        state.refs(REF_PREFIX).filter_map(|(_, saved)| Self::deserialize(&saved.value).ok()).collect()
    }

    /// The name of the ref that the entry with this `seq` writes. The zeros make refs sort by age.
    pub(crate) fn ref_name(seq: u64) -> String {
        format!("{REF_PREFIX}{seq:012}")
    }

    /// A ref that keeps the manifest, the logs and the results alive.
    pub(crate) fn to_ref(&self) -> Ref {
        let mut value = serde_json::json!(self);
        if let Some(fields) = value.as_object_mut() {
            fields.shift_remove("stale");
        }
        Ref::new(value).keeping([self.manifest, self.stdout, self.stderr]).keeping(self.results.values().copied())
    }
}

/// Fails unless the skill with this digest was checked, and the last run of each command for each claim passed.
/// `name` is for the error.
pub fn require_check(state: &State, name: &str, digest: &Digest) -> Result<()> {
    let mut last_by_claim = BTreeMap::new();
    for check in CheckRecord::all(state) {
        if check.digest == *digest {
            last_by_claim.insert((check.claim.clone(), check.command.clone()), check);
        }
    }
    if last_by_claim.is_empty() {
        return Err(Error::Invalid(format!("{name} has no passing check of this very version")));
    }
    if let Some(CheckRecord { claim, command, status, .. }) = last_by_claim.values().find(|check| !check.passed) {
        let command = shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default();
        let why = if *status == Status::Completed { "it wrote to an input".into() } else { status.to_string() };
        return Err(Error::Invalid(format!(
            "{name} did not pass its last check of {claim:?} by `{command}` ({why}); no other command makes up for that"
        )));
    }
    Ok(())
}
