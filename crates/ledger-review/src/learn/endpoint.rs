//! A model behind HTTP.

use std::fmt;
use std::time::{Duration, Instant, SystemTime};

use ledger_core::{Error, Result};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Embedder, MOST_REPLY_BYTES, Model, quote_start_of};
use crate::check::files::items;

const EMBEDDINGS_AT_ONCE: usize = 32;
const MOST_TRIES: u32 = 4;
/// It doubles with each try, where the server does not say how long to wait.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// An OpenAI-compatible server, for replies or for embeddings.
///
/// A request that is answered with 408, 409, 429 or 5xx is tried up to four times. The pause between two tries is what
/// `Retry-After` asks for. If that is longer than the timeout, the request fails at once.
pub struct Endpoint {
    base_url: String,
    model: String,
    key: Option<String>,
    timeout: Duration,
}

/// The key is left out, and so is the URL, which may hold one.
impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("model", &self.model).field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

impl Endpoint {
    /// `url` is the base, such as `http://127.0.0.1:8080/v1`, or the address of one of its routes.
    pub fn new(url: &str, model: &str, timeout: Duration) -> Self {
        let base = url.trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/embeddings");
        // The first two slashes are those of `://`.
        let has_path = base.matches('/').count() > 2;
        let base_url = if has_path { base.into() } else { format!("{base}/v1") };
        Self { base_url, model: model.into(), key: None, timeout }
    }

    /// Sends this bearer token.
    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sends `body` to a route, and returns what `extract` finds in the answer. That fails with a reason.
    fn post<T>(&self, route: &str, body: &Value, extract: impl FnOnce(&Value) -> Result<T, String>) -> Result<T> {
        let url = format!("{}/{route}", self.base_url);
        let failed = |cause: String| Error::backend(format!("ask the model at {url}"), cause);
        tracing::debug!(model = self.model, route, "asking a model");
        let start = Instant::now();
        let answer = self.send_blocking(&url, body);
        tracing::debug!(model = self.model, route, took = ?start.elapsed(), succeeded = answer.is_ok(), "asked a model");
        let answer = answer.map_err(|error| failed(root_cause(&*error)))?;
        // Gateways answer 200 before they know how the request ends.
        if let Some(error) =
            [&answer["error"], &answer["choices"][0]["error"]].into_iter().find(|error| is_an_error(error))
        {
            let said = error["message"].as_str().map_or_else(|| error.to_string(), String::from);
            return Err(failed(format!("it answered 200, but with an error: {}", self.quote(said.as_bytes()))));
        }
        extract(&answer).map_err(failed)
    }

    /// A server may quote the key that it refuses.
    fn quote(&self, said: &[u8]) -> String {
        let mut said = String::from_utf8_lossy(said).into_owned();
        if let Some(key) = &self.key {
            said = said.replace(key, "[REDACTED]");
        }
        quote_start_of(said.as_bytes())
    }

    /// Sends from a thread of its own, so that the caller needs no runtime and may be in one.
    fn send_blocking(&self, url: &str, body: &Value) -> Result<Value, AnyError> {
        let send = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(self.send(url, body))
        };
        std::thread::scope(|scope| scope.spawn(send).join()).unwrap_or_else(|_panic| Err("the client failed".into()))
    }

    async fn send(&self, url: &str, body: &Value) -> Result<Value, AnyError> {
        let client = self.client_for(url)?;
        let mut tries = 0;
        loop {
            let Answer { status, retry_after, body } = self.send_once(&client, url, body).await?;
            tries += 1;
            if status.is_success() {
                return serde_json::from_slice(&body)
                    .map_err(|cause| format!("its answer is not JSON: {cause}").into());
            }
            let pause = retry_after.unwrap_or(FIRST_PAUSE * (1 << (tries - 1)));
            let remark = if !may_pass(status) {
                String::new()
            } else if tries == MOST_TRIES {
                format!(" at the last of {MOST_TRIES} tries")
            } else if pause > self.timeout {
                format!(", and asks for a wait of {} s, which is over the timeout", pause.as_secs())
            } else {
                tracing::debug!(%status, ?pause, "waiting to ask a model again");
                tokio::time::sleep(pause).await;
                continue;
            };
            return Err(format!("it answered {status}{remark}: {}", self.quote(&body)).into());
        }
    }

    async fn send_once(&self, client: &reqwest::Client, url: &str, body: &Value) -> Result<Answer, AnyError> {
        let mut request = client.post(url).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let mut response = request.body(body.to_string()).send().await?;
        let mut body = Vec::new();
        while let Some(piece) = response.chunk().await? {
            if body.len() > MOST_REPLY_BYTES {
                break;
            }
            body.extend_from_slice(&piece);
        }
        Ok(Answer { status: response.status(), retry_after: retry_after(response.headers()), body })
    }

    /// A client that follows no redirect, and reaches this machine without a proxy, so that the prompt goes only where it is sent.
    fn client_for(&self, url: &str) -> Result<reqwest::Client, AnyError> {
        // This fails only if the program has chosen a provider already.
        #[allow(deprecated, reason = "the same provider as for S3")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder().timeout(self.timeout).redirect(reqwest::redirect::Policy::none());
        if matches!(reqwest::Url::parse(url)?.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(builder.build()?)
    }
}

struct Answer {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

/// Whether the same request may succeed later.
fn may_pass(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 409 | 429) || status.is_server_error()
}

/// The header has a number of seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default()),
    }
}

fn is_an_error(error: &Value) -> bool {
    error.as_object().is_some_and(|fields| !fields.is_empty()) || error.as_str().is_some_and(|text| !text.is_empty())
}

/// The text of the innermost source, such as "Connection refused". The outer ones only say that a request failed.
fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

impl Model for Endpoint {
    fn complete(&self, instructions: &str, input: &str) -> Result<String> {
        let messages = json!([{"role": "system", "content": instructions}, {"role": "user", "content": input}]);
        let body = json!({"model": self.model, "messages": messages});
        self.post("chat/completions", &body, |answer| reply_in(&answer["choices"][0]))
    }
}

const NOT_IN_THE_FORMAT: &str = "its answer is not in the OpenAI format";

/// The text of a whole reply. The error says what the choice is instead.
fn reply_in(choice: &Value) -> Result<String, String> {
    let message = &choice["message"];
    let parts = items(&message["content"]);
    let mut refusals = [message].into_iter().chain(parts).filter_map(|part| part["refusal"].as_str());
    if let Some(refusal) = refusals.find(|refusal| !refusal.trim().is_empty()) {
        return Err(format!("the model refused: {}", quote_start_of(refusal.as_bytes())));
    }
    match choice["finish_reason"].as_str() {
        Some("length") => return Err("its reply was cut off at the model's limit".into()),
        Some("content_filter") => return Err("its reply was withheld by a content filter".into()),
        Some("error") => return Err("it answered 200, but its reply ended in an error".into()),
        _ if !message.is_object() => return Err(NOT_IN_THE_FORMAT.into()),
        _ => {}
    }
    // Other parts hold the model's reasoning.
    let is_text = |part: &&Value| matches!(part["type"].as_str(), None | Some("text" | "output_text"));
    let texts = parts.iter().filter(is_text).filter_map(|part| part["text"].as_str().or(part.as_str()));
    Ok(message["content"].as_str().map_or_else(|| texts.collect(), String::from))
}

impl Embedder for Endpoint {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f64>>> {
        let mut vectors = Vec::new();
        for batch in texts.chunks(EMBEDDINGS_AT_ONCE) {
            let body = json!({"model": self.model, "input": batch});
            vectors.extend(
                self.post("embeddings", &body, |answer| {
                    vectors_in(answer, batch.len()).ok_or(NOT_IN_THE_FORMAT.into())
                })?,
            );
        }
        Ok(vectors)
    }
}

/// The vectors in the order of the texts, if there are as many as `expected`.
fn vectors_in(answer: &Value, expected: usize) -> Option<Vec<Vec<f64>>> {
    let mut items: Vec<_> = answer["data"].as_array()?.iter().collect();
    if items.len() != expected {
        return None;
    }
    items.sort_by_key(|item| item["index"].as_u64());
    items.into_iter().map(|item| Vec::deserialize(&item["embedding"]).ok()).collect()
}
