//! Parsed bundles in memory, unpacked ones on disk, and the store behind both.
//!
//! `<cache>/<id>` is the working folder. `.records/<id>/<hash of the location>` lists the files that
//! it must have, so a folder that is half there, or is another location's, is never a hit.

mod disk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use disk::{Disk, Stamp};
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{BlobStore, ByteStream, byte_stream};
use ledger_core::{Digest, Error, Result};
use ledger_objstore::Bucket;
use ledger_objstore::object_store::{self, ObjectStore, ObjectStoreExt};

use crate::bundle::Packed;
use crate::{Spec, check_name};

/// Where a packed bundle is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// A blob, as a [`Release`](crate::Release) names it. It is checked against its digest.
    Digest(Digest),
    /// Any key of the object store. One that ends in a SHA-256 is checked against that; any other is
    /// taken never to change.
    Key(String),
}

impl Location {
    fn digest(&self) -> Option<Digest> {
        match self {
            Self::Digest(digest) => Some(*digest),
            Self::Key(key) => key.rsplit('/').next()?.parse().ok(),
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Digest(digest) => write!(f, "sha256:{digest}"),
            Self::Key(key) => f.write_str(key),
        }
    }
}

/// A bundle that is ready to serve.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What it holds.
    pub spec: Spec,
    /// Its files. The path depends only on the id.
    pub folder: PathBuf,
}

/// How to load. By default `${VAR}` stays as it is written.
#[derive(Clone, Default)]
pub struct LoadOptions {
    variables: Option<BTreeMap<String, String>>,
}

impl LoadOptions {
    /// Gives this caller alone a spec that is [expanded](Spec::expanded) from `variables`.
    pub fn expand(variables: BTreeMap<String, String>) -> Self {
        Self { variables: Some(variables) }
    }

    fn apply(&self, loaded: &Arc<Loaded>) -> Result<Arc<Loaded>> {
        let Some(variables) = &self.variables else { return Ok(loaded.clone()) };
        Ok(Arc::new(Loaded { spec: loaded.spec.expanded(variables)?, folder: loaded.folder.clone() }))
    }
}

/// Holding it keeps other callers off its id.
type Slot = futures::lock::Mutex<Option<(Stamp, Arc<Loaded>)>>;

/// Serves bundles by id: from memory, else from disk, else from the store. Processes may share the folder.
///
/// Whatever misses memory blocks the thread while it hashes or unpacks.
pub struct BundleCache {
    disk: Disk,
    blobs: Arc<dyn BlobStore>,
    objects: Option<Arc<dyn ObjectStore>>,
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
}

impl BundleCache {
    /// A cache in `folder` for any [`Location`] in `store`, where blobs are `blobs/<sha256>`.
    pub fn new(folder: &Path, store: Arc<dyn ObjectStore>) -> Self {
        let blobs = Bucket::new(store.clone(), Arc::new(ledger_fs::SystemEnv)).blobs();
        Self { objects: Some(store), ..Self::on_blobs(folder, Arc::new(blobs)) }
    }

    /// A cache that finds only a [`Location::Digest`].
    pub fn on_blobs(folder: &Path, blobs: Arc<dyn BlobStore>) -> Self {
        Self { disk: Disk { folder: folder.into(), max_bytes: 2 << 30 }, blobs, objects: None, slots: Mutex::default() }
    }

    /// Evicts the least recently loaded bundles once their files take more. The default is 2 GiB.
    pub fn with_max_bytes(mut self, max_bytes: u64) -> Self {
        self.disk.max_bytes = max_bytes;
        self
    }

    fn slot(&self, id: &str) -> Result<Arc<Slot>> {
        check_name("an id", id)?;
        Ok(self.slots.lock().unwrap_or_else(PoisonError::into_inner).entry(id.into()).or_default().clone())
    }

    /// The bundle at `location`, served as `id`. If there is none, the error is [`Error::NotFound`].
    /// A sub-agent that breaks a rule is dropped, and named in [`Spec::warnings`].
    pub async fn load(&self, id: &str, location: &Location) -> Result<Arc<Loaded>> {
        self.load_with(id, location, &LoadOptions::default()).await
    }

    /// [`load`](Self::load), with options.
    pub async fn load_with(&self, id: &str, location: &Location, options: &LoadOptions) -> Result<Arc<Loaded>> {
        let slot = self.slot(id)?;
        let mut slot = slot.lock().await;
        // Another process may have evicted or replaced the folder.
        if let Some((_, loaded)) = slot.as_ref().filter(|(own, _)| self.disk.touch(id, location) == Some(*own)) {
            return options.apply(loaded);
        }
        if let Some((stamp, spec)) = self.disk.read(id, location) {
            let loaded = Arc::new(Loaded { spec, folder: self.disk.folder.join(id) });
            return options.apply(&slot.insert((stamp, loaded)).1);
        }
        self.install(&mut slot, id, location, self.fetch(location).await?, options).await
    }

    /// Serves `packed` as `id` from now on, as if it were at `location`; the store is not written.
    /// The folder changes in one step, and a bad bundle leaves the old one serving.
    pub async fn replace(&self, id: &str, location: &Location, packed: Bytes) -> Result<Arc<Loaded>> {
        self.replace_with(id, location, packed, &LoadOptions::default()).await
    }

    /// [`replace`](Self::replace), with options.
    pub async fn replace_with(
        &self,
        id: &str,
        location: &Location,
        packed: Bytes,
        options: &LoadOptions,
    ) -> Result<Arc<Loaded>> {
        let slot = self.slot(id)?;
        self.install(&mut *slot.lock().await, id, location, byte_stream(packed), options).await
    }

    /// Drops `id` from memory and disk, if it is there.
    pub async fn evict(&self, id: &str) -> Result<()> {
        let slot = self.slot(id)?;
        let mut slot = slot.lock().await;
        *slot = None;
        self.disk.evict(id)
    }

    async fn install(
        &self,
        slot: &mut Option<(Stamp, Arc<Loaded>)>,
        id: &str,
        location: &Location,
        content: ByteStream,
        options: &LoadOptions,
    ) -> Result<Arc<Loaded>> {
        let name = format!("the bundle {location}");
        let bundle = Packed::download(content, location.digest(), &name).await?.unpack(&name, true)?;
        let loaded = Arc::new(Loaded { spec: bundle.spec.clone(), folder: self.disk.folder.join(id) });
        let answer = options.apply(&loaded)?;
        *slot = self.disk.install(id, location, &bundle).await?.map(|stamp| (stamp, loaded));
        let is_wanted =
            |id: &String, slot: &mut Arc<Slot>| Arc::strong_count(slot) > 1 || self.disk.folder.join(id).exists();
        self.slots.lock().unwrap_or_else(PoisonError::into_inner).retain(is_wanted);
        Ok(answer)
    }

    async fn fetch(&self, location: &Location) -> Result<ByteStream> {
        let absent = || Error::NotFound { kind: "bundle", name: location.to_string(), candidates: Vec::new() };
        match (location, &self.objects) {
            (Location::Digest(digest), _) => self.blobs.get(digest).await?.ok_or_else(absent),
            (Location::Key(_), None) => Err(absent()),
            (Location::Key(key), Some(objects)) => {
                ledger_core::RelPath::new(key)?;
                let path = object_store::path::Path::parse(key).map_err(|cause| Error::Invalid(cause.to_string()))?;
                let doing = format!("read {key}");
                match objects.get(&path).await {
                    Ok(object) => Ok(object.into_stream().map_err(move |cause| Error::backend(&doing, cause)).boxed()),
                    Err(object_store::Error::NotFound { .. }) => Err(absent()),
                    Err(cause) => Err(Error::backend(doing, cause)),
                }
            }
        }
    }
}
