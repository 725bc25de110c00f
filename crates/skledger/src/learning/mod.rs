//! Sets a learner up from the settings `learn.*`. [`automatic`] runs it when an agent's session has ended.

pub(crate) mod automatic;

use std::time::Duration;

use ledger_core::{Digest, Ledger};
use ledger_fs::{Config, Store};
use ledger_review::{CommandModel, Endpoint, Learned, Learner, Model, Transcript};

use crate::copies;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::hook_process::HANDOVER;
use crate::who::Who;

/// What a timeout of 0 stands for.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// Whether someone has asked to learn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attendance {
    Asked,
    Unasked,
}

/// A session, and the model that is to learn from it.
pub(crate) struct Lesson<'a> {
    pub(crate) model: &'a dyn Model,
    pub(crate) transcript: &'a Transcript,
    pub(crate) again: bool,
    pub(crate) who: &'a Who,
}

impl Lesson<'_> {
    pub(crate) async fn learn(&self, this: &Skledger, store: &Store, ledger: &Ledger) -> Result<Learned> {
        let config = store.config();
        let embedder = endpoint(this, config, &EMBEDDINGS);
        let mut learner = Learner::new(self.model);
        if let Some(embedder) = &embedder {
            learner.embedder = Some(embedder);
            let [url, model] = [EMBEDDINGS.url, EMBEDDINGS.model].map(|key| config.text(key).unwrap_or_default());
            learner.embedding_cache =
                Some(copies::embeddings(store).join(Digest::of(format!("{url} {model}")).short()));
        }
        learner.merge_threshold = config.get("learn.merge_threshold")?.as_f64();
        learner.dedup_threshold = config.get("learn.dedup_threshold")?.as_f64();
        learner.max_turns = config.size("learn.max_turns") as usize;
        learner.max_input_bytes = config.size("learn.max_input_bytes") as usize;
        learner.merge = config.is_on("learn.merge");
        learner.again = self.again;
        Ok(learner.learn(ledger, self.transcript, &this.origin_of_change(self.who)?).await?)
    }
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

pub(crate) fn configured_model(this: &Skledger, store: &Store, attendance: Attendance) -> Result<Box<dyn Model>> {
    let config = store.config();
    match (endpoint(this, config, &CHAT), config.text("learn.command")) {
        (Some(endpoint), None) => Ok(Box::new(endpoint)),
        // An agent's project may be someone else's, so no relative path may start there.
        (None, Some(command)) if attendance == Attendance::Unasked => Ok(Box::new(
            CommandModel::new(&command, timeout(config, "learn.timeout")).in_folder(store.path(), HANDOVER),
        )),
        (None, Some(command)) => Ok(Box::new(CommandModel::new(&command, timeout(config, "learn.timeout")))),
        (Some(_), Some(_)) => Err(Error::invalid("both learn.url and learn.command are set")
            .with_hint("run `skledger config unset learn.url` or `skledger config unset learn.command`")),
        (None, None) => Err(Error::new(ErrorKind::Disabled, "learning is off until a model is configured")
            .with_hint("`skledger config set learn.url URL`, or `skledger config set learn.command CMD`")),
    }
}

fn endpoint(this: &Skledger, config: &Config, keys: &EndpointKeys) -> Option<Endpoint> {
    let url = config.text(keys.url)?;
    let model = config.text(keys.model).unwrap_or("default".into());
    let endpoint = Endpoint::new(&url, &model, timeout(config, "learn.timeout"));
    match this.machine.variable(keys.api_key_variable) {
        Some(key) => Some(endpoint.with_key(key)),
        None => Some(endpoint),
    }
}

/// The setting `key`, for a program or a server that is waited for.
pub(crate) fn timeout(config: &Config, key: &str) -> Duration {
    match config.span(key) {
        Some(span) if !span.is_zero() => span,
        _ => LONGEST_TIMEOUT,
    }
}
