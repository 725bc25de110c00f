//! `learn`.

use std::time::Duration;

use ledger_fs::Config;
use ledger_review::{CommandModel, Endpoint, Learned, Learner, Model, Transcript};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::input::{Input, content_limit};
use crate::open::Offloaded;
use crate::who::Who;
use crate::wording::count;

/// What `learn.timeout = 0` stands for.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// A session to draft skills from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LearnRequest {
    transcript: Input,
    /// Process the session even if that was done before.
    pub again: bool,
    /// Who asks.
    pub who: Who,
}

impl LearnRequest {
    /// `transcript` is one of Claude Code or Codex, or a JSON array of role and content.
    pub fn new(transcript: Input) -> Self {
        Self { transcript, again: false, who: Who::default() }
    }
}

/// What the model made of a session. Its JSON is that of `learned`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct LearnReport {
    /// The proposals, and the drafts that came of them.
    pub learned: Learned,
    /// How many messages the user wrote in all, whether or not they were sent to the model.
    #[serde(skip)]
    pub messages_in_transcript: usize,
}

impl Skledger {
    /// Drafts skills from what the user wrote in a session, with the model that the settings `learn.*` name.
    /// Drafts wait in the store until they are [approved](Self::approve).
    pub async fn learn(&self, request: LearnRequest) -> Result<LearnReport> {
        self.run("learn", |this| learn(this, request)).await
    }
}

async fn learn(this: Skledger, request: LearnRequest) -> Result<LearnReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let config = store.config();
    let model = configured_model(&this, config)?;
    let embedder = endpoint(&this, config, &EMBEDDINGS);
    let mut learner = Learner::new(&*model);
    if let Some(embedder) = &embedder {
        learner.embedder = Some(embedder);
    }
    learner.max_turns = config.size("learn.max_turns") as usize;
    learner.max_input_bytes = config.size("learn.max_input_bytes") as usize;
    learner.merge = config.is_on("learn.merge");
    learner.again = request.again;

    let bytes = request.transcript.read(content_limit(&store))?;
    let transcript = Transcript::parse(&bytes, &request.transcript.name())?;
    if transcript.skipped_lines > 0 {
        this.warn(format!("skipped what is not JSON: {}", count(transcript.skipped_lines, "line")));
    }
    let learned = learner.learn(&ledger, &transcript, &this.origin_of_change(&request.who)?).await?;
    Ok(LearnReport { learned, messages_in_transcript: transcript.messages.len() })
}

/// The settings and the variable that describe an OpenAI-compatible server.
struct EndpointKeys {
    url: &'static str,
    model: &'static str,
    api_key_variable: &'static str,
}

const CHAT: EndpointKeys =
    EndpointKeys { url: "learn.url", model: "learn.model", api_key_variable: "SKLEDGER_LEARN_API_KEY" };
const EMBEDDINGS: EndpointKeys = EndpointKeys {
    url: "learn.embeddings_url",
    model: "learn.embeddings_model",
    api_key_variable: "SKLEDGER_EMBEDDINGS_API_KEY",
};

fn configured_model(this: &Skledger, config: &Config) -> Result<Box<dyn Model>> {
    match (endpoint(this, config, &CHAT), config.text("learn.command")) {
        (Some(endpoint), None) => Ok(Box::new(endpoint)),
        (None, Some(command)) => Ok(Box::new(CommandModel::new(&command, timeout(config)))),
        (Some(_), Some(_)) => Err(Error::invalid("both learn.url and learn.command are set")
            .with_hint("run `skledger config unset learn.url` or `skledger config unset learn.command`")),
        (None, None) => Err(Error::new(ErrorKind::Disabled, "learning is off until a model is configured")
            .with_hint("`skledger config set learn.url URL`, or `skledger config set learn.command CMD`")),
    }
}

fn endpoint(this: &Skledger, config: &Config, keys: &EndpointKeys) -> Option<Endpoint> {
    let url = config.text(keys.url)?;
    let model = config.text(keys.model).unwrap_or("default".into());
    let endpoint = Endpoint::new(&url, &model, timeout(config));
    match this.machine.variable(keys.api_key_variable) {
        Some(key) => Some(endpoint.with_key(key)),
        None => Some(endpoint),
    }
}

fn timeout(config: &Config) -> Duration {
    match config.span("learn.timeout") {
        Some(span) if !span.is_zero() => span,
        _ => LONGEST_TIMEOUT,
    }
}
