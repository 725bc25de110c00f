//! `snapshot`, other than its restore and its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ledger_bundle::{Snapshot, SnapshotInfo};
use ledger_core::{Digest, Entry, Ledger};
use ledger_fs::ArchiveError;
use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::input::{Input, content_limit};
use crate::open::Offloaded;
use crate::who::Who;

/// A name for the state of all roots.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotRequest {
    name: String,
    /// JSON to keep with it.
    pub metadata: Option<Input>,
    /// Files to keep with it, outside the roots, each under a name of its own.
    pub attachments: Vec<(String, Input)>,
    /// Who makes it.
    pub who: Who,
}

impl SnapshotRequest {
    /// A snapshot of the roots and nothing else.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), metadata: None, attachments: Vec::new(), who: Who::default() }
    }
}

/// An exported snapshot, a backup of Hermes' curator or a Mirage tar, to read into the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotImportRequest {
    file: PathBuf,
    /// What to call it. Without this, its own name, or else the file's.
    pub name: Option<String>,
    /// Who imports it.
    pub who: Who,
}

impl SnapshotImportRequest {
    /// The archive at `file`.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), name: None, who: Who::default() }
    }
}

/// A snapshot that was made or imported.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotReport {
    /// What it is.
    #[serde(flatten)]
    pub info: SnapshotInfo,
    /// Any changes that were found unrecorded, and then the snapshot's own entry.
    pub entries: Vec<Entry>,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// A snapshot with what is kept beside its roots.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SnapshotDetails {
    /// What it is.
    #[serde(flatten)]
    pub info: SnapshotInfo,
    /// Its JSON, or null.
    pub metadata: Value,
    /// Its attachments, by name.
    pub attachments: BTreeMap<String, Digest>,
}

/// A snapshot that was forgotten.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeletedSnapshot {
    /// Its name.
    pub name: String,
    /// What was appended.
    pub entries: Vec<Entry>,
}

/// A snapshot that was written out as folders.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnpackReport {
    /// Always empty, since no root is touched. Every form of `snapshot restore` has this key.
    pub entries: Vec<Entry>,
    /// One for each of its roots.
    #[serde(serialize_with = "crate::wording::all_lossy")]
    pub folders: Vec<PathBuf>,
}

/// # Snapshots
impl Skledger {
    /// Records what has changed, and names the state of all roots. Nothing is copied.
    pub async fn create_snapshot(&self, request: SnapshotRequest) -> Result<SnapshotReport> {
        self.run_with_warnings("create_snapshot", |this| create(this, request), |report| &mut report.warnings).await
    }

    /// Reads an archive as a snapshot. No root is touched.
    pub async fn import_snapshot(&self, request: SnapshotImportRequest) -> Result<SnapshotReport> {
        self.run_with_warnings("import_snapshot", |this| import(this, request), |report| &mut report.warnings).await
    }

    /// Every snapshot.
    pub async fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        self.run("snapshots", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            Ok(SnapshotInfo::all(&ledger.state().await?))
        })
        .await
    }

    /// What the log says of the snapshot `name`. It works even if the snapshot's contents are lost.
    pub async fn snapshot_info(&self, name: &str) -> Result<SnapshotInfo> {
        let name = name.to_owned();
        self.run("snapshot_info", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            info_of(&ledger, &name).await
        })
        .await
    }

    /// The snapshot `name`, with its metadata and the names of its attachments.
    pub async fn snapshot_details(&self, name: &str) -> Result<SnapshotDetails> {
        let name = name.to_owned();
        self.run("snapshot_details", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let info = info_of(&ledger, &name).await?;
            let Snapshot { metadata, attachments, .. } = Snapshot::load(&ledger, &name).await?;
            Ok(SnapshotDetails { info, metadata, attachments })
        })
        .await
    }

    /// Writes the snapshot `name` into a new or empty `folder`, with a folder for each root.
    pub async fn unpack_snapshot(&self, name: &str, folder: &Path) -> Result<UnpackReport> {
        let name = name.to_owned();
        let folder = folder.to_owned();
        self.run("unpack_snapshot", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let snapshot = Snapshot::load(&ledger, &name).await?;
            snapshot.unpack(&**ledger.blobs(), &folder).await?;
            let folders = snapshot.roots.keys().map(|root| folder.join(root)).collect();
            Ok(UnpackReport { entries: Vec::new(), folders })
        })
        .await
    }

    /// Forgets the snapshot `name` for good. What only it keeps will be freed.
    pub async fn delete_snapshot(&self, name: &str, who: Who) -> Result<DeletedSnapshot> {
        let name = name.to_owned();
        self.run("delete_snapshot", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let entry = Snapshot::delete(&ledger, &name, &this.origin_of_change(&who)?).await?;
            Ok(DeletedSnapshot { name, entries: vec![entry] })
        })
        .await
    }
}

async fn info_of(ledger: &Ledger, name: &str) -> Result<SnapshotInfo> {
    Ok(SnapshotInfo::of(&ledger.state().await?, name)?)
}

async fn create(this: Skledger, request: SnapshotRequest) -> Result<SnapshotReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let metadata = match &request.metadata {
        Some(input) => input.read_json()?,
        None => Value::Null,
    };
    let mut attachments = BTreeMap::new();
    for (name, input) in &request.attachments {
        if attachments.contains_key(name) {
            return Err(
                Error::usage(format!("two attachments are named {name}")).with_hint("name them: --attach NAME=FILE")
            );
        }
        attachments.insert(name.clone(), input.read(content_limit(&store))?.into());
    }
    let origin = this.origin_of_change(&request.who)?;
    let entries = Snapshot::create(&ledger, &request.name, metadata, attachments, &origin).await?;
    Ok(SnapshotReport { info: info_of(&ledger, &request.name).await?, entries, warnings: Vec::new() })
}

async fn import(this: Skledger, request: SnapshotImportRequest) -> Result<SnapshotReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let limits = store.config().import_limits();
    let origin = this.origin_of_change(&request.who)?;
    match Snapshot::try_import(&ledger, &request.file, request.name.as_deref(), limits, &origin).await {
        Ok((name, entry)) => {
            Ok(SnapshotReport { info: info_of(&ledger, &name).await?, entries: vec![entry], warnings: Vec::new() })
        }
        Err(ArchiveError::OverLimit(cause)) => {
            Err(Error::from(cause).with_hint("the settings import.max_members and import.max_bytes raise it"))
        }
        Err(other) => Err(ledger_core::Error::from(other).into()),
    }
}
