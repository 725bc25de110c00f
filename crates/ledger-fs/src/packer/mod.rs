//! Moves old versions from plain files into packs.
//!
//! The slow part holds only the guard that keeps the collector away, so recording goes on meanwhile. The roots are locked
//! just to remove the plain files, since one of those may have become a present file again.

mod automatic;
mod mending;
mod unpacking;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger_core::backend::{Access, BlobInfo, BlobStore, Guard};
use ledger_core::{Digest, Event, FileVersions, Ledger, Result};

pub use self::unpacking::Unpacked;
use crate::blobs::FsBlobs;
use crate::cache::FsCache;
use crate::config::Config;
use crate::lock::{Patience, Sharing};
use crate::packs::{Changes, NewVersions, Packs, Tables, Version, is_in_any};
use crate::store::Store;

/// Held for the whole of a packing or an unpacking, and taken before any other lock.
const RUN_LOCK: &str = "packing";
/// After this much the guard is let go, and the plain files are removed.
const BYTES_PER_STEP: u64 = 256 << 20;
const BLOBS_PER_STEP: usize = 20_000;
/// Packs below this size are merged.
const SMALL_PACK_BYTES: u64 = 4 << 20;

/// Packs, unpacks, checks and mends the blobs of one store on disk.
#[derive(Debug)]
pub struct Packer {
    blobs: FsBlobs,
    patience: Patience,
    cache: FsCache,
    is_on: bool,
}

/// What a packing did, or would do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Packed {
    /// How many plain blobs went.
    pub blobs: usize,
    /// What those took.
    pub plain_bytes: u64,
    /// By how much the packs grew. A plan does not know.
    pub packed_bytes: u64,
}

/// A plain blob to pack.
struct OldVersion<'a> {
    file: &'a FileVersions,
    blob: BlobInfo,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    /// Everything is packed.
    Asked,
    /// One step is made, so that no command is held up for long.
    Automatic,
}

impl Packer {
    pub(crate) fn new(store: &Path, patience: Patience, cache: FsCache, is_on: bool) -> Self {
        Self { blobs: FsBlobs::new(store, patience.clone()), patience, cache, is_on }
    }

    fn packs(&self) -> &Packs {
        self.blobs.packs()
    }

    /// Every blob, plain or packed.
    pub fn list(&self) -> Result<BTreeMap<Digest, BlobInfo>> {
        self.blobs.list_all()
    }

    /// What the packs take, without their indexes.
    pub fn size_of_packs(&self) -> Result<u64> {
        Ok(self.packs().tables()?.values().map(|table| table.size).sum())
    }

    /// What [`pack`](Self::pack) would do once the blobs that are `going` have been deleted. Nothing is written.
    pub async fn plan(&self, ledger: &Ledger, going: &BTreeSet<Digest>) -> Result<Packed> {
        if !self.is_on {
            return Ok(Packed::default());
        }
        let files = ledger.versions_by_file().await?;
        let mut old = self.old_versions(ledger, &files).await?;
        old.retain(|version| !going.contains(&version.blob.digest));
        Ok(Packed { blobs: old.len(), plain_bytes: size_of(&old), packed_bytes: 0 })
    }

    /// Packs every old version, if the setting `pack` is on. Either way it tidies the packs that there are.
    pub async fn pack(&self, ledger: &Ledger) -> Result<Packed> {
        if !self.is_on && self.packs().names()?.is_empty() {
            return Ok(Packed::default());
        }
        let _run = self.lock_for_a_run().await?;
        let packed = self.run(ledger, Occasion::Asked).await?;
        for done in self.rebuild_indexes().await? {
            self.patience.tell(Event::Recovered(done));
        }
        Ok(packed)
    }

    async fn lock_for_a_run(&self) -> Result<Guard> {
        self.patience.lock(self.blobs.store(), RUN_LOCK, Sharing::Exclusive).await
    }

    /// The caller holds the lock for a run.
    async fn run(&self, ledger: &Ledger, occasion: Occasion) -> Result<Packed> {
        // An unpacking may have turned the setting off since this process read it.
        let mut store = Store::open(self.blobs.store())?;
        let files = if store.config().is_on("pack") { ledger.versions_by_file().await? } else { Vec::new() };
        let loose_at_first = self.loose_bytes();
        let old = self.old_versions(ledger, &files).await?;
        if store.config().format() == 1 && !(old.is_empty() && self.packs().names()?.is_empty()) {
            let _locks = ledger.transaction().await?;
            store.edit_while_locked(|config| {
                config.use_newest_format();
                Ok(())
            })?;
            let news = format!("the store is now of format 2, since it gets packs. {}", Config::FORMAT_2_MEANS);
            self.patience.tell(Event::Warning(news));
        }
        {
            let _guard = self.blobs.guard(Access::Capture).await?;
            self.make_plain_if_packed(&ledger.state().await?.blobs_to_keep_plain()).await?;
        }

        let size_before = self.size_of_packs()?;
        let mut packed = Packed::default();
        let mut left = &old[..];
        loop {
            let (step, later) = left.split_at(length_of_first_step(left));
            left = later;
            let gone = self.pack_step(ledger, step).await?;
            packed.blobs += gone.len();
            packed.plain_bytes += gone.iter().map(|blob| blob.size).sum::<u64>();
            self.patience.tell(Event::Progress { task: "packing", done: old.len() - left.len(), total: old.len() });
            if left.is_empty() || occasion == Occasion::Automatic {
                break;
            }
        }
        packed.packed_bytes = self.size_of_packs()?.saturating_sub(size_before);
        // A step that packs nothing would be the first of the next run too.
        self.note_run(loose_at_first, if packed.blobs == 0 { 0 } else { size_of(left) });
        tracing::info!(packed.blobs, packed.plain_bytes, packed.packed_bytes, "packed old versions");
        Ok(packed)
    }

    /// The plain blobs that may be packed, file by file and oldest first.
    async fn old_versions<'a>(&self, ledger: &Ledger, files: &'a [FileVersions]) -> Result<Vec<OldVersion<'a>>> {
        let mut loose = self.loose_blobs(ledger).await?;
        let mut old = Vec::new();
        for file in files {
            old.extend(
                file.versions
                    .iter()
                    .filter_map(|version| loose.remove(&version.digest))
                    .map(|blob| OldVersion { file, blob }),
            );
        }
        Ok(old)
    }

    /// The plain blobs that need not be plain.
    async fn loose_blobs(&self, ledger: &Ledger) -> Result<BTreeMap<Digest, BlobInfo>> {
        let state = ledger.state().await?;
        if ledger.has_unaccepted_loss(&state) {
            return Ok(BTreeMap::new());
        }
        let kept = state.blobs_to_keep_plain();
        let mut blobs = self.blobs.list_plain()?;
        blobs.retain(|digest, blob| blob.size > 0 && !kept.contains(digest) && !state.is_redacted(digest));
        Ok(blobs)
    }

    /// Returns the plain blobs that went.
    async fn pack_step(&self, ledger: &Ledger, step: &[OldVersion<'_>]) -> Result<Vec<BlobInfo>> {
        let rewritten = {
            let _guard = self.blobs.guard(Access::Capture).await?;
            let _lock = self.packs().lock().await?;
            let tables = self.packs().tables()?;
            let changes = changes_for(step, &tables);
            let old_packs = packs_to_replace(&changes, &tables);
            if step.is_empty() && old_packs.is_empty() {
                return Ok(Vec::new());
            }
            self.packs().rewrite(&old_packs, &changes)?
        };

        let locks = ledger.transaction().await?;
        // A collector may have had its turn in between, and then the new packs are no proof of anything.
        if !self.packs().names()?.is_superset(&rewritten.packs) {
            return Ok(Vec::new());
        }
        let kept = locks.state().blobs_to_keep_plain();
        let mut going: Vec<_> = step.iter().map(|version| version.blob.clone()).collect();
        going.retain(|blob| rewritten.readable.contains(&blob.digest) && !kept.contains(&blob.digest));
        self.blobs.delete_plain(&going.iter().map(|blob| blob.digest).collect::<Vec<_>>())?;
        Ok(going)
    }

    /// The caller holds the blobs' guard. A blob that no pack gives stays as it is, for `verify` to report.
    async fn make_plain_if_packed(&self, digests: &BTreeSet<Digest>) -> Result<()> {
        if digests.is_empty() || self.packs().names()?.is_empty() {
            return Ok(());
        }
        for digest in digests {
            if self.blobs.plain_size(digest)?.is_none() {
                self.blobs.make_plain(digest).await?;
            }
        }
        self.blobs.flush().await
    }
}

fn size_of(versions: &[OldVersion]) -> u64 {
    versions.iter().map(|version| version.blob.size).sum()
}

fn length_of_first_step(versions: &[OldVersion]) -> usize {
    let mut bytes = 0;
    for (count, version) in versions.iter().enumerate() {
        if bytes >= BYTES_PER_STEP || count == BLOBS_PER_STEP {
            return count;
        }
        bytes += version.blob.size;
    }
    versions.len()
}

fn changes_for(step: &[OldVersion], tables: &Tables) -> Changes {
    let is_packed = |digest: &Digest| is_in_any(tables, digest);
    let mut changes = Changes::default();
    for of_one_file in step.chunk_by(|a, b| std::ptr::eq(a.file, b.file)) {
        let mut versions = Vec::new();
        for OldVersion { blob, .. } in of_one_file {
            let stored = blob.stored.as_micros();
            if is_packed(&blob.digest) {
                changes.stored_again.insert(blob.digest, stored);
            } else {
                versions.push(Version { digest: blob.digest, size: blob.size, stored });
            }
        }
        if !versions.is_empty() {
            let after = of_one_file[0].file.versions.iter().rev().map(|version| version.digest).find(is_packed);
            changes.added.push(NewVersions { after, versions });
        }
    }
    changes
}

/// The packs that `changes` touch, those that are damaged or repeat another, and the small ones if that makes them fewer.
fn packs_to_replace(changes: &Changes, tables: &Tables) -> BTreeSet<String> {
    let touched: BTreeSet<Digest> =
        changes.added.iter().filter_map(NewVersions::joins).chain(changes.stored_again.keys().copied()).collect();
    let mut names = BTreeSet::new();
    let mut holders = BTreeMap::new();
    for (name, table) in tables {
        if !table.unknown.is_empty() || !table.damaged_labels.is_empty() {
            names.insert(name.clone());
        }
        for member in &table.members {
            if touched.contains(&member.sha256) {
                names.insert(name.clone());
            }
            if let Some(other) = holders.insert(member.sha256, name).filter(|other| *other != name) {
                names.extend([name.clone(), other.clone()]);
            }
        }
    }
    let small: Vec<_> =
        tables.iter().filter(|(_, table)| table.size < SMALL_PACK_BYTES).map(|(name, _)| name).collect();
    if small.len() > 1 || !names.is_empty() || !changes.added.is_empty() {
        names.extend(small.into_iter().cloned());
    }
    names
}
