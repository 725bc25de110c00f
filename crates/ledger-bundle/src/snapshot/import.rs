//! Tells which format a snapshot's file has, and keeps what is in it.

use std::path::Path;

use ledger_core::{Entry, Error, Ledger, Origin, RelPath, Result};
use ledger_fs::{Archive, ArchiveError, ArchiveLimits};
use serde_json::Value;

use super::{MANIFEST, MOST_MANIFEST_BYTES, Snapshot, file, mirage};

/// Hermes' curator gives all its backups this file name, in folders named by their time.
const CURATOR_BACKUP: &str = "skills.tar.gz";

/// A snapshot as it was found in a file.
struct Imported {
    snapshot: Snapshot,
    /// The name in its manifest, or else that of its file.
    name: String,
    format: &'static str,
}

impl Snapshot {
    /// Keeps the snapshot in the file at `path`: one of ours, a Mirage tar, or a backup of Hermes'
    /// curator or its folder. Without `name`, it keeps its own or the file's. No root is touched.
    pub async fn import(
        ledger: &Ledger,
        path: &Path,
        name: Option<&str>,
        limits: ArchiveLimits,
        origin: &Origin,
    ) -> Result<(String, Entry)> {
        Ok(Self::try_import(ledger, path, name, limits, origin).await?)
    }

    /// Like [`import`](Self::import), with an error that tells whether `limits` were the reason.
    #[doc(hidden)]
    pub async fn try_import(
        ledger: &Ledger,
        path: &Path,
        name: Option<&str>,
        limits: ArchiveLimits,
        origin: &Origin,
    ) -> Result<(String, Entry), ArchiveError> {
        let path = if path.is_dir() { path.join(CURATOR_BACKUP) } else { path.into() };
        let archive = Archive::try_open(&path, limits)?;
        let imported = read_any_format(&archive, &path)?;
        let name = name.map_or(imported.name, String::from);
        tracing::debug!(?path, format = imported.format, name, "importing a snapshot");
        let entry = imported.snapshot.save(ledger, &name, imported.format, &archive, origin).await?;
        Ok((name, entry))
    }
}

fn read_any_format(archive: &Archive, path: &Path) -> Result<Imported> {
    let unwrapped = archive.clone().unwrapped();
    let manifest = unwrapped.file(&RelPath::new(MANIFEST)?, MOST_MANIFEST_BYTES)?;
    // A skill may have a `manifest.json` of its own.
    let is_one_skill = unwrapped.tree().manifest_in(&RelPath::root()).is_some();
    let mut problem = format!("{} holds neither a snapshot's manifest nor any skill", path.display());
    if let Some(manifest) = manifest
        && !is_one_skill
    {
        match serde_json::from_slice::<Value>(&manifest) {
            Ok(json) if file::is_manifest(&json) => {
                let (name, snapshot) = file::read(json, &unwrapped.confined()?)?;
                return Ok(Imported { snapshot, name, format: "skledger" });
            }
            Ok(json) if mirage::file::is_manifest(&json) => {
                let snapshot = mirage::file::read(json, &unwrapped.confined()?)?;
                return Ok(Imported { snapshot, name: name_from_path(path), format: "mirage" });
            }
            Ok(_) => {}
            Err(cause) => problem = format!("the {MANIFEST} of {} is not JSON: {cause}", path.display()),
        }
    }
    if !archive.tree().iter().any(|(member, _)| ledger_core::is_manifest_name(member.name())) {
        return Err(Error::Invalid(problem));
    }
    // A backup's members are relative to the root, so a single folder in it is a category and no wrapper.
    let tree = archive.clone().tidied().confined()?.tree().clone();
    let snapshot = Snapshot { roots: [("hermes".into(), tree)].into(), ..Snapshot::default() };
    Ok(Imported { snapshot, name: name_from_path(path), format: "hermes" })
}

/// A valid name for a snapshot, from the name of its file or of a backup's folder.
fn name_from_path(path: &Path) -> String {
    let backup_folder = if path.ends_with(CURATOR_BACKUP) { path.parent().and_then(Path::file_name) } else { None };
    let file_name = backup_folder.or(path.file_name()).unwrap_or_default().to_string_lossy();
    let mut stem = &*file_name;
    for extension in [".gz", ".bz2", ".xz", ".tgz", ".tar", ".zip"] {
        stem = stem.trim_end_matches(extension);
    }
    stem.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-").trim_start_matches(['.', '-']).into()
}
