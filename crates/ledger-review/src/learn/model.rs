//! The ways to reach a model.

use std::io::{Seek, Write};
use std::process::Command;
use std::time::Duration;

use ledger_core::{Error, Result, printable};
use ledger_fs::sys::bounded::Bounds;
use serde::Deserialize;
use serde_json::{Value, json};

const REPLY_BYTES: usize = 4 << 20;
const EMBEDDINGS_AT_ONCE: usize = 32;

/// Something that answers a prompt.
pub trait Model: Send + Sync {
    /// The reply to `input`, under `instructions`.
    fn complete(&self, instructions: &str, input: &str) -> Result<String>;
}

/// Something that places texts by their meaning.
pub trait Embedder: Send + Sync {
    /// One vector for each text, in order.
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f64>>>;
}

fn start_of(bytes: &[u8]) -> String {
    printable(bytes[..bytes.len().min(300)].trim_ascii()).into()
}

/// A shell command that reads the prompt on stdin and writes the reply on stdout.
pub struct CommandModel {
    line: String,
    timeout: Duration,
}

impl CommandModel {
    /// `line` is run by `sh -c`.
    pub fn new(line: &str, timeout: Duration) -> Self {
        Self { line: line.into(), timeout }
    }
}

impl Model for CommandModel {
    fn complete(&self, instructions: &str, input: &str) -> Result<String> {
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let mut run = || {
            let mut prompt = tempfile::tempfile()?;
            write!(prompt, "{instructions}\n\n{input}").and_then(|()| prompt.rewind())?;
            let bounds = Bounds { timeout: self.timeout, output_bytes: REPLY_BYTES as u64, ..Bounds::default() };
            bounds.run(Command::new("sh").args(["-c", &self.line]).stdin(prompt), [&mut out, &mut err])
        };
        let cause = match run() {
            Err(cause) => cause.to_string(),
            Ok(ended) if ended.timed_out => format!("its command gave no answer within {:?}", self.timeout),
            Ok(ended) if ended.too_much_output => "its command wrote over 4 MiB".into(),
            Ok(ended) if ended.code != 0 => format!("its command ended with status {}: {}", ended.code, start_of(&err)),
            Ok(_) => return Ok(String::from_utf8_lossy(&out).into()),
        };
        Err(Error::backend("ask the model", cause))
    }
}

/// An OpenAI-compatible server, for replies or for embeddings.
pub struct Endpoint {
    base: String,
    model: String,
    key: Option<String>,
    timeout: Duration,
}

impl Endpoint {
    /// `url` is the base, such as `http://127.0.0.1:8080/v1`, or the address of one of its routes.
    pub fn new(url: &str, model: &str, timeout: Duration) -> Self {
        let base = url.trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/embeddings");
        let has_path = base.matches('/').count() > 2;
        Self { base: format!("{base}{}", if has_path { "" } else { "/v1" }), model: model.into(), key: None, timeout }
    }

    /// Sends this bearer token.
    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    async fn send(&self, url: &str, body: &Value) -> Result<Value, Box<dyn std::error::Error + Send + Sync>> {
        // This fails only if the program has chosen a provider already.
        #[allow(deprecated, reason = "the same provider as for S3")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = reqwest::Client::builder().timeout(self.timeout).redirect(reqwest::redirect::Policy::none());
        let is_local =
            ["127.0.0.1", "localhost", "[::1]"].contains(&reqwest::Url::parse(url)?.host_str().unwrap_or_default());
        let request = if is_local { client.no_proxy() } else { client }
            .build()?
            .post(url)
            .header("content-type", "application/json");
        let mut response = self
            .key
            .iter()
            .fold(request, |request, key| request.bearer_auth(key))
            .body(body.to_string())
            .send()
            .await?;
        let mut reply = Vec::new();
        while let Some(piece) = response.chunk().await?.filter(|_| reply.len() <= REPLY_BYTES) {
            reply.extend_from_slice(&piece);
        }
        if !response.status().is_success() {
            let said = self
                .key
                .iter()
                .fold(String::from_utf8_lossy(&reply).into_owned(), |said, key| said.replace(key, "[REDACTED]"));
            return Err(format!("it answered {}: {}", response.status(), start_of(said.as_bytes())).into());
        }
        serde_json::from_slice(&reply).map_err(|cause| format!("its answer is not JSON: {cause}").into())
    }

    /// On a thread of its own, so that the caller needs no runtime and may be in one.
    fn post<T>(&self, route: &str, body: Value, pick: impl FnOnce(Value) -> Option<T>) -> Result<T> {
        let url = format!("{}/{route}", self.base);
        let call =
            || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.send(&url, &body));
        let reply =
            std::thread::scope(|scope| scope.spawn(call).join()).unwrap_or_else(|_| Err("the client failed".into()));
        let deepest = |error: &(dyn std::error::Error + 'static)| {
            std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string)
        };
        let reply = reply.map_err(|cause| deepest(&*cause).unwrap_or_default());
        let picked = reply.and_then(|reply| pick(reply).ok_or("its answer is not in the OpenAI format".into()));
        picked.map_err(|cause| Error::backend(format!("ask the model at {url}"), cause))
    }
}

impl Model for Endpoint {
    fn complete(&self, instructions: &str, input: &str) -> Result<String> {
        let messages = json!([{"role": "system", "content": instructions}, {"role": "user", "content": input}]);
        let pick = |mut reply: Value| {
            reply.pointer_mut("/choices/0").map(Value::take).filter(|choice| choice["message"]["content"].is_string())
        };
        let choice = self.post("chat/completions", json!({"model": self.model, "messages": messages}), pick)?;
        if choice["finish_reason"] == "length" {
            return Err(Error::backend("use the model's reply", "it was cut off at the model's limit"));
        }
        Ok(choice["message"]["content"].as_str().unwrap_or_default().into())
    }
}

impl Embedder for Endpoint {
    fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f64>>> {
        let batches = texts.chunks(EMBEDDINGS_AT_ONCE).map(|texts| {
            self.post("embeddings", json!({"model": self.model, "input": texts}), |reply| {
                let mut items: Vec<_> =
                    reply["data"].as_array().filter(|items| items.len() == texts.len())?.iter().collect();
                items.sort_by_key(|item| item["index"].as_u64());
                items.into_iter().map(|item| Vec::deserialize(&item["embedding"]).ok()).collect::<Option<Vec<_>>>()
            })
        });
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }
}
