//! `check`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ledger_core::backend::BlobStoreExt;
use ledger_core::{Digest, EntryId, Error as CoreError, Ledger};
use ledger_review::{Check, CheckRecord, Status, Trust, validate_manifest};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::bucket::has_remote;
use crate::copies;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::who::Who;
use crate::wording::lossy;

/// A command to run within limits, keeping the evidence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckRequest {
    check: Check,
    /// Run in a copy of this skill or draft, and tie the result to its digest. Without it, no store is needed.
    pub skill: Option<String>,
    /// Who runs it.
    pub who: Who,
}

impl CheckRequest {
    /// The `root` of `check` is a folder, or else the name of a tracked one.
    pub fn new(check: Check) -> Self {
        Self { check, skill: None, who: Who::default() }
    }
}

/// A command that was run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// The manifest of what happened. The logs lie beside it.
    #[serde(serialize_with = "lossy")]
    pub manifest: PathBuf,
    /// How it ended.
    pub status: Status,
    /// The entry that ties it to a skill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<EntryId>,
    /// The command's own exit status, as the manifest has it.
    #[serde(skip)]
    pub exit_status: Value,
}

/// A manifest to check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ValidateRequest {
    manifest: PathBuf,
    /// Hash the files that it lists in this folder, or in the root with this name.
    pub root: Option<PathBuf>,
    /// Check only its shape.
    pub template: bool,
}

impl ValidateRequest {
    /// The manifest in this file.
    pub fn new(manifest: impl Into<PathBuf>) -> Self {
        Self { manifest: manifest.into(), root: None, template: false }
    }
}

/// A manifest that was found valid. One that is not gives an error.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ManifestReport {
    /// Always true.
    pub valid: bool,
    /// Whether only its shape was checked.
    pub template: bool,
    /// 1 or 2.
    pub version: u64,
    /// What a manifest of version 1 cannot show.
    pub limits: Vec<&'static str>,
}

/// The evidence of a recorded check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CheckDetails {
    /// The manifest's text. In JSON it is given as the value that it holds.
    #[serde(serialize_with = "as_json_value")]
    pub manifest: String,
    /// What the command wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
    /// The files that it left, by name.
    pub results: BTreeMap<String, Digest>,
}

fn as_json_value<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<Value>(text) {
        Ok(value) => value.serialize(serializer),
        Err(_) => text.serialize(serializer),
    }
}

/// # Checks
impl Skledger {
    /// Runs a command, with no shell, and writes a manifest of what happened. It is a bounded runner, not a sandbox.
    pub async fn run_check(&self, request: CheckRequest) -> Result<CheckReport> {
        self.run("run_check", |this| run(this, request)).await
    }

    /// Checks a manifest.
    pub async fn validate_check(&self, request: ValidateRequest) -> Result<ManifestReport> {
        let ValidateRequest { manifest, root, template } = request;
        self.run("validate_check", |this| async move {
            let root = root.map(|given| folder_or_root(&this, given));
            let found = validate_manifest(&manifest, root.as_deref(), template)?;
            Ok(ManifestReport { valid: true, template, version: found.version, limits: found.limits })
        })
        .await
    }

    /// The checks of one skill or draft, or of all, newest first.
    pub async fn checks(&self, skill: Option<&str>) -> Result<Vec<CheckRecord>> {
        let skill = skill.map(String::from);
        self.run("checks", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let trust = Trust::load(&ledger).await?;
            let mut checks = match skill {
                Some(name) => trust.checks(trust.find(&name)?),
                None => trust.all_checks(),
            };
            checks.reverse();
            Ok(checks)
        })
        .await
    }

    /// The manifest and the logs of the check whose manifest's digest starts with `id`.
    pub async fn check_details(&self, id: &str) -> Result<CheckDetails> {
        let id = id.to_owned();
        self.run("check_details", |this| details(this, id)).await
    }
}

/// A folder that exists comes first, so that a check works alike with a store and without one.
fn folder_or_root(this: &Skledger, given: PathBuf) -> PathBuf {
    if !given.exists()
        && let Ok(store) = this.store()
        && let Ok(root) = store.config().root(&given.to_string_lossy())
    {
        return root.path.clone();
    }
    given
}

async fn run(this: Skledger, request: CheckRequest) -> Result<CheckReport> {
    let CheckRequest { mut check, skill, who } = request;
    check.root = check.root.map(|given| folder_or_root(&this, given));
    let (run, entry) = match skill {
        Some(name) => {
            let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let trust = Trust::record_and_load(&ledger).await?;
            let origin = this.origin_of_change(&who)?;
            let standing = trust.find(&name)?;
            let secret = standing.files().iter().find(|(path, node)| !node.is_dir() && ledger.is_local_only(path));
            if let Some((secret, _)) = secret.filter(|_| has_remote(&store)) {
                this.warn(format!("the command can read {secret}, and what it prints is stored and synced"));
            }
            let (run, entry) = check.run_on(&trust, standing, &copies::checked_skills(&store), &origin).await?;
            (run, Some(entry.id))
        }
        None => (check.run()?, None),
    };
    let exit_status = run.manifest["run"]["exit_status"].clone();
    Ok(CheckReport { manifest: run.path, status: run.status, entry, exit_status })
}

async fn details(this: Skledger, id: String) -> Result<CheckDetails> {
    let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let mut checks = Trust::load(&ledger).await?.all_checks();
    checks.retain(|check| check.manifest.to_string().starts_with(&id));
    let check = match &checks[..] {
        [one] => one,
        [] => return Err(Error::not_found("check", &id, Vec::new())),
        several => {
            let candidates = several.iter().map(|check| check.manifest.short()).collect();
            return Err(CoreError::Ambiguous { kind: "check", name: id, candidates }.into());
        }
    };
    Ok(CheckDetails {
        manifest: text_of(&ledger, check.manifest, "manifest").await?,
        stdout: text_of(&ledger, check.stdout, "stdout").await?,
        stderr: text_of(&ledger, check.stderr, "stderr").await?,
        results: check.results.clone(),
    })
}

async fn text_of(ledger: &Ledger, blob: Digest, name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&ledger.blobs().get_bytes(&blob, name).await?).into_owned())
}
