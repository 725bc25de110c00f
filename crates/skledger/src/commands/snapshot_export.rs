//! `snapshot export`, and writing out a snapshot's attachment.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use ledger_bundle::{Snapshot, SnapshotInfo};
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Digest, RelPath, State, Tree};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::output_file::{FileKind, FilePlan};
use crate::wording::lossy;

/// Whose format a snapshot is written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SnapshotFormat {
    /// A tar.gz that keeps everything exactly.
    #[default]
    Skledger,
    /// The tar that Mirage, a virtual file system for agents, loads a workspace from.
    Mirage,
}

/// A snapshot to write to a file. The same snapshot always gives the same bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotExportRequest {
    name: String,
    file: PathBuf,
    /// Whose format to write.
    pub format: SnapshotFormat,
    /// Blank the variables of Mirage's sessions that look like secrets.
    pub redact_env: bool,
}

impl SnapshotExportRequest {
    /// The snapshot `name`, to be written to `file`.
    pub fn new(name: &str, file: impl Into<PathBuf>) -> Self {
        Self { name: name.into(), file: file.into(), format: SnapshotFormat::default(), redact_env: false }
    }
}

/// A file that was written from a snapshot. Only its owner may read it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExportReport {
    /// The snapshot.
    pub name: String,
    /// The file, as it was given.
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    /// What in it is not exact, or may be a secret.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Skledger {
    /// Prepares a snapshot as a file.
    pub async fn plan_snapshot_export(&self, request: SnapshotExportRequest) -> Result<FilePlan<ExportReport>> {
        self.run_with_warnings("plan_snapshot_export", |this| export(this, request), |plan| &mut plan.report.warnings)
            .await
    }

    /// Prepares the `attachment` of the snapshot `name` as `file`.
    pub async fn plan_attachment_export(
        &self,
        name: &str,
        attachment: &str,
        file: &Path,
    ) -> Result<FilePlan<ExportReport>> {
        let report = ExportReport { name: name.into(), file: file.into(), warnings: Vec::new() };
        let attachment = attachment.to_owned();
        self.run("plan_attachment_export", |this| export_attachment(this, attachment, report)).await
    }
}

async fn export(this: Skledger, request: SnapshotExportRequest) -> Result<FilePlan<ExportReport>> {
    let SnapshotExportRequest { name, file, format, redact_env } = request;
    let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let mut original = Snapshot::load(&ledger, &name).await?;
    let state = ledger.state().await?;
    let mut warnings = Vec::new();
    let local_roots: Vec<String> = original.roots.keys().filter(|root| state.is_local_root(root)).cloned().collect();
    if !local_roots.is_empty() && SnapshotInfo::of(&state, &name)?.seq.is_some() {
        original.roots.retain(|root, _| !local_roots.contains(root));
        let roots = local_roots.join(", ");
        warnings.push(format!(
            "left out, since they stay on this machine until `skledger root add` says otherwise: {roots}"
        ));
    }
    fail_if_redacted(&name, &original, &state)?;
    let mut blanked = original.clone();
    let secret_variables = blanked.redact_session_secrets();
    let snapshot = if redact_env { blanked } else { original };

    let output = this.output_file(&file, FileKind::Private)?;
    let writer = BufWriter::new(output.file());
    let blobs = &**ledger.blobs();
    match format {
        SnapshotFormat::Skledger => snapshot.export(&name, blobs, writer).await?,
        SnapshotFormat::Mirage => {
            for path in snapshot.export_mirage(blobs, writer).await? {
                warnings
                    .push(format!("{path} is not exact: links are left out, and names that are not UTF-8 are changed"));
            }
        }
    }
    for (secret, _) in files_of(&snapshot).filter(|(path, _)| ledger.is_local_only(path)) {
        warnings.push(format!("the file holds {secret}, which is named like a secret"));
    }
    if !redact_env && !secret_variables.is_empty() {
        let variables = secret_variables.join(", ");
        warnings.push(format!("the file holds the values of {variables}; --redact-env blanks them"));
    }
    output.into_plan(ExportReport { name, file, warnings })
}

fn files_of(snapshot: &Snapshot) -> impl Iterator<Item = (&RelPath, Digest)> {
    snapshot.roots.values().flat_map(Tree::iter).filter_map(|(path, node)| Some((path, node.digest()?)))
}

fn fail_if_redacted(name: &str, snapshot: &Snapshot, state: &State) -> Result<()> {
    let redacted = state.redacted();
    let Some((path, _)) = files_of(snapshot).find(|(_, digest)| redacted.contains(digest)) else { return Ok(()) };
    Err(Error::new(ErrorKind::Redacted, format!("the snapshot {name} cannot be exported whole: {path} was redacted"))
        .with_hint("make a new snapshot once that content has left the roots, and export that"))
}

async fn export_attachment(this: Skledger, attachment: String, report: ExportReport) -> Result<FilePlan<ExportReport>> {
    let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let attachments = Snapshot::load(&ledger, &report.name).await?.attachments;
    let Some(digest) = attachments.get(&attachment) else {
        return Err(Error::not_found("attachment", &attachment, attachments.into_keys().collect()));
    };
    let content = ledger.blobs().get_bytes(digest, &attachment).await?;
    let output = this.output_file(&report.file, FileKind::Private)?;
    output.file().write_all(&content).map_err(|cause| Error::io("write the attachment", cause))?;
    output.into_plan(report)
}
