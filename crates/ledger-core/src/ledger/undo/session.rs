//! The undo of an agent's session: which entries are its own, what it leaves, and which session is the last.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::goal::{Goal, Undo};
use super::planning::PreparedUndo;
use super::request::Request;
use super::scanned_roots::ScannedRoots;
use super::targets::without_baselines;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::entry::ONLY_SOME_PATHS;
use crate::{Actor, Entry, Error, Filter, Ledger, Omission, OmissionReason, Result};

/// What to do with a session's entries that an earlier undo has taken back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TakenBack {
    Again,
    LeaveOut,
}

impl Ledger {
    /// Takes back the entries of a session, but for its blocks and quarantines. Only an undo that names one lifts it.
    pub(super) async fn session_request(
        &self,
        scanned: &mut ScannedRoots<'_>,
        given_id: &str,
        taken_back: TakenBack,
        undo: &Undo,
    ) -> Result<Request> {
        // The session may have a call open, or have left a command running.
        scanned.scan_all_roots().await?;
        let id = self.session_id_among(given_id, &scanned.unrecorded).await?;
        if id != given_id && given_id.chars().count() < undo.shortest_session_id {
            let least = undo.shortest_session_id;
            return Err(Error::Invalid(format!(
                "{given_id} is short for the session {id}; to undo that unseen, give at least {least} characters"
            )));
        }
        let filter = Filter { session: Some(id.clone()), ..Filter::default() };
        let mut entries: Vec<Entry> =
            scanned.unrecorded.iter().rev().filter(|entry| entry.is_of_session(&id)).cloned().collect();
        entries.extend(self.history(filter).await?.try_collect::<Vec<_>>().await?);
        let mut unclaimed = self.unclaimed_during(&id, scanned).await?;

        if taken_back == TakenBack::LeaveOut || !unclaimed.is_empty() {
            let undone = self.undone_since(entries.iter().chain(&unclaimed)).await?;
            unclaimed.retain(|entry| !undone.has(entry));
            if taken_back == TakenBack::LeaveOut {
                entries.retain(|entry| !undone.has(entry));
            }
        }
        let is_a_hold = |entry: &Entry| entry.meaning() == Meaning::Hold;
        let (holds, entries): (Vec<_>, _) = without_baselines(entries).into_iter().partition(is_a_hold);
        let mut request = self.bulk_rollback_request(scanned, entries, undo).await?;
        for hold in holds.iter().filter(|hold| is_in_force(hold, scanned)) {
            request.omissions.push(Omission::for_skill_of(hold, OmissionReason::Held));
            request.no_match = None;
        }
        Ok(Request { session: Some(id), unclaimed, ..request })
    }

    /// The changes that were found while the session `id` was under way and that nobody claims, newest first.
    async fn unclaimed_during(&self, id: &str, scanned: &ScannedRoots<'_>) -> Result<Vec<Entry>> {
        let counts = |entry: &Entry| {
            entry.found_during().any(|session| session == id) && !entry.is_by_git() && !entry.is_continuation()
        };
        let mut unclaimed: Vec<Entry> =
            scanned.unrecorded.iter().rev().filter(|entry| counts(entry)).cloned().collect();
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::session_key(id)]));
        while let Some((position, entry)) = entries.try_next().await? {
            if counts(&entry) && self.with_late_claim(position, entry.clone()).await?.is_unclaimed() {
                unclaimed.push(entry);
            }
        }
        Ok(unclaimed)
    }

    /// Reads the undos that are newer than the oldest of `entries`.
    async fn undone_since(&self, entries: impl Iterator<Item = &Entry>) -> Result<UndoneEntries> {
        let mut undone = UndoneEntries::default();
        let Some(oldest) = entries.filter_map(|entry| entry.seq).min() else { return Ok(undone) };
        let mut newer = self.entries(Lookup::All);
        while let Some((_, entry)) = newer.try_next().await? {
            if entry.seq.is_some_and(|seq| seq <= oldest) {
                break;
            }
            undone.read(&entry);
        }
        Ok(undone)
    }

    /// Plans for each session in turn, newest first, until a plan changes something.
    pub(super) async fn prepare_last_session<'a>(
        &'a self,
        mut scanned: ScannedRoots<'a>,
        agent: Option<&str>,
        undo: &Undo,
    ) -> Result<PreparedUndo<'a>> {
        scanned.scan_all_roots().await?;
        let unrecorded = stream::iter(scanned.unrecorded.clone().into_iter().rev().map(Ok));
        let mut entries = unrecorded.chain(self.history(Filter::default()).await?);
        let roots = self.tree.roots();
        let mut undone = UndoneEntries::default();
        let mut tried = BTreeSet::new();
        while let Some(entry) = entries.try_next().await? {
            undone.read(&entry);
            // With `only_certain`, a session is still the last if all that it has left is uncertain. Passing over it
            // would undo an older one that the user has not meant.
            let is_open_to_undo = is_an_agents_change(&entry, agent)
                && roots.contains(&entry.root)
                && !undone.has(&entry)
                && (undo.options.with_git || !entry.is_by_git());
            let Some(session) = entry.top_session().filter(|_| is_open_to_undo) else { continue };
            if !tried.insert(session.to_owned()) {
                continue;
            }
            let of_the_session = Undo { goal: Goal::RestOfSession(session.into()), ..undo.clone() };
            let prepared = self.prepare_with(scanned, &of_the_session).await?;
            let plan = &prepared.plan;
            let is_held_back =
                |omission: &Omission| omission.is_failure() || omission.reason == OmissionReason::Uncertain;
            if !plan.is_empty() || plan.omissions.iter().any(is_held_back) {
                return Ok(prepared);
            }
            scanned = prepared.scanned;
        }
        self.prepare_with(scanned, undo).await
    }
}

fn is_an_agents_change(entry: &Entry, agent: Option<&str>) -> bool {
    !matches!(entry.actor, Actor::User | Actor::Unknown)
        && !matches!(entry.meaning(), Meaning::Baseline | Meaning::Hold | Meaning::Repair)
        && !entry.imported
        && agent.is_none_or(|agent| entry.is_by_agent(agent))
}

fn is_in_force(hold: &Entry, scanned: &ScannedRoots) -> bool {
    hold.refs.iter().all(|(name, value)| scanned.state.get_ref(name) == value.as_ref())
}

/// The entries that have been wholly taken back, by an undo that has not been taken back itself.
#[derive(Default)]
struct UndoneEntries {
    /// By the id of each, the session of its undo.
    sessions_of_undos: BTreeMap<String, Option<String>>,
}

impl UndoneEntries {
    /// Takes the next older entry.
    fn read(&mut self, entry: &Entry) {
        if entry.meaning() != Meaning::Undo
            || entry.evidence.contains_key(ONLY_SOME_PATHS)
            || self.sessions_of_undos.contains_key(entry.id.as_str())
        {
            return;
        }
        for target in entry.rollback_targets() {
            self.sessions_of_undos.entry(target.into()).or_insert(entry.top_session().map(String::from));
        }
    }

    /// What a session has taken back by itself does not count, since that undo is among its entries too.
    fn has(&self, entry: &Entry) -> bool {
        let id = entry.continues().unwrap_or(entry.id.as_str());
        let is_anothers = |session: &Option<String>| session.is_none() || session.as_deref() != entry.top_session();
        self.sessions_of_undos.get(id).is_some_and(is_anothers)
    }
}
