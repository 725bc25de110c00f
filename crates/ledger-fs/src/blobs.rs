//! `blobs/ab/abcd…`: raw contents, named by their SHA-256. A *shard* is the folder for the first two digits.
//!
//! These are the *plain* blobs. An old version may be in a pack instead, or in both places.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard};
use ledger_core::{Digest, Error, Hasher, Result, Timestamp};

use crate::lock::{Patience, Sharing};
use crate::packs::{Found, Packs, Pieces, is_in_any};
use crate::sys::{self, FileKind, Handle, SyncBatch, SysResult, content, if_present};

/// A [`BlobStore`] in a store's `blobs/` and `packs/` folders. What is put is always kept as a plain file.
///
/// A blob takes its name before it is synced, so a power loss can leave wrong bytes under a name
/// that no entry has yet. That is safe because `put` never trusts a blob that it has not hashed.
#[derive(Debug)]
pub struct FsBlobs {
    store: PathBuf,
    patience: Patience,
    unsynced: Mutex<Unsynced>,
    packs: Packs,
}

/// What the next flush has to make durable.
#[derive(Debug, Default)]
struct Unsynced {
    batch: SyncBatch,
    shards: BTreeSet<PathBuf>,
}

/// What had a blob's name when `put` looked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Existing {
    Nothing,
    /// Nothing, but a pack has the blob, and a plain file would hide that from readers.
    Packed,
    /// Something that cannot be read, or has other bytes.
    Damaged,
}

fn shard_name(blob_name: &str) -> &str {
    &blob_name[..2]
}

/// For what is being written. It is outside `blobs/`, where every file is named by its content.
pub(crate) fn staging_folder(store: &Path) -> PathBuf {
    store.join("tmp")
}

pub(crate) fn open_plain(store: &Path, digest: &Digest) -> SysResult<Option<Handle>> {
    let name = digest.to_string();
    if_present(Handle::read_only(&store.join("blobs").join(shard_name(&name)).join(&name)))
}

pub(crate) fn read_plain(store: &Path, digest: &Digest) -> SysResult<Option<Pieces>> {
    let Some(file) = open_plain(store, digest)? else { return Ok(None) };
    let size = file.stat()?.size;
    Ok(Some(Box::new(content::pieces(file, 0, size).map(|piece| Ok(piece?)))))
}

fn to_stream(pieces: Pieces) -> ByteStream {
    stream::iter(pieces).map_ok(Into::into).boxed()
}

impl FsBlobs {
    /// The blobs of the store at `store`. Nothing is touched until they are used.
    pub fn new(store: &Path, patience: Patience) -> Self {
        Self { store: store.into(), packs: Packs::new(store, patience.clone()), patience, unsynced: Mutex::default() }
    }

    pub(crate) fn store(&self) -> &Path {
        &self.store
    }

    pub(crate) fn packs(&self) -> &Packs {
        &self.packs
    }

    fn folder(&self) -> PathBuf {
        self.store.join("blobs")
    }

    fn shard_path(&self, blob_name: &str) -> PathBuf {
        self.folder().join(shard_name(blob_name))
    }

    fn unsynced(&self) -> MutexGuard<'_, Unsynced> {
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A new shard's name becomes durable with the next flush.
    fn open_or_create_shard(&self, blob_name: &str) -> SysResult<Handle> {
        if let Some(shard) = if_present(Handle::folder(&self.shard_path(blob_name)))? {
            return Ok(shard);
        }
        let blobs = Handle::ensure_folder(&self.folder(), 0o700)?;
        let name = shard_name(blob_name).as_bytes();
        if let Err(error) = blobs.create_folder(name)
            && !error.is(ErrorKind::AlreadyExists)
        {
            return Err(error);
        }
        blobs.child_folder(name)
    }

    /// Writes `content` under a temporary name, and then gives it its own. Returns the file, which may not be synced yet.
    async fn write(&self, shard: &Handle, digest: &Digest, content: ByteStream, existing: Existing) -> Result<Handle> {
        let folder = Handle::ensure_folder(&staging_folder(&self.store), 0o700)?;
        let name = format!("{:016x}", sys::random()).into_bytes();
        let file = folder.create_file(&name)?;
        let staged = StagedBlob { folder, name, file };
        let mut written = staged.fill(digest, content).await;
        if written.is_ok() {
            written = staged.move_into(shard, digest, existing);
        }
        if let Err(error) = written {
            let _ = staged.folder.remove_file(&staged.name);
            return Err(error);
        }
        Ok(staged.file)
    }

    /// `None` if the blob is not there as a plain file.
    pub(crate) fn plain_size(&self, digest: &Digest) -> SysResult<Option<u64>> {
        open_plain(&self.store, digest)?.map(|file| Ok(file.stat()?.size)).transpose()
    }

    pub(crate) fn has_sound_plain(&self, digest: &Digest) -> bool {
        open_plain(&self.store, digest).ok().flatten().is_some_and(|file| has_digest(&file, digest))
    }

    /// Whether the blob is there as a plain file with the right bytes. If so, the next flush makes it durable.
    pub(crate) fn keep_sound_plain(&self, digest: &Digest) -> Result<bool> {
        let Some(file) = open_plain(&self.store, digest)?.filter(|file| has_digest(file, digest)) else {
            return Ok(false);
        };
        self.sync_later(self.shard_path(&digest.to_string()), file)?;
        Ok(true)
    }

    fn sync_later(&self, shard: PathBuf, file: Handle) -> Result<()> {
        let mut unsynced = self.unsynced();
        unsynced.shards.insert(shard);
        Ok(unsynced.batch.add(file)?)
    }

    pub(crate) fn list_plain(&self) -> Result<BTreeMap<Digest, BlobInfo>> {
        let mut blobs = BTreeMap::new();
        for name in if_present(Handle::folder(&self.folder()).and_then(|blobs| blobs.list()))?.unwrap_or_default() {
            blobs.extend(self.list_shard(&name)?.into_iter().map(|blob| (blob.digest, blob)));
        }
        Ok(blobs)
    }

    /// Every blob, plain or packed. A blob is packed before it stops being plain, so in this order none is missed.
    pub(crate) fn list_all(&self) -> Result<BTreeMap<Digest, BlobInfo>> {
        let mut blobs = self.list_plain()?;
        for member in self.packs.tables()?.values().flat_map(|table| &table.members) {
            let stored = Timestamp::from_micros(member.stored);
            let blob = blobs.entry(member.sha256).or_insert_with(|| {
                let mut blob = BlobInfo::new(member.sha256, member.size, stored);
                blob.is_only_packed = true;
                blob
            });
            blob.stored = blob.stored.max(stored);
            blob.packed_size += member.packed_size();
        }
        Ok(blobs)
    }

    pub(crate) fn delete_plain(&self, digests: &[Digest]) -> Result<()> {
        // The shards are synced, because a redacted blob must not come back after a power loss.
        let mut batch = SyncBatch::default();
        for digest in digests {
            let name = digest.to_string();
            let Some(shard) = if_present(Handle::folder(&self.shard_path(&name)))? else { continue };
            let was_there = if_present(shard.remove_file(name.as_bytes()))?.is_some();
            if was_there {
                batch.add(shard)?;
            }
        }
        Ok(batch.sync()?)
    }

    /// Makes a packed blob plain as well. It still needs a flush. Returns whether some pack gave its content.
    pub(crate) async fn make_plain(&self, digest: &Digest) -> Result<bool> {
        let Found::Content(content) = self.packs.read(digest)? else { return Ok(false) };
        match self.put(digest, to_stream(content)).await {
            Err(Error::WrongDigest(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    fn list_shard(&self, shard_name: &[u8]) -> Result<Vec<BlobInfo>> {
        let shard = match Handle::folder(&self.folder())?.child_folder(shard_name) {
            Ok(shard) => shard,
            Err(error) if error.is_not_a_folder() => return Ok(Vec::new()),
            Err(error) => return Err(error.into()),
        };
        let mut blobs = Vec::new();
        for name in shard.list()? {
            if name.starts_with(shard_name)
                && let Some(digest) = str::from_utf8(&name).ok().and_then(|text| text.parse().ok())
                && let Some(stat) = if_present(shard.stat_child(&name))?
                && stat.kind() == FileKind::File
            {
                blobs.push(BlobInfo::new(digest, stat.size, Timestamp::from_micros(stat.modified_nanos / 1000)));
            }
        }
        Ok(blobs)
    }
}

/// A blob under a temporary name.
struct StagedBlob {
    folder: Handle,
    name: Vec<u8>,
    file: Handle,
}

impl StagedBlob {
    async fn fill(&self, digest: &Digest, mut content: ByteStream) -> Result<()> {
        let mut hasher = Hasher::default();
        while let Some(piece) = content.try_next().await? {
            hasher.update(&piece);
            self.file.write(&piece)?;
        }
        if hasher.finish() != *digest {
            return Err(Error::WrongDigest(*digest));
        }
        Ok(())
    }

    fn move_into(&self, shard: &Handle, digest: &Digest, existing: Existing) -> Result<()> {
        let blob_name = digest.to_string().into_bytes();
        if existing == Existing::Nothing {
            match self.folder.rename_if_vacant(&self.name, shard, &blob_name) {
                Ok(()) => return Ok(()),
                // Another writer was quicker. We have not hashed its file, so ours replaces it.
                Err(error) if error.is(ErrorKind::AlreadyExists) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // An entry may already name the copy that this replaces or hides, so this one must never be less durable.
        self.file.sync()?;
        Ok(self.folder.rename(&self.name, shard, &blob_name)?)
    }
}

fn has_digest(file: &Handle, digest: &Digest) -> bool {
    let Ok(stat) = file.stat() else { return false };
    content::hash(file, stat.size).is_ok_and(|found| found == *digest)
}

#[async_trait]
impl BlobStore for FsBlobs {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let name = digest.to_string();
        let shard = self.open_or_create_shard(&name)?;
        let file = match if_present(shard.child_file(name.as_bytes())) {
            Ok(Some(file)) if has_digest(&file, digest) => {
                // The collector spares young blobs.
                file.touch()?;
                file
            }
            Ok(None) if self.packs.seem_to_have(digest) => {
                self.write(&shard, digest, content, Existing::Packed).await?
            }
            Ok(None) => self.write(&shard, digest, content, Existing::Nothing).await?,
            Ok(Some(_)) | Err(_) => {
                tracing::warn!(%digest, "replacing a damaged blob");
                self.write(&shard, digest, content, Existing::Damaged).await?
            }
        };
        // A blob that was there already is synced too, since its writer may have died before doing so.
        self.sync_later(shard.path().into(), file)
    }

    async fn flush(&self) -> Result<()> {
        let Unsynced { batch, shards } = &mut *self.unsynced();
        if shards.is_empty() {
            return Ok(());
        }
        for shard in shards.iter() {
            batch.add(Handle::folder(shard)?)?;
        }
        batch.add(Handle::folder(&self.folder())?)?;
        batch.sync()?;
        shards.clear();
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        if let Some(content) = read_plain(&self.store, digest)? {
            return Ok(Some(to_stream(content)));
        }
        let is_damaged = match self.packs.read(digest)? {
            Found::Content(content) => return Ok(Some(to_stream(content))),
            Found::Damaged => true,
            Found::Nothing => false,
        };
        // It may have been unpacked meanwhile.
        if let Some(content) = read_plain(&self.store, digest)? {
            return Ok(Some(to_stream(content)));
        }
        if is_damaged {
            return Ok(Some(
                stream::iter([Err(Error::CorruptBlob { digest: *digest, path: "a packed version".into() })]).boxed(),
            ));
        }
        Ok(None)
    }

    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let not_plain_among = |digests: &[Digest]| -> Result<Vec<Digest>> {
            let mut absent = Vec::new();
            for digest in digests {
                if open_plain(&self.store, digest)?.is_none() {
                    absent.push(*digest);
                }
            }
            Ok(absent)
        };
        let mut missing = not_plain_among(digests)?;
        if !missing.is_empty() {
            let tables = self.packs.tables()?;
            missing.retain(|digest| !is_in_any(&tables, digest));
        }
        // Some may have been unpacked meanwhile.
        not_plain_among(&missing)
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        match self.list_all() {
            Ok(blobs) => stream::iter(blobs.into_values()).map(Ok).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        // Rewriting a pack needs room, so plain blobs go first. One that is packed too may yet have to stand in for a damaged base.
        let tables = self.packs.tables();
        let is_packed = |digest: &Digest| tables.as_ref().is_ok_and(|tables| is_in_any(tables, digest));
        let (packed, only_plain): (Vec<_>, Vec<_>) = digests.iter().partition(|digest| is_packed(digest));
        self.delete_plain(&only_plain)?;
        if digests.is_empty() || tables?.is_empty() {
            return Ok(());
        }
        self.packs.erase(digests).await?;
        self.delete_plain(&packed)
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        if access == Access::Capture {
            return self.patience.lock(&self.store, "blobs", Sharing::Shared).await;
        }
        let guard = self.patience.lock(&self.store, "blobs", Sharing::Exclusive).await?;
        // No capture is running, so whatever is staged belongs to a dead one.
        if let Some(staging) = if_present(Handle::folder(&staging_folder(&self.store)))? {
            for name in staging.list()? {
                let _ = staging.remove_file(&name);
            }
        }
        Ok(guard)
    }
}
