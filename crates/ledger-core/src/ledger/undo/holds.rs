//! Takes a block or a quarantine along when an undo brings its skill to another path.
//!
//! A trust level belongs to a path. A skill that was moved and then blocked would otherwise be trusted again
//! as soon as it is back under its old name.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use serde_json::Value;

use super::refs::planned_ref;
use super::request::Request;
use crate::backend::{BlobStoreExt, Lookup};
use crate::identity::{HeldElsewhere, Place};
use crate::{Digest, Entry, Ledger, Ref, Result, State, Tree};

/// `trust/<root>:<path>` has the decision for a path. This is all that the core knows of it.
const TRUST: &str = "trust/";
const LEVEL: &str = "level";
/// The list of the files that a block or a quarantine took out of the root.
const FILES: &str = "held";
const BLOCKED: &str = "blocked";
const QUARANTINED: &str = "quarantined";

/// By the name of a ref and the `seq` of an entry that set it, the decision that it had until then.
type Overwritten = BTreeMap<String, BTreeMap<u64, Option<Ref>>>;

pub(super) fn has_any_hold(state: &State) -> bool {
    state.refs(TRUST).any(|(_, decision)| is_a_hold(decision))
}

pub(super) fn is_held_at(state: &State, place: &Place) -> bool {
    state.get_ref(&ref_name(place)).is_some_and(is_a_hold)
}

impl Ledger {
    /// The files that each block or quarantine took, with their place. A list that cannot be read is left out.
    pub(super) async fn held_files(&self, state: &State) -> Vec<(Place, Tree)> {
        let mut held = Vec::new();
        for (name, decision) in state.refs(TRUST).filter(|(_, decision)| is_a_hold(decision)) {
            let Some((root, _)) = name.split_once(':') else { continue };
            let Some(files) = self.files_taken_by(decision).await else { continue };
            let Some(folder) = files.skills().into_iter().next() else { continue };
            held.push((Place::new(root, &folder), files));
        }
        held
    }

    pub(in crate::ledger) async fn files_taken_by(&self, decision: &Ref) -> Option<Tree> {
        let list: Digest = decision.value[FILES].as_str()?.parse().ok()?;
        Tree::from_blob(&self.blobs.get_bytes(&list, "a skill's list of files").await.ok()?).ok()
    }

    /// Adds to the refs of `request` the level that each held skill keeps at its new place.
    pub(super) async fn carry_holds_along(&self, request: &mut Request, state: &State) -> Result<()> {
        let all_held = std::mem::take(&mut request.moves.held);
        let overwritten = self.overwritten_decisions(&all_held).await?;
        for held in all_held {
            let Some(decision) = self.decision_on(&held, request, state, &overwritten).filter(is_a_hold) else {
                continue;
            };
            let name = ref_name(&held.to);
            if let Some(raised) = with_level_of(&decision, planned_ref(&request.refs, state, &name)) {
                request.refs.insert(name, Some(raised));
            }
        }
        Ok(())
    }

    /// The decision that stands for the skill of `held` once `request` is carried out. The ref at its old path is not
    /// always that: another skill may have had the path since.
    fn decision_on(
        &self,
        held: &HeldElsewhere,
        request: &Request,
        state: &State,
        overwritten: &Overwritten,
    ) -> Option<Ref> {
        let name = ref_name(&held.from);
        let at_old_path = planned_ref(&request.refs, state, &name);
        let is_undone = |hold: &Entry| request.targets.iter().any(|target| target.id == hold.id);

        let since_succeeded = decisions_since_succeeded(held, overwritten);
        let decision = if since_succeeded.is_empty() {
            at_old_path.cloned()
        } else if held.hold.as_ref().is_some_and(is_undone) {
            None
        } else {
            last_on_the_first_skill(&since_succeeded, at_old_path)
        };

        // A lost entry may have given the path to another skill, so the level is at least that of the hold.
        let Some(hold) = &held.hold else { return decision };
        let Some(Some(set_by_hold)) = hold.refs.get(&name) else { return decision };
        let may_have_lost_its_path = held.is_still_out
            && self.has_lost_entries_since(state, hold.seq.unwrap_or(0))
            && !at_old_path.is_some_and(|present| holds_the_same_files(present, set_by_hold));
        if may_have_lost_its_path && !is_undone(hold) && !decision.as_ref().is_some_and(is_a_block) {
            return Some(set_by_hold.clone());
        }
        decision
    }

    /// Reads back as far as the first entry by which one of `held` lost its path to another skill.
    async fn overwritten_decisions(&self, held: &[HeldElsewhere]) -> Result<Overwritten> {
        let mut overwritten = Overwritten::new();
        let Some(oldest) = held.iter().filter_map(|held| held.succeeded_at).min() else { return Ok(overwritten) };
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            let Some(seq) = entry.folded_seq() else { continue };
            if seq < oldest {
                break;
            }
            for (name, earlier) in entry.refs_before.into_iter().filter(|(name, _)| name.starts_with(TRUST)) {
                overwritten.entry(name).or_default().insert(seq, earlier);
            }
        }
        Ok(overwritten)
    }
}

/// The `present` decision at a path, with the level of `hold`. `None` if it has that level already, or is a block.
fn with_level_of(hold: &Ref, present: Option<&Ref>) -> Option<Ref> {
    let level = &hold.value[LEVEL];
    let mut decision = present.cloned().unwrap_or_else(|| Ref::new(Value::Object(Default::default())));
    let fields = decision.value.as_object_mut()?;
    if fields.get(LEVEL).is_some_and(|own| own == level || own == BLOCKED) {
        return None;
    }
    fields.insert(LEVEL.into(), level.clone());
    Some(decision)
}

/// The decisions that were overwritten at the path of `held` since another skill came to it, oldest first.
fn decisions_since_succeeded<'a>(held: &HeldElsewhere, overwritten: &'a Overwritten) -> Vec<Option<&'a Ref>> {
    let (Some(seq), Some(at_its_path)) = (held.succeeded_at, overwritten.get(&ref_name(&held.from))) else {
        return Vec::new();
    };
    at_its_path.range(seq..).map(|(_, decision)| decision.as_ref()).collect()
}

/// The oldest of `decisions` was about the skill that had the path first, and so is a later block of its files.
/// A later unblock may have been meant for its successor, and does not count.
fn last_on_the_first_skill(decisions: &[Option<&Ref>], present: Option<&Ref>) -> Option<Ref> {
    let Some(Some(own)) = decisions.first() else { return None };
    let mut all = decisions.iter().copied().chain([present]).flatten();
    let block = all.find(|decision| is_a_block(decision) && holds_the_same_files(decision, own));
    Some(block.unwrap_or(own).clone())
}

fn holds_the_same_files(one: &Ref, other: &Ref) -> bool {
    one.value.get(FILES) == other.value.get(FILES)
}

fn is_a_block(decision: &Ref) -> bool {
    decision.value[LEVEL] == BLOCKED
}

fn ref_name(place: &Place) -> String {
    format!("{TRUST}{}", crate::Skill::live(&place.root, place.path.clone()).full_name())
}

fn is_a_hold(decision: &Ref) -> bool {
    matches!(decision.value[LEVEL].as_str(), Some(BLOCKED | QUARANTINED))
}
