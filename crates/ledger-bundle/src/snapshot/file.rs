//! A snapshot as a file: our own format, and telling it from the others.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Entry, Error, Item, Ledger, Origin, RelPath, Result, Tree};
use ledger_fs::{Archive, ArchiveError, ArchiveLimits, Root};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Snapshot, mirage};
use crate::tarball::Tarball;

const FORMAT: &str = "skledger-snapshot";
const VERSION: u64 = 1;
pub(super) const MANIFEST: &str = "manifest.json";
const CHECKSUMS: &str = "SHA256SUMS";
const MANIFEST_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: String,
    version: u64,
    name: String,
    roots: BTreeMap<String, Vec<Item>>,
    metadata: Value,
    attachments: BTreeMap<String, Digest>,
}

impl Snapshot {
    /// Writes a tar.gz whose bytes depend only on this snapshot and `name`.
    pub async fn export(&self, name: &str, blobs: &dyn BlobStore, out: impl Write + Send) -> Result<()> {
        let manifest = Manifest {
            format: FORMAT.into(),
            version: VERSION,
            name: name.into(),
            roots: self.roots.iter().map(|(root, tree)| (root.clone(), tree.to_items())).collect(),
            metadata: self.metadata.clone(),
            attachments: self.attachments.clone(),
        };
        let (manifest, mut tarball) = (format!("{:#}\n", serde_json::json!(manifest)), Tarball::compressed(out));
        tarball.add_bytes(MANIFEST, manifest.as_bytes())?;
        let mut checksums = format!("{}  {MANIFEST}\n", Digest::of(&manifest));
        for (digest, holds) in self.contents() {
            tarball.add_blob(&format!("blobs/{digest}"), digest, &holds, blobs).await?;
            checksums += &format!("{digest}  blobs/{digest}\n");
        }
        tarball.add_bytes(CHECKSUMS, checksums.as_bytes())?;
        tarball.finish_compressed()
    }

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
    pub async fn try_import(
        ledger: &Ledger,
        path: &Path,
        name: Option<&str>,
        limits: ArchiveLimits,
        origin: &Origin,
    ) -> Result<(String, Entry), ArchiveError> {
        let path = &if path.is_dir() { path.join("skills.tar.gz") } else { path.into() };
        let archive = Archive::try_open(path, limits)?;
        let (inner, mut own_name) = (archive.clone().unwrapped(), name_of(path));
        let manifest = inner.file(&RelPath::new(MANIFEST)?, MANIFEST_BYTES)?;
        let manifest =
            manifest.filter(|_| RelPath::new("SKILL.md").is_ok_and(|path| inner.tree().get(&path).is_none()));
        let (source, snapshot) = match manifest.map(|bytes| serde_json::from_slice::<Value>(&bytes)) {
            Some(Ok(json)) if json["format"] == FORMAT => {
                ("skledger", read_ours(json, &inner.confined()?, &mut own_name)?)
            }
            Some(Ok(json)) if json.get("mounts").is_some() => ("mirage", mirage::read(json, &inner.confined()?)?),
            // Its members are relative to the root, so a single folder in it is a category and no wrapper.
            _ if archive.tree().iter().any(|(path, _)| path.name() == b"SKILL.md") => {
                let tree = archive.clone().tidied().confined()?.tree().clone();
                ("hermes", Self { roots: [("hermes".into(), tree)].into(), ..Self::default() })
            }
            Some(Err(cause)) => {
                return Err(Error::Invalid(format!("the {MANIFEST} of {} is not JSON: {cause}", path.display())).into());
            }
            _ => {
                return Err(Error::Invalid(format!(
                    "{} holds neither a snapshot's manifest nor any skill",
                    path.display()
                ))
                .into());
            }
        };
        let name = name.map_or(own_name, String::from);
        let entry = snapshot.save(ledger, &name, source, &archive, origin).await?;
        Ok((name, entry))
    }
}

/// A curator's backups all have one file name, in folders named by their time.
fn name_of(path: &Path) -> String {
    let named = path.parent().filter(|folder| path.ends_with("skills.tar.gz") && folder.file_name().is_some());
    let name = named.unwrap_or(path).file_name().unwrap_or_default().to_string_lossy();
    let stem =
        [".gz", ".bz2", ".xz", ".tgz", ".tar", ".zip"].iter().fold(&*name, |name, end| name.trim_end_matches(end));
    stem.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-").trim_start_matches(['.', '-']).into()
}

fn read_ours(json: Value, archive: &Archive, name: &mut String) -> Result<Snapshot> {
    let damaged = |why: String| Error::Invalid(format!("the snapshot is damaged: {why}"));
    if let Some(found) = json["version"].as_u64().filter(|&found| found > VERSION) {
        return Err(Error::NewerFormat { what: "the snapshot".into(), found, known: VERSION });
    }
    let manifest = Manifest::deserialize(json).map_err(|cause| damaged(format!("{MANIFEST}: {cause}")))?;
    let digest_of = |name: &str| archive.tree().get(&RelPath::new(name).ok()?)?.digest();
    let checksums = archive.file(&RelPath::new(CHECKSUMS)?, MANIFEST_BYTES)?.unwrap_or_default();
    if digest_of(MANIFEST).is_none_or(|digest| !checksums.starts_with(digest.to_string().as_bytes())) {
        return Err(damaged(format!("{MANIFEST} does not have the checksum in {CHECKSUMS}")));
    }
    let mut snapshot =
        Snapshot { metadata: manifest.metadata, attachments: manifest.attachments, ..Snapshot::default() };
    for (root, items) in manifest.roots {
        Root::check_name(&root)?;
        snapshot.roots.insert(root, Tree::from_items(&items)?.without_set_id().with_folders()?);
    }
    if let Some((digest, holds)) =
        snapshot.contents().iter().find(|(digest, _)| digest_of(&format!("blobs/{digest}")) != Some(**digest))
    {
        return Err(damaged(format!("blobs/{digest}, which holds {holds}, is missing or has another checksum")));
    }
    *name = manifest.name;
    Ok(snapshot)
}
