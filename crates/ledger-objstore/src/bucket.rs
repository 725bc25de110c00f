//! A bucket's layout, and the calls that everything else is built from.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::Environment;
use ledger_core::memory::MemoryTree;
use ledger_core::{Error, Ledger, Result, Timestamp};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::{Deserialize, Serialize};

use crate::failure::{is_absent, request_error};
use crate::{BucketBlobs, BucketFailure, BucketFailureKind, BucketLog};

/// Requests under way at once.
pub(crate) const REQUESTS: usize = 32;
const FORMAT: u64 = 1;
/// A laptop that is offline needs its answer in seconds. Later requests may be large, and take longer.
const FIRST_ANSWER: Duration = Duration::from_secs(8);
/// How long a failed contact is remembered. It is well above the time that an attempt takes, so that a
/// command that needs many blobs waits for an unreachable bucket once.
const RETRY_PAUSE: Duration = Duration::from_secs(30);

type Open = dyn Fn() -> Result<Arc<dyn ObjectStore>> + Send + Sync;

/// An object store that holds, or will hold, the ledgers of some hosts.
#[derive(Clone)]
pub struct Bucket {
    open: Arc<Open>,
    store: Arc<OnceLock<Arc<dyn ObjectStore>>>,
    contact: Arc<futures::lock::Mutex<Contact>>,
    pub(crate) env: Arc<dyn Environment>,
}

/// How the last attempt to reach the bucket went.
#[derive(Clone, Default)]
enum Contact {
    #[default]
    NotTried,
    Made,
    Failed {
        failure: BucketFailure,
        ended: Timestamp,
    },
}

#[derive(Serialize, Deserialize)]
struct Format {
    format: u64,
    /// Tells this bucket from one that was emptied and set up again.
    #[serde(default)]
    id: String,
}

/// A host that has a stream in a bucket.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Host {
    /// Its id.
    pub name: String,
    /// When it last synced, by the bucket's clock.
    pub last_sync: Option<Timestamp>,
}

pub(crate) fn modified(object: &ObjectMeta) -> Timestamp {
    Timestamp::from_micros(object.last_modified.timestamp_micros())
}

impl Bucket {
    /// Uses all of `store`; wrap it in a `PrefixStore` to use a part.
    pub fn new(store: Arc<dyn ObjectStore>, env: Arc<dyn Environment>) -> Self {
        Self::lazy(move || Ok(store.clone()), env)
    }

    /// Calls `open` only once the bucket is needed.
    pub fn lazy(
        open: impl Fn() -> Result<Arc<dyn ObjectStore>> + Send + Sync + 'static,
        env: Arc<dyn Environment>,
    ) -> Self {
        Self { open: Arc::new(open), store: Arc::default(), contact: Arc::default(), env }
    }

    /// The blobs of all hosts.
    pub fn blobs(&self) -> BucketBlobs {
        BucketBlobs { bucket: self.clone() }
    }

    /// The stream that one host writes.
    pub fn host_log(&self, host: &str) -> BucketLog {
        BucketLog::new(self.clone(), Path::from_iter(["hosts", host, "log"]))
    }

    /// The stream that all hosts write.
    pub fn shared_log(&self) -> BucketLog {
        BucketLog::new(self.clone(), "shared/log".into())
    }

    /// A ledger on `log` and this bucket's blobs, with no roots.
    pub fn ledger(&self, log: BucketLog) -> Ledger {
        Ledger::new(Arc::new(self.blobs()), Arc::new(log), Arc::new(MemoryTree::default()), self.env.clone())
            .with_host("")
    }

    /// Every host, by name.
    pub async fn hosts(&self) -> Result<Vec<Host>> {
        self.reach().await?;
        let host = |name: String| async move {
            let seen = self.head(&seen_key(&name)).await?;
            Ok(Host { name, last_sync: seen.as_ref().map(modified) })
        };
        futures::stream::iter(self.folders("hosts").await?).map(host).buffered(REQUESTS).try_collect().await
    }

    /// Checks that the bucket can be written and honours put-if-absent, and sets it up if it is new.
    pub async fn probe(&self) -> Result<()> {
        self.id().await?;
        let key = Path::from(format!("probe/{:016x}", self.env.random()));
        let outcome =
            async { Ok::<_, Error>([self.create(&key, "1".into()).await?, self.create(&key, "2".into()).await?]) }
                .await?;
        self.delete(vec![key]).await?;
        let refusal = || {
            Error::Invalid(
                "this store ignores put-if-absent (If-None-Match), so two writers could overwrite each other".into(),
            )
        };
        (outcome == [true, false]).then_some(()).ok_or_else(refusal)
    }

    /// The bucket's id. A bucket of a newer format is refused, and a new one is set up.
    pub(crate) async fn id(&self) -> Result<String> {
        if let Some(format) = self.format().await? {
            return Ok(format.id);
        }
        let new = Format { format: FORMAT, id: format!("{:016x}", self.env.random()) };
        self.create(&"format.json".into(), serde_json::to_vec(&new).unwrap_or_default().into()).await?;
        Ok(self.format().await?.ok_or_else(|| Error::Changed("format.json".into()))?.id)
    }

    async fn format(&self) -> Result<Option<Format>> {
        self.store()?;
        let key = "format.json".into();
        let bytes = match tokio::runtime::Handle::try_current() {
            Ok(_) => tokio::time::timeout(FIRST_ANSWER, self.get(&key)).await.map_err(|_| {
                let message = format!("the endpoint is unreachable: no answer within {FIRST_ANSWER:?}");
                Error::backend("reach the bucket", BucketFailure::new(BucketFailureKind::Unreachable, message))
            })??,
            Err(_) => self.get(&key).await?,
        };
        let parse = |bytes: Bytes| {
            serde_json::from_slice::<Format>(&bytes)
                .map_err(|cause| Error::Damaged(format!("the bucket's format.json: {cause}")))
        };
        match bytes.map(parse).transpose()? {
            Some(Format { format: found, .. }) if found > FORMAT => {
                Err(Error::NewerFormat { what: "the bucket".into(), found, known: FORMAT })
            }
            format => {
                *self.contact.lock().await = Contact::Made;
                Ok(format)
            }
        }
    }

    /// Makes the first contact, unless that is done. A failure is remembered for 30 seconds, so that an
    /// unreachable bucket costs one wait and not one for each blob. After that it is tried again.
    pub async fn reach(&self) -> Result<()> {
        let contact = self.contact.lock().await.clone();
        match contact {
            Contact::Made => return Ok(()),
            Contact::Failed { failure, ended } if self.is_pausing_since(ended) => {
                return Err(Error::backend("use the bucket", failure));
            }
            Contact::NotTried | Contact::Failed { .. } => {}
        }
        if let Err(error) = self.format().await {
            let failure = BucketFailure::summarizing(&error);
            *self.contact.lock().await = Contact::Failed { failure, ended: self.env.now() };
            return Err(error);
        }
        Ok(())
    }

    /// A clock that has been set back ends the pause, which might otherwise last for years.
    fn is_pausing_since(&self, failed: Timestamp) -> bool {
        let now = self.env.now();
        failed <= now && now.minus(RETRY_PAUSE) < failed
    }

    pub(crate) fn store(&self) -> Result<&Arc<dyn ObjectStore>> {
        match self.store.get() {
            Some(store) => Ok(store),
            None => (self.open)().map(|store| self.store.get_or_init(|| store)),
        }
    }

    pub(crate) async fn get(&self, key: &Path) -> Result<Option<Bytes>> {
        let store = self.store()?;
        match async { store.get(key).await?.bytes().await }.await {
            Err(error) if is_absent(&error) => Ok(None),
            found => found.map(Some).map_err(|error| request_error("read", key, &error)),
        }
    }

    pub(crate) async fn head(&self, key: &Path) -> Result<Option<ObjectMeta>> {
        match self.store()?.head(key).await {
            Err(error) if is_absent(&error) => Ok(None),
            found => found.map(Some).map_err(|error| request_error("look for", key, &error)),
        }
    }

    pub(crate) async fn put(&self, key: &Path, content: Bytes) -> Result<()> {
        self.store()?.put(key, content.into()).await.map(drop).map_err(|error| request_error("write", key, &error))
    }

    /// Whether this call made the object. Use it only where that need not be certain.
    pub(crate) async fn create(&self, key: &Path, content: Bytes) -> Result<bool> {
        match self.store()?.put_opts(key, content.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            made => made.map(|_| true).map_err(|error| request_error("write", key, &error)),
        }
    }

    /// Whether there was something to copy.
    pub(crate) async fn copy(&self, from: &Path, to: &Path) -> Result<bool> {
        match self.store()?.copy(from, to).await {
            Err(error) if is_absent(&error) => Ok(false),
            copied => copied.map(|()| true).map_err(|error| request_error("copy", from, &error)),
        }
    }

    pub(crate) async fn delete(&self, keys: Vec<Path>) -> Result<()> {
        let Some(first) = keys.first().cloned() else { return Ok(()) };
        let mut results = self.store()?.delete_stream(futures::stream::iter(keys).map(Ok).boxed());
        while let Some(result) = results.next().await {
            result.map(drop).or_else(|error| {
                if is_absent(&error) { Ok(()) } else { Err(request_error("delete", &first, &error)) }
            })?;
        }
        Ok(())
    }

    /// In any order.
    pub(crate) fn list(
        &self,
        prefix: &Path,
        after: Option<&Path>,
    ) -> futures::stream::BoxStream<'static, Result<ObjectMeta>> {
        let objects = match (self.store(), after) {
            (Ok(store), Some(after)) => store.list_with_offset(Some(prefix), after),
            (Ok(store), None) => store.list(Some(prefix)),
            (Err(error), _) => return futures::stream::iter([Err(error)]).boxed(),
        };
        let prefix = prefix.clone();
        objects.map_err(move |error| request_error("list", &prefix, &error)).boxed()
    }

    /// The names just below `prefix`, sorted.
    pub(crate) async fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let prefix = Path::from(prefix);
        let listed = self
            .store()?
            .list_with_delimiter(Some(&prefix))
            .await
            .map_err(|error| request_error("list", &prefix, &error))?;
        let mut names: Vec<_> = listed.common_prefixes.iter().filter_map(Path::filename).map(String::from).collect();
        names.sort();
        Ok(names)
    }
}

pub(crate) fn seen_key(host: &str) -> Path {
    Path::from_iter(["hosts", host, "seen"])
}
