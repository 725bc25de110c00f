//! A bucket, and the first contact with it.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use ledger_core::backend::Environment;
use ledger_core::{Error, Result, Timestamp};
use object_store::{GetOptions, ObjectStore};
use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::connect::Connection;
use crate::failure::{BucketFailure, BucketFailureKind};
use crate::keys::{self, FORMAT_FILE};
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
    Made,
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
            .map_err(|cause| Error::Damaged(format!("the bucket's {FORMAT_FILE}: {cause}")))?;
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
        Self { client: Arc::new(Client::new(Box::new(open))), env, contact: Arc::default() }
    }

    /// Checks that the bucket can be written and honours put-if-absent, and sets it up if it is new.
    pub async fn probe(&self) -> Result<()> {
        self.set_up().await?;
        let key = keys::probe(&self.random_id());
        let first_was_stored = self.client.put_if_absent(&key, "1".into()).await?;
        let second_was_stored = self.client.put_if_absent(&key, "2".into()).await?;
        self.client.delete(vec![key]).await?;
        if !first_was_stored || second_was_stored {
            return Err(Error::Invalid(
                "this store ignores put-if-absent (If-None-Match), so two writers could overwrite each other".into(),
            ));
        }
        Ok(())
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
        *self.contact.lock().await = Contact::Made;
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
