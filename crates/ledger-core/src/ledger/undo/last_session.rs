//! Finds the newest session of an agent that has something left to take back.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::goal::{Goal, Undo};
use super::planning::{PreparedUndo, drop_unclaimed_that_are_overwritten};
use super::scanned_roots::ScannedRoots;
use super::undone::UndoneEntries;
use crate::action::Meaning;
use crate::identity::{Place, PlaceChange};
use crate::{Actor, Entry, Filter, Ledger, Node, Omission, OmissionReason, Result};

impl Ledger {
    /// Plans for each session in turn, newest first, until one has something left.
    ///
    /// What the options leave out, because it is uncertain or git's, counts too. Passing over that session would undo
    /// an older one that the user has not meant.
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
        let mut newer = Newer::default();
        let mut tried = BTreeSet::new();
        let mut prepared = loop {
            let Some(entry) = entries.try_next().await? else { break self.prepare_with(scanned, undo).await? };
            newer.read(&entry);
            let is_open_to_undo = is_an_agents_change(&entry, agent)
                && roots.contains(&entry.root)
                && !newer.undone.has(&entry)
                && newer.may_have_anything_to_undo_of(&entry, &scanned);
            let Some(session) = entry.top_session().filter(|_| is_open_to_undo) else { continue };
            if !tried.insert(session.to_owned()) {
                continue;
            }
            let of_the_session = Undo { goal: Goal::RestOfSession(session.into()), ..undo.clone() };
            let prepared = self.prepare_with(scanned, &of_the_session).await?;
            // Once the rest of a session has been undone, the user has been told of git's part.
            let is_untouched = prepared.request.is_untouched_session;
            let is_held_back = |omission: &Omission| match omission.reason {
                OmissionReason::Uncertain => true,
                OmissionReason::ByGit => is_untouched,
                _ => omission.is_failure(),
            };
            if !prepared.plan.is_empty() || prepared.plan.omissions.iter().any(is_held_back) {
                break prepared;
            }
            scanned = prepared.scanned;
        };
        let listed: BTreeSet<_> = prepared.plan.unclaimed.iter().map(|entry| entry.id.clone()).collect();
        newer.unclaimed.retain(|entry| !listed.contains(&entry.id) && is_still_in_place(entry, &prepared.scanned));
        prepared.plan.unclaimed.splice(..0, newer.unclaimed);
        drop_unclaimed_that_are_overwritten(&mut prepared.plan);
        Ok(prepared)
    }
}

/// What the entries that have been read, newest first, say of older ones.
#[derive(Default)]
struct Newer {
    undone: UndoneEntries,
    /// The places that a skill has moved from.
    moved_from: BTreeSet<Place>,
    roots_with_a_baseline: BTreeSet<String>,
    /// What nobody claims from the time of a session. That session may have no entry, and yet be the one that is meant.
    unclaimed: Vec<Entry>,
}

impl Newer {
    fn read(&mut self, entry: &Entry) {
        self.undone.read(entry);
        // The adoption of a root repeats its baseline, with the same files before and after, and ends by removing a ref.
        let is_an_adoption = !entry.before.is_empty() || entry.refs.values().any(Option::is_none);
        if entry.meaning() == Meaning::Baseline && !is_an_adoption {
            self.roots_with_a_baseline.insert(entry.root.clone());
        }
        match PlaceChange::of(entry) {
            PlaceChange::Moves { from, .. } => self.moved_from.extend([from]),
            PlaceChange::Leaves(place) if entry.left_for().is_some() => self.moved_from.extend([place]),
            _ => {}
        }
        let is_from_a_sessions_time = entry.is_unclaimed() && entry.found_during().next().is_some();
        if is_from_a_sessions_time && !entry.is_by_git() && !entry.is_continuation() && !self.undone.has(entry) {
            self.unclaimed.push(entry.clone());
        }
    }

    /// A quick test, so that not every old session needs a plan.
    fn may_have_anything_to_undo_of(&self, entry: &Entry, scanned: &ScannedRoots) -> bool {
        if entry.imported {
            let is_from_before_tracking = self.roots_with_a_baseline.contains(&entry.root);
            return !is_from_before_tracking && is_still_in_place(entry, scanned);
        }
        let tree = scanned.tree(&entry.root);
        let is_as_before =
            entry.changes().iter().all(|change| Node::matches(tree.get(&change.path), change.before.as_ref()));
        let has_moved = PlaceChange::of(entry).places().iter().any(|place| self.moved_from.contains(place));
        !is_as_before || has_moved || !entry.refs.is_empty()
    }
}

/// Whether some path is still as `entry` left it.
fn is_still_in_place(entry: &Entry, scanned: &ScannedRoots) -> bool {
    let tree = scanned.tree(&entry.root);
    entry.changes().iter().any(|change| Node::matches(tree.get(&change.path), change.after.as_ref()))
}

fn is_an_agents_change(entry: &Entry, agent: Option<&str>) -> bool {
    !matches!(entry.actor, Actor::User | Actor::Unknown)
        && !matches!(entry.meaning(), Meaning::Baseline | Meaning::Hold | Meaning::Repair)
        && agent.is_none_or(|agent| entry.is_by_agent(agent))
}
