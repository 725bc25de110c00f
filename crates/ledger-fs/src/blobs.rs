//! `blobs/ab/abcd…`: raw contents, named by their SHA-256. A *shard* is the folder for the first two digits.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard};
use ledger_core::{Digest, Error, Hasher, Result, Timestamp};

use crate::lock::{Patience, Sharing};
use crate::sys::{self, FileKind, Handle, SyncBatch, SysResult, content, if_present};

/// A [`BlobStore`] in a store's `blobs/` folder.
///
/// A blob takes its name before it is synced, so a power loss can leave wrong bytes under a name
/// that no entry has yet. That is safe because `put` never trusts a blob that it has not hashed.
#[derive(Debug)]
pub struct FsBlobs {
    store: PathBuf,
    patience: Patience,
    unsynced: Mutex<Unsynced>,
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
    /// Something that cannot be read, or has other bytes.
    Damaged,
}

fn shard_name(blob_name: &str) -> &str {
    &blob_name[..2]
}

impl FsBlobs {
    /// The blobs of the store at `store`. Nothing is touched until they are used.
    pub fn new(store: &Path, patience: Patience) -> Self {
        Self { store: store.into(), patience, unsynced: Mutex::default() }
    }

    fn folder(&self) -> PathBuf {
        self.store.join("blobs")
    }

    /// For blobs that are being written. It is outside `blobs/`, where every file is named by its content.
    fn staging_folder(&self) -> PathBuf {
        self.store.join("tmp")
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
        let folder = Handle::ensure_folder(&self.staging_folder(), 0o700)?;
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
        // An entry may already name the file that this replaces, so this one must never be less durable.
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
            Ok(None) => self.write(&shard, digest, content, Existing::Nothing).await?,
            Ok(Some(_)) | Err(_) => {
                tracing::warn!(%digest, "replacing a damaged blob");
                self.write(&shard, digest, content, Existing::Damaged).await?
            }
        };
        // A blob that was there already is synced too, since its writer may have died before doing so.
        let mut unsynced = self.unsynced();
        unsynced.shards.insert(shard.path().into());
        Ok(unsynced.batch.add(file)?)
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
        let name = digest.to_string();
        let Some(file) = if_present(Handle::read_only(&self.shard_path(&name).join(&name)))? else { return Ok(None) };
        let size = file.stat()?.size;
        Ok(Some(content::stream(file, size)))
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let shard_names = match if_present(Handle::folder(&self.folder()).and_then(|blobs| blobs.list())) {
            Ok(names) => names.unwrap_or_default(),
            Err(error) => return stream::iter([Err(error.into())]).boxed(),
        };
        let shards = stream::iter(shard_names).map(|name| self.list_shard(&name));
        shards.map_ok(|blobs| stream::iter(blobs).map(Ok)).try_flatten().boxed()
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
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

    fn is_shared(&self) -> bool {
        false
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        if access == Access::Capture {
            return self.patience.lock(&self.store, "blobs", Sharing::Shared).await;
        }
        let guard = self.patience.lock(&self.store, "blobs", Sharing::Exclusive).await?;
        // No capture is running, so whatever is staged belongs to a dead one.
        if let Some(staging) = if_present(Handle::folder(&self.staging_folder()))? {
            for name in staging.list()? {
                let _ = staging.remove_file(&name);
            }
        }
        Ok(guard)
    }
}
