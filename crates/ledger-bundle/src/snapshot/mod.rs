//! A named state, kept as a ref. It copies nothing: the ref keeps the blobs alive.

mod file;
mod import;
mod mirage;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Entry, Error, Ledger, Node, Origin, Ref, RelPath, Result, Roots, State, Transaction, Tree};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::name::check_name;

const REF_PREFIX: &str = "snapshot/";
/// The member that describes a snapshot's file, in our own format and in Mirage's.
const MANIFEST: &str = "manifest.json";
const MOST_MANIFEST_BYTES: u64 = 256 << 20;

/// Some roots at one moment, with what their owner wants kept beside them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The files, by root or mount.
    pub roots: Roots,
    /// Any JSON, or null.
    pub metadata: Value,
    /// Contents that are in no root, by a name that could be a relative path.
    pub attachments: BTreeMap<String, Digest>,
}

/// What is known of a snapshot without reading it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// Its name.
    pub name: String,
    /// When it was created or imported.
    pub created: String,
    /// `ledger` if it was created here, else the format it came from: `skledger`, `hermes` or `mirage`.
    pub source: String,
    /// The names of its roots.
    pub roots: Vec<String>,
    /// How many files and links they hold.
    pub files: usize,
    /// For one created here, the last entry that it includes.
    pub seq: Option<u64>,
}

/// The value of a snapshot's ref. Each digest is that of a blob: a root's tree, the metadata's JSON, or the
/// attachments as a tree of files.
#[derive(Serialize, Deserialize)]
struct SavedSnapshot {
    #[serde(flatten)]
    info: SnapshotInfo,
    trees: BTreeMap<String, Digest>,
    metadata: Option<Digest>,
    attachments: Option<Digest>,
}

fn ref_name(snapshot: &str) -> String {
    format!("{REF_PREFIX}{snapshot}")
}

impl SavedSnapshot {
    fn find(state: &State, name: &str) -> Result<Self> {
        let Some(saved) = state.get_ref(&ref_name(name)) else {
            let candidates = state.refs(REF_PREFIX).map(|(name, _)| name.into()).collect();
            return Err(Error::NotFound { kind: "snapshot", name: name.into(), candidates });
        };
        Self::deserialize(&saved.value).map_err(|cause| Error::Damaged(format!("the snapshot {name}: {cause}")))
    }

    /// A ref that keeps the blobs alive, and all that its trees name.
    fn to_ref(&self) -> Ref {
        let trees = self.trees.values().copied().chain(self.attachments);
        Ref::new(serde_json::json!(self)).keeping(self.metadata).keeping_trees(trees)
    }
}

impl SnapshotInfo {
    /// Every snapshot, oldest first.
    pub fn all(state: &State) -> Vec<Self> {
        let mut all: Vec<_> = state.refs(REF_PREFIX).filter_map(|(name, _)| Self::of(state, name).ok()).collect();
        all.sort_by(|a, b| a.created.cmp(&b.created));
        all
    }

    /// The snapshot called `name`.
    pub fn of(state: &State, name: &str) -> Result<Self> {
        Ok(SavedSnapshot::find(state, name)?.info)
    }
}

impl Snapshot {
    /// Records what has changed, and names the state of all roots. Returns the entries appended, the
    /// snapshot's last.
    pub async fn create(
        ledger: &Ledger,
        name: &str,
        metadata: Value,
        attachments: BTreeMap<String, bytes::Bytes>,
        origin: &Origin,
    ) -> Result<Vec<Entry>> {
        let mut transaction = begin_new_snapshot(ledger, name).await?;
        let mut entries = transaction.record().await?;
        let state = transaction.state();
        let mut snapshot = Self { metadata, ..Self::default() };
        for root in ledger.work_tree().roots() {
            let tree = state.tree(&root).clone();
            snapshot.roots.insert(root, tree);
        }
        for (name, content) in attachments {
            let digest = Digest::of(&content);
            if state.is_redacted(&digest) {
                return Err(Error::Redacted { digest, path: format!("the attachment {name}") });
            }
            snapshot.attachments.insert(name, ledger.blobs().put_bytes(content).await?);
        }
        let info =
            SnapshotInfo { name: name.into(), source: "ledger".into(), seq: Some(state.seq()), ..Default::default() };
        entries.push(snapshot.commit(ledger, transaction, info, origin).await?);
        Ok(entries)
    }

    /// Keeps this snapshot under `name`, copying its contents from `contents`. No root is touched.
    pub async fn save(
        &self,
        ledger: &Ledger,
        name: &str,
        source: &str,
        contents: &dyn BlobStore,
        origin: &Origin,
    ) -> Result<Entry> {
        let transaction = begin_new_snapshot(ledger, name).await?;
        let redacted = transaction.state().redacted();
        for (digest, description) in self.contents().into_iter().filter(|(digest, _)| !redacted.contains(digest)) {
            let content = contents.get(&digest).await?.ok_or(Error::MissingBlob { digest, path: description })?;
            ledger.blobs().put(&digest, content).await?;
        }
        let info = SnapshotInfo { name: name.into(), source: source.into(), ..SnapshotInfo::default() };
        self.commit(ledger, transaction, info, origin).await
    }

    async fn commit(
        &self,
        ledger: &Ledger,
        transaction: Transaction<'_>,
        mut info: SnapshotInfo,
        origin: &Origin,
    ) -> Result<Entry> {
        let blobs = ledger.blobs();
        info.created = ledger.now().to_string();
        info.roots = self.roots.keys().cloned().collect();
        info.files = self.roots.values().flat_map(Tree::iter).filter(|(_, node)| !node.is_dir()).count();
        let mut saved = SavedSnapshot { info, trees: BTreeMap::new(), metadata: None, attachments: None };
        for (root, tree) in &self.roots {
            saved.trees.insert(root.clone(), blobs.put_bytes(ledger.list_of_files(root, tree)).await?);
        }
        if !self.metadata.is_null() {
            saved.metadata = Some(blobs.put_bytes(self.metadata.to_string().into()).await?);
        }
        if !self.attachments.is_empty() {
            let mut as_files = Tree::new();
            for (name, digest) in &self.attachments {
                as_files.set(&RelPath::new(name)?, Some(Node::File { sha256: *digest, mode: None }));
            }
            saved.attachments = Some(blobs.put_bytes(as_files.to_blob()).await?);
        }
        let name = saved.info.name.as_str();
        let mut entry = Entry::new("snapshot", &origin.clone().with("summary", name));
        entry.refs.insert(ref_name(name), Some(saved.to_ref()));
        transaction.commit(entry).await
    }

    /// The snapshot called `name`. Metadata that was redacted is left out.
    pub async fn load(ledger: &Ledger, name: &str) -> Result<Self> {
        let state = ledger.state().await?;
        let saved = SavedSnapshot::find(&state, name)?;
        let description = format!("the snapshot {name}");
        let read = async |digest: Digest| ledger.blobs().get_bytes(&digest, &description).await;
        let mut snapshot = Self::default();
        for (root, digest) in saved.trees {
            snapshot.roots.insert(root, Tree::from_blob(&read(digest).await?)?);
        }
        if let Some(digest) = saved.metadata
            && !state.is_redacted(&digest)
        {
            snapshot.metadata = serde_json::from_slice(&read(digest).await?)
                .map_err(|cause| Error::Damaged(format!("{description}: {cause}")))?;
        }
        if let Some(digest) = saved.attachments {
            let files = Tree::from_blob(&read(digest).await?)?;
            snapshot.attachments =
                files.iter().filter_map(|(path, node)| Some((path.to_lossy().into(), node.digest()?))).collect();
        }
        Ok(snapshot)
    }

    /// Forgets the snapshot called `name`, for good. The collector then frees what only it kept.
    pub async fn delete(ledger: &Ledger, name: &str, origin: &Origin) -> Result<Entry> {
        let transaction = ledger.transaction().await?;
        SavedSnapshot::find(transaction.state(), name)?;
        let mut entry = Entry::new("snapshot_delete", &origin.clone().with("summary", name));
        entry.refs.insert(ref_name(name), None);
        transaction.commit(entry).await
    }

    /// Writes a folder for each root into `folder`, which must be new or empty.
    pub async fn unpack(&self, blobs: &dyn BlobStore, folder: &Path) -> Result<()> {
        let mut all = Tree::new();
        for (root, tree) in &self.roots {
            ledger_fs::Root::check_name(root)?;
            for (path, node) in tree.placed_in(&RelPath::new(root)?).iter() {
                all.set(path, Some(node.clone()));
            }
        }
        ledger_fs::unpack(&all, blobs, folder).await
    }

    /// What a comparison of the files does not show: the keys of the metadata, and the attachments,
    /// that differ from those of `other`.
    pub fn other_differences(&self, other: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        let objects = [&self.metadata, &other.metadata].into_iter().filter_map(Value::as_object);
        let keys: BTreeSet<_> = objects.flat_map(|fields| fields.keys()).collect();
        for key in keys {
            if self.metadata.get(key) != other.metadata.get(key) {
                differences.push(format!("metadata {key}"));
            }
        }
        // Metadata need not be an object.
        if differences.is_empty() && self.metadata != other.metadata {
            differences.push("metadata".into());
        }
        let names: BTreeSet<_> = self.attachments.keys().chain(other.attachments.keys()).collect();
        for name in names {
            if self.attachments.get(name) != other.attachments.get(name) {
                differences.push(format!("attachment {name}"));
            }
        }
        differences
    }

    /// The digest of each content, with a description for errors: one of its paths, or its name as an attachment.
    fn contents(&self) -> BTreeMap<Digest, String> {
        let mut contents = BTreeMap::new();
        for (path, node) in self.roots.values().flat_map(Tree::iter) {
            if let Some(digest) = node.digest() {
                contents.insert(digest, path.to_string());
            }
        }
        for (name, digest) in &self.attachments {
            contents.insert(*digest, format!("the attachment {name}"));
        }
        contents
    }
}

/// A transaction in which `name` is free.
async fn begin_new_snapshot<'a>(ledger: &'a Ledger, name: &str) -> Result<Transaction<'a>> {
    check_name("a snapshot", name)?;
    let transaction = ledger.transaction().await?;
    match SavedSnapshot::find(transaction.state(), name) {
        Err(Error::NotFound { .. }) => Ok(transaction),
        _ => Err(Error::Invalid(format!("a snapshot named {name} exists already; delete it or choose another name"))),
    }
}
