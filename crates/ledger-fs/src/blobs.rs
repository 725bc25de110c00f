//! `blobs/ab/abcd…`: raw contents, named by their SHA-256.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Environment, Guard};
use ledger_core::{Digest, Error, Hasher, Result, Timestamp};

use crate::lock::Sharing;
use crate::sys::{Barrier, Handle, Kind, Outcome, if_present};
use crate::{Patience, SystemEnv, content};

/// A [`BlobStore`] in a store's `blobs/` folder.
///
/// A blob takes its name before it is synced, so a power loss can leave wrong bytes under a name
/// that no entry has yet. That is safe because `put` never trusts a blob that it has not hashed.
pub struct FsBlobs {
    store: PathBuf,
    patience: Patience,
    unsynced: Mutex<Unsynced>,
}

#[derive(Default)]
struct Unsynced {
    files: Barrier,
    shards: BTreeSet<PathBuf>,
}

impl FsBlobs {
    /// The blobs of the store at `store`. Nothing is touched until they are used.
    pub fn new(store: &Path, patience: Patience) -> Self {
        Self { store: store.into(), patience, unsynced: Mutex::default() }
    }

    fn folder(&self) -> PathBuf {
        self.store.join("blobs")
    }

    /// Blobs being written. They are outside `blobs/`, where every file is named by its content.
    fn staging(&self) -> PathBuf {
        self.store.join("tmp")
    }

    fn shard(&self, name: &str) -> PathBuf {
        self.folder().join(&name[..2])
    }

    fn unsynced(&self) -> MutexGuard<'_, Unsynced> {
        self.unsynced.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens a shard. Its name becomes durable with the next flush.
    fn open_shard(&self, name: &str) -> Outcome<Handle> {
        if let Some(shard) = if_present(Handle::folder(&self.shard(name)))? {
            return Ok(shard);
        }
        let blobs = Handle::ensure_folder(&self.folder(), 0o700)?;
        match blobs.create_folder(&name.as_bytes()[..2]) {
            Err(failure) if !failure.is(ErrorKind::AlreadyExists) => Err(failure),
            _ => blobs.child_folder(&name.as_bytes()[..2]),
        }
    }

    /// Writes `content` and gives it its name, unless another writer was quicker.
    async fn write(&self, shard: &Handle, digest: &Digest, mut content: ByteStream, heal: bool) -> Result<Handle> {
        let (staging, name) = (Handle::ensure_folder(&self.staging(), 0o700)?, digest.to_string().into_bytes());
        let staged = format!("{:016x}", SystemEnv.random()).into_bytes();
        let file = staging.create_file(&staged)?;
        let attempt = async {
            let mut hasher = Hasher::default();
            while let Some(piece) = content.try_next().await? {
                hasher.update(&piece);
                file.write(&piece)?;
            }
            if hasher.finish() != *digest {
                return Err(Error::WrongDigest(*digest));
            }
            if !heal {
                match shard.add(&name, &staging, &staged) {
                    Err(failure) if failure.is(ErrorKind::AlreadyExists) => {}
                    other => return Ok(other?),
                }
            }
            // An entry may already name what this replaces, so it must never be less durable.
            file.sync()?;
            Ok(shard.replace(&name, &staging, &staged)?)
        };
        attempt.await.inspect_err(|_| _ = staging.remove_file(&staged))?;
        Ok(file)
    }

    fn list_shard(&self, name: &[u8]) -> Result<Vec<BlobInfo>> {
        let shard = match Handle::folder(&self.folder())?.child_folder(name) {
            Err(failure) if failure.is_not_a_folder() => return Ok(Vec::new()),
            other => other?,
        };
        let mut blobs = Vec::new();
        for file in shard.list()?.into_iter().filter(|file| file.starts_with(name)) {
            if let Some(digest) = str::from_utf8(&file).ok().and_then(|text| text.parse().ok())
                && let Some(stat) = if_present(shard.stat_child(&file))?.filter(|stat| stat.kind() == Kind::File)
            {
                blobs.push(BlobInfo::new(digest, stat.size, Timestamp::from_micros(stat.modified_nanos / 1000)));
            }
        }
        Ok(blobs)
    }
}

fn holds(file: &Handle, digest: &Digest) -> bool {
    file.stat().and_then(|stat| content::hash(file, stat.size)).is_ok_and(|own| own == *digest)
}

#[async_trait]
impl BlobStore for FsBlobs {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let name = digest.to_string();
        let shard = self.open_shard(&name)?;
        let file = match if_present(shard.child_file(name.as_bytes())) {
            // Its writer may have died before syncing it, so it is synced like a new one.
            Ok(Some(file)) if holds(&file, digest) => file.touch().map(|()| file)?,
            Ok(None) => self.write(&shard, digest, content, false).await?,
            _ => self.write(&shard, digest, content, true).await?,
        };
        let mut unsynced = self.unsynced();
        unsynced.shards.insert(shard.path().into());
        Ok(unsynced.files.add(file)?)
    }

    async fn flush(&self) -> Result<()> {
        let Unsynced { files, shards } = &mut *self.unsynced();
        if !shards.is_empty() {
            for folder in shards.iter().chain([&self.folder()]) {
                files.add(Handle::folder(folder)?)?;
            }
            files.wait()?;
            shards.clear();
        }
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        let name = digest.to_string();
        let Some(file) = if_present(Handle::read_only(&self.shard(&name).join(&name)))? else { return Ok(None) };
        let size = file.stat()?.size;
        Ok(Some(content::stream(file, size)))
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let shards = if_present(Handle::folder(&self.folder()).and_then(|blobs| blobs.list()));
        let each = |found: Result<Vec<_>>| {
            found.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())
        };
        match shards {
            Ok(shards) => {
                futures::stream::iter(shards.into_iter().flatten().flat_map(move |name| each(self.list_shard(&name))))
                    .boxed()
            }
            Err(failure) => futures::stream::iter([Err(failure.into())]).boxed(),
        }
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        // A redacted blob must not come back after a power loss.
        let mut barrier = Barrier::default();
        for name in digests.iter().map(Digest::to_string) {
            if let Some(shard) = if_present(Handle::folder(&self.shard(&name)))?
                && if_present(shard.remove_file(name.as_bytes()))?.is_some()
            {
                barrier.add(shard)?;
            }
        }
        Ok(barrier.wait()?)
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        if access == Access::Capture {
            return self.patience.lock(&self.store, "blobs", Sharing::Shared);
        }
        let guard = self.patience.lock(&self.store, "blobs", Sharing::Exclusive)?;
        // No capture is running, so whatever is staged belongs to a dead one.
        if let Some(staging) = if_present(Handle::folder(&self.staging()))? {
            staging.list()?.iter().for_each(|name| _ = staging.remove_file(name));
        }
        Ok(guard)
    }
}
