//! Parsed bundles in memory, unpacked ones on disk, and the store behind both.

mod disk;
mod location;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::{BlobStore, ByteStream, byte_stream};
use ledger_core::{Error, RelPath, Result};
use ledger_objstore::Bucket;
use ledger_objstore::object_store::{self, ObjectStore, ObjectStoreExt};

use self::disk::{CacheFolder, InventoryId};
pub use self::location::Location;
use crate::name::check_name;
use crate::packed::Packed;
use crate::spec::{InvalidSubAgents, Spec};

const DEFAULT_MAX_BYTES: u64 = 2 << 30;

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

/// The variables are left out, since they hold credentials.
impl fmt::Debug for LoadOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadOptions").field("expands", &self.variables.is_some()).finish_non_exhaustive()
    }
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

/// A parsed bundle, which is good for as long as the folder on disk has this inventory.
struct InMemory {
    inventory: InventoryId,
    loaded: Arc<Loaded>,
}

/// What is in memory for one id. Holding its lock keeps other callers off that id.
type Slot = futures::lock::Mutex<Option<InMemory>>;

/// Serves bundles by id: from memory, else from disk, else from the store. Processes may share the folder.
///
/// Whatever misses memory blocks the thread while it hashes or unpacks.
pub struct BundleCache {
    disk: CacheFolder,
    blobs: Arc<dyn BlobStore>,
    objects: Option<Arc<dyn ObjectStore>>,
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
}

impl fmt::Debug for BundleCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BundleCache").field("disk", &self.disk).finish_non_exhaustive()
    }
}

impl BundleCache {
    /// A cache in `folder` for any [`Location`] in `store`, where blobs are `blobs/<sha256>`.
    pub fn new(folder: &Path, store: Arc<dyn ObjectStore>) -> Self {
        let blobs = Bucket::new(store.clone(), Arc::new(ledger_fs::SystemEnv)).blobs();
        Self { objects: Some(store), ..Self::on_blobs(folder, Arc::new(blobs)) }
    }

    /// A cache that finds only a [`Location::Digest`].
    pub fn on_blobs(folder: &Path, blobs: Arc<dyn BlobStore>) -> Self {
        let disk = CacheFolder { path: folder.into(), max_bytes: DEFAULT_MAX_BYTES };
        Self { disk, blobs, objects: None, slots: Mutex::default() }
    }

    /// Evicts the least recently loaded bundles once their files take more. The default is 2 GiB.
    pub fn with_max_bytes(mut self, max_bytes: u64) -> Self {
        self.disk.max_bytes = max_bytes;
        self
    }

    fn slots(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Slot>>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn slot(&self, id: &str) -> Result<Arc<Slot>> {
        check_name("an id", id)?;
        Ok(self.slots().entry(id.into()).or_default().clone())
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
        if let Some(in_memory) = &*slot
            && self.disk.touch(id, location) == Some(in_memory.inventory)
        {
            return options.apply(&in_memory.loaded);
        }
        if let Some((inventory, spec)) = self.disk.read(id, location) {
            tracing::debug!(id, %location, "found a bundle in the cache's folder");
            let loaded = Arc::new(Loaded { spec, folder: self.disk.working_folder(id) });
            *slot = Some(InMemory { inventory, loaded: loaded.clone() });
            return options.apply(&loaded);
        }
        tracing::debug!(id, %location, "fetching a bundle");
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
        slot: &mut Option<InMemory>,
        id: &str,
        location: &Location,
        content: ByteStream,
        options: &LoadOptions,
    ) -> Result<Arc<Loaded>> {
        let name = format!("the bundle {location}");
        let packed = Packed::download(content, location.digest(), &name).await?;
        let bundle = packed.unpack(&name, InvalidSubAgents::Drop)?;
        let loaded = Arc::new(Loaded { spec: bundle.spec.clone(), folder: self.disk.working_folder(id) });
        // A variable that is not set must fail the call before the old bundle is replaced.
        let for_caller = options.apply(&loaded)?;
        let inventory = self.disk.install(id, location, &bundle).await?;
        *slot = inventory.map(|inventory| InMemory { inventory, loaded });
        self.forget_evicted();
        Ok(for_caller)
    }

    /// Frees the memory of bundles whose folders are gone, unless a caller is at work on them.
    fn forget_evicted(&self) {
        self.slots().retain(|id, slot| Arc::strong_count(slot) > 1 || self.disk.working_folder(id).exists());
    }

    async fn fetch(&self, location: &Location) -> Result<ByteStream> {
        let content = match location {
            Location::Digest(digest) => self.blobs.get(digest).await?,
            Location::Key(key) => self.fetch_object(key).await?,
        };
        content.ok_or_else(|| Error::NotFound { kind: "bundle", name: location.to_string(), candidates: Vec::new() })
    }

    async fn fetch_object(&self, key: &str) -> Result<Option<ByteStream>> {
        let Some(objects) = &self.objects else { return Ok(None) };
        // This refuses a key that is absolute or holds `..`.
        RelPath::new(key)?;
        let path = object_store::path::Path::parse(key).map_err(|cause| Error::Invalid(cause.to_string()))?;
        let doing = format!("read {key}");
        match objects.get(&path).await {
            Ok(object) => Ok(Some(object.into_stream().map_err(move |cause| Error::backend(&doing, cause)).boxed())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(Error::backend(doing, cause)),
        }
    }
}
