//! What lies between the S3 client and the network.
//!
//! The client has one limit for all its retries. But a laptop that is offline needs its answer in seconds, while a
//! server that says "slow down" needs far longer. So the client's limit is short, and this layer waits for a busy server.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::Method;
use reqwest::header::{HeaderValue, IF_NONE_MATCH, RETRY_AFTER};

/// How long one request is repeated for a server that has answered before.
const PATIENCE: Duration = Duration::from_secs(60);
/// The same for one that has only ever dropped the connection. It may be no S3 server at all.
const PATIENCE_WITH_A_STRANGER: Duration = Duration::from_secs(4);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const BUSY_STATUSES: [u16; 5] = [429, 500, 502, 503, 504];

/// Put this among a request's extensions to learn, while it is being repeated, whether the server has answered.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answered(Arc<AtomicBool>);

impl Answered {
    pub(crate) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Put this among the extensions of an upload in parts, and it replaces no object. The client has no option for that.
#[derive(Clone, Debug)]
pub(crate) struct OnlyIfAbsent;

#[derive(Debug)]
pub(crate) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let network = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Transport {
            network,
            has_answered: AtomicBool::new(false),
            only_if_absent: Mutex::default(),
        }))
    }
}

#[derive(Debug)]
struct Transport {
    network: HttpClient,
    has_answered: AtomicBool,
    /// The paths of the uploads that were begun with [`OnlyIfAbsent`].
    only_if_absent: Mutex<BTreeSet<String>>,
}

#[async_trait]
impl HttpService for Transport {
    /// Every request may be sent twice: a write either has a condition or stores the same bytes again.
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.add_condition_to_upload(&mut request);
        let mut waited = Duration::ZERO;
        let mut backoff = FIRST_PAUSE;
        loop {
            let outcome = self.network.execute(request.clone()).await;
            let pause = match &outcome {
                Ok(response) => {
                    self.note_answer(&request);
                    if !BUSY_STATUSES.contains(&response.status().as_u16()) {
                        return outcome;
                    }
                    backoff.max(pause_asked_for(response))
                }
                Err(error) if matches!(error.kind(), HttpErrorKind::Interrupted | HttpErrorKind::Request) => backoff,
                Err(_) => return outcome,
            };
            waited = waited.saturating_add(pause);
            if waited > if self.has_answered.load(Relaxed) { PATIENCE } else { PATIENCE_WITH_A_STRANGER } {
                return outcome;
            }
            drop(outcome);
            tracing::debug!(?pause, "the server is busy or dropped the connection, so the request is repeated");
            tokio::time::sleep(pause).await;
            backoff = (backoff * 2).min(LONGEST_PAUSE);
        }
    }
}

impl Transport {
    fn note_answer(&self, request: &HttpRequest) {
        self.has_answered.store(true, Relaxed);
        if let Some(Answered(flag)) = request.extensions().get() {
            flag.store(true, Relaxed);
        }
    }

    /// An upload in parts begins with `POST ?uploads`, and the condition belongs on the `POST ?uploadId=` that ends it.
    fn add_condition_to_upload(&self, request: &mut HttpRequest) {
        if request.method() != Method::POST {
            return;
        }
        let mut paths = self.only_if_absent.lock().unwrap_or_else(PoisonError::into_inner);
        let path = request.uri().path().to_owned();
        if request.extensions().get::<OnlyIfAbsent>().is_some() {
            paths.insert(path);
        } else if !request.uri().query().is_some_and(|query| query.starts_with("uploadId=")) {
            paths.remove(&path);
        } else if paths.contains(&path) {
            request.headers_mut().insert(IF_NONE_MATCH, HeaderValue::from_static("*"));
        }
    }
}

fn pause_asked_for(response: &HttpResponse) -> Duration {
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Duration::from_secs(seconds.unwrap_or(0))
}
