//! A model behind HTTP.

use std::fmt;
use std::time::{Duration, Instant};

use ledger_core::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Embedder, MOST_REPLY_BYTES, Model, quote_start_of};

const EMBEDDINGS_AT_ONCE: usize = 32;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// An OpenAI-compatible server, for replies or for embeddings.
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

    /// Sends `body` to a route, and returns what `extract` finds in the answer.
    fn post<T>(&self, route: &str, body: &Value, extract: impl FnOnce(&Value) -> Option<T>) -> Result<T> {
        let url = format!("{}/{route}", self.base_url);
        let failed = |cause: String| Error::backend(format!("ask the model at {url}"), cause);
        tracing::debug!(model = self.model, route, "asking a model");
        let start = Instant::now();
        let answer = self.send_blocking(&url, body);
        tracing::debug!(model = self.model, route, took = ?start.elapsed(), succeeded = answer.is_ok(), "asked a model");
        let answer = answer.map_err(|error| failed(root_cause(&*error)))?;
        extract(&answer).ok_or_else(|| failed("its answer is not in the OpenAI format".into()))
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
        let mut request = self.client_for(url)?.post(url).header("content-type", "application/json");
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let mut response = request.body(body.to_string()).send().await?;
        let mut answer = Vec::new();
        while let Some(piece) = response.chunk().await? {
            if answer.len() > MOST_REPLY_BYTES {
                break;
            }
            answer.extend_from_slice(&piece);
        }
        if !response.status().is_success() {
            // A server may quote the key that it refuses.
            let mut said = String::from_utf8_lossy(&answer).into_owned();
            if let Some(key) = &self.key {
                said = said.replace(key, "[REDACTED]");
            }
            return Err(format!("it answered {}: {}", response.status(), quote_start_of(said.as_bytes())).into());
        }
        serde_json::from_slice(&answer).map_err(|cause| format!("its answer is not JSON: {cause}").into())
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
        let (text, was_cut_off) = self.post("chat/completions", &body, |answer| {
            let choice = answer.pointer("/choices/0")?;
            Some((choice["message"]["content"].as_str()?.to_owned(), choice["finish_reason"] == "length"))
        })?;
        if was_cut_off {
            return Err(Error::backend("use the model's reply", "it was cut off at the model's limit"));
        }
        Ok(text)
    }
}

impl Embedder for Endpoint {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f64>>> {
        let mut vectors = Vec::new();
        for batch in texts.chunks(EMBEDDINGS_AT_ONCE) {
            let body = json!({"model": self.model, "input": batch});
            vectors.extend(self.post("embeddings", &body, |answer| vectors_in(answer, batch.len()))?);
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
