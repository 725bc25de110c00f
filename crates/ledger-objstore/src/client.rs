//! Single requests to an object store, with errors in plain words and a missing object as `None`.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::{Error, Result, Timestamp};
use object_store::path::Path;
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

use crate::failure::{is_absent, request_error};
use crate::listing::Stamp;

/// The most objects that S3 lists for one request.
pub(crate) const PAGE: usize = 1000;
/// Requests under way at once.
pub(crate) const CONCURRENT_REQUESTS: usize = 32;

type OpenStore = dyn Fn() -> Result<Arc<dyn ObjectStore>> + Send + Sync;

/// An object store that is opened at the first request.
pub(crate) struct Client {
    open: Box<OpenStore>,
    store: OnceLock<Arc<dyn ObjectStore>>,
}

/// When an object was written, by the bucket's clock.
pub(crate) fn written_at(object: &ObjectMeta) -> Timestamp {
    Timestamp::from_micros(object.last_modified.timestamp_micros())
}

impl Client {
    pub(crate) fn new(open: Box<OpenStore>) -> Self {
        Self { open, store: OnceLock::new() }
    }

    pub(crate) fn store(&self) -> Result<&Arc<dyn ObjectStore>> {
        if let Some(store) = self.store.get() {
            return Ok(store);
        }
        let opened = (self.open)()?;
        Ok(self.store.get_or_init(|| opened))
    }

    /// The store, for one request, which this reports as an event.
    pub(crate) fn store_for(&self, verb: &str, key: &Path) -> Result<&Arc<dyn ObjectStore>> {
        tracing::trace!(verb, object = %key, "bucket request");
        self.store()
    }

    /// Starts to read an object.
    pub(crate) async fn open(&self, key: &Path) -> Result<Option<GetResult>> {
        if_present("read", key, self.store_for("read", key)?.get(key).await)
    }

    pub(crate) async fn get(&self, key: &Path) -> Result<Option<Bytes>> {
        self.get_with(key, GetOptions::default()).await
    }

    pub(crate) async fn get_with(&self, key: &Path, options: GetOptions) -> Result<Option<Bytes>> {
        let opened = self.store_for("read", key)?.get_opts(key, options).await;
        let Some(object) = if_present("read", key, opened)? else { return Ok(None) };
        if_present("read", key, object.bytes().await)
    }

    /// For an object that anyone may have written. A larger one is damage, and is not downloaded.
    pub(crate) async fn get_at_most(&self, key: &Path, bytes: u64) -> Result<Option<Bytes>> {
        let Some(object) = self.open(key).await? else { return Ok(None) };
        if object.meta.size > bytes {
            return Err(Error::Damaged(format!("{key} is over the limit of {} MiB", bytes >> 20)));
        }
        if_present("read", key, object.bytes().await)
    }

    pub(crate) async fn head(&self, key: &Path) -> Result<Option<ObjectMeta>> {
        if_present("look for", key, self.store_for("look for", key)?.head(key).await)
    }

    pub(crate) async fn put(&self, key: &Path, content: Bytes) -> Result<()> {
        self.put_stamped(key, content).await.map(drop)
    }

    /// Returns what a listing will say of the object.
    pub(crate) async fn put_stamped(&self, key: &Path, content: Bytes) -> Result<Stamp> {
        let size = content.len() as u64;
        match self.store_for("write", key)?.put(key, content.into()).await {
            Ok(written) => Ok(Stamp::new(size, written.e_tag.as_deref())),
            Err(error) => Err(request_error("write", key, &error)),
        }
    }

    /// Whether this call made the object. A retry can meet its own first attempt, so `false` is not certain.
    pub(crate) async fn put_if_absent(&self, key: &Path, content: Bytes) -> Result<bool> {
        match self.store_for("create", key)?.put_opts(key, content.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(request_error("write", key, &error)),
        }
    }

    /// Whether there was something to copy.
    pub(crate) async fn copy(&self, from: &Path, to: &Path) -> Result<bool> {
        let copied = if_present("copy", from, self.store_for("copy", from)?.copy(from, to).await)?;
        Ok(copied.is_some())
    }

    /// Objects that are gone already are no error. An error names the first key, since keys go in batches.
    pub(crate) async fn delete(&self, keys: Vec<Path>) -> Result<()> {
        let Some(first) = keys.first().cloned() else { return Ok(()) };
        let mut results = self.store_for("delete", &first)?.delete_stream(stream::iter(keys).map(Ok).boxed());
        while let Some(result) = results.next().await {
            if_present("delete", &first, result)?;
        }
        Ok(())
    }

    /// The objects below `prefix` whose keys sort `after` the given one, in any order.
    pub(crate) fn list(&self, prefix: &Path, after: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let store = match self.store_for("list", prefix) {
            Ok(store) => store,
            Err(error) => return stream::iter([Err(error)]).boxed(),
        };
        let objects = match after {
            Some(after) => store.list_with_offset(Some(prefix), after),
            None => store.list(Some(prefix)),
        };
        let prefix = prefix.clone();
        objects.map_err(move |error| request_error("list", &prefix, &error)).boxed()
    }

    /// Like [`list`](Self::list), and stops after `most` objects. Also returns whether there may be more.
    ///
    /// Only a sorted listing can be taken up again at its last key, so any other is read to its end.
    pub(crate) async fn list_up_to(
        &self,
        prefix: &Path,
        after: Option<&Path>,
        most: usize,
    ) -> Result<(Vec<ObjectMeta>, bool)> {
        let mut listing = self.list(prefix, after);
        let mut objects: Vec<_> = listing.by_ref().take(most).try_collect().await?;
        if objects.len() < most {
            return Ok((objects, false));
        }
        if objects.is_sorted_by_key(|object| object.location.to_string()) {
            return Ok((objects, true));
        }
        objects.extend(listing.try_collect::<Vec<_>>().await?);
        Ok((objects, false))
    }

    /// The names of the folders just below `prefix`, sorted.
    pub(crate) async fn folders(&self, prefix: &str) -> Result<Vec<String>> {
        let prefix = Path::from(prefix);
        let listed = self.store_for("list", &prefix)?.list_with_delimiter(Some(&prefix)).await;
        let listed = listed.map_err(|error| request_error("list", &prefix, &error))?;
        let mut names: Vec<_> = listed.common_prefixes.iter().filter_map(Path::filename).map(String::from).collect();
        names.sort();
        Ok(names)
    }
}

fn if_present<T>(verb: &str, key: &Path, result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(request_error(verb, key, &error)),
    }
}
