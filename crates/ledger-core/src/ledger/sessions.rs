//! Agents' sessions, as the entries tell of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use serde::Serialize;

use super::Ledger;
use super::history::MAX_CANDIDATES;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::{Actor, Entry, Error, Filter, Result, Timestamp};

/// What one session has changed, together with its child sessions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Session {
    /// Its whole id.
    pub session: String,
    /// The agent's name, such as `claude`, if that is known.
    pub agent: Option<String>,
    /// The actor of its newest entry.
    pub actor: Actor,
    /// The time of its first entry.
    pub started: String,
    /// The time of its last entry.
    pub ended: String,
    /// How many entries it has.
    pub entries: usize,
    /// How many of those are uncertain.
    pub uncertain: usize,
    /// The skills that it changed, and the files outside any skill, each once and the latest first.
    pub skills: Vec<String>,
}

impl Ledger {
    /// The sessions that have entries, the one with the newest entry first. With an `agent`, only that agent's.
    pub async fn sessions(&self, agent: Option<&str>) -> Result<Vec<Session>> {
        self.warn_of_unread_rows(&self.state().await?).await;
        let mut sessions = Vec::<Session>::new();
        let mut index_of = BTreeMap::<String, usize>::new();
        let mut listed_skills = BTreeSet::new();
        let mut entries = self.history(Filter::default()).await?;
        while let Some(entry) = entries.try_next().await? {
            let Some(id) = entry.top_session().filter(|_| entry.meaning() != Meaning::Baseline) else { continue };
            // Learning from a session is no work of that session's.
            if entry.action == "learn" {
                continue;
            }
            let index = *index_of.entry(id.into()).or_insert(sessions.len());
            if index == sessions.len() {
                sessions.push(Session::ending_with(id, &entry));
            }
            let session = &mut sessions[index];
            session.started.clone_from(&entry.ts);
            session.entries += 1;
            session.uncertain += usize::from(entry.is_uncertain());
            if session.agent.is_none() {
                session.agent = entry.agent().map(String::from);
            }
            if let Some(skill) = entry.subject()
                && listed_skills.insert((index, skill.clone()))
            {
                session.skills.push(skill);
            }
        }
        if let Some(agent) = agent {
            sessions.retain(|session| session.is_of_agent(agent));
        }
        // Another writer's old rows stand in the log where they were imported.
        sessions.sort_by_cached_key(|session| Reverse(session.ended.parse::<Timestamp>().ok()));
        Ok(sessions)
    }

    /// The session that has this id, or the only one whose id starts like it.
    pub async fn session_id(&self, given: &str) -> Result<String> {
        self.session_id_among(given, &[]).await
    }

    /// Whether one of the log's entries, or of the `unrecorded` ones, names a session with exactly this id.
    pub(super) async fn has_session(&self, id: &str, unrecorded: &[Entry]) -> Result<bool> {
        let names_it = |entry: &Entry| entry.sessions_named().any(|named| named == id);
        if unrecorded.iter().any(names_it) {
            return Ok(true);
        }
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::session_key(id)]));
        while let Some((_, entry)) = entries.try_next().await? {
            if names_it(&entry) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Like [`session_id`](Self::session_id), among the log's entries and the `unrecorded` ones.
    pub(super) async fn session_id_among(&self, given: &str, unrecorded: &[Entry]) -> Result<String> {
        if self.has_session(given, unrecorded).await? {
            return Ok(given.into());
        }
        let mut matching = BTreeSet::new();
        let mut listed = BTreeSet::new();
        let mut note = |entry: &Entry| {
            listed.extend(entry.top_session().filter(|id| id.starts_with(given)).map(String::from));
            matching.extend(entry.sessions_named().filter(|id| id.starts_with(given)).map(String::from));
        };
        unrecorded.iter().for_each(&mut note);
        // The index has whole ids only, so for a shortened one the whole log is read.
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            note(&entry);
        }
        // Another process may have appended that very session since the index was asked.
        if matching.contains(given) {
            return Ok(given.into());
        }
        // An id that `sessions` has shortened differs only from the others that it lists.
        let matching = if listed.is_empty() { matching } else { listed };
        let mut candidates: Vec<String> = matching.into_iter().take(MAX_CANDIDATES).collect();
        if given.is_empty() || candidates.is_empty() {
            return Err(Error::NotFound { kind: "session", name: given.into(), candidates: Vec::new() });
        }
        if candidates.len() > 1 {
            return Err(Error::Ambiguous { kind: "session", name: given.into(), candidates });
        }
        Ok(candidates.remove(0))
    }
}

impl Session {
    /// Whether its agent has this name, in any case.
    pub fn is_of_agent(&self, name: &str) -> bool {
        self.agent.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    fn ending_with(id: &str, newest: &Entry) -> Self {
        Self {
            session: id.into(),
            agent: None,
            actor: newest.actor.clone(),
            started: String::new(),
            ended: newest.ts.clone(),
            entries: 0,
            uncertain: 0,
            skills: Vec::new(),
        }
    }
}
