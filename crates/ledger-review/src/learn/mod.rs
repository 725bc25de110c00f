//! Turns what a user wrote into drafts, which wait in the store where no agent loads them.

pub(crate) mod candidate;
mod choice;
mod embeddings;
pub(crate) mod endpoint;
mod front_matter;
mod judge;
mod known;
pub(crate) mod model;
mod prompt;
mod reply;
mod secrets;
mod shortlist;
mod similarity;
pub(crate) mod transcript;

use std::fmt;
use std::path::PathBuf;

use ledger_core::{Digest, Entry, Error, Ledger, Origin, Ref, RelPath, Result, Skill, State};
use serde::Serialize;
use serde_json::json;

use self::candidate::{Candidate, Verdict};
use self::embeddings::Embeddings;
use self::judge::Judge;
use self::known::KnownSkill;
use self::model::{Embedder, Model, ask};
use self::secrets::without_tokens;
use self::similarity::Similarity;
use self::transcript::Transcript;
use crate::trust::Trust;
use crate::trust::record::{DRAFTS, ref_name};

/// What [`Learner::learn`] did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Learned {
    /// The transcript's session.
    pub session: String,
    /// Whether it had been processed before, so that nothing was done.
    pub already_processed: bool,
    /// How many of the user's messages were sent.
    pub messages: usize,
    /// In the order of the reply.
    pub candidates: Vec<Candidate>,
    /// How many candidates there were.
    pub proposed: usize,
    /// How many of them are drafts of new skills.
    pub saved: usize,
    /// How many of them went into a draft together with a skill or another draft.
    pub merged: usize,
    /// What was appended: one entry with the drafts, their trust and the session's mark.
    pub entries: Vec<Entry>,
}

/// How to learn.
#[non_exhaustive]
pub struct Learner<'a> {
    model: &'a dyn Model,
    /// With one, the similarity of two skills is the cosine of their descriptions' embeddings. Without, it is that
    /// of their sets of words.
    pub embedder: Option<&'a dyn Embedder>,
    /// A folder in which to keep what this very embedder gives. Files that a run has no use for are removed from it.
    #[doc(hidden)]
    pub embedding_cache: Option<PathBuf>,
    /// The similarity from which a candidate is merged. The default is 0.75 with an embedder, and 0.50 without. If this
    /// or the next is set, they decide alone. Otherwise the model does, and they stand in when it names no choice.
    pub merge_threshold: Option<f64>,
    /// The similarity from which a candidate is discarded. The default is 0.90 with an embedder, and 0.85 without.
    pub dedup_threshold: Option<f64>,
    /// The most messages to send, the latest first. The default is 200.
    pub max_turns: usize,
    /// The most bytes of messages to send. The default is 128 KiB.
    pub max_input_bytes: usize,
    /// Whether to merge, rather than discard, what resembles a skill. The default is true.
    pub merge: bool,
    /// Process a session even if that was done before.
    pub again: bool,
}

impl fmt::Debug for Learner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Learner")
            .field("max_turns", &self.max_turns)
            .field("max_input_bytes", &self.max_input_bytes)
            .field("merge", &self.merge)
            .field("again", &self.again)
            .finish_non_exhaustive()
    }
}

impl<'a> Learner<'a> {
    /// With the defaults.
    pub fn new(model: &'a dyn Model) -> Self {
        Self {
            model,
            embedder: None,
            embedding_cache: None,
            merge_threshold: None,
            dedup_threshold: None,
            max_turns: 200,
            max_input_bytes: 128 << 10,
            merge: true,
            again: false,
        }
    }

    /// Asks the model for skills, and keeps those that pass as drafts. Nothing is kept, and the
    /// session is not marked, unless every call to a model succeeds. No lock is held meanwhile.
    pub async fn learn(&self, ledger: &Ledger, transcript: &Transcript, origin: &Origin) -> Result<Learned> {
        let session = transcript.session.clone();
        if self.would_repeat(ledger, &session).await? {
            return Ok(Learned { session, already_processed: true, ..Learned::default() });
        }
        let messages = prompt::latest_messages(&transcript.messages, self.max_turns, self.max_input_bytes);
        if messages.is_empty() {
            return Err(Error::Invalid("the limits on turns and bytes leave room for no message".into()));
        }

        let trust = Trust::record_and_load(ledger).await?;
        let embeddings = self.embedder.map(|embedder| Embeddings::new(embedder, self.embedding_cache.as_deref()));
        let similarity = Similarity { embeddings };
        let mut judge = Judge {
            model: self.model,
            thresholds: similarity.thresholds(self.merge_threshold, self.dedup_threshold),
            asks_the_model: self.merge_threshold.is_none() && self.dedup_threshold.is_none(),
            similarity,
            may_merge: self.merge,
            trust: &trust,
            known: KnownSkill::all(&trust).await?,
        };
        tracing::debug!(
            session,
            messages = messages.len(),
            known_skills = judge.known.len(),
            "learning from a session"
        );
        let mut candidates = Vec::new();
        for (index, document) in self.ask_for_skills(&messages)?.iter().enumerate() {
            candidates.push(judge.judge(index, document)?);
        }

        if let Some(embeddings) = &judge.similarity.embeddings {
            embeddings.prune_cache();
        }

        let transaction = ledger.transaction().await?;
        // Another process may have learned from the session while the model was at work.
        if !self.again && is_processed(transaction.state(), &session) {
            return Ok(Learned { session, already_processed: true, ..Learned::default() });
        }
        let mut entry = store_drafts(&judge.known, &trust, transaction.state(), &session, origin).await?;
        let count = |verdict| candidates.iter().filter(|candidate| candidate.verdict == verdict).count();
        let (proposed, saved, merged) = (candidates.len(), count(Verdict::Added), count(Verdict::Merged));
        let ts = ledger.now().to_string();
        // `candidates` is what release 0.1.0 called the first count.
        let mark = json!({"ts": ts, "candidates": proposed, "proposed": proposed, "saved": saved, "merged": merged});
        entry.refs.insert(processed_ref_name(&session), Some(Ref::new(mark)));
        let entries = vec![transaction.commit(entry).await?];
        let messages = messages.len();
        Ok(Learned { session, already_processed: false, messages, candidates, proposed, saved, merged, entries })
    }

    async fn would_repeat(&self, ledger: &Ledger, session: &str) -> Result<bool> {
        Ok(!self.again && is_processed(&ledger.state().await?, session))
    }

    /// The documents of the model's reply. A reply that is only prose is an error, so that the session is tried again.
    fn ask_for_skills(&self, messages: &[String]) -> Result<Vec<String>> {
        let input = messages.concat() + prompt::REMINDER;
        let reply = ask(self.model, prompt::EXTRACT, &input)?;
        let documents = reply::documents(&reply);
        if documents.is_empty() && !reply::without_reasoning(&reply).to_lowercase().contains("none") {
            return Err(Error::backend("use the model's reply", "it is empty"));
        }
        let has_front_matter = documents.iter().any(|document| document.starts_with("---"));
        if !has_front_matter && let Some(first) = documents.first() {
            let start: String = without_tokens(first).trim().chars().take(80).collect();
            let problem = format!("it holds neither a skill nor NONE, and starts {start:?}");
            return Err(Error::backend("use the model's reply", problem));
        }
        Ok(documents)
    }
}

/// The ref that marks a session as processed.
fn processed_ref_name(session: &str) -> String {
    format!("learned/{session}")
}

/// Whether `session` has been learned from.
#[doc(hidden)]
pub fn is_processed(state: &State, session: &str) -> bool {
    state.get_ref(&processed_ref_name(session)).is_some()
}

/// Stores the drafts among `known`, and returns an entry with their refs. `trust` is from before the model was
/// asked, and `state` is the present one.
async fn store_drafts(
    known: &[KnownSkill<'_>],
    trust: &Trust<'_>,
    state: &State,
    session: &str,
    origin: &Origin,
) -> Result<Entry> {
    let names: Vec<_> = known.iter().filter_map(|skill| skill.draft_name.as_deref()).collect();
    let summary = if names.is_empty() { "no drafts".into() } else { format!("drafted {}", names.join(", ")) };
    let mut entry = Entry::new("learn", &origin.clone().session(session).with("summary", summary));
    entry.root = DRAFTS.into();
    entry.skill = if let [only] = names[..] { only.into() } else { String::new() };
    for skill in known {
        let Some(name) = &skill.draft_name else { continue };
        let draft_ref = ref_name(&Skill::live(DRAFTS, RelPath::new(name)?));
        if state.get_ref(&draft_ref) != trust.state.get_ref(&draft_ref) {
            return Err(Error::Changed(format!("{DRAFTS}:{name}")));
        }
        let digest = Digest::of(&skill.text);
        if state.is_redacted(&digest) {
            return Err(Error::Redacted { digest, path: name.clone() });
        }
        let record = skill.store_as_draft(trust, session).await?;
        entry.refs.insert(draft_ref, Some(record.to_ref()));
    }
    Ok(entry)
}
