//! An object store with a clock of its own, in which every call can pause, fail or lose its reply.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::Environment;
use ledger_core::memory::ManualClock;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Clone, Debug)]
pub(crate) struct Faulty {
    pub(crate) inner: Arc<InMemory>,
    clock: Arc<ManualClock>,
    written: Arc<Mutex<BTreeMap<Path, i64>>>,
    /// The dice, and in how many calls one goes wrong.
    pub(crate) odds: Arc<Mutex<(fastrand::Rng, u32)>>,
}

impl std::fmt::Display for Faulty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("faulty")
    }
}

pub(crate) async fn pause() {
    let mut paused = false;
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

impl Faulty {
    pub(crate) fn new(clock: Arc<ManualClock>, seed: u64, odds: u32) -> Self {
        Self {
            inner: Arc::default(),
            clock,
            written: Arc::default(),
            odds: Arc::new(Mutex::new((fastrand::Rng::with_seed(seed), odds))),
        }
    }

    fn strikes(&self) -> bool {
        let (dice, odds) = &mut *self.odds.lock().unwrap();
        *odds > 0 && dice.u32(0..*odds) == 0
    }

    /// The call may fail before it is applied, or after.
    async fn call<T>(&self, written: Option<&Path>, apply: impl Future<Output = Result<T>>) -> Result<T> {
        let broken = || Error::Generic { store: "faulty", source: "injected".into() };
        pause().await;
        if self.strikes() {
            return Err(broken());
        }
        let outcome = apply.await;
        if let Some(key) = written.filter(|_| outcome.is_ok()) {
            self.written.lock().unwrap().insert(key.clone(), self.clock.now().as_micros());
        }
        pause().await;
        if self.strikes() { Err(broken()) } else { outcome }
    }

    fn dated(&self, mut object: ObjectMeta) -> ObjectMeta {
        let written = self.written.lock().unwrap().get(&object.location).copied();
        object.last_modified = chrono::DateTime::from_timestamp_micros(written.unwrap_or(0)).unwrap();
        object
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, key: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let conflict = || Error::AlreadyExists { path: key.to_string(), source: "409".into() };
        let creating = options.mode == PutMode::Create;
        if creating && self.strikes() {
            return Err(conflict());
        }
        let outcome = self.call(Some(key), self.inner.put_opts(key, payload, options)).await;
        // The client's own retry has met its first attempt.
        if creating && self.strikes() { Err(conflict()) } else { outcome }
    }

    async fn put_multipart_opts(&self, key: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(key, options).await
    }

    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        let get = async {
            self.inner
                .get_opts(key, options)
                .await
                .map(|object| GetResult { meta: self.dated(object.meta.clone()), ..object })
        };
        self.call(None, get).await
    }

    fn delete_stream(&self, keys: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |key: Path| {
            let this = this.clone();
            async move { this.call(None, this.inner.delete(&key)).await.map(|()| key) }
        };
        keys.and_then(delete).boxed()
    }

    /// Backwards, since no order is promised.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, prefix) = (self.clone(), prefix.cloned());
        let all = async move {
            let list = async {
                this.inner.list(prefix.as_ref()).map_ok(|object| this.dated(object)).try_collect::<Vec<_>>().await
            };
            this.call(None, list).await.map(|objects| futures::stream::iter(objects.into_iter().rev().map(Ok)))
        };
        futures::stream::once(all).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(None, self.inner.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(Some(to), self.inner.copy_opts(from, to, options)).await
    }
}
