//! A bucket, and the first contact with it.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ledger_core::backend::{Cache, Environment};
use ledger_core::{Digest, Error, Ledger, Result, Timestamp};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore};
use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::connect::Connection;
use crate::failure::{BucketFailure, BucketFailureKind, is_denied};
use crate::keys::{self, FORMAT_FILE};
use crate::remembered::MemoryCache;
use crate::spool::Spool;
use crate::transport::Answered;

const FORMAT: u64 = 1;
/// A laptop that is offline needs its answer in seconds. Later requests may be large, and take longer.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a failed contact is remembered. It is well above the time that an attempt takes, so that a
/// command that needs many blobs waits for an unreachable bucket once.
const RETRY_PAUSE: Duration = Duration::from_secs(30);

/// An object store that holds, or will hold, the ledgers of some hosts.
#[derive(Clone)]
pub struct Bucket {
    pub(crate) client: Arc<Client>,
    pub(crate) env: Arc<dyn Environment>,
    contact: Arc<futures::lock::Mutex<Contact>>,
    /// What this machine has seen of the streams. Forgetting it lets a rewriting go unnoticed.
    pub(crate) memory: Arc<dyn Cache>,
    /// Copies that only save requests.
    pub(crate) cache: Arc<dyn Cache>,
    pub(crate) spool: Option<Arc<Spool>>,
    /// Whether what is fetched goes into the spool.
    pub(crate) fills_spool: bool,
    /// Its rules say which files a host would not have uploaded.
    secrets_of: Option<Ledger>,
}

/// The client is left out, since its own `Debug` may show credentials.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket").finish_non_exhaustive()
    }
}

/// How the last attempt to reach the bucket went.
#[derive(Clone, Default)]
enum Contact {
    #[default]
    NotTried,
    /// With the bucket's id, which is empty if it is not set up.
    Made(String),
    Failed {
        failure: BucketFailure,
        ended: Timestamp,
    },
}

#[derive(Serialize, Deserialize)]
struct FormatFile {
    format: u64,
    /// Tells this bucket from one that was emptied and set up again.
    #[serde(default)]
    id: String,
}

impl FormatFile {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let file: Self = serde_json::from_slice(bytes)
            .map_err(|cause| Error::Damaged(format!("the bucket's {FORMAT_FILE} is damaged: {cause}")))?;
        if file.format > FORMAT {
            return Err(Error::NewerFormat { what: "the bucket".into(), found: file.format, known: FORMAT });
        }
        Ok(file)
    }
}

impl Bucket {
    /// Uses all of `store`; wrap it in a `PrefixStore` to use a part.
    pub fn new(store: Arc<dyn ObjectStore>, env: Arc<dyn Environment>) -> Self {
        Self::lazy(move || Ok(store.clone()), env)
    }

    /// The bucket that `connection` names. Nothing is sent until it is used.
    pub fn connect(connection: &Connection, env: Arc<dyn Environment>) -> Result<Self> {
        Ok(Self::new(connection.open()?, env))
    }

    /// Calls `open` only once the bucket is needed.
    pub fn lazy(
        open: impl Fn() -> Result<Arc<dyn ObjectStore>> + Send + Sync + 'static,
        env: Arc<dyn Environment>,
    ) -> Self {
        Self {
            client: Arc::new(Client::new(Box::new(open))),
            env,
            contact: Arc::default(),
            memory: Arc::new(MemoryCache::default()),
            cache: Arc::new(MemoryCache::default()),
            spool: None,
            fills_spool: true,
            secrets_of: None,
        }
    }

    /// Keeps what it sees of the streams in `memory`, which should lose nothing, and copies in `cache`. Both belong to
    /// this bucket alone. Without them, it remembers for as long as it lives.
    #[doc(hidden)]
    pub fn with_memory(self, memory: Arc<dyn Cache>, cache: Arc<dyn Cache>) -> Self {
        Self { memory, cache, ..self }
    }

    /// The same bucket for one task. It and its clones fetch each blob once, and so do not see later changes to it.
    #[doc(hidden)]
    pub fn with_spool_unless_set(&self) -> Self {
        Self { spool: Some(self.spool.clone().unwrap_or_default()), ..self.clone() }
    }

    /// The same bucket, for finding out what it holds now.
    #[doc(hidden)]
    pub fn without_spool(&self) -> Self {
        Self { spool: None, ..self.clone() }
    }

    /// For reading all blobs in turn, where keeping them would only fill the disk.
    pub(crate) fn adding_nothing_to_spool(&self) -> Self {
        Self { fills_spool: false, ..self.clone() }
    }

    pub(crate) fn forget_fetched(&self, digest: &Digest) {
        if let Some(spool) = &self.spool {
            spool.forget(digest);
        }
    }

    /// Files that `local` takes for secrets are not expected to be in the bucket.
    #[doc(hidden)]
    pub fn with_secrets_of(self, local: &Ledger) -> Self {
        Self { secrets_of: Some(local.clone()), ..self }
    }

    pub(crate) fn with_secrets(&self, ledger: Ledger) -> Ledger {
        match &self.secrets_of {
            Some(local) => ledger.with_secrets_of(local),
            None => ledger,
        }
    }

    /// Checks that the bucket can be written and honours put-if-absent, and sets it up if it is new.
    pub async fn probe(&self) -> Result<()> {
        self.set_up().await?;
        let key = keys::probe(&self.random_id());
        let honours_the_condition = self.refuses_a_second_write(&key).await?;
        self.client.delete(vec![key]).await?;
        if honours_the_condition { Ok(()) } else { Err(ignores_the_condition()) }
    }

    /// Like [`probe`](Self::probe), with no more rights than `host` has. Returns false if these credentials can only read.
    #[doc(hidden)]
    pub async fn probe_as(&self, host: &str) -> Result<bool> {
        self.set_up_if_allowed().await?;
        let key = keys::probe(host);
        let honours_the_condition = match self.refuses_a_second_write(&key).await {
            Err(error) if is_denied(&error) => return Ok(false),
            outcome => outcome?,
        };
        match self.client.delete(vec![key]).await {
            Err(error) if !is_denied(&error) => Err(error),
            _ if honours_the_condition => Ok(true),
            _ => Err(ignores_the_condition()),
        }
    }

    /// The first write may find the object there, from an earlier probe or its own retry.
    async fn refuses_a_second_write(&self, key: &Path) -> Result<bool> {
        self.client.put_if_absent(key, "1".into()).await?;
        Ok(!self.client.put_if_absent(key, "2".into()).await?)
    }

    /// What tells this bucket from any other. It is empty until someone who may has set the bucket up.
    #[doc(hidden)]
    pub async fn id(&self) -> Result<String> {
        self.reach().await?;
        match &*self.contact.lock().await {
            Contact::Made(id) => Ok(id.clone()),
            Contact::NotTried | Contact::Failed { .. } => Err(Error::Changed(FORMAT_FILE.into())),
        }
    }

    /// A host's policy does not let it set the bucket up, and it works without that.
    #[doc(hidden)]
    pub async fn set_up_if_allowed(&self) -> Result<String> {
        if let Some(file) = self.read_format_file().await? {
            return Ok(file.id);
        }
        match self.write_format_file().await {
            Err(error) if is_denied(&error) => Ok(String::new()),
            id => id,
        }
    }

    /// Makes the first contact, unless that is done. A failure is remembered for 30 seconds, so that an
    /// unreachable bucket costs one wait and not one for each blob. After that it is tried again.
    pub async fn reach(&self) -> Result<()> {
        let contact = self.contact.lock().await.clone();
        match contact {
            Contact::Made(_) => return Ok(()),
            Contact::Failed { failure, ended } if self.is_pausing_since(ended) => {
                return Err(Error::backend("use the bucket", failure));
            }
            Contact::NotTried | Contact::Failed { .. } => {}
        }
        if let Err(error) = self.read_format_file().await {
            let failure = BucketFailure::summarizing(&error);
            tracing::warn!(kind = ?failure.kind(), pause = ?RETRY_PAUSE, "could not reach the bucket");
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

    /// Sets the bucket up if it is new, and returns its id. A bucket of a newer format is refused.
    pub(crate) async fn set_up(&self) -> Result<String> {
        if let Some(file) = self.read_format_file().await? {
            return Ok(file.id);
        }
        self.write_format_file().await
    }

    async fn write_format_file(&self) -> Result<String> {
        let new = FormatFile { format: FORMAT, id: self.random_id() };
        self.client.put_if_absent(&FORMAT_FILE.into(), serde_json::to_vec(&new).unwrap_or_default().into()).await?;
        // Another host may have been quicker, and then its id counts.
        let file = self.read_format_file().await?.ok_or_else(|| Error::Changed(FORMAT_FILE.into()))?;
        Ok(file.id)
    }

    /// `None` for a new bucket. Success counts as contact.
    async fn read_format_file(&self) -> Result<Option<FormatFile>> {
        let file = match self.get_promptly(FORMAT_FILE).await? {
            Some(bytes) => Some(FormatFile::parse(&bytes)?),
            None => None,
        };
        *self.contact.lock().await = Contact::Made(file.as_ref().map(|file| file.id.clone()).unwrap_or_default());
        Ok(file)
    }

    async fn get_promptly(&self, key: &str) -> Result<Option<Bytes>> {
        // Opening the store may be what enters a runtime, so it comes before the question whether there is one.
        self.client.store()?;
        let key = key.into();
        let answered = Answered::default();
        let mut options = GetOptions::default();
        options.extensions.insert(answered.clone());
        let mut request = pin!(self.client.get_with(&key, options));
        if tokio::runtime::Handle::try_current().is_err() {
            return request.await;
        }
        match tokio::time::timeout(FIRST_ANSWER_TIMEOUT, &mut request).await {
            Ok(answer) => answer,
            // The server is there, and has asked for patience.
            Err(_) if answered.get() => request.await,
            Err(_) => {
                let message = format!("the endpoint is unreachable: no answer within {FIRST_ANSWER_TIMEOUT:?}");
                Err(Error::backend("reach the bucket", BucketFailure::new(BucketFailureKind::Unreachable, message)))
            }
        }
    }

    pub(crate) fn random_id(&self) -> String {
        format!("{:016x}", self.env.random())
    }
}

fn ignores_the_condition() -> Error {
    Error::Invalid("this store ignores put-if-absent (If-None-Match), so two writers could overwrite each other".into())
}
