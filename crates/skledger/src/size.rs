//! How large the store is, and which files make it so.

use std::collections::BTreeMap;
use std::path::Path;

use ledger_core::backend::BlobInfo;
use ledger_core::{Digest, FileVersions, Ledger, RelPath, State, printable};
use ledger_fs::{Packer, Store};
use serde::Serialize;

use crate::bucket::{Memory, sync_state};
use crate::error::Result;
use crate::handle::Skledger;
use crate::shell::shell_word;
use crate::wording::{bytes, count};

/// A file is named once its versions take more than this.
const LARGE_BYTES: u64 = 100 << 20;
/// The size of each blob that was left to the bucket, which `status` does not ask.
const OFFLOADED_FILE: &str = "offloaded.json";

/// What the store's history takes on disk, in bytes. Caches and settings are not counted.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct StoreSize {
    /// The three parts together.
    pub total: u64,
    /// The log.
    pub log: u64,
    /// The blobs that are plain files.
    pub plain: u64,
    /// The packs, with their indexes.
    pub packed: u64,
}

/// A file whose versions take more than 100 MiB, here or in the bucket.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LargeFile {
    /// The name of its root.
    pub root: String,
    /// Its path there.
    pub path: String,
    /// How many different contents history has of it.
    pub versions: usize,
    /// What those take in the store.
    pub bytes_here: u64,
    /// What the synced ones take in the bucket, where nothing is packed.
    pub bytes_in_bucket: u64,
    /// The pattern for the setting `ignore` that leaves it out.
    pub ignore: String,
}

/// What `status` says of sizes.
#[derive(Default)]
pub(crate) struct SizeFindings {
    pub(crate) size: Option<StoreSize>,
    pub(crate) large_files: Vec<LargeFile>,
    pub(crate) notes: Vec<String>,
}

/// The sizes of blobs, here and in the bucket.
struct BlobSizes {
    here: BTreeMap<Digest, BlobInfo>,
    offloaded: BTreeMap<Digest, u64>,
}

impl BlobSizes {
    fn plain_size(&self, digest: &Digest) -> u64 {
        self.here.get(digest).map(|blob| blob.size).or(self.offloaded.get(digest).copied()).unwrap_or(0)
    }

    /// A file has one present version, so none takes more than the largest of those and all other blobs together.
    fn most_for_one_file(&self, state: &State) -> u64 {
        let mut others: BTreeMap<_, _> =
            self.here.keys().chain(self.offloaded.keys()).map(|digest| (*digest, self.plain_size(digest))).collect();
        let present = state.trees().flat_map(|(_, tree)| tree.files());
        let largest_present = present.filter_map(|(_, digest)| others.remove(&digest)).max();
        largest_present.unwrap_or(0) + others.values().sum::<u64>()
    }
}

impl Skledger {
    /// Nothing is known of a program's own backends.
    pub(crate) async fn examine_size(&self, store: &Store, ledger: &Ledger, state: &State) -> Result<SizeFindings> {
        let Some(packer) = store.packer() else { return Ok(SizeFindings::default()) };
        let mut sizes =
            BlobSizes { here: packer.list()?, offloaded: Memory::of_present_remote(self, store).load(OFFLOADED_FILE) };
        let redacted = self.sync_state_with_all_redactions(store).redacted;
        sizes.offloaded.retain(|digest, _| !state.is_redacted(digest) && !redacted.contains(digest));
        let mut findings = SizeFindings { size: Some(size_of_store(store.path(), &sizes)), ..SizeFindings::default() };
        if sizes.most_for_one_file(state) > LARGE_BYTES {
            let synced = sync_state(store).mark.seq;
            let files = ledger.versions_by_file().await?;
            findings.large_files = files.iter().filter_map(|file| if_large(file, &sizes, synced)).collect();
        }
        for file in &findings.large_files {
            findings.notes.push(self.note_on_large_file(store, state, file));
        }
        Ok(findings)
    }

    fn note_on_large_file(&self, store: &Store, state: &State, file: &LargeFile) -> String {
        let mut note = format!("{}:{} takes {} here", file.root, file.path, bytes(file.bytes_here));
        if file.bytes_in_bucket > 0 {
            note += &format!(" and {} in the bucket", bytes(file.bytes_in_bucket));
        }
        note += &format!(", in {}.", count(file.versions, "version"));
        let mut patterns = store.config().list("ignore");
        let is_present = RelPath::new(&file.path).is_ok_and(|path| state.tree(&file.root).get(&path).is_some());
        if is_present && !patterns.contains(&file.ignore) {
            patterns.push(file.ignore.clone());
            let words: Vec<_> = patterns.iter().map(shell_word).collect();
            let command = self.command_prefix.command(&format!("config set ignore {}", words.join(" ")));
            note += &format!(" To stop recording it: {command}");
        }
        note
    }

    /// For blobs that have just been offloaded.
    pub(crate) fn remember_sizes(&self, store: &Store, offloaded: &[BlobInfo]) {
        if offloaded.is_empty() {
            return;
        }
        let memory = Memory::of_present_remote(self, store);
        let mut sizes: BTreeMap<Digest, u64> = memory.load(OFFLOADED_FILE);
        sizes.extend(offloaded.iter().map(|blob| (blob.digest, blob.size)));
        memory.save(OFFLOADED_FILE, &sizes);
    }
}

fn if_large(file: &FileVersions, sizes: &BlobSizes, synced: u64) -> Option<LargeFile> {
    let mut bytes_here = 0;
    let mut bytes_in_bucket = 0;
    for version in &file.versions {
        bytes_here += sizes.here.get(&version.digest).map_or(0, BlobInfo::room);
        if version.uploaded_with.is_some_and(|seq| seq <= synced) {
            bytes_in_bucket += sizes.plain_size(&version.digest);
        }
    }
    if bytes_here.max(bytes_in_bucket) <= LARGE_BYTES {
        return None;
    }
    Some(LargeFile {
        root: file.root.clone(),
        path: printable(&file.path).into_owned(),
        versions: file.versions.len(),
        bytes_here,
        bytes_in_bucket,
        ignore: ledger_fs::literal_pattern(&String::from_utf8_lossy(&file.path)),
    })
}

fn size_of_store(folder: &Path, sizes: &BlobSizes) -> StoreSize {
    let plain = sizes.here.values().filter(|blob| !blob.is_only_packed).map(|blob| blob.size).sum();
    let log = size_of_files_in(&folder.join("log"));
    let packed = size_of_files_in(&folder.join("packs"));
    StoreSize { total: log + plain + packed, log, plain, packed }
}

/// What vanishes meanwhile counts as nothing.
fn size_of_files_in(folder: &Path) -> u64 {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|facts| facts.len()).sum()
}

/// Deleting a packed blob may free less than it took, since what built on it is encoded anew. This measures by how much.
pub(crate) struct PackMeter {
    packer: Option<Packer>,
    size_before: u64,
}

impl PackMeter {
    pub(crate) fn start(store: &Store) -> Result<Self> {
        let packer = store.packer();
        Ok(Self { size_before: packer.as_ref().map_or(Ok(0), Packer::size_of_packs)?, packer })
    }

    /// How much less than their room the `deleted` blobs have freed.
    pub(crate) fn shortfall(&self, deleted: &[BlobInfo]) -> Result<u64> {
        let expected: u64 = deleted.iter().map(|blob| blob.packed_size).sum();
        match &self.packer {
            Some(packer) if expected > 0 => Ok((packer.size_of_packs()? + expected).saturating_sub(self.size_before)),
            _ => Ok(0),
        }
    }
}
