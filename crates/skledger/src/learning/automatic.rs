//! `learn.auto`. A hook only notes the transcript of a session that has ended. One process or thread at a time then
//! learns from each, and nobody waits for that.

use std::collections::VecDeque;
use std::io::ErrorKind as IoErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ledger_agents::HookEvent;
use ledger_core::Timestamp;
use ledger_fs::Store;
use ledger_fs::sys::input;
use ledger_review::{ASKED_BY_SKLEDGER, Transcript, Verdict, is_processed};
use serde::{Deserialize, Serialize};

use super::{Attendance, Lesson, configured_model};
use crate::error::{Error, Result};
use crate::handle::{Process, Skledger};
use crate::hook_process::{LEARNING, hand_over_work};
use crate::input::content_limit;
use crate::notices::notice::{Notice, quoted_sentence};
use crate::open::Offloaded;
use crate::saved::Saved;
use crate::who::Who;
use crate::wording::shown_path;

const LEARNER_LOCK: &str = "learner";
const MOST_QUEUED: usize = 100;
const A_DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Lessons {
    /// The transcripts that wait, oldest first.
    waiting: VecDeque<PathBuf>,
    /// The sessions that went to the model in the last day, each with the time, in microseconds since 1970.
    tried: Vec<(i64, String)>,
    /// The transcript that is being learned from. If no learner is at work, that one has died.
    begun: Option<PathBuf>,
    failure: Option<LearningFailure>,
}

impl Saved for Lessons {
    const NAME: &str = "lessons";
}

/// Why the latest session was not learned from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LearningFailure {
    pub(crate) transcript: PathBuf,
    pub(crate) why: String,
}

impl LearningFailure {
    /// `None` if `learn.auto` is off, or worked the last time.
    pub(crate) fn of(store: &Store) -> Option<Self> {
        if !store.config().is_on("learn.auto") {
            return None;
        }
        let Lessons { begun, failure, .. } = Lessons::load(store);
        // The second look tells a learner that has died from one that has just finished.
        let has_died = |_: &PathBuf| !store.is_locked(LEARNER_LOCK) && Lessons::load(store).begun.is_some();
        begun.filter(has_died).map(|transcript| Self { transcript, why: "it was stopped".into() }).or(failure)
    }

    /// For when learning has worked for a person, or they have set `learn.auto` again.
    pub(crate) fn forget(store: &Store) -> Result<()> {
        if !Lessons::path(store).exists() {
            return Ok(());
        }
        Ok(Lessons::edit(store, |lessons| {
            lessons.failure = None;
            if !store.is_locked(LEARNER_LOCK) {
                lessons.begun = None;
            }
        })?)
    }
}

impl Skledger {
    /// Returns at once. It does nothing unless `event` ends a session and `learn.auto` is on.
    pub(crate) fn start_learning_if_due(&self, store: &Store, event: &HookEvent) -> Result<()> {
        let Some(transcript) = event.transcript_of_ended_session().filter(|path| path.is_absolute()) else {
            return Ok(());
        };
        let can_be_read = matches!(event.agent(), Some("claude" | "codex"));
        if !can_be_read || !store.config().is_on("learn.auto") || self.machine.variable(ASKED_BY_SKLEDGER).is_some() {
            return Ok(());
        }
        let has_a_learner = Lessons::edit(store, |lessons| {
            lessons.waiting.retain(|other| other != transcript);
            if lessons.waiting.len() >= MOST_QUEUED {
                lessons.waiting.pop_front();
            }
            lessons.waiting.push_back(transcript.into());
            store.is_locked(LEARNER_LOCK)
        })?;
        if has_a_learner {
            return Ok(());
        }
        if self.process == Process::Command {
            return hand_over_work(self, LEARNING);
        }
        let skledger = self.outside_any_task();
        let thread = std::thread::Builder::new().spawn(move || skledger.learn_from_ended_sessions());
        thread.map(drop).map_err(|cause| Error::io("start a thread", cause))
    }

    /// Ends at once if another learner is at work. What goes wrong waits for the next `status`.
    pub(crate) fn learn_from_ended_sessions(&self) {
        let work =
            self.run("learn_from_ended_sessions", |this| async move { learn_from_all(&this.keeping_warnings()).await });
        if let (Err(error), Ok(warnings)) = (pollster::block_on(work), self.hook_warnings()) {
            warnings.leave_fault(&format!("learn.auto could not run: {error}"));
        }
    }
}

async fn learn_from_all(this: &Skledger) -> Result<()> {
    let store = this.store()?;
    // Whoever adds a transcript looks at the learner's lock under that of the list, so it is taken and given up only under that.
    let take_lock = |_: &mut Lessons| store.clone().with_lock_timeout(Duration::ZERO).lock(LEARNER_LOCK).ok();
    let mut learner_lock = Lessons::edit(&store, take_lock)?;
    while learner_lock.is_some() {
        let next = Lessons::edit(&store, |lessons| {
            if let Some(transcript) = lessons.begun.take() {
                lessons.failure = Some(LearningFailure { transcript, why: "it was stopped".into() });
            }
            lessons.begun = lessons.waiting.pop_front();
            if lessons.begun.is_none() {
                learner_lock = None;
            }
            lessons.begun.clone()
        })?;
        let Some(transcript) = next else { break };
        let outcome = learn_from(this, &transcript).await;
        let earlier_failure = Lessons::edit(&store, |lessons| {
            lessons.begun = None;
            match outcome {
                Ok(Outcome::Learned) => lessons.failure.take(),
                Ok(Outcome::PassedOver) => None,
                Err(error) => {
                    let why = quoted_sentence(&error.to_string());
                    lessons.failure.replace(LearningFailure { transcript: transcript.clone(), why })
                }
            }
        })?;
        // The gap is only for the latest session.
        if let Some(earlier) = earlier_failure.filter(|earlier| earlier.transcript != transcript) {
            this.warn(format!("learn.auto failed for {}: {}", shown_path(&earlier.transcript), earlier.why));
        }
    }
    Ok(())
}

enum Outcome {
    Learned,
    /// The model was not asked.
    PassedOver,
}

async fn learn_from(this: &Skledger, file: &Path) -> Result<Outcome> {
    // The settings may have changed while it waited.
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    if !store.config().is_on("learn.auto") {
        return Ok(Outcome::PassedOver);
    }
    let Some(transcript) = read_transcript(&store, file)? else { return Ok(Outcome::PassedOver) };
    if is_processed(&ledger.state().await?, &transcript.session) {
        return Ok(Outcome::PassedOver);
    }
    let model = configured_model(this, &store, Attendance::Unasked)?;
    if !take_a_turn(this, &store, &transcript.session, file)? {
        return Ok(Outcome::PassedOver);
    }
    let who = Who { message: Some("by learn.auto".into()), ..Who::agent(&transcript.session) };
    let learned = Lesson { model: &*model, transcript: &transcript, again: false, who: &who }
        .learn(this, &store, &ledger)
        .await?;
    if let Some(first) = learned.candidates.first()
        && learned.candidates.iter().all(|candidate| candidate.verdict == Verdict::Invalid)
    {
        return Err(Error::invalid(format!("the model did not keep to the form: {}", first.reason)));
    }
    if let Some(notice) = Notice::of_drafts(&learned, &this.command_prefix) {
        this.raise(&store, notice);
    }
    Ok(Outcome::Learned)
}

/// `None` for a session in which the user wrote nothing. An agent may not even make the file then.
fn read_transcript(store: &Store, file: &Path) -> Result<Option<Transcript>> {
    let name = shown_path(file);
    let bytes = match input::read_file(file, content_limit(store)) {
        Err(cause) if cause.kind() == IoErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| Error::io(format!("read {name}"), cause))?,
    };
    let transcript = Transcript::parse_even_if_empty(&bytes, &name)?;
    match (transcript.messages.is_empty(), transcript.skipped_lines) {
        (false, _) => Ok(Some(transcript)),
        (true, 0) => Ok(None),
        (true, _) => Err(Error::invalid(format!("{name} is not a transcript"))),
    }
}

/// Whether `session` may go to the model now: once, and within the day's limit. If so, it is counted.
fn take_a_turn(this: &Skledger, store: &Store, session: &str, file: &Path) -> Result<bool> {
    let now = this.clock()?.now();
    let most = store.config().size("learn.max_sessions_per_day");
    Ok(Lessons::edit(store, |Lessons { tried, .. }| {
        tried.retain(|(time, _)| (now.minus(A_DAY)..=now).contains(&Timestamp::from_micros(*time)));
        if tried.iter().any(|(_, other)| other == session) {
            return false;
        }
        if most != 0 && tried.len() as u64 >= most {
            this.warn(format!("learn.auto passed over {}: learn.max_sessions_per_day is {most}", shown_path(file)));
            return false;
        }
        tried.push((now.as_micros(), session.into()));
        true
    })?)
}
