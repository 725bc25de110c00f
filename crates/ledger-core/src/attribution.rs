//! Whose an entry is, and how sure that is.

use serde_json::Value;

use crate::{Actor, Entry, Origin};

const UNCERTAIN: &str = "uncertain";
const UNCERTAIN_BECAUSE: &str = "uncertain_because";
pub(crate) const GIT: &str = "git";
/// On an entry that holds both an operation of git and a later change of the same file: that operation.
pub(crate) const AFTER_GIT: &str = "after_git";
const PARENT_SESSION: &str = "parent_session_id";
/// On an entry that was a row of an agent's own log: the name of that agent.
const WRITER: &str = "writer";
/// On an entry that nobody claims with certainty: the other sessions that were under way when it was found.
const DURING: &str = "during";

/// Says who made the changes that a scan finds and that its caller does not claim.
#[doc(hidden)]
pub trait Attribution: Send + Sync {
    /// `entries`, each [put down to](Entry::put_down_to) its likely writer. An edit may be split between two writers.
    fn attribute(&self, entries: Vec<Entry>) -> Vec<Entry>;

    /// Whether a record should leave `entry` to a scan that is soon to come, and that will know better whose it is.
    fn can_wait(&self, _entry: &Entry) -> bool {
        false
    }

    /// The session that started `session`, if another did.
    fn parent_of(&self, _session: &str) -> Option<String> {
        None
    }
}

/// One writer for all that a scan finds.
pub(crate) struct OneWriter<F>(pub(crate) F);

impl<F: Fn() -> Origin + Send + Sync> Attribution for OneWriter<F> {
    fn attribute(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        let origin = (self.0)();
        for entry in &mut entries {
            entry.put_down_to(&origin);
        }
        entries
    }
}

impl Origin {
    /// Marks the claim as one that may be wrong. `why` continues "because".
    #[doc(hidden)]
    pub fn uncertain(self, why: &str) -> Self {
        self.with(UNCERTAIN, true).with(UNCERTAIN_BECAUSE, why)
    }

    /// Says that its session was started by the session `parent`, and is part of that.
    pub fn child_of(self, parent: &str) -> Self {
        self.with(PARENT_SESSION, parent)
    }
}

impl Entry {
    /// Why the entry is uncertain, if it says.
    #[doc(hidden)]
    pub fn doubt(&self) -> Option<&str> {
        self.evidence_text(UNCERTAIN_BECAUSE)
    }

    /// Whether someone other than the entry's actor may have made the change.
    pub fn is_uncertain(&self) -> bool {
        self.evidence.get(UNCERTAIN) == Some(&Value::Bool(true))
    }

    /// Whether git made the change, by a checkout, a pull, a merge or a reset.
    pub fn is_by_git(&self) -> bool {
        self.evidence.get(GIT).is_some_and(Value::is_object)
    }

    /// The operation of git, if the entry has both that and someone's later change of the same file.
    #[doc(hidden)]
    pub fn after_git(&self) -> Option<&str> {
        self.evidence_text(AFTER_GIT)
    }

    pub(crate) fn holds_gits_work(&self) -> bool {
        self.is_by_git() || self.after_git().is_some()
    }

    /// The name of the agent that made the change, such as `claude`, if that is known.
    pub fn agent(&self) -> Option<&str> {
        self.evidence_text("agent").or_else(|| self.extra.get(WRITER)?.as_str())
    }

    pub(crate) fn is_by_agent(&self, name: &str) -> bool {
        self.agent().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Notes that the entry comes from the log of this agent.
    #[doc(hidden)]
    pub fn set_writer(&mut self, agent: &str) {
        self.extra.insert(WRITER.into(), agent.into());
    }

    /// `evidence.parent_session_id`: the session that started the entry's own, directly or through others.
    pub fn parent_session(&self) -> Option<&str> {
        self.evidence_text(PARENT_SESSION)
    }

    /// The session that a person started: the parent session if there is one, and else the entry's own.
    pub fn top_session(&self) -> Option<&str> {
        self.parent_session().or(self.session())
    }

    /// Whether the entry is of the session `id`, or of a child of that.
    pub(crate) fn is_of_session(&self, id: &str) -> bool {
        self.session() == Some(id) || self.parent_session() == Some(id)
    }

    /// Its own session, the parent of that, and the sessions during which it was found.
    pub(crate) fn sessions_named(&self) -> impl Iterator<Item = &str> {
        self.session().into_iter().chain(self.parent_session()).chain(self.found_during())
    }

    /// Whether the entry names neither an actor nor a session.
    pub(crate) fn is_unclaimed(&self) -> bool {
        self.actor == Actor::Unknown && self.session().is_none()
    }

    /// Takes the actor of `origin`, and the evidence that the entry does not have yet.
    #[doc(hidden)]
    pub fn put_down_to(&mut self, origin: &Origin) {
        self.actor = origin.actor.clone();
        for (key, value) in &origin.evidence {
            self.evidence.entry(key).or_insert_with(|| value.clone());
        }
    }

    /// Whether nobody claims the entry with certainty.
    pub(crate) fn may_be_anyones(&self) -> bool {
        self.is_unclaimed() || self.is_uncertain()
    }

    /// For an entry that nobody claims with certainty, notes the `sessions` that were under way when it was found.
    #[doc(hidden)]
    pub fn set_found_during(&mut self, sessions: &[String]) {
        let others: Vec<&str> = sessions.iter().map(String::as_str).filter(|id| !self.is_of_session(id)).collect();
        if self.may_be_anyones() && !others.is_empty() {
            self.extra.insert(DURING.into(), others.into());
        }
    }

    /// Only a scan can tell these, so they mean nothing on another writer's row.
    pub(crate) fn clear_attribution_keys(&mut self) {
        self.evidence.shift_remove(GIT);
        self.evidence.shift_remove(AFTER_GIT);
        self.clear_found_during();
    }

    pub(crate) fn clear_found_during(&mut self) {
        self.extra.shift_remove(DURING);
    }

    pub(crate) fn found_during(&self) -> impl Iterator<Item = &str> {
        let sessions = self.extra.get(DURING).and_then(Value::as_array);
        sessions.into_iter().flatten().filter_map(Value::as_str)
    }
}
