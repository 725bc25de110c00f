//! A named state, kept as a ref. It copies nothing: the ref keeps the blobs alive.

mod file;
mod mirage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Entry, Error, Ledger, Node, Origin, Ref, RelPath, Result, Roots, State, Transaction, Tree};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::check_name;

const PREFIX: &str = "snapshot/";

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

/// The value of the ref.
#[derive(Serialize, Deserialize)]
struct Saved {
    #[serde(flatten)]
    info: SnapshotInfo,
    trees: BTreeMap<String, Digest>,
    metadata: Option<Digest>,
    attachments: Option<Digest>,
}

fn saved(state: &State, name: &str) -> Result<Saved> {
    let candidates = || state.refs(PREFIX).map(|(name, _)| name.into()).collect();
    let absent = || Error::NotFound { kind: "snapshot", name: name.into(), candidates: candidates() };
    let kept = state.get_ref(&format!("{PREFIX}{name}")).ok_or_else(absent)?;
    Saved::deserialize(&kept.value).map_err(|cause| Error::Damaged(format!("the snapshot {name}: {cause}")))
}

impl SnapshotInfo {
    /// Every snapshot, oldest first.
    pub fn all(state: &State) -> Vec<Self> {
        let mut all: Vec<_> = state.refs(PREFIX).filter_map(|(name, _)| Self::of(state, name).ok()).collect();
        all.sort_by(|a, b| a.created.cmp(&b.created));
        all
    }

    /// The snapshot called `name`.
    pub fn of(state: &State, name: &str) -> Result<Self> {
        Ok(saved(state, name)?.info)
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
        let mut transaction = begin(ledger, name).await?;
        let mut entries = transaction.record().await?;
        let (state, mut snapshot) = (transaction.state(), Self { metadata, ..Self::default() });
        snapshot.roots =
            ledger.work_tree().roots().into_iter().map(|root| (root.clone(), state.tree(&root).clone())).collect();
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
        let transaction = begin(ledger, name).await?;
        let redacted = transaction.state().redacted();
        for (digest, holds) in self.contents().into_iter().filter(|(digest, _)| !redacted.contains(digest)) {
            let content = contents.get(&digest).await?.ok_or(Error::MissingBlob { digest, path: holds })?;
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
        let mut saved = Saved { info, trees: BTreeMap::new(), metadata: None, attachments: None };
        for (root, tree) in &self.roots {
            saved.trees.insert(root.clone(), blobs.put_bytes(tree.to_blob()).await?);
        }
        if !self.metadata.is_null() {
            saved.metadata = Some(blobs.put_bytes(self.metadata.to_string().into()).await?);
        }
        if !self.attachments.is_empty() {
            let file = |(name, digest): (&String, &Digest)| {
                Ok((RelPath::new(name)?, Node::File { sha256: *digest, mode: None }))
            };
            saved.attachments =
                Some(blobs.put_bytes(self.attachments.iter().map(file).collect::<Result<Tree>>()?.to_blob()).await?);
        }
        let trees = saved.trees.values().copied().chain(saved.attachments);
        let kept = Ref::new(serde_json::json!(saved)).keeping(saved.metadata).keeping_trees(trees);
        let name = &saved.info.name;
        let mut entry = Entry::new("snapshot", &origin.clone().with("summary", &**name));
        entry.refs.insert(format!("{PREFIX}{name}"), Some(kept));
        transaction.commit(entry).await
    }

    /// The snapshot called `name`. Metadata that was redacted is left out.
    pub async fn load(ledger: &Ledger, name: &str) -> Result<Self> {
        let state = ledger.state().await?;
        let saved = saved(&state, name)?;
        let holds = format!("the snapshot {name}");
        let read = async |digest: Digest| ledger.blobs().get_bytes(&digest, &holds).await;
        let mut snapshot = Self::default();
        for (root, digest) in saved.trees {
            snapshot.roots.insert(root, Tree::from_blob(&read(digest).await?)?);
        }
        if let Some(digest) = saved.metadata.filter(|digest| !state.is_redacted(digest)) {
            snapshot.metadata = serde_json::from_slice(&read(digest).await?)
                .map_err(|cause| Error::Damaged(format!("{holds}: {cause}")))?;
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
        saved(transaction.state(), name)?;
        let mut entry = Entry::new("snapshot_delete", &origin.clone().with("summary", name));
        entry.refs.insert(format!("{PREFIX}{name}"), None);
        transaction.commit(entry).await
    }

    /// Writes a folder for each root into `folder`, which must be new or empty.
    pub async fn unpack(&self, blobs: &dyn BlobStore, folder: &Path) -> Result<()> {
        let mut all = Tree::new();
        for (root, tree) in &self.roots {
            ledger_fs::Root::check_name(root)?;
            tree.placed_in(&RelPath::new(root)?).iter().for_each(|(path, node)| all.set(path, Some(node.clone())));
        }
        ledger_fs::unpack(&all, blobs, folder).await
    }

    /// What a comparison of the files does not show: the keys of the metadata, and the attachments,
    /// that differ from those of `other`.
    pub fn other_differences(&self, other: &Self) -> Vec<String> {
        let (ours, theirs) = (&self.metadata, &other.metadata);
        let keys: BTreeSet<_> =
            [ours, theirs].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys()).collect();
        let mut found: Vec<_> = keys
            .into_iter()
            .filter(|key| ours.get(key) != theirs.get(key))
            .map(|key| format!("metadata {key}"))
            .collect();
        found.extend((found.is_empty() && ours != theirs).then(|| "metadata".into()));
        let names: BTreeSet<_> = self.attachments.keys().chain(other.attachments.keys()).collect();
        let changed = names.into_iter().filter(|name| self.attachments.get(*name) != other.attachments.get(*name));
        found.into_iter().chain(changed.map(|name| format!("attachment {name}"))).collect()
    }

    /// Each content once, with something that it holds.
    fn contents(&self) -> BTreeMap<Digest, String> {
        let files = self
            .roots
            .values()
            .flat_map(Tree::iter)
            .filter_map(|(path, node)| Some((node.digest()?, path.to_string())));
        files.chain(self.attachments.iter().map(|(name, digest)| (*digest, format!("the attachment {name}")))).collect()
    }
}

async fn begin<'a>(ledger: &'a Ledger, name: &str) -> Result<Transaction<'a>> {
    check_name("a snapshot", name)?;
    let transaction = ledger.transaction().await?;
    match saved(transaction.state(), name) {
        Err(Error::NotFound { .. }) => Ok(transaction),
        _ => Err(Error::Invalid(format!("a snapshot named {name} exists already; delete it or choose another name"))),
    }
}
