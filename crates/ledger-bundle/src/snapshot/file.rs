//! Our own format for a snapshot as a file: a tar.gz with a manifest, `blobs/<sha256>` and `SHA256SUMS`.

use std::collections::BTreeMap;
use std::io::Write;

use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Error, Item, RelPath, Result, Tree};
use ledger_fs::{Archive, Root};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{MANIFEST, MOST_MANIFEST_BYTES, Snapshot};
use crate::tarball::Tarball;

const FORMAT: &str = "skledger-snapshot";
const VERSION: u64 = 1;
const CHECKSUMS: &str = "SHA256SUMS";

#[derive(Serialize, Deserialize)]
struct FileManifest {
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
        let manifest = FileManifest {
            format: FORMAT.into(),
            version: VERSION,
            name: name.into(),
            roots: self.roots.iter().map(|(root, tree)| (root.clone(), tree.to_items())).collect(),
            metadata: self.metadata.clone(),
            attachments: self.attachments.clone(),
        };
        let manifest = format!("{:#}\n", serde_json::json!(manifest));
        let mut tarball = Tarball::compressed(out);
        tarball.add_bytes(MANIFEST, manifest.as_bytes())?;
        let mut checksums = format!("{}  {MANIFEST}\n", Digest::of(&manifest));
        for (digest, description) in self.contents() {
            tarball.add_blob(&format!("blobs/{digest}"), digest, &description, blobs).await?;
            checksums += &format!("{digest}  blobs/{digest}\n");
        }
        tarball.add_bytes(CHECKSUMS, checksums.as_bytes())?;
        tarball.finish_compressed()
    }
}

pub(super) fn is_manifest(json: &Value) -> bool {
    json["format"] == FORMAT
}

/// The snapshot in `archive`, whose manifest is `json`, and the name that it gives itself.
pub(super) fn read(json: Value, archive: &Archive) -> Result<(String, Snapshot)> {
    let damaged = |why: String| Error::Invalid(format!("the snapshot is damaged: {why}"));
    if let Some(found) = json["version"].as_u64()
        && found > VERSION
    {
        return Err(Error::NewerFormat { what: "the snapshot".into(), found, known: VERSION });
    }
    let manifest = FileManifest::deserialize(json).map_err(|cause| damaged(format!("{MANIFEST}: {cause}")))?;
    let digest_of_member = |name: &str| archive.tree().get(&RelPath::new(name).ok()?)?.digest();
    // Only the first line matters, which is the manifest's. Each blob is named by its checksum.
    let checksums = archive.file(&RelPath::new(CHECKSUMS)?, MOST_MANIFEST_BYTES)?.unwrap_or_default();
    if digest_of_member(MANIFEST).is_none_or(|digest| !checksums.starts_with(digest.to_string().as_bytes())) {
        return Err(damaged(format!("{MANIFEST} does not have the checksum in {CHECKSUMS}")));
    }
    let mut snapshot =
        Snapshot { metadata: manifest.metadata, attachments: manifest.attachments, ..Snapshot::default() };
    for (root, items) in manifest.roots {
        Root::check_name(&root)?;
        snapshot.roots.insert(root, Tree::from_items(&items)?.without_set_id().with_folders()?);
    }
    for (digest, description) in snapshot.contents() {
        if digest_of_member(&format!("blobs/{digest}")) != Some(digest) {
            return Err(damaged(format!(
                "blobs/{digest}, which holds {description}, is missing or has another checksum"
            )));
        }
    }
    Ok((manifest.name, snapshot))
}
