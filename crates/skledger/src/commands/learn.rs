//! `learn`.

use ledger_review::{Learned, Transcript};
use serde::Serialize;

use crate::error::Result;
use crate::handle::Skledger;
use crate::input::{Input, content_limit};
use crate::learning::automatic::LearningFailure;
use crate::learning::{Attendance, Lesson, configured_model};
use crate::open::Offloaded;
use crate::who::Who;
use crate::wording::count;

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
    let model = configured_model(&this, &store, Attendance::Asked)?;
    let bytes = request.transcript.read(content_limit(&store))?;
    let transcript = Transcript::parse(&bytes, &request.transcript.name())?;
    if transcript.skipped_lines > 0 {
        this.warn(format!("skipped what is not JSON: {}", count(transcript.skipped_lines, "line")));
    }
    let lesson = Lesson { model: &*model, transcript: &transcript, again: request.again, who: &request.who };
    let learned = lesson.learn(&this, &store, &ledger).await?;
    if !learned.already_processed
        && let Err(error) = LearningFailure::forget(&store)
    {
        this.warn(error.to_string());
    }
    Ok(LearnReport { learned, messages_in_transcript: transcript.messages.len() })
}
