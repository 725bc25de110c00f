//! The agents' sessions that have been heard of lately, and which of them started which.

use std::time::Duration;

use ledger_core::Timestamp;
use serde::{Deserialize, Serialize};

use crate::event::{HookEvent, Kinship, Moment};

/// A session counts as under way for this long after its last event.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// Or for this long after its end, since a command that it started may outlive it.
const AFTER_THE_END: Duration = Duration::from_secs(60);
/// A child session has its first event within this time of the call that starts it.
const START_OF_A_CHILD: Duration = Duration::from_secs(60);
const MOST_REMEMBERED: usize = 32;
const MOST_UNDER_WAY: usize = 8;

/// The one that was heard of last comes last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Sessions(Vec<Session>);

/// Times are in microseconds since 1970.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Session {
    id: String,
    last_heard: i64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_ended: bool,
    /// The session that a person started, if this one is its child or a child's child.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<String>,
    /// When it last began a call that starts a child session.
    #[serde(skip_serializing_if = "Option::is_none")]
    delegated_at: Option<i64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_delegating: bool,
}

impl Sessions {
    pub(super) fn parent_of(&self, id: &str) -> Option<&str> {
        self.0.iter().find(|session| session.id == id)?.parent.as_deref()
    }

    fn top_of(&self, id: &str) -> String {
        self.parent_of(id).unwrap_or(id).into()
    }

    /// The ids of the sessions that are under way at `now`. A child stands for its parent.
    pub(super) fn under_way(&self, now: Timestamp) -> Vec<String> {
        let mut ids = Vec::new();
        for session in self.0.iter().rev() {
            let lasts = if session.has_ended { AFTER_THE_END } else { SILENCE };
            let id = session.parent.as_ref().unwrap_or(&session.id);
            if session.last_heard >= now.minus(lasts).as_micros() && !ids.contains(id) && ids.len() < MOST_UNDER_WAY {
                ids.push(id.clone());
            }
        }
        ids
    }

    pub(super) fn hear(&mut self, event: &HookEvent, now: Timestamp) {
        let Some(id) = &event.session else { return };
        let known = self.take(id);
        let is_new = known.is_none();
        let mut session = known.unwrap_or(Session { id: id.clone(), ..Session::default() });
        let parent = match &event.kinship {
            Kinship::ChildOf(parent) => Some(self.top_of(parent)),
            Kinship::ChildOfSomeSession => {
                let since = Some(now.minus(START_OF_A_CHILD).as_micros());
                self.sole_parent(now, |other| other.is_delegating || other.delegated_at >= since)
            }
            Kinship::NotSaid if is_new && event.agent() == Some("hermes") => {
                self.sole_parent(now, |other| other.is_delegating)
            }
            _ => None,
        };
        // Hermes' review of a conversation runs as a child of its own session.
        session.parent = session.parent.or(parent.filter(|parent| parent != id));
        session.has_ended = event.moment == Moment::SessionEnd;
        if event.tool.starts_a_session && event.moment != Moment::AfterTool {
            session.is_delegating = true;
            session.delegated_at = Some(now.as_micros());
        } else if event.tool.starts_a_session || matches!(event.moment, Moment::TurnEnd | Moment::SessionEnd) {
            session.is_delegating = false;
        }
        self.put(session, now);

        if let Kinship::ParentOf(child) = &event.kinship
            && child != id
        {
            let session = self.take(child).unwrap_or(Session { id: child.clone(), ..Session::default() });
            self.put(Session { parent: Some(self.top_of(id)), ..session }, now);
        }
    }

    /// For a child whose parent is not reported: the only session that can have started it.
    fn sole_parent(&self, now: Timestamp, may_be_it: impl Fn(&Session) -> bool) -> Option<String> {
        let is_candidate = |other: &&Session| other.last_heard >= now.minus(SILENCE).as_micros() && may_be_it(other);
        let mut tops = self.0.iter().filter(is_candidate).map(|other| self.top_of(&other.id));
        let first = tops.next()?;
        if tops.all(|top| top == first) { Some(first) } else { None }
    }

    fn take(&mut self, id: &str) -> Option<Session> {
        let index = self.0.iter().position(|session| session.id == id)?;
        Some(self.0.remove(index))
    }

    fn put(&mut self, session: Session, now: Timestamp) {
        self.0.push(Session { last_heard: now.as_micros(), ..session });
        if self.0.len() > MOST_REMEMBERED {
            // A child that is forgotten would lose its parent, so sessions that have ended go first.
            let index = self.0[..MOST_REMEMBERED].iter().position(|session| session.has_ended);
            self.0.remove(index.unwrap_or(0));
        }
    }
}
