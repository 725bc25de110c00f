//! What a store that packs old versions has to know of history, and when it is called. The packs are the store's own affair.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;

use super::Ledger;
use crate::backend::{BlobInfo, BlobStoreExt, Position};
use crate::{Digest, Entry, Event, Item, Result, State};

/// The part of a store that packs.
#[async_trait]
pub trait Packing: Send + Sync {
    /// Makes those of these blobs plain, durably, that are only in a pack.
    async fn keep_plain(&self, digests: &BTreeSet<Digest>) -> Result<()>;

    /// Takes note that these blobs may have become old versions.
    fn note_replaced(&self, digests: &BTreeSet<Digest>);

    /// Those of the `going` blobs on which a damaged version builds that stays. It could never be mended without them.
    fn needed_for_mending(&self, going: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>>;

    /// Whether a damaged pack has left bytes of which nothing is known.
    fn has_unknown_bytes(&self) -> Result<bool>;

    /// Erases those bytes, since they may hold what is being redacted.
    async fn erase_unknown_bytes(&self) -> Result<()>;

    /// Packs if enough old versions lie loose. It is called with no lock held.
    async fn pack_if_due(&self, ledger: &Ledger) -> Result<()>;
}

/// The contents that were first seen at one path.
#[derive(Clone, Debug)]
pub struct FileVersions {
    /// Empty for a file of which only a snapshot or the like knows.
    pub root: String,
    /// The path in the root.
    pub path: Vec<u8>,
    /// Oldest first.
    pub versions: Vec<FileVersion>,
}

/// One content of a file.
#[derive(Clone, Copy, Debug)]
pub struct FileVersion {
    /// Its blob.
    pub digest: Digest,
    /// The `seq` of the entry with which a sync uploads it. `None` if it is marked as local, or if no entry is left to tell.
    pub uploaded_with: Option<u64>,
}

#[derive(Default)]
struct VersionsSeen {
    all: BTreeSet<Digest>,
    by_file: BTreeMap<(String, Vec<u8>), Vec<FileVersion>>,
}

impl VersionsSeen {
    fn add(&mut self, root: &str, path: &[u8], version: FileVersion) {
        if self.all.insert(version.digest) {
            self.by_file.entry((root.into(), path.into())).or_default().push(version);
        }
    }

    /// `seq` is that of their entry.
    fn add_items<'a>(&mut self, root: &str, items: impl IntoIterator<Item = &'a Item>, seq: Option<u64>) {
        for item in items {
            if let Some(digest) = item.digest() {
                self.add(root, &item.path, FileVersion { digest, uploaded_with: if item.local { None } else { seq } });
            }
        }
    }
}

impl State {
    /// What `jq` and `cp` have to be able to recover: the present files, each deleted skill's last version, and the refs' own data.
    #[doc(hidden)]
    pub fn blobs_to_keep_plain(&self) -> BTreeSet<Digest> {
        let mut blobs = BTreeSet::new();
        blobs.extend(self.trees().flat_map(|(_, tree)| tree.files()).map(|(_, digest)| digest));
        blobs.extend(self.deletions().flat_map(Entry::items).filter_map(Item::digest));
        blobs.extend(self.refs("").flat_map(|(_, value)| value.named_blobs()));
        blobs
    }
}

impl Ledger {
    /// Without this, no blob is packed, and none that is comes out again.
    #[doc(hidden)]
    pub fn with_packing(self, packing: Arc<dyn Packing>) -> Self {
        Self { packing: Some(packing), ..self }
    }

    /// For a caller that must not be held up, and has packing done elsewhere.
    #[doc(hidden)]
    pub fn without_automatic_packing(self) -> Self {
        Self { packs_automatically: false, ..self }
    }

    /// Takes out of `going` what the mending of a damaged pack would need, unless it is redacted.
    pub(super) fn spare_for_mending(&self, going: &mut Vec<BlobInfo>, state: &State) -> Result<()> {
        let Some(packing) = &self.packing else { return Ok(()) };
        let packed = going.iter().filter(|blob| blob.packed_size > 0).map(|blob| blob.digest).collect();
        let needed = packing.needed_for_mending(&packed)?;
        going.retain(|blob| !needed.contains(&blob.digest) || state.is_redacted(&blob.digest));
        Ok(())
    }

    /// Every content that history names as a file's, each once. It reads the whole log.
    #[doc(hidden)]
    pub async fn versions_by_file(&self) -> Result<Vec<FileVersions>> {
        let mut seen = VersionsSeen::default();
        let mut lists = BTreeSet::new();
        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            if let Ok(entry) = Entry::parse(&line.bytes) {
                seen.add_items(&entry.root, entry.before.iter().chain(&entry.after), entry.seq);
                lists.extend(entry.refs_before.values().flatten().flat_map(|value| &value.trees));
            }
        }
        let state = self.state().await?;
        for (root, tree) in state.trees() {
            for (path, digest) in tree.files() {
                seen.add(root, path.as_bytes(), FileVersion { digest, uploaded_with: None });
            }
        }
        for deletion in state.deletions() {
            seen.add_items(&deletion.root, deletion.items(), deletion.seq);
        }
        lists.extend(state.refs("").flat_map(|(_, value)| &value.trees));
        for list in lists {
            // The files of a list that cannot be read stay as they are, and `verify` reports the list.
            let json = self.blobs.get_bytes(&list, "").await.unwrap_or_default();
            seen.add_items("", &serde_json::from_slice::<Vec<Item>>(&json).unwrap_or_default(), None);
        }
        Ok(seen.by_file.into_iter().map(|((root, path), versions)| FileVersions { root, path, versions }).collect())
    }

    /// Whether the log is known to have lost entries, and nobody has accepted that. The state may then lack present files.
    #[doc(hidden)]
    pub fn has_unaccepted_loss(&self, state: &State) -> bool {
        self.unrepaired_loss(state).is_some() || !state.unaccepted_losses().is_empty()
    }

    /// An old version that `entries` bring back, or keep for a deleted skill, has to be plain before they are appended.
    pub(super) async fn prepare_packs_for(&self, entries: &[Entry]) {
        let Some(packing) = &self.packing else { return };
        let mut kept = BTreeSet::new();
        let mut replaced = BTreeSet::new();
        for entry in entries {
            replaced.extend(entry.before.iter().filter_map(Item::digest));
            if !entry.imported {
                let filled = entry.before.iter().filter(|item| item.filled);
                kept.extend(entry.after.iter().chain(filled).filter_map(Item::digest));
            }
            for deletion in entry.carried().unwrap_or_default().deleted {
                kept.extend(deletion.items().filter_map(Item::digest));
            }
        }
        packing.note_replaced(&(&replaced - &kept));
        // The content is safe where it is, so this is no reason to leave a change unrecorded.
        if let Err(error) = packing.keep_plain(&kept).await {
            self.notify(Event::Warning(format!("a present file is kept only in a pack until the next gc: {error}")));
        }
    }

    /// Runs after an append, with no lock held. The append stands whatever happens here.
    pub(super) async fn pack_if_due(&self) {
        if self.retention.automatic
            && self.packs_automatically
            && let Some(packing) = &self.packing
            && let Err(error) = packing.pack_if_due(self).await
        {
            self.notify(Event::Warning(format!("old versions could not be packed: {error}")));
        }
    }
}
